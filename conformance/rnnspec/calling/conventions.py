"""The known calling conventions. A symbol that matches a row is held to that row's layout."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from rnnspec.calling import notation
from rnnspec.calling.bindings import Binding, Family, options_for
from rnnspec.calling.cells import gates_of, has_option, initial_states
from rnnspec.calling.places import RESULT, attribute_path
from rnnspec.standard import pages
from rnnspec.standard.catalogue import cells, cells_of
from rnnspec.standard.operands import final_states
from rnnspec.standard.pages import PLAIN, Page
from rnnspec.standard.variants import Variant, variant


@dataclass(frozen=True)
class Row:
    name: str | None
    """The function's usual name. A class is known by its attributes instead."""
    binding: Binding


def _binding(family: Family, variant: str, takes: str, gives: str, cell: str, **more: Any) -> Binding:
    parameters = notation.named_layouts(takes, gates_of(cell))
    outputs = notation.result_layouts(gives, gates_of(cell))
    return Binding(variant, family, parameters, outputs, options=options_for(cell), **more)


def _function(family: Family, name: str, variant: str, takes: str, gives: str, cell: str = PLAIN, **more: Any) -> Row:
    return Row(name, _binding(family, variant, takes, gives, cell, **more))


def _class(family: Family, variant: str, sets: str, takes: str, gives: str, cell: str = PLAIN) -> Row:
    attributes = {attribute_path(path): each for path, each in notation.named_layouts(sets, gates_of(cell)).items()}
    return Row(None, _binding(family, variant, takes, gives, cell, sets=attributes))


TORCH_CELLS = ("rnn", "gru", "lstm")
GATE_SPELLINGS = {
    "lstm": {"f": ["f", "forget"], "i": ["i", "u", "input", "update", "in"], "o": ["o", "output", "out"],
             "g": ["c", "g", "j", "a", "cell", "candidate", "z", "u"]},
    "gru": {"r": ["r", "reset", "relevance"], "z": ["z", "u", "update"],
            "n": ["n", "h", "c", "g", "candidate", "new", "hidden", ""]},
}  # fmt: skip
"""What people call each gate in the name of its own matrix. The candidate comes last."""
GRADIENTS_WORD = re.compile("backward(?!s)|bwd|grad(ient)?s?|bptt|backprop(agation|agate)?", re.I)

IN_LISTS = ("rounded-sequence", "rounded-step")
"""The variants whose signatures are written for nested lists."""
CACHE = "from_forward[-1]"
WEIGHTS = "weight_ih; weight_hh; bias_ih; bias_hh"
SWAP = ".swapaxes(0, 1)"

BY_COLUMN = "Wx=weight_ih.T; Wh=weight_hh.T; b=bias_ih"
BY_COLUMN_GRADIENTS = "grad_weight_ih.T; grad_weight_hh.T; grad_bias_ih"
IFOG = "Wx=gates(weight_ih, 'ifog').T; Wh=gates(weight_hh, 'ifog').T; b=gates(bias_ih, 'ifog')"
IFOG_GRADIENTS = "gates(grad_weight_ih, 'ifog').T; gates(grad_weight_hh, 'ifog').T; gates(grad_bias_ih, 'ifog')"

COURSERA = "dict(Wax=weight_ih, Waa=weight_hh, Wya=weight_out, ba=bias_ih[:, None], by=bias_out[:, None])"
COURSERA_NAMES = "dict(Wax=weight_ih, Waa=weight_hh, Wya=weight_out, b=bias_ih[:, None], by=bias_out[:, None])"
COURSERA_GRADIENTS = "dWax=grad_weight_ih; dWaa=grad_weight_hh; dba=grad_bias_ih[:, None]"
COURSERA_GATES = {"f": "f", "i": "i", "c": "g", "o": "o"}
COURSERA_LSTM = "dict(Wy=weight_out, by=bias_out[:, None], {})".format(
    ", ".join(
        f"W{own}=gates(join(weight_hh, weight_ih), {gate!r}), b{own}=gates(bias_ih, {gate!r})[:, None]"
        for own, gate in COURSERA_GATES.items()
    )
)
COURSERA_LSTM_GRADIENTS = "; ".join(
    f"dW{own}=gates(join(grad_weight_hh, grad_weight_ih), {gate!r}); db{own}=gates(grad_bias_ih, {gate!r})[:, None]"
    for own, gate in COURSERA_GATES.items()
)

D2L = "inputs=x; state=(h0,); params=[weight_ih.T, weight_hh.T, bias_ih, weight_out.T, bias_out]"
LINEAR = "{0}.weight=W_c2h; {0}.bias=b_c2h; {1}.weight=W_c2y; {1}.bias=b_c2y"
TUTORIAL = "i2h.weight=weight_ih; i2h.bias=bias_ih; h2h.weight=weight_hh; h2h.bias=bias_hh; "
TUTORIAL += "h2o.weight=weight_out; h2o.bias=bias_out"

KERAS = "kernel=weight_ih.T; recurrent_kernel=weight_hh.T; bias=bias_ih"
KERAS_GRU = "kernel=gates(weight_ih, 'zrn').T; recurrent_kernel=gates(weight_hh, 'zrn').T; bias={}"
KERAS_STATE = "inputs=x; states=(h_prev,)"


# fmt: off
@cache
def _table() -> list[Row]:
    return [
    _function(Family.CS231N, "rnn_step_forward", "two-bias-cell", f"x; prev_h=h_prev; {BY_COLUMN}", "h; _"),
    _function(Family.CS231N, "rnn_forward", "layer", f"x=x{SWAP}; h0; {BY_COLUMN}", f"y{SWAP}; _"),
    _function(Family.CS231N, "lstm_step_forward", "lstm-cell", f"x; prev_h=h_prev; prev_c=c_prev; {IFOG}", "h; c; _",
              "lstm"),
    _function(Family.CS231N, "lstm_forward", "layer", f"x=x{SWAP}; h0; {IFOG}", f"y{SWAP}; _", "lstm"),
    _function(Family.CS231N, "rnn_step_backward", "cell-backward", f"dnext_h=grad_h; cache={CACHE}",
              f"grad_x; grad_h_prev; {BY_COLUMN_GRADIENTS}"),
    _function(Family.CS231N, "rnn_backward", "layer-backward", f"dh=grad_y{SWAP}; cache={CACHE}",
              f"grad_x{SWAP}; grad_h0; {BY_COLUMN_GRADIENTS}"),
    _function(Family.CS231N, "lstm_step_backward", "cell-backward", f"dnext_h=grad_h; dnext_c=grad_c; cache={CACHE}",
              f"grad_x; grad_h_prev; grad_c_prev; {IFOG_GRADIENTS}", "lstm"),
    _function(Family.CS231N, "lstm_backward", "layer-backward", f"dh=grad_y{SWAP}; cache={CACHE}",
              f"grad_x{SWAP}; grad_h0; {IFOG_GRADIENTS}", "lstm"),

    _function(Family.COURSERA, "rnn_cell_forward", "two-bias-cell", f"xt=x.T; a_prev=h_prev.T; parameters={COURSERA}",
              "h.T; probabilities.T; _"),
    _function(Family.COURSERA, "rnn_step_forward", "two-bias-cell",
              f"parameters={COURSERA_NAMES}; a_prev=h_prev.T; x=x.T", "h.T; probabilities.T", single=True),
    _function(Family.COURSERA, "rnn_forward", "layer", f"x=x.T; a0=h0.T; parameters={COURSERA}",
              "y.T; probabilities.T; _"),
    _function(Family.COURSERA, "lstm_cell_forward", "lstm-cell",
              f"xt=x.T; a_prev=h_prev.T; c_prev=c_prev.T; parameters={COURSERA_LSTM}",
              "h.T; c.T; probabilities.T; _", "lstm"),
    _function(Family.COURSERA, "lstm_forward", "layer", f"x=x.T; a0=h0.T; parameters={COURSERA_LSTM}",
              "y.T; probabilities.T; _; _", "lstm"),
    _function(Family.COURSERA, "rnn_cell_backward", "cell-backward", f"da_next=grad_h.T; cache={CACHE}",
              f"dxt=grad_x.T; da_prev=grad_h_prev.T; {COURSERA_GRADIENTS}"),
    _function(Family.COURSERA, "rnn_backward", "layer-backward", f"da=grad_y.T; caches={CACHE}",
              f"dx=grad_x.T; da0=grad_h0.T; {COURSERA_GRADIENTS}"),
    _function(Family.COURSERA, "lstm_cell_backward", "cell-backward",
              f"da_next=grad_h.T; dc_next=grad_c.T; cache={CACHE}",
              f"dxt=grad_x.T; da_prev=grad_h_prev.T; dc_prev=grad_c_prev.T; {COURSERA_LSTM_GRADIENTS}", "lstm"),
    _function(Family.COURSERA, "lstm_backward", "layer-backward", f"da=grad_y.T; caches={CACHE}",
              f"dx=grad_x.T; da0=grad_h0.T; {COURSERA_LSTM_GRADIENTS}", "lstm"),

    _function(Family.D2L, "rnn", "layer", D2L, "logits.reshape(-1, O); h_n"),
    _function(Family.D2L, "rnn", "layer", D2L, "logits; h_n"),
    _function(Family.UNBATCHED, "rnn_step_forward", "two-bias-cell", f"x_t=row(x); h_prev=row(h_prev); {BY_COLUMN}",
              "row(h)", single=True),
    _function(Family.UNBATCHED, "rnn_step_forward", "two-bias-cell",
              "x_t=row(x); h_prev=row(h_prev); Wx=weight_ih; Wh=weight_hh; b=bias_ih", "row(h)", single=True),

    _class(Family.SPEC, "concat-cell", LINEAR.format("W_c2h", "W_c2y"), "x; hidden", "y; hidden_next"),
    _class(Family.NAME_TUTORIAL, "concat-cell", LINEAR.format("i2h", "i2o"), "x; hidden", "y; hidden_next"),
    _class(Family.NAME_TUTORIAL, "two-bias-cell", TUTORIAL, "x; hidden=h_prev", "log_probabilities; h"),
    _class(Family.NAME_TUTORIAL, "two-bias-cell", TUTORIAL, "x; hidden=h_prev", "logits; h"),
    _class(Family.NAME_TUTORIAL, "two-bias-cell", TUTORIAL, "x; hidden=h_prev", "probabilities; h"),
    _class(Family.TORCH, "two-bias-cell", WEIGHTS, "x; hx=h_prev", "h"),
    _class(Family.TORCH, "gru-cell", WEIGHTS, "x; hx=h_prev", "h", "gru"),
    _class(Family.TORCH, "lstm-cell", WEIGHTS, "x; hx=(h_prev, c_prev)", "h; c", "lstm"),
    _class(Family.KERAS, "two-bias-cell", KERAS, KERAS_STATE, "_; [h]"),
    _class(Family.KERAS, "gru-cell", KERAS_GRU.format("stack(gates(bias_ih, 'zrn'), gates(bias_hh, 'zrn'))"),
           KERAS_STATE, "_; [h]", "gru"),
    _class(Family.KERAS, "gru-cell", KERAS_GRU.format("gates(bias_ih, 'zrn')"), KERAS_STATE, "_; [h]", "gru"),
    _class(Family.KERAS, "lstm-cell", KERAS, "inputs=x; states=(h_prev, c_prev)", "_; [h, c]", "lstm"),
    _class(Family.COURSE_CLASS, "two-bias-cell", "W_ih=weight_ih; W_hh=weight_hh; b_ih=bias_ih; b_hh=bias_hh",
           "x; h=h_prev", "h"),
    _class(Family.COURSE_CLASS, "two-bias-cell",
           "Wh=join(weight_hh, weight_ih).T; bh=bias_ih[None]; Wy=weight_out.T; by=bias_out[None]",
           "h_prev; x_t=x", "h; probabilities"),
    ]
# fmt: on


def _signature(spec: Variant) -> Row:
    signature = spec.signature
    takes, gives = "; ".join(signature.parameters), "; ".join(signature.results)
    container = "lists" if spec.name in IN_LISTS else "arrays"
    return _function(Family.SPEC, signature.name, spec.name, takes, gives, spec.cell.name, container=container)


def _own_classes(page: Page) -> Iterator[Row]:
    """A class may hold the parameters of a user's cell in attributes of the same names, and run a step or a layer."""
    cell = variant(page.name).cell
    sets = "; ".join(operand.name for operand in cell.parameters)

    def rows_for(name: str, x: str, states: list[str], *results: str) -> Iterator[Row]:
        one_by_one, together = "; ".join(states), f"state=({', '.join(states)})"
        for passed in [one_by_one, together] if len(states) > 1 else [one_by_one]:
            for gives in results:
                yield _class(Family.OWN_PAGE, name, sets, f"{x}; {passed}", gives, cell.name)

    new_states = "; ".join(operand.name for operand in cell.outputs)
    yield from rows_for(page.name, cell.input.name, [operand.name for operand in cell.states], new_states)
    if page.cell:
        finals = "; ".join(f"{operand.name}[0]" for operand in final_states(cell))
        short = variant("layer", cell.name).signature  # A function, too, may return the final states.
        function = _function(
            Family.OWN_PAGE, short.name, "layer", "; ".join(short.parameters), f"y; {finals}", cell.name
        )
        for row in (*rows_for("layer", "x", initial_states(cell.name), "y", f"y; {finals}"), function):
            yield row
            y, *states = row.binding.gives.values()
            if len(states) > 1:  # They may come in a tuple of their own.
                gives = {RESULT.at(0): y} | {RESULT.at(1).at(at): each for at, each in enumerate(states)}
                yield Row(row.name, replace(row.binding, gives=gives))


@cache
def _rows(own_pages: tuple[Page, ...]) -> list[Row]:
    specs = [variant(name, cell) for name in pages.variants() for cell in cells_of(name)]
    # Where signatures are alike, the user's own cell is the likeliest, and then the plain one.
    specs.sort(key=lambda spec: (spec.cell.page not in own_pages, spec.cell.name != PLAIN, spec.is_backward))
    classes = [row for page in own_pages for row in _own_classes(page)]
    return [*map(_signature, specs), *classes, *_table()]


def rows() -> list[Row]:
    """Each variant's signature for each of its cells, and then other people's conventions."""
    return _rows(tuple(pages.own()))


def is_own(binding: Binding) -> bool:
    """It is for a cell on the user's own page."""
    return variant(binding.variant, binding.cell).cell.page in pages.own()


def alternatives(binding: Binding) -> Iterator[Binding]:
    """The binding under each convention that a signature leaves open."""
    yield binding
    if has_option(binding.cell, "reset") and binding.family is not Family.TORCH:
        yield binding.with_options(reset="before")
    if binding.variant == "concat-cell" and binding.family is Family.NAME_TUTORIAL:
        yield binding.with_options(state="tanh")


def forward_names(symbol: str) -> list[str]:
    """What the forward function of a backward pass may be called, the likeliest first."""
    forward, fwd, bare = (GRADIENTS_WORD.sub(word, symbol) for word in ("forward", "fwd", ""))
    names = [forward, fwd, bare.replace("__", "_").strip("_")] if forward != symbol else []
    synonyms = [name.replace(*words) for name in names for words in (("step", "cell"), ("cell", "step"))]
    return list(dict.fromkeys([*names, *synonyms]))


def _for_the_cell_in(symbol: str) -> list[Row]:
    """A name such as `lstm_step` rules the standard's other cells out. People call any cell an RNN."""
    named = [cell for cell in cells() if cell != PLAIN and cell in symbol.lower()]
    return [row for row in rows() if not named or row.binding.cell in named or is_own(row.binding)]


def by_parameters(symbol: str, required: list[str], names: list[str]) -> list[Row]:
    found = []
    for row in _for_the_cell_in(symbol):
        takes = list(row.binding.takes)
        if row.name and len(required) <= len(takes) and names[: len(takes)] == takes:
            found.append(row)
    return [row for row in found if row.name == symbol] or found


def can_take(binding: Binding, required: list[str], names: list[str]) -> bool:
    """A function with no named parameters, as a decorator may leave it, takes any number."""
    return not names or len(required) <= len(binding.takes) <= len(names)


def by_name(symbol: str, required: list[str], names: list[str]) -> list[Row]:
    return [row for row in rows() if row.name == symbol and can_take(row.binding, required, names)]


def by_attributes(symbol: str, attributes: set[str]) -> list[Row]:
    """`attributes` are the first parts of paths: `i2h` for `i2h.weight`. A Keras cell is known by its class."""
    classes = [row for row in _for_the_cell_in(symbol) if not row.name and row.binding.family is not Family.KERAS]
    return [row for row in classes if {place.words[0] for place in row.binding.sets} <= attributes]


def signatures() -> list[Binding]:
    return [row.binding for row in rows() if row.name and row.binding.family is Family.SPEC]
