"""One cluster split at many limits, as a sweep needs it: the same rules, but less done and less recorded."""

from collections.abc import Sequence

from explorer.fusion.settings import Settings
from explorer.fusion.split.area_graph import AreaGraph, initial_areas, states_of
from explorer.fusion.split.cpp.catalog import split_model, why_disabled
from explorer.fusion.split.cpp.engine import Splitter, merge_all
from explorer.fusion.split.custom import CustomPattern, with_custom
from explorer.fusion.split.pattern import Pattern
from explorer.fusion.split.trace import Digest, Split, Step
from explorer.graph import Graph


class Checkpoints:
    """The patterns that run before a limit binds run only once."""

    def __init__(self, name: str, graph: Graph, settings: Settings, custom: Sequence[CustomPattern]) -> None:
        model, self._name = split_model(settings), name
        self._patterns = [p for p in with_custom(model.patterns, custom) if not why_disabled(p, settings)]
        areas = AreaGraph(graph, initial_areas(graph, settings.release, model.basic_ops), settings.release)
        self._unlimited = Splitter(areas.copy(), settings.with_limit(-1))
        self._points = [(0, areas)]
        """Before each pattern: the least limit that leads there, and the areas."""

    def split(self, settings: Settings) -> Split:
        """Of its steps it has only the trims."""
        points, unlimited = self._points, self._unlimited
        while len(points) <= len(self._patterns) and points[-1][0] <= settings.limit:
            unlimited.steps.clear()
            unlimited.sweep(self._patterns[len(points) - 1])
            least = max(points[-1][0], Digest.of(unlimited.steps).least_limit)
            has_merged = any(step.changes for step in unlimited.steps)
            points.append((least, unlimited.areas.copy() if has_merged else points[-1][1]))
        done = sum(least <= settings.limit for least, _ in points) - 1
        splitter = _TrimsOnly(points[done][1].copy(), settings)
        for pattern in self._patterns[done:]:
            splitter.sweep(pattern)
        areas = splitter.areas
        return Split(self._name, areas.graph, (), (), frozenset(), splitter.steps, states_of(areas.areas))


class _TrimsOnly(Splitter):
    def sweep(self, pattern: Pattern) -> None:
        areas, by_id = self.areas, self.areas.areas
        for number in self.living():
            while (area := by_id[number]).ops and not pattern.refuse_area(area, areas):
                (kept, forward), total = pattern.proposals(area, areas), len(area.ops)
                for other in kept:
                    total += len(other.ops)
                if kept and (total > self.limit or self.has_dvm_cap):
                    size = self.check_size(area, kept)
                    kept = [by_id[offer.area] for offer in size.kept]
                    if size.dropped:
                        self.steps.append(Step(pattern.name, number, None, (), size))
                if not kept:
                    break
                areas.reach.contract([area, *kept])
                merge_all(by_id, area, kept, forward=forward)
