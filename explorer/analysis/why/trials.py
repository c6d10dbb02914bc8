"""Clusters split again under other settings. Each trial is run once and remembered."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

from explorer.analysis.why.history import History, Joins
from explorer.analysis.why.layout import Grouping
from explorer.fusion.flags import LIMIT
from explorer.fusion.pipeline import Fusion, split_cluster
from explorer.fusion.settings import Settings
from explorer.fusion.split.cpp.catalog import split_model
from explorer.fusion.split.gpu.engine import gpu_patterns
from explorer.fusion.split.gpu.horizontal import SiblingPattern
from explorer.fusion.split.trace import Side, Split


class Record:
    """A split, with the indexes into its steps."""

    def __init__(self, split: Split, grouping: Grouping, sides: Mapping[str, Side]) -> None:
        self.split, self.grouping, self._sides = split, grouping, sides

    @cached_property
    def history(self) -> History:
        return History(self.split, self.grouping, self._sides)

    @cached_property
    def joins(self) -> Joins:
        return Joins(self.split)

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
    kernel_sizes: tuple[int, ...]
    next_limit: int | None

    @classmethod
    def of(cls, split: Split) -> Outcome:
        sizes = tuple(len(area.ops) for area in split.areas if area.mode == "composite")
        return cls(Grouping(split.areas), sizes, split.next_limit)


class Trials:
    """Splits of the clusters of one run, for flags that leave the clusters themselves as they are."""

    def __init__(self, fusion: Fusion) -> None:
        self.fusion = fusion
        self._records: dict[tuple[Split, str], Record] = {}
        self._outcomes: dict[tuple[Split, str], Outcome] = {}

    def record(self, split: Split, settings: Settings | None = None) -> Record:
        settings = settings or self.fusion.settings
        if (key := (split, settings.flags.text)) not in self._records:
            again = self._split(split, settings)
            self._records[key] = Record(again, Grouping(again.areas), self._sides)
        return self._records[key]

    def outcome(self, split: Split, settings: Settings) -> Outcome:
        if (key := (split, settings.flags.text)) not in self._outcomes:
            self._outcomes[key] = Outcome.of(self._split(split, settings))
        return self._outcomes[key]

    def kernel_sizes(self, settings: Settings) -> list[int]:
        """Of the whole model."""
        return [size for split in self.fusion.splits for size in self.outcome(split, settings).kernel_sizes]

    def _split(self, split: Split, settings: Settings) -> Split:
        if known := self._records.get((split, settings.flags.text)):
            return known.split
        own = self.fusion.settings
        only_limit_differs = {**settings.values, LIMIT: None} == {**own.values, LIMIT: None}
        if only_limit_differs and own.limit <= settings.limit < (split.next_limit or settings.limit + 1):
            return split
        return split_cluster(split.graph.as_node(split.name), settings, self.fusion.custom)

    @cached_property
    def _sides(self) -> Mapping[str, Side]:
        settings = self.fusion.settings
        built_in = gpu_patterns(settings) if settings.target.name == "gpu" else split_model(settings).patterns
        patterns = (each for each in (*built_in, *self.fusion.custom) if not isinstance(each, SiblingPattern))
        return {each.name: "producer" if each.direction == "forward" else "user" for each in patterns}
