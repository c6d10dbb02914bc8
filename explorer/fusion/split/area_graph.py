"""The areas of one cluster as the C++ splitter sets them up and merges them."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from copy import copy
from operator import attrgetter

from explorer.fusion.split.area import Area, Mode, link, same_shape
from explorer.fusion.split.op_classes import (
    BROADCAST,
    ELEMWISE,
    INJECTIVE,
    OPAQUE,
    RESHAPE,
    OpClass,
    op_classes,
)
from explorer.fusion.split.reach import Reach
from explorer.fusion.split.reasons import Circle
from explorer.fusion.split.snapshot import AreaState
from explorer.fusion.targets import DEFAULT_RELEASE, RELEASES, Release
from explorer.graph import Graph, Op, Tensor

BY_ID = attrgetter("id")
_SOME_CIRCLE = Circle(())


class AreaGraph:
    """What a pattern may ask about the areas around the one that it visits."""

    def __init__(
        self,
        graph: Graph,
        areas: list[Area],
        release: Release = RELEASES[DEFAULT_RELEASE],
        traces_circles: bool = True,
    ) -> None:
        self.traces_circles = traces_circles
        """Whether a `Circle` holds its path. Finding the path takes longer, and only a record shows it."""
        self.graph = graph
        self.release = release
        self.areas = areas
        """All areas, indexed by id. An area that was absorbed has no ops."""
        self.reach = Reach(areas)
        self.users_first: Sequence[int] = ()
        """MindSpore lists users in the order of their addresses. A replay puts the logged ones first."""

    def copy(self) -> AreaGraph:
        new, copies = copy(self), {area: area.copy() for area in self.areas if area.ops}
        for area in copies.values():
            area.producers = {copies[other]: relation for other, relation in area.producers.items()}
            area.users = {copies[other]: relation for other, relation in area.users.items()}
        new.areas, new.reach = [copies.get(area, area) for area in self.areas], copy(self.reach)
        return new

    def producers(self, area: Area) -> list[Area]:
        return sorted(area.producers, key=BY_ID)

    def users(self, area: Area) -> list[Area]:
        users = sorted(area.users, key=BY_ID)
        if self.users_first:
            place = {number: index for index, number in enumerate(self.users_first)}
            users.sort(key=lambda user: place.get(user.id, len(place)))
        return users

    def circle(self, producer: Area, user: Area) -> Circle | None:
        if not self.traces_circles:
            return _SOME_CIRCLE if self.reach.has_detour(producer, user) else None
        path = self.reach.detour(producer, user)
        return None if path is None else Circle(path)

    def ops(self, area: Area) -> list[Op]:
        return [self.graph.ops[number] for number in area.ops]

    def results(self, area: Area) -> list[Op]:
        """Returns the area's ops that are outputs of the cluster or are read from another area."""
        inside, graph = set(area.ops), self.graph
        return [
            graph.ops[n] for n in area.ops if n in graph.output_ops or not inside.issuperset(graph.users[n])
        ]


def initial_areas(graph: Graph, release: Release, basic_ops: Collection[str]) -> list[Area]:
    """Makes an area of each op, and links the areas as the ops are linked."""
    classes = op_classes(release)
    into_broadcast_op = BROADCAST if release["broadcast_op_edges"] else INJECTIVE
    areas: list[Area] = []
    made_in: dict[Tensor, Area] = {}
    results = frozenset(graph.outputs)
    for number, op in enumerate(graph.ops):
        op_class, operands = classes.get(op.type, OPAQUE), op.operands
        if op_class is ELEMWISE:
            relations = _elemwise_relations(op.outputs[0], operands)
            op_class = BROADCAST if BROADCAST in relations else ELEMWISE
        else:
            relations = [into_broadcast_op if op_class is BROADCAST else INJECTIVE] * len(operands)
        mode: Mode = "basic" if op.type in basic_ops else "composite"
        area = Area(number, op, op_class, mode, not results.isdisjoint(op.outputs))
        for operand, relation in zip(operands, relations, strict=True):
            if operand in made_in:
                link(made_in[operand], area, relation)
        for tensor in op.outputs:
            made_in[tensor] = area
        areas.append(area)
    return areas


def _elemwise_relations(result: Tensor, operands: Sequence[Tensor]) -> list[OpClass]:
    shaped = [each.shape for each in operands].count(result.shape)
    if len(operands) == 1 or (shaped == len(operands) and not result.is_dynamic):
        return [INJECTIVE] * len(operands)
    scalars = sum([operand.is_constant and operand.elements == 1 for operand in operands])
    if scalars + 1 == len(operands):
        return [INJECTIVE] * len(operands)
    if len(set(operands)) == 1 and operands[0].is_dynamic:
        return [INJECTIVE] * len(operands)
    return [INJECTIVE if same_shape(operand, result) else BROADCAST for operand in operands]


def merge(areas: list[Area], user: Area, producer: Area, *, last: bool) -> tuple[Area, bool]:
    """The user absorbs its producer. After the `last` merge of a step the survivor's mode is settled.

    Returns the object that now has the user's id, and whether the producer's ops went in front.
    """
    relation = user.producers[producer]
    if len(producer.producers) + len(producer.users) > len(user.producers) + len(user.users):
        user.trade_places(producer)  # the object with more edges lives on, so that few have to be moved
        user, producer = producer, user
        areas[user.id], areas[producer.id] = user, producer
    in_front = user.absorb(producer)
    if user.op_class is ELEMWISE and relation is BROADCAST:
        user.op_class = BROADCAST
    if last and user.op_class > RESHAPE:
        user.mode = "composite"
    return user, in_front


def states_of(areas: Sequence[Area]) -> tuple[AreaState, ...]:
    return tuple(
        [AreaState(area.id, tuple(area.ops), area.op_class, area.mode) for area in areas if area.ops]
    )


def broadcast_edges_of(areas: Sequence[Area]) -> frozenset[tuple[int, int]]:
    return frozenset(
        (p.id, a.id) for a in areas for p, relation in a.producers.items() if relation is BROADCAST
    )
