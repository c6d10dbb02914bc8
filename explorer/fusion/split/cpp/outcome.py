"""The C++ splitter's rules, run for their outcome alone. Most of a split's cost is in recording its steps."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from explorer.fusion.settings import NO_LIMIT, Settings
from explorer.fusion.split.area import Area
from explorer.fusion.split.area_graph import AreaGraph, broadcast_edges_of, initial_areas, merge, states_of
from explorer.fusion.split.cpp.catalog import split_model, why_disabled
from explorer.fusion.split.custom import CustomPattern, with_custom
from explorer.fusion.split.pattern import Pattern
from explorer.fusion.split.reasons import Circle
from explorer.fusion.split.trace import Digest, Outcome
from explorer.graph import Graph

_SOME_CIRCLE = Circle(())


class Outcomes:
    """Of one cluster. The patterns that run before a limit binds run only once, for all limits.

    It knows nothing of DVM's cap.
    """

    def __init__(self, graph: Graph, settings: Settings, custom: Sequence[CustomPattern] = ()) -> None:
        model = split_model(settings)
        patterns = with_custom(model.patterns, custom)
        self._infos = tuple(pattern.info(why_disabled(pattern, settings)) for pattern in patterns)
        self._patterns = [each for each, info in zip(patterns, self._infos, strict=True) if not info.disabled]
        areas = initial_areas(graph, settings.release, model.basic_ops)
        self._start, self._broadcast_edges = states_of(areas), broadcast_edges_of(areas)
        self._checkpoints = [_Run(_PathlessAreas(graph, areas, settings.release), list(range(len(areas))))]
        """Before each pattern, had there been no limit."""

    def at(self, limit: int) -> Outcome:
        points = self._checkpoints
        while len(points) <= len(self._patterns) and points[-1].least_limit <= limit:
            points.append(points[-1].copy())
            points[-1].sweep(self._patterns[len(points) - 2], NO_LIMIT)
            if len(points[-1].living) == len(points[-2].living):
                points[-1].areas = points[-2].areas
        done = sum(point.least_limit <= limit for point in points) - 1
        return self._finish(points[done].copy(), self._patterns[done:], limit)

    def only_at(self, limit: int) -> Outcome:
        """Quicker than `at`, but no other limit can follow."""
        return self._finish(self._checkpoints.pop(), self._patterns, limit)

    def _finish(self, run: _Run, patterns: Sequence[Pattern], limit: int) -> Outcome:
        for pattern in patterns:
            run.sweep(pattern, limit)
        next_limit = min(run.next_limits, default=None)
        digest = Digest(run.steps, tuple(run.trims), run.defects, run.least_limit, next_limit, False)
        return Outcome(self._infos, self._start, self._broadcast_edges, states_of(run.areas.areas), digest)


class _PathlessAreas(AreaGraph):
    def circle(self, producer: Area, user: Area) -> Circle | None:
        return _SOME_CIRCLE if self.reach.has_detour(producer, user) else None


@dataclass
class _Run:
    """The areas, and what a `Digest` would say of the steps so far."""

    areas: AreaGraph
    living: list[int]
    steps: int = 0
    least_limit: int = 0
    defects: tuple[int, ...] = ()
    trims: list[int] = field(default_factory=list)
    next_limits: list[int] = field(default_factory=list)

    def copy(self) -> _Run:
        """Of one that has trimmed nothing."""
        return replace(self, areas=self.areas.copy(), trims=[], next_limits=[])

    def sweep(self, pattern: Pattern, limit: int) -> None:
        areas, by_id = self.areas, self.areas.areas
        for number in self.living:
            while (area := by_id[number]).ops:
                self.steps += 1
                if pattern.refuse_area(area, areas):
                    break
                proposed, forward = pattern.proposals(area, areas)
                if not proposed or not (kept := self._fitting(area, proposed, limit)):
                    break
                if areas.reach.contract([area, *kept]):
                    self.defects += (self.steps - 1,)
                for other in kept:
                    user, producer = (area, other) if forward else (other, area)
                    area, _ = merge(by_id, user, producer, last=other is kept[-1])
        self.living = [number for number in self.living if by_id[number].ops]

    def _fitting(self, area: Area, proposed: list[Area], limit: int) -> list[Area]:
        """What `check_size` keeps."""
        total = len(area.ops)
        for other in proposed:
            total += len(other.ops)
        if total > limit:
            if len(proposed) > 1:
                proposed.sort(key=lambda other: len(other.ops))
            while proposed and total > limit:
                next_limit = total
                total -= len(proposed.pop().ops)
            self.trims.append(self.steps - 1)
            self.next_limits.append(next_limit)
        if proposed and total > self.least_limit:
            self.least_limit = total
        return proposed
