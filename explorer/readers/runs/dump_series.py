"""MindSpore dumps a graph after every pass. Pick the few dumps of each graph that we need."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from explorer.graph import InputError
from explorer.readers.log.debug_log import LATE_SPLITTER
from explorer.readers.runs.survey import Found

SPLITTER_INPUT = "*stage3_split_*_shape_ops_splitter*.ir"
LAST_BEFORE_THE_SPLITTER = ("shape_ops_splitter", "symbol_engine_builder", "shrink_only_shape_needed")
"""The later two run only with DVM, and add the names of unknown dimensions."""

_PASS = r"stage(\d{1,3})_[a-z0-9]+_(\d{1,3})_(\w+?)"
_PASS_FILE = re.compile(rf"{_PASS}(?:_\d+)?\.ir")
_SERIAL = re.compile(r"(\d{4,9})_stage")
_JUST_BEFORE_THE_SPLITTER = ("extend_output_for_update_state", "convert_input_to_attr")


class Role(Enum):
    UNFUSED = auto()
    BETWEEN = auto()
    """A dump from between expansion and the splitter's input."""
    INPUT = auto()
    RESULT = auto()
    LATER = auto()
    """The last dump that lists the kernels' bodies. It adds the packs."""
    FINAL = auto()
    """The graph that is run. It adds the final names."""


class Pass(NamedTuple):
    stage: int
    position: int
    name: str

    @classmethod
    def named(cls, full_name: str) -> Pass | None:
        """Reads a name such as `stage3_split_1_shape_ops_splitter`."""
        match = re.fullmatch(_PASS, full_name)
        return cls(int(match[1]), int(match[2]), match[3]) if match else None

    @property
    def is_splitter_input(self) -> bool:
        return self.is_late_input or (self.stage == 3 and self.name in LAST_BEFORE_THE_SPLITTER)

    @property
    def is_late_input(self) -> bool:
        """With dynamic-shape fusion, stage 6 clusters again, and on GPU it then splits every fused node."""
        return self.stage == 6 and self.name == "symbol_engine_builder"

    @property
    def role(self) -> Role:
        if self.is_splitter_input:
            return Role.INPUT
        if self.stage == 0:
            return Role.UNFUSED
        is_early = self.stage == 3 and self.position < 3 and self.name in _JUST_BEFORE_THE_SPLITTER
        return Role.BETWEEN if self.stage < 3 or is_early else Role.RESULT

    @property
    def shows_packs(self) -> bool:
        return self.stage > 5 or self.name in ("parallel_fusion", "compact_tensor_liveness")

    @property
    def lists_bodies(self) -> bool:
        return self.stage < 8 and self.name != "convert_call_to_prim"


class Chosen(NamedTuple):
    found: Found
    role: Role | None
    """None if the file has lost MindSpore's name for it, so that only its content can tell."""


def pass_of(file: Path) -> Pass | None:
    """A dump's text does not say which pass wrote it, but the name that MindSpore gave it does."""
    match = _PASS_FILE.search(file.name)
    return Pass(int(match[1]), int(match[2]), match[3]) if match else None


def serial_of(file: Path) -> int | None:
    """Returns the number at the start of a dump's name: that of the passes which the process ran before."""
    match = _SERIAL.match(file.name)
    return int(match[1]) if match else None


def is_final(file: Path) -> bool:
    return "graph_build_" in file.name or "trace_code_graph" in file.name


def is_late_input(found: Found) -> bool:
    return bool((made_by := pass_of(found.path)) and made_by.is_late_input)


def choose_dumps(files: Sequence[Found], log_has_late_split: bool) -> list[Chosen]:
    """Picks one dump of each graph for each role. A dump that the user named wins over one in a folder."""
    if not log_has_late_split:
        files = _without_unsplit_inputs(files)
    series: dict[tuple[str, Path | None], list[tuple[Pass, Found]]] = defaultdict(list)
    for found in files:
        if made_by := pass_of(found.path):
            series[found.entry, found.path.parent if found.is_named else None].append((made_by, found))
    chosen = [each for dumps in series.values() for each in _of_one_graph(dumps)]
    named = {(each.found.entry, each.role) for each in chosen if each.found.is_named}
    chosen = [each for each in chosen if each.found.is_named or (each.found.entry, each.role) not in named]
    others = [found for found in files if not pass_of(found.path)]
    finals = [found for found in others if is_final(found.path)]
    for entry in dict.fromkeys(found.entry for found in finals):
        namesakes = [found for found in finals if found.entry == entry]
        _refuse_several_runs(namesakes)
        chosen.append(Chosen(max(namesakes, key=freshness), Role.FINAL))
    has_enough = any(each.role is not Role.BETWEEN for each in chosen)
    rest = (found for found in others if found not in finals and (found.is_named or not has_enough))
    return chosen + [Chosen(found, None) for found in rest]


def _without_unsplit_inputs(files: Sequence[Found]) -> Sequence[Found]:
    """A CPU run also dumps the clusters of stage 6, but no splitter follows."""
    passes = [made_by for found in files if (made_by := pass_of(found.path))]
    has_early_input = any(made_by.is_splitter_input and not made_by.is_late_input for made_by in passes)
    late = next(filter(is_late_input, files), None)
    if not late or not has_early_input or any(made_by.name == LATE_SPLITTER for made_by in passes):
        return files
    return [found for found in files if not is_late_input(found)]


def _of_one_graph(series: Sequence[tuple[Pass, Found]]) -> list[Chosen]:
    _refuse_several_runs([found for made_by, found in series if made_by.role is not Role.BETWEEN])
    passes = sorted({made_by for made_by, _ in series})
    roles: dict[Role, Pass] = {
        made_by.role: made_by for made_by in passes if made_by.role in (Role.UNFUSED, Role.INPUT)
    }
    after = [each for each in passes if each.role is Role.RESULT and each > roles.get(Role.INPUT, ())]
    if after:
        roles[Role.RESULT] = after[0]
    if with_bodies := [each for each in after[1:] if each.lists_bodies and each.shows_packs]:
        roles[Role.LATER] = with_bodies[-1]
    chosen = []
    for role, wanted in (
        *roles.items(),
        *((each.role, each) for each in passes if each.role is Role.BETWEEN),
    ):
        candidates = [found for made_by, found in series if made_by == wanted]
        chosen.append(Chosen(max(candidates, key=freshness), role))
    return chosen


def freshness(found: Found) -> tuple[bool, float]:
    return found.is_named, found.modified


def _refuse_several_runs(files: Sequence[Found]) -> None:
    if len(folders := sorted({found.path.parent for found in files if not found.is_named})) > 1:
        cause = f"this folder and {folders[1]} are of different runs; give one of them, with its log"
        raise InputError(cause, folders[0])
