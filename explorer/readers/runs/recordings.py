"""Attach what the real splitter said, in a log or a GPU split dump, to the clusters of an `.ir` dump."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence
from math import prod

from explorer.graph import Graph, InputError, Op, RecordedSplit
from explorer.graph.graph import own_name
from explorer.graph.progress import Progress
from explorer.readers.log.debug_log import Log, LoggedCluster, read_logs
from explorer.readers.log.listing import listed_ops
from explorer.readers.runs.survey import EXPECTED, Found


def logs_in(files: Sequence[Found], progress: Progress) -> list[Log]:
    logs = []
    for found in files:
        processes = read_logs(found.path, progress)
        if found.is_named and not processes:
            hint = 'A log needs MS_SUBMODULE_LOG_v="{RUNTIME_FRAMEWORK:0,ME:1}" and fusion switched on'
            raise InputError(f"nothing about fusion is in it: expected {EXPECTED}. {hint}", found.path)
        logs += processes
    return logs


def choose_log(logs: Sequence[Log], clusters: Sequence[Op], notes: list[str]) -> Log | None:
    if not logs:
        return None
    log = _best_log(logs, clusters)
    log.check_complete()
    if (count := sum(bool(each.clusters) for each in logs)) > 1:
        notes.append(
            f"{count} runs or processes logged splits; the one at {log.file}:{log.clusters[0].line} is used."
        )
    if log.flags_changed:
        notes.append("The flags changed during the run; those of the first split are used.")
    if len({cluster.uses_python_splitter for cluster in log.clusters}) > 1:
        notes.append("This run split its static clusters as target gpu, and its dynamic ones as gpu-dynamic.")
    return log


def _best_log(logs: Sequence[Log], clusters: Sequence[Op]) -> Log:
    """The process that split most of these clusters. Among equals the last, since it overwrote the dumps."""

    def merit(log: Log) -> tuple[int, bool, bool]:
        return len(_pairs(log, clusters)), bool(log.clusters), log.flags is not None

    return max(reversed(logs), key=merit)


def recorded_in_log(log: Log, clusters: Sequence[Op], notes: list[str]) -> dict[str, RecordedSplit]:
    if not log.clusters or not clusters:
        return {}
    pairs = _pairs(log, clusters)
    unpaired = {own_name(node.name) for node in clusters if node.name not in pairs}
    paired = {logged.line for logged in pairs.values()}
    for logged in log.clusters:
        if logged.line not in paired and (logged.name in unpaired or not pairs):
            cause = f"the log and the dump are not of the same run: the dump has no such {logged.name}"
            raise InputError(cause, log.file, logged.line)
    if unpaired:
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
    records: Sequence[tuple[Op, RecordedSplit]], clusters: Sequence[Op], notes: list[str]
) -> dict[str, RecordedSplit]:
    """The split dump names kernels, not nodes, so clusters are matched by their ops and wiring."""
    by_structure = {_structure(node.body): split for node, split in records if node.body}
    found = {node.name: by_structure.get(_structure(node.body)) for node in clusters if node.body}
    recorded = {name: split for name, split in found.items() if split}
    if records and len(recorded) < len(clusters):
        notes.append(f"The GPU split dump has no record of {len(clusters) - len(recorded)} of the clusters.")
    return recorded


def _pairs(log: Log, clusters: Sequence[Op]) -> dict[str, LoggedCluster]:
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
    listed = listed_ops(logged)
    return len(listed) <= len(body.ops) and all(
        op_type == op.type and (op.output.is_dynamic or (shape or "1") == _printed_shape(op))
        for (op_type, shape), op in zip(listed, body.ops, strict=False)
    )


def _printed_shape(op: Op) -> str:
    return ",".join(map(str, op.output.shape)) or "1"


def _structure(body: Graph) -> Hashable:
    return tuple((op.type, prod(op.output.shape)) for op in body.ops), body.producers
