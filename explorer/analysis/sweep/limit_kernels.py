"""The kernels themselves at other limits, of which a sweep keeps only counts."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from explorer.fusion.graph_kernel_splitter import split_cluster
from explorer.fusion.pipeline import Fusion
from explorer.fusion.split.trace import Split


def splits_at(fusion: Fusion, splits: Sequence[Split], limits: Iterable[int]) -> Iterator[list[Split]]:
    """For each of some rising limits. A cluster that a higher limit leaves as it was keeps its `Split`."""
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
