"""A program in any language, spoken to as `spec/protocol.md` says."""

import contextlib
import json
import os
import queue
import shlex
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import orjson

from rnnspec.arithmetic.precisions import Array, Precision
from rnnspec.calling.cells import gates_of, has_option
from rnnspec.calling.declarations import Offer, each_one_of, offer_of
from rnnspec.calling.layers import calls_of, keywords_of, layout_of
from rnnspec.calling.layouts import Layout
from rnnspec.calling.places import RESULT, Place
from rnnspec.calling.subjects import Arguments, Subject
from rnnspec.cases.abilities import OPTION_RULES, Abilities, Interface
from rnnspec.loading.heartbeat import Fatal, Heartbeat
from rnnspec.standard import pages
from rnnspec.standard.case import Case
from rnnspec.standard.catalogue import cells_of
from rnnspec.standard.choices import DTYPES, UsageError, one_of
from rnnspec.standard.options import Options
from rnnspec.standard.variants import variant

LARGEST_FIXED_SIZE = 1024
LARGEST_REPLY = 64 * 2**20
LEAST_TIME_TO_START = 10
NOT_FINITE = (None, "NaN", "Infinity", "-Infinity")
"""All that may stand for a number in a reply."""
LANDMARKS = 3
"""So that one is left whose request and reply both differ from those in doubt."""


class Refusal(Exception):
    """The program replied with an error."""


@dataclass(frozen=True)
class Exchange:
    request: str
    line: bytes
    outputs: Any
    error: Any

    def has_same_reply(self, other: "Exchange") -> bool:
        return (self.outputs, self.error) == (other.outputs, other.error)


def words_of(command: str) -> str | list[str]:
    """What `subprocess` takes. On Windows a program splits its own command line, and backslashes are no escapes."""
    return command if os.name == "nt" else shlex.split(command) or [""]


def _numbers(nested: Any) -> Array:
    """NumPy alone would also take true, and any string that Python reads as a number."""
    entries = np.array(nested, dtype=object)
    flat = entries.ravel()
    if not set(map(type, flat)) <= {int, float}:
        for entry in flat:
            if type(entry) not in (int, float) and entry not in NOT_FINITE:
                raise ValueError(f"{_short(json.dumps(entry))} stands where a number should.")
    return entries.astype(np.float64)


class Program:
    def __init__(self, command: str, timeout: float) -> None:
        self.command, self.timeout = command, timeout
        self.errors = b""
        self.lines: queue.Queue[bytes] = queue.Queue(maxsize=2)
        self.requests: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self.latest: Exchange | None = None
        self.landmarks: list[Exchange] = []
        """The first exchanges whose replies differ."""
        self.slowest = 0.0
        self.repeats_itself = False
        """It was seen to give different requests the same reply, once each."""
        try:
            self.process = subprocess.Popen(words_of(command), stdin=-1, stdout=-1, stderr=-1)
        except (OSError, ValueError) as error:
            raise UsageError(f"The command could not be started: {error}") from None
        self.listener = threading.Thread(target=self._listen, daemon=True)
        self.listener.start()
        # Threads of their own, since a program that has stopped reading blocks a write as well as a read.
        threading.Thread(target=self._write, daemon=True).start()
        threading.Thread(target=self._read, daemon=True).start()

    def _listen(self) -> None:
        assert self.process.stderr
        while chunk := os.read(self.process.stderr.fileno(), 65536):
            self.errors = (self.errors + chunk)[-1000:]

    def _write(self) -> None:
        assert self.process.stdin
        with contextlib.suppress(OSError), self.process.stdin as stdin:
            while request := self.requests.get():
                stdin.write(request)
                stdin.flush()

    def _read(self) -> None:
        assert self.process.stdout
        while line := self.process.stdout.readline(LARGEST_REPLY + 1):
            self.lines.put(line)
        self.lines.put(b"")

    def exchange(self, request: str | None, outputs: Sequence[str] = ()) -> dict[str, Any]:
        """The reply to `request`, with these outputs as arrays; or the greeting."""
        if request is None:
            line, greeting = self._next_object(None)
            if "rnnspec" not in greeting:
                raise self._broken('The greeting lacks the key "rnnspec".', request, line)
            return greeting
        current = self._ask(request)
        self._keep_in_step(current)
        if current.error is not None:
            return {"error": current.error}
        return {"outputs": {name: self._array(current, name) for name in outputs}}

    def _ask(self, request: str) -> Exchange:
        started = time.monotonic()
        line, reply = self._next_object(request)
        self.slowest = max(self.slowest, time.monotonic() - started)
        if reply.get("error") is None and not isinstance(reply.get("outputs"), dict):
            raise self._broken('The reply has neither an object "outputs" nor an "error".', request, line)
        return Exchange(request, line, reply.get("outputs"), reply.get("error"))

    def _array(self, exchange: Exchange, name: str) -> Array:
        problem = f"The reply has no array of numbers called {name!r}."
        if name not in exchange.outputs:
            raise self._broken(problem, exchange.request, exchange.line)
        try:
            return _numbers(exchange.outputs[name])
        except (ValueError, OverflowError) as error:
            raise self._broken(f"{problem} {error}", exchange.request, exchange.line) from None

    def _keep_in_step(self, current: Exchange) -> None:
        """A reply's second copy is read as the answer to the next request, however late it comes."""
        previous, self.latest = self.latest, current
        if previous and current.has_same_reply(previous) and current.request != previous.request:
            self._refuse_spare_reply(previous, current)
        if len(self.landmarks) < LANDMARKS and not any(map(current.has_same_reply, self.landmarks)):
            self.landmarks.append(current)

    def _refuse_spare_reply(self, previous: Exchange, current: Exchange) -> None:
        if self.repeats_itself or self._gives_a_known_answer(current):
            return
        try:
            line = self.lines.get(timeout=min(self.timeout, 1 + 5 * self.slowest))
        except queue.Empty:
            self.repeats_itself = True
            return
        if line:
            problem = "A reply was sent twice. The protocol allows one line for each request."
            raise self._broken(problem, previous.request, current.line)
        self.lines.put(line)  # The program has ended, which the next request will report.

    def _gives_a_known_answer(self, doubted: Exchange) -> bool:
        """Right programs repeat replies too, as when they saturate. This shows them to be in step without a wait."""
        for landmark in self.landmarks:
            if landmark.request != doubted.request and not landmark.has_same_reply(doubted):
                self.latest = self._ask(landmark.request)
                return self.latest.has_same_reply(landmark)
        return False

    def _next_object(self, request: str | None) -> tuple[bytes, dict[str, Any]]:
        """Send the request, if any, and read a line."""
        what, wait = ("reply", self.timeout) if request else ("greeting", max(self.timeout, LEAST_TIME_TO_START))
        if request:
            self.requests.put(request.encode() + b"\n")
        try:
            line = self.lines.get(timeout=wait)
        except queue.Empty:
            raise self._broken(
                f"No {what} came within {wait:g} seconds. Is the output flushed?", request, b""
            ) from None
        if not line:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.wait(1)
            status = "closed its output" if self.process.returncode is None else f"ended ({self.process.returncode})"
            raise self._broken(f"The program {status} without a {what}.", request, line)
        if not line.strip():
            raise self._broken(f"An empty line came in place of the {what}.", request, line)
        if len(line) > LARGEST_REPLY:
            raise self._broken(f"The {what} is larger than {LARGEST_REPLY >> 20} MB.", request, line)
        try:
            reply = json.loads(line)
        except (ValueError, RecursionError) as error:
            raise self._broken(f"The {what} is not JSON: {error}.", request, line) from None
        if not isinstance(reply, dict):
            raise self._broken(f"The {what} is not a JSON object.", request, line)
        return line, reply

    def _broken(self, problem: str, request: str | None, line: bytes) -> Fatal:
        self.process.kill()
        self.listener.join(0.5)
        shown = {"Sent": _short(request or ""), "Came back": _short(line[:1000].decode(errors="replace")) or "nothing"}
        shown["Standard error ends"] = self.errors.decode(errors="replace").strip()
        return Fatal("\n".join([problem, *(f"{label}: {text}" for label, text in shown.items() if text)]))

    def close(self) -> None:
        self.requests.put(None)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(1)
        self.process.kill()
        self.process.wait()


def _short(text: str) -> str:
    return text.strip() if len(text) <= 400 else text[:400] + " ..."


class Command(Subject):
    program: Program

    def converter(self, case: Case, precision: Precision) -> Callable[[Array], Any]:
        return np.ndarray.tolist

    def arguments(self, case: Case, saved: Mapping[str, Array], precision: Precision) -> Iterator[Arguments]:
        return calls_of(case.changed(saved))

    def request(self, arguments: Arguments, case: Case) -> str:
        options = options_of(case.options, self)
        head = json.dumps({"variant": self.variant.name, "sizes": dict(case.sizes), "options": options})
        # orjson writes floats ten times as fast as json. It writes null for NaN, the one input that is not finite.
        inputs = orjson.dumps(arguments).decode().replace("null", '"NaN"')
        return f'{head[:-1]}, "inputs": {inputs}}}'

    def call(self, arguments: Arguments, case: Case, precision: Precision) -> Any:
        reply = self.program.exchange(self.request(arguments, case), self.abilities.outputs)
        if reply.get("error") is not None:
            raise Refusal(_short(str(reply["error"])))
        return reply["outputs"]

    def places(self, case: Case) -> dict[Place, Layout]:
        return {RESULT.at(name): layout_of(name, case.options) for name in self.abilities.outputs}

    def code(self, arguments: Mapping[str, str], case: Case, precision: Precision) -> list[str]:
        head = json.loads(self.request({}, case))
        return [
            "import json, subprocess",
            f"request = {head}",
            *(f"request['inputs'][{name!r}] = {code}" for name, code in arguments.items()),
            "line = json.dumps(request).replace('NaN', '\"NaN\"') + '\\n'",
            f"words = {words_of(self.program.command)!r}",
            "ran = subprocess.run(words, input=line, stdout=subprocess.PIPE, text=True)",
            "result = json.loads(ran.stdout.splitlines()[1])['outputs']",
        ]


def options_of(options: Options, interface: Interface) -> dict[str, Any]:
    """As they travel in a request."""
    sent = keywords_of(options, interface.options)
    if len(cells_of(interface.variant.name)) > 1:
        sent["cell"] = options.cell
    if options.layers > 1:
        sent["layers"] = options.layers
    if has_option(options.cell, "reset"):
        sent["reset"] = options.reset
    return sent


def offers(greeting: dict[str, Any], only: str | None) -> list[Callable[[Program, Heartbeat], Command]]:
    """A way to make each subject that a greeting offers."""
    if greeting["rnnspec"] != 1:
        raise UsageError(f"The program speaks version {greeting['rnnspec']!r} of the protocol; this is version 1.")
    one_of("precision in the greeting,", greeting.get("precision"), DTYPES)
    offered = greeting.get("variants")
    if not isinstance(offered, dict) or not offered or not all(isinstance(each, dict) for each in offered.values()):
        raise UsageError('The greeting\'s variants must be an object such as {"two-bias-cell": {}}.')
    if only and only not in offered:
        raise UsageError(f"The program does not offer {only}; it offers {', '.join(offered)}.")
    found = []
    for name in [only] if only else offered:
        one_of("variant in the greeting,", name, pages.variants())
        offer = offer_of(offered[name])
        _refuse_unknown_entries(name, offer)
        for cell in offer.cells or cells_of(name)[:1]:
            found.append(_maker(name, cell, offer, greeting["precision"]))
    return found


def _refuse_unknown_entries(name: str, offer: Offer) -> None:
    specs = [variant(name, cell) for cell in cells_of(name)]
    outputs = dict.fromkeys(operand.name for spec in specs for operand in spec.outputs(""))
    may_be_zero = dict.fromkeys(each for spec in specs for each in spec.named("state", "memory", "bias", "upstream"))
    each_one_of("entry in the greeting's cells,", offer.cells, cells_of(name))
    each_one_of("entry in the greeting's outputs,", offer.outputs, outputs)
    each_one_of("entry in the greeting's options,", offer.options, OPTION_RULES)
    letters = {letter for cell in cells_of(name) for letter in gates_of(cell)}
    for zero in offer.zeros:
        array, _, gates = zero.partition(":")
        one_of("entry in the greeting's zeros,", array, may_be_zero)
        if not set(gates) <= letters:
            raise UsageError(f"The greeting's zeros name a gate that no cell has, in {zero!r}.")
    for size, value in offer.fixed.items():
        if value > LARGEST_FIXED_SIZE:
            raise UsageError(
                f"The greeting fixes {size} at {value}; sizes above {LARGEST_FIXED_SIZE} cannot be checked."
            )


def _maker(name: str, cell: str, offer: Offer, precision: str) -> Callable[[Program, Heartbeat], Command]:
    spec = variant(name, cell)
    own = [operand.name for operand in spec.outputs("")]
    outputs = tuple(each for each in offer.outputs or own if each in own)
    if not outputs:
        raise UsageError(f"The greeting declares no output that the cell {cell!r} has.")
    abilities = Abilities(
        outputs=outputs,
        options=offer.options,
        zeros=offer.zeros,
        fixed={size: value for size, value in offer.fixed.items() if size in spec.largest},
        largest={size: value for size, value in offer.largest.items() if size in spec.largest},
        dtypes=(precision,),
        external=True,
    )

    def make(program: Program, heartbeat: Heartbeat) -> Command:
        needs_its_cell = name == "layer" or cell != cells_of(name)[0]
        symbol = f"{name}[{cell}]" if needs_its_cell else name
        options = Options(cell=cell, **offer.conventions)
        subject = Command(spec, options, abilities, symbol, f"protocol 1, {precision}", heartbeat)
        subject.program = program
        return subject

    return make
