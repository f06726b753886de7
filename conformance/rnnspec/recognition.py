"""Decides which subjects a function or class is."""

import inspect
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from rnnspec.cases import SIZES
from rnnspec.diagnosis.evidence import gather, matching
from rnnspec.options import GATES
from rnnspec.probing import Prober, Unrecognised, arrays_in, by_shape, probe_case
from rnnspec.settings import Settings
from rnnspec.targets import conventions, schemes, slots
from rnnspec.targets.bindings import Binding, Bound, is_module, parameters
from rnnspec.targets.containers import is_tensor
from rnnspec.targets.conventions import Row
from rnnspec.targets.errors import exception_text
from rnnspec.targets.layers import FULL_FORM, FullLayer, TorchLayer, torch_cell
from rnnspec.targets.pulse import Fatal, Pulse
from rnnspec.targets.subjects import Subject, evaluate
from rnnspec.trials import Broken

WRONG_TYPE, RAISES, WRONG_SHAPE, FITS, RIGHT = range(5)
PROBED = "found by probing"
CONTAINERS = [("arrays", None), ("lists", None), ("tensors", None), ("arrays", "float32"), ("tensors", "float64")]


def grade(subject: Subject, square: bool = False) -> int:
    trial, case = probe_case(subject, calls=2, square=square)
    try:
        broken = trial.attempt(case)
    except Broken:
        return FITS  # It hung or crashed, which the judge will report.
    if broken is None:
        return RIGHT
    if broken.kind in ("value", "stub") or isinstance(broken.error, NameError | ImportError | NotImplementedError):
        return FITS
    return (
        WRONG_SHAPE
        if broken.kind == "shape"
        else WRONG_TYPE
        if isinstance(broken.error, TypeError | AttributeError)
        else RAISES
    )


def _libraries(code: Any) -> set[str]:
    """The top-level packages of the globals that a function, or a class's methods, name."""
    functions = [
        inspect.unwrap(each) for each in (vars(code).values() if isinstance(code, type) else [code]) if callable(each)
    ]
    used = [
        each.__globals__.get(name) for each in functions if inspect.isfunction(each) for name in each.__code__.co_names
    ]
    names = (each.__name__ if inspect.ismodule(each) else getattr(each, "__module__", None) for each in used)
    return {str(name).partition(".")[0] for name in names} | ({"torch"} if is_module(code) else set())


def _result(subject: Subject) -> Any:
    trial, case = probe_case(subject)
    return next(trial.calls(case, trial.saved(case)))[2]


@dataclass
class Recogniser:
    symbol: str
    code: Any
    settings: Settings
    pulse: Pulse
    sibling: Callable[[str], Any] = lambda name: None
    """Another symbol of the same file, or None."""
    known: bool = True
    """Set to false if it took probing."""

    def bind(self, binding: Binding, forward: Bound | None = None) -> Bound:
        return Bound(self.symbol, self.code, binding, self.pulse, self.settings.dtype is not None, forward)

    def _best(self, make: Callable[[str, str | None], Subject], first: str) -> tuple[int, Subject]:
        """The subject in the container that suits it best."""
        first = "tensors" if "torch" in _libraries(self.code) and first != "lists" else first
        tried: list[tuple[int, Subject]] = []
        for container, dtype in sorted(CONTAINERS, key=lambda each: each != (first, None)):
            if container != "tensors" or "torch" in sys.modules:
                subject = make(container, dtype)
                tried.append((grade(subject), subject))
                if tried[-1][0] == RIGHT or self.pulse.dead:
                    break
        mark, subject = max(tried, key=lambda each: each[0])
        if mark >= FITS and first != "lists" and (own := self._answers_in(subject)):
            # Code is spoken to as it answers: `row[:]` copies a list, and does not copy an array.
            other = make(own, None)
            return (mark, other) if grade(other) >= mark else (mark, subject)
        return mark, subject

    def _answers_in(self, subject: Subject) -> str | None:
        try:
            value = evaluate(next(iter(subject.places(probe_case(subject)[1]))), {"result": _result(subject)})
        except (Broken, LookupError, TypeError):
            return None
        while isinstance(value, list) and value and not isinstance(value[0], int | float):
            value = value[0]
        return (
            "tensors"
            if is_tensor(value)
            else "lists"
            if isinstance(value, list) and "numpy" not in _libraries(self.code)
            else None
        )

    def choose(self, bindings: Iterable[Binding], forward: Bound | None = None) -> tuple[int, Subject]:
        """The first binding that is right; or else the first under which a near miss fits; or else the nearest."""
        tried = []
        for binding in (each for given in bindings for each in conventions.alternatives(given)):
            if forward:
                subject = self.bind(
                    replace(binding, container=forward.binding.container, dtype=forward.binding.dtype), forward
                )
                tried.append((grade(subject), subject))
            else:
                tried.append(
                    self._best(lambda c, d, b=binding: self.bind(replace(b, container=c, dtype=d)), binding.container)
                )  # type: ignore[misc]
            if tried[-1][0] == RIGHT:
                return tried[-1]
        best = [each for each in tried if each[0] == max(mark for mark, _ in tried)]
        return next((each for each in best if len(best) > 1 and self._is_near_miss(each[1])), best[0])

    def _is_near_miss(self, subject: Subject) -> bool:
        trial, case = probe_case(subject, calls=4)
        try:
            evidence = gather(trial, [case]) or gather(trial, [probe_case(subject, 4, square=True)[1]])
        except Broken:
            return False
        found = next(matching(trial, evidence), None) if evidence else None
        # A near miss that only turns one convention into another does not tell them apart.
        return found is not None and "options." not in (found.miss.edit.right if found.miss.edit else "")

    def held_to(self, bindings: list[Binding], forward: Bound | None = None) -> Subject:
        """The subject under a known signature. It may return more values than the convention does, or no cache."""
        mark, subject = self.choose(bindings, forward)
        if mark == WRONG_SHAPE and isinstance(subject, Bound) and not forward:
            result, gives = _result(subject), subject.binding.gives
            if (len(result) if isinstance(result, tuple) else 1) != len(gives) and len(arrays_in(result)) < 8:
                found = by_shape(subject, result)
                if found and set(found.values()) <= {*gives.values(), None}:
                    return self.bind(replace(subject.binding, gives=found))
        return subject

    def _allowed(self, rows: list[Row]) -> list[Row]:
        return [row for row in rows if self.settings.variant in (None, row.binding.variant)]

    def forward_of(self, row: Row) -> Bound | None:
        name = self.symbol.replace("backward", "forward")
        if name == self.symbol or (code := self.sibling(name)) is None:
            return None
        settings = replace(self.settings, variant=row.forward)
        try:
            found = Recogniser(name, code, settings, self.pulse).subjects(named=False)[0]
        except Unrecognised:
            return None
        return found if isinstance(found, Bound) and found.options.cell == "rnn" else None

    def _function(self, named: bool) -> list[Subject]:
        every = parameters(self.code)
        names, required = [each.name for each in every], [each.name for each in every if each.default is each.empty]
        if names[:2] == FULL_FORM and self.settings.variant in (None, "layer"):
            return self._full_layers(
                GATES if "cell" in names or len(inspect.signature(self.code).parameters) > len(names) else ["rnn"]
            )
        by_parameters = conventions.by_parameters(self.symbol, required, names)
        for rows, held in ((by_parameters, True), (conventions.by_name(self.symbol, required, names), False)):
            for row in [row for row in self._allowed(rows) if row.forward]:
                forward = self.forward_of(row)
                if forward and (held or forward.binding.family == row.binding.family):
                    return [self.held_to([row.binding], forward)]
            if bindings := [self._own(row.binding, names) for row in self._allowed(rows) if not row.forward]:
                if held:
                    return [self.held_to(bindings)]
                mark, subject = self.choose(bindings)
                if mark >= FITS:
                    return [subject]
        if named and self.settings.variant:
            signature = conventions.signature_of(self.settings.variant).binding
            if len(required) <= len(signature.takes) <= (len(names) or len(signature.takes)):
                return [self.held_to([self._own(signature, names)])]
        if by_parameters and not self._allowed(by_parameters):
            raise Unrecognised(
                f"It has the signature of {by_parameters[0].binding.variant}, not of {self.settings.variant}."
            )
        if "backward" in self.symbol and len(required) < 4:
            raise Unrecognised("A backward pass that takes a cache needs its plain forward function in the same file.")
        found, sizes = slots.of_call(self.code, "takes")
        return self._probe([(self._base(self.code, sizes, found), found)])

    def _own(self, binding: Binding, names: list[str]) -> Binding:
        """The binding with the code's own names for the parameters."""
        return (
            replace(binding, takes=dict(zip(names, binding.takes.values())))
            if len(names) >= len(binding.takes)
            else binding
        )

    def _full_layers(self, cells: Iterable[str]) -> list[Subject]:
        demanded = self.settings.dtype is not None
        found, refused = [], []
        for cell in cells:

            def make(container: str, dtype: str | None, cell: str = cell) -> Subject:
                return FullLayer(self.symbol, self.code, cell, container, self.pulse, demanded)

            subject = make("arrays", None)
            mark, subject = (RIGHT, subject) if subject.abilities.dtypes else self._best(make, "arrays")
            (refused if mark != RIGHT and self._refuses(subject) else found).append(subject)
        for subject in found:
            subject.notes += tuple(f"The cell {each.options.cell!r} is unsupported." for each in refused)
        return found or refused[:1]

    def _refuses(self, subject: Subject) -> bool:
        trial, case = probe_case(subject)
        try:
            trial.run(case.keep("T", [0]).keep("N", [0]).keep("D", [0]).keep("H", [0]))
        except Broken as broken:
            return isinstance(broken.error, NotImplementedError | ValueError | KeyError) and grade(subject) != RIGHT
        return False

    def _base(self, function: Any, sizes: dict[str, str], found: list[slots.Slot], **more: Any) -> Binding:
        given = {*sizes, *((slot.within or (slot.name,))[0] for slot in found if slot.where == "takes")}
        takes = {each.name: sizes.get(each.name, "") for each in parameters(function) if each.name in given}
        return Binding("", PROBED, takes, {}, **more)

    def _instances(self) -> Iterator[tuple[dict[str, str], dict[str, tuple[int, ...]]]]:
        for built in slots.constructions(self.code):
            try:
                cell = self.pulse.enter(
                    lambda built=built: self.code(**{name: evaluate(size, SIZES) for name, size in built.items()})
                )
            except Exception as error:
                self.unbuilt = error
                continue
            if attributes := slots.attributes(cell):
                yield built, attributes

    unbuilt: Exception | None = None

    def _class(self) -> list[Subject]:
        if self.settings.variant in (None, "layer") and (cell := torch_cell(self.code, self.pulse)):
            return [TorchLayer(self.symbol, self.code, cell, self.pulse)]
        ways: list[tuple[Binding, list[slots.Slot]]] = []
        instances = list(self._instances())
        for method, function in slots.methods(self.code):
            taken, sizes = slots.of_call(function, "takes", skip_self=True)
            for built, attributes in instances:
                if subject := self._known_class(method, function, built, attributes):
                    return [subject]
                held = [_attribute_slot(path, shape) for path, shape in attributes.items()]
                ways.append((self._base(function, sizes, taken, built=built, method=method), [*taken, *held]))
            if not instances:
                given, built = slots.of_call(self.code.__init__, "built", skip_self=True)
                ways.append((self._base(function, sizes, taken, built=built, method=method), [*taken, *given]))
        if not instances and isinstance(self.unbuilt, NameError | NotImplementedError):
            raise Unrecognised(f"It cannot be built. {exception_text(self.unbuilt)}")
        return self._probe(ways)

    def _known_class(
        self, method: str, function: Any, built: dict[str, str], attributes: dict[str, tuple[int, ...]]
    ) -> Subject | None:
        names = [each.name for each in parameters(function)[1:]]
        required = [each for each in parameters(function)[1:] if each.default is each.empty]
        fitting = []
        for row in self._allowed(
            conventions.by_attributes(self.symbol, {path.partition(".")[0] for path in attributes})
        ):
            binding = replace(self._own(row.binding, names), built=built, method=method)
            if len(required) <= len(row.binding.takes) <= len(names) and set(binding.sets) <= set(attributes):
                blanks = schemes.blanks(binding.variant, binding.options.get("cell", "rnn"), False)
                if binding.family == conventions.SPEC:
                    return self.held_to([binding])
                if all(evaluate(layout, blanks).shape == attributes[path] for path, layout in binding.sets.items()):
                    fitting.append(binding)
        if fitting:
            mark, subject = self.choose(fitting)
            if mark >= FITS or (mark == RAISES and grade(subject, square=True) == FITS and self._is_near_miss(subject)):
                return subject
        return None

    def _probe(self, ways: list[tuple[Binding, list[slots.Slot]]]) -> list[Subject]:
        self.known = False
        libraries, prober = _libraries(self.code), Prober(self.bind)
        kinds = ["tensors"] * ("torch" in libraries) + ["arrays"] * (
            "torch" not in libraries or not is_module(self.code)
        )
        kinds += [] if libraries & {"torch", "numpy"} else ["lists"]
        blind = [(base, [replace(slot, kind=None) for slot in found]) for base, found in ways if len(found) <= 7]
        try:
            for base, found in ways + [way for way in blind if way not in ways]:
                listed = schemes.bindings(base, found, self.settings.variant)
                candidates = (replace(binding, container=kind) for binding in listed for kind in kinds)
                if binding := prober.exact(candidates, self.code, self.pulse.enter):
                    break
            return [
                self._best(
                    lambda c, d, b=binding or prober.near_miss(): self.bind(replace(b, container=c, dtype=d)), kinds[0]
                )[1]
            ]  # type: ignore[misc]
        except (Broken, Fatal):
            raise Unrecognised(str(self.pulse.dead)) from None

    def like(self, binding: Binding) -> list[Subject]:
        """The subject under a solution's binding. A class may name its attributes as it likes."""
        if isinstance(self.code, type) or binding.method:
            return replace(self, settings=replace(self.settings, variant=binding.variant)).subjects(named=True)
        binding = self._own(binding, [each.name for each in parameters(self.code)])
        if "cache" not in binding.used:
            return [self.held_to([binding])]
        row = next(row for row in conventions.ROWS if row.forward and row.binding.variant == binding.variant)
        if not (forward := self.forward_of(row)):
            raise Unrecognised("The forward function that makes its cache is missing.")
        return [self.held_to([binding], forward)]

    def subjects(self, named: bool) -> list[Subject]:
        """Raises Unrecognised, saying what was seen, if there are none. `named` is whether the user chose this symbol."""
        try:
            return self._class() if isinstance(self.code, type) else self._function(named)
        except Fatal as error:
            raise Unrecognised(str(error)) from None


def _attribute_slot(path: str, shape: tuple[int, ...]) -> slots.Slot:
    """A weight or bias of the cell's own size must be used; a readout's, or a stored state, may be left alone."""
    kind = slots.kind_of(path)
    return slots.Slot(
        path, "sets", kind, kind in ("matrix", "bias") and SIZES["O"] not in shape and _hidden(shape), shape
    )


def _hidden(shape: tuple[int, ...]) -> bool:
    return any(length % SIZES["H"] == 0 for length in shape)
