"""Finds the compiler's kernels among the ops that entered the splitter, and follows them to the end."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from explorer.graph import Graph, Op
from explorer.graph.graph import PLUMBING, own_name
from explorer.graph.records import RecordedKernel, Result, Shows
from explorer.readers.ir_listing import Listing, Subgraph

_CALLEE = re.compile(r"= call @([^\s(]+)")
_CLEARS_MEMORY = "BroadcastTo_inplace_assign_builder"
_PACK_MEMBER = re.compile(r"parallel_dim_info: \((\d+)")


def result_of(file: Path, shows: Shows, after: Graph, clustered: Graph) -> Result | None:
    """None if the two graphs are not of one run. The splitter keeps the names of all ops but its copies."""
    places = {op.name: (node.body, op) for node in clustered.fused_nodes if node.body for op in node.body.ops}
    counts = Counter(map(own_name, places))
    places |= {own_name(name): place for name, place in places.items() if counts[own_name(name)] == 1}
    kernels = [_found(node, places) for node in after.fused_nodes]
    plain = {own_name(op.name) for op in clustered.leaves()}
    names = [own_name(op.name) for op in after.ops if op.type not in PLUMBING]
    is_foreign = sum(name in plain for name in names) + len(kernels) < len(names) / 2
    if is_foreign or not all(kernels):
        return None
    return Result(str(file), shows, tuple(filter(None, kernels)), {name: name for name in names})


def _found(node: Op, places: Mapping[str, tuple[Graph, Op]]) -> RecordedKernel | None:
    assert node.body is not None
    named = {op: places[op.name] for op in node.body.ops if op.name in places}
    if len(clusters := {cluster for cluster, _ in named.values()}) != 1:
        return None
    cluster, originals = clusters.pop(), {op: original for op, (_, original) in named.items()}
    for op in reversed(node.body.ops):
        if op not in originals or originals[op].type != op.type:
            return None
        for own, theirs in zip(op.inputs, originals[op].inputs, strict=False):
            if own in node.body.producer and theirs in cluster.producer:
                maker = node.body.ops[node.body.producer[own]]  # a copy is read where its original was
                originals.setdefault(maker, cluster.ops[cluster.producer[theirs]])
    ops = tuple(dict.fromkeys(originals[op] for op in node.body.ops))
    return RecordedKernel(own_name(node.name), ops, frozenset(ops).difference(op for _, op in named.values()))


def node_names(listing: Listing) -> list[str]:
    return [node.name for node in listing.subgraphs[listing.entry].nodes if node.name]


def with_late_passes(result: Result, later: Listing) -> Result:
    """With the packs and the kernels that a later dump shows. It must still list the bodies."""
    calls = ((node.name, _CALLEE.search(node.text[0])) for node in later.subgraphs[later.entry].nodes)
    called = {name: later.subgraphs.get(call[1]) for name, call in calls if name and call}
    bodies = {name: body for name, body in called.items() if body and "graph_kernel" in body.attrs}
    holder = {node.name: name for name, body in bodies.items() for node in body.nodes}
    position = {name: number for number, name in enumerate(node_names(later))}
    final = {name: name if name in position else holder.get(name, name) for name in result.final_names}
    for kernel in result.kernels:
        if kernel.name not in position:
            holders = (holder.get(own_name(op.name)) for op in kernel.ops if op not in kernel.copies)
            final[kernel.name] = next(filter(None, holders), kernel.name)
    members = Counter(final[kernel.name] for kernel in result.kernels)
    packs = [max(members[name], _members(body)) for name, body in bodies.items() if "_parallel-op" in name]
    return replace(
        result,
        final_names=dict(sorted(final.items(), key=lambda names: position.get(names[1], len(position)))),
        packs=tuple(sorted(packs)),
        added=tuple(name for name in bodies if name not in members and _CLEARS_MEMORY not in name),
    )


def _members(pack: Subgraph) -> int:
    """A pack can also hold kernels that only clear memory, which the splitter did not make."""
    return len({member[1] for node in pack.nodes if (member := _PACK_MEMBER.search(node.text[0]))})
