"""Which kernels split or joined. Ops are matched by name, so the clusters need not be the same."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from explorer.analysis.summary import op_types
from explorer.fusion.kernel import Kernel
from explorer.fusion.pipeline import Fusion
from explorer.fusion.reason import counted, listed
from explorer.graph.graph import PLUMBING

Kind = Literal["split", "unfused", "joined", "fused"]

_NAMED_PARTS = 4


class Part(NamedTuple):
    """Some of a kernel's ops, and where the other run has them."""

    place: Literal["kernel", "plain", "absent"]
    """Absent ops exist in one run only, as when it alone expands an op."""
    kernel: str | None
    ops: int


@dataclass(frozen=True)
class KernelChange:
    """A kernel that the other run does not keep in one piece."""

    kind: Kind
    """A kernel of A is split, or wholly unfused; a kernel of B is joined, or fused from plain ops alone."""
    cluster: str
    area: int
    kernel: str
    ops: int
    types: str
    parts: tuple[Part, ...]

    @property
    def side(self) -> str:
        return "A" if self.kind in ("split", "unfused") else "B"

    @property
    def detail(self) -> str:
        other, link = ("B", "into") if self.side == "A" else ("A", "from")
        sizes = [part.ops for part in self.parts if part.place == "kernel"]
        shares = " + ".join(map(str, sizes[:_NAMED_PARTS])) + " + …" * (len(sizes) > _NAMED_PARTS)
        pieces = [f"{counted(len(sizes), 'kernel')} ({shares} op{'s' * (sizes != [1])})"] if sizes else []
        for part in self.parts:
            if part.place == "plain":
                pieces.append(counted(part.ops, "plain op"))
            elif part.place == "absent":
                pieces.append(f"{counted(part.ops, 'op')} that {other} does not have")
        return f"{link} {listed(pieces)}"


def kernel_changes(a: Fusion, b: Fusion) -> tuple[tuple[KernelChange, ...], int]:
    """The changes, and how many kernels hold the same ops in both runs."""
    left, right = _Places(a), _Places(b)
    changes = (*_changes(left, right, "split", "unfused"), *_changes(right, left, "joined", "fused"))
    return changes, (Counter(left.members.values()) & Counter(right.members.values())).total()


class _Places:
    """Where one run has each op."""

    def __init__(self, fusion: Fusion) -> None:
        self.members: dict[Kernel, frozenset[str]] = {}
        self._holders: dict[str, list[Kernel]] = {}
        """More than one where an op is computed again."""
        for kernel in fusion.kernels:
            names = self.members[kernel] = frozenset(op.name for op in kernel.body.ops)
            for name in names:
                self._holders.setdefault(name, []).append(kernel)
        self._known = {op.name for each in fusion.prepared for op in each.graph.leaves()}

    def parts_of(self, kernel: Kernel) -> tuple[Part, ...]:
        """How another run's kernel is spread here. An op in several kernels counts for the main one."""
        names = [op.name for op in kernel.body.ops if op.type not in PLUMBING or op.name in self._holders]
        overlaps = Counter(holder for name in names for holder in self._holders.get(name, ()))
        places: Counter[tuple[Literal["kernel", "plain", "absent"], str | None]] = Counter()
        for name in names:
            if holders := self._holders.get(name):
                places["kernel", max(holders, key=overlaps.__getitem__).node.name] += 1
            else:
                places["plain" if name in self._known else "absent", None] += 1
        return tuple(Part(*place, ops) for place, ops in places.most_common())


def _changes(own: _Places, other: _Places, spread: Kind, dissolved: Kind) -> Iterator[KernelChange]:
    for kernel in own.members:
        parts = other.parts_of(kernel)
        in_kernels = sum(part.place == "kernel" for part in parts)
        if len(parts) > 1 or not in_kernels:
            body = kernel.body
            yield KernelChange(
                spread if in_kernels else dissolved,
                kernel.split.name,
                kernel.area.id,
                kernel.node.name,
                len(body.ops),
                op_types(body, range(len(body.ops))),
                parts,
            )
