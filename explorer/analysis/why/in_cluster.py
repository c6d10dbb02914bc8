"""Why the splitter left two ops of one cluster apart."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from explorer.analysis.why.history import Distance
from explorer.analysis.why.layout import Layout
from explorer.analysis.why.reasons import Finding, Fused, MovedOut, NoKernel, NoPattern
from explorer.analysis.why.trials import Record, Trials
from explorer.analysis.why.wording import Teller, class_text, size_text
from explorer.fusion.settings import Settings
from explorer.fusion.split.reasons import PatternDisabled
from explorer.fusion.split.size_limit import SizeCheck
from explorer.fusion.split.trace import Split
from explorer.graph import Op

UNLIMITED = -1


class ClusterCauses:
    """The refusal on record is not always the cause, so the cluster is also split with the flags lifted."""

    def __init__(self, split: Split, layout: Layout, trials: Trials) -> None:
        self._split, self._layout, self._trials = split, layout, trials
        self._settings = trials.fusion.settings
        self._own = trials.record(split)

    def fused(self, first: Op, second: Op) -> Finding:
        kernel, step = self._layout.kernel(first, second), self._own.joins.step(*self._numbers(first, second))
        assert kernel is not None and step is not None
        rule = Fused(self._split.steps[step].pattern, len(kernel.ops))
        return Finding(rule, str(rule), (), self._split.name, step)

    def edge(self, producer: Op, consumer: Op) -> Finding:
        refusal = self._refusal(self._own, producer, consumer)
        if isinstance(refusal.rule, SizeCheck):
            return refusal
        if cause := self.flag_behind(producer, consumer, refusal):
            return cause
        if self._disabled and refusal.step is None:  # the patterns that would have had a say did not run
            return self._refusal(self._lifted(self._all_patterns), producer, consumer)._replace(step=None)
        return refusal

    def attempts(self, producer: Op, consumer: Op) -> list[tuple[str, Finding]]:
        """Each pattern's last word of each kind, in the order of the steps."""
        history, steps = self._own.history, self._split.steps
        misses = history.misses(*self._numbers(producer, consumer))
        last = {(steps[miss.step].pattern, miss.rule.code): miss for miss in misses}
        teller = Teller(self._layout, history, producer, consumer)
        ordered = sorted(last.values(), key=lambda miss: miss.step)
        return [(steps[miss.step].pattern, teller.finding(miss)) for miss in ordered]

    def without_limit(self, producer: Op, consumer: Op) -> Finding | None:
        """What would still cut an edge that the limit cut, if there were no limit."""
        if not self._limit_binds or not isinstance(
            self._refusal(self._own, producer, consumer).rule, SizeCheck
        ):
            return None
        lifted = self._lifted(self._no_limit)
        is_fused = lifted.grouping.kernel(*self._numbers(producer, consumer))
        return None if is_fused else self._refusal(lifted, producer, consumer)

    def flag_behind(self, first: Op, second: Op, apparent: Finding) -> Finding | None:
        """The size limit or a disabled pattern, if the two are fused without it."""
        pair = self._numbers(first, second)
        for settings in self._liftings():
            lifted = self._lifted(settings)
            if not lifted.grouping.kernel(*pair):
                continue
            if settings is self._no_limit:
                return self._earlier_trim(first, second, apparent)
            return self._missing_pattern(lifted, pair, limit_too=settings is not self._all_patterns)
        return None

    def _liftings(self) -> Iterator[Settings]:
        if self._limit_binds:
            yield self._no_limit
        if self._disabled:
            yield self._all_patterns
            if self._lifted(self._all_patterns).split.trims:
                yield self._all_patterns.with_limit(UNLIMITED)

    def _lifted(self, settings: Settings) -> Record:
        return self._trials.record(self._split, settings)

    @cached_property
    def _limit_binds(self) -> bool:
        return self._split.next_limit is not None

    @cached_property
    def _no_limit(self) -> Settings:
        return self._settings.with_limit(UNLIMITED)

    @cached_property
    def _disabled(self) -> Mapping[str, PatternDisabled]:
        """The patterns that the user switched off. One that is off by default is a fix, not a cause."""
        rules = (pattern.disabled for pattern in self._split.patterns)
        given = self._settings.flags.given
        return {
            rule.pattern: rule for rule in rules if isinstance(rule, PatternDisabled) and rule.flag in given
        }

    @cached_property
    def _all_patterns(self) -> Settings:
        settings = self._settings
        for flag in {"disable_fusion_pattern", *(rule.flag for rule in self._disabled.values())}:
            settings = settings.with_flag(flag, None)
        return settings

    def _numbers(self, first: Op, second: Op) -> tuple[int, int]:
        return self._layout.places[first].number, self._layout.places[second].number

    def _refusal(self, record: Record, producer: Op, consumer: Op) -> Finding:
        """What the steps themselves say."""
        pair, history, name = self._numbers(producer, consumer), record.history, self._split.name
        if record.grouping.shared(*pair):
            return Finding(NoKernel(), str(NoKernel()), (producer, consumer), name, record.joins.step(*pair))
        if history.was_merged(*pair):
            op = consumer if pair[1] in history.detached else producer
            rule = MovedOut(self._layout.label(op))
            return Finding(rule, str(rule), (op,), name, history.detached.get(self._layout.places[op].number))
        misses = history.closest(*pair)
        if misses and misses[0].distance is not Distance.ASIDE:
            return Teller(self._layout, history, producer, consumer).decisive(misses)
        return self._no_pattern(record, producer, consumer)

    def _no_pattern(self, record: Record, producer: Op, consumer: Op) -> Finding:
        source, target = (record.grouping.areas[number][0] for number in self._numbers(producer, consumer))
        op, area, other = (
            (consumer, target, producer)
            if target.op_class > source.op_class
            else (producer, source, consumer)
        )
        lead = self._split.graph.ops[area.ops[0]]
        text = class_text(self._layout, op, lead, area.op_class, other)
        return Finding(NoPattern(source.op_class, target.op_class), text, (lead,), self._split.name)

    def _earlier_trim(self, first: Op, second: Op, apparent: Finding) -> Finding:
        ops = [*apparent.blame, first, second]
        nearby = [area.id for op in ops if self._layout.cluster(op, first) for area in self._layout.areas(op)]
        cuts = self._undone_trims
        number, dropped = next((cuts[area] for area in nearby if area in cuts), self._first_trim)
        step, history = self._split.steps[number], self._own.history
        assert step.size is not None
        ends = tuple(self._split.graph.ops[history.origin(area)] for area in (step.area, dropped))
        where = " and ".join(map(self._layout.cite, ends))
        text = (
            f"the size limit cut between {where}: {size_text(step.size)}. "
            f"Without the limit they are fused; after that cut, {apparent.text}"
        )
        return Finding(step.size, text, ends, self._split.name, number)

    def _trims(self) -> Iterator[tuple[int, int]]:
        """Each trim's step, with each area that it dropped."""
        for number in self._split.trims:
            if size := self._split.steps[number].size:
                yield from ((number, offer.area) for offer in size.dropped)

    @cached_property
    def _first_trim(self) -> tuple[int, int]:
        return next(self._trims())

    @cached_property
    def _undone_trims(self) -> Mapping[int, tuple[int, int]]:
        """For each final area, the first trim at its border whose cut lasted, and is gone without a limit."""
        own, unlimited = self._own, self._lifted(self._no_limit)
        found: dict[int, tuple[int, int]] = {}
        for number, dropped in self._trims():
            ends: Sequence[int] = [own.history.origin(a) for a in (self._split.steps[number].area, dropped)]
            if unlimited.grouping.shared(*ends) and not own.grouping.shared(*ends):
                for end in ends:
                    found.setdefault(own.grouping.areas[end][0].id, (number, dropped))
        return found

    def _missing_pattern(self, lifted: Record, pair: tuple[int, int], *, limit_too: bool) -> Finding:
        """The disabled pattern that joins the two, or else one that prepares the way for another."""
        joined = lifted.joins.step(*pair)
        kernel = lifted.grouping.kernel(*pair)
        assert joined is not None and kernel is not None
        at_work = [lifted.split.steps[joined].pattern, *lifted.builders[kernel.id]]
        rule = next(self._disabled[name] for name in (*at_work, *self._disabled) if name in self._disabled)
        also = ", if the size limit is lifted too" if limit_too else ""
        text = f"the pattern {rule}, and when it runs they are fused"
        return Finding(rule, text + also, tuple(self._split.graph.ops[n] for n in pair), self._split.name)
