"""The loop of the C++ splitter: each pattern sweeps the areas once."""

from collections.abc import Sequence

from explorer.fusion.settings import Settings
from explorer.fusion.split.area import Area
from explorer.fusion.split.area_graph import AreaGraph, broadcast_edges_of, initial_areas, merge, states_of
from explorer.fusion.split.common_patterns import NoSplit
from explorer.fusion.split.cpp.catalog import has_dvm_cap, split_model, why_disabled
from explorer.fusion.split.custom import CustomPattern, with_custom
from explorer.fusion.split.packed_steps import PACKED_FROM, PackedSteps
from explorer.fusion.split.pattern import Pattern
from explorer.fusion.split.reasons import CyclicAreas
from explorer.fusion.split.size_limit import Offer, SizeCheck, check_dvm_size, check_size, count_io
from explorer.fusion.split.trace import Merge, Split, Step
from explorer.graph import Graph, RecordedMatch
from explorer.graph.collector import collector_paused


@collector_paused()
def split_on_cpp_model(
    name: str,
    graph: Graph,
    settings: Settings,
    custom: Sequence[CustomPattern] = (),
    logged: Sequence[RecordedMatch] = (),
) -> Split:
    """`logged` lends only the order of users, which MindSpore leaves to chance. It decides nothing else."""
    model = split_model(settings)
    areas = AreaGraph(graph, initial_areas(graph, settings.release, model.basic_ops), settings.release)
    start = states_of(areas.areas)
    broadcast_edges = broadcast_edges_of(areas.areas)
    splitter = _Splitter(areas, settings, logged)
    infos = []
    for pattern in with_custom(model.patterns, custom):
        infos.append(pattern.info(why_disabled(pattern, settings)))
        if not infos[-1].disabled:
            splitter.sweep(pattern)
    steps = tuple(splitter.steps) if isinstance(splitter.steps, list) else splitter.steps
    return Split(name, graph, tuple(infos), start, broadcast_edges, steps, states_of(areas.areas))


def leave_whole(name: str, graph: Graph, settings: Settings) -> Split:
    """For a cluster that no splitter sees. The steps only show that each op is with those that feed it."""
    areas = AreaGraph(graph, initial_areas(graph, settings.release, ()))
    start, broadcast_edges = states_of(areas.areas), broadcast_edges_of(areas.areas)
    splitter, pattern = _Splitter(areas, settings.with_limit(-1)), NoSplit()
    splitter.sweep(pattern)
    steps = tuple(step for step in splitter.steps if step.changes)
    return Split(name, graph, (pattern.info(),), start, broadcast_edges, steps, states_of(areas.areas))


class _Splitter:
    def __init__(self, areas: AreaGraph, settings: Settings, logged: Sequence[RecordedMatch] = ()) -> None:
        self.steps = PackedSteps() if len(areas.areas) >= PACKED_FROM else list[Step]()
        self.areas = areas
        self._living: Sequence[int] = range(len(areas.areas))
        self.limit = settings.limit
        self.has_dvm_cap = has_dvm_cap(settings)
        self._logged = iter(logged)
        self._follow_log()

    def sweep(self, pattern: Pattern) -> None:
        areas = self.areas.areas
        self._living = [number for number in self._living if areas[number].ops]
        for number in self._living:
            while (area := areas[number]).ops:
                if refusal := pattern.refuse_area(area, self.areas):
                    self.steps.append(Step(pattern.name, number, refusal))
                    break
                step = self._visit(pattern, area)
                self.steps.append(step)
                if not step.changes:
                    break

    def _visit(self, pattern: Pattern, area: Area) -> Step:
        verdicts = tuple(pattern.judge(area, self.areas))
        proposed = [verdict for verdict in verdicts if verdict.refusal is None]
        if not proposed and (verdicts or not pattern.matches_nothing):
            return Step(pattern.name, area.id, None, verdicts)
        self._follow_log()
        size = self._check_size(area, [self.areas.areas[verdict.area] for verdict in proposed])
        if not size.kept:
            return Step(pattern.name, area.id, None, verdicts, size)
        kept = [self.areas.areas[offer.area] for offer in size.kept]
        defect = CyclicAreas() if self.areas.reach.contract([area, *kept]) else None
        visited = area.id  # a merge may hand the object another id
        merges = _merge_all(self.areas.areas, area, kept, forward=proposed[0].side == "producer")
        return Step(pattern.name, visited, None, verdicts, size, merges, (), defect)

    def _check_size(self, area: Area, proposed: Sequence[Area]) -> SizeCheck:
        offers = [Offer(other.id, len(other.ops)) for other in proposed]
        if not self.has_dvm_cap:
            return check_size(len(area.ops), offers, self.limit)
        io_count = count_io(self.areas.graph, (op for other in proposed for op in other.ops))
        return check_dvm_size(len(area.ops), offers, self.limit, io_count)

    def _follow_log(self) -> None:
        upcoming = next(self._logged, None)
        self.areas.users_first = [area for area, _ in upcoming.candidates] if upcoming else ()


def _merge_all(areas: list[Area], area: Area, others: Sequence[Area], *, forward: bool) -> tuple[Merge, ...]:
    merges = []
    for other in others:
        user, producer = (area, other) if forward else (other, area)
        absorbed = producer.id
        area, in_front = merge(areas, user, producer, last=other is others[-1])
        merges.append(Merge(area.id, absorbed, in_front, area.op_class, area.mode))
    return tuple(merges)
