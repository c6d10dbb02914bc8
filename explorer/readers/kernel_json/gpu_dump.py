"""`graph_kernel_split_mode.*.txt`: the GPU splitter's clusters, and the areas that it made of them."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from explorer.graph import InputError, Op, RecordedArea, RecordedSplit
from explorer.graph.graph import UniqueNames
from explorer.graph.progress import Progress, silent
from explorer.readers import limits
from explorer.readers.kernel_json.composite import read_composite
from explorer.readers.text import parse_json, read_lines

RECORD_START = re.compile(r"^[ \t]*\*{10} main graph: .* \*{10}", re.MULTILINE)

_AREA_START = re.compile(r"-{8} subgraph (\d+), mode: (basic|composite) -{8}")
_LISTED_RESULT = re.compile(r"(\w+)\[[-\d, ]*\] = ")


@dataclass
class _Area:
    line: int
    mode: Literal["basic", "composite"]
    results: list[str] = field(default_factory=list)
    has_json: bool = False


@dataclass
class _Record:
    line: int
    node: Op | None = None
    areas: list[_Area] = field(default_factory=list)
    is_unchanged: bool = False
    is_from_repository: bool = False
    """Its areas then have op lines only."""


def read_split_dump(
    file: Path, names: UniqueNames, progress: Progress = silent
) -> list[tuple[Op, RecordedSplit]]:
    records: list[_Record] = []
    for number, line in read_lines(file, limits.DUMP_BYTES, progress):
        if RECORD_START.match(line):
            records.append(_Record(number))
        elif records:
            _read_line(records[-1], line, file, number, names)
        elif line.startswith(("{", "json: ", "--------")):
            raise InputError("lines are missing: no 'main graph' line comes before this one", file, number)
    return [_finished(record, file) for record in records]


def _read_line(record: _Record, line: str, file: Path, number: int, names: UniqueNames) -> None:
    if line.startswith("{"):
        if record.node:
            raise InputError("lines are missing: this cluster has no 'main graph' line", file, number)
        record.node = read_composite(parse_json(line, file, number), file, number, names)
    elif start := _AREA_START.fullmatch(line):
        if start[1] != str(len(record.areas)):
            raise InputError(f"lines are missing: subgraph {len(record.areas)} should be here", file, number)
        record.areas.append(_Area(number, "basic" if start[2] == "basic" else "composite"))
    elif line == "Graph unchanged.":
        record.is_unchanged = True
    elif line == "(use repository result)":
        record.is_from_repository = True
    elif line.startswith("json: "):
        if not record.areas or record.areas[-1].has_json:
            raise InputError("lines are missing: this JSON belongs to no subgraph", file, number)
        record.areas[-1].results = _results(line.removeprefix("json: "), file, number)
        record.areas[-1].has_json = True
    elif record.is_from_repository and record.areas and (result := _LISTED_RESULT.match(line)):
        record.areas[-1].results.append(result[1])


def _results(text: str, file: Path, number: int) -> list[str]:
    try:
        return [str(op["output_desc"][0]["tensor_name"]) for op in parse_json(text, file, number)["op_desc"]]
    except (LookupError, TypeError):
        raise InputError("the subgraph's JSON does not list its ops' results", file, number) from None


def _finished(record: _Record, file: Path) -> tuple[Op, RecordedSplit]:
    if record.node is None or record.node.body is None:
        raise InputError("the record is cut short: it has no input JSON", file, record.line)
    numbers = {op.output.name: number for number, op in enumerate(record.node.body.ops)}
    areas = [RecordedArea(tuple(numbers.values()), None)] if record.is_unchanged else []
    for area in record.areas:
        if not area.results:
            raise InputError("the record is cut short: this subgraph has no JSON", file, area.line)
        if not numbers.keys() >= set(area.results):
            raise InputError("this subgraph has an op that the input JSON lacks", file, area.line)
        areas.append(RecordedArea(tuple(numbers[result] for result in area.results), area.mode))
    if missing := len(numbers) - len({number for area in areas for number in area.ops}):
        raise InputError(f"the record is cut short: {missing} ops are in no subgraph", file, record.line)
    return record.node, RecordedSplit(str(file), areas=tuple(areas))
