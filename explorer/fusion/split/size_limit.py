"""The size limit, which trims what a pattern proposes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import ClassVar, NamedTuple

from explorer.fusion.flags import LIMIT
from explorer.fusion.reason import Rank, Reason, RefusedEdge
from explorer.fusion.split.area import Area
from explorer.graph import Graph

DVM_CAP = 96
_SIZE = attrgetter("size")


class Offer(NamedTuple):
    area: int
    size: int


@dataclass(frozen=True, slots=True)
class SizeCheck(Reason):
    """The sums that the size limit did on one proposal."""

    code: ClassVar[str] = "size-limit"
    rank = Rank.SIZE_LIMIT
    is_flag = True
    held: int
    """The size of the visited area."""
    kept: tuple[Offer, ...]
    dropped: tuple[Offer, ...]
    limit: int
    budget: int
    """What the areas had to fit in: the limit, unless DVM lowered it."""
    io_count: int | None = None
    """Under the DVM cap: the candidates' inputs and outputs, which count only if the list fits the cap."""
    next_limit: int | None = None
    """The smallest higher limit that would decide otherwise, if there is one."""

    @property
    def total(self) -> int:
        return self.held + sum(offer.size for offer in (*self.kept, *self.dropped))

    @property
    def least_limit(self) -> int:
        """The lowest limit that is sure to decide the same. Under DVM's cap, that is only its own."""
        if self.io_count is not None:
            return self.limit
        return self.held + sum([offer.size for offer in self.kept]) if self.kept else 0

    @property
    def cap(self) -> int:
        return self.limit if self.io_count is None else min(self.limit, DVM_CAP)

    @property
    def gained_by_overflowing(self) -> bool:
        """Whether the list was over DVM's cap, so that its inputs and outputs were not deducted."""
        return bool(self.io_count) and self.total > self.cap

    def __str__(self) -> str:
        sizes = [self.held, *(offer.size for offer in (*self.kept, *self.dropped))]
        terms = " + ".join(map(str, sizes)) if len(sizes) <= 7 else f"{self.held} + {self.total - self.held}"
        text = f"{terms} = {self.total} ops {'exceed' if self.dropped else 'fit'} {self._budget_text()}"
        if self.gained_by_overflowing:
            text += f" (a list within it would have had {self.io_count} less, for its inputs and outputs)"
        return text

    def explain(self, edge: RefusedEdge, area: int) -> str:
        ends = " and ".join(edge.labels)
        return f"with the ops already fused to {ends}, the kernel would be too big: {self} (--{LIMIT})"

    def _budget_text(self) -> str:
        bound = f"DVM's cap of {DVM_CAP}" if self.cap < self.limit else f"the limit of {self.limit}"
        if self.budget < self.cap:
            return f"a budget of {self.budget}: {bound}, less {self.io_count} inputs and outputs"
        return "without a limit" if self.budget > 2**62 else bound


def check_size(held: int, offers: Sequence[Offer], limit: int) -> SizeCheck:
    kept, dropped = _trim(held, offers, limit)
    next_limit = held + sum([offer.size for offer in kept]) + dropped[0].size if dropped else None
    return SizeCheck(held, kept, dropped, limit, limit, None, next_limit)


def check_dvm_size(held: int, offers: Sequence[Offer], limit: int, io_count: int) -> SizeCheck:
    """Applies the limit as DVM does in release 2.3: with a cap, less the inputs and outputs."""
    total = held + sum(offer.size for offer in offers)

    def budget(flag: int) -> int:
        cap = min(flag, DVM_CAP)
        return cap if total > cap else max(cap - io_count, 0)

    kept, dropped = _trim(held, offers, budget(limit))
    higher = range(limit + 1, DVM_CAP + 1) if dropped else ()  # the budget does not rise steadily: try each
    next_limit = next((flag for flag in higher if _trim(held, offers, budget(flag))[0] != kept), None)
    return SizeCheck(held, kept, dropped, limit, budget(limit), io_count, next_limit)


def count_io(graph: Graph, numbers: Iterable[int]) -> int:
    """Counts the inputs and outputs of a set of ops as DVM does: each op that starts or ends a path."""
    inside = set(numbers)
    return sum(inside.isdisjoint(graph.users[n]) + inside.isdisjoint(graph.producers[n]) for n in inside)


def trim(total: int, candidates: list[Offer] | list[Area], budget: int) -> tuple[int, int]:
    """Removes the largest candidates from a list that, with the visited area, has `total` ops: too many.

    Returns the number of ops that are left, and the lowest budget that would keep one more candidate.
    """
    if len(candidates) > 1:
        candidates.sort(key=_SIZE)
    next_budget = total
    while total > budget and candidates:
        total, next_budget = total - candidates.pop().size, total
    return total, next_budget


def _trim(held: int, offers: Sequence[Offer], budget: int) -> tuple[tuple[Offer, ...], tuple[Offer, ...]]:
    """Returns the offers that are kept, and those that are dropped."""
    if (total := held + sum([offer.size for offer in offers])) <= budget:
        return tuple(offers), ()
    kept = list(offers)
    trim(total, kept, budget)
    return tuple(kept), tuple(sorted(offers, key=_SIZE)[len(kept) :])
