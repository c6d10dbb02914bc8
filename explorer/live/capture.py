"""Runs a user's job with MindSpore's dumps and log switched on, and loads what it leaves."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from explorer.fusion.flags import require_flag_string
from explorer.fusion.reason import counted
from explorer.graph import ExplorerError, InputError, Model
from explorer.graph.errors import is_whole, look_up, require_writable_folder, user_path
from explorer.graph.progress import Progress, silent
from explorer.live.following import Followed, Following, OtherMindSporeError
from explorer.live.graphs_met import nothing_compiled
from explorer.live.installation import Installation
from explorer.live.job import Command, CompileCall, Job
from explorer.live.recorder import DUMPS
from explorer.live.running import (
    DEFAULT_TIMEOUT,
    FLAGS_VARIABLE,
    Ending,
    exchange_folder,
    require_time_limit,
    run_job,
)
from explorer.live.stand_ins import DEVICES, needs_stand_ins, stand_in_environment
from explorer.readers.runs.dump_series import LAST_BEFORE_THE_SPLITTER
from explorer.readers.runs.loading import load
from explorer.readers.stored.capture_record import NOTE_BREAK, CaptureRecord
from explorer.readers.text import AnyPath

Rank = int | Literal["all"] | None

_KEPT_DUMPS = (
    "validate",  # the front end's last graph, which still has each op's true source line
    "stage0_preprocess",
    *LAST_BEFORE_THE_SPLITTER,
    "graph_kernel_splitter",
    "parallel_fusion",
    "stage6_build_0",  # the last before AKG builds the kernels
    "postprocess_7_",  # add_attr, the last with AKG
    "convert_call_to_prim",
)
_FOLDERS_OF_EACH_PROCESS = {"MS_DEV_SAVE_GRAPHS_PATH": DUMPS, "MS_COMPILER_CACHE_PATH": ""}
_LISTED_GRAPHS = 6


@dataclass(frozen=True)
class Captured:
    model: Model
    builds: bool | None
    """Whether the real back end generated the code of the kernels. None if it was not asked to."""
    failure: str | None
    """How the job ended after the split, if it ended badly."""
    step: CompileCall | None = None
    """The compile that makes the job's step. `Job.step` takes it, so that later runs time the same graph."""
    graphs_met: Sequence[dict[str, Any]] = ()
    """The name and size of each graph that the job compiled, and whether it is in the model."""
    ranks: dict[int, Model] = field(default_factory=dict)
    """The model of each captured rank of a distributed job. `model` is that of the lowest."""


def capture(
    script: Command | Job,
    args: Sequence[str] = (),
    *,
    python: AnyPath | None = None,
    out: AnyPath | None = None,
    flags: str | None = None,
    device: str | None = None,
    rank: Rank = None,
    finish: bool = False,
    all_passes: bool = False,
    timeout: float = DEFAULT_TIMEOUT,
    progress: Progress = silent,
) -> Captured:
    """Runs the job in the current folder, until its training or inference step has been through fusion.

    `python` is an interpreter that has MindSpore. `out` is a new or empty folder to keep for `load`.
    `flags` and `device` take the place of the job's own. With `finish` the job runs to its end, and
    every graph that it compiles is loaded. `timeout` is in seconds.
    """
    job = Job.of(script, args, python)
    require_time_limit(timeout)
    if flags is not None:
        require_flag_string(flags)
    if rank not in (None, "all") and not (is_whole(rank) and int(rank or 0) >= 0):
        raise ExplorerError(f'The rank must be a whole number from 0 up, or "all", not {rank!r}.')
    device = device.lower() if isinstance(device, str) else device
    if device is not None:
        look_up("device", device, DEVICES)
    request = _Request(job, flags, device, rank, finish, all_passes, timeout, progress)
    keep = None if out is None else _unused_folder(out)
    try:
        return request.run(Installation.find(job.python), keep, may_restart=device not in (None, "cpu"))
    except OtherMindSporeError as other:  # a shell script has chosen another environment
        return request.run(Installation.require(other.python), keep, may_restart=False)


@dataclass(frozen=True)
class _Request:
    job: Job
    flags: str | None
    device: str | None
    rank: Rank
    finish: bool
    all_passes: bool
    timeout: float
    progress: Progress

    def run(self, mindspore: Installation | None, keep: Path | None, *, may_restart: bool) -> Captured:
        stand_ins = {}
        if self.device and mindspore and needs_stand_ins(self.device, mindspore):
            self.progress(f"Preparing stand-ins for {DEVICES[self.device]}", None)
            stand_ins = stand_in_environment(self.device, mindspore)
        with exchange_folder() as folder:
            following = Following(
                self.job,
                folder / "main",
                mindspore,
                self.progress,
                keeps_all=self.finish,
                stand_ins=bool(stand_ins),
                may_restart=may_restart,
            )
            ending = run_job(
                self.job,
                folder,
                on_line=following.read,
                on_event=following.answer,
                on_tick=following.tick,
                flags=self.flags,
                variables=self._switches(folder / "main") | stand_ins,
                timeout=self.timeout,
                device=self.device and DEVICES[self.device],
                stand_ins=bool(stand_ins),
                own=_FOLDERS_OF_EACH_PROCESS,
                rank=self.rank,
                lowers_o2=self.flags is not None,
                watch=not self.finish,
            )
            followed = following.finish(ending)
            self._require_rank(followed, ending, following.rank_size)
            for each in followed:
                self._require_a_step(each, ending, bool(stand_ins))
            results = [self._load(each, ending, following.mindspore, bool(stand_ins)) for each in followed]
            folders = _keep(followed, keep) if keep else [()] * len(results)
        results = [
            replace(each, model=replace(each.model, paths=paths))
            for each, paths in zip(results, folders, strict=True)
        ]
        ranks = {
            each.rank: result.model
            for each, result in zip(followed, results, strict=True)
            if each.rank is not None
        }
        return replace(results[0], ranks=ranks)

    def _switches(self, folder: Path) -> dict[str, str]:
        # Up to 2.7.0 the fusion passes log under GRAPH_KERNEL. A name that a release lacks is ignored.
        return {
            "MS_DEV_SAVE_GRAPHS": "2",
            "MS_DEV_DUMP_IR_PASSES": "validate,graph_kernel" if self.all_passes else ",".join(_KEPT_DUMPS),
            "MS_DEV_DUMP_IR_FORMAT": "2",  # with names and source lines
            "MS_SUBMODULE_LOG_v": "{RUNTIME_FRAMEWORK:0,GRAPH_KERNEL:0,ME:1}",
            "GLOG_logtostderr": "1",
            "MS_COMPILER_CACHE_ENABLE": "0",  # a cached graph is not compiled again
            **{name: str(folder / below) for name, below in _FOLDERS_OF_EACH_PROCESS.items()},
        }

    def _require_rank(self, followed: Sequence[Followed], ending: Ending, size: int | None) -> None:
        if self.rank not in (None, "all", followed[0].rank or 0) and not ending.failure:
            has = (
                f"It has {size} ranks, and that one does not start on this machine."
                if size
                else "It is not a distributed job."
            )
            raise ExplorerError(f"{self.job.name} started no rank {self.rank}. {has}")

    def _require_a_step(self, followed: Followed, ending: Ending, stand_ins: bool) -> None:
        """Raises the reason if the take is not of a network that went through fusion."""
        watcher, graph, met = followed.take.watcher, followed.take.graph, followed.recorder.met
        is_helper = graph and not graph.is_network and not self.finish
        if ending.failure:
            fell_short = graph and not self.finish and graph.fell_short_of_the_step(met, watcher.is_compiled)
            if not watcher.has_clusters or fell_short:
                note = (
                    f"Without the device, graphs are compiled for {DEVICES[self.device or 'cpu']}, but "
                    "everything else runs on the CPU. An op that the job runs eagerly needs a CPU kernel."
                )
                raise ending.failure.error(*[note] * (stand_ins and "CPU" in str(ending.failure)))
        if followed.recorder.runs_eagerly and (is_helper or not graph):
            raise nothing_compiled(self.job.name, runs_eagerly=True)
        if not watcher.saw_fusion:
            raise (
                graph.why_not_fused(self.job.name)
                if graph
                else nothing_compiled(self.job.name, runs_eagerly=False)
            )

    def _load(
        self, followed: Followed, ending: Ending, mindspore: Installation | None, stand_ins: bool
    ) -> Captured:
        folder = followed.take.folder
        for prefix in map(os.fsencode, ending.path_prefixes):
            for dump in folder.rglob("*.ir"):
                dump.write_bytes(dump.read_bytes().replace(prefix, b""))
        model = load(folder, progress=self.progress)
        if self.device and model.target and not model.target.startswith(self.device):
            raise ExplorerError(
                f"{self.job.name} was compiled for {model.target}, not for {DEVICES[self.device]}. "
                "It chooses the device where that cannot be overruled."
            )
        graph, watcher = followed.take.graph, followed.take.watcher
        given = {**os.environ, **self.job.variables}
        facts: dict[str, Any] = followed.recorder.met[-1].facts if graph else followed.facts
        in_force = (
            (graph.facts["flags"] if graph else given.get(FLAGS_VARIABLE))
            if self.flags is None
            else self.flags
        )
        failure = str(ending.failure) if ending.failure else None
        is_real_back_end = not stand_ins or model.target == "ascend-dvm"
        builds = watcher.is_compiled if is_real_back_end and (watcher.is_compiled or failure) else None
        record = CaptureRecord(
            script=self.job.name,
            mindspore=mindspore.version if mindspore else None,
            target=model.target,
            flags=in_force if model.flags is None else model.flags,
            note=NOTE_BREAK.join(self._notes(followed, ending, stand_ins, facts)) or None,
            stand_ins=stand_ins,
            uses_compile_cache=facts.get("uses_compile_cache", False)
            or given.get("MS_COMPILER_CACHE_ENABLE") == "1",
            compile_failure=failure if builds is False and ending.exit.how != "timed out" else None,
            rank=followed.rank,
            rank_size=followed.facts.get("size"),
        )
        record.write(folder)
        step = graph.call if graph and not self.finish else None
        met = [each.to_json(is_kept=self.finish or each is graph) for each in followed.met]
        return Captured(record.applied_to(model), builds, failure, step, met)

    def _notes(
        self, followed: Followed, ending: Ending, stand_ins: bool, facts: dict[str, Any]
    ) -> Iterator[str]:
        graph, watcher, name = followed.take.graph, followed.take.watcher, self.job.name
        if stand_ins:
            yield (
                f"Compiled for {DEVICES[self.device or 'cpu']} on stand-ins for its libraries: the kernels "
                "are MindSpore's own, but nothing was computed."
            )
        if followed.rank is not None:
            yield f"This is rank {followed.rank} of {followed.facts['size']}."
        others = [
            each
            for each in followed.met
            if each is not graph and each.ops and each.facts["is_own"] and not each.facts["in_eager_step"]
        ]
        if graph and others and not self.finish:
            listed = ", ".join(map(str, others[:_LISTED_GRAPHS]))
            more = f" and {len(others) - _LISTED_GRAPHS} more" if others[_LISTED_GRAPHS:] else ""
            yield (
                f"This is the graph of {graph}. {name} also compiled {listed}{more}. "
                "To keep every graph, give --finish."
            )
        if graph and graph.facts["in_eager_step"]:
            yield f"{name} runs in PyNative mode, so only the compiled parts of its step are shown."
        if name.endswith(".mindir"):
            yield "A .mindir file holds no source lines and no Cell names. To see those, capture the network."
        if facts.get("asks_for_o2"):
            yield (
                f"{name} asks for jit_level O2, at which MindSpore's fusion does not run. It was compiled at "
                "O1: to get these kernels, change the level in the job."
            )
        if facts.get("sets_flags"):
            yield f"{name} sets {FLAGS_VARIABLE} itself: to use other flags, change them there."
        if watcher.abandoned:
            yield (
                f"MindSpore raised an error while splitting {counted(watcher.abandoned, 'graph')}, and the "
                "script went on. The kernels shown there are the explorer's own."
            )
        if ending.failure:
            yield f"The job ended early, so later graphs may be missing. {ending.failure}"
        elif graph and ending.exit.how == "stopped" and not (graph.is_step or graph.trains):
            yield (
                f"{name} was stopped, because it had compiled nothing new for a while. This graph may not be "
                "its step. To wait for later graphs, give --finish."
            )


def _unused_folder(out: AnyPath) -> Path:
    """Checks the folder before the job is run. It is written only at the end, so a failure leaves nothing."""
    folder = user_path(out).resolve()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError("already exists and is not an empty folder; choose another for --out", out)
    return require_writable_folder(out)


def _keep(followed: Sequence[Followed], out: Path) -> list[tuple[str, ...]]:
    """Moves the files to `out`, whole or not at all, and returns the paths from which each rank loads."""
    if len(followed) > 1:
        entries = {f"rank_{each.rank}": each.take.folder for each in followed}
    else:
        entries = {entry.name: entry for entry in followed[0].take.folder.iterdir()}
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=out) as unfinished:
        for name, entry in entries.items():
            shutil.move(entry, Path(unfinished, name))
        for name in entries:
            Path(unfinished, name).rename(out / name)
    return [(str(out / name),) for name in entries] if len(followed) > 1 else [(str(out),)]
