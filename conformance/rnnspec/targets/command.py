"""A program in any language, spoken to as `spec/protocol.md` says."""

import contextlib
import json
import os
import queue
import shlex
import subprocess
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import orjson

from rnnspec import pages
from rnnspec.cases import Case
from rnnspec.loading.pulse import Fatal, Pulse
from rnnspec.options import GATES, Options
from rnnspec.precisions import Array, Precision
from rnnspec.settings import DTYPES, UsageError, one_of
from rnnspec.targets.bindings import conventions_in
from rnnspec.targets.layers import calls_of, keywords_of, layout_of, outputs_of
from rnnspec.targets.subjects import CONVENTIONS, OPTION_RULES, Abilities, Arguments, Interface, Subject
from rnnspec.variants import variant

LARGEST_REPLY = 64 * 2**20
LEAST_TIME_TO_START = 10


class Refusal(Exception):
    """The program replied with an error."""


class Program:
    def __init__(self, command: str, timeout: float) -> None:
        self.command, self.timeout = command, timeout
        self.errors = b""
        self.lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self.requests: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        try:
            words = command if os.name == "nt" else shlex.split(command) or [""]
            self.process = subprocess.Popen(words, stdin=-1, stdout=-1, stderr=-1)
        except (OSError, ValueError) as error:
            raise UsageError(f"The command could not be started: {error}") from None
        self.listener = threading.Thread(target=self._listen, daemon=True)
        self.listener.start()
        threading.Thread(target=self._converse, daemon=True).start()

    def _listen(self) -> None:
        assert self.process.stderr
        while chunk := os.read(self.process.stderr.fileno(), 65536):
            self.errors = (self.errors + chunk)[-1000:]

    def _converse(self) -> None:
        # On a thread of its own, since a program that has stopped reading blocks a write as well as a read.
        assert self.process.stdin and self.process.stdout
        request: bytes | None = b""
        while request is not None:
            with contextlib.suppress(OSError):
                self.process.stdin.write(request)
                self.process.stdin.flush()
            self.lines.put(self.process.stdout.readline(LARGEST_REPLY + 1))
            request = self.requests.get()
        with contextlib.suppress(OSError):
            self.process.stdin.close()

    def exchange(self, request: str | None, outputs: Sequence[str] = ()) -> dict[str, Any]:
        """The reply to `request`, with these outputs as arrays; or the greeting."""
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
        if not request and "rnnspec" not in reply:
            raise self._broken('The greeting lacks the key "rnnspec".', request, line)
        if request and reply.get("error") is None:
            if not isinstance(reply.get("outputs"), dict):
                raise self._broken('The reply has neither an object "outputs" nor an "error".', request, line)
            for name in outputs:
                try:
                    # NumPy reads "NaN", "Infinity" and null as the protocol means them.
                    reply["outputs"][name] = np.array(reply["outputs"][name], dtype=np.float64)
                except (KeyError, TypeError, ValueError, OverflowError):
                    raise self._broken(f"The reply has no array of numbers called {name!r}.", request, line) from None
        return reply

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

    def places(self, case: Case) -> dict[str, str]:
        return {f"result[{name!r}]": layout_of(name, case.options) for name in self.abilities.outputs}

    def code(self, arguments: Mapping[str, str], case: Case, precision: Precision) -> list[str]:
        head = json.loads(self.request({}, case))
        return [
            "import json, shlex, subprocess",
            f"request = {head}",
            *(f"request['inputs'][{name!r}] = {code}" for name, code in arguments.items()),
            "line = json.dumps(request).replace('NaN', '\"NaN\"') + '\\n'",
            f"words = shlex.split({self.program.command!r})",
            "ran = subprocess.run(words, input=line, stdout=subprocess.PIPE, text=True)",
            "result = json.loads(ran.stdout.splitlines()[1])['outputs']",
        ]


def cells_of(name: str) -> list[str]:
    """The cells that a variant can have."""
    if any(operand.part == "unit" for operand in pages.variants()[name].operands):
        return list(GATES)
    return [next((cell for cell in GATES if name.startswith(cell)), "rnn")]


def options_of(options: Options, interface: Interface) -> dict[str, Any]:
    """As they travel in a request."""
    sent = keywords_of(options, interface.options)
    if len(cells_of(interface.variant.name)) > 1:
        sent |= {"cell": options.cell} | ({"layers": options.layers} if options.layers > 1 else {})
    return sent | ({"reset": options.reset} if options.cell == "gru" else {})


def offers(greeting: dict[str, Any], only: str | None) -> list[Callable[[Program, Pulse], Command]]:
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
        for cell in _listed(offered[name], "cells", cells_of(name)) or cells_of(name)[:1]:
            found.append(_offer(name, cell, offered[name], greeting["precision"]))
    return found


def _listed(declared: dict[str, Any], key: str, known: Any) -> list[str]:
    values = declared.get(key, [])
    if not isinstance(values, list):
        raise UsageError(f"The greeting's {key} must be a list.")
    for value in values:
        entry, _, gates = str(value).partition(":") if key == "zeros" else (str(value), "", "")
        one_of(f"entry in the greeting's {key},", entry, known)
        if not set(gates) <= set("".join(GATES.values())):
            raise UsageError(f"The greeting's zeros name a gate that no cell has, in {value!r}.")
    return values


def _sizes(declared: dict[str, Any], key: str, name: str) -> dict[str, int]:
    sizes = declared.get(key, {})
    if not isinstance(sizes, dict) or not all(type(value) is int and value > 0 for value in sizes.values()):
        raise UsageError(f"The greeting's {key} must map sizes to positive whole numbers.")
    for size, value in sizes.items():
        one_of(f"size in the greeting's {key},", size, "TNDHO")
        if key == "fixed" and value > 1024:
            raise UsageError(f"The greeting fixes {size} at {value}; sizes above 1024 cannot be checked.")
    return {size: value for size, value in sizes.items() if size in pages.variants()[name].largest}


def _offer(name: str, cell: str, declared: dict[str, Any], precision: str) -> Callable[[Program, Pulse], Command]:
    spec, layered = variant(name), len(cells_of(name)) > 1
    for key, value in conventions_in(declared).items():
        one_of(f"{key} in the greeting,", str(value), map(str, CONVENTIONS[key]))
    every = [operand.name for operand in spec.outputs("")]
    outputs = [each for each in _listed(declared, "outputs", every) or every if not layered or each in outputs_of(cell)]
    if not outputs:
        raise UsageError(f"The greeting declares no output that the cell {cell!r} has.")
    abilities = Abilities(
        outputs=tuple(outputs),
        options=tuple(_listed(declared, "options", OPTION_RULES)),
        zeros=tuple(_listed(declared, "zeros", spec.named("state", "memory", "bias"))),
        fixed=_sizes(declared, "fixed", name),
        largest=_sizes(declared, "largest", name),
        dtypes=(precision,),
        external=True,
    )

    def make(program: Program, pulse: Pulse) -> Command:
        symbol = f"{name}[{cell}]" if layered else name
        options = Options(cell=cell, **conventions_in(declared))
        subject = Command(spec, options, abilities, symbol, f"protocol 1, {precision}", pulse)
        subject.program = program
        return subject

    return make
