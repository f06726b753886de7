"""Knows which node each of the code's arrays holds.

It follows blocks of memory and not array objects, so a view needs no record, and a write through one reaches them all.
"""

import weakref
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rnnspec.arithmetic.precisions import Array
from rnnspec.calling.containers import is_tensor
from rnnspec.recording.graph import Node
from rnnspec.recording.operations import Shape
from rnnspec.recording.tape import NotUnderstood, Tape

LARGEST = 2**23
"""Elements in a block that is followed. A larger one is taken for data, and each part that is read is a given."""
SAMPLED = 7
NUMERIC = "fiub"
NUMBERS = (float, int, np.floating, np.integer, np.bool_)


@dataclass(frozen=True, slots=True)
class View:
    """How an array lies in its block, in elements."""

    start: int
    shape: Shape
    strides: Shape


@dataclass(eq=False)
class Block:
    size: int
    owner: weakref.ref[Any]
    nodes: dict[View, Node] = field(default_factory=dict)
    """What has been read or written since the last change."""
    labels: Array | None = None
    """Of each element. It is made only when the block is first read, or written, in parts."""
    is_computed: bool = False
    is_assembled: bool = False
    """Other arrays were written into parts of it."""
    sample: bytes = b""
    """A few of its values, to notice a change that was made out of sight."""

    @property
    def is_known(self) -> bool:
        return self.labels is not None or bool(self.nodes)

    def forget(self) -> None:
        self.nodes, self.labels, self.is_computed, self.is_assembled = {}, None, False, False


def is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in NUMERIC


def array_of(tensor: Any) -> Array:
    """It shares the tensor's memory, where NumPy has the tensor's type."""
    plain = tensor.detach()
    array: Array = plain.float().numpy() if str(plain.dtype) == "torch.bfloat16" else plain.numpy()
    return array


def _address(array: Array) -> int:
    return int(array.ctypes.data)


def _whole(array: Array) -> tuple[Any, Array]:
    """The object that owns an array's memory, and all of that memory as a flat array."""
    while isinstance(array.base, np.ndarray):
        array = array.base
    if is_tensor(array.base):
        tensor: Any = array.base
        storage = tensor.untyped_storage()
        start = array[(slice(0, 1),) * array.ndim].reshape(-1) if array.ndim else array.reshape(1)
        before = tensor.storage_offset()
        back = np.lib.stride_tricks.as_strided(start, (before + 1,), (-array.itemsize,))[before:]
        return storage, np.lib.stride_tricks.as_strided(back, (storage.nbytes() // array.itemsize,), (array.itemsize,))
    return array, np.asarray(array).ravel("K")


def _sample(flat: Array) -> bytes:
    return flat[:: flat.size // SAMPLED + 1].tobytes()


def _through(view: View, labels: Array) -> Array:
    strides = [stride * labels.itemsize for stride in view.strides]
    return np.ndarray(view.shape, labels.dtype, labels, view.start * labels.itemsize, strides)


@dataclass
class Located:
    block: Block
    view: View
    flat: Array
    """All the values in the block."""


class Memory:
    def __init__(self, tape: Tape) -> None:
        self.tape = tape
        self.blocks: dict[int, Block] = {}
        self.scalars: dict[int, tuple[Any, Node]] = {}
        """Computed numbers, by identity. Each is kept, so that its id stays its own."""

    def _locate(self, array: Array) -> Located | None:
        if not array.size:
            return None
        owner, flat = _whole(array)
        if flat.size > LARGEST or flat.itemsize != array.itemsize or flat.base is None:
            return None
        address = _address(flat)
        block = self.blocks.get(address)
        if not block or block.size != flat.size or block.owner() is None:
            gone = weakref.ref(owner, lambda _: self.blocks.pop(address, None))
            block = self.blocks[address] = Block(flat.size, gone)
        start = 0 if array is owner else (_address(array) - address) // flat.itemsize
        return Located(block, View(start, array.shape, tuple(each // flat.itemsize for each in array.strides)), flat)

    def _checked(self, array: Array) -> Located | None:
        """Its block is known, and as it was last seen."""
        if not (found := self._locate(array)):
            return None
        block, sample = found.block, _sample(found.flat)
        if not block.is_known or block.sample != sample:
            before = [self.tape.gather(self._labels(block))] if block.is_computed else []
            is_whole = array.size == block.size and 0 not in found.view.strides
            values, view = (array, found.view) if is_whole else (found.flat, View(0, (block.size,), (1,)))
            node = self.tape.opaque("a change in place", values, before) if before else self.tape.given(values)
            block.nodes, block.labels, block.sample = {view: node}, None, sample
        return found

    def _labels(self, block: Block) -> Array:
        if block.labels is None:
            block.labels = np.zeros(block.size, np.int64)
            for view, node in block.nodes.items():
                _through(view, block.labels)[...] = self.tape.labels(node)
        return block.labels

    def is_computed(self, value: Any) -> bool:
        if is_array(value):
            found = self._locate(value)
            return found is not None and found.block.is_computed
        return id(value) in self.scalars

    def is_assembled(self, array: Array) -> bool:
        """Whether it would lose a link to other nodes if it were forgotten."""
        found = self._locate(array)
        return found is not None and (found.block.is_computed or found.block.is_assembled)

    def is_known(self, array: Array) -> bool:
        found = self._locate(array)
        return found is not None and found.block.is_known

    def labels(self, value: Any) -> Any:
        """Of an array, a number, or nested lists of them."""
        if isinstance(value, list | tuple):
            return [self.labels(item) for item in value]
        if is_array(value) and (found := self._checked(value)):
            return _through(found.view, self._labels(found.block))
        return self.tape.labels(self.read(value))

    def read(self, value: Any) -> Node:
        if is_array(value):
            if not (found := self._checked(value)):
                return self.tape.given(value)
            if found.view not in found.block.nodes:
                found.block.nodes[found.view] = self.tape.gather(_through(found.view, self._labels(found.block)))
            return found.block.nodes[found.view]
        if id(value) in self.scalars:
            return self.scalars[id(value)][1]
        if isinstance(value, NUMBERS):
            return self.tape.number(float(value))
        if isinstance(value, list | tuple):
            return self.tape.gather(np.array(self.labels(value), np.int64))
        raise NotUnderstood

    def write(self, value: Any, node: Node) -> None:
        """`value` has just been given what `node` computes."""
        if not is_array(value):
            if isinstance(value, float | np.floating) and node.is_computed:
                self.scalars[id(value)] = value, self.tape.reshaped(node, ())
        elif found := self._locate(value):
            if value.size == node.size == found.block.size:
                node, block = self.tape.reshaped(node, value.shape), found.block
                if not node.is_computed and self._is_a_copy(node):
                    node = self.tape.each(np.positive, node)
                block.nodes, block.labels = {found.view: node}, None
                block.is_computed, block.sample = node.is_computed, _sample(found.flat)
            else:
                labels = self.tape.labels(node)
                labels = labels.reshape(value.shape) if labels.size == value.size else labels
                self.write_labels(value, ..., labels, node.is_computed)

    def _is_a_copy(self, node: Node) -> bool:
        """Two weights may begin as copies of one array, so each copy needs a node of its own."""
        (source, *others), is_new = node.sources, node is self.tape.nodes[-1] and not node.is_gather
        return not others and not is_new and source.size == node.size

    def write_labels(self, array: Array, index: Any, labels: Any, is_computed: bool) -> None:
        """`array[index]` has just been given the elements with these labels."""
        if found := self._locate(array):
            block = found.block
            if not block.is_known:
                self._checked(array)
            _through(found.view, self._labels(block))[index] = labels
            block.nodes, block.sample = {}, _sample(found.flat)
            block.is_computed, block.is_assembled = block.is_computed or is_computed, True

    def forget(self, array: Array) -> None:
        if found := self._locate(array):
            found.block.forget()
