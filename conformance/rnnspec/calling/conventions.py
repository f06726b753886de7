"""The known calling conventions. A symbol that matches a row is held to that row's layout."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from rnnspec.calling.bindings import Binding


@dataclass(frozen=True)
class Row:
    name: str | None
    """The function's usual name. A class is known by its attributes instead."""
    binding: Binding


def _layouts(text: str) -> dict[str, str]:
    pairs = (item.partition("=") for item in text.split("; ") if item)
    return {name: layout or name for name, _, layout in pairs}


def _places(text: str) -> dict[str, str | None]:
    if "=" in text:
        return {f"result[{key!r}]": layout for key, layout in _layouts(text).items()}
    items = [None if item == "_" else item for item in text.split("; ")]
    return {"result": items[0]} if len(items) == 1 else {f"result[{at}]": item for at, item in enumerate(items)}


def _function(family: str, name: str, variant: str, takes: str, gives: str, **more: Any) -> Row:
    return Row(name, Binding(variant, family, _layouts(takes), _places(gives), **more))


def _class(family: str, variant: str, sets: str, takes: str, gives: str, **more: Any) -> Row:
    return Row(None, Binding(variant, family, _layouts(takes), _places(gives), sets=_layouts(sets), **more))


def _dict(text: str) -> str:
    return "{" + ", ".join(f"{key!r}: {layout}" for key, layout in _layouts(text).items()) + "}"


def _each_gate(template: str, **gates: str) -> str:
    return "; ".join(template.format(own=own, gate=repr(gate)) for own, gate in gates.items())


BACKWARD = {"two-bias-cell": "cell-backward", "layer": "layer-backward"}
GRADIENTS_WORD = re.compile("backward(?!s)|bwd|grad(ient)?s?|bptt|backprop(agation|agate)?", re.I)
CACHE = "from_forward[-1]"
"""A backward pass's layouts can name what its own forward function returned."""
GRU, LSTM = {"cell": "gru"}, {"cell": "lstm"}
WEIGHTS = "weight_ih; weight_hh; bias_ih; bias_hh"
GRADIENTS = "grad_weight_ih; grad_weight_hh; grad_bias_ih; grad_bias_hh"
NAME_TUTORIAL = "name tutorial"
TORCH = "torch.nn"
SPEC = "the variant's signature"

BY_COLUMN = "Wx=weight_ih.T; Wh=weight_hh.T; b=bias_ih"
IFOG = "Wx=gates(weight_ih, 'ifog').T; Wh=gates(weight_hh, 'ifog').T; b=gates(bias_ih, 'ifog')"
BY_COLUMN_GRADIENTS = "grad_weight_ih.T; grad_weight_hh.T; grad_bias_ih"
SWAP = ".swapaxes(0, 1)"

COURSERA = "Wax=weight_ih; Waa=weight_hh; Wya=weight_out; ba=bias_ih[:, None]; by=bias_out[:, None]"
COURSERA_LSTM = "Wy=weight_out; by=bias_out[:, None]; " + _each_gate(
    "W{own}=gates(join(weight_hh, weight_ih), {gate}); b{own}=gates(bias_ih, {gate})[:, None]",
    f="f",
    i="i",
    c="g",
    o="o",
)
COURSERA_GRADIENTS = "dWax=grad_weight_ih; dWaa=grad_weight_hh; dba=grad_bias_ih[:, None]"

LINEAR = "{0}.weight=W_c2h; {0}.bias=b_c2h; {1}.weight=W_c2y; {1}.bias=b_c2y"
TUTORIAL = "i2h.weight=weight_ih; i2h.bias=bias_ih; h2h.weight=weight_hh; h2h.bias=bias_hh; "
TUTORIAL += "h2o.weight=weight_out; h2o.bias=bias_out"

# fmt: off
ROWS = [
    _function(SPEC, "rnn_cell_forward", "two-bias-cell", f"x; h_prev; {WEIGHTS}", "h"),
    _function(SPEC, "rnn_forward", "rounded-sequence", "input_sequence; initial_hidden_state; Wx; Wh; b", "h",
              container="lists"),
    _function(SPEC, "vanilla_rnn_step_forward", "rounded-step", "x; h_prev; Wxh; Whh; bh", "h", container="lists"),
    _function(SPEC, "concat_cell", "concat-cell", "x; hidden; W_c2h; b_c2h; W_c2y; b_c2y", "y; hidden_next"),
    _function(SPEC, "gru_cell", "gru-cell", f"x; h_prev; {WEIGHTS}", "h", options=GRU),
    _function(SPEC, "lstm_cell", "lstm-cell", f"x; h_prev; c_prev; {WEIGHTS}", "h; c", options=LSTM),
    _function(SPEC, "rnn_layer", "layer", f"x; h0; {WEIGHTS}", "y"),
    _function(SPEC, "rnn_cell_backward", "cell-backward", "grad_h; h_next; x; h_prev; weight_ih; weight_hh",
              f"grad_x; grad_h_prev; {GRADIENTS}"),
    _function(SPEC, "rnn_layer_backward", "layer-backward", "grad_y; y; x; h0; weight_ih; weight_hh",
              f"grad_x; grad_h0; {GRADIENTS}"),

    _function("CS231n", "rnn_step_forward", "two-bias-cell", f"x; prev_h=h_prev; {BY_COLUMN}", "h; _"),
    _function("CS231n", "rnn_forward", "layer", f"x=x{SWAP}; h0; {BY_COLUMN}", f"y{SWAP}; _"),
    _function("CS231n", "lstm_step_forward", "lstm-cell", f"x; prev_h=h_prev; prev_c=c_prev; {IFOG}", "h; c; _",
              options=LSTM),
    _function("CS231n", "lstm_forward", "layer", f"x=x{SWAP}; h0; {IFOG}", f"y{SWAP}; _", options=LSTM),
    _function("CS231n", "rnn_step_backward", "cell-backward", f"dnext_h=grad_h; cache={CACHE}",
              f"grad_x; grad_h_prev; {BY_COLUMN_GRADIENTS}"),
    _function("CS231n", "rnn_backward", "layer-backward", f"dh=grad_y{SWAP}; cache={CACHE}",
              f"grad_x{SWAP}; grad_h0; {BY_COLUMN_GRADIENTS}"),

    _function("Coursera", "rnn_cell_forward", "two-bias-cell", f"xt=x.T; a_prev=h_prev.T; parameters={_dict(COURSERA)}",
              "h.T; probabilities.T; _"),
    _function("Coursera", "rnn_step_forward", "two-bias-cell",
              f"parameters={_dict(COURSERA.replace('ba=', 'b='))}; a_prev=h_prev.T; x=x.T", "h.T; probabilities.T",
              single=True),
    _function("Coursera", "rnn_forward", "layer", f"x=x.T; a0=h0.T; parameters={_dict(COURSERA)}",
              "y.T; probabilities.T; _"),
    _function("Coursera", "lstm_cell_forward", "lstm-cell",
              f"xt=x.T; a_prev=h_prev.T; c_prev=c_prev.T; parameters={_dict(COURSERA_LSTM)}",
              "h.T; c.T; probabilities.T; _", options=LSTM),
    _function("Coursera", "lstm_forward", "layer", f"x=x.T; a0=h0.T; parameters={_dict(COURSERA_LSTM)}",
              "y.T; probabilities.T; _; _", options=LSTM),
    _function("Coursera", "rnn_cell_backward", "cell-backward", f"da_next=grad_h.T; cache={CACHE}",
              f"dxt=grad_x.T; da_prev=grad_h_prev.T; {COURSERA_GRADIENTS}"),
    _function("Coursera", "rnn_backward", "layer-backward", f"da=grad_y.T; caches={CACHE}",
              f"dx=grad_x.T; da0=grad_h0.T; {COURSERA_GRADIENTS}"),

    _function("d2l", "rnn", "layer",
              "inputs=x; state=(h0,); params=[weight_ih.T, weight_hh.T, bias_ih, weight_out.T, bias_out]",
              "logits.reshape(-1, O); h_n"),
    _function("d2l", "rnn", "layer",
              "inputs=x; state=(h0,); params=[weight_ih.T, weight_hh.T, bias_ih, weight_out.T, bias_out]",
              "logits; h_n"),
    _function("unbatched step", "rnn_step_forward", "two-bias-cell", f"x_t=row(x); h_prev=row(h_prev); {BY_COLUMN}",
              "row(h)", single=True),
    _function("unbatched step", "rnn_step_forward", "two-bias-cell",
              "x_t=row(x); h_prev=row(h_prev); Wx=weight_ih; Wh=weight_hh; b=bias_ih", "row(h)", single=True),

    _class(SPEC, "concat-cell", LINEAR.format("W_c2h", "W_c2y"), "x; hidden", "y; hidden_next"),
    _class(NAME_TUTORIAL, "concat-cell", LINEAR.format("i2h", "i2o"), "x; hidden", "y; hidden_next"),
    _class(NAME_TUTORIAL, "two-bias-cell", TUTORIAL, "x; hidden=h_prev", "log_probabilities; h"),
    _class(NAME_TUTORIAL, "two-bias-cell", TUTORIAL, "x; hidden=h_prev", "logits; h"),
    _class(NAME_TUTORIAL, "two-bias-cell", TUTORIAL, "x; hidden=h_prev", "probabilities; h"),
    _class(TORCH, "two-bias-cell", WEIGHTS, "x; hx=h_prev", "h"),
    _class(TORCH, "gru-cell", WEIGHTS, "x; hx=h_prev", "h", options=GRU),
    _class(TORCH, "lstm-cell", WEIGHTS, "x; hx=(h_prev, c_prev)", "h; c", options=LSTM),
    _class("course class", "two-bias-cell", "W_ih=weight_ih; W_hh=weight_hh; b_ih=bias_ih; b_hh=bias_hh",
           "x; h=h_prev", "h"),
    _class("course class", "two-bias-cell",
           "Wh=join(weight_hh, weight_ih).T; bh=bias_ih[None]; Wy=weight_out.T; by=bias_out[None]",
           "h_prev; x_t=x", "h; probabilities"),
]
# fmt: on


def alternatives(binding: Binding) -> Iterator[Binding]:
    """The binding under each convention that a signature leaves open."""
    yield binding
    if binding.cell == "gru" and binding.family != TORCH:
        yield replace(binding, options={**binding.options, "reset": "before"})
    if binding.variant == "concat-cell" and binding.family == NAME_TUTORIAL:
        yield with_tanh(binding)


def with_tanh(binding: Binding) -> Binding:
    return replace(binding, options={**binding.options, "state": "tanh"})


def forward_names(symbol: str) -> list[str]:
    """What the forward function of a backward pass may be called, the likeliest first."""
    forward, fwd, bare = (GRADIENTS_WORD.sub(word, symbol) for word in ("forward", "fwd", ""))
    return [forward, fwd, bare.replace("__", "_").strip("_")] if forward != symbol else []


def _same_cell(symbol: str, row: Row) -> bool:
    named = [cell for cell in ("gru", "lstm") if cell in symbol.lower()]
    return not named or row.binding.cell in named


def by_parameters(symbol: str, required: list[str], names: list[str]) -> list[Row]:
    rows = [row for row in ROWS if row.name and _same_cell(symbol, row)]
    found = [row for row in rows if len(required) <= len(row.binding.takes) and _begins(names, row)]
    return [row for row in found if row.name == symbol] or found


def _begins(names: list[str], row: Row) -> bool:
    return names[: len(row.binding.takes)] == list(row.binding.takes)


def by_name(symbol: str, required: list[str], names: list[str]) -> list[Row]:
    """A function with no named parameters, as a decorator may leave it, takes any number."""
    return [row for row in ROWS if row.name == symbol and len(required) <= len(row.binding.takes) <= (len(names) or 99)]


def by_attributes(symbol: str, attributes: set[str]) -> list[Row]:
    """`attributes` are the first parts of paths: `i2h` for `i2h.weight`."""
    rows = [row for row in ROWS if not row.name and _same_cell(symbol, row)]
    return [row for row in rows if {path.partition(".")[0] for path in row.binding.sets} <= attributes]


def signature_of(variant: str) -> Row:
    return next(row for row in ROWS if row.binding.variant == variant)
