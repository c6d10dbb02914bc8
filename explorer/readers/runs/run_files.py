"""Decides which of the files that were found belong to one run, and gathers the evidence in them."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property

from explorer.fusion.targets import TARGETS
from explorer.graph import CompiledGraph, Model, Op, RecordedSplit
from explorer.graph.graph import UniqueNames
from explorer.graph.progress import Progress
from explorer.readers.ir.dvm_dump import read_dvm_dump
from explorer.readers.kernel_json.composite import read_composite
from explorer.readers.kernel_json.gpu_dump import read_split_dump
from explorer.readers.log.debug_log import Log
from explorer.readers.outlines import read_cluster_list
from explorer.readers.runs import evidence
from explorer.readers.runs.belonging import TOLERANCE, Contents, MixedRunsError
from explorer.readers.runs.dump_series import (
    Chosen,
    Pass,
    Role,
    choose_dumps,
    freshness,
    is_late_input,
    pass_of,
    serial_of,
)
from explorer.readers.runs.evidence import Evidence
from explorer.readers.runs.fingerprints import read_fingerprint
from explorer.readers.runs.kernel_files import (
    readable_composites,
)
from explorer.readers.runs.log_choice import (
    choose_log,
    logs_in,
    misfit_to_contents,
    misfit_to_dumps,
    rank_of_log,
)
from explorer.readers.runs.ranks import choose_rank, rank_note, rank_of, ranks_of_dumps
from explorer.readers.runs.recordings import clusters_in, recorded_in_split_dump
from explorer.readers.runs.reused_folders import dumps_of_one_run
from explorer.readers.runs.survey import Found, Kind, Survey
from explorer.readers.stored.capture_record import CaptureRecord

_KERNEL_TOLERANCE = 0.5
"""Kernel JSON is written after the last pass, and a single kernel has few ops."""
_PROCESS_FILE = re.compile(r"(?:dvm_kernel_|graph_kernel_cluster_|graph_kernel_split_mode\.)(\d+)\.txt")
"""MindSpore puts the id of the process into these names."""


class RunFiles:
    """The files of one rank of one run. Those of others are taken out of `found`, and named in `notes`."""

    def __init__(self, found: Survey, rank: int | None, notes: list[str], progress: Progress) -> None:
        self._found, self._notes, self._progress = found, notes, progress
        self._fingerprint = cache(read_fingerprint)
        self.logs, self.rank, self.ranks = self._keep_one_rank(rank)
        self.has_late_split = any(log.has_late_split for _, log in self.logs)
        self.dumps = self._keep_one_run()

    def _keep_one_rank(
        self, asked: int | None
    ) -> tuple[list[tuple[Found, Log]], int | None, tuple[int, ...]]:
        """Returns the rank's logs, the rank, and all the ranks that there are."""
        found = self._found
        ranks = ranks_of_dumps(found.files)
        rank = choose_rank(ranks, asked) if ranks else None
        files = [
            each for each in found.of_kind(Kind.LOG) if rank is None or rank_of(each.path) in (None, rank)
        ]
        logs = [(file, log) for file, each in logs_in(files, self._progress).items() for log in each]
        if not ranks:
            ranks = sorted(
                {each for _, log in logs if log.clusters and (each := rank_of_log(log)) is not None}
            )
            rank = choose_rank(ranks, asked)
        if rank is None:
            return logs, None, ()
        aside = [each for each in found.files if rank_of(each.path) not in (None, rank)]
        found.files = [each for each in found.files if rank_of(each.path) in (None, rank)]
        if len(ranks) > 1:
            self._notes.append(rank_note(rank, ranks))
        elif aside:
            more = f" and {len(aside) - 1:,} more" if len(aside) > 1 else ""
            self._notes.append(f"Set aside {aside[0].path.name}{more}: the dumps are those of rank {rank}.")
        return [pair for pair in logs if rank_of_log(pair[1]) in (None, rank)], rank, tuple(ranks)

    def _keep_one_run(self) -> list[Chosen]:
        """Returns the dumps to read."""
        found, dumps = self._found, self._found.of_kind(Kind.DUMP)
        chosen = choose_dumps(dumps, self.has_late_split)
        needed = (each.found for each in chosen if each.role is not Role.BETWEEN or each.found.is_named)
        kept = set(dumps_of_one_run(dumps, needed, self._fingerprint, self._notes))
        if len(kept) == len(dumps):
            return chosen
        found.files = [each for each in found.files if each.kind is not Kind.DUMP or each in kept]
        return choose_dumps(found.of_kind(Kind.DUMP), self.has_late_split)

    @cached_property
    def is_late(self) -> bool:
        """Whether the model is that of the second split, which stage 6 runs for dynamic shapes."""
        if self.dumps:
            return any(is_late_input(each.found) for each in self.dumps)
        return self.has_late_split and not self._found.of_kind(Kind.GPU_SPLIT)

    @property
    def main_dump(self) -> Found:
        """The dump that stands for them all in messages."""
        return min(self.dumps, key=lambda each: (not each.found.is_named, each.role is not Role.INPUT)).found

    @cached_property
    def _dump_names(self) -> set[tuple[int | None, Pass]]:
        return {
            (serial_of(found.path), each)
            for found in self._found.of_kind(Kind.DUMP)
            if (each := pass_of(found.path))
        }

    @cached_property
    def _marks(self) -> frozenset[str]:
        read = (found for found, role in self.dumps if role is not Role.BETWEEN)
        return frozenset().union(*(self._fingerprint(found).marks for found in read))

    def split_records(
        self, source: Found | None, graphs: Sequence[CompiledGraph], names: UniqueNames
    ) -> list[tuple[Op, RecordedSplit]]:
        """Returns the clusters in the GPU split dump, which only the first split writes."""
        if self.is_late or not (file := self.newest(Kind.GPU_SPLIT)):
            return []
        records = list(read_split_dump(file.path, names, self._progress))
        if source is None:
            return records
        if clusters := clusters_in(graphs):
            is_own = 2 * len(recorded_in_split_dump(records, clusters)) >= min(len(clusters), len(records))
            cause = None if is_own else "their clusters differ"
        else:
            own = Contents.of_graphs(
                Model.of_clusters("", [node for node, _ in records]).graphs, is_whole=False
            )
            cause = own.difference_from(Contents.of_graphs(graphs, is_whole=True))
        return records if self._keeps(file, source, cause) else []

    def log_beside(self, source: Found | None, graphs: Sequence[CompiledGraph]) -> Log | None:
        """Returns the log of the run that wrote `source`, the file that the graphs come from."""

        def misfit(log: Log) -> str | None:
            if source is None:
                return None
            if source.kind is Kind.DUMP:
                return misfit_to_dumps(log, graphs, self._dump_names, self._marks)
            contents = Contents.of_graphs(graphs, is_whole=False)
            return _other_process(source, log.process) or misfit_to_contents(log, contents)

        logs = [(file, log.of_stage(self.is_late)) for file, log in self.logs]
        return choose_log(logs, misfit, source, self._notes)

    def check_lesser_files(self, source: Found, graphs: Sequence[CompiledGraph], log: Log | None) -> None:
        """Refuses a file of another run that the user named, although nothing would be taken from it."""
        readers: Mapping[Kind, Callable[[Found], Contents]] = {
            Kind.DVM_KERNELS: lambda file: Contents.of_kernels(read_dvm_dump(file.path, self._progress)),
            Kind.CLUSTER_LIST: lambda file: Contents.of_cluster_list(
                read_cluster_list(file.path, UniqueNames(), self._progress)
            ),
            Kind.KERNEL: lambda file: Contents.of_kernels(
                [
                    read_composite(obj, path, names=UniqueNames())
                    for path, obj, _ in readable_composites([file])
                ]
            ),
        }
        named = [
            f for f in self._found.files if f.is_named and f.kind in readers and f.kind is not source.kind
        ]
        own = Contents.of_graphs(graphs, is_whole=source.kind is Kind.DUMP) if named else Contents()
        for file in named:
            contents = readers[file.kind](file)
            cause = _other_process(file, _process_of(source), log.process if log else None)
            self._keeps(
                file,
                source,
                cause
                or contents.difference_from(
                    own, _KERNEL_TOLERANCE if file.kind is Kind.KERNEL else TOLERANCE
                ),
            )

    def _keeps(self, file: Found, source: Found, cause: str | None) -> bool:
        """`cause` says why the file is of another run. That is an error if the user named the file."""
        if cause and file.is_named:
            raise MixedRunsError(file.path, source.path, cause)
        if cause:
            self._notes.append(f"Set aside {file.path}, which is not of this run: {cause}.")
        return not cause

    def gather_evidence(
        self,
        graphs: Sequence[CompiledGraph],
        log: Log | None,
        certain: str | None,
        likely: Sequence[Sequence[str | None]],
    ) -> Evidence:
        """Joins what all files of the run show of its target and release.

        `certain` is the target that the graphs' own file names. `likely` has the targets that fit each
        file beside it, such as kernel JSON, which may be left from another run.
        """
        known = evidence.of_log(log) if log else Evidence()
        known += evidence.of_targets([certain])
        known += evidence.of_targets([each.result.target for each in graphs if each.result])
        for targets in likely:
            known += evidence.of_targets(targets, is_certain=False)
        if self._found.of_kind(Kind.DVM_KERNELS):
            known += evidence.of_targets(["ascend-dvm"], is_certain=not self.dumps)
        if not self.dumps:
            return known
        known += evidence.of_release_marks(self._marks)
        if self.is_late:
            known += evidence.of_dump_names([(None, made_by) for _, made_by in self._dump_names])
            known += evidence.of_targets(["cpu", "gpu-dynamic"])
            return known + evidence.of_targets(["gpu-dynamic"], is_certain=False)
        known += evidence.of_dump_names(self._dump_names)
        known += evidence.of_targets(evidence.marked_targets(self._marks), is_certain=False)
        known += evidence.of_targets(TARGETS.keys() - {"gpu-dynamic"}, is_certain=False)
        inputs = [each.clustered for each in graphs if each.clustered and clusters_in([each])]
        return known + evidence.of_clusters(inputs, known) if inputs else known

    def capture_record(self, known: Evidence, source: Found | None) -> CaptureRecord | None:
        """A record is trusted where it lies above the run's files. Elsewhere it must agree with them."""
        if not (file := max(self._found.of_kind(Kind.CAPTURE), key=freshness, default=None)):
            return None
        record = CaptureRecord.read(file.path)
        if source and (file.is_named or not source.path.is_relative_to(file.path.parent)):
            cause = evidence.of_capture(record).contradicts(known)
            return record if self._keeps(file, source, cause) else None
        return record

    def newest(self, kind: Kind) -> Found | None:
        """Each process writes a file of its own. That of a process in the logs wins over a newer one."""
        if not (files := self._found.of_kind(kind)):
            return None
        logged = {log.process for _, log in self.logs}
        best = max(files, key=lambda file: (file.is_named, _process_of(file) in logged, file.modified))
        if len(files) > 1:
            self._notes.append(f"Of {len(files)} files from different processes, {best.path} is used.")
        return best


def _process_of(file: Found) -> int | None:
    return int(named[1][:18]) if (named := _PROCESS_FILE.match(file.path.name)) else None


def _other_process(file: Found, *others: int | None) -> str | None:
    is_other = _process_of(file) is not None and not {*others} <= {None, _process_of(file)}
    return "different processes wrote them" if is_other else None
