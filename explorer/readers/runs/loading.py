"""Whatever a user brings, as one model."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from explorer.graph import CompiledGraph, Graph, InputError, Model, Op
from explorer.graph.collector import collector_paused
from explorer.graph.graph import UniqueNames
from explorer.graph.progress import Progress, silent
from explorer.graph.records import Profile, Shows
from explorer.readers import limits
from explorer.readers.ir.dvm_dump import read_dvm_dump
from explorer.readers.kernel_json.composite import read_composite
from explorer.readers.kernel_json.gpu_dump import read_split_dump
from explorer.readers.kernel_json.tbe import is_tbe, read_tbe
from explorer.readers.log.debug_log import Log
from explorer.readers.log.listing import read_cluster
from explorer.readers.log.settings import logged_flags, logged_target
from explorer.readers.outlines import loose_graph, profiled_graph, read_cluster_list
from explorer.readers.profiles.profile import read_profile
from explorer.readers.runs import release_signs
from explorer.readers.runs.dump_series import choose_dumps, freshness, is_late_input, pass_of
from explorer.readers.runs.dumps import read_dumps
from explorer.readers.runs.front_end import FrontEnd
from explorer.readers.runs.kernel_files import (
    KernelFile,
    common_target,
    common_target_info,
    constants_in,
    read_kernel_files,
    readable_composites,
)
from explorer.readers.runs.recordings import choose_log, logs_in, recorded_in_log, recorded_in_split_dump
from explorer.readers.runs.results import result_of
from explorer.readers.runs.survey import EXPECTED, Kind, Survey, survey
from explorer.readers.stored.capture_record import CaptureRecord
from explorer.readers.text import AnyPath

_LATE_NOTES = {
    True: "This is the second split, of dynamic-shape fusion. For the first, load the stage 3 dump.",
    False: "This dump is the input of a second split, which MindSpore runs only on GPU.",
}
"""By whether that split ran."""


@collector_paused()
def load(*paths: AnyPath, progress: Progress | None = None, every_pass: bool = False) -> Model:
    """Read a run's folder or archive, or any of its dumps, logs, kernel JSON and profiles.

    The graphs come from the best source present: `.ir` dumps, a GPU split dump, the log, a DVM dump, kernel
    JSON, a list of clusters, a profile. The other files add the target, the flags, the times and the
    compiler's own decisions. `every_pass` also keeps the dumps of the passes before the splitter.
    """
    with survey(paths, progress or silent) as found:
        model = _Loader(found, progress or silent).model(paths[0], every_pass)
        recorded = {
            name: replace(split, file=found.as_given(split.file)) for name, split in model.recorded.items()
        }
        return replace(model, recorded=recorded, notes=tuple(map(found.as_given, model.notes)))


class _Loader:
    def __init__(self, found: Survey, progress: Progress) -> None:
        self._found, self._progress = found, progress
        self._notes = _unreadable_notes(found)
        self._names = UniqueNames()
        self._profile = self._read_profile()
        self._kernels: list[KernelFile] = []

    def model(self, path: AnyPath, every_pass: bool) -> Model:
        found, notes = self._found, self._notes
        logs = logs_in(found.of_kind(Kind.LOG), self._progress)
        has_late_split = any(log.has_late_split for log in logs)
        dumps = choose_dumps(found.of_kind(Kind.DUMP), has_late_split, notes)
        split_dumps = found.of_kind(Kind.GPU_SPLIT)
        is_late = (
            any(is_late_input(each.found) for each in dumps) if dumps else has_late_split and not split_dumps
        )
        front_end = FrontEnd(found.of_kind(Kind.DUMP), notes, self._progress)
        graphs = read_dumps(dumps, lambda: self._dvm_kernels, front_end, every_pass, notes, self._progress)
        records = [
            record
            for each in ([] if is_late else split_dumps)  # only the first split writes them
            for record in read_split_dump(each.path, self._names, self._progress)
        ]
        graphs = graphs or _loose([node for node, _ in records])
        log = choose_log([log.of_stage(is_late) for log in logs], _clusters(graphs), notes)
        graphs = graphs or self._logged(log) or self._from_lesser_files()
        if not graphs:
            raise _nothing_found(path, found, log)
        if sum(1 for compiled in graphs for _ in compiled.latest.leaves()) > limits.MODEL_OPS:
            raise InputError(f"the model has more ops than the limit of {limits.MODEL_OPS:,}", path)

        clusters = _clusters(graphs)
        recorded = recorded_in_split_dump(records, clusters, notes) if records else {}
        recorded |= recorded_in_log(log, clusters, notes) if log else {}
        written = [] if self._kernels else readable_composites(found.of_kind(Kind.KERNEL))
        kernels = self._kernels or written[:1]
        target = (log and logged_target(log)) or ("gpu" if records else common_target(kernels))
        target = target or self._target_of_results(graphs)
        if is_late:
            target = target if target == "cpu" else "gpu-dynamic"
            notes.append(_LATE_NOTES[has_late_split or target != "cpu"])
        record = next((CaptureRecord.read(each.path) for each in found.of_kind(Kind.CAPTURE)), None)
        dating = release_signs.of_version(record.mindspore if record else None)
        if not dating.release:
            passes = {pass_of(each.path) for each in found.of_kind(Kind.DUMP)}
            dating = release_signs.of_files(log, [each for each in passes if each])
        model = Model(
            _model_name(Path(path)),
            tuple(map(self._as_shown, graphs)),
            target=target,
            flags=logged_flags(log, target) if log else None,
            release=dating.release,
            possible_releases=dating.releases,
            recorded=recorded,
            target_info=common_target_info(kernels),
            constants=constants_in(written),
            notes=(*notes, *filter(None, [dating.note])),
            profile=self._profile,
            has_only_clusters=not dumps and not any(each.result for each in graphs),
        )
        return record.applied_to(model) if record else model

    def _logged(self, log: Log | None) -> tuple[CompiledGraph, ...]:
        if log is None:
            return ()
        try:
            clusters = [read_cluster(cluster, log.file, self._names) for cluster in log.clusters]
        except InputError:
            if self._dvm_kernels:
                return ()
            raise
        if any(op.output.is_dynamic for node in clusters if node.body for op in node.body.ops):
            self._notes.append("A log does not say which unknown dimensions are equal; add the run's dump.")
        return _loose(clusters)

    def _from_lesser_files(self) -> tuple[CompiledGraph, ...]:
        if self._dvm_kernels:
            return _as_result(self._dvm_file, "bodies", loose_graph(list(self._dvm_kernels.values())))
        self._kernels = read_kernel_files(self._found, self._progress)
        if self._kernels:
            return _kernel_graphs(self._kernels)
        file = self._newest(Kind.CLUSTER_LIST)
        if file and (clusters := read_cluster_list(file, self._names, self._progress)):
            return _as_result(file, "clusters", loose_graph(clusters))
        if self._profile:
            return _as_result(Path(self._profile.file), "names", profiled_graph(self._profile))
        return ()

    @cached_property
    def _dvm_file(self) -> Path | None:
        return self._newest(Kind.DVM_KERNELS)

    @cached_property
    def _dvm_kernels(self) -> Mapping[str, Op]:
        kernels = read_dvm_dump(self._dvm_file, self._progress) if self._dvm_file else ()
        return {kernel.name: kernel for kernel in kernels}

    def _newest(self, kind: Kind) -> Path | None:
        """Each process writes a file of its own."""
        if not (files := self._found.of_kind(kind)):
            return None
        newest = max(files, key=freshness).path
        if len(files) > 1:
            self._notes.append(f"Of {len(files)} files from different processes, {newest} is used.")
        return newest

    def _read_profile(self) -> Profile | None:
        """One run's times can stand in several tables, so they are never added up."""
        if not (files := self._found.of_kind(Kind.PROFILE)):
            return None
        best = max(files, key=lambda f: (f.is_named, "kernel_details" in f.path.name, freshness(f)))
        if len(files) > 1:
            self._notes.append(f"Of {len(files)} profiles, {best.path} is used.")
        try:
            profile = read_profile(best.path, self._progress)
        except InputError as error:
            if best.is_named or len(self._found.files) == len(files):
                raise
            self._notes.append(f"Skipped {error}")
            return None
        return replace(profile, file=self._found.as_given(profile.file))

    def _as_shown(self, graph: CompiledGraph) -> CompiledGraph:
        """With the paths that the user gave, and the kernels' names as the profile has them."""
        dumps = tuple(dump._replace(file=self._found.as_given(dump.file)) for dump in graph.dumps)
        if graph.result is None:
            return replace(graph, dumps=dumps)
        result = replace(graph.result, file=self._found.as_given(graph.result.file))
        if self._profile and result.shows in ("split", "graph", "labels"):
            result = result.renamed(timing.name for timing in self._profile.timings)
        return replace(graph, result=result, dumps=dumps)

    def _target_of_results(self, graphs: Sequence[CompiledGraph]) -> str | None:
        if self._found.of_kind(Kind.DVM_KERNELS):
            return "ascend-dvm"
        marked = (*(each.result for each in graphs), self._profile)
        return next((each.target for each in marked if each and each.target), None)


def _as_result(file: Path | None, shows: Shows, graph: Graph) -> tuple[CompiledGraph, ...]:
    return (CompiledGraph(clustered=graph, result=result_of(Path(file or ""), shows, graph, graph)),)


def _unreadable_notes(found: Survey) -> list[str]:
    """A damaged dump that we would have used is an error, since a graph would be missing."""
    for error in found.unreadable:
        if (made_by := pass_of(Path(error.file or ""))) and made_by.is_splitter_input:
            raise error
    return [f"Skipped {error}" for error in found.unreadable[:10]]


def _clusters(graphs: Sequence[CompiledGraph]) -> list[Op]:
    """Those that entered the real splitter, as a log names them."""
    inputs = (each.clustered for each in graphs if not each.result or each.result.shows == "split")
    return [node for graph in inputs if graph for node in graph.fused_nodes]


def _loose(clusters: Sequence[Op]) -> tuple[CompiledGraph, ...]:
    """Clusters whose surroundings are not known."""
    return Model.of_clusters("clusters", clusters).graphs if clusters else ()


def _kernel_graphs(kernels: Sequence[KernelFile]) -> tuple[CompiledGraph, ...]:
    names = UniqueNames()
    composites = [read_composite(obj, path, names=names) for path, obj, _ in kernels if not is_tbe(obj)]
    requests = [read_tbe(obj, path) for path, obj, _ in kernels if is_tbe(obj)]
    renamed = [
        replace(g, ops=tuple(replace(op, name=names.claim(op.name)) for op in g.ops)) for g in requests
    ]
    return (*_loose(composites), *(CompiledGraph(unfused=graph) for graph in renamed))


def _nothing_found(path: AnyPath, found: Survey, log: Log | None) -> InputError:
    if found.unusable:  # a dump tells more than a checkpoint beside it
        return max(found.unusable, key=lambda error: str(error.file).endswith((".ir", ".dat")))
    if found.unreadable:
        return found.unreadable[0]
    if log:
        cause = "the log shows no cluster; add this run's dump, or log with RUNTIME_FRAMEWORK at level 0"
        return InputError(cause, log.file)
    if found.of_kind(Kind.CAPTURE):
        return InputError("the capture has no dump here; give its whole folder", path)
    return InputError(f"nothing about fusion is here: expected {EXPECTED}", path)


def _model_name(path: Path) -> str:
    suffixes = r"(\.(ir|log|info|json|txt|csv|zip|tgz|tar))?(\.(gz|xz|bz2))?$"
    return re.sub(suffixes, "", path.resolve().name) or "model"
