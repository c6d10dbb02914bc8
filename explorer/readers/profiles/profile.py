"""Reads the kernels' names, and their times if it has any, from a table that `headers` recognises."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from explorer.graph import InputError
from explorer.graph.progress import Progress
from explorer.graph.records import Profile, Timing
from explorer.readers import limits
from explorer.readers.profiles.headers import COLUMNS, HOST, STATISTICS, Header, parse_header, plain
from explorer.readers.text import read_lines

_FULL_NAME = re.compile(r"(?:\w+::)*+(.*?-op\d+)(?:/.*)?")
"""`kernel_details.csv` joins the launch's name and the device's with a slash, and either may have scopes:
`Kernel::KernelLaunch::Default/Add-op0/aclnnAdd`, or `Kernel::KernelLaunch::Default/Add-op0/Default/Add-op0`.
"""
_TOTAL = re.compile(
    r"(.* |sub)?totals?( .*)?|summ?e?|gesamt\w*|.*[总總合小][计計]|.*汇总|итого?", re.IGNORECASE
)
"""What spreadsheets call a row of sums."""
_NUMBERS = {
    point: re.compile(rf"(\d+|[1-9]\d{{0,2}}([{group}' \u202f]\d{{3}})+)?(\{point}\d*)?([eE][-+]?\d{{1,2}})?")
    for point, group in (".,", ",.")
}
"""The form of a number for each decimal mark. A spreadsheet may also have grouped the digits."""
_VALUE_COLUMNS = ("maxvalue", "minvalue", "avgvalue", "l2normvalue")


class _Row(NamedTuple):
    line: int
    name: str
    cells: list[str]


def read_profile(files: Sequence[Path], progress: Progress) -> Profile:
    """Reads one table. Several files are slices of it, and are added up."""
    seconds, calls, with_nan = Counter[str](), Counter[str](), dict[str, None]()
    for file in files:
        lines = read_lines(file, limits.DUMP_BYTES, progress, strip=" ")
        if (header := next(filter(None, (parse_header(line) for _, line in lines)), None)) is None:
            raise InputError(f"the table lacks {COLUMNS}", file)
        times = _TimeColumn(header, file)
        for row in _rows(lines, header, file):
            count = _calls(row, header)
            times.add(row, count if header.table.has_mean_times else 1)
            calls[row.name] += count
            if header.table is STATISTICS and _gives_nan(row, header):
                with_nan[row.name] = None
            if len(calls) > limits.MODEL_OPS:
                raise InputError(f"the table has more names than the limit of {limits.MODEL_OPS:,}", file)
        seconds.update(times.seconds())
    assert header is not None
    if not (any(seconds.values()) if header.table.times else calls):
        raise InputError("the profile has no times" if header.table.times else "the table has no rows", file)
    timings = [Timing(name, seconds[name], count) for name, count in calls.items()]
    if header.table.times:
        timings.sort(key=lambda timing: (-timing.seconds, timing.name))
    return Profile(str(files[0]), tuple(timings), _targets(header, timings), header.table.title, (*with_nan,))


def _targets(header: Header, timings: Iterable[Timing]) -> tuple[str, ...]:
    if header.table is HOST:  # Ascend and GPU runs write this table too, but they fuse nothing on the host
        return ("cpu",) * any(timing.is_fused for timing in timings)
    return ("ascend-dvm",) if any(timing.is_unnamed_kernel for timing in timings) else header.table.targets


def _rows(lines: Iterator[tuple[int, str]], header: Header, file: Path) -> Iterator[_Row]:
    number = 0

    def texts() -> Iterator[str]:
        nonlocal number
        for number, line in lines:  # noqa: B007
            yield line

    # A cell must follow the time, or a file that is cut inside a number would pass.
    last_read = max(header.name, (header.time or 0) + 1, header.columns.get(header.table.calls or "", 0))
    fewest, filled = min(last_read + 1, header.width), min(len(header.columns.keys() - {""}), 2)
    try:
        for row in csv.reader(texts(), delimiter=header.delimiter, skipinitialspace=True):
            cells = [cell.strip().removeprefix("'") for cell in row]
            if sum(map(bool, cells)) < filled or _is_total(cells[0]):  # a remark or a sum that the user added
                continue
            if len(cells) < fewest or any(cells[header.width :]):
                raise InputError(f"the row has {len(cells)} cells, not {header.width}", file, number)
            name = cells[header.name]
            if found := _FULL_NAME.fullmatch(name):
                yield _Row(number, _with_last_slash(found[1]), cells)
            elif name and not _is_total(name) and not (len(name) < 40 and plain(name) in header.table.names):
                yield _Row(number, name, cells)
    except csv.Error as error:
        raise InputError(f"not a valid table: {error}", file, number) from None


def _is_total(cell: str) -> bool:
    return len(cell) < 200 and bool(_TOTAL.fullmatch(cell.rstrip(":：")))


def _with_last_slash(name: str) -> str:
    """A data dump can print a full name as it stands in a file's name, with underscores for slashes."""
    return name if "/" in name else name.replace("_GraphKernel_", "/GraphKernel_", 1)


def _calls(row: _Row, header: Header) -> int:
    if header.table.calls not in header.columns:
        return 1
    return int(re.sub(r"[.,]0{1,2}$|\D", "", row.cells[header.columns[header.table.calls or ""]])[:18] or 1)


def _gives_nan(row: _Row, header: Header) -> bool:
    cell = {name: row.cells[at].casefold() for name, at in header.columns.items() if at < len(row.cells)}
    has_nan = any(cell.get(name, "").lstrip("-") == "nan" for name in _VALUE_COLUMNS)
    return cell.get("io") == "output" and (has_nan or bool(re.match("[1-9]", cell.get("nancount", ""))))


class _TimeColumn:
    """Adds up the times under both decimal marks, until a number rules one of the marks out."""

    def __init__(self, header: Header, file: Path) -> None:
        self._header, self._file = header, file
        self._sums: dict[str, dict[str, float]] = {point: {} for point in _NUMBERS}
        self._first_with: dict[str, tuple[str, int]] = {}
        """The first time that has a comma, a point, or neither, with its line."""

    def add(self, row: _Row, calls: int) -> None:
        if self._header.time is None or (time := row.cells[self._header.time]).upper() == "N/A":
            return
        for point, sums in list(self._sums.items()):
            if (value := _number(time, point)) is None:
                del self._sums[point]
            else:
                sums[row.name] = sums.get(row.name, 0.0) + value * calls
        if not self._sums:
            cause = f"the time {time[:40]!r} is not a plain number, or has another decimal mark"
            raise InputError(cause, self._file, row.line)
        self._first_with.setdefault("," if "," in time else "." if "." in time else "", (time, row.line))

    def seconds(self) -> dict[str, float]:
        if len(self._sums) > 1:
            self._refuse_unclear_marks()
        return {name: time * self._header.unit for name, time in next(iter(self._sums.values())).items()}

    def _refuse_unclear_marks(self) -> None:
        """The profilers write a point. It is in doubt only among whole numbers, in a file saved anew."""
        is_point_unclear = self._header.delimiter != "," and "" in self._first_with
        for mark, name in ((",", "comma"), (".", "point"))[: 1 + is_point_unclear]:
            if mark in self._first_with:
                time, line = self._first_with[mark]
                cause = f"the {name} in {time!r} may be a decimal mark or group digits"
                raise InputError(
                    f"{cause}; give the profiler's own file, or save the times with four decimals",
                    self._file,
                    line,
                )


def _number(text: str, point: str) -> float | None:
    if len(text) > 40 or not _NUMBERS[point].fullmatch(text) or not text.strip(point)[:1].isdigit():
        return None
    return float(re.sub(rf"[^\deE+{point}-]", "", text).replace(",", "."))
