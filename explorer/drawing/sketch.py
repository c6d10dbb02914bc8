"""What to draw of a graph, before anything has a position."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from sys import intern
from typing import Literal, NamedTuple

from explorer.fusion.reason import counted
from explorer.graph import MONAD, Graph, Op, Tensor
from explorer.graph.graph import PLUMBING

_LABEL_LENGTH = 26
_STUBS_FROM = 60
"""In a graph with more nodes, each long edge becomes a labelled stub, for a clear and quick layout."""
_LONG_EDGE = 6


class Node(NamedTuple):
    kind: Literal["op", "kernel", "input", "stub"]
    label: str
    detail: str = ""
    op: Op | None = None

    @property
    def size(self) -> tuple[int, int]:
        if self.op is None:
            return round(6.2 * len(self.label)) + 18, 20
        return round(max(58, 8 * len(self.label), 6.2 * len(self.detail))) + 22, 40


class Edge(NamedTuple):
    tail: int
    head: int
    origin: int
    """The node that makes the value: the tail, unless that is a stub."""
    is_broadcast: bool = False


@dataclass(frozen=True)
class Sketch:
    nodes: tuple[Node, ...]
    """The nodes of the ops come first, in the graph's order."""
    edges: tuple[Edge, ...]
    results: frozenset[int]
    """The nodes that hold an output of the graph."""


def sketch_cluster(graph: Graph, broadcast_edges: Collection[tuple[int, int]]) -> Sketch:
    """Sketches one cluster. Each op's node has the op's number."""
    return _sketch([graph], (), broadcast_edges)


def sketch_model(graphs: Sequence[Graph]) -> Sketch:
    """Sketches whole graphs, without weights and without the ops that only pass values on."""
    return _sketch(graphs, PLUMBING, ())


def _sketch(
    graphs: Sequence[Graph], hidden: Collection[str], broadcast: Collection[tuple[int, int]]
) -> Sketch:
    nodes = [_op_node(op) for graph in graphs for op in graph.ops if op.type not in hidden]
    number = {node.op: index for index, node in enumerate(nodes)}
    origin: dict[Tensor, int] = {}
    pairs: dict[tuple[int, int], None] = {}
    for graph in graphs:
        for slot, tensor in enumerate(graph.inputs):
            if tensor.dtype != MONAD and tensor in graph.readers and not (hidden and tensor.is_weight):
                origin[tensor] = len(nodes)
                is_ops_result = "/" in tensor.name  # a full name, too long and too alike to help
                nodes.append(Node("input", f"input {slot}" if is_ops_result else _shortened(tensor.name, 18)))
        for op in graph.ops:
            if op in number:
                pairs.update(((origin[t], number[op]), None) for t in op.operands if t in origin)
                origin.update(dict.fromkeys(op.outputs, number[op]))
            else:
                passed = zip(op.inputs, op.outputs, strict=False)
                origin.update({out: origin[t] for t, out in passed if t in origin and out.dtype != MONAD})
    edges = [Edge(tail, head, tail, (tail, head) in broadcast) for tail, head in pairs]
    results = frozenset(origin[t] for graph in graphs for t in graph.outputs if t in origin)
    if len(number) > _STUBS_FROM:
        edges = _with_stubs(nodes, edges)
    return Sketch(tuple(nodes), tuple(edges), results)


def heights(count: int, edges: Sequence[Edge]) -> list[int]:
    """Returns each node's row, counted from the bottom. A node stands as low as its users allow."""
    height = [0] * count
    for edge in sorted(edges, key=lambda edge: -edge.head):  # a head is an op, and ops are in order
        height[edge.tail] = max(height[edge.tail], height[edge.head] + 1)
    return height


def _with_stubs(nodes: list[Node], edges: Sequence[Edge]) -> list[Edge]:
    height = heights(len(nodes), edges)
    result = []
    for edge in edges:
        if height[edge.tail] - height[edge.head] > _LONG_EDGE:
            source = nodes[edge.tail]
            nodes.append(
                Node("stub", _shortened(source.label, 14) if source.op is None else f"↑ {source.label[:12]}")
            )
            result.append(edge._replace(tail=len(nodes) - 1))
        else:
            result.append(edge)
    return result


def _op_node(op: Op) -> Node:
    if op.body is None:
        return Node("op", _shortened(op.type), intern(result_text(op)), op)
    types = " ".join(dict.fromkeys(member.type for member in op.body.ops))
    return Node("kernel", _shortened(types), f"kernel of {counted(len(op.body.ops), 'op')}", op)


def result_text(op: Op) -> str:
    """The result's shape, and its dtype unless that is float32."""
    if not op.outputs:
        return ""
    shape = "×".join("?" if dim < 0 else str(dim) for dim in op.output.shape) or "scalar"
    dtype = op.output.dtype.replace("float", "f").replace("int", "i")
    return _shortened(shape if dtype == "f32" else f"{shape} {dtype}")


def _shortened(text: str, length: int = _LABEL_LENGTH) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"
