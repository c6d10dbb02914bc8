"""GPU kernel selection as MindSpore v0.5 did it: a native kernel, else an AKG one, else an error."""

from explorer.kernels.selection.casts import Cast, CastFix
from explorer.kernels.selection.matching import Attempt, Request
from explorer.kernels.selection.registries import Row, rows_of, tables_version
from explorer.kernels.selection.selecting import DeviceInfo, OpSelection, Selection, select_kernels

__all__ = [
    "Attempt",
    "Cast",
    "CastFix",
    "DeviceInfo",
    "OpSelection",
    "Request",
    "Row",
    "Selection",
    "rows_of",
    "select_kernels",
    "tables_version",
]
