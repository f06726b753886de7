"""Interrupts a top-level statement that takes long, as a training loop does."""

import _thread
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from rnnspec.loading.errors import is_importing_library

TICK = 0.02
ALLOWED = (0.5, 0.5, 0.2, 0.2, 0.05)
"""Seconds for a statement, by how many have been interrupted before it."""
UNINTERRUPTED = ("rnnspec.loading", "contextlib")
"""The modules whose code runs just before and just after a statement."""


class Hurried(KeyboardInterrupt):
    """Code that tidies up after Ctrl-C does so after this too."""


class Hurry:
    """Only for the main thread of a child process, whose SIGINT it takes over."""

    def __init__(self) -> None:
        self.ticks_left: int | None = None
        self.interrupted = 0
        self.struck = False
        """The statement that is running has been interrupted, whether or not it caught that."""
        self.ticking = False

    @contextmanager
    def timing(self, patient: bool) -> Iterator[None]:
        """A statement that imports a file stands still while that file's statements are timed."""
        outer = self.ticks_left, self.struck
        self.ticks_left, self.struck = None if patient else self._allowance(), False
        try:
            if not self.ticking and not patient:
                self.ticking = True
                signal.signal(signal.SIGINT, self._interrupt)
                threading.Thread(target=self._tick, daemon=True).start()
            yield
        finally:
            self.interrupted += self.struck
            self.ticks_left, self.struck = outer

    def _allowance(self) -> int:
        return round(ALLOWED[min(self.interrupted, len(ALLOWED) - 1)] / TICK)

    def _tick(self) -> None:
        main = threading.main_thread().ident or 0
        while True:
            time.sleep(TICK)
            left = self.ticks_left
            # A library that is half imported cannot be imported again.
            if left is None or is_importing_library(sys._current_frames()[main]):
                continue
            if left > 0:
                self.ticks_left = self.ticks_left and self.ticks_left - 1
            elif sys.platform == "win32":
                _thread.interrupt_main()
            else:
                signal.pthread_kill(main, signal.SIGINT)

    def _interrupt(self, number: int, frame: FrameType | None) -> None:
        if self.ticks_left == 0 and frame and not frame.f_globals.get("__name__", "").startswith(UNINTERRUPTED):
            self.struck = True
            raise Hurried
