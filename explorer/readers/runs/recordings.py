"""Attach what the real splitter said, in a log or a GPU split dump, to the clusters of an `.ir` dump."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence
from math import prod

from explorer.graph import CompiledGraph, Graph, Op, RecordedSplit
from explorer.graph.graph import own_name
from explorer.readers.log.debug_log import Log, LoggedCluster
from explorer.readers.log.listing import listed_inputs, listed_ops


def clusters_in(graphs: Sequence[CompiledGraph]) -> list[Op]:
    """Returns the clusters that entered the real splitter, without those that we rejoined from kernels."""
    inputs = (each.clustered for each in graphs if not each.result or each.result.shows == "split")
    return [node for graph in inputs if graph for node in graph.fused_nodes]


def recorded_in_log(log: Log, clusters: Sequence[Op], notes: list[str]) -> dict[str, RecordedSplit]:
    """Returns the splitter's logged decisions, by the name of their cluster."""
    if not log.clusters or not clusters:
        return {}
    pairs = paired(log, clusters)
    if len(clusters) > len(pairs):
        notes.append(f"{log.file.name} has no record of {len(clusters) - len(pairs)} of the clusters.")
    if len(log.clusters) > len(pairs):
        notes.append(f"{len(log.clusters) - len(pairs)} clusters in {log.file.name} have no dump here.")
    if cut := sum(not logged.has_all_matches for logged in pairs.values()):
        notes.append(f"MindSpore cut off a 'matches' line of {cut} clusters, so they cannot be verified.")
    return {
        name: RecordedSplit(str(log.file), tuple(logged.patterns), tuple(logged.matches))
        for name, logged in pairs.items()
        if logged.has_all_matches and not logged.uses_python_splitter
    }


def recorded_in_split_dump(
    records: Sequence[tuple[Op, RecordedSplit]], clusters: Sequence[Op]
) -> dict[str, RecordedSplit]:
    """The split dump names kernels, not nodes, so clusters are matched by their ops and wiring."""
    by_structure = {_structure(node.body): split for node, split in records if node.body}
    found = {node.name: by_structure.get(_structure(node.body)) for node in clusters if node.body}
    return {name: split for name, split in found.items() if split}


def paired(log: Log, clusters: Sequence[Op]) -> dict[str, LoggedCluster]:
    """Returns the log's record of each cluster that it has, by the cluster's name."""
    waiting: dict[str, list[LoggedCluster]] = defaultdict(list)
    for logged in log.clusters:
        waiting[logged.name].append(logged)
    pairs = {}
    for node in clusters:
        namesakes = waiting[own_name(node.name)]
        index = next(
            (i for i, logged in enumerate(namesakes) if node.body and _agrees(logged, node.body)), None
        )
        if index is not None:
            pairs[node.name] = namesakes.pop(index)
    return pairs


def _agrees(logged: LoggedCluster, body: Graph) -> bool:
    if logged.gpu_request:
        read = {(tensor.dtype, prod(tensor.shape)) for op in body.ops for tensor in op.inputs}
        return all((dtype, prod(shape)) in read for dtype, shape in listed_inputs(logged))
    listed = listed_ops(logged)
    return len(listed) <= len(body.ops) and all(
        (theirs.type, theirs.dtype) == (op.type, op.output.dtype)
        and (op.output.is_dynamic or (theirs.shape or (1,)) == (op.output.shape or (1,)))
        for theirs, op in zip(listed, body.ops, strict=False)
    )


def _structure(body: Graph) -> Hashable:
    return tuple((op.type, prod(op.output.shape)) for op in body.ops), body.producers
