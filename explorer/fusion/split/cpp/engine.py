"""The loop of the C++ splitter: each pattern sweeps the areas once.

Most of a split's time goes into recording why each neighbour was refused. A table, a sweep or a search needs
only the resulting areas, so the loop records its steps only if it is given a `_Recorder`.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from explorer.fusion.settings import NO_LIMIT, Settings
from explorer.fusion.split.area import Area
from explorer.fusion.split.area_graph import AreaGraph, broadcast_edges_of, initial_areas, merge, states_of
from explorer.fusion.split.common_patterns import NoSplit
from explorer.fusion.split.cpp.catalog import SplitModel, has_dvm_cap, split_model, why_disabled
from explorer.fusion.split.custom import CustomPattern, with_custom
from explorer.fusion.split.packed_steps import PACKED_FROM, PackedSteps
from explorer.fusion.split.pattern import Pattern, proposals_among
from explorer.fusion.split.reasons import CyclicAreas
from explorer.fusion.split.size_limit import Offer, SizeCheck, check_dvm_size, check_size, count_io, trim
from explorer.fusion.split.trace import Digest, Merge, Split, SplitResult, Step, Verdict
from explorer.graph import Graph, RecordedMatch


class CppSplitter:
    """Splits one cluster, with or without a record of the steps, at one size limit or at many."""

    def __init__(
        self,
        graph: Graph,
        settings: Settings,
        custom: Sequence[CustomPattern] = (),
        model: SplitModel | None = None,
    ) -> None:
        model = model or split_model(settings)
        patterns = with_custom(model.patterns, custom)
        self._graph, self._limit = graph, settings.limit
        self._infos = tuple(pattern.info(why_disabled(pattern, settings)) for pattern in patterns)
        self._patterns = [each for each, info in zip(patterns, self._infos, strict=True) if not info.disabled]
        areas = initial_areas(graph, settings.release, model.basic_ops)
        self._start, self._broadcast_edges = states_of(areas), broadcast_edges_of(areas)
        area_graph = AreaGraph(graph, areas, settings.release, traces_circles=False)
        self._checkpoints = [_Loop(area_graph, list(range(len(areas))), has_dvm_cap(settings))]
        """The state before each pattern, had there been no size limit."""

    def record(self, name: str, logged: Sequence[RecordedMatch] = ()) -> Split:
        """Splits at the settings' limit and records every step. The splitter cannot be used again.

        MindSpore visits an area's users in an order that depends on memory addresses. `logged`, the matches
        of a real run, supplies that order and nothing else.
        """
        loop = self._checkpoints.pop()
        recorder = _Recorder(loop.areas, logged)
        areas = self._finish(loop, self._patterns, self._limit, recorder).areas
        steps = tuple(recorder.steps) if isinstance(recorder.steps, list) else recorder.steps
        return Split(name, self._graph, self._infos, self._start, self._broadcast_edges, steps, areas)

    def result(self) -> SplitResult:
        """Splits at the settings' limit without recording. The splitter cannot be used again."""
        return self._finish(self._checkpoints.pop(), self._patterns, self._limit)

    def result_at(self, limit: int) -> SplitResult:
        """Splits at any limit without recording. Patterns that run before a limit binds run only once."""
        points = self._checkpoints
        while len(points) <= len(self._patterns) and points[-1].digest.least_limit <= limit:
            points.append(points[-1].copy())
            points[-1].sweep(self._patterns[len(points) - 2], NO_LIMIT)
            if len(points[-1].living) == len(points[-2].living):  # nothing merged, so one copy serves both
                points[-1].areas = points[-2].areas
        done = sum(point.digest.least_limit <= limit for point in points) - 1
        return self._finish(points[done].copy(), self._patterns[done:], limit)

    def _finish(
        self, loop: _Loop, patterns: Sequence[Pattern], limit: int, recorder: _Recorder | None = None
    ) -> SplitResult:
        for pattern in patterns:
            loop.sweep(pattern, limit, recorder)
        areas = states_of(loop.areas.areas)
        return SplitResult(self._infos, self._start, self._broadcast_edges, areas, loop.digest)


def leave_whole(name: str, graph: Graph, settings: Settings) -> Split:
    """Makes one area of a cluster that no splitter sees. Each step joins an op to those that feed it."""
    unlimited = settings.with_flags("").with_limit(-1)
    split = CppSplitter(graph, unlimited, model=SplitModel((NoSplit(),), frozenset())).record(name)
    return replace(split, steps=tuple(step for step in split.steps if step.changes))


@dataclass
class _Loop:
    """The state of a split between two patterns."""

    areas: AreaGraph
    living: list[int]
    """The ids of the areas that no other area has absorbed."""
    has_dvm_cap: bool
    digest: Digest = field(default_factory=Digest)

    def copy(self) -> _Loop:
        digest = replace(self.digest, trims=list(self.digest.trims))
        return _Loop(self.areas.copy(), self.living, self.has_dvm_cap, digest)

    def sweep(self, pattern: Pattern, limit: int, recorder: _Recorder | None = None) -> None:
        """The pattern visits each area, and visits it again after every merge.

        A sweep of all limits spends its time here, which is why this is one function.
        """
        areas, by_id, digest = self.areas, self.areas.areas, self.digest
        refuse_area, matches_nothing = pattern.refuse_area, pattern.matches_nothing
        propose = partial(recorder.proposals, pattern) if recorder else pattern.proposals
        fitting = partial(self._checked, recorder) if recorder or self.has_dvm_cap else self._trimmed
        for number in self.living:
            while (area := by_id[number]).ops:
                digest.steps += 1
                if refusal := refuse_area(area, areas):
                    if recorder:
                        recorder.steps.append(Step(pattern.name, number, refusal))
                    break
                kept, forward = propose(area, areas)
                if kept or (matches_nothing and not pattern.neighbours(area)):
                    kept = fitting(area, kept, limit)
                if closes_cycle := kept and areas.reach.contract([area, *kept]):
                    digest.defects += (digest.steps - 1,)
                for other in kept:
                    user, producer = (area, other) if forward else (other, area)
                    absorbed = producer.id
                    area, in_front = merge(by_id, user, producer, last=other is kept[-1])
                    if recorder:
                        recorder.merges += (Merge(area.id, absorbed, in_front, area.op_class, area.mode),)
                if recorder:
                    recorder.end_visit(pattern.name, number, CyclicAreas() if closes_cycle else None)
                if not kept:
                    break
        self.living = [number for number in self.living if by_id[number].ops]

    def _trimmed(self, area: Area, proposed: list[Area], limit: int) -> list[Area]:
        """Returns the proposed areas that fit the size limit together with the visited area."""
        digest, total = self.digest, len(area.ops)
        for other in proposed:
            total += len(other.ops)
        if total > limit and proposed:
            total, next_limit = trim(total, proposed, limit)
            digest.add_trim(next_limit)
        if proposed and total > digest.least_limit:
            digest.least_limit = total
        return proposed

    def _checked(
        self, recorder: _Recorder | None, area: Area, proposed: list[Area], limit: int
    ) -> list[Area]:
        """Does the same through a `SizeCheck`, which is slower, but has the sums and knows DVM's cap."""
        offers = [Offer(other.id, len(other.ops)) for other in proposed]
        if self.has_dvm_cap:
            io_count = count_io(self.areas.graph, (op for other in proposed for op in other.ops))
            check = check_dvm_size(len(area.ops), offers, limit, io_count)
        else:
            check = check_size(len(area.ops), offers, limit)
        (recorder or self.digest).add(check)
        return [self.areas.areas[offer.area] for offer in check.kept] if check.dropped else proposed


class _Recorder:
    """Collects the verdicts, size check and merges of each visit into a `Step`."""

    def __init__(self, areas: AreaGraph, logged: Sequence[RecordedMatch]) -> None:
        self.steps = PackedSteps() if len(areas.areas) >= PACKED_FROM else list[Step]()
        self.merges: tuple[Merge, ...] = ()
        self._verdicts: tuple[Verdict, ...] = ()
        self._size: SizeCheck | None = None
        self._areas, self._logged = areas, iter(logged)
        areas.traces_circles = True
        self._follow_log()

    def proposals(self, pattern: Pattern, area: Area, areas: AreaGraph) -> tuple[list[Area], bool]:
        """Returns what `Pattern.proposals` does, and keeps the verdict on every neighbour."""
        self._verdicts = tuple(pattern.judge(area, areas))
        return proposals_among(self._verdicts, areas)

    def add(self, size: SizeCheck) -> None:
        self._size = size
        self._follow_log()

    def end_visit(self, pattern: str, area: int, defect: CyclicAreas | None) -> None:
        self.steps.append(Step(pattern, area, None, self._verdicts, self._size, self.merges, (), defect))
        self._size, self.merges = None, ()

    def _follow_log(self) -> None:
        upcoming = next(self._logged, None)
        self._areas.users_first = [area for area, _ in upcoming.candidates] if upcoming else ()
