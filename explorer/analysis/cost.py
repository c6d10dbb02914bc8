"""What one step of a whole model costs, in launches and in bytes."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from operator import attrgetter

from explorer.fusion.pipeline import Fusion
from explorer.graph import MONAD, Op, Tensor
from explorer.graph.graph import PLUMBING

Weigh = Callable[[Tensor], int | None]
"""Gives a tensor's bytes, if they are known."""

OWN_SIZE: Weigh = attrgetter("nbytes")
_CONTROL = {"Partial", "PartialInline", "Switch"}
_FREE = PLUMBING | _CONTROL | {"Reshape", "ExpandDims", "Squeeze", "Flatten", "FlattenGrad"}
"""These choose a branch, or pass a buffer on as it is, as the views do."""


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


def run_cost(fusion: Fusion, weigh: Weigh = OWN_SIZE) -> Cost:
    """The launches and bytes of `totals_of`, for a search that needs nothing else."""
    apart = cost_of((node for graph in fusion.launched_graphs for node in graph.ops), weigh)
    return Cost(apart.launches - saved_by_packs(fusion), apart.bytes)


def saved_by_packs(fusion: Fusion) -> int:
    """The number of launches that parallel fusion saves."""
    recorded = (kernel for each in fusion.model.graphs if each.result for kernel in each.result.kernels)
    if fusion.has_own_settings and any("_parallel-op" in kernel.name for kernel in recorded):
        return 0  # read from so late a dump that each pack is one kernel already
    return sum(fusion.packs) - len(fusion.packs)


def cost_of(nodes: Iterable[Op], weigh: Weigh = OWN_SIZE) -> Cost:
    """Adds up the cost of these kernels and plain ops."""
    launched = list(filter(is_launched, nodes))
    return Cost(len(launched), sum(bytes_moved(node, weigh) for node in launched))


def is_launched(node: Op) -> bool:
    return node.type not in _FREE and not node.type.endswith("View")


def bytes_moved(node: Op, weigh: Weigh = OWN_SIZE) -> int:
    tensors = {*node.inputs, *node.outputs}
    return sum(weigh(each) or 0 for each in tensors if each.dtype != MONAD and not each.is_constant)


def size_text(count: int, digits: int = 3) -> str:
    """`516 B`, `1.25 MB`."""
    power = min((len(str(count)) - 1) // 3, 4)
    return f"{float(f'{count / 1000**power:.{digits}g}'):g} {('B', 'kB', 'MB', 'GB', 'TB')[power]}"
