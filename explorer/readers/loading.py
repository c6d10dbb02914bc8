"""Whatever a user brings, as one model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from explorer.graph import CompiledGraph, InputError, Model, Op
from explorer.graph.collector import collector_paused
from explorer.graph.graph import UniqueNames
from explorer.graph.progress import Progress, silent
from explorer.readers import limits
from explorer.readers.capture_record import CaptureRecord
from explorer.readers.composite import read_composite
from explorer.readers.debug_log import Log, read_logs
from explorer.readers.dump_series import choose_dumps, is_late_input, pass_of, read_dumps
from explorer.readers.gpu_dump import read_split_dump
from explorer.readers.kernel_files import (
    KernelFile,
    common_target,
    common_target_info,
    constants_in,
    read_kernel_files,
    readable_composites,
)
from explorer.readers.log_listing import read_cluster
from explorer.readers.log_settings import logged_flags, logged_release, logged_target
from explorer.readers.recordings import best_log, recorded_in_log, recorded_in_split_dump
from explorer.readers.survey import EXPECTED, Found, Kind, Survey, survey
from explorer.readers.tbe import is_tbe, read_tbe
from explorer.readers.text import AnyPath

_LATE_NOTES = {
    True: "This is the second split, of dynamic-shape fusion. For the first, load the stage 3 dump.",
    False: "This dump is the input of a second split, which MindSpore runs only on GPU.",
}
"""By whether that split ran."""


@collector_paused()
def load(*paths: AnyPath, progress: Progress | None = None) -> Model:
    """Read a run's folder, or any of its dumps, logs and kernel JSON.

    The graphs come from the best source present: `.ir` dumps, else a GPU split dump, else the log, else
    kernel JSON. The other files add the target, the flags and the compiler's own decisions.
    """
    progress = progress or silent
    found = survey(paths, progress)
    notes = _unreadable_notes(found)
    logs = _read_logs(found.of_kind(Kind.LOG), progress)
    has_late_split = any(log.has_late_split for log in logs)
    dumps = choose_dumps(found.of_kind(Kind.DUMP), has_late_split, notes)
    is_late = (
        any(map(is_late_input, dumps)) if dumps else has_late_split and not found.of_kind(Kind.GPU_SPLIT)
    )
    graphs = read_dumps(dumps, notes, progress)
    names = UniqueNames()
    split_dumps = [] if is_late else found.of_kind(Kind.GPU_SPLIT)  # only the first split writes them
    records = [record for each in split_dumps for record in read_split_dump(each.path, names, progress)]
    if not graphs:
        graphs = _loose([node for node, _ in records])
    log = _choose_log([log.of_stage(is_late) for log in logs], _clusters(graphs), notes)
    if log and not graphs:
        graphs = _loose([read_cluster(cluster, log.file, names) for cluster in log.clusters])
        if any(op.output.is_dynamic for node in _clusters(graphs) if node.body for op in node.body.ops):
            notes.append("A log does not say which unknown dimensions are equal; add the run's dump.")

    written = readable_composites(found.of_kind(Kind.KERNEL)) if graphs else []
    if graphs:
        kernels = written[:1]
    else:
        kernels = _all_kernels(found, progress)
        graphs = _kernel_graphs(kernels)
    if not graphs:
        raise _nothing_found(paths[0], found, log)
    if sum(1 for compiled in graphs for _ in compiled.latest.leaves()) > limits.MODEL_OPS:
        raise InputError(f"the model has more ops than the limit of {limits.MODEL_OPS:,}", paths[0])

    clusters = _clusters(graphs)
    recorded = recorded_in_split_dump(records, clusters, notes) if records else {}
    if log:
        recorded |= recorded_in_log(log, clusters, notes)
    target = (log and logged_target(log)) or ("gpu" if records else common_target(kernels))
    if is_late:
        target = target if target == "cpu" else "gpu-dynamic"
        notes.append(_LATE_NOTES[has_late_split or target != "cpu"])
    model = Model(
        _model_name(Path(paths[0])),
        graphs,
        target=target,
        flags=logged_flags(log, target) if log else None,
        release=logged_release(log) if log else None,
        recorded=recorded,
        target_info=common_target_info(kernels),
        constants=constants_in(written),
        notes=tuple(notes),
    )
    for each in found.of_kind(Kind.CAPTURE)[:1]:
        model = CaptureRecord.read(each.path).applied_to(model)
    return model


def _unreadable_notes(found: Survey) -> list[str]:
    """A damaged dump that we would have used is an error, since a graph would be missing."""
    for error in found.unreadable:
        if (made_by := pass_of(Path(error.file or ""))) and made_by.is_splitter_input:
            raise error
    return [f"Skipped {error}" for error in found.unreadable[:10]]


def _read_logs(files: Sequence[Found], progress: Progress) -> list[Log]:
    logs = []
    for found in files:
        processes = read_logs(found.path, progress)
        if found.is_named and not processes:
            hint = 'A log needs MS_SUBMODULE_LOG_v="{RUNTIME_FRAMEWORK:0,ME:1}" and fusion switched on'
            raise InputError(f"nothing about fusion is in it: expected {EXPECTED}. {hint}", found.path)
        logs += processes
    return logs


def _choose_log(logs: Sequence[Log], clusters: Sequence[Op], notes: list[str]) -> Log | None:
    if not logs:
        return None
    log = best_log(logs, clusters)
    log.check_complete()
    if (count := sum(bool(each.clusters) for each in logs)) > 1:
        notes.append(
            f"{count} processes logged splits; the one at {log.file}:{log.clusters[0].line} is used."
        )
    if log.flags_changed:
        notes.append("The flags changed during the run; those of the first split are used.")
    if len({cluster.uses_python_splitter for cluster in log.clusters}) > 1:
        notes.append("This run split its static clusters as target gpu, and its dynamic ones as gpu-dynamic.")
    return log


def _clusters(graphs: Sequence[CompiledGraph]) -> list[Op]:
    return [node for compiled in graphs if compiled.clustered for node in compiled.clustered.fused_nodes]


def _loose(clusters: Sequence[Op]) -> tuple[CompiledGraph, ...]:
    """Clusters whose surroundings are not known."""
    return Model.of_clusters("clusters", clusters).graphs if clusters else ()


def _all_kernels(found: Survey, progress: Progress) -> list[KernelFile]:
    if found.unreadable:
        raise found.unreadable[0]
    return read_kernel_files(found.of_kind(Kind.KERNEL), progress)


def _kernel_graphs(kernels: Sequence[KernelFile]) -> tuple[CompiledGraph, ...]:
    names = UniqueNames()
    composites = [read_composite(obj, path, names=names) for path, obj in kernels if not is_tbe(obj)]
    requests = [read_tbe(obj, path) for path, obj in kernels if is_tbe(obj)]
    renamed = [
        replace(g, ops=tuple(replace(op, name=names.claim(op.name)) for op in g.ops)) for g in requests
    ]
    return (*_loose(composites), *(CompiledGraph(unfused=graph) for graph in renamed))


def _nothing_found(path: AnyPath, found: Survey, log: Log | None) -> InputError:
    if log:
        cause = "the log shows no cluster; add this run's dump, or log with RUNTIME_FRAMEWORK at level 0"
        return InputError(cause, log.file)
    if found.of_kind(Kind.CAPTURE):
        return InputError("the capture has no dump here; give its whole folder", path)
    return InputError(f"nothing about fusion is here: expected {EXPECTED}", path)


def _model_name(path: Path) -> str:
    name = path.resolve().name
    for suffix in (".gz", ".ir", ".log", ".info", ".json", ".txt"):
        name = name.removesuffix(suffix)
    return name or "model"
