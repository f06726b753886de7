"""Where in the user's code a value was computed."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import islice, pairwise
from types import CodeType, FrameType

from rnnspec.loading.definitions import Place, place_of
from rnnspec.loading.errors import is_library


@dataclass(frozen=True)
class Spot:
    """One expression in a function."""

    code: CodeType
    instruction: int

    @cached_property
    def span(self) -> tuple[int | None, ...]:
        """Its first and last line, and its first and last column."""
        return next(islice(self.code.co_positions(), self.instruction // 2, None))

    @property
    def file(self) -> str:
        return self.code.co_filename

    @property
    def line(self) -> int:
        return self.span[0] or self.code.co_firstlineno

    @property
    def column(self) -> int:
        return self.span[2] or 0


@dataclass(frozen=True, eq=False)
class Site:
    """An expression and the calls that led to it, innermost first. It is the same at every step of a loop."""

    spots: tuple[Spot, ...] = ()

    @cached_property
    def places(self) -> frozenset[Place]:
        return frozenset(place_of(spot.code) for spot in self.spots)

    def is_another_call_than(self, other: "Site") -> bool:
        """Whether the two lie in one function, which was called from two places."""
        pairs = list(zip(reversed(self.spots), reversed(other.spots)))
        return any(a != b and c.code is d.code for (a, b), (c, d) in pairwise(pairs))


NOWHERE = Site()


@cache
def is_users(file: str) -> bool:
    return not is_library(file) and not file.startswith("<string")


@dataclass
class Sites:
    """Gives out one Site for each."""

    outermost: FrameType
    """The frame that began the recording. Its callers are not looked at."""
    known: dict[tuple[tuple[int, int], ...], Site] = field(default_factory=dict)
    reached: set[Place] = field(default_factory=set)
    """The functions that have computed something."""

    def frames(self) -> Iterator[FrameType]:
        frame: FrameType | None = sys._getframe(1)
        while frame and frame is not self.outermost:
            if is_users(frame.f_code.co_filename):
                yield frame
            frame = frame.f_back

    def here(self) -> Site:
        # A call that repeats counts once, so that a loop by recursion has one site too.
        codes = {(id(frame.f_code), frame.f_lasti): frame.f_code for frame in self.frames()}
        key = tuple(codes)
        if key not in self.known:
            self.known[key] = Site(tuple(Spot(code, instruction) for (_, instruction), code in codes.items()))
            self.reached |= self.known[key].places
        return self.known[key]
