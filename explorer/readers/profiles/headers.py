"""Recognises the tables that list a run's kernels, by their header lines.

The columns are those that MindSpore's and CANN's profilers write. They are compared without case, spaces
and underscores, and in any order, so that a table may have been through a spreadsheet.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple
from unicodedata import normalize

COLUMNS = "a column such as full_op_name, Name or Op Name, or one such as op_total_time(ms) or Duration(us)"
ASCEND = ("ascend-dvm", "ascend-akg")
_SECONDS = {"ms": 1e-3, "us": 1e-6, "μs": 1e-6, "ns": 1e-9}
_WITH_UNIT = re.compile(r"(.*)\((ms|us|μs|ns)\)")


class Table(NamedTuple):
    """One kind of table."""

    title: str
    names: tuple[str, ...]
    """The column of the kernels' full names is the first of these that is present."""
    times: tuple[str, ...] = ()
    """Likewise for the times, without the unit. A table without times has a `mark` instead."""
    mark: str | None = None
    """Another column that must be present."""
    calls: str | None = None
    targets: tuple[str, ...] = ()
    """The targets that can have written it, if not all can."""
    has_mean_times: bool = False
    """A row has the time of one call, in milliseconds, and not the sum over all calls."""


# The GPU's op_total_time is the time that the host took to launch the kernel.
GPU = Table(
    "a GPU profile",
    ("opfullname", "opname"),
    ("cudaactivitycosttime",),
    calls="opoccurrences",
    targets=("gpu", "gpu-dynamic"),
)
HOST = Table("a CPU profile", ("fullopname", "opfullname", "opname"), ("optotaltime",), calls="opoccurrences")
OP_SUMMARY = Table("an Ascend profile", ("opname",), ("taskduration",), targets=ASCEND)
KERNEL_DETAILS = Table("an Ascend profile", ("name", "opname"), ("duration", "taskduration"), targets=ASCEND)
OLD_ASCEND = Table(
    "an Ascend profile of an older MindSpore",
    ("fullkernelname", "fullopname", "fulloptime"),
    ("executiontime", "taskduration"),
    calls="executionfrequency",
    targets=ASCEND,
    has_mean_times=True,
)
STATISTICS = Table("a statistics dump", ("opname",), mark="slot", targets=("gpu", "gpu-dynamic", *ASCEND))
EXECUTE_ORDER = Table("an execution order", ("nodename",), mark="logicid")
EXECUTION_ORDER = Table("an execution order", ("nodeexecutionorder-fullnamewithscope",))
_TABLES = (GPU, HOST, OP_SUMMARY, KERNEL_DETAILS, OLD_ASCEND, STATISTICS, EXECUTE_ORDER, EXECUTION_ORDER)


class Header(NamedTuple):
    table: Table
    delimiter: str
    columns: Mapping[str, int]
    """The position of each column, by its plain name."""
    width: int
    name: int
    time: int | None
    unit: float
    """In seconds."""


def plain(cell: str) -> str:
    return re.sub(r'[\s"_]', "", normalize("NFKC", cell)).casefold()


def header_in(head: str) -> Header | None:
    """Finds the header among a file's first lines. A spreadsheet's user may have put a title above it."""
    lines = head[:20_000].split("\n", 20)[:20]
    likely = (line for line in lines if re.search("name|time", line, re.IGNORECASE))
    return next(filter(None, map(parse_header, likely)), None)


def parse_header(line: str) -> Header | None:
    for delimiter in ",;\t|":
        cells = list(map(plain, line[:10_000].split(delimiter)))
        columns = {cell: position for position, cell in reversed(list(enumerate(cells)))}
        if "size(kb)" in columns:  # in operator_memory.csv, Duration(us) is how long memory was held
            return None
        for table in _TABLES:
            name = next((columns[each] for each in table.names if each in columns), None)
            time = _time_column(table, columns)
            if name is not None and (time or not table.times) and table.mark in (None, *columns):
                return Header(table, delimiter, columns, len(cells), name, *(time or (None, 0.0)))
    return None


def _time_column(table: Table, columns: Mapping[str, int]) -> tuple[int, float] | None:
    """Returns the column's position, and its unit in seconds."""
    found = {
        match[1]: (position, _SECONDS[match[2]])
        for cell, position in columns.items()
        if (match := _WITH_UNIT.fullmatch(cell))
    }
    if table.has_mean_times:
        found |= {cell: (position, _SECONDS["ms"]) for cell, position in columns.items()}
    return next((found[name] for name in table.times if name in found), None)
