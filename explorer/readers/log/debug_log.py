"""The splitter's lines in a debug log. The log is streamed, and only those lines are kept."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from explorer.graph import InputError, RecordedMatch
from explorer.graph.progress import Progress, silent
from explorer.readers import limits
from explorer.readers.text import parse_json, read_blocks

MESSAGE = re.compile(r"\[(?:DEBUG|INFO|WARNING|ERROR|CRITICAL)\] \w+\((\d+)[,:]")
"""How every message starts. The number is the process."""
LATE_SPLITTER = "dyn_graph_kernel_splitter"
CLUSTER_START = "Split process node: "

_MARKERS = {
    "all flags: ": "flags",
    CLUSTER_START: "start",
    "use py split model": "python",
    "[split_with_json] with input json: ": "gpu_request",
    "SplitByCostModel] Litegraph: ": "listing",
    "able pattern": "known_pattern",
    "Run pattern ": "pattern",
    "] Area <": "match",
    "Split node completed": "end",
    "_graph_kernel_splitter i": "split_pass",
    "Run graph kernel pass ": "finished_pass",
    "_graph_kernel_cluster is ": "cluster_pass",
    "_graph_kernel_cluster changed": "clustered",
    "_graph_kernel_expander changed": "clustered",
    "Status record: end compile graph": "compiled",
}
_MARKER = re.compile("|".join(map(re.escape, _MARKERS)))
_AREA = r"<\d{1,9}:output_\d{1,9}(?:-output_\d{1,9})*+>"
_MATCH = re.compile(
    rf"(?P<area>{_AREA}) matches (?P<way>Forward|Backward)\{{(?P<others>(?:{_AREA},? ?)*+)\}}"
)
_STAMP = re.compile(r"(\w+),[^)]*\):([-\d:.]+)")
"""The thread and the time, which follow the process."""
_RANK_TAG = re.compile(r"\[rank\d+\]|\[\d+,\d+\]<|^ *\d+: ")
_BESIDE_THE_FUSION_PASSES = "/ms_backend/runtime/"
"""Source files in this folder log under the same module, and so at the same level, as the fusion passes."""
_LONGEST_MESSAGE = 29_000
"""MindSpore cuts a message off a little past this many characters."""


@dataclass
class LoggedCluster:
    name: str
    line: int
    is_late: bool = False
    """It was split in stage 6, which handles dynamic shapes."""
    graph: int = 0
    """The number of split passes that ended before it. The clusters of one graph share that number."""
    listing: list[tuple[int, str]] = field(default_factory=list)
    """The lines that list its ops, each with its number. All but the first may carry a launcher's prefix."""
    gpu_request: str = ""
    """The cluster as JSON, which is logged in place of a listing on GPU. MindSpore may have cut it off."""
    patterns: list[str] = field(default_factory=list)
    matches: list[RecordedMatch] = field(default_factory=list)
    has_all_matches: bool = True
    uses_python_splitter: bool = False


@dataclass
class Log:
    """What one run of one process logged."""

    file: Path
    process: int = 0
    rank: int | None = None
    """From a launcher's prefix on its lines, where several ranks write to one file."""
    time: str = ""
    """When its last message about fusion was written, in a form that sorts by time."""
    passes: list[str] = field(default_factory=list)
    """The fusion passes that ran, in order, by their full names. Releases before 2.4 do not log them."""
    split_graphs: int = 0
    """The number of split passes whose end is logged."""
    compiled_a_graph: bool = False
    formed_clusters: bool | None = None
    """None if the log does not say whether the passes changed the graph."""
    clusters: list[LoggedCluster] = field(default_factory=list)
    flags: dict[str, Any] | None = None
    """The value of every flag when the first cluster was split."""
    flags_text: str = ""
    flags_line: int = 0
    """Where in MindSpore's source the flags were logged."""
    flags_changed: bool = False
    known_patterns: set[str] = field(default_factory=set)
    """Every pattern that the splitter named, whether it was enabled or not."""
    devices: set[str] = field(default_factory=set)
    open_cluster: LoggedCluster | None = None
    open_pass: int | None = None
    """The line at which a split pass began that has not ended."""
    is_in_late_pass: bool = False
    used_python_splitter: bool = False
    """Either split pass used the splitter that only GPU has."""
    began_in_cpp: bool = False
    """The split of stage 3 used the C++ splitter, as it never does on GPU."""
    stamp: tuple[str, str] = ("", "")
    """The thread and the time of the latest flags or cluster."""
    new_flags: tuple[dict[str, Any], str] | None = None
    """The values and the text of the flags, if they were logged again since the latest cluster."""

    @property
    def had_fusion_off(self) -> bool:
        return self.compiled_a_graph and not (
            self.passes or self.clusters or self.split_graphs or self.open_pass
        )

    @property
    def formed_no_cluster(self) -> bool:
        return self.formed_clusters is False and not self.clusters

    @property
    def has_late_split(self) -> bool:
        return any(cluster.is_late for cluster in self.clusters)

    def of_stage(self, late: bool) -> Log:
        """Returns a copy that has only the clusters of the first split pass, or only those of the second."""
        return replace(self, clusters=[cluster for cluster in self.clusters if cluster.is_late == late])

    def check_complete(self) -> None:
        if cluster := self.open_cluster:
            raise InputError(
                f"the log is cut short: the split of {cluster.name} has no end", self.file, cluster.line
            )
        if self.open_pass:
            raise InputError("the log is cut short: this split pass has no end", self.file, self.open_pass)


def read_logs(file: Path, progress: Progress = silent) -> list[Log]:
    """Returns a `Log` for each run and process in the file that says anything about fusion."""
    reader, first = _Reader(file), 1
    for block in read_blocks(file, limits.LOG_BYTES, progress):
        if reader.listings or any(marker in block for marker in _MARKERS):
            for number, line in enumerate(block[:-1].split("\n"), first):
                reader.read(number, line)
        reader.devices.update(name for name in ("CPU", "GPU") if f"device name:{name}" in block)
        first += block.count("\n")
    return reader.logs


class _Reader:
    def __init__(self, file: Path) -> None:
        self.logs: list[Log] = []
        self._current: dict[str, Log] = {}
        self.devices: set[str] = set()
        self.listings: dict[str, list[tuple[int, str]]] = {}
        """The listings that are still being printed, by rank tag: only the first line names the process."""
        self._file = file
        self._kept = 0

    def read(self, number: int, line: str) -> None:
        marker = _MARKER.search(line)
        if self.listings:
            tag = _rank_tag(line)
            if marker or MESSAGE.search(line):
                self.listings.pop(tag, None)
            elif tag in self.listings:
                self._keep(number, line)
                self.listings[tag].append((number, line.rstrip()))
        if marker and (message := MESSAGE.search(line, 0, marker.start())):
            kind, rest = _MARKERS[marker[0]], line[marker.end() :].strip()
            if kind == "compiled" and _BESIDE_THE_FUSION_PASSES not in line:
                return
            self._keep(number, line)
            self._read_message(self._log_of(message, kind, rest), kind, number, line, rest)

    def _log_of(self, message: re.Match[str], kind: str, rest: str) -> Log:
        log = self._current.get(message[1])
        found = _STAMP.match(message.string, message.end())
        stamp = (found[1], found[2]) if found and kind in ("flags", "start") else None
        if log is None or (stamp and _is_new_run(log, stamp, rest if kind == "start" else None)):
            ranks = re.findall(r"\d{1,9}", _rank_tag(message.string))
            rank = int(ranks[-1]) if ranks else None
            earlier, log = log, Log(self._file, int(message[1][:18]), rank, devices=self.devices)
            if earlier and kind == "start":
                log.open_pass, log.is_in_late_pass = earlier.open_pass, earlier.is_in_late_pass
                log.flags, log.flags_text = earlier.new_flags or (None, "")
                earlier.open_pass = None
            self._current[message[1]] = log
            self.logs.append(log)
        log.stamp = stamp or log.stamp
        log.time = found[2] if found else log.time
        return log

    def _read_message(self, log: Log, kind: str, number: int, line: str, rest: str) -> None:
        if kind == "flags":
            _read_flags(log, number, line, rest)
        elif kind == "known_pattern":
            log.known_patterns.add(rest.rpartition(" ")[2])
        elif kind in ("cluster_pass", "clustered"):
            log.formed_clusters = kind == "clustered" or bool(log.formed_clusters)
        elif kind == "compiled":
            log.compiled_a_graph = True
        elif kind in ("split_pass", "finished_pass"):
            _read_pass(log, kind, number, line, rest)
        elif kind == "start":
            if log.open_cluster:
                cause = f"lines are missing: the split of {log.open_cluster.name} has no end"
                raise InputError(cause, log.file, number)
            log.flags_changed |= bool(log.new_flags and log.new_flags[0] != log.flags)
            log.new_flags = None
            log.open_cluster = LoggedCluster(rest, number, log.is_in_late_pass, log.split_graphs)
            log.clusters.append(log.open_cluster)
        elif log.open_cluster is None:
            if kind not in ("python", "gpu_request"):
                raise InputError(
                    "lines are missing: no cluster's split began before this one", log.file, number
                )
        elif kind == "listing":
            log.open_cluster.listing = self.listings[_rank_tag(line)] = [(number, rest)]
        else:
            _read_step(log, log.open_cluster, kind, number, rest)

    def _keep(self, number: int, line: str) -> None:
        self._kept += len(line)
        if self._kept > limits.SPLITTER_LOG_BYTES:
            limit = limits.SPLITTER_LOG_BYTES // limits.MB
            raise InputError(f"the splitter's lines are past the limit of {limit} MB", self._file, number)


def _is_new_run(log: Log, stamp: tuple[str, str], cluster: str | None) -> bool:
    """Whether a message starts another run with the same process id, as every run in a container has.

    `cluster` names the cluster whose split the message starts. It is None for the line of flags.
    """
    if not log.clusters:
        return False
    is_other_thread, is_earlier = stamp[0] != log.stamp[0], stamp[1] < log.stamp[1]
    if cluster is None:
        return is_other_thread or is_earlier
    return cluster == log.clusters[0].name and (is_other_thread or is_earlier or log.new_flags is not None)


def _rank_tag(line: str) -> str:
    tag = _RANK_TAG.search(line, 0, 80)
    return tag[0] if tag else ""


def _read_flags(log: Log, number: int, line: str, rest: str) -> None:
    values = parse_json(rest, log.file, number)
    if not isinstance(values, dict):
        raise InputError("the flags should be a JSON object", log.file, number)
    text = line.partition("all flags: ")[0].partition("flags = ")[2]
    log.flags_line = int(source[1]) if (source := re.search(r"flags\.cc:(\d{1,9})\]", line)) else 0
    if not log.clusters or log.flags is None:
        log.flags, log.flags_text = values, text
    else:
        log.new_flags = values, text


def _read_pass(log: Log, kind: str, number: int, line: str, rest: str) -> None:
    if kind == "finished_pass":
        log.passes.append(rest.partition(" ")[0])
    if "_graph_kernel_splitter i" in line and ("stage3_split" in line or LATE_SPLITTER in line):
        log.open_pass = number if rest.startswith("s enabled") else None
        log.split_graphs += "_graph_kernel_splitter in " in line
        log.is_in_late_pass = LATE_SPLITTER in line


def _read_step(log: Log, cluster: LoggedCluster, kind: str, number: int, rest: str) -> None:
    if kind == "end":
        log.open_cluster = None
        log.began_in_cpp |= bool(log.open_pass) and not (cluster.is_late or cluster.uses_python_splitter)
    elif kind == "python":
        cluster.uses_python_splitter = log.used_python_splitter = True
    elif kind == "gpu_request":
        cluster.gpu_request = rest
    elif kind == "pattern":
        cluster.patterns.append(rest)
        log.known_patterns.add(rest)
    elif cluster.patterns and (match := _MATCH.fullmatch(f"<{rest}")):
        direction: Literal["forward", "backward"] = "forward" if match["way"] == "Forward" else "backward"
        area, *others = map(_area, re.findall(_AREA, match["area"] + match["others"]))
        cluster.matches.append(RecordedMatch(cluster.patterns[-1], area, direction, tuple(others), number))
    elif len(rest) > _LONGEST_MESSAGE:
        cluster.has_all_matches = False
    else:
        raise InputError("this 'matches' line is damaged or out of place", log.file, number)


def _area(text: str) -> tuple[int, tuple[int, ...]]:
    identity, *ops = map(int, re.findall(r"\d+", text))
    return identity, tuple(ops)
