"""Clusters split again under other settings. Each trial is run once and remembered."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

from explorer.analysis.causes.history import History, Joins
from explorer.analysis.causes.placement import Grouping
from explorer.fusion.flags import LIMIT
from explorer.fusion.graph_kernel_splitter import split_cluster, split_quickly, splitter_settings
from explorer.fusion.pipeline import Fusion
from explorer.fusion.reuse import first_equals
from explorer.fusion.settings import Settings
from explorer.fusion.split.cpp.catalog import pattern_names, split_model
from explorer.fusion.split.gpu.engine import gpu_patterns
from explorer.fusion.split.gpu.horizontal import SiblingPattern
from explorer.fusion.split.trace import Side, Split

_CAREFUL_OPS = 5_000
"""Every limit that changes a decision is tried, until this many ops have been split. Then it grows faster."""
_GROWTH = 1.6
_ONLY, _DISABLE = "enable_fusion_pattern_only", "disable_fusion_pattern"


class SplitIndex:
    """A split, with the indexes into its steps."""

    def __init__(self, split: Split, grouping: Grouping, sides: Mapping[str, Side]) -> None:
        self.split, self.grouping, self._sides = split, grouping, sides

    @cached_property
    def history(self) -> History:
        return History(self.split, self.grouping, self._sides)

    @cached_property
    def joins(self) -> Joins:
        return Joins(self.split)

    def first_partner(self, op: int) -> tuple[int, int] | None:
        """The step at which the op first shared an area with a neighbour, and that neighbour."""
        graph = self.split.graph
        steps = ((self.joins.step(op, other), other) for other in (*graph.producers[op], *graph.users[op]))
        return min(((step, other) for step, other in steps if step is not None), default=None)

    @cached_property
    def builders(self) -> Mapping[int, list[str]]:
        """For each final area, the patterns that put it together, in order."""
        homes = {area.id: self.grouping.areas[area.ops[0]][0].id for area in self.split.start}
        builders: dict[int, list[str]] = {area.id: [] for area in self.split.areas}
        changes = ((homes[c.area], step.pattern) for step in self.split.steps for c in step.changes)
        for area, pattern in dict.fromkeys(changes):
            builders[area].append(pattern)
        return builders


class Outcome(NamedTuple):
    """What is kept of a trial. Its steps would take too much memory."""

    grouping: Grouping
    next_limit: int | None


class Trials:
    """Splits of the clusters of one run, for flags that leave the clusters themselves as they are."""

    def __init__(self, fusion: Fusion) -> None:
        self.fusion = fusion
        self._indexes: dict[tuple[Split, str], SplitIndex] = {}
        self._outcomes: dict[tuple[Split, str], Outcome] = {}
        self._patterns: dict[object, str | None] = {}

    def index(self, split: Split, settings: Settings | None = None) -> SplitIndex:
        """It may be that of an equal cluster, so go by the numbers of its ops."""
        split, settings = self._stand_ins.get(split, split), settings or self.fusion.settings
        if (key := (split, settings.flags.text)) not in self._indexes:
            again = self._split(split, settings)
            self._indexes[key] = SplitIndex(again, Grouping(again.areas), self._sides(split))
        return self._indexes[key]

    def outcome(self, split: Split, settings: Settings) -> Outcome:
        split = self._stand_ins.get(split, split)
        if (key := (split, settings.flags.text)) not in self._outcomes:
            again = self._split(split, settings)
            self._outcomes[key] = Outcome(Grouping(again.areas), again.next_limit)
        return self._outcomes[key]

    def pattern_for(self, split: Split, pair: tuple[int, int], settings: Settings) -> str | None:
        """The pattern that fuses two neighbours when they are a cluster by themselves."""
        ops = [split.graph.ops[number] for number in pair]
        key = (
            settings.flags.text,
            *((op.type, *(each.type_text for each in (*op.inputs, *op.outputs))) for op in ops),
        )
        if key not in self._patterns:
            alone = split_cluster(
                split.graph.subgraph(pair, "pair").as_node("pair"), settings, self.fusion.custom
            )
            step = Joins(alone).step(0, 1) if Grouping(alone.areas).kernel(0, 1) else None
            self._patterns[key] = None if step is None else alone.steps[step].pattern
        return self._patterns[key]

    @cached_property
    def _stand_ins(self) -> Mapping[Split, Split]:
        """The first of equal clusters serves for all, unless its steps may name its ops."""
        may_name_ops = self.fusion.custom or self.fusion.settings.target.device == "GPU"
        return {} if may_name_ops else first_equals(self.fusion.splits, self.fusion.model)

    def _split(self, split: Split, settings: Settings) -> Split:
        if known := self._indexes.get((split, settings.flags.text)):
            return known.split
        own = self.fusion.settings
        only_limit_differs = {**settings.values, LIMIT: None} == {**own.values, LIMIT: None}
        if only_limit_differs and own.limit <= settings.limit < (split.next_limit or settings.limit + 1):
            return split
        node, custom = split.graph.as_node(split.name), self.fusion.custom
        return split_cluster(node, settings, custom) if custom else split_quickly(node, settings)

    def _sides(self, split: Split) -> Mapping[str, Side]:
        settings = splitter_settings(split.graph, self.fusion.settings)
        built_in = gpu_patterns(settings) if settings.target.name == "gpu" else split_model(settings).patterns
        patterns = (each for each in (*built_in, *self.fusion.custom) if not isinstance(each, SiblingPattern))
        return {each.name: "producer" if each.direction == "forward" else "user" for each in patterns}


class SplitSearch:
    """Looks for settings under which one of the pairs of ops, given by number, is in a kernel."""

    def __init__(self, trials: Trials, split: Split, pairs: Collection[tuple[int, int]]) -> None:
        self.tried: set[str] = set()
        self._trials, self._split, self._pairs = trials, split, pairs
        self._own = trials.fusion.settings

    def run(self) -> list[Settings]:
        """Flags that allow more come first. Those that hold the splitter back are a last resort."""
        switches = list(dict.fromkeys(self._switches_on()))
        return (
            list(self._higher_limit(self._own))
            or list(filter(self._fuses, switches))
            or list(islice((raised for each in switches for raised in self._higher_limit(each)), 1))
            or list(islice(filter(self._fuses, self._restraints()), 1))
        )

    def _outcome(self, settings: Settings) -> Outcome:
        self.tried.add(settings.flags.text)
        return self._trials.outcome(self._split, settings)

    def _fuses(self, settings: Settings) -> bool:
        grouping = self._outcome(settings).grouping
        return any(grouping.kernel(*pair) for pair in self._pairs)

    def _higher_limit(self, settings: Settings) -> Iterator[Settings]:
        """The first that works, if any. The walk ends where the limit no longer binds, so it misses none."""
        work = 0
        while limit := self._trials.outcome(self._split, settings).next_limit:
            work += len(self._split.graph.ops)
            if work > _CAREFUL_OPS:
                limit = max(limit, int(settings.limit * _GROWTH))
            if self._fuses(settings := settings.with_limit(limit)):
                yield settings
                return

    def _switches_on(self) -> Iterator[Settings]:
        """Each pattern that is off, alone, and then all of them."""
        own = everything = self._own
        for rule in filter(None, (pattern.disabled for pattern in self._split.patterns)):
            for flag, value in rule.candidate_fixes(own.values).items():
                yield with_value(own, flag, value)
                everything = with_value(everything, flag, value if isinstance(value, bool) else ())
        if everything is not own:
            yield everything.with_flag(_DISABLE, None)
        yield from (with_value(own, flag, value) for flag, value in self._candidates() if flag != LIMIT)

    def _restraints(self) -> Iterator[Settings]:
        """An op may join its neighbour if nothing else takes it first, or if its area stays small."""
        index = self._trials.index(self._split)
        areas = [index.grouping.areas[op][0] for pair in self._pairs for op in pair]
        builders = dict.fromkeys(name for area in areas for name in index.builders[area.id])
        if not self._own[_ONLY]:
            for name in filter(pattern_names(self._own).__contains__, builders):
                yield self._own.with_flag(_DISABLE, (*self._own[_DISABLE], name))
        largest = max(len(area.ops) for area in areas)
        limits = {largest >> shift for shift in range(1, largest.bit_length())}
        limits.update(value for flag, value in self._candidates() if flag == LIMIT)
        for limit in sorted(limits, reverse=True):
            if 1 < limit < self._own.limit:
                yield self._own.with_limit(limit)

    def _candidates(self) -> Iterator[tuple[str, Any]]:
        """What the refusals of the pairs themselves suggest."""
        history = self._trials.index(self._split).history
        for edge in (edge for pair in self._pairs for edge in (pair, pair[::-1])):
            for rejection in history.closest(*edge):
                yield from rejection.rule.candidate_fixes(self._own.values).items()


def with_value(settings: Settings, flag: str, value: Any) -> Settings:
    """The flag is left out where that gives it this value."""
    without = settings.with_flag(flag, None)
    return without if without[flag] == value else settings.with_flag(flag, value)
