"""Searches the flags of the splitter, which need only one cluster to be split again."""

from collections.abc import Collection, Iterable, Iterator

from explorer.analysis.why.trials import Outcome, Trials
from explorer.fusion.flags import DEFAULTS
from explorer.fusion.reason import Reason
from explorer.fusion.settings import Settings
from explorer.fusion.split.cpp.catalog import pattern_names
from explorer.fusion.split.gpu.reasons import OverReduceDepth
from explorer.fusion.split.reasons import OverPatternBound, PatternDisabled
from explorer.fusion.split.trace import Split

_CAREFUL_OPS = 5_000
"""Every limit that changes a decision is tried, until this many ops have been split. Then it grows faster."""
_GROWTH = 1.6
_ONLY, _DISABLE, _DEPTH = "enable_fusion_pattern_only", "disable_fusion_pattern", "reduce_fuse_depth"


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
            or _first(raised for settings in switches for raised in self._higher_limit(settings))
            or _first(filter(self._fuses, self._restraints()))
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
        everything = self._own
        for pattern in self._split.patterns:
            if isinstance(pattern.disabled, PatternDisabled):
                yield _switched_on(self._own, pattern.disabled)
                everything = _lifted(everything, pattern.disabled.flag, self._own)
        if everything is not self._own:
            yield everything.with_flag(_DISABLE, None)
        for rule in self._refusals():
            if isinstance(rule, OverReduceDepth):
                yield self._own.with_flag(_DEPTH, rule.size)

    def _restraints(self) -> Iterator[Settings]:
        """An op may join its neighbour if nothing else takes it first, or if its area stays small."""
        record = self._trials.record(self._split)
        areas = [record.grouping.areas[op][0] for pair in self._pairs for op in pair]
        builders = dict.fromkeys(name for area in areas for name in record.builders[area.id])
        if not self._own[_ONLY]:
            for name in filter(pattern_names(self._own).__contains__, builders):
                yield self._own.with_flag(_DISABLE, (*self._own[_DISABLE], name))
        largest = max(len(area.ops) for area in areas)
        limits = {largest >> shift for shift in range(1, largest.bit_length())}
        limits.update(rule.bound + 1 for rule in self._refusals() if isinstance(rule, OverPatternBound))
        for limit in sorted(limits, reverse=True):
            if 1 < limit < self._own.limit:
                yield self._own.with_limit(limit)

    def _refusals(self) -> list[Reason]:
        history = self._trials.record(self._split).history
        edges = (edge for pair in self._pairs for edge in (pair, pair[::-1]))
        return [miss.rule for edge in edges for miss in history.closest(*edge)]


def _first(found: Iterable[Settings]) -> list[Settings]:
    return next(([settings] for settings in found), [])


def _switched_on(settings: Settings, rule: PatternDisabled) -> Settings:
    if rule.flag == _ONLY:
        return settings.with_flag(_ONLY, (*settings[_ONLY], rule.pattern))
    if rule.flag == _DISABLE:
        return settings.with_flag(
            _DISABLE, tuple(part for part in settings[_DISABLE] if part not in rule.pattern)
        )
    return _lifted(settings, rule.flag, settings)


def _lifted(settings: Settings, flag: str, own: Settings) -> Settings:
    """Without the flag if that is enough, and else with the switch turned the other way."""
    without = settings.with_flag(flag, None)
    if isinstance(DEFAULTS[flag], bool) and without[flag] == own[flag]:
        return settings.with_flag(flag, not own[flag])
    return without
