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
_LAUNCHED = re.compile(r"(?:\w+::)*(.*-op\d+)(?:/[^/]*)?")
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


def is_profile(head: str) -> bool:
    return any(map(_header, head.split("\n", 20)[:20]))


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
    """The table is streamed, and summed under both decimal marks until a number rules one out."""
    totals: dict[str, dict[str, float]] = {point: {} for point in _NUMBERS}
    calls, comma = Counter[str](), None
    for number, name, time, count, unit in _rows(file, progress):
        for point in list(totals):
            if (value := _number(time, point)) is None:
                del totals[point]
            else:
                totals[point][name] = totals[point].get(name, 0.0) + value * unit
        if not totals:
            raise InputError(
                f"the time {time[:40]!r} is not a plain number, or has another decimal mark", file, number
            )
        comma = comma or ("," in time and (time, number))
        calls[name] += count
        if len(calls) > limits.MODEL_OPS:
            raise InputError(
                f"the profile has more names than the limit of {limits.MODEL_OPS:,}", file, number
            )
    if comma and len(totals) > 1:
        cause = f"the comma in {comma[0]!r} may be a decimal mark or group digits; save times with a point"
        raise InputError(cause, file, comma[1])
    seconds = next(iter(totals.values()))
    if not any(seconds.values()):
        raise InputError("the profile has no times", file)
    timings = (Timing(name, each, calls[name]) for name, each in seconds.items())
    return Profile(str(file), tuple(sorted(timings, key=lambda timing: (-timing.seconds, timing.name))))


def _rows(file: Path, progress: Progress) -> Iterator[tuple[int, str, str, int, float]]:
    lines = read_lines(file, limits.DUMP_BYTES, progress, strip=" ")
    number, header = next(((n, found) for n, line in lines if (found := _header(line))), (0, None))
    if header is None:
        raise InputError("the profile has no header with a name and a duration", file)

    def texts() -> Iterator[str]:
        nonlocal number
        for number, line in lines:  # noqa: B007
            yield line

    try:
        for row in csv.reader(texts(), delimiter=header.delimiter, skipinitialspace=True):
            cells = [cell.strip().removeprefix("'") for cell in row]
            if sum(map(bool, cells)) < 2:  # an empty row, or a remark
                continue
            if len(cells) <= max(header.name, header.time, header.calls or 0) or any(cells[header.width :]):
                raise InputError(f"the row has {len(cells)} cells, not {header.width}", file, number)
            name, time = cells[header.name], cells[header.time]
            if (
                name.casefold() in ("", "total", "sum")
                or (time[-1:] == ")" and _plain(name) in _NAME_COLUMNS)
                or time == "N/A"
            ):
                continue
            count = re.sub(r"[.,]0{1,2}$|\D", "", "1" if header.calls is None else cells[header.calls])
            launched = _LAUNCHED.fullmatch(name)
            yield number, launched[1] if launched else name, time, int(count[:18] or 1), header.unit
    except csv.Error as error:
        raise InputError(f"not a valid table: {error}", file, number) from None


def _number(text: str, point: str) -> float | None:
    if len(text) > 40 or not _NUMBERS[point].fullmatch(text) or not text.strip(point)[:1].isdigit():
        return None
    return float(re.sub(rf"[^\deE+{point}-]", "", text).replace(",", "."))
