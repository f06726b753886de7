"""Makes a recording, and tells when a training step has been seen whole."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from types import FrameType, ModuleType
from typing import Any

from rnnspec.calling.containers import is_tensor
from rnnspec.loading.patches import once_imported
from rnnspec.recording.graph import Node
from rnnspec.recording.holders import Path, Scope, arrays_in, variables
from rnnspec.recording.hooks import Recording
from rnnspec.recording.loops import Loops, Series
from rnnspec.recording.memory import LARGEST, Memory, array_of, is_array
from rnnspec.recording.operations import SUMS
from rnnspec.recording.rewriting import hooked
from rnnspec.recording.sites import Site, Sites
from rnnspec.recording.tape import Tape

MOST_NODES = 600_000
Held = dict[Path, Node]


class Enough(BaseException):
    """Stops the code that is being recorded. It is raised again if the code catches it."""


@dataclass
class Episode:
    """From the first step of a cell until that cell runs again with updated weights, or else to the end."""

    cells: list[Series] = field(default_factory=list)
    frames: list[FrameType] = field(default_factory=list)
    """Those that were running when a cell was noticed. Their variables lead to its weights."""
    before: Held = field(default_factory=dict)
    after: Held = field(default_factory=dict)
    end: int = 0
    """The index of the first node after it."""
    by_autograd: bool = False
    update: Node | None = None
    """The latest sum of a cell's matrix and something that the cell led to."""
    next_matrix: Node | None = None
    """The updated one with which the cell ran again."""
    is_update_lost: bool = False
    """The cell ran again with its old matrix, and nothing holds the new one."""

    def depends(self, node: Node) -> bool:
        return any(node.upstream & series.bit for series in self.cells)


class Recorder(Recording):
    def __init__(self, seconds: float, outermost: FrameType) -> None:
        self.sites, self.loops = Sites(outermost), Loops()
        self.deadline = time.monotonic() + seconds
        self.most_nodes, self.is_over, self.trained_once = MOST_NODES, False, False
        self.limit: str | None = None
        """`time` or `size`, if one of those stopped it."""
        self.episodes = [Episode()]
        self.trained: set[Site] = set()
        self.training_loops: dict[FrameType, int] = {}
        """The frames that were running when an episode ended, with the line in each that led to the update."""
        self.on_episode: Callable[[], None] = lambda: None
        super().__init__(Memory(Tape(self.sites, self._made)))

    def _made(self, node: Node) -> None:
        episode = self.episodes[-1]
        if node.function in SUMS and episode.depends(node):
            matrices = [series.matrix.original for series in episode.cells]
            episode.update = node if node.operands[0] in matrices else episode.update
        if not node.is_product:
            return
        for series in (each for each in episode.cells if each.site is node.site):
            matrix = node.operands[series.side]
            if episode.depends(matrix):
                episode.next_matrix = matrix.original
                return self._end_training_step(matrix.original.site)
            if episode.update and matrix.original is episode.update.operands[0] and self._is_gone(episode.update):
                episode.is_update_lost = True
                return self._end_training_step(episode.update.site)
        for series in self.loops.note(node):
            if series.site not in self.trained:
                self._note_cell(series)

    def _is_gone(self, update: Node) -> bool:
        """A step of a line search, or a new model beside the old, is still held by some variable of the program's."""
        outer = [frame for frame in self.sites.frames() if frame in self.episodes[-1].frames]
        return not any(update in node.sources for node in self._held_by(outer).values())

    def _note_cell(self, series: Series) -> None:
        if self.episodes[-1].depends(series.matrix):
            self._end_training_step(series.matrix.original.site)
        episode = self.episodes[-1]
        episode.cells.append(series)
        new = [frame for frame in self.sites.frames() if frame not in episode.frames]
        episode.before |= self._held_by(new, len(episode.frames))
        episode.frames += new

    def _held_by(self, frames: list[FrameType], first: int = 0) -> Held:
        """Each path begins with the number of its frame, which is no part of a name."""
        held: Held = {}
        for number, frame in enumerate(frames, first):
            found = self.held_in(variables(frame.f_locals, frame.f_globals))
            held |= {(Scope(number), *path): node for path, node in found.items()}
        return held

    def held_in(self, holder: Any) -> Held:
        held = {}
        for path, value in arrays_in(holder).items():
            array = array_of(value) if is_tensor(value) else value
            may_be_a_weight = is_array(array) and array.dtype.kind == "f" and 0 < array.size <= LARGEST
            if may_be_a_weight or self.memory.is_computed(array):
                held[path] = self.memory.read(array)
        return held

    def end_episode(self) -> None:
        episode = self.episodes[-1]
        episode.after, episode.end = self._held_by(episode.frames), len(self.tape.nodes)
        episode.frames.clear()
        self.trained |= {series.site for series in episode.cells}
        self.episodes.append(Episode())

    def _end_training_step(self, update: Site) -> None:
        self.end_episode()
        lines = {id(spot.code): spot.line for spot in update.spots}
        self.training_loops |= {frame: lines.get(id(frame.f_code), 0) for frame in self.sites.frames()}
        self.trained_once = True
        self.on_episode()

    def stop(self, limit: str | None = None) -> None:
        if not self.is_over:
            self.is_over, self.limit = True, limit
        raise Enough

    def ends(self, span: tuple[int, int]) -> bool:
        """Once a training step has been seen, the loops that would repeat it end, and the program goes on."""
        if self.is_over or time.monotonic() > self.deadline:
            self.stop("time")
        if len(self.tape.nodes) > self.most_nodes:
            self.stop("size")
        return span[0] <= self.training_loops.get(sys._getframe(1), 0) <= span[1]

    def callee(self, function: Any) -> Any:
        is_autograd = getattr(function, "__module__", None) in ("torch._tensor", "torch.autograd")
        if is_autograd and function.__name__ in ("backward", "grad") and self.episodes[-1].cells:
            self.episodes[-1].by_autograd = True
            self._end_training_step(self.sites.here())
        return super().callee(function)


@contextmanager
def recording(seconds: float) -> Iterator[Recorder]:
    """Rewritten code is recorded, and so is all that torch does."""
    recorder = Recorder(seconds, sys._getframe(2))

    def record_torch(torch: ModuleType) -> None:
        from rnnspec.recording.torch_calls import TorchRecording

        stack.enter_context(TorchRecording(recorder.memory))

    with ExitStack() as stack:
        stack.enter_context(hooked(recorder))
        stack.enter_context(once_imported("torch", record_torch))
        yield recorder
