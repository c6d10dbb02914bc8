"""Picks one table among a run's profiles, statistics dumps and execution orders, and reads it.

A profiler writes the same times into several tables, so different tables are never added up.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from explorer.graph.progress import Progress
from explorer.graph.records import Profile
from explorer.readers.profiles import headers
from explorer.readers.profiles.profile import read_profile
from explorer.readers.text import read_head

_BEST_FIRST = (
    headers.KERNEL_DETAILS,
    headers.OP_SUMMARY,
    headers.GPU,
    headers.OLD_ASCEND,
    headers.HOST,
    headers.STATISTICS,
    headers.EXECUTE_ORDER,
    headers.EXECUTION_ORDER,
)
_RANK_IN_NAME = re.compile(r"(?:op_detail_info|aicore_intermediate|profiler_info)_(\d{1,9})\D")
_EXPORT_TIME = re.compile(r"_\d{14,}")


class TableFile(NamedTuple):
    path: Path
    is_named: bool
    """The user gave this very file, not a folder that holds it."""
    modified: float


def read_best_table(
    files: Sequence[TableFile], rank: int | None, notes: list[str], progress: Progress
) -> Profile:
    """Prefers a file that the user named, then the dumps' rank, then the device's times, then the newest."""
    tables = {file: header.table for file in files if (header := headers.header_in(read_head(file.path)))}

    def order(file: TableFile) -> tuple[float, ...]:
        own_rank, table = _rank_of(file.path), tables[file]
        is_other_rank = own_rank not in (None, rank or 0)
        return not file.is_named, not table.times, is_other_rank, _BEST_FIRST.index(table), -file.modified

    best = min(tables, key=order)
    summaries = [file for file, table in tables.items() if table is headers.OP_SUMMARY]
    slices = _slices(best, summaries) if best in summaries else [best.path]
    profile = read_profile(slices, progress)
    if len(slices) > 1:
        notes.append(f"The profile is the sum of {len(slices)} op_summary files in {best.path.parent}.")
    if len(files) > len(slices):
        notes.append(f"Of {len(files)} tables that list kernels, {best.path} is used.")
    notes += _notes(profile, best.path.name)
    return profile


def _rank_of(file: Path) -> int | None:
    """The rank is in the table's name, or on Ascend in that of a file at the top of the profile's folder."""
    infos = (info for folder in file.parents[1:3] for info in folder.glob("profiler_info_*.json"))
    return next(
        (int(found[1]) for each in (file, *infos) if (found := _RANK_IN_NAME.search(each.name))), None
    )


def _slices(best: TableFile, summaries: Sequence[TableFile]) -> list[Path]:
    """CANN cuts a long table into several files. A second export writes each again, with a later time."""
    beside = (
        file.path
        for file in summaries
        if (file.path.parent, file.is_named) == (best.path.parent, best.is_named)
        and all(each.path.name.startswith("op_summary_") for each in (file, best))
    )
    return list({_EXPORT_TIME.sub("", path.name): path for path in sorted(beside)}.values()) or [best.path]


def _notes(profile: Profile, name: str) -> Iterator[str]:
    if not profile.has_times:
        yield f"{name} is {profile.title}. It names the kernels, but has no times."
    elif profile.title == headers.OLD_ASCEND.title:
        yield f"{name} is {profile.title}. It has only the kernels that ran on the AI Core."
    if any(timing.is_unnamed_kernel for timing in profile.timings):
        yield (
            f"{name} has DVM's kernels under the name of DVM's own program, vmain_mix_aiv or vmain_mix_aic, "
            "so they cannot be told apart. kernel_details.csv names them, if the profiler's activities "
            "include the CPU."
        )
    if profile.with_nan:
        first, others = profile.with_nan[0], len(profile.with_nan) - 1
        yield f"In {name}, {first} is the first that gives NaN" + (
            f"; {others:,} later ones do too." if others else "."
        )
