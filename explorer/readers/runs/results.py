"""Finds the compiler's kernels among the ops that entered the splitter, and follows them to the end."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from explorer.graph import Graph, Op
from explorer.graph.graph import FUSED, PLUMBING, own_name
from explorer.graph.records import RecordedKernel, Result, Shows
from explorer.readers.ir.listing import Listing, Subgraph
from explorer.readers.outlines import label_of

_CALLEE = re.compile(r"= call @([^\s(]+)")
_CLEARS_MEMORY = "BroadcastTo_inplace_assign_builder"
_DEBUG_NAME = re.compile(r"%\d+\((?:\d*seg_trans_)*(.*?)\) = ")
_OPERAND = re.compile(r"%(?:para)?\d+")
_ROUTES = re.compile(r"\) = (Load|Depend|TupleGetItem)\(")
_PACK_MEMBER = re.compile(r"parallel_dim_info: \((\d+)")


def result_of(file: Path, shows: Shows, after: Graph, clustered: Graph) -> Result | None:
    """None if the two graphs are not of one run. The splitter keeps the names of all ops but its copies."""
    places = {op.name: (node.body, op) for node in clustered.fused_nodes if node.body for op in node.body.ops}
    counts = Counter(map(own_name, places))
    places |= {own_name(name): place for name, place in places.items() if counts[own_name(name)] == 1}
    kernels = [_found(node, places) for node in after.fused_nodes]
    names = [own_name(op.name) for op in after.ops if op.type not in PLUMBING]
    placed = {own_name(op.name) for kernel in kernels if kernel for op in kernel.ops}.union(names)
    is_lost = any(own_name(op.name) not in placed and op.type not in PLUMBING for op in clustered.leaves())
    if is_lost or not all(kernels):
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
                original = cluster.ops[cluster.producer[theirs]]
                if originals.setdefault(maker, original) is not original:
                    return None
    ops = tuple(dict.fromkeys(originals[op] for op in node.body.ops))
    return RecordedKernel(own_name(node.name), ops, frozenset(ops).difference(op for _, op in named.values()))


def node_names(listing: Listing) -> list[str]:
    return [node.name for node in listing.subgraphs[listing.entry].nodes if node.name]


def with_late_passes(result: Result, after: Listing, later: Listing) -> Result:
    """With the packs and the kernels that a later dump shows. It must still list the bodies."""
    bodies, position = _bodies(later), {name: number for number, name in enumerate(node_names(later))}
    packs = {name: body for name, body in bodies.items() if "_parallel-op" in name}
    gone = _marks(after, [name for name in result.final_names if name not in position])
    holders: dict[str, set[str]] = {}
    for name, marks in _marks(later, bodies if gone else ()).items():
        for mark in marks:
            holders.setdefault(mark, set()).add(name)
    final = {name: name for name in result.final_names}
    for name, marks in gone.items():
        found = (holders.get(mark, ()) for mark in marks)
        votes = Counter(holder for each in found if len(each) == 1 for holder in each)
        listing = [pack for pack in packs if _is_listed(name, pack)] if not votes else []
        final[name] = max(votes, key=votes.__getitem__, default=listing[0] if len(listing) == 1 else name)
    members = Counter(final[kernel.name] for kernel in result.kernels)
    return replace(
        result,
        final_names=dict(sorted(final.items(), key=lambda names: position.get(names[1], len(position)))),
        packs=tuple(sorted(max(members[name], _members(body)) for name, body in packs.items())),
        added=tuple(name for name in bodies if name not in members and _CLEARS_MEMORY not in name),
    )


def _bodies(listing: Listing) -> dict[str, Subgraph]:
    calls = ((node.name, _CALLEE.search(node.text[0])) for node in listing.subgraphs[listing.entry].nodes)
    called = {name: listing.subgraphs.get(call[1]) for name, call in calls if name and call}
    return {name: body for name, body in called.items() if body and "graph_kernel" in body.attrs}


def _is_listed(kernel: str, pack: str) -> bool:
    """A pack's label strings together those of its members."""
    return f"/{FUSED}_" in kernel and f"_{label_of(kernel)}_" in pack


def _marks(listing: Listing, names: Iterable[str]) -> dict[str, list[str]]:
    """Packing gives ops new full names, but they keep what they read, and most of their debug names."""
    if not (wanted := set(names)):
        return {}
    bodies, marks = _bodies(listing), {}
    origins: dict[str, str] = {}
    for number, node in enumerate(listing.subgraphs[listing.entry].nodes):
        read = [origins.get(each, each) for each in _OPERAND.findall(node.text[0], 1)]
        origins[f"%{number}"] = read[0] if read and _ROUTES.search(node.text[0]) else node.name or ""
        if node.name and node.name in wanted:
            ops, read = (bodies[node.name].nodes, read) if node.name in bodies else ([node], [])
            marks[node.name] = [*read, *(mark[1] for op in ops if (mark := _DEBUG_NAME.match(op.text[0])))]
    return marks


def _members(pack: Subgraph) -> int:
    """A pack can also hold kernels that only clear memory, which the splitter did not make."""
    return len({member[1] for node in pack.nodes if (member := _PACK_MEMBER.search(node.text[0]))})
