"""Picks the log that belongs to the dumps, among all the runs and processes that logged something."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from itertools import groupby

from explorer.graph import CompiledGraph, Help, InputError
from explorer.graph.progress import Progress
from explorer.readers.log.debug_log import Log, read_logs
from explorer.readers.log.settings import logged_targets
from explorer.readers.runs import evidence
from explorer.readers.runs.belonging import Contents, MixedRunsError, is_older
from explorer.readers.runs.dump_series import Pass
from explorer.readers.runs.ranks import rank_of
from explorer.readers.runs.recordings import clusters_in, paired
from explorer.readers.runs.survey import EXPECTED, Found

_FUSION_OFF = "that run had fusion off"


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
    if clusters_in(graphs):
        return _other_clusters(log, graphs)
    if (targets := logged_targets(log)) and set(targets).isdisjoint(evidence.marked_targets(marks)):
        return "they are of different targets"
    return misfit_to_contents(log, Contents.of_graphs(graphs, is_whole=True))


def misfit_to_contents(log: Log, contents: Contents) -> str | None:
    """The log may hold further graphs, so it is enough that one of its graphs fits."""
    graphs = (list(clusters) for _, clusters in groupby(log.clusters, lambda cluster: cluster.graph))
    causes = [Contents.of_log(clusters).difference_from(contents) for clusters in graphs]
    return causes[0] if causes and all(causes) else None


def _other_passes(log: Log, names: Collection[tuple[int | None, Pass]]) -> str | None:
    """A dump's name starts with the number of passes that ran before it, and the log lists those passes."""
    ran = [Pass.named(name) for name in log.passes]
    starts = [number for number, each in enumerate(ran) if each and each[:2] == (0, 0)]
    first_graph = ran[: starts[1] if len(starts) > 1 else None] if starts[:1] == [0] else []
    differ = any(
        serial is not None and serial < len(first_graph) and first_graph[serial] != made_by
        for serial, made_by in names
    )
    return "different passes ran in them" if differ else None


def _other_clusters(log: Log, graphs: Sequence[CompiledGraph]) -> str | None:
    """The log may hold further graphs, and it may lack some, but it must not have other clusters instead."""
    clusters = clusters_in(graphs)
    pairs = paired(log, clusters)
    if not log.clusters:  # it was written at a level that does not show them
        return None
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
