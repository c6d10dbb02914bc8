"""Ops as the GPU splitter sees them: one result each, no constants, and shapes padded to a common rank."""

from __future__ import annotations

from math import prod

from explorer.fusion.split.area import Area
from explorer.fusion.split.op_classes import (
    BROADCAST,
    ELEMWISE,
    INJECTIVE,
    REDUCE,
    RESHAPE,
    UNKNOWN,
    OpClass,
    gpu_class,
)
from explorer.graph import Graph, Op, Tensor

_ALIGNED = (ELEMWISE, BROADCAST, REDUCE)


class Source:
    """A value that ops read. A Source that is no Node is an input of the cluster."""

    __slots__ = ("dtype", "elements", "readers", "shape", "unsplit_readers")

    def __init__(self, tensor: Tensor, rank: int = 1) -> None:
        self.shape = (1,) * (rank - len(tensor.shape)) + tensor.shape
        self.elements = prod(self.shape)
        """As in MindSpore, an unknown dimension counts as -1."""
        self.dtype = tensor.dtype
        self.readers: list[Node] = []
        """The nodes that read it, once for each use."""
        self.unsplit_readers = self.readers
        """Its readers before any copy, by which the guards judge. So recompute must not edit the list."""


class Node(Source):
    """An op, or a copy of one, and its result."""

    __slots__ = (
        "generation",
        "holder",
        "inputs",
        "number",
        "op",
        "op_class",
        "stretched",
        "type",
        "unsplit_inputs",
    )

    holder: Area
    """An area that holds the node or once held it. `area_of` finds the current one."""

    def __init__(self, number: int, op: Op, inputs: list[Source], generation: int = 0) -> None:
        self.number, self.op, self.type = number, op, op.type
        self.generation = generation
        """0 for an original, 1 for a copy of one, and so on."""
        self.op_class = gpu_class(op.type)
        self.inputs = self.unsplit_inputs = inputs
        aligned = inputs if self.op_class in _ALIGNED else ()
        super().__init__(op.output, max([len(source.shape) for source in aligned], default=1))
        self.stretched = [
            axis
            for source in aligned
            if source.shape != self.shape
            for axis in range(-len(source.shape), 0)
            if source.shape[axis] != self.shape[axis]
        ]
        """The axes, counted from the end, on which an input differs from the result."""

    @property
    def is_copy(self) -> bool:
        return self.generation > 0

    @property
    def is_reported(self) -> bool:
        """Whether the node appears in the result. MindSpore leaves out a copy of a copy."""
        return self.generation < 2

    @property
    def name(self) -> str:
        return self.op.short_name

    @property
    def operand(self) -> Source:
        """Its first input, even if that is a constant."""
        return self.inputs[0] if self.inputs else Source((self.op.operands or self.op.outputs)[0])

    @property
    def reduced_axes(self) -> tuple[int, ...]:
        """The axes that it reduces, counted from 0. Axes unknown at compile time count as all."""
        rank, operands = len(self.operand.shape), self.op.operands
        given = operands[1].value if len(operands) > 1 else None
        axes = whole_numbers(self.op.attrs.get("axis") if given is None else given)
        return tuple(range(rank)) if axes is None else tuple([axis % rank for axis in axes])

    def relation(self, source: Source) -> OpClass:
        """The relation of the edge from one of its inputs."""
        if self.op_class not in _ALIGNED:
            return RESHAPE if self.op_class is RESHAPE else UNKNOWN
        if self.op_class is REDUCE and self.reduced_axes:
            return REDUCE
        return INJECTIVE if source.shape == self.shape else BROADCAST


def whole_numbers(value: object) -> tuple[int, ...] | None:
    """An axis or a list of them as a tuple; None for anything else."""
    items = tuple(value) if isinstance(value, tuple | list) else (value,)
    return items if all(isinstance(item, int) for item in items) else None


def read_nodes(graph: Graph) -> tuple[list[Source], list[Node]]:
    """The cluster's inputs in order of first use, and its ops."""
    sources: dict[Tensor, Source] = {}
    inputs: list[Source] = []
    nodes: list[Node] = []
    for number, op in enumerate(graph.ops):
        operands = [tensor for tensor in op.operands if not tensor.is_constant]
        for tensor in operands:
            if tensor not in sources:
                sources[tensor] = Source(tensor)
                inputs.append(sources[tensor])
        node = Node(number, op, [sources[tensor] for tensor in operands])
        for source in node.inputs:
            source.readers.append(node)
        for tensor in op.outputs:
            sources[tensor] = node
        nodes.append(node)
    return inputs, nodes
