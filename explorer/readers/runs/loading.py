"""Reads whatever a user brings as one model: picks one run's files, and joins what they show."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from explorer.fusion.targets import DEFAULT_RELEASE, RELEASES
from explorer.graph import CompiledGraph, Graph, InputError, Model, Op
from explorer.graph.collector import collector_paused
from explorer.graph.graph import UniqueNames
from explorer.graph.progress import Progress, silent
from explorer.graph.records import Profile, Shows
from explorer.readers import limits
from explorer.readers.ir.dvm_dump import read_dvm_dump
from explorer.readers.kernel_json.composite import read_composite
from explorer.readers.kernel_json.tbe import is_tbe, read_tbe
from explorer.readers.log.debug_log import Log
from explorer.readers.log.listing import read_cluster
from explorer.readers.log.settings import logged_flags
from explorer.readers.outlines import loose_graph, profiled_graph, read_cluster_list
from explorer.readers.profiles.choice import TableFile, read_best_table
from explorer.readers.runs import evidence
from explorer.readers.runs.dump_series import Role, freshness, pass_of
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
from explorer.readers.runs.late_profile import with_profiled_names
from explorer.readers.runs.recordings import clusters_in, recorded_in_log, recorded_in_split_dump
from explorer.readers.runs.results import result_of
from explorer.readers.runs.run_files import RunFiles
from explorer.readers.runs.survey import EXPECTED, Found, Kind, Survey, survey
from explorer.readers.text import AnyPath

_LATE_NOTES = {
    True: "This is the second split, of dynamic-shape fusion. For the first, load the stage 3 dump.",
    False: "This dump is the input of a second split, which MindSpore runs only on GPU.",
}
"""The key says whether that split ran."""
_FUSION_OFF = "--opt_level=0"


@collector_paused()
def load(
    *paths: AnyPath, progress: Progress | None = None, every_pass: bool = False, rank: int | None = None
) -> Model:
    """Read a run's folder or archive, or any of its dumps, logs, kernel JSON and profiles.

    The graphs come from the best source present: `.ir` dumps, a GPU split dump, the log, a DVM dump, kernel
    JSON, a list of clusters, a profile. The other files add the target, the flags, the times and the
    compiler's own decisions, if they are of the same run. `every_pass` also keeps the dumps of the passes
    before the splitter. Of a distributed job, `rank` is read, or else the lowest.
    """
    with survey(paths, progress or silent) as found:
        model = _Loader(found, rank, progress or silent).model(paths[0], every_pass)
        recorded = {
            name: replace(split, file=found.as_given(split.file)) for name, split in model.recorded.items()
        }
        notes = tuple(map(found.as_given, model.notes))
        return replace(model, recorded=recorded, notes=notes, paths=tuple(map(str, paths)))


class _Loader:
    def __init__(self, found: Survey, rank: int | None, progress: Progress) -> None:
        self._found, self._progress = found, progress
        self._notes = _unreadable_notes(found)
        self._names = UniqueNames()
        self._files = RunFiles(found, rank, self._notes, progress)
        self._kernels: list[KernelFile] = []
        self._profile = self._read_profile()

    def model(self, path: AnyPath, every_pass: bool) -> Model:
        found, notes, dumps = self._found, self._notes, self._files.dumps
        front_end = FrontEnd(found.of_kind(Kind.DUMP), notes, self._progress)
        graphs = read_dumps(dumps, lambda: self._dvm_kernels, front_end, every_pass, notes, self._progress)
        source = self._files.main_dump if graphs else None
        records = self._files.split_records(source, graphs, self._names)
        if not graphs and records:
            graphs, source = _loose([node for node, _ in records]), self._files.newest(Kind.GPU_SPLIT)
        log = self._files.log_beside(source, graphs)
        if log and not graphs and (graphs := self._logged(log)):
            source = next(file for file, _ in self._files.logs if file.path == log.file)
        if not graphs:
            graphs, source = self._from_lesser_files()
            log = self._files.log_beside(source, graphs) if graphs and log else log
        if not graphs:
            raise _nothing_found(path, found, log)
        if sum(1 for compiled in graphs for _ in compiled.latest.leaves()) > limits.MODEL_OPS:
            raise InputError(f"the model has more ops than the limit of {limits.MODEL_OPS:,}", path)
        if source:
            self._files.check_lesser_files(source, graphs, log)

        clusters = clusters_in(graphs)
        recorded = recorded_in_split_dump(records, clusters) if records else {}
        if records and len(recorded) < len(clusters):
            notes.append(
                f"The GPU split dump has no record of {len(clusters) - len(recorded)} of the clusters."
            )
        recorded |= recorded_in_log(log, clusters, notes) if log else {}
        written = [] if self._kernels else readable_composites(found.of_kind(Kind.KERNEL))
        known = self._files.gather_evidence(
            graphs,
            log,
            certain="gpu" if records else common_target(self._kernels),
            likely=[[common_target(written[:1])], self._profile.targets if self._profile else ()],
        )
        capture = self._files.capture_record(known, source)
        known = evidence.of_capture(capture) + known if capture else known
        targets, releases = known.targets, known.releases
        is_dated = len(releases) < len(RELEASES)
        if self._files.is_late:
            notes.append(_LATE_NOTES[self._files.has_late_split or targets != ("cpu",)])
        if common_target(written[:1]) not in targets:  # the kernel JSON is left from a run on another device
            written = []
        model = Model(
            _model_name(Path(path)),
            tuple(map(self._as_shown, graphs)),
            target=targets[0] if len(targets) == 1 else None,
            flags=self._flags(graphs, log, targets[0]),
            release=releases[-1] if is_dated else None,
            possible_releases=releases if is_dated else (),
            candidates=tuple(
                sorted(known.candidates, key=lambda c: not is_dated and c[1] != DEFAULT_RELEASE)
            ),
            recorded=recorded,
            target_info=common_target_info(self._kernels or written[:1]),
            constants=constants_in(written),
            notes=(*notes, *known.notes),
            profile=self._profile if self._profile and self._profile.has_times else None,
            has_only_clusters=not dumps and not any(each.result for each in graphs),
            rank=self._files.rank,
            ranks=self._files.ranks,
        )
        return capture.applied_to(model) if capture else model

    def _flags(self, graphs: Sequence[CompiledGraph], log: Log | None, target: str) -> str | None:
        if log and log.flags is not None and not log.had_fusion_off:
            return logged_flags(log, target)
        roles = {role for _, role in self._files.dumps if role}
        is_unfused = roles == {Role.FINAL} and not any(each.clustered for each in graphs)
        return _FUSION_OFF if is_unfused or (log and log.had_fusion_off) else None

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

    def _from_lesser_files(self) -> tuple[tuple[CompiledGraph, ...], Found | None]:
        """Returns the graphs, and the file that they come from unless that is a profile."""
        if self._dvm_file and self._dvm_kernels:
            kernels = loose_graph(list(self._dvm_kernels.values()))
            return _as_result(self._dvm_file.path, "bodies", kernels), self._dvm_file
        self._kernels = read_kernel_files(self._found, self._progress)
        if self._kernels:
            return _kernel_graphs(self._kernels), max(self._found.of_kind(Kind.KERNEL), key=freshness)
        file = self._files.newest(Kind.CLUSTER_LIST)
        if file and (clusters := read_cluster_list(file.path, self._names, self._progress)):
            return _as_result(file.path, "clusters", loose_graph(clusters)), file
        if self._profile:
            return _as_result(Path(self._profile.file), "names", profiled_graph(self._profile)), None
        return (), None

    @cached_property
    def _dvm_file(self) -> Found | None:
        return self._files.newest(Kind.DVM_KERNELS)

    @cached_property
    def _dvm_kernels(self) -> Mapping[str, Op]:
        kernels = read_dvm_dump(self._dvm_file.path, self._progress) if self._dvm_file else ()
        return {kernel.name: kernel for kernel in kernels}

    def _read_profile(self) -> Profile | None:
        if not (files := self._found.of_kind(Kind.PROFILE)):
            return None
        tables = [TableFile(file.path, file.is_named, file.modified) for file in files]
        try:
            profile = read_best_table(tables, self._files.rank, self._notes, self._progress)
        except InputError as error:
            if any(file.is_named for file in files) or len(self._found.files) == len(files):
                raise
            self._notes.append(f"Skipped {error}")
            return None
        return replace(profile, file=self._found.as_given(profile.file))

    def _as_shown(self, graph: CompiledGraph) -> CompiledGraph:
        """Returns the graph with the paths that the user gave, and with the profile's kernel names."""
        dumps = tuple(dump._replace(file=self._found.as_given(dump.file)) for dump in graph.dumps)
        if graph.result is None:
            return replace(graph, dumps=dumps)
        result = replace(graph.result, file=self._found.as_given(graph.result.file))
        return with_profiled_names(replace(graph, result=result, dumps=dumps), self._profile)


def _as_result(file: Path, shows: Shows, graph: Graph) -> tuple[CompiledGraph, ...]:
    return (CompiledGraph(clustered=graph, result=result_of(file, shows, graph, graph)),)


def _unreadable_notes(found: Survey) -> list[str]:
    """A damaged dump that we would have used is an error, since a graph would be missing."""
    for error in found.unreadable:
        if (made_by := pass_of(Path(error.file or ""))) and made_by.is_splitter_input:
            raise error
    return [f"Skipped {error}" for error in found.unreadable[:10]]


def _loose(clusters: Sequence[Op]) -> tuple[CompiledGraph, ...]:
    """Returns a graph of clusters whose surroundings are not known."""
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
    if log and log.had_fusion_off:
        return InputError("this run had fusion off, so its log shows no cluster and no kernel", log.file)
    if log:
        cause = "the log shows no cluster; add this run's dump, or log with RUNTIME_FRAMEWORK at level 0"
        return InputError(cause, log.file)
    if found.of_kind(Kind.CAPTURE):
        return InputError("the capture has no dump here; give its whole folder", path)
    return InputError(f"nothing about fusion is here: expected {EXPECTED}", path)


def _model_name(path: Path) -> str:
    suffixes = r"(\.(ir|log|info|json|txt|csv|zip|tgz|tar))?(\.(gz|xz|bz2))?$"
    return re.sub(suffixes, "", path.resolve().name) or "model"
