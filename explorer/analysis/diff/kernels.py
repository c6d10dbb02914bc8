"""Which kernels were split, joined, changed, added or lost between two runs whose ops are matched."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from explorer.analysis.cost import is_launched
from explorer.analysis.diff.matching import Side
from explorer.fusion.kernel import Kernel
from explorer.graph import Op
from explorer.graph.graph import PLUMBING

Kind = Literal["split", "unfused", "lost", "joined", "fused", "added", "changed"]
_KINDS: dict[str, tuple[Kind, Kind, Kind]] = {
    "A": ("split", "unfused", "lost"),
    "B": ("joined", "fused", "added"),
}
"""For a kernel of each run: the other run spreads its ops out, runs them all as plain ops, or lacks them."""


class Part(NamedTuple):
    """Some of a kernel's ops, and where the other run has them."""

    place: Literal["kernel", "plain", "absent"]
    """Absent ops have no counterpart in the other run."""
    kernel: str | None
    ops: int


class Layout:
    """Where one run has each op."""

    def __init__(self, side: Side) -> None:
        self.side = side
        self.kernels = {kernel.name: kernel for kernel in side.fusion.kernels}
        self.ops = {kernel: computing_ops(kernel) for kernel in side.fusion.kernels}
        self._by_number = {number: op for op, number in reversed(side.numbers.items())}
        self.holders: dict[int | None, list[Kernel]] = {}
        """The kernels of each matched op, by its number. They are several where an op is computed again."""
        for kernel, ops in self.ops.items():
            for number in {side.numbers[op] for op in ops if op in side.numbers}:
                self.holders.setdefault(number, []).append(kernel)

    def counterparts(self, ops: Iterable[Op], other: Side) -> list[Op]:
        """Returns this run's counterparts of these ops of the other run."""
        return [self._by_number[other.numbers[op]] for op in ops if op in other.numbers]

    def contents(self) -> Counter[frozenset[int | None]]:
        """Counts the kernels by the numbers of their ops. Kernels with an unmatched op are left out."""
        numbers = (frozenset(map(self.side.numbers.get, ops)) for ops in self.ops.values())
        return Counter(each for each in numbers if None not in each)

    def parts_of(self, numbers: list[int | None]) -> tuple[Part, ...]:
        """How these ops of the other run are spread here. An op in several kernels counts once."""
        overlaps = Counter(holder for number in numbers for holder in self.holders.get(number, ()))
        places: Counter[tuple[Literal["kernel", "plain", "absent"], str | None]] = Counter()
        for number in numbers:
            if holders := self.holders.get(number):
                places["kernel", max(holders, key=overlaps.__getitem__).name] += 1
        places["plain", None] = len({each for each in numbers if each not in self.holders} - {None})
        places["absent", None] = numbers.count(None)
        return tuple(Part(*place, ops) for place, ops in places.most_common() if ops)


@dataclass(frozen=True)
class Regrouping:
    """A kernel or plain op of one run that the other run does not have in the same form."""

    kind: Kind
    own: Layout
    other: Layout
    kernel: Kernel | None
    """None for a plain op."""
    ops: list[Op]
    parts: tuple[Part, ...]

    @property
    def counterparts(self) -> list[Kernel]:
        """The kernels of the other run that hold some of the ops."""
        return [self.other.kernels[part.kernel] for part in self.parts if part.kernel]

    @property
    def counterpart_ops(self) -> list[Op]:
        """The same ops in the other run, as far as it has them."""
        return self.other.counterparts(self.ops, self.own.side)

    @property
    def unmatched_ops(self) -> tuple[list[Op], list[Op]]:
        """The ops that only this kernel has, and those that only its counterparts have."""
        theirs = (op for kernel in self.counterparts for op in self.other.ops[kernel])
        return (
            [op for op in self.ops if op not in self.own.side.numbers],
            [op for op in theirs if op not in self.other.side.numbers],
        )


def computing_ops(kernel: Kernel) -> list[Op]:
    return [op for op in kernel.body.ops if op.type not in PLUMBING]


def regroupings(a: Side, b: Side, *, same_graphs: bool) -> tuple[list[Regrouping], int]:
    """Returns the differences, and the number of kernels that hold the same ops in both runs."""
    left, right = Layout(a), Layout(b)
    same = left.contents() & right.contents()
    found = [*_kernels(left, right, same, same_graphs), *_kernels(right, left, same, same_graphs)]
    # A kernel that only gains or loses ops is reported once, and not also as a piece of a split or a join.
    pieces = {kernel for each in found if each.kind != "changed" for kernel in each.counterparts}
    pieces |= {each.counterparts[0] for each in found if each.kind == "changed" and each.own is right}
    found = [each for each in found if each.kind != "changed" or each.kernel not in pieces]
    if not same_graphs and all(side.fusion.model.shows_whole_step for side in (a, b)):
        found += [*_plain_ops(left, right), *_plain_ops(right, left)]
    return found, same.total()


def _kernels(
    own: Layout, other: Layout, same: Counter[frozenset[int | None]], same_graphs: bool
) -> Iterator[Regrouping]:
    spread, plain, lacking = _KINDS[own.side.name]
    for kernel, ops in own.ops.items():
        numbers = [own.side.numbers.get(op) for op in ops]
        if frozenset(numbers) in same:
            continue
        parts = other.parts_of(numbers)
        places = [part.place for part in parts if part.place != "absent"]
        if places == ["kernel"]:
            if None in numbers:
                yield Regrouping("changed", own, other, kernel, ops, parts)
        elif "kernel" in places:
            yield Regrouping(spread, own, other, kernel, ops, parts)
        else:
            yield Regrouping(plain if places or same_graphs else lacking, own, other, kernel, ops, parts)


def _plain_ops(own: Layout, other: Layout) -> Iterator[Regrouping]:
    """Yields the plain ops that only this run launches."""
    fused = {op for ops in own.ops.values() for op in ops}
    for op in own.side.unmatched():
        if op not in fused and is_launched(op):
            yield Regrouping(_KINDS[own.side.name][2], own, other, None, [op], (Part("absent", None, 1),))
