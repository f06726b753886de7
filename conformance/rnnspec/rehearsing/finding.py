"""Finds the rehearsals of a function, a class or an instance."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import islice, product, takewhile
from typing import Any

from rnnspec.calling.signatures import parameter_names
from rnnspec.loading.errors import exception_text
from rnnspec.loading.heartbeat import Heartbeat
from rnnspec.loading.randomness import seeded
from rnnspec.rehearsing import names as naming
from rnnspec.rehearsing.backward import Aftermath
from rnnspec.rehearsing.options import Options
from rnnspec.rehearsing.probes import Accident
from rnnspec.rehearsing.readings import Flaw, feedings, flaw_of, other_readings, sources
from rnnspec.rehearsing.recipes import BACKWARD, FORWARD, LETTERS, LOSS, OWNER, PREPARATION, Given, Made, Plan, Slot
from rnnspec.rehearsing.rehearsal import Callee, Rehearsal, bound
from rnnspec.rehearsing.search import Search, sizes_in
from rnnspec.rehearsing.stage import traces_of
from rnnspec.rehearsing.survey import Survey, is_own
from rnnspec.rehearsing.trials import Trial

MOST = 8
MOST_TRIALS = 1500
"""After the cost of so many small ones, no further start is made."""
SIZES = {"D": 3, "H": 5, "O": 4, "T": 6, "L": 3, "gates": 1}
SINGLES = [("nB", 1), ("Bn", 1), ("n", 1)]
BATCHES = [("Bn", 2), ("nB", 2)]


class Uncallable(Exception):
    """No call was found that runs."""


def rehearsals(
    code: Any,
    heartbeat: Heartbeat,
    method: str | None = None,
    lookup: Callable[[str], Any] = lambda name: None,
    names: Iterable[str] = (),
    example: tuple[Any, ...] | None = None,
) -> Iterator[Rehearsal]:
    """Best first. `lookup` and `names` give the file's other symbols; `example` is the arguments of a working call."""
    symbols = {}
    for name in names:
        with suppress(Exception):
            symbols[name] = lookup(name)
    finder = Finder(code, heartbeat, symbols, example)
    found = finder.rehearsals(method)
    for count in range(MOST):
        # The caller runs between two rehearsals, and must find the generators as it left them.
        with seeded(0):
            rehearsal = next(found, None)
        if rehearsal:
            yield rehearsal
        elif not count:
            error = finder.furthest.error if finder.furthest else None
            raise Uncallable(exception_text(error) if error else "It has no method that takes an input.") from error


class Finder:
    def __init__(self, code: Any, heartbeat: Heartbeat, symbols: dict[str, Any], example: Any) -> None:
        self.code, self.heartbeat, self.survey = code, heartbeat, Survey(code)
        self.methods = self.survey.methods
        self.functions = {name: each for name, each in symbols.items() if is_own(each)}
        self.is_function = not isinstance(code, type) and not self.methods
        instance = Given("setting", None if self.is_function else code)
        owner = Made("setting", code) if isinstance(code, type) else instance
        usable = {name: each for name, each in symbols.items() if not inspect.ismodule(each)}
        self.options = Options(owner, self.methods, usable, example, self.survey.vocabulary() or list(LETTERS))
        self.fixed = sizes_in([example, *self.survey.mentioned, self.survey.literals])
        self.spent = 0
        self.furthest: Trial | None = None

    def rehearsals(self, method: str | None) -> Iterator[Rehearsal]:
        """Those with a flaw wait until the search is over. A narrow one may hide a wrong gradient, so it gives way."""
        callees: list[Callee] = [self.code] if self.is_function else [*naming.forward_methods(self.methods, method)]
        waiting: list[tuple[Flaw, list[Rehearsal]]] = []
        seen = set()
        least, has_failed, has_gradients = Flaw.ACCIDENT, False, False
        for is_bold, callee in product((False, True), callees):
            partners = self._partners(callee)
            if is_bold and least <= Flaw.STEP_THAT_LOOPS:
                break
            for start in takewhile(lambda _: self.spent < MOST_TRIALS, self._starts(callee, partners)):
                flaw, trial = self._find_forward(callee, start, is_bold)
                if trial is None or (text := Rehearsal(trial.plan, callee).text) in seen:
                    continue
                seen.add(text)
                found = self._complete(callee, trial, partners)
                # Once a backward pass has failed, a method that has none must not take its place.
                has_failed = has_failed or any(each.backward_problem for each in found)
                if has_failed and not any(each.afterwards for each in found):
                    flaw = max(flaw, Flaw.NO_BACKWARD)
                least = min(least, flaw)
                if flaw:
                    waiting.append((flaw, found))
                else:
                    has_gradients = has_gradients or any(each.afterwards for each in found)
                    yield from found
        for flaw, found in sorted(waiting, key=lambda each: each[0]):
            if not (has_gradients and flaw is Flaw.NARROW):
                yield from found

    def _function(self, callee: Callee) -> Any:
        return bound(callee, self.code)

    def _partners(self, callee: Callee) -> list[Callee]:
        if isinstance(callee, str):
            return [*naming.backward_partners(callee, self.methods, are_methods=True)]
        found = naming.backward_partners(getattr(callee, "__name__", ""), self.functions, are_methods=False)
        return [self.functions[name] for name in found]

    def _starts(self, callee: Callee, partners: list[Callee]) -> Iterator[Plan]:
        """Code that was written for one example may run on a batch and be wrong there, so it must ask for one."""
        functions = [self._function(each) for each in (callee, *partners)]
        libraries = self.survey.libraries()
        takes_batch = any(naming.mentions(each, r"(?i:batch)|^[NBm]$|keepdims") for each in functions)
        layouts = [*BATCHES, *SINGLES] if takes_batch or libraries[0] != "numpy" else [*SINGLES, *BATCHES]
        loops = naming.has_loop(functions[0])
        sizes = {**SIZES, **self.survey.sizes()}
        for library, is_sequence in product(libraries, (loops, not loops)):
            for vector, batch in layouts:
                if library != "lists" or vector == "n":
                    yield Plan(vector, is_sequence, library, {**sizes, "B": batch})
            if library == "numpy" and loops and is_sequence and naming.mentions(functions[0], "^shape$"):
                # The number of columns can only be read from the shape.
                for vector in ("nB", "n"):
                    yield Plan(vector, True, library, {**sizes, "B": 1}, steps_are_columns=True)

    def _attempt(self, plan: Plan, calls: Mapping[Slot, Callee], is_strict: bool = True) -> Trial:
        def script(trial: Trial) -> None:
            owner = trial.build_owner()
            for root, callee in calls.items():
                call = trial.perform(bound(callee, owner), root)
                if root == FORWARD:
                    trial.earlier = traces_of(call, owner)

        return self._run(Trial(plan, self.options, is_strict), script)

    def _run(self, trial: Trial, script: Callable[[Trial], None]) -> Trial:
        with self.survey.restoring():
            trial.run(script, self.heartbeat)
        self.spent += trial.cost * (3 if trial.plan.library.startswith("torch") else 1)
        return trial

    def _find_forward(self, callee: Callee, start: Plan, is_bold: bool) -> tuple[Flaw, Trial | None]:
        """The least flawed trial that ran."""
        found: list[tuple[Flaw, Trial]] = []
        search = Search(
            lambda plan: self._attempt(plan, {FORWARD: callee}), (OWNER, PREPARATION, FORWARD), self.fixed, is_bold
        )
        for trial in search.climb(start):
            if isinstance(trial.error, Accident):
                found.append((Flaw.ACCIDENT, trial))
            elif trial.error is None:
                found.append((self._flaw(trial, callee), trial))
                if found[-1][0] is Flaw.NONE:
                    break
            elif self.furthest is None or trial.progress > self.furthest.progress:
                self.furthest = trial
        found.sort(key=lambda each: each[1].progress if each[0] is Flaw.ACCIDENT else (), reverse=True)
        for flaw, trial in sorted(found, key=lambda each: each[0])[:2]:
            plain = self._attempt(trial.plan, {FORWARD: callee}, is_strict=False)
            if plain.error is None:
                if self.options.example is not None:
                    plain.plan = replace(plain.plan, is_sequence=plain.turns > 2)
                return flaw, plain
        return Flaw.NONE, None

    def _flaw(self, trial: Trial, callee: Callee) -> Flaw:
        if self.options.example is not None:
            return Flaw.NONE
        return flaw_of(trial, trial.plan.is_sequence and self._loops_over_time(trial, callee))

    def _loops_over_time(self, trial: Trial, callee: Callee) -> bool:
        """A loop may be over something else, such as layers. Then a sequence of two steps would take as long."""
        if trial.turns <= 2:
            return False
        if "T" not in trial.letters:
            return True
        shorter = self._attempt(trial.plan.resized(T=2), {FORWARD: callee})
        return shorter.error is not None or shorter.lines != trial.lines

    def _complete(self, callee: Callee, forward: Trial, partners: list[Callee]) -> list[Rehearsal]:
        """The rehearsals that start with this forward call."""
        base = Rehearsal(forward.plan, callee)
        for afterwards in self._backward_passes(partners):
            function = self._function(afterwards[BACKWARD])
            self.options.aftermath = Aftermath(sources(forward), parameter_names(function)[0])
            trial = self._find_backward(forward.plan, {FORWARD: callee, **afterwards})
            if trial.error is None:
                base = Rehearsal(trial.plan, callee, afterwards=afterwards, backward_function=function)
                break
            if base.backward_function is None:
                base = replace(base, backward_function=function, backward_problem=trial.error)
        first, *others = [replace(base, feeds=feeds) for feeds in feedings(forward) or [{}]]
        rereadings = (replace(first, plan=plan) for plan in islice(other_readings(base.plan, forward), 12))
        return [*filter(self._runs, [first]), *islice(filter(self._runs, rereadings), 2), *filter(self._runs, others)]

    def _runs(self, rehearsal: Rehearsal) -> bool:
        """As the caller will run it: with other numbers, and for several steps."""

        def script(trial: Trial) -> None:
            rehearsal.chain(rehearsal.owner())
            trial.lines = 0
            owner = rehearsal.owner()
            rehearsal.backward(owner, rehearsal.forward(owner))

        trial = self._run(Trial(rehearsal.plan, self.options), script)
        if trial.error and not self.furthest:
            self.furthest = trial
        return trial.error is None

    def _backward_passes(self, partners: list[Callee]) -> Iterator[dict[Slot, Callee]]:
        losses = [name for name in self.methods if naming.says("loss|cost", name) and name not in partners]
        for partner in partners:
            yield {BACKWARD: partner}
            if losses and partner is partners[0]:
                yield {LOSS: losses[0], BACKWARD: partner}

    def _find_backward(self, start: Plan, calls: Mapping[Slot, Callee]) -> Trial:
        """A trial that ran, or else the one that got furthest."""
        failures = []
        search = Search(lambda plan: self._attempt(plan, calls), (PREPARATION, LOSS, BACKWARD), self.fixed)
        for trial in search.climb(start):
            if trial.error is None:
                trial = self._attempt(trial.plan, calls, is_strict=False)
            if trial.error is None:
                return trial
            failures.append(trial)
        furthest = max(failures, key=lambda trial: trial.progress)
        if isinstance(furthest.error, Accident):
            # No call avoids it, so it is the code's own doing, and its gradients will show that.
            return self._attempt(furthest.plan, calls, is_strict=False)
        return furthest
