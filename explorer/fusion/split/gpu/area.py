"""An area of the GPU splitter: it also knows its nodes, and carries the guards of its ops."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from typing import cast

from explorer.fusion.reason import Reason
from explorer.fusion.split.area import Area, Item, Mode, joined
from explorer.fusion.split.gpu.nodes import Node, Source
from explorer.fusion.split.gpu.reasons import ReduceBarrier
from explorer.fusion.split.gpu.reshape_guard import ReshapeGuard, may_block
from explorer.fusion.split.op_classes import ELEMWISE, REDUCE, RESHAPE, UNKNOWN
from explorer.fusion.split.snapshot import AreaState


class GpuArea(Area):
    __slots__ = ("absorber", "blockers", "changed_at", "guards", "last", "nodes", "reductions", "stitches")

    def __init__(self, number: int, node: Node, is_output: bool) -> None:
        super().__init__(number, node.op, node.op_class, starting_mode(node), is_output)
        self.ops = (node.number,)
        self.nodes = deque([node])
        self.last = node.number
        """The highest number among its ops."""
        self.absorber: GpuArea | None = None
        """The area that absorbed it."""
        self.changed_at = -1
        """The number of the step at which it last gained ops."""
        self.stitches: frozenset[int] = frozenset()
        self.reductions = [node] if node.op_class is REDUCE else []
        self.guards = [ReshapeGuard(node)] if node.op_class is RESHAPE and node.inputs else []
        self.blockers = [node] if may_block(node) else []
        """Those of its ops that a Reshape might not be movable past."""

    def has_volume_of(self, other: Area) -> bool:
        return self.nodes[0].elements == dominant_node(other).elements

    def hold(self, nodes: Sequence[Node]) -> None:
        """Replaces the area's ops by these nodes."""
        self.nodes, self.ops = deque(nodes), deque([node.number for node in nodes])

    def ask_guards(self, other: GpuArea) -> Reason | None:
        """Asks the guards whether it may absorb the other area. If so, they count the merge as done."""
        meetings = [
            (guard, theirs.blockers, ours is self)
            for ours, theirs in ((self, other), (other, self))
            if theirs.blockers
            for guard in ours.guards
        ]
        if other.reductions and (barrier := self._barrier_to(other.reductions)):
            return barrier
        for guard, blockers, absorbing in meetings:
            if refusal := guard.refuse(blockers, absorbing=absorbing):
                return refusal
        for guard, blockers, absorbing in meetings:
            guard.meet(blockers, absorbing=absorbing)
        return None

    def take(self, other: GpuArea) -> bool:
        """Absorb the other, and settle class and mode. Returns whether its ops went in front."""
        relation = self.producers.get(other, UNKNOWN)
        in_front = self.absorb(other)
        self.nodes = joined(other.nodes, self.nodes) if in_front else joined(self.nodes, other.nodes)
        self.op_class = max(self.op_class, relation)
        if self.op_class > RESHAPE:
            self.mode = "composite"
        self.last = max(self.last, other.last)
        self.stitches |= other.stitches
        self.reductions = _pooled(self.reductions, other.reductions)
        self.guards = _pooled(self.guards, other.guards)
        self.blockers = _pooled(self.blockers, other.blockers)
        other.absorber = self
        return in_front

    def state(self) -> AreaState:
        ops = tuple([node.number for node in self.nodes if node.is_reported])
        copies = frozenset(ops).difference([node.number for node in self.nodes if not node.is_copy])
        return AreaState(self.id, ops, self.op_class, self.mode, copies, tuple(sorted(self.stitches)))

    def _barrier_to(self, reductions: Sequence[Node]) -> ReduceBarrier | None:
        """Follows each reduction's result through elementwise ops, to find an op that may not follow it."""
        pending = [(node, node) for node in reductions]
        seen: set[Node] = set()
        while pending:
            reduction, node = pending.pop()
            for reader in node.unsplit_readers:
                if reader.op_class > ELEMWISE or reader.elements != node.elements:
                    if area_of(reader) is self:
                        return ReduceBarrier(reduction.name, reader.name)
                elif reader.number < self.last and reader not in seen:
                    seen.add(reader)
                    pending.append((reduction, reader))
        return None


def _pooled(first: list[Item], second: list[Item]) -> list[Item]:
    if len(first) < len(second):
        first, second = second, first
    first.extend(second)
    return first


def starting_mode(node: Node) -> Mode:
    if node.type == "MatMul":
        return "composite" if node.operand.dtype == "float16" and node.op.attrs.get("Akg") else "basic"
    return "basic" if node.type in ("Reshape", "Assign") else "composite"


def area_of(node: Node) -> GpuArea:
    area = cast("GpuArea", node.holder)
    while absorber := area.absorber:
        area.absorber = absorber.absorber or absorber  # shorten the line for the next search
        area = area.absorber
    node.holder = area
    return area


def holds(area: Area, source: Source) -> bool:
    return isinstance(source, Node) and area_of(source) is area


def on_gpu(area: Area) -> GpuArea:
    """Casts an area to GpuArea. Patterns and edges are typed for both splitters."""
    return cast("GpuArea", area)


def dominant_node(area: Area) -> Node:
    """The node of the dominant op."""
    return cast("GpuArea", area).nodes[0]
