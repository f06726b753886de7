"""Marks each entry into the user's code, so that a supervising process can tell when one has not come back."""

import mmap
import struct
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

BEAT = struct.Struct("qq")
"""The number of the latest entry, and what the process is doing. The phase's name follows it, and the step's."""
PHASE, STEP = struct.Struct("240s"), struct.Struct("80s")
SIZE = BEAT.size + PHASE.size + STEP.size
IDLE, CALLING, IMPORTING, JUDGING = range(4)
"""The last is a call on one case. Cases are small, so such a call is brief."""
Deaths = Mapping[str, tuple[int, str]]
"""For a phase: the entry at which an earlier process died, and how."""


class Fatal(BaseException):
    """The user's code hung, crashed or broke the protocol. It is not called again."""


def phase_in(memory: mmap.mmap | bytearray) -> str:
    name: bytes = PHASE.unpack_from(memory, BEAT.size)[0]
    return name.rstrip(b"\0").decode(errors="ignore")


def step_in(memory: mmap.mmap) -> str:
    name: bytes = STEP.unpack_from(memory, BEAT.size + PHASE.size)[0]
    return name.rstrip(b"\0").decode(errors="ignore")


class Heartbeat:
    """A check is repeatable, so a new process can replay it and, at the fatal entry, report instead of calling."""

    def __init__(self, memory: mmap.mmap | None = None, deaths: Deaths | None = None) -> None:
        self.memory = memory or bytearray(SIZE)
        self.deaths = deaths or {}
        self.raised: Callable[[BaseException], None] = lambda error: None
        """Hears of each exception that comes out of the user's code."""
        self.begin("")

    def begin(self, phase: str, dead: str | None = None) -> None:
        PHASE.pack_into(self.memory, BEAT.size, phase.encode(errors="replace"))
        self.entries, self.dead = 0, dead
        self.death = self.deaths.get(phase_in(self.memory))
        self.announce("")

    def announce(self, step: str) -> None:
        """Say how far the phase has come, for a user who is waiting."""
        STEP.pack_into(self.memory, BEAT.size + PHASE.size, step.encode(errors="replace"))

    def hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        """An audit hook. A call that imports a module may be slow, as when it first wakes a compiler."""
        if event == "import" and BEAT.unpack_from(self.memory)[1] == JUDGING:
            BEAT.pack_into(self.memory, 0, self.entries, CALLING)

    @contextmanager
    def within(self, phase: str) -> Iterator[None]:
        """A phase inside another, which then goes on."""
        outer = phase_in(self.memory), self.entries, self.dead, BEAT.unpack_from(self.memory)
        self.begin(phase)
        try:
            yield
        finally:
            self.begin(outer[0], outer[2])
            self.entries = outer[1]
            BEAT.pack_into(self.memory, 0, *outer[3])

    def enter(self, function: Callable[..., Any], *arguments: Any, doing: int = CALLING) -> Any:
        self.entries += 1
        if self.death and self.entries >= self.death[0]:
            self.dead = self.death[1]
        if self.dead:
            raise Fatal(self.dead)
        BEAT.pack_into(self.memory, 0, self.entries, doing)
        try:
            return function(*arguments)
        except Fatal as error:
            self.dead = str(error)
            raise
        except (SystemExit, MemoryError) as error:
            self.dead = "It exits the program." if isinstance(error, SystemExit) else "It runs out of memory."
            raise Fatal(self.dead) from error
        except (Exception, KeyboardInterrupt) as error:
            self.raised(error)
            raise
        except BaseException as error:
            self.dead = f"It raises {type(error).__name__}."
            raise Fatal(self.dead) from error
        finally:
            BEAT.pack_into(self.memory, 0, self.entries, IDLE)
