"""Sweeps the size limit, and groups the limits that give the same result into plateaus."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from explorer.analysis.clusters import find_cluster
from explorer.analysis.search.goals.every_limit import Step, every_limit, known_steps
from explorer.analysis.sweep.counts import Plateau, Tally, counts_of, distinct, tally, total
from explorer.analysis.sweep.plateaus import Stop
from explorer.analysis.sweep.result import Sweep
from explorer.fusion.pipeline import Fusion
from explorer.fusion.recorded import WANTED
from explorer.fusion.settings import NO_LIMIT, Settings
from explorer.fusion.split.size_limit import DVM_CAP
from explorer.graph import ExplorerError
from explorer.graph.errors import is_whole
from explorer.graph.progress import Progress, silent


def sweep(
    fusion: Fusion,
    *,
    cluster: int | str | None = None,
    max_limit: int | None = None,
    progress: Progress = silent,
) -> Sweep:
    """Returns the result at every limit from 1 to `max_limit`, by default twice the run's own limit."""
    if fusion.model.is_outline:
        raise ExplorerError(f"No other limit can be tried, as the input has no shapes. Add {WANTED}.")
    wanted = None if cluster is None else find_cluster(fusion, cluster).name
    splits = tuple(split for split in fusion.real_run.replayed if wanted in (None, split.name))
    bound = _bound(fusion.settings, max_limit)
    repeats = distinct(splits, fusion.model)
    steps = every_limit(fusion, list(repeats), bound, tally, progress)
    is_settled = all(each[max(each)].next_limit is None for each in steps)
    cap = DVM_CAP if any(split.digest.is_capped for split in splits) else None
    stop: Stop = "settled" if is_settled else "twice-the-limit" if max_limit is None else "max-limit"
    return Sweep(
        fusion=fusion,
        cluster=None if cluster is None else splits[0].name,
        plateaus=tuple(_plateaus(_changes(steps), list(repeats.values()), bound, is_settled, cap)),
        stop=stop,
        current=counts_of(splits, fusion.model),
        bound_clusters=tuple(split.name for split in splits if split.next_limit is not None),
        dvm_cap=cap,
    )


def highest_limit_swept(fusion: Fusion) -> int:
    """Returns how far earlier sweeps of this model, under the same other flags, have had to go."""
    return max((limit for _, limit in known_steps(fusion, tally)), default=0)


def _bound(settings: Settings, max_limit: int | None) -> int:
    if max_limit is None:
        return min(2 * max(settings.limit, 1), NO_LIMIT)
    if not is_whole(max_limit) or max_limit < 1:
        raise ExplorerError(f"The highest limit must be a whole number from 1 up, not {max_limit!r}.")
    return min(int(max_limit), NO_LIMIT)


def _changes(steps: Sequence[dict[int, Step]]) -> dict[int, dict[int, Tally]]:
    """Returns by limit the clusters whose result differs from that at the limit below."""
    changes: dict[int, dict[int, Tally]] = defaultdict(dict, {1: {}})
    for cluster, by_limit in enumerate(steps):
        below = None
        for limit, step in sorted(by_limit.items()):
            if step.summary != below:
                changes[limit][cluster] = below = step.summary
    return changes


def _plateaus(
    changes: dict[int, dict[int, Tally]], repeats: list[int], bound: int, is_settled: bool, cap: int | None
) -> Iterator[Plateau]:
    firsts = sorted(changes)
    lasts = [first - 1 for first in firsts[1:]] + [firsts[-1] if bound == NO_LIMIT else bound]
    tallies: dict[int, Tally] = {}
    kernels_below = None
    for first, last in zip(firsts, lasts, strict=True):
        tallies |= changes[first]
        counts = total([tallies[cluster] for cluster in range(len(repeats))], repeats)
        gained = 0 if kernels_below is None else max(counts.kernels - kernels_below, 0)
        is_final = is_settled and first == firsts[-1]
        capped = cap is not None and counts.trims > 0 and (last > cap or is_final)
        yield Plateau(first, last, counts, gained, capped, is_final)
        kernels_below = counts.kernels
