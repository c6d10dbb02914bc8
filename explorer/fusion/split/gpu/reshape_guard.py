"""The guard that keeps a Reshape from being shut in, so that it can still be moved out of its kernel."""

from collections.abc import Collection, Iterable
from functools import cached_property, lru_cache

from explorer.fusion.split.gpu.nodes import Node, Source
from explorer.fusion.split.gpu.reasons import ReshapeShutIn
from explorer.fusion.split.op_classes import BROADCAST, ELEMWISE, REDUCE, RESHAPE
from explorer.graph import Shape

Axes = frozenset[int]
"""A set of axes, counted from the end: -1 is the last."""
_PASSABLE = frozenset({ELEMWISE, BROADCAST})


def may_block(node: Node) -> bool:
    """Whether some Reshape could find this op in its way."""
    return not node.is_copy and (node.op_class not in (RESHAPE, ELEMWISE, BROADCAST) or bool(node.stretched))


class ReshapeGuard:
    """A side is closed once the area has met one of that side's blockers. One side must stay open.

    Finding the blockers can take a walk over the whole cluster, so it waits until both sides are in doubt.
    """

    def __init__(self, reshape: Node) -> None:
        self._reshape = reshape
        self._upstream, self._downstream = _Side(reshape, upstream=True), _Side(reshape, upstream=False)

    def refuse(self, blockers: Collection[Node], *, absorbing: bool) -> ReshapeShutIn | None:
        """Refuses a merge that would shut the Reshape in. `blockers` are those of the other area."""
        facing, behind = (
            (self._upstream, self._downstream) if absorbing else (self._downstream, self._upstream)
        )
        if not (old := behind.closed_by()) or not (new := facing.blocker_among(blockers)):
            return None
        upstream, downstream = (new, old) if absorbing else (old, new)
        return ReshapeShutIn(self._reshape.name, upstream.name, downstream.name)

    def meet(self, blockers: Collection[Node], *, absorbing: bool) -> None:
        (self._upstream if absorbing else self._downstream).meet(blockers)


class _Side:
    def __init__(self, reshape: Node, *, upstream: bool) -> None:
        self._reshape, self._is_upstream = reshape, upstream
        self._unexamined: list[Node] = []
        self._closed_by: Node | None = None

    def meet(self, blockers: Iterable[Node]) -> None:
        if self._closed_by is None:
            self._unexamined.extend(blockers)

    def closed_by(self) -> Node | None:
        if self._unexamined:
            self._closed_by, self._unexamined = self.blocker_among(self._unexamined), []
        return self._closed_by

    def blocker_among(self, blockers: Iterable[Node]) -> Node | None:
        return next((node for node in blockers if node in self._blockers), None)

    @cached_property
    def _blockers(self) -> set[Node]:
        return _Flood(self._reshape).run(upstream=self._is_upstream)


class _Flood:
    """Carries a Reshape's changed axes through the graph. An op keeps the first axes to pass it."""

    def __init__(self, reshape: Node) -> None:
        self._reshape = reshape
        self._passed = {reshape}
        self._pending: list[tuple[Node, Axes]] = []
        self._crossed_inputs: set[tuple[Source, Axes]] = set()
        self._blockers: set[Node] = set()

    def run(self, *, upstream: bool) -> set[Node]:
        before, after = changed_axes(self._reshape.unsplit_inputs[0].shape, self._reshape.shape)
        if upstream:
            self._to_producers(self._reshape, before)
        else:
            self._to_readers(self._reshape, after)
        while self._pending:
            node, axes = self._pending.pop()
            self._to_readers(node, axes)
            self._to_producers(node, axes)
        return self._blockers

    def _to_producers(self, node: Node, axes: Axes) -> None:
        for source in node.unsplit_inputs:
            if not isinstance(source, Node):
                if (source, axes) not in self._crossed_inputs:
                    self._crossed_inputs.add((source, axes))
                    self._to_readers(source, axes)
            elif source not in self._passed and source.elements > 1:
                self._enter(source, axes, source, (source.unsplit_inputs or [source])[0])

    def _to_readers(self, source: Source, axes: Axes) -> None:
        for reader in source.unsplit_readers:
            if reader not in self._passed and (reader.op_class is not REDUCE or reader.elements != 1):
                self._enter(reader, axes, source, reader)

    def _enter(self, node: Node, axes: Axes, near: Source, far: Source) -> None:
        if node.op_class is RESHAPE:
            axes = _carried(axes, near.shape, far.shape)
        elif node.op_class not in _PASSABLE or not axes.isdisjoint(node.stretched):
            self._blockers.add(node)
            return
        self._passed.add(node)
        self._pending.append((node, axes))


def changed_axes(before: Shape, after: Shape) -> tuple[Axes, Axes]:
    """The axes of each shape that have no partner of equal size and equal trailing product in the other."""
    old, new = _trailing_products(before), _trailing_products(after)
    paired: dict[int, int] = {}
    partner = -1
    for axis in range(-1, -len(before) - 1, -1):
        while partner >= -len(after) and new[partner] < old[axis]:
            partner -= 1
        if partner >= -len(after) and (new[partner], after[partner]) == (old[axis], before[axis]):
            paired[axis] = partner
            partner -= 1
    return (
        frozenset(range(-len(before), 0)).difference(paired),
        frozenset(range(-len(after), 0)).difference(paired.values()),
    )


@lru_cache(maxsize=4096)
def _carried(axes: Axes, near: Shape, far: Shape) -> Axes:
    """Maps axes from one side of a Reshape to the axes on its other side that cover the same elements."""
    products = _trailing_products(near)
    carried = []
    covered, next_axis = 1, -1
    for axis in range(-1, -len(near) - 1, -1):
        while next_axis >= -len(far) and covered < products[axis]:
            if axis in axes:
                carried.append(next_axis)
            elif covered * far[next_axis] > products[axis]:
                break
            covered *= far[next_axis]
            next_axis -= 1
    return frozenset(carried)


def _trailing_products(shape: Shape) -> list[int]:
    products = list(shape)
    for axis in range(len(shape) - 2, -1, -1):
        products[axis] *= products[axis + 1]
    return products
