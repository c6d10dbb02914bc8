"""Clusters split again under other settings. Each such split is made once and remembered."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

from explorer.analysis.causes.history import History, Joins
from explorer.analysis.causes.placement import Grouping
from explorer.fusion.flags import LIMIT
from explorer.fusion.graph_kernel_splitter import split_cluster, split_quickly, splitter_settings
from explorer.fusion.pipeline import Fusion
from explorer.fusion.reuse import first_equals
from explorer.fusion.settings import Settings
from explorer.fusion.split.cpp.catalog import split_model
from explorer.fusion.split.gpu.engine import gpu_patterns
from explorer.fusion.split.gpu.horizontal import SiblingPattern
from explorer.fusion.split.trace import Side, Split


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


class Resplit(NamedTuple):
    """What is kept of a cluster's split under other settings. Its steps would take too much memory."""

    grouping: Grouping
    next_limit: int | None


class Resplits:
    """Splits of the clusters of one run, for flags that leave the clusters themselves as they are."""

    def __init__(self, fusion: Fusion) -> None:
        self.fusion = fusion
        self._indexes: dict[tuple[Split, str], SplitIndex] = {}
        self._outcomes: dict[tuple[Split, str], Resplit] = {}
        self._patterns: dict[object, str | None] = {}

    def index(self, split: Split, settings: Settings | None = None) -> SplitIndex:
        """Returns the indexed split. It may be that of an equal cluster, so name ops by their numbers."""
        split, settings = self._stand_ins.get(split, split), settings or self.fusion.settings
        if (key := (split, settings.flags.text)) not in self._indexes:
            again = self._split(split, settings)
            self._indexes[key] = SplitIndex(again, Grouping(again.areas), self._sides(split))
        return self._indexes[key]

    def outcome(self, split: Split, settings: Settings) -> Resplit:
        split = self._stand_ins.get(split, split)
        if (key := (split, settings.flags.text)) not in self._outcomes:
            again = self._split(split, settings)
            self._outcomes[key] = Resplit(Grouping(again.areas), again.next_limit)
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
        """For each split, the first equal one, which explains both. It is empty if steps may name ops."""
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
