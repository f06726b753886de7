"""Tells from its name what a library's function or layer does."""

import re
from enum import Enum, auto
from functools import cache


class Operation(Enum):
    PRODUCT = auto()
    LINEAR = auto()
    """A layer that multiplies by weights of its own."""
    JOIN = auto()
    ADD = auto()
    SCALE = auto()
    SLOPE = auto()
    BOUNDED = auto()
    RECTIFIER = auto()
    SOFTMAX = auto()
    SUMMARY = auto()
    """It reduces an array to a number or a label."""
    FRESH = auto()
    """Its result does not depend on the values that it is given."""
    STORE = auto()
    MAP = auto()
    SCAN = auto()
    PARTIAL = auto()
    """Its result stands for the function that it is given."""
    CELL = auto()
    LAYER = auto()


NAMES = {
    Operation.LAYER: r"(simple)?rnn|gru|lstm|rnn_(tanh|relu)|bidirectional",
    Operation.CELL: r"\w*(rnn|gru|lstm)\w*cell",
    Operation.PRODUCT: r"v?dot|mat_?(mul|vec)|vecmat|b?mm|mv|einsum|tensordot|inner|outer|sumprod|add(b?mm|mv)|baddbmm",
    Operation.LINEAR: r"(lazy)?linear|dense|conv\dd|embedding|sequential|fc\w*|(\w|in\w*|hid\w*)(2|_to_)\w+",
    Operation.JOIN: r"cat|concat(enate)?|[hv]stack|(row|column)_stack|r_|c_",
    Operation.ADD: r"add_?|sub(tract)?_?",
    Operation.SCALE: r"mul(tiply)?_?",
    Operation.SLOPE: r"d_?(tanh|sigm\w*|relu|act\w*)|\w*(tanh|sigm|relu|act)\w*(deriv|prime|grad|back|slope)\w*",
    Operation.BOUNDED: r"\w*(tanh|sigm|activ|nonlin|squash)\w*|expit|logistic|softsign|act(_\w+)?|phi",
    Operation.RECTIFIER: r"\w*[rgs]elu\w*|elu|silu|swish|softplus|exp|maximum|clip|clamp(_min)?",
    Operation.SOFTMAX: r"\w*softmax",
    Operation.SUMMARY: r"f?sum|mean|norm|argm(ax|in)|topk|choice|multinomial|allclose|item"
    r"|\w*(loss|entropy|criterion)(_?f(n|unc\w*))?",
    Operation.FRESH: r"(new_)?(zeros|ones|empty|full)(_like)?|eye|rand\w*|normal|uniform|len|size|shape|dtype|device",
    Operation.STORE: r"append|extend|insert|update|copy_|setdefault",
    Operation.MAP: r"map|starmap|apply_along_axis",
    Operation.SCAN: r"scan|reduce|accumulate|fori_loop",
    Operation.PARTIAL: r"partial|jit|vmap|remat|checkpoint",
}
"""The first that matches is meant."""


@cache
def operation_of(name: str) -> Operation | None:
    return next((each for each, pattern in NAMES.items() if re.fullmatch(pattern, name.strip("_"), re.I)), None)
