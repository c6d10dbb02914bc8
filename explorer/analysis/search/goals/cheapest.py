"""Goal: the set of edits that saves most launches and bytes in the whole model."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import cycle
from math import inf
from typing import NamedTuple

from explorer.analysis.cost import Cost
from explorer.analysis.search.edits import Edit
from explorer.analysis.search.trials import Trials
from explorer.fusion.pipeline import Fusion
from explorer.fusion.reuse import first_equals
from explorer.graph.progress import Progress
from explorer.kernels.inlining import SAFE_SIZE, inlined_size

WORTHWHILE = 0.0025
"""What an edit must save, as its share of the launches plus its share of the bytes."""


class Score(NamedTuple):
    """What this goal keeps of a trial."""

    cost: Cost
    inlined: int
    """On the CPU, the size of the largest expression that AKG has to compile."""

    @classmethod
    def of(cls, fusion: Fusion, cost: Cost) -> Score:
        splits = fusion.splits if fusion.settings.target.name == "cpu" else ()
        distinct = set(first_equals(splits, fusion.model).values())
        kernels = [kernel for kernel in fusion.kernels if kernel.split in distinct]
        return cls(cost, max((inlined_size(kernel.body) for kernel in kernels), default=0))

    def load(self, start: Score) -> float:
        """Returns the launches and the bytes, each as a share of those at the start, added up."""
        launches = self.cost.launches / max(start.cost.launches, 1)
        return launches + (self.cost.bytes + 1) / (start.cost.bytes + 1)

    def harms(self, start: Score, slack: float = 0) -> bool:
        """Neither count may be traded for the other, since only a timing can tell which matters more."""
        has_more_bytes = self.cost.bytes > start.cost.bytes * (1 + slack)
        may_compile_slowly = self.inlined > max(start.inlined, SAFE_SIZE)
        return self.cost.launches > start.cost.launches or has_more_bytes or may_compile_slowly


class Cheapest:
    """Edits interact, so each is judged with the others in force. Bytes may rise by the share `slack`."""

    def __init__(
        self, start: Fusion, cost_of: Callable[[Fusion], Cost], slack: float, progress: Progress
    ) -> None:
        self.scores: dict[frozenset[Edit], Score] = {}
        self._cost_of, self._slack, self._expected = cost_of, slack, 1
        self.trials = Trials(
            start, lambda *_: progress("Trying flags", min(len(self.scores) / self._expected, 0.95))
        )

    def score(self, edits: frozenset[Edit]) -> Score:
        if edits not in self.scores:
            fusion = self.trials.under(*sorted(edits, key=str)).fusion
            self.scores[edits] = Score.of(fusion, self._cost_of(fusion))
        return self.scores[edits]

    def best(self, admitting: Sequence[Edit], others: Sequence[Edit]) -> frozenset[Edit]:
        """Starts with every op admitted, as two may only pay together, and toggles one edit at a time."""
        edits, nothing = [*others, *admitting], frozenset[Edit]()
        self._expected = 2 * len(edits) + 2
        chosen = self._descend(frozenset(admitting), edits, may_harm=True)
        if self.score(chosen).harms(self.score(nothing), self._slack):
            nearest = min(nothing, *(chosen ^ {edit} for edit in edits), key=self._rating)
            chosen = self._descend(nearest, edits, may_harm=False)
        return min(nothing, chosen, key=self._rating)

    def _descend(self, chosen: frozenset[Edit], edits: Sequence[Edit], *, may_harm: bool) -> frozenset[Edit]:
        unchanged = 0
        for edit in cycle(edits):
            if unchanged == len(edits):
                break
            is_better = self._rating(chosen ^ {edit}, may_harm) < self._rating(chosen, may_harm)
            chosen, unchanged = (chosen ^ {edit}, 1) if is_better else (chosen, unchanged + 1)
        return chosen

    def _rating(self, edits: frozenset[Edit], may_harm: bool = False) -> float:
        """Lower is better."""
        start, score = self.score(frozenset()), self.score(edits)
        if not may_harm and score.harms(start, self._slack):
            return inf
        return score.load(start) + WORTHWHILE * len(edits)
