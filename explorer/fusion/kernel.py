"""Kernels, and the graph that they form: a fused node for each composite area, plain ops for the rest."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from explorer.fusion.editing import execution_order
from explorer.fusion.split.op_classes import BROADCAST
from explorer.fusion.split.snapshot import AreaState, Snapshot
from explorer.fusion.split.trace import Split
from explorer.graph import Graph, Op
from explorer.graph.graph import PLUMBING


@dataclass(frozen=True, eq=False)
class Kernel:
    """A fused kernel: one composite area of a split. Facts such as its time are kept outside it."""

    split: Split
    area: AreaState
    body: Graph
    cluster: int = 1
    """The number of its cluster in the run, from 1."""

    @property
    def name(self) -> str:
        """Our own name for the kernel, which is unique in the run."""
        return f"{self.split.name}/area{self.area.id}"

    @property
    def short_name(self) -> str:
        """`2.5` is area 5 of cluster 2."""
        return f"{self.cluster}.{self.area.id}"

    @cached_property
    def label(self) -> str:
        """MindSpore's `graph_kernel` attribute, such as `Exp_ReduceSum_split`.

        It names the node `GraphKernel_<label>-op0`, and the compiled code `Fused_<label>_<hash>`.
        It is given before repeated ops are merged, so it may list more ops than the JSON does.
        """
        if self.is_whole_cluster:
            return self.body.name
        return "_".join([*(op.type for op in execution_order(self.body) if op.type not in PLUMBING), "split"])

    @property
    def is_whole_cluster(self) -> bool:
        return self.body is self.split.graph

    @cached_property
    def node(self) -> Op:
        """The fused node that stands for the kernel in the graph after the split."""
        return self.body.as_node(self.name)

    @property
    def annotations(self) -> Mapping[str, Mapping[str, Any]]:
        """The attributes that the splitter puts on its ops, by their names."""
        return {self.split.graph.ops[number].name: {"stitch": "common"} for number in self.area.stitches}

    @property
    def is_stitched(self) -> bool:
        """Whether stitch fusion made the kernel, in our split or in the run that it was read from."""
        return bool(self.area.stitches) or any("stitch" in op.attrs for op in self.body.ops)


class ZeroingKernel(Kernel):
    """A kernel that is added after the split, to clear the buffer that another adds into atomically."""

    @classmethod
    def before(cls, owner: Kernel, body: Graph) -> ZeroingKernel:
        area = AreaState(owner.area.id, tuple(range(len(body.ops))), BROADCAST, "composite")
        return cls(
            Split(owner.split.name, body, (), (area,), frozenset(), (), (area,)), area, body, owner.cluster
        )

    @property
    def name(self) -> str:
        return f"{super().name}z"

    @property
    def short_name(self) -> str:
        """`2.5z` is the zeroing kernel of kernel `2.5`."""
        return f"{super().short_name}z"


def kernel_of(split: Split, area: AreaState, snapshot: Snapshot | None = None, cluster: int = 1) -> Kernel:
    """Makes a kernel of an area of the snapshot, which by default is the split's result."""
    snapshot = snapshot or split.result
    body = split.graph if len(snapshot.areas) == 1 else snapshot.body(area, f"area{area.id}")
    return Kernel(split, area, body, cluster)


def kernels_of(splits: Iterable[Split]) -> tuple[Kernel, ...]:
    return tuple(
        kernel_of(split, area, cluster=cluster)
        for cluster, split in enumerate(splits, 1)
        for area in split.areas
        if area.mode == "composite"
    )


def assemble(graph: Graph, splits: Mapping[str, Split], kernels: Iterable[Kernel]) -> Graph:
    nodes = {(kernel.split.name, kernel.area.id): kernel.node for kernel in kernels}
    ops: list[Op] = []
    for op in graph.ops:
        if op.body is None:
            ops.append(op)
            continue
        result = splits[op.name].result
        for area in result.order:
            if node := nodes.get((op.name, area)):
                ops.append(node)
            else:
                own = set(result.areas[area].ops) - result.areas[area].copies
                ops.extend(op.body.ops[number] for number in sorted(own))
    return Graph(graph.name, graph.inputs, tuple(ops), graph.outputs)
