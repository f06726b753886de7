"""Tells whether code on tensors is to be judged through autograd too."""

from rnnspec.arithmetic.precisions import PRECISIONS
from rnnspec.calling.containers import mapped
from rnnspec.calling.python_code import PythonCode, arguments_of
from rnnspec.calling.signatures import is_autograd_function, is_module
from rnnspec.cases.makers import CaseMaker
from rnnspec.cases.regimes import ORDINARY
from rnnspec.loading.heartbeat import Fatal
from rnnspec.standard.case import SIZES
from rnnspec.standard.operands import GRADIENTS


def owes_gradients(subject: PythonCode) -> bool:
    """A module or an autograd function is there to be trained. Other code is if gradients reach its weights."""
    if not subject.may_have_autograd:
        return False
    return is_module(subject.target) or is_autograd_function(subject.target) or _is_attached(subject)


def _is_attached(subject: PythonCode) -> bool:
    precision = PRECISIONS["float32"]
    case = CaseMaker(subject, precision, 0).case([ORDINARY], 1, SIZES, GRADIENTS)
    call = subject.describe_gradients(case, only_asks=True)
    arguments = mapped(next(arguments_of(call, case, {})), subject.converter(case, precision))
    try:
        return bool(subject.heartbeat.enter(call.run, arguments, subject.dtype(precision)))
    except (Exception, Fatal):
        return False  # It leaves torch on the way, as by `.numpy()`, or it has a fault that other rules will show.
