"""A graph as the TBE backend walks it: its order, its use counts, and tensors traced past plumbing."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from typing import NamedTuple

from explorer.graph import ExplorerError, Graph, Shape, Tensor
from explorer.graph.graph import PLUMBING, UniqueNames
from explorer.graph.naming import labeller
from explorer.kernels.tbe.nodes import Node, lower
from explorer.kernels.tbe.options import TbeOptions
from explorer.kernels.tbe.refusals import NoDeviceShape, RefusedError, UnknownShape, UnsupportedDtype
from explorer.kernels.tbe.registry import generic_note
from explorer.kernels.tbe.shapes import TBE_DTYPES, device_shape

_ITEM_OF_OUTSIDE_OP = re.compile(r"(.+):([0-9]{1,6})")


class Source(NamedTuple):
    """Where a value comes from, once Load, Depend and tuple items are looked through."""

    tensor: Tensor
    name: str
    """The full name of its op, or its own name."""
    output: int = 0
    op: int | None = None


class DeviceTensor(NamedTuple):
    dtype: str
    format: str
    shape: Shape
    logical_shape: Shape


def on_device(tensor: Tensor, axes: str, reader: Node) -> DeviceTensor:
    """Returns the tensor's dtype and shapes as a request gives them. A refusal names `reader`."""
    if tensor.is_dynamic:
        raise RefusedError(UnknownShape(reader.name, tensor.shape))
    if tensor.dtype not in TBE_DTYPES:
        raise RefusedError(UnsupportedDtype(reader.name, tensor.dtype))
    logical = tensor.written_shape
    shape = device_shape(logical, tensor.format, axes) if tensor.logical_shape is None else tensor.shape
    if shape is None:
        raise RefusedError(NoDeviceShape(reader.name, logical, tensor.format))
    dtype = "int8" if tensor.dtype == "bool" else tensor.dtype
    return DeviceTensor(dtype, tensor.format, shape or (1,), logical or (1,))


class TbeGraph:
    """A graph under one set of options. Make it once; a request then costs only as much as its own ops."""

    def __init__(self, graph: Graph, options: TbeOptions | None = None) -> None:
        self.graph = graph
        self.options = options or TbeOptions()
        self._nodes: dict[int, Node] = {}
        self._results = Counter(graph.outputs)
        self._label = labeller(graph.ops)

    def node(self, number: int) -> Node:
        if number not in self._nodes:
            self._nodes[number] = lower(self.graph.ops[number], self.names([number]), self.options)
        return self._nodes[number]

    def is_kernel(self, number: int) -> bool:
        if not 0 <= number < len(self.graph.ops):
            raise ExplorerError(f"There is no op {number}: the graph has {len(self.graph.ops)} ops.")
        return self.graph.ops[number].type not in PLUMBING

    def source(self, tensor: Tensor) -> Source:
        return self._sources[tensor]

    def names(self, numbers: Iterable[int]) -> str:
        return ", ".join(self._label(self.graph.ops[number]) for number in numbers)

    @property
    def notes(self) -> list[str]:
        nodes = map(self.node, filter(self.is_kernel, range(len(self.graph.ops))))
        return generic_note(node.op.type for node in nodes if node.registration.is_generic)

    def in_order(self, numbers: Iterable[int]) -> tuple[int, ...]:
        return tuple(sorted(numbers, key=self.order.__getitem__))

    @cached_property
    def order(self) -> Mapping[int, int]:
        """Each op's place in MindSpore's order: depth first from the results, the last input first."""
        graph = self.graph
        places: dict[int, int] = {}
        opened = set()
        results = [graph.producer[tensor] for tensor in graph.outputs if tensor in graph.producer]
        stack = [*reversed(range(len(graph.ops))), *results]  # ops that no result needs come last
        while stack:
            number = stack[-1]
            if number in opened:
                places.setdefault(stack.pop(), len(places))
            else:
                opened.add(number)
                stack += [graph.producer[t] for t in graph.ops[number].inputs if t in graph.producer]
        return places

    def users(self, number: int, output: int) -> list[int | None]:
        """Returns the ops that read that output, once for each slot. None stands for the graph's result."""
        op = self.graph.ops[number]
        users = self._readers(op.outputs[output])
        if len(op.outputs) == 1:
            return users
        item_users: list[int | None] = []
        for user in users:
            if user is None or self.graph.ops[user].type not in ("TupleGetItem", "UpdateState"):
                item_users.append(user)
            elif self.graph.ops[user].type == "TupleGetItem":
                item_users += self._readers(self.graph.ops[user].output)
        return item_users

    def uses(self, number: int) -> int:
        """How many uses an op with one output has."""
        output = self.graph.ops[number].output
        return len(self.graph.readers.get(output, ())) + self._results[output]

    def scope_outputs(self, number: int, members: Collection[int]) -> list[int]:
        """Which outputs of a member its scope returns."""
        users = [self.users(number, output) for output in range(len(self.graph.ops[number].outputs))]
        last_used = max((output for output, each in enumerate(users) if each), default=-1)
        # An unused item below a used one is returned too, to keep the later items in their places.
        return [
            output
            for output, each in enumerate(users[: last_used + 1])
            if not each or any(user not in members for user in each)
        ]

    def _readers(self, tensor: Tensor) -> list[int | None]:
        return [*self.graph.readers.get(tensor, ()), *[None] * self._results[tensor]]

    @cached_property
    def _sources(self) -> Mapping[Tensor, Source]:
        sources: dict[Tensor, Source] = {}
        names = UniqueNames(op.name for op in self.graph.ops)
        for number, op in enumerate(self.graph.ops):
            for tensor in op.inputs:
                if tensor not in sources:
                    sources[tensor] = _outside_source(tensor, names)
            for output, tensor in enumerate(op.outputs):
                passes_on = op.type in PLUMBING and op.type != "UpdateState" and output < len(op.inputs)
                sources[tensor] = (
                    sources[op.inputs[output]] if passes_on else Source(tensor, op.name, output, number)
                )
        return sources


def _outside_source(tensor: Tensor, names: UniqueNames) -> Source:
    if tensor.is_constant:
        return Source(tensor, names.claim(f"data-{tensor.name}"))
    if item := _ITEM_OF_OUTSIDE_OP.fullmatch(tensor.name):
        return Source(tensor, item[1], int(item[2]))
    return Source(tensor, names.claim(tensor.name))
