"""The totals of a whole model. Every view takes its counts from here, so they agree and add up."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from explorer.analysis.cost import OWN_SIZE, Weigh, bytes_moved, is_launched, saved_by_packs
from explorer.fusion.kernel import ZeroingKernel
from explorer.fusion.pipeline import Fusion
from explorer.fusion.reason import counted
from explorer.graph import Op
from explorer.graph.graph import PLUMBING


@dataclass(frozen=True)
class Totals:
    """The counts of one step of a model.

    `launches` is `kernels + zeroing_kernels + plain_ops - unneeded_kernels - saved_by_packs`.
    """

    ops: int
    """All ops after expansion, inside and outside clusters, without those that only pass values on."""
    clustered_ops: int
    """Those of `ops` that are in a cluster."""
    clusters: int
    kernels: int
    """The fused kernels that the splitter made. Each is a row of `run.kernels`."""
    zeroing_kernels: int
    """Kernels that a later pass adds, to clear a buffer that another kernel adds into."""
    unneeded_kernels: int
    """Kernels that a later pass removes, as they repeat another kernel or nothing reads their results."""
    plain_ops: int
    """Ops outside the kernels that compute. A Reshape, for one, launches nothing."""
    saved_by_packs: int
    """Parallel fusion packs kernels into one launch: a pack of five saves four."""
    launches: int
    bytes: int
    """What all launches read and write, without constants and tensors of unknown size."""
    is_whole_step: bool
    """False if the input shows only clusters or kernels. `launches` and `bytes` then say too little."""

    @property
    def breakdown(self) -> str:
        """The sum that gives `launches`, such as `30 kernels + 28 plain ops`."""
        terms = [
            (self.zeroing_kernels, f"+ {counted(self.zeroing_kernels, 'zeroing kernel')}"),
            (self.plain_ops, f"+ {counted(self.plain_ops, 'plain op')}"),
            (self.unneeded_kernels, f"− {counted(self.unneeded_kernels, 'unneeded kernel')}"),
            (self.saved_by_packs, f"− {self.saved_by_packs:,} saved by parallel fusion"),
        ]
        return " ".join([counted(self.kernels, "kernel"), *(text for count, text in terms if count)])

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | ({} if self.is_whole_step else {"launches": None, "bytes": None})

    def __str__(self) -> str:
        return f"{counted(self.ops, 'op')} → {counted(self.launches, 'launch')} ({self.breakdown})"


class Launch(NamedTuple):
    """One kernel or plain op that runs on the device, before parallel fusion packs any."""

    node: Op
    """Its node in `Fusion.final_graphs`. A zeroing kernel has the node of the kernel that it serves."""
    bytes: int
    is_kernel: bool
    """Whether it is one of the splitter's kernels, and not a plain op or a zeroing kernel."""


def totals_of(fusion: Fusion, weigh: Weigh = OWN_SIZE) -> Totals:
    """`weigh` gives the bytes of the tensors of `fusion.launched_graphs`, for a model of dynamic shape."""
    launches = launches_of(fusion, weigh)
    nodes = [node for each in fusion.prepared for node in each.graph.ops]
    clustered = sum(op.type not in PLUMBING for node in nodes if node.body for op in node.body.ops)
    kernels, plain = (
        sum(each.is_kernel for each in launches),
        sum(each.node.body is None for each in launches),
    )
    saved = saved_by_packs(fusion)
    return Totals(
        ops=clustered + sum(node.body is None and node.type not in PLUMBING for node in nodes),
        clustered_ops=clustered,
        clusters=len(fusion.splits),
        kernels=len(fusion.kernels),
        zeroing_kernels=len(launches) - kernels - plain,
        unneeded_kernels=len(fusion.kernels) - kernels,
        plain_ops=plain,
        saved_by_packs=saved,
        launches=len(launches) - saved,
        bytes=sum(each.bytes for each in launches),
        is_whole_step=fusion.model.shows_whole_step,
    )


def launches_of(fusion: Fusion, weigh: Weigh = OWN_SIZE) -> list[Launch]:
    """Lists what runs, for a view that divides the totals by Cell or by source line.

    The bytes add up to `Totals.bytes`, and the length is `Totals.launches + Totals.saved_by_packs`.
    """
    kernels, launches = fusion.parallel().kernels, []
    for before, after in zip(fusion.final_graphs, fusion.launched_graphs, strict=True):
        by_name = {node.name: node for node in before.ops}
        for node in filter(is_launched, after.ops):
            is_zeroing = isinstance(kernels.get(node), ZeroingKernel)
            origin = by_name.get(node.name.removesuffix("z") if is_zeroing else node.name, node)
            launches.append(Launch(origin, bytes_moved(node, weigh), bool(node.body) and not is_zeroing))
    return launches
