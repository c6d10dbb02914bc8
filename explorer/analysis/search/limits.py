"""The size limits that a search steps through, downwards and upwards."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence

from explorer.fusion.graph_kernel_splitter import split_cluster
from explorer.fusion.pipeline import Fusion
from explorer.fusion.split.trace import Split

_SHRINK, _GROWTH = 0.7, 1.6


def lower_limits(size: int, single_steps: int = 0) -> Iterator[int]:
    """Yields limits that cut up a kernel of `size` ops, down to 1: a few steps of one, then larger steps."""
    while size > 1:
        size, single_steps = size - 1 if single_steps > 0 else int(size * _SHRINK), single_steps - 1
        yield size


def higher_limits(limit: int, next_limit: Callable[[int], int | None], single_steps: int) -> Iterator[int]:
    """Yields rising limits until the limit no longer binds.

    `next_limit` gives the lowest limit above a given one that changes a decision. The first `single_steps`
    limits are exactly those; later steps are larger.
    """
    while following := next_limit(limit):
        limit = following if single_steps > 0 else max(following, int(limit * _GROWTH))
        single_steps -= 1
        yield limit


def splits_at(fusion: Fusion, splits: Sequence[Split], limits: Iterable[int]) -> Iterator[list[Split]]:
    """Splits these clusters at some rising limits. A cluster that stays the same keeps its `Split`."""
    latest: list[Split | None] = [None] * len(splits)
    for limit in limits:
        settings = fusion.settings.with_limit(limit)
        now = [
            known
            if known and limit < (known.next_limit or limit + 1)
            else split_cluster(own.graph.as_node(own.name), settings, fusion.custom)
            for own, known in zip(splits, latest, strict=True)
        ]
        latest = list(now)
        yield now
