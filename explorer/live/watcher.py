"""Follows a compile through its log: saves the lines that matter, and knows when enough has been dumped."""

from __future__ import annotations

import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from explorer.readers.log.debug_log import CLUSTER_START, MESSAGE
from explorer.readers.runs.dump_series import pass_of

_CHATTER = re.compile(r"\[(?:DEBUG|INFO)\] (?![^]]*(?:graph_kernel|graph_fusion)|.*Run pass stage\d)")
"""At these levels the runtime logs every launch of every kernel."""
_PASS = re.compile(r"pass stage(\d+)_[a-z0-9]+_(\d+)_(\w+) (in|is enabled|is disabled)")
_SPLITS_TWICE = re.compile(r'"enable_dynamic_shape_fusion":true.*"kernel_generator":"AKG_V2"')
_PAST_ALL_PASSES = (99, 0)
_QUIET_SECONDS = 5.0
"""After the split, a silence longer than this and than the passes so far means that kernels are built."""


class Watcher:
    """`is_enough` says whether the graph being compiled is the one to stop at. With `builds_at_once`,
    building the kernels takes no time, so there is no reason to stop before it."""

    def __init__(self, log: BinaryIO, is_enough: Callable[[], bool], *, builds_at_once: bool) -> None:
        self.activity = "Compiling"
        self.graphs = 0
        """How many kernel graphs have been through the splitter."""
        self.abandoned = 0
        """How many splits began and never ended, because MindSpore raised an error."""
        self.has_clusters = False
        self.is_compiled = False
        """The compile that split the latest graph has returned, so its kernels were built."""
        self._log, self._is_enough, self._builds_at_once = log, is_enough, builds_at_once
        self._clusters = self._begun = self._complete_bytes = 0
        self._place = self._dumped = _PAST_ALL_PASSES
        """Stage and position of the latest pass, and of the last split graph's first unfinished dump."""
        self._open_split: tuple[int, int] | None = None
        """While a split pass runs: the bytes of the log and the clusters that came before it."""
        self._has_device_line = False
        self._last_splitter = "graph_kernel_splitter"
        self._began_at = self._heard_at = time.monotonic()

    @property
    def saw_fusion(self) -> bool:
        """Whether a graph has reached the splitter, even if MindSpore then gave the split up."""
        return bool(self.graphs or self.abandoned)

    def end_compile(self) -> None:
        self._place = _PAST_ALL_PASSES
        self.is_compiled = self._begun == self.graphs
        self._end_graph()

    def read(self, line: str) -> bool:
        """Returns True when the job has run far enough."""
        message = MESSAGE.search(line)
        if message and _CHATTER.match(line, message.start()):
            if self._has_device_line or "device name:" not in line:
                return False
            self._has_device_line = True
        if found := _PASS.search(line):
            self._follow_split(found[3].endswith("graph_kernel_splitter"), found[4])
        if line:
            self._log.write(f"{line}\n".encode())
        if CLUSTER_START in line:
            self._clusters += 1
            self.activity = f"Splitting cluster {self._clusters}"
        elif "all flags: " in line:
            self._last_splitter = "dyn_" * bool(_SPLITS_TWICE.search(line)) + "graph_kernel_splitter"
        elif found:
            return self._read_pass((int(found[1]), int(found[2])), found[3], found[4])
        return False

    def is_stalled(self) -> bool:
        patience = max(_QUIET_SECONDS, self._heard_at - self._began_at)
        return not self._builds_at_once and time.monotonic() - self._heard_at > patience and self._may_stop

    def drop_abandoned_split(self) -> None:
        """A script may catch MindSpore's error and go on. Half a split would make the log unreadable."""
        if self._open_split:
            (size, self._clusters), self._open_split = self._open_split, None
            self._log.truncate(self._log.seek(size))
            self.abandoned += 1

    def drop_unfinished(self, dumps: Path) -> None:
        """Removes the log lines and dumps that the job may have been writing when it was ended."""
        self._log.truncate(self._complete_bytes)
        files = [(file, made_by[:2]) for file in dumps.rglob("*.ir") if (made_by := pass_of(file))]
        graph, before = 0, _PAST_ALL_PASSES
        for file, place in sorted(
            files, key=lambda dump: (len(dump[0].name.partition("_")[0]), dump[0].name)
        ):
            graph, before = graph + (place <= before), place
            if (graph, place) >= (self.graphs, self._dumped):
                file.unlink()

    @property
    def _may_stop(self) -> bool:
        return self.has_clusters and self._is_enough()

    def _follow_split(self, is_splitter: bool, verb: str) -> None:
        if not (is_splitter and verb == "in"):
            self.drop_abandoned_split()
        self._open_split = (
            (self._log.tell(), self._clusters) if is_splitter and verb == "is enabled" else None
        )

    def _read_pass(self, place: tuple[int, int], name: str, verb: str) -> bool:
        self._heard_at = time.monotonic()
        is_new_graph, self._place = place < self._place, place
        if is_new_graph:
            if self._end_graph() and not self._builds_at_once:  # else the rest of this compile costs little
                return True
            self._begun, self._began_at, self.is_compiled = self._begun + 1, self._heard_at, False
            self.activity = f"Compiling graph {self._begun}"
        if name == self._last_splitter and verb != "is enabled":
            self.graphs, self.has_clusters = self._begun, self._clusters > 0
            self.activity = f"Graph {self.graphs} is split; the compile goes on"
        if self.graphs == self._begun:
            self._dumped = place
            if verb != "is enabled":
                self._complete_bytes = self._log.tell()
        is_building = (name, verb) == ("graph_kernel_build", "is enabled")
        return is_building and not self._builds_at_once and self._may_stop

    def _end_graph(self) -> bool:
        if self.graphs == self._begun:
            self._dumped = _PAST_ALL_PASSES
        return self._may_stop
