"""Finding a cluster by what a user calls it."""

from explorer.analysis.markup import brief
from explorer.fusion.pipeline import Fusion
from explorer.fusion.reason import counted
from explorer.fusion.split.trace import Split
from explorer.graph import ExplorerError

_LISTED = 8


def find_cluster(fusion: Fusion, wanted: int | str | None) -> Split:
    """By its number from 1, its name or a unique part of that. None means the largest."""
    splits, largest = fusion.splits, fusion.largest_split
    if largest is None:
        raise ExplorerError("This model has no cluster.")
    if wanted is None:
        return largest
    text = str(wanted)
    if text.lstrip("-").isdecimal():
        if not 1 <= int(text) <= len(splits):
            raise ExplorerError(f"There is no cluster {text}: the model has {len(splits)}, counted from 1.")
        return splits[int(text) - 1]
    found = [split for split in splits if split.name == text] or [s for s in splits if text in s.name]
    if len(found) == 1:
        return found[0]
    listing = "".join(
        f"\n  {fusion.cluster_numbers[s.name]}: {brief(s.name)}" for s in (found or splits)[:_LISTED]
    )
    raise ExplorerError(f"{text!r} names {counted(len(found), 'cluster')}. Give one's number:{listing}")
