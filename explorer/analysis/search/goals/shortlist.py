"""Goal: a few settings with different kernels, which are the most worth timing in real runs."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from itertools import chain, zip_longest
from typing import NamedTuple

from explorer.analysis.cost import Cost, cost_of, is_launched
from explorer.analysis.search.edits import Edit, edited
from explorer.analysis.search.goals.cheapest import WORTHWHILE, Score
from explorer.analysis.search.trials import Trials
from explorer.fusion.pipeline import Fusion
from explorer.fusion.settings import Settings
from explorer.kernels.composite import kernel_identity
from explorer.kernels.inlining import SAFE_SIZE

Lever = Sequence[Sequence[Edit]]
"""One kind of change, such as the size limit: the positions that it can take, each as a list of edits."""

_LAUNCH_IN_BYTES = {"CPU": 100_000, "GPU": 4_000_000, "Ascend": 4_000_000}
"""Roughly how many bytes a device moves in the time of one launch. It only orders the settings."""
_LEAST_CHANGE = 0.02
"""A setting that changes less than this share of the step could not be told apart by a clock."""


class Pick(NamedTuple):
    settings: Settings
    cost: Cost


class Shortlist:
    """Searches from the run `start`. Once `has_time` returns False, no further setting is rated."""

    def __init__(self, start: Fusion, has_time: Callable[[], bool]) -> None:
        self._trials, self._start, self._has_time = Trials(start), start.settings, has_time
        self._scores: dict[Settings, Score] = {}
        self._picked: list[Counter[Hashable]] = []
        self._launch = _LAUNCH_IN_BYTES[start.settings.target.device]

    @property
    def searched(self) -> int:
        return len(self._scores)

    def picks(self, levers: Sequence[Lever]) -> Iterator[Pick]:
        """Yields the start, the best mix of all levers, and then each lever's best positions in turn.

        Counts miss much of what makes a kernel slow. So each lever gets a turn before any gets a second.
        """
        alone = partial(self._rating, self._start)
        ranked = sorted(
            (sorted(lever, key=alone) for lever in levers if lever), key=lambda lever: alone(lever[0])
        )
        positions = [edits for turn in zip_longest(*ranked) for edits in turn if edits]
        singles = (edited(self._start, edits) for edits in positions if alone(edits) < math.inf)
        yield from filter(None, map(self.pick, chain([self._start, self._best_mix(positions)], singles)))

    def pick(self, settings: Settings) -> Pick | None:
        """Returns None if these settings give nearly the kernels of an earlier pick, or may not compile."""
        if self._may_compile_slowly(settings):
            return None
        launches = self._launches(self._trials.at(settings).fusion)
        least = _LEAST_CHANGE * launches.total()
        if any(
            max((launches - other).total(), (other - launches).total()) <= least for other in self._picked
        ):
            return None
        self._picked.append(launches)
        return Pick(settings, self._score(settings).cost)

    def _best_mix(self, positions: Sequence[Sequence[Edit]]) -> Settings:
        """Adds each position that pays with the earlier ones in force. One may only pay after another."""
        best = self._start
        for edits in [*sorted(positions, key=partial(self._rating, best))] * 2:
            if self._rating(best, edits) < self._rating(best, ()) * (1 - WORTHWHILE):
                best = edited(best, edits)
        return best

    def _rating(self, base: Settings, edits: Sequence[Edit]) -> float:
        """Estimates the step's time in arbitrary units. It is infinite for a setting that is ruled out."""
        settings = edited(base, edits)
        if (settings not in self._scores and not self._has_time()) or self._may_compile_slowly(settings):
            return math.inf
        return self._weight(self._score(settings).cost)

    def _may_compile_slowly(self, settings: Settings) -> bool:
        return self._score(settings).inlined > max(self._score(self._start).inlined, SAFE_SIZE)

    def _score(self, settings: Settings) -> Score:
        if settings not in self._scores:
            trial = self._trials.at(settings)
            self._scores[settings] = Score.of(trial.fusion, trial.cost)
        return self._scores[settings]

    def _weight(self, cost: Cost) -> int:
        return cost.launches * self._launch + cost.bytes

    def _launches(self, fusion: Fusion) -> Counter[Hashable]:
        """Returns each distinct kernel or plain op of a run, with its estimated part of the step."""
        launches = Counter[Hashable]({"kernels in packs": sum(fusion.packs) * self._launch})
        for kernel in fusion.kernels:
            launches[kernel_identity(kernel)] += self._weight(cost_of([kernel.node]))
        for op in (op for graph in fusion.final_graphs for op in graph.ops):
            if op.body is None and is_launched(op):
                launches[op.type, *(each.type_text for each in op.inputs)] += self._weight(cost_of([op]))
        return launches
