"""Picks one rank of a distributed job. Each rank compiles graphs of its own, so ranks are never mixed."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from explorer.fusion.reason import listed
from explorer.graph import ExplorerError
from explorer.readers.runs.survey import Found, Kind

_RANK = re.compile(r"(?:rank|worker|device|train_parallel)[_-]?(\d{1,6})(?:\.log.*)?")
"""Folders and logs as MindSpore, msrun, capture and the usual launch scripts name them."""
_MOST_LISTED = 8


def rank_of(path: Path) -> int | None:
    """Returns the rank that the file's name gives, or else the nearest folder's name above it."""
    return next((int(found[1]) for found in map(_RANK.fullmatch, reversed(path.parts)) if found), None)


def ranks_of_dumps(files: Sequence[Found]) -> list[int]:
    """Returns the ranks that have dumps, rising. A dump that the user named hides those in folders."""
    dumps = [found for found in files if found.kind is Kind.DUMP]
    ranks = {rank_of(found.path) for found in [found for found in dumps if found.is_named] or dumps}
    return sorted(rank for rank in ranks if rank is not None)


def choose_rank(ranks: Collection[int], asked: int | None) -> int | None:
    """Returns the rank that the user asked for, else the lowest."""
    if asked is None or asked in ranks:
        return min(ranks, default=None) if asked is None else asked
    there = f"They are of {_named(ranks)}." if ranks else "No folder or log among them names a rank."
    raise ExplorerError(f"The files have no rank {asked}.", code="unknown-name", notes=[there])


def rank_note(rank: int, ranks: Collection[int]) -> str:
    others = [each for each in sorted(ranks) if each != rank]
    return (
        f"This is rank {rank} of a distributed job. The files of {_named(others)} were set aside; "
        f"to see one, give --rank {others[0]} (in Python, rank={others[0]})."
    )


def _named(ranks: Collection[int]) -> str:
    if len(ranks) > _MOST_LISTED:
        return f"{len(ranks):,} ranks from {min(ranks)} to {max(ranks)}"
    return f"rank{'s' * (len(ranks) > 1)} {listed([*map(str, sorted(ranks))])}"
