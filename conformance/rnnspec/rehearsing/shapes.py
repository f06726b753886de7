"""The shapes in which inputs, states and weights come, likeliest first."""

from rnnspec.rehearsing.names import says
from rnnspec.rehearsing.recipes import Array, Plan

SEQUENCES = {"Bn": ["BTn", "TBn"], "nB": ["TnB", "nBT", "BTn", "TBn"], "n": ["Tn", "BTn"]}
READOUT = r"y|q|out(?!put_?gate)|^v$|_v$|fc|dense"


def _arrays(role: str, forms: list[str], width: str = "", fill: str = "dense") -> list[Array]:
    return [Array(role, tuple(form.replace("n", width)), fill) for form in forms]


def dense(role: str, width: str, plan: Plan, is_sequence: bool) -> list[Array]:
    is_single = plan.sizes["B"] == 1
    if not is_sequence:
        return _arrays(role, [plan.vector, "n"] if is_single else [plan.vector], width)
    whole = _arrays(role, SEQUENCES[plan.vector] + (["Tn", "nT"] if is_single else []), width)
    listed = Array(role, ("T", *plan.vector.replace("n", width)), listed=True)
    columns = _arrays(role, ["nT"] if plan.steps_are_columns else [], width)
    return [*columns, *whole[:2], listed, *whole[2:]]


def data(role: str, width: str, plan: Plan, is_sequence: bool) -> list[Array]:
    """Vectors, then ids, then a single number for each step. One step may also be a plain list of numbers."""
    is_single = plan.sizes["B"] == 1
    if is_sequence:
        ids = _arrays(role, ["T", "BT", "TB"] if is_single else ["BT", "TB"], fill="ids")
        listed = [Array(role, ("T",), "ids", listed=True)] if is_single else []
        return [*dense(role, width, plan, True), *listed, *ids, Array(role, ids[0].axes)]
    ids = _arrays(role, ["", "B", "B1"] if is_single else ["B", "B1"], fill="ids")
    numbers = [Array(role, (width,), listed=True)] if is_single and plan.library == "numpy" else []
    return [*dense(role, width, plan, False), *ids, Array(role, ids[0].axes), *numbers]


def targets(plan: Plan) -> list[Array]:
    """One id comes before several, since NumPy takes several as an index where one was meant."""
    usual, other = (data("target", "O", plan, is_sequence) for is_sequence in (plan.is_sequence, not plan.is_sequence))
    vectors = dense("target", "O", plan, plan.is_sequence)
    return list(dict.fromkeys([*vectors, Array("target", (), "ids"), *usual, *other]))


def states(plan: Plan) -> list[Array]:
    return _arrays("state", [plan.vector, f"L{plan.vector}", f"1{plan.vector}", "n"], "H")


def matrices(name: str, plan: Plan) -> list[Array]:
    """G is the width of all the gates together, and J that of a state and an input, joined."""
    forms = ["GH", "GD", "GJ", "OH", "HH", "HD", "HJ"]
    if says(r"x|in|ih", name):
        forms.insert(0, "GD")
    if says(READOUT, name):
        forms.insert(0, "OH")
    turned = [form[::-1] for form in forms]
    pairs = zip(turned, forms) if plan.vector == "Bn" else zip(forms, turned)
    return _arrays("matrix", [form for pair in pairs for form in pair])


def biases(name: str, plan: Plan) -> list[Array]:
    forms = ["n1", "n"] if plan.vector == "nB" else ["n", "1n"]
    return [bias for width in ("OGH" if says(READOUT, name) else "GOH") for bias in _arrays("bias", forms, width)]
