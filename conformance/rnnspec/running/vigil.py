"""Watches one worker until it ends, hangs or takes too much memory."""

import mmap
import time
from contextlib import suppress
from dataclasses import dataclass

import psutil

from rnnspec.loading.heartbeat import BEAT, CALLING, JUDGING, phase_in, step_in
from rnnspec.running.janitor import family_of
from rnnspec.running.nursery import PATIENCE

MEMORY = 4 * 2**30
MEASURE, RECOUNT = 0.05, 0.5
"""Seconds between two measurements of the worker, and between two searches for its descendants."""
LEAST_FOR_A_CALL = 2.0
TOO_SLOW = "It hangs: one call takes far longer than any of the solution's. --timeout allows more."


@dataclass(frozen=True)
class Limits:
    timeout: float
    """Seconds by the clock, for any call."""
    pace: float | None = None
    """The processor time that the solution needed for all the cases of a function, if calls are held to that."""


class Vigil:
    def __init__(self, pid: int, memory: mmap.mmap, limits: Limits) -> None:
        self.memory, self.limits = memory, limits
        self.family: list[psutil.Process] = []
        """The worker, and its descendants when they were last counted."""
        with suppress(psutil.Error):
            self.family.append(psutil.Process(pid))
        self.beat: tuple[int, int] = (0, 0)
        self.phase = ""
        self.looked = self.moved = self.counted = time.monotonic()
        self.processor_time = 0.0
        self.spent = self.spent_before_phase = self.spent_before_call = 0.0
        """Seconds of computing or sleeping. A wait for a core does not count, so a busy machine adds nothing."""

    @property
    def is_running(self) -> bool:
        with suppress(psutil.Error):
            return bool(self.family) and self.family[0].status() != psutil.STATUS_ZOMBIE
        return False

    @property
    def doing(self) -> str:
        return ", ".join(filter(None, [self.phase or "starting", step_in(self.memory)]))

    def trouble(self) -> str | None:
        """Take a look, and say why the worker must be stopped, if it must."""
        now = time.monotonic()
        if now - self.looked < MEASURE:
            return None
        with suppress(psutil.Error):
            self._count_time(now)
        if now - self.counted > RECOUNT:
            self.family, self.counted = family_of(self.family[0].pid), now
        return self._hang(now) or self._excess_of_memory()

    def _count_time(self, now: float) -> None:
        worker, waited, self.looked = self.family[0], now - self.looked, now
        times = worker.cpu_times()
        computed, self.processor_time = times.user + times.system - self.processor_time, times.user + times.system
        # With other processes, such as a compiler, it may be waiting for work that they are doing.
        is_alone = len(self.family) == 1
        sleeps = not computed and is_alone and worker.status() == psutil.STATUS_SLEEPING
        self.spent += waited if sleeps else computed

    def _hang(self, now: float) -> str | None:
        beat, phase = BEAT.unpack_from(self.memory), phase_in(self.memory)
        if phase != self.phase:
            self.spent_before_phase = self.spent
        if (beat, phase) != (self.beat, self.phase):
            self.beat, self.phase, self.moved, self.spent_before_call = beat, phase, now, self.spent
        doing, timeout = beat[1], self.limits.timeout
        allowed = timeout if doing in (CALLING, JUDGING) else max(timeout, PATIENCE)
        if now - self.moved > allowed:
            return f"It hangs: no result came within {allowed:g} seconds."
        if doing == JUDGING and self.limits.pace is not None:
            # Cases grow by degrees, so code that is slow but right has spent long by the time it meets a large one.
            so_far = self.spent_before_call - self.spent_before_phase
            if self.spent - self.spent_before_call > LEAST_FOR_A_CALL + 2 * self.limits.pace + 3 * so_far:
                return TOO_SLOW
        return None

    def _excess_of_memory(self) -> str | None:
        with suppress(psutil.Error):
            if sum(each.memory_info().rss for each in self.family) > MEMORY:
                return f"It runs out of memory: it took more than {MEMORY >> 30} GB."
        return None
