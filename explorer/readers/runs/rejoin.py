"""From the graph after the splitter back to the clusters that it was cut from.

The splitter leaves two marks. A kernel's `node_name` is its cluster's label and its own number there. An op
that was left in basic mode keeps the debug name that it got when it was copied into its cluster.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from explorer.fusion.editing import fused_node, needed_ops, rebound
from explorer.graph import Graph, Op, Tensor
from explorer.graph.graph import FUSED, PLUMBING, UniqueNames

PIECE = re.compile(r"(?:Fused_)?(.+?)(?:_\d{6,})?_(\d{1,5})")
"""A kernel's `node_name`: its cluster's label, on GPU a hash, and its number in that cluster."""


@dataclass(eq=False)
class _Cluster:
    nodes: list[Op]
    label: str | None
    """None as long as it has only ops in basic mode."""
    pieces: set[str]


def rejoin(graph: Graph, basic: Collection[Op], names: UniqueNames) -> Graph:
    """A fused node for each cluster. `basic` are the plain ops that were in one."""
    picked = {
        op.output: op.inputs[0]
        for op in graph.ops
        if op.type == "TupleGetItem" and op.inputs and _is_from_kernel(graph, op.inputs[0])
    }
    groups = _without_circles(graph, _groups(graph, basic, picked), picked)
    own = {node: group for group in groups for node in group.nodes}
    home = {tensor: group for node, group in own.items() for tensor in node.outputs}
    inner = {
        node: {t: picked[t] for t in node.inputs if t in picked and home.get(picked[t]) is group}
        for node, group in own.items()
    }
    unread = (op for op, users in zip(graph.ops, graph.users, strict=True) if not users)
    ends = [*graph.outputs, *(tensor for op in unread for tensor in op.outputs)]
    wanted = set(ends)
    for op in reversed(graph.ops):  # a TupleGetItem is left only for readers outside its cluster
        if op.output not in picked or op.output in wanted:
            wanted.update(
                t for t in op.inputs if t not in inner.get(op, ()) and home.get(t, op) is not own.get(op)
            )
    outputs: dict[_Cluster, list[Tensor]] = {group: [] for group in groups}
    for tensor in dict.fromkeys([*(t for op in graph.ops for t in op.inputs if t in wanted), *ends]):
        if tensor in home:
            outputs[home[tensor]].append(tensor)
    clusters = [_joined(group, inner, outputs[group], names) for group in groups]
    return replace(graph, ops=needed_ops([*(op for op in graph.ops if op not in own), *clusters], ends))


def _is_from_kernel(graph: Graph, tensor: Tensor) -> bool:
    return tensor in graph.producer and graph.ops[graph.producer[tensor]].body is not None


def _groups(graph: Graph, basic: Collection[Op], picked: Mapping[Tensor, Tensor]) -> list[_Cluster]:
    """Neighbours join, unless their marks show that they are of different clusters."""
    group_of: dict[Op, _Cluster] = {}
    for op in graph.ops:
        if piece := op.body and PIECE.fullmatch(op.node_attrs.get("node_name", "")):
            group_of[op] = _Cluster([op], piece[1], {piece[2]})
        elif op in basic and op.output not in picked:
            group_of[op] = _Cluster([op], None, set())
        else:
            continue
        for tensor in (picked.get(tensor, tensor) for tensor in op.inputs):
            if tensor in graph.producer and (other := group_of.get(graph.ops[graph.producer[tensor]])):
                _join(group_of[op], other, group_of)
    return list(dict.fromkeys(group_of.values()))


def _join(first: _Cluster, second: _Cluster, group_of: dict[Op, _Cluster]) -> None:
    small, large = sorted((first, second), key=lambda group: len(group.nodes))
    labels = {small.label, large.label} - {None}
    if small is not large and len(labels) < 2 and small.pieces.isdisjoint(large.pieces):
        large.nodes += small.nodes
        large.label = large.label or small.label
        large.pieces |= small.pieces
        group_of.update(dict.fromkeys(small.nodes, large))


def _without_circles(
    graph: Graph, groups: Sequence[_Cluster], picked: Mapping[Tensor, Tensor]
) -> list[_Cluster]:
    """A guess that would make a cluster wait for its own result is taken back."""
    import networkx as nx  # slow to import

    group_of = {node: group for group in groups for node in group.nodes}
    makers = (graph.ops[graph.producer[picked[op.output]]] if op.output in picked else op for op in graph.ops)
    units: list[object] = [group_of.get(op, op) for op in makers]
    edges = [
        (units[p], unit) for unit, producers in zip(units, graph.producers, strict=True) for p in producers
    ]
    circles = (part for part in nx.strongly_connected_components(nx.DiGraph(edges)) if len(part) > 1)
    caught = set().union(*circles)
    return [group for group in groups if group not in caught]


def _joined(
    group: _Cluster,
    inner: Mapping[Op, Mapping[Tensor, Tensor]],
    outputs: Sequence[Tensor],
    names: UniqueNames,
) -> Op:
    nodes = (rebound(node, inner[node]) for node in group.nodes)
    ops = needed_ops((op for node in nodes for op in (node.body.ops if node.body else (node,))), outputs)
    label = group.label or _label(ops)
    return fused_node(names.claim(f"Default/{FUSED}_{label}"), label, ops, outputs)


def _label(ops: Iterable[Op]) -> str:
    return "_".join([*(op.type for op in ops if op.type not in PLUMBING), "fusion"])
