"""The GPU splitter's patterns for elementwise work, Reshapes and Assigns."""

from explorer.fusion.reason import Reason
from explorer.fusion.split import common_patterns as common
from explorer.fusion.split.area import Area
from explorer.fusion.split.area_graph import AreaGraph
from explorer.fusion.split.common_patterns import Search
from explorer.fusion.split.gpu.reasons import ReduceEdge
from explorer.fusion.split.op_classes import BROADCAST, ELEMWISE, INJECTIVE, LIGHT, REDUCE, OpClass
from explorer.fusion.split.pattern import (
    Pattern,
    needs_alone,
    needs_at_most,
    needs_class,
    needs_dominant,
)
from explorer.fusion.split.reasons import BroadcastEdge, BroadcastIntoReduce

BACKWARD_BOUND = 20


def needs_relation(producer: Area, user: Area, highest: OpClass) -> Reason | None:
    relation = user.producers[producer]
    if relation <= highest:
        return None
    return ReduceEdge() if relation is REDUCE else BroadcastEdge()


class Assign(Pattern):
    name = "assign"
    summary = "A lone Assign takes all that feeds it, of any class and without a circle test."
    grounds = "an Assign takes whatever feeds it"

    def refuse_area(self, area: Area, areas: AreaGraph) -> Reason | None:
        return needs_dominant(area, "Assign") or needs_alone(area)

    def refuse(self, area: Area, neighbour: Area, areas: AreaGraph) -> Reason | None:
        return None


class BroadcastForward(common.ElemwiseForward):
    def __init__(self, search: Search) -> None:
        super().__init__(search)
        self.name = f"broadcast_{search}"


class ElemwiseForward(common.ElemwiseForward):
    """Merges an area with its producers where neither side broadcasts."""

    def __init__(self, search: Search) -> None:
        super().__init__(search, "at most ELEMWISE, injective and of equal volume")
        self.name = f"elemwise_{search}"

    def refuse_area(self, area: Area, areas: AreaGraph) -> Reason | None:
        return needs_class(area, ELEMWISE) or self.refuse_fork(area)

    def refuse_producer(self, area: Area, producer: Area) -> Reason | None:
        return needs_at_most(producer, ELEMWISE) or super().refuse_producer(area, producer)


class BroadcastBackward(common.ElemwiseBackward):
    def __init__(self, search: Search) -> None:
        super().__init__(search, BACKWARD_BOUND)
        self.name = f"broadcast_bwd_{search}"

    def refuse(self, area: Area, neighbour: Area, areas: AreaGraph) -> Reason | None:
        if neighbour.op_class is REDUCE and area.op_class is BROADCAST:
            return BroadcastIntoReduce()
        return (
            needs_at_most(neighbour, REDUCE)
            or needs_relation(area, neighbour, INJECTIVE if neighbour.op_class is REDUCE else BROADCAST)
            or super().refuse(area, neighbour, areas)
        )


class IsolateReshape(common.IsolateReshape):
    summary = "A Reshape that is still alone joins a kernel that reads it, or else a light one that feeds it."

    def refuse(self, area: Area, neighbour: Area, areas: AreaGraph) -> Reason | None:
        return super().refuse(area, neighbour, areas) or (
            None if neighbour in area.users else needs_at_most(neighbour, LIGHT)
        )


class ElemAny(Pattern):
    name = "elemany"
    summary = "An ElemAny takes the elementwise work that feeds it."
    grounds = "at most ELEMWISE, injective, and no circle"

    def refuse_area(self, area: Area, areas: AreaGraph) -> Reason | None:
        return needs_dominant(area, "ElemAny")

    def refuse(self, area: Area, neighbour: Area, areas: AreaGraph) -> Reason | None:
        return (
            needs_at_most(neighbour, ELEMWISE)
            or needs_relation(neighbour, area, INJECTIVE)
            or areas.circle(neighbour, area)
        )
