"""The times in a profiler's table: MindSpore's `*_op_detail_info_*.csv`, and CANN's for Ascend."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from explorer.graph import InputError
from explorer.graph.progress import Progress
from explorer.graph.records import Profile, Timing
from explorer.readers import limits
from explorer.readers.text import read_lines

COLUMNS = "a column such as full_op_name, Name or Op Name, or one such as op_total_time(ms) or Duration(us)"
_NAME_COLUMNS = ("fullopname", "opname", "name")
_TIME_COLUMN = re.compile(r"(?:optotaltime|taskduration|duration)\((ms|us|μs|ns)\)")
_SECONDS = {"ms": 1e-3, "us": 1e-6, "μs": 1e-6, "ns": 1e-9}
_LAUNCHED = re.compile(r"(?:\w+::)*+(.*-op\d+)(?:/[^/]*)?")
"""Ascend prints `Kernel::KernelLaunch::Default/Add-op0/aclnnAdd`, once for each task of the op."""
_NUMBERS = {
    point: re.compile(rf"(\d+|[1-9]\d{{0,2}}([{group}' \u202f]\d{{3}})+)?(\{point}\d*)?([eE][-+]?\d{{1,2}})?")
    for point, group in (".,", ",.")
}
"""By the decimal mark. A spreadsheet may also have grouped the digits."""


class _Header(NamedTuple):
    delimiter: str
    name: int
    time: int
    unit: float
    calls: int | None
    width: int


class _Row(NamedTuple):
    line: int
    name: str
    time: str
    calls: int


def is_profile(head: str) -> bool:
    has_time = re.search("duration|total", head[:20_000], re.IGNORECASE)
    return bool(has_time) and any(map(_header, head.split("\n", 20)[:20]))


def _plain(cell: str) -> str:
    return re.sub(r'[\s"_]', "", normalize("NFKC", cell)).casefold()


def _header(line: str) -> _Header | None:
    for delimiter in ",;\t|":
        cells = list(map(_plain, line[:10_000].split(delimiter)))
        name = next((cells.index(each) for each in _NAME_COLUMNS if each in cells), None)
        times = [
            (number, time[1]) for number, cell in enumerate(cells) if (time := _TIME_COLUMN.fullmatch(cell))
        ]
        if name is not None and times:
            calls = cells.index("opoccurrences") if "opoccurrences" in cells else None
            return _Header(delimiter, name, times[0][0], _SECONDS[times[0][1]], calls, len(cells))
    return None


def read_profile(file: Path, progress: Progress) -> Profile:
    lines = read_lines(file, limits.DUMP_BYTES, progress, strip=" ")
    if (header := next(filter(None, (_header(line) for _, line in lines)), None)) is None:
        raise InputError(f"the table lacks {COLUMNS}", file)
    totals, calls = _summed(_rows(lines, header, file), file)
    if not any(totals.values()):
        raise InputError("the profile has no times", file)
    timings = [Timing(name, total * header.unit, calls[name]) for name, total in totals.items()]
    timings.sort(key=lambda timing: (-timing.seconds, timing.name))
    # Other devices count in microseconds. They write this table too, but fuse nothing on the host.
    is_cpu = header.unit == _SECONDS["ms"] and any(timing.is_fused for timing in timings)
    return Profile(str(file), tuple(timings), "cpu" if is_cpu else None)


def _rows(lines: Iterator[tuple[int, str]], header: _Header, file: Path) -> Iterator[_Row]:
    number = 0

    def texts() -> Iterator[str]:
        nonlocal number
        for number, line in lines:  # noqa: B007
            yield line

    fewest = min(max(header.name, header.time + 1, header.calls or 0) + 1, header.width)
    try:
        for row in csv.reader(texts(), delimiter=header.delimiter, skipinitialspace=True):
            cells = [cell.strip().removeprefix("'") for cell in row]
            if sum(map(bool, cells)) < 2 or cells[0].casefold() in ("total", "sum"):  # what a reader added
                continue
            if len(cells) < fewest or any(cells[header.width :]):
                raise InputError(f"the row has {len(cells)} cells, not {header.width}", file, number)
            name, time = cells[header.name], cells[header.time]
            is_header = time[-1:] == ")" and _plain(name) in _NAME_COLUMNS
            if name.casefold() not in ("", "total", "sum") and time != "N/A" and not is_header:
                calls = "" if header.calls is None else re.sub(r"[.,]0{1,2}$|\D", "", cells[header.calls])
                launched = _LAUNCHED.fullmatch(name)
                yield _Row(number, launched[1] if launched else name, time, int(calls[:18] or 1))
    except csv.Error as error:
        raise InputError(f"not a valid table: {error}", file, number) from None


def _summed(rows: Iterator[_Row], file: Path) -> tuple[dict[str, float], Counter[str]]:
    """The rows are streamed, and summed under both decimal marks until a number rules one out."""
    totals: dict[str, dict[str, float]] = {point: {} for point in _NUMBERS}
    calls, with_comma = Counter[str](), None
    for row in rows:
        for point in list(totals):
            if (value := _number(row.time, point)) is None:
                del totals[point]
            else:
                totals[point][row.name] = totals[point].get(row.name, 0.0) + value
        if not totals:
            cause = f"the time {row.time[:40]!r} is not a plain number, or has another decimal mark"
            raise InputError(cause, file, row.line)
        with_comma = with_comma or (row if "," in row.time else None)
        calls[row.name] += row.calls
        if len(calls) > limits.MODEL_OPS:
            raise InputError(f"the profile has more names than the limit of {limits.MODEL_OPS:,}", file)
    if with_comma and len(totals) > 1:
        cause = f"the comma in {with_comma.time!r} may be a decimal mark or group digits"
        raise InputError(f"{cause}; save the times with a point", file, with_comma.line)
    return next(iter(totals.values())), calls


def _number(text: str, point: str) -> float | None:
    if len(text) > 40 or not _NUMBERS[point].fullmatch(text) or not text.strip(point)[:1].isdigit():
        return None
    return float(re.sub(rf"[^\deE+{point}-]", "", text).replace(",", "."))
