"""Goal: a few settings with different kernels, which are the most worth timing in real runs."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from itertools import chain, zip_longest
from typing import NamedTuple

from explorer.analysis.cost import Cost, bytes_moved
from explorer.analysis.search.edits import Edit, edited
from explorer.analysis.search.goals.cheapest import WORTHWHILE, Score
from explorer.analysis.search.launch_times import LaunchTimes, launches_of
from explorer.analysis.search.trials import Trials
from explorer.fusion.kernel import Kernel
from explorer.fusion.pipeline import Fusion
from explorer.fusion.settings import Settings
from explorer.graph import Op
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
    """Searches from the run `start`. Once `has_time` returns False, no further setting is rated.

    Settings are rated by `times`, or without those by their launches and bytes.
    """

    def __init__(self, start: Fusion, has_time: Callable[[], bool], times: LaunchTimes | None = None) -> None:
        self._trials, self._start, self._has_time = Trials(start), start.settings, has_time
        self._scores: dict[Settings, Score] = {}
        self._times, self._ratings = times, dict[Settings, float]()
        self._picked: list[Counter[Hashable]] = []
        self._launch = _LAUNCH_IN_BYTES[start.settings.target.device]

    @property
    def searched(self) -> int:
        return len(self._scores)

    def picks(self, levers: Sequence[Lever]) -> Iterator[Pick]:
        """Yields the start, the best mix of all levers, and then each lever's best positions in turn.

        Estimates miss much of what makes a kernel slow. So each lever gets a turn before any gets a second.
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
        return self._ratings[settings]

    def _may_compile_slowly(self, settings: Settings) -> bool:
        return self._score(settings).inlined > max(self._score(self._start).inlined, SAFE_SIZE)

    def _score(self, settings: Settings) -> Score:
        if settings not in self._scores:
            trial = self._trials.at(settings)
            self._scores[settings] = Score.of(trial.fusion, trial.cost)
            self._ratings[settings] = (
                sum(map(self._weight, launches_of(trial.fusion)))
                if self._times
                else trial.cost.launches * self._launch + trial.cost.bytes
            )
        return self._scores[settings]

    def _weight(self, launch: Kernel | Op) -> int:
        if self._times:
            return round(self._times.seconds(launch) * 1e9)
        return self._launch + bytes_moved(launch.node if isinstance(launch, Kernel) else launch)

    def _launches(self, fusion: Fusion) -> Counter[Hashable]:
        """Returns each distinct kernel or plain op of a run, with its estimated part of the step."""
        launches = Counter[Hashable]({"kernels in packs": sum(fusion.packs) * self._launch})
        for each in launches_of(fusion):
            if isinstance(each, Kernel):
                launches[kernel_identity(each)] += self._weight(each)
            else:
                launches[each.type, *(tensor.type_text for tensor in each.inputs)] += self._weight(each)
        return launches
