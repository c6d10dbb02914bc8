"""What one step of a whole model costs, in launches and in bytes."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from explorer.fusion.pipeline import Fusion
from explorer.graph import MONAD, Op
from explorer.graph.graph import PLUMBING

_FREE = PLUMBING | {"Reshape", "ExpandDims", "Squeeze", "Flatten", "FlattenGrad"}
"""These pass a buffer on as it is, and so do the views."""


@dataclass(frozen=True, order=True)
class Cost:
    launches: int
    """Kernels, and the plain ops that compute."""
    bytes: int
    """What each of those reads and writes, without constants and tensors of unknown size."""

    def is_worse_than(self, other: Cost) -> bool:
        """Higher on one count, and no lower on the other."""
        return self != other and self.launches >= other.launches and self.bytes >= other.bytes

    def change_from(self, before: Cost) -> str:
        """`41 → 38 launches, 1.2 MB → 1.1 MB moved`."""
        launches = f"{before.launches:,} → {self.launches:,} {'launch' if self.launches == 1 else 'launches'}"
        digits = next((n for n in range(3, 6) if size_text(before.bytes, n) != size_text(self.bytes, n)), 3)
        return f"{launches}, {size_text(before.bytes, digits)} → {size_text(self.bytes, digits)} moved"


def run_cost(fusion: Fusion) -> Cost:
    """With the kernels that later passes add, and with each pack as one launch."""
    apart = cost_of(node for graph in fusion.launched_graphs for node in graph.ops)
    return Cost(apart.launches - sum(fusion.packs) + len(fusion.packs), apart.bytes)


def cost_of(nodes: Iterable[Op]) -> Cost:
    """Of nodes of a graph after the split."""
    launched = list(filter(is_launched, nodes))
    return Cost(len(launched), sum(map(bytes_moved, launched)))


def is_launched(node: Op) -> bool:
    return node.type not in _FREE and not node.type.endswith("View")


def bytes_moved(node: Op) -> int:
    tensors = {*node.inputs, *node.outputs}
    return sum(each.nbytes or 0 for each in tensors if each.dtype != MONAD and not each.is_constant)


def size_text(count: int, digits: int = 3) -> str:
    """`516 B`, `1.25 MB`."""
    power = min((len(str(count)) - 1) // 3, 4)
    return f"{float(f'{count / 1000**power:.{digits}g}'):g} {('B', 'kB', 'MB', 'GB', 'TB')[power]}"
