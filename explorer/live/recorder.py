"""Follows one process of a job through its compiles, and keeps the files of the one that matters."""

from __future__ import annotations

import re
import shutil
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from explorer.live.graphs_met import GraphMet
from explorer.live.watcher import Watcher

LOG, DUMPS = "run.log", "ir"
_SERIAL = re.compile(r"\d+(?=_stage\d)")
_KERNEL_FOLDERS = ("akg_kernel_meta", "kernel_meta")
_SETTING_LINES = ("all flags: ", "device name:")
"""MindSpore logs these only once, so the log of each later compile starts with a copy of them."""
_PATIENCE_SECONDS, _PATIENCE_FOR_TRAINING_SECONDS = 30, 120
"""How long the job may run on without a compile before the best graph so far is taken for its step."""


@dataclass(frozen=True)
class Take:
    """A folder with the log and the dumps of one compile, or of all compiles that are kept together."""

    folder: Path
    watcher: Watcher
    graph: GraphMet | None
    """None if the compile was not announced by our hooks."""


class Recorder:
    def __init__(self, folder: Path, *, keeps_all: bool, builds_at_once: bool, is_whole_job: bool) -> None:
        """MindSpore dumps into `folder`. With `keeps_all`, the process is never asked to stop."""
        self.met: list[GraphMet] = []
        self.is_done = self.runs_eagerly = self._is_compiling = False
        self._folder, self._keeps_all = folder, keeps_all
        self._builds_at_once, self._is_whole_job = builds_at_once, is_whole_job
        self._setting_lines: dict[str, str] = {}
        self._takes: list[Take] = []
        self._graph: GraphMet | None = None
        self._idle_since = time.monotonic()
        folder.mkdir(parents=True, exist_ok=True)
        self._start_take()

    @property
    def activity(self) -> str:
        if not self.met:
            return self._watcher.activity if self._watcher.graphs else "Starting the job"
        name = self.met[-1].call.name
        return (
            f"{name}: {self._watcher.activity}"
            if self._is_compiling
            else f"{name} is compiled; the job goes on"
        )

    def read(self, line: str) -> None:
        if not self.is_done:
            self._setting_lines |= {sign: line for sign in _SETTING_LINES if sign in line}
            self.is_done = self._watcher.read(line)

    def note(self, event: str, facts: dict[str, Any]) -> None:
        if self.is_done:
            return
        if event == "compiling":
            self._begin(GraphMet(facts))
            self.is_done = self.met[-1].goes_to_the_graph_engine and not any(
                each.is_fused for each in self.met
            )
        elif event == "compiled":
            self._watcher.end_compile()
            self._examine_graph()
            self.is_done = self._is_enough() or self._shows_fusion_off()
        elif event == "eager_step" and not self._keeps_all:
            self._watcher.end_compile()
            self.runs_eagerly, self.is_done = True, facts["is_certain"]
        self._is_compiling, self._idle_since = event == "compiling", time.monotonic()

    def check_patience(self) -> None:
        self.is_done = self.is_done or self._watcher.is_stalled()
        graph = self._graph
        if graph and self._is_whole_job and not self._keeps_all and any(each.is_fused for each in self.met):
            patience = _PATIENCE_FOR_TRAINING_SECONDS if graph.expects_training else _PATIENCE_SECONDS
            is_waiting = not self._is_compiling or (self._watcher.has_clusters and not graph.expects_training)
            is_certain_to_train = graph.facts["has_optimizer"]
            self.is_done |= (
                is_waiting and not is_certain_to_train and time.monotonic() - self._idle_since > patience
            )

    def finish(self, *, ended_cleanly: bool) -> Take:
        """Returns the take that matters most. The process must have ended."""
        if ended_cleanly:
            self._watcher.drop_abandoned_split()
        elif not self._watcher.is_compiled:
            self._watcher.drop_unfinished(self._folder / DUMPS)
        self._close_take()
        best = max(self._takes, key=importance)
        if sum(bool(take.watcher.graphs) for take in self._takes) == 1:  # else they mix several compiles
            for kernels in filter(Path.exists, (self._folder / name for name in _KERNEL_FOLDERS)):
                kernels.rename(best.folder / kernels.name)
        return best

    def _begin(self, graph: GraphMet) -> None:
        if self._graph and not (self._keeps_all or self._graph.facts["in_eager_step"]):
            self._close_take()
            self._start_take()
        self._graph = self._graph or graph
        self.met.append(graph)

    def _start_take(self) -> None:
        self._graph, self._log = None, (self._folder / LOG).open("wb")
        self._watcher = Watcher(self._log, self._may_stop_in_mid_compile, builds_at_once=self._builds_at_once)
        for line in self._setting_lines.values():
            self._watcher.read(line)

    def _close_take(self) -> None:
        """The process is waiting for our answer or has ended, so its dumps can be moved."""
        self._examine_graph()
        self._log.close()
        take = Take(self._folder / f"take-{len(self._takes)}", self._watcher, self._graph)
        for file in [self._folder / LOG, *filter(Path.is_file, (self._folder / DUMPS).rglob("*"))]:
            (moved := take.folder / file.relative_to(self._folder)).parent.mkdir(parents=True, exist_ok=True)
            file.rename(moved)
        if self._takes:
            _number_from_zero(take.folder)
        self._takes.append(take)
        for beaten in sorted(self._takes, key=importance, reverse=True)[1:]:
            shutil.rmtree(beaten.folder, ignore_errors=True)

    def _examine_graph(self) -> None:
        if self._graph:
            self._graph.read_front_end_dump(self._folder / DUMPS)
            self._graph.is_fused = self._watcher.saw_fusion

    def _is_enough(self) -> bool:
        if self._keeps_all:
            return False
        self._examine_graph()
        return not self._graph or self._graph.is_step

    def _may_stop_in_mid_compile(self) -> bool:
        return self._is_enough() and not (self._graph and self._graph.has_branches)

    def _shows_fusion_off(self) -> bool:
        """A helper function may be compiled at O0 before the job compiles its step at O1."""
        graph = self._graph
        if self._keeps_all or not graph or graph.is_fused or not (graph.facts["is_own"] or graph.trains):
            return False
        return graph.trains or (not graph.facts["may_fuse"] and (graph.is_network or self._is_whole_job))


def _number_from_zero(folder: Path) -> None:
    """A dump's name starts with the number of passes before it, which must agree with the take's log."""
    serials = {dump: int(found[0]) for dump in folder.rglob("*.ir") if (found := _SERIAL.match(dump.name))}
    first = min(serials.values(), default=0)
    for dump in sorted(serials, key=serials.__getitem__):
        dump.rename(dump.with_name(_SERIAL.sub(f"{serials[dump] - first:04}", dump.name, count=1)))


def importance(take: Take) -> tuple[int, ...]:
    """A compile that our hooks did not announce counts as a network, if it was fused."""
    is_fused = take.watcher.saw_fusion
    return take.graph.importance if take.graph else (False, is_fused, is_fused, False, -1)
