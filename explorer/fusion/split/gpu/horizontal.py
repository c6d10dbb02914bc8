"""Horizontal fusion: areas that read the same area, or the same input, are merged side by side."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from heapq import heappop, heappush
from itertools import chain

from explorer.fusion.reason import Reason
from explorer.fusion.split.area import Area
from explorer.fusion.split.area_graph import AreaGraph
from explorer.fusion.split.gpu import defects, reasons
from explorer.fusion.split.gpu.area import GpuArea, area_of, dominant_node, on_gpu
from explorer.fusion.split.gpu.area_graph import GpuAreaGraph
from explorer.fusion.split.gpu.reductions import atomic_add, needs_axes_of
from explorer.fusion.split.op_classes import LIGHT, REDUCE
from explorer.fusion.split.pattern import Pattern, needs_at_most, needs_class, needs_dominant
from explorer.fusion.split.reasons import CyclicAreas
from explorer.fusion.split.trace import Step, Verdict

BOUND = 64
"""The most ops that horizontal fusion puts into one area. The size limit does not apply to it."""

_LARGE_FAMILY = 32
_EXPLAINED = 4
"""Among many siblings, only this many refusals are recorded for each area."""


class SiblingPattern(Pattern):
    """A pattern whose `refuse` judges a later sibling. `SiblingLoop` tests circles and the bound."""

    def defect(self, area: Area) -> Reason | None:
        return None


class HorizontalBroadcast(SiblingPattern):
    name = "horizontal_broadcast"
    summary = "Light areas of one shape that read the same value share a kernel."
    grounds = f"a sibling, with no circle and at most {BOUND} ops together"

    def refuse_area(self, area: Area, areas: AreaGraph) -> Reason | None:
        return None

    def refuse(self, area: Area, neighbour: Area, areas: AreaGraph) -> Reason | None:
        if self.defect(area):
            return None
        return needs_at_most(neighbour, LIGHT) or _needs_result_shape_of(neighbour, area)

    def defect(self, area: Area) -> Reason | None:
        return defects.AnySibling(area.op_class) if area.op_class > LIGHT else None


class HorizontalReduce(SiblingPattern):
    name = "horizontal_reduce"
    summary = "Reductions over the same axes of one shape that read the same value share a kernel."
    grounds = f"a sibling with the same input shape and axes, no circle and at most {BOUND} ops together"

    def refuse_area(self, area: Area, areas: AreaGraph) -> Reason | None:
        return _needs_plain_reduction(area) or atomic_add(area)

    def refuse(self, area: Area, neighbour: Area, areas: AreaGraph) -> Reason | None:
        return (
            _needs_plain_reduction(neighbour)
            or _needs_input_shape_of(neighbour, area)
            or needs_axes_of(neighbour, area)
        )


class HorizontalOpaque(SiblingPattern):
    name = "horizontal_opaque"
    summary = "StridedSlices with the same shapes that read the same value share a kernel."
    grounds = f"a sibling StridedSlice with the same shapes, no circle and at most {BOUND} ops together"

    def refuse_area(self, area: Area, areas: AreaGraph) -> Reason | None:
        return needs_dominant(area, "StridedSlice")

    def refuse(self, area: Area, neighbour: Area, areas: AreaGraph) -> Reason | None:
        return (
            needs_dominant(neighbour, "StridedSlice")
            or _needs_result_shape_of(neighbour, area)
            or _needs_input_shape_of(neighbour, area)
        )


def _needs_plain_reduction(area: Area) -> Reason | None:
    return needs_class(area, REDUCE) or (reasons.Stitched() if on_gpu(area).stitches else None)


def _needs_result_shape_of(area: Area, other: Area) -> Reason | None:
    mine, theirs = dominant_node(area).shape, dominant_node(other).shape
    return None if mine == theirs else reasons.ShapeDiffers("result", mine, other.id, theirs)


def _needs_input_shape_of(area: Area, other: Area) -> Reason | None:
    mine, theirs = dominant_node(area).operand.shape, dominant_node(other).operand.shape
    return None if mine == theirs else reasons.ShapeDiffers("input", mine, other.id, theirs)


@dataclass
class _Progress:
    """How far the last search of one family of siblings came."""

    family: frozenset[GpuArea] = frozenset()
    spent: frozenset[GpuArea] = frozenset()
    """The areas that have refused all their later siblings."""
    time: int = 0

    def is_news(self, area: GpuArea) -> bool:
        return area.changed_at >= self.time or area not in self.family


class SiblingLoop:
    """Merges the first pair of siblings that can merge, and searches the changed families again."""

    def __init__(self, pattern: SiblingPattern, areas: GpuAreaGraph) -> None:
        self._pattern, self._areas = pattern, areas

    def run(self) -> None:
        by_id, inputs = self._areas.by_id, self._areas.inputs
        self._merge_families(
            [area.id for area in self._areas.living()],
            lambda number: [on_gpu(user) for user in by_id[number].users],
            lambda area: [area.id, *(producer.id for producer in area.producers)],
        )
        places = {source: place for place, source in enumerate(inputs)}
        self._merge_families(
            range(len(inputs)),
            lambda place: list(dict.fromkeys(map(area_of, inputs[place].readers))),
            lambda area: [
                places[source] for node in area.nodes for source in node.inputs if source in places
            ],
        )

    def _merge_families(
        self,
        parents: Iterable[int],
        children: Callable[[int], list[GpuArea]],
        affected: Callable[[GpuArea], list[int]],
    ) -> None:
        queue = list(parents)
        awake = set(queue)
        progress: dict[int, _Progress] = defaultdict(_Progress)
        while queue:
            parent = heappop(queue)
            awake.remove(parent)
            family = children(parent)
            if len(family) > 1 and (survivor := self._merge_first_pair(family, progress[parent])):
                for other in set(affected(survivor)) - awake:
                    awake.add(other)
                    heappush(queue, other)

    def _merge_first_pair(self, family: list[GpuArea], progress: _Progress) -> GpuArea | None:
        news = [place for place, area in enumerate(family) if progress.is_news(area)]
        circles = self._areas.table.circles_among(family) if news and len(family) > _LARGE_FAMILY else None
        survivor, place = None, 0
        while survivor is None and place < len(family) - 1:
            area = family[place]
            is_spent = area in progress.spent and not progress.is_news(area)
            later = [other for other in news if other > place] if is_spent else range(place + 1, len(family))
            siblings = self._worth_judging(family, place, later, circles, 0 if is_spent else _EXPLAINED)
            if first := next(siblings, None):
                step = self._visit(area, chain([first], siblings))
                self._areas.record(step)
                survivor = area if step.changes else None
            place += 1
        progress.family, progress.spent = frozenset(family), frozenset(family[:place])
        progress.time = survivor.changed_at if survivor else len(self._areas.steps)
        return survivor

    def _worth_judging(
        self,
        family: list[GpuArea],
        place: int,
        later: Sequence[int],
        circles: list[int] | None,
        explained: int,
    ) -> Iterator[GpuArea]:
        """Yields the siblings to judge: all, or with `circles` the first few and the acceptable ones."""
        for count, other in enumerate(later):
            if (
                circles is None
                or count < explained
                or not (
                    circles[place] >> other & 1
                    or circles[other] >> place & 1
                    or self._refuse_pair(family[place], family[other])
                )
            ):
                yield family[other]

    def _visit(self, area: GpuArea, siblings: Iterable[GpuArea]) -> Step:
        pattern, areas = self._pattern, self._areas
        if refusal := pattern.refuse_area(area, areas):
            return Step(pattern.name, area.id, refusal)
        verdicts, vetoes = [], []
        for sibling in siblings:
            refusal = (
                self._refuse_pair(area, sibling) or areas.circle(area, sibling) or areas.circle(sibling, area)
            )
            verdicts.append(Verdict(sibling.id, "sibling", refusal))
            if refusal:
                continue
            if veto := area.ask_guards(sibling):
                vetoes.append(Verdict(sibling.id, "sibling", veto))
                continue
            defect = pattern.defect(area)
            merges = (areas.merge(area, sibling),)
            defect = CyclicAreas() if areas.settle(merges) else defect
            return Step(pattern.name, area.id, None, tuple(verdicts), None, merges, tuple(vetoes), defect)
        return Step(pattern.name, area.id, None, tuple(verdicts), vetoes=tuple(vetoes))

    def _refuse_pair(self, area: GpuArea, sibling: GpuArea) -> Reason | None:
        held, offered = area.size, sibling.size
        return self._pattern.refuse(area, sibling, self._areas) or (
            reasons.OverSiblingBound(held, offered, BOUND) if held + offered > BOUND else None
        )
