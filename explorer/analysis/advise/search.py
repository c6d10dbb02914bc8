"""Finds the set of moves that saves most. Moves interact, so each is judged with the others in force."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import cycle
from math import inf
from typing import NamedTuple

from explorer.analysis.advise.moves import Move, with_moves
from explorer.analysis.advise.sizes import Sizes
from explorer.analysis.cost import Cost
from explorer.fusion.pipeline import Fusion, fuse
from explorer.fusion.reuse import first_equals
from explorer.fusion.settings import Settings
from explorer.graph import Model
from explorer.graph.progress import Progress
from explorer.kernels.inlining import SAFE_SIZE, inlined_size

WORTHWHILE = 0.0025
"""What a move must save, as its share of the launches plus its share of the bytes."""


class Outcome(NamedTuple):
    cost: Cost
    inlined: int
    """The largest expression that AKG has to compile, on the CPU."""

    @classmethod
    def of(cls, fusion: Fusion, sizes: Sizes) -> Outcome:
        splits = fusion.splits if fusion.settings.target.name == "cpu" else ()
        distinct = set(first_equals(splits, fusion.model).values())
        kernels = [kernel for kernel in fusion.kernels if kernel.split in distinct]
        return cls(sizes.cost(fusion), max((inlined_size(kernel.body) for kernel in kernels), default=0))

    def load(self, start: Outcome) -> float:
        """2 at the start, and lower is better."""
        shares = (
            self.cost.launches / max(start.cost.launches, 1),
            (self.cost.bytes + 1) / (start.cost.bytes + 1),
        )
        return sum(shares)

    def harms(self, start: Outcome, slack: float = 0) -> bool:
        """Neither count may be traded for the other: only a measurement can tell which matters more."""
        is_dearer = self.cost.launches > start.cost.launches or self.cost.bytes > start.cost.bytes * (
            1 + slack
        )
        return is_dearer or self.inlined > max(start.inlined, SAFE_SIZE)


class Search:
    def __init__(
        self, model: Model, own: Fusion, settings: Settings, sizes: Sizes, progress: Progress
    ) -> None:
        self._model, self._custom, self._settings = model, own.custom, settings
        self._sizes, self._progress = sizes, progress
        self._outcomes: dict[frozenset[Move], Outcome] = {}
        self._expected = 1
        self.slack = 0.0
        """The share by which bytes may rise."""

    @property
    def trials(self) -> int:
        return len(self._outcomes)

    def outcome(self, moves: frozenset[Move]) -> Outcome:
        if moves not in self._outcomes:
            settings, done = with_moves(self._settings, moves), min(self.trials / self._expected, 0.95)
            run = fuse(self._model, settings, self._custom, lambda *_: self._progress("Trying flags", done))
            self._outcomes[moves] = Outcome.of(run, self._sizes)
        return self._outcomes[moves]

    def best(self, admitting: Sequence[Move], others: Sequence[Move]) -> frozenset[Move]:
        """Start with every op let in, as two may only pay together; then toggle one move at a time."""
        moves = [*others, *admitting]
        self._expected = 2 * len(moves) + 2
        chosen = self._descend(frozenset(admitting), moves, may_harm=True)
        if self.outcome(chosen).harms(self.outcome(frozenset()), self.slack):
            chosen = self._descend(chosen, moves, may_harm=False)
        return min(frozenset(), chosen, key=lambda each: self._score(each, may_harm=False))

    def _descend(self, chosen: frozenset[Move], moves: Sequence[Move], *, may_harm: bool) -> frozenset[Move]:
        if not may_harm:
            nearby = (frozenset[Move](), *(chosen ^ {move} for move in moves))
            chosen = min(nearby, key=lambda each: self._score(each, may_harm=False))
        unchanged = 0
        for move in cycle(moves):
            if unchanged == len(moves):
                break
            is_better = self._score(chosen ^ {move}, may_harm) < self._score(chosen, may_harm)
            chosen, unchanged = (chosen ^ {move}, 1) if is_better else (chosen, unchanged + 1)
        return chosen

    def _score(self, moves: frozenset[Move], may_harm: bool) -> float:
        start, outcome = self.outcome(frozenset()), self.outcome(moves)
        if not may_harm and outcome.harms(start, self.slack):
            return inf
        return outcome.load(start) + WORTHWHILE * len(moves)
