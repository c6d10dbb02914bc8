"""Choosing, round by round, which kernels of a group share a launch."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from explorer.fusion.parallel.branches import Branch
from explorer.fusion.parallel.cost import CostModel, Estimate, Load
from explorer.fusion.parallel.reasons import NoPartnerLeft, WindowFull
from explorer.fusion.reason import Reason
from explorer.graph import Op


@dataclass(frozen=True, eq=False)
class Window:
    """The longest accepted run of neighbours in a sorted front. With two or more members it is packed."""

    members: tuple[Op, ...]
    estimate: Estimate
    refused: Op | None
    """The next kernel of the front, if there is one."""
    stop: Reason
    """Why the window takes no further kernel."""

    @property
    def is_packed(self) -> bool:
        return len(self.members) > 1


class Round(NamedTuple):
    front: tuple[Op, ...]
    """The first remaining kernel of every branch, heaviest first."""
    windows: tuple[Window, ...]
    """The windows into which the front was divided, in order."""
    dropped: tuple[Window, ...]
    """If nothing was packed, the heaviest kernel is given up, again and again until a pair fits."""


class _Head(NamedTuple):
    """A branch's next kernel. Heads sort heaviest first, and at equal weights in branch order."""

    lightness: int
    branch: int
    depth: int


@dataclass(frozen=True)
class Search:
    loads: Mapping[Op, Load]
    model: CostModel
    max_num_for_fuse: int

    def rounds(self, branches: Sequence[Branch]) -> Iterator[Round]:
        heads = [head for number in range(len(branches)) for head in self._head(branches, number, 0)]
        while len(heads) > 1:
            heads.sort()
            front = _kernels(branches, heads)
            windows = tuple(self._windows(front))
            packed = {op for window in windows if window.is_packed for op in window.members}
            yield Round(front, windows, () if packed else tuple(self._drop(branches, heads)))
            if packed:
                steps = [(head, op in packed) for head, op in zip(heads, front, strict=True)]
                heads = [
                    new
                    for head, step in steps
                    for new in self._head(branches, head.branch, head.depth + step)
                ]

    def _head(self, branches: Sequence[Branch], number: int, depth: int) -> list[_Head]:
        """Returns the head of a branch at that depth as a list, which is empty past the branch's end."""
        return [_Head(-self.loads[op].weight, number, depth) for op in branches[number][depth : depth + 1]]

    def _windows(self, front: Sequence[Op]) -> Iterator[Window]:
        start = 0
        while start < len(front):
            window = self._window(front, start)
            start += len(window.members)
            yield window

    def _window(self, front: Sequence[Op], start: int) -> Window:
        # MindSpore bisects. Every prefix of an accepted window is accepted, so growing it gives the same.
        loads = [self.loads[front[start]]]
        accepted = self.model.estimate(loads)
        for end in range(start + 1, len(front)):
            loads.append(self.loads[front[end]])
            longer = self.model.estimate(loads)
            if (
                stop := WindowFull(self.max_num_for_fuse)
                if len(loads) > self.max_num_for_fuse
                else longer.refusal
            ):
                return Window(tuple(front[start:end]), accepted, front[end], stop)
            accepted = longer
        return Window(tuple(front[start:]), accepted, None, NoPartnerLeft())

    def _drop(self, branches: Sequence[Branch], heads: list[_Head]) -> Iterator[Window]:
        """Gives up the heaviest kernel, again and again, until the next kernel of its branch fits a pair."""
        while len(heads) > 1:
            yield self._window(_kernels(branches, heads[:2]), 0)
            gone = heads.pop(0)
            for head in self._head(branches, gone.branch, gone.depth + 1):
                place = bisect_left(heads, head)
                heads.insert(place, head)
                around = _kernels(branches, heads[max(place - 1, 0) : place + 2])
                if any(window.is_packed for window in self._windows(around)):
                    return


def _kernels(branches: Sequence[Branch], heads: Sequence[_Head]) -> tuple[Op, ...]:
    return tuple([branches[head.branch][head.depth] for head in heads])
