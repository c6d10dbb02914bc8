"""Picks the log that belongs to the dumps, among all the runs and processes that logged something."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from itertools import groupby

from explorer.fusion.flags import LIMIT
from explorer.fusion.prepare import prepare
from explorer.fusion.settings import Settings
from explorer.graph import CompiledGraph, Help, InputError, Model
from explorer.graph.graph import PLUMBING
from explorer.graph.progress import Progress
from explorer.readers.log.debug_log import Log, LoggedCluster, read_logs
from explorer.readers.log.listing import is_listed_whole, listed_ops
from explorer.readers.log.settings import logged_flags
from explorer.readers.outlines import label_of, types_in
from explorer.readers.runs import evidence
from explorer.readers.runs.belonging import Contents, MixedRunsError, is_older, lies_within
from explorer.readers.runs.dump_series import Pass
from explorer.readers.runs.ranks import rank_of
from explorer.readers.runs.recordings import clusters_in, paired
from explorer.readers.runs.survey import EXPECTED, Found

_FUSION_OFF = "that run had fusion off"
_LEAST_AGREEMENT, _LEAST_AGREEMENT_WITHOUT_RECIPES = 0.8, 0.5
"""The share of clustered ops on which our prediction must agree with the log; less if it lacks recipes."""


def logs_in(files: Sequence[Found], progress: Progress) -> dict[Found, list[Log]]:
    """Returns what each run and process logged, by file."""
    logs = {found: read_logs(found.path, progress) for found in files}
    if empty := next((found for found in files if found.is_named and not logs[found]), None):
        hint = 'A log needs MS_SUBMODULE_LOG_v="{RUNTIME_FRAMEWORK:0,ME:1}" and fusion switched on'
        raise InputError(f"nothing about fusion is in it: expected {EXPECTED}. {hint}", empty.path)
    return logs


def rank_of_log(log: Log) -> int | None:
    return rank_of(log.file) if log.rank is None else log.rank


def choose_log(
    logs: Sequence[tuple[Found, Log]],
    misfit: Callable[[Log], str | None],
    source: Found | None,
    notes: list[str],
) -> Log | None:
    """Returns the newest log that fits, and notes those that are set aside.

    `source` is a file that the graphs come from, and `misfit` says why a log is not of that file's run. If
    no log fits, only logs that lie in a folder and are older than that file can be set aside in safety.
    """
    causes = [misfit(log) for _, log in logs]
    fitting = [(found, log) for (found, log), cause in zip(logs, causes, strict=True) if not cause]
    best = max(reversed(fitting), key=lambda pair: _merit(*pair), default=(None, None))[1]
    has_named = any(found.is_named for found, _ in fitting)
    for (found, log), cause in zip(logs, causes, strict=True):
        is_doubtful = not has_named if found.is_named else not (best or (source and is_older(found, source)))
        if source and cause and is_doubtful:
            log.check_complete()
            raise _not_of_one_run(found, log, source, cause)
    aside = [(log, cause) for (_, log), cause in zip(logs, causes, strict=True) if log is not best]
    if aside := [(log, cause) for log, cause in aside if log.clusters or log.had_fusion_off]:
        notes.append(_set_aside_note(best, aside))
    if best:
        best.check_complete()
        if best.flags_changed:
            notes.append("The flags changed during the run; those of the first split are used.")
        if len({cluster.uses_python_splitter for cluster in best.clusters}) > 1:
            notes.append(
                "This run split its static clusters as target gpu, and its dynamic ones as gpu-dynamic."
            )
    return best


def _merit(found: Found, log: Log) -> tuple[bool, bool, bool, bool, str]:
    """A later run overwrites the dumps of an earlier one, so among equals the newest log is the dumps'."""
    is_whole = not (log.open_cluster or log.open_pass)
    return bool(log.clusters), found.is_named, is_whole, log.flags is not None, log.time


def _not_of_one_run(found: Found, log: Log, source: Found, cause: str) -> InputError:
    if not log.had_fusion_off or found.is_named:
        return MixedRunsError(found.path, source.path, cause, log.clusters[0].line if log.clusters else None)
    return InputError(
        "the latest run in this folder had fusion off, so it made no kernel and dumped no fusion pass",
        found.path,
        code=MixedRunsError.code,
        notes=["The folder's dumps are left from an earlier run."],
        help=[Help("To see that earlier run, give the folder of its dumps alone:", str(source.path.parent))],
    )


def _set_aside_note(used: Log | None, aside: Sequence[tuple[Log, str | None]]) -> str:
    def place(log: Log) -> str:
        shares_file = sum(each.file == log.file for each in (used, *(log for log, _ in aside)) if each) > 1
        return f"{log.file}:{log.clusters[0].line}" if shares_file and log.clusters else str(log.file)

    def why(log: Log, cause: str | None) -> str:
        if log.had_fusion_off:
            return f"{'a later' if used and log.time > used.time else 'an earlier'} run with fusion off"
        return f"not of this run: {cause}" if cause else "another run or process"

    named = "; ".join(f"{place(log)} ({why(log, cause)})" for log, cause in aside[:3])
    more = f"; and {len(aside) - 3:,} more" if len(aside) > 3 else ""
    return (f"The log {place(used)} is used. " if used else "") + f"Set aside {named}{more}."


def misfit_to_dumps(
    log: Log,
    graphs: Sequence[CompiledGraph],
    names: Collection[tuple[int | None, Pass]],
    marks: Collection[str],
) -> str | None:
    """Says why the log is not of the run that wrote the dumps, which have these `names` and `marks`."""
    is_fused = any(each.clustered for each in graphs)
    if log.had_fusion_off:
        return _FUSION_OFF if names or is_fused else None
    own = evidence.of_dump_names(names) + evidence.of_release_marks(marks)
    if cause := own.contradicts(evidence.of_log(log)) or _other_passes(log, names):
        return cause
    if (log.clusters or log.formed_no_cluster) and clusters_in(graphs):
        return _other_clusters(log, graphs) or _other_kernels(log, graphs)
    logged = evidence.of_log(log)
    if set(logged.targets).isdisjoint(evidence.marked_targets(marks)):
        return "they are of different targets"
    if cause := misfit_to_contents(log, Contents.of_graphs(graphs, is_whole=True)):
        return cause
    if not (log.clusters or log.formed_no_cluster):  # it was written at a level that does not show them
        return None
    if not log.split_graphs:  # only the ends of passes show where a graph's clusters end
        return None
    target, release = logged.candidates[0]
    flags = logged_flags(log, target)
    settings = None if flags is None else Settings.of(target, release, flags)
    clusters_again = target != "ascend-dvm" and bool(
        log.flags and log.flags.get("enable_dynamic_shape_fusion")
    )
    if clusters_again and any(graph.result for graph in graphs):  # stage 6 adds kernels that no log shows
        return None
    fits = (
        _made_these_kernels(clusters, graph) if graph.result else _came_from(clusters, graph, settings)
        for graph in graphs
        for clusters in _by_graph(log) or [[]]
    )
    return None if any(fits) else "their clusters differ"


def misfit_to_contents(log: Log, contents: Contents) -> str | None:
    """The log may hold further graphs, so it is enough that one of its graphs fits."""
    causes = [Contents.of_log(clusters).difference_from(contents) for clusters in _by_graph(log)]
    return causes[0] if causes and all(causes) else None


def _by_graph(log: Log) -> list[list[LoggedCluster]]:
    return [list(clusters) for _, clusters in groupby(log.clusters, lambda cluster: cluster.graph)]


def _made_these_kernels(clusters: Sequence[LoggedCluster], graph: CompiledGraph) -> bool:
    """Each kernel must stem from a logged cluster, and each logged cluster must have left its ops."""
    logged, own = Contents.of_log(clusters), Contents.of_graphs([graph], is_whole=True)
    left = {op.type for op in graph.latest.leaves()} | PLUMBING
    cut = {op.type for each in clusters if label_of(each.name) not in own.kernels for op in listed_ops(each)}
    return (
        bool(clusters or not own.kernels)
        and lies_within(own.clusters, logged.clusters)
        and lies_within(logged.outside_clusters, own.outside_clusters)
        and lies_within(cut, left)
        and (
            not all(map(is_listed_whole, clusters))
            or lies_within(own.types_in_clusters, logged.types_in_clusters)
        )
    )


def _came_from(clusters: Sequence[LoggedCluster], graph: CompiledGraph, settings: Settings | None) -> bool:
    """Under the logged settings, we must cluster mostly the same ops of the unfused graph as the log has."""
    own = Contents.of_graphs([graph], is_whole=True)
    if not lies_within(Contents.of_log(clusters).outside_clusters, own.outside_clusters):
        return False
    if settings is None:
        return True
    (predicted,) = prepare(Model("", (graph,), settings.target.name), settings)
    bodies = filter(None, (node.body for node in predicted.graph.fused_nodes))
    ours = Counter(name for body in bodies for name in types_in(body.name))
    theirs = Counter(name for each in clusters for name in types_in(label_of(each.name)))
    least = _LEAST_AGREEMENT_WITHOUT_RECIPES if predicted.notes else _LEAST_AGREEMENT
    return (ours & theirs).total() >= least * (ours | theirs).total()


def _other_passes(log: Log, names: Collection[tuple[int | None, Pass]]) -> str | None:
    """A dump's name starts with the number of passes that ran before it, and the log lists those passes."""
    ran = [Pass.named(name) for name in log.passes]
    starts = [number for number, each in enumerate(ran) if each and each[:2] == (0, 0)]
    first_graph = ran[: starts[1] if len(starts) > 1 else None] if starts[:1] == [0] else []
    numbered = {(serial, made_by) for serial, made_by in names if serial is not None}
    differ = any(serial < len(first_graph) and first_graph[serial] != made_by for serial, made_by in numbered)
    if len(starts) == 1 and first_graph:  # so a dump with a higher number is of no graph in the log
        differ |= bool(numbered) and min(serial for serial, _ in numbered) >= len(first_graph)
    return "different passes ran in them" if differ else None


def _other_clusters(log: Log, graphs: Sequence[CompiledGraph]) -> str | None:
    """The log may hold further graphs, and it may lack some, but it must not have other clusters instead."""
    clusters = clusters_in(graphs)
    pairs = paired(log, clusters)
    lines = {logged.line for logged in pairs.values()}
    spare = [logged for logged in log.clusters if logged.line not in lines]
    if len(pairs) == len(clusters):
        met = {logged.graph for logged in pairs.values() if logged.graph < log.split_graphs}
        is_whole = len(met) < len(graphs) or not any(logged.graph in met for logged in spare)
        return None if is_whole else "the log has further clusters in this graph"
    whole_graphs = (
        all(node.name in pairs for node in clusters_in([each])) for each in graphs if clusters_in([each])
    )
    is_part = any(whole_graphs) or (not log.split_graphs and 2 * len(pairs) >= len(clusters))
    if is_part and not spare:
        return None
    return f"the log has {len(pairs) or 'none'} of the dump's {len(clusters):,} clusters"


def _other_kernels(log: Log, graphs: Sequence[CompiledGraph]) -> str | None:
    """Tells a run of the same model under other flags, if the splitter's output was dumped.

    The C++ splitter never parts the ops of an area again, and never lets an area pass the size limit.
    """
    kernel_of = {
        op: kernel for each in graphs if each.result for kernel in each.result.kernels for op in kernel.ops
    }
    clusters = clusters_in([each for each in graphs if each.result])
    pairs, limit = paired(log, clusters), (log.flags or {}).get(LIMIT)
    for node in clusters:
        if node.body is None or (logged := pairs.get(node.name)) is None or logged.uses_python_splitter:
            continue
        places = {number: kernel_of[op] for number, op in enumerate(node.body.ops) if op in kernel_of}
        areas = [ops for match in logged.matches for _, ops in (match.area, *match.candidates)]
        if any(len({places[number] for number in ops if number in places}) > 1 for ops in areas):
            return "the log has ops in one area that the dump has in two kernels"
        largest = max((len(kernel.ops) for kernel in places.values()), default=0)
        # If the log's own areas pass its limit, that limit was not in force for this cluster.
        if isinstance(limit, int) and max(map(len, areas), default=1) <= limit < largest:
            return f"the log's size limit is {limit}, but the dump has a kernel of {largest} ops"
    return None
