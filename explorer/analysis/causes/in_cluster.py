"""Why the splitter left two ops of one cluster apart."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial

from explorer.analysis.causes.history import History, Rejection
from explorer.analysis.causes.placement import Placement
from explorer.analysis.causes.reasons import AlreadyJoined, Cause, Fused, MovedOut, NoKernel, NoPattern
from explorer.analysis.causes.split_index import Resplits, SplitIndex
from explorer.fusion.flags import LIMIT
from explorer.fusion.reason import Rank, Reason, RefusedEdge
from explorer.fusion.settings import Settings
from explorer.fusion.split.op_classes import LIGHT, OpClass
from explorer.fusion.split.reasons import PatternDisabled, TooHeavy, too_heavy
from explorer.fusion.split.size_limit import SizeCheck
from explorer.fusion.split.trace import Split
from explorer.graph import Op

UNLIMITED = -1


class ClusterCauses:
    """Finds the causes of the cuts in one cluster.

    The recorded refusal is not always the cause, so the cluster is also split with the flags lifted.
    """

    def __init__(self, split: Split, placement: Placement, resplits: Resplits) -> None:
        self._split, self._placement, self._resplits = split, placement, resplits
        self._settings = resplits.fusion.settings
        self._own = resplits.index(split)
        self._steps = self._own.split.steps

    def fused(self, first: Op, second: Op) -> Cause:
        kernel, step = (
            self._placement.kernel(first, second),
            self._own.joins.step(*self._numbers(first, second)),
        )
        assert kernel is not None and step is not None
        return self._cause(Fused(self._steps[step].pattern, len(kernel.ops)), (), step)

    def edge(self, producer: Op, consumer: Op) -> Cause:
        refusal = self._refusal(self._own, producer, consumer)
        if isinstance(refusal.rule, SizeCheck):
            return refusal
        if cause := self.flag_behind(producer, consumer, refusal):
            return cause
        if self._disabled and refusal.step is None:  # the patterns that would have had a say did not run
            return replace(self._refusal(self._lifted(self._all_patterns), producer, consumer), step=None)
        return refusal

    def attempts(self, producer: Op, consumer: Op) -> list[tuple[str, Cause]]:
        """Returns each pattern's last refusal of each kind on this edge, in the order of the steps."""
        history, steps = self._own.history, self._steps
        rejections = history.rejections(*self._numbers(producer, consumer))
        last = {(steps[each.step].pattern, each.rule.code): each for each in rejections}
        ordered = sorted(last.values(), key=lambda each: each.step)
        return [(steps[each.step].pattern, self._word(history, each, producer, consumer)) for each in ordered]

    def without_limit(self, producer: Op, consumer: Op) -> Cause | None:
        """What would still cut an edge that the limit cut, if there were no limit."""
        if not self._limit_binds or not isinstance(
            self._refusal(self._own, producer, consumer).rule, SizeCheck
        ):
            return None
        lifted = self._lifted(self._no_limit)
        is_fused = lifted.grouping.kernel(*self._numbers(producer, consumer))
        return None if is_fused else self._refusal(lifted, producer, consumer)

    def flag_behind(self, first: Op, second: Op, apparent: Cause) -> Cause | None:
        """Returns the size limit or a disabled pattern as the cause, if the two are fused without it."""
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
                yield self._unrestrained

    def _lifted(self, settings: Settings) -> SplitIndex:
        return self._resplits.index(self._split, settings)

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

    @cached_property
    def _unrestrained(self) -> Settings:
        return self._all_patterns.with_limit(UNLIMITED)

    def _numbers(self, first: Op, second: Op) -> tuple[int, int]:
        return self._placement.places[first].number, self._placement.places[second].number

    def _cause(self, rule: Reason, blame: Iterable[Op], index: int | None = None, text: str = "") -> Cause:
        step = None if index is None else index + 1
        return Cause(rule, text or str(rule), tuple(dict.fromkeys(blame)), self._split.name, step)

    def _refusal(self, index: SplitIndex, producer: Op, consumer: Op) -> Cause:
        """Returns the cause of a cut as the recorded steps give it, without trying other flags."""
        pair, history = self._numbers(producer, consumer), index.history
        if index.grouping.shared(*pair):
            return self._cause(NoKernel(), (producer, consumer), index.joins.step(*pair))
        if history.was_merged(*pair):
            op, number = (consumer, pair[1]) if pair[1] in history.detached else (producer, pair[0])
            return self._cause(MovedOut(self._placement.label(op)), (op,), history.detached.get(number))
        rejections = history.closest(*pair)
        if rejections and rejections[0].rank is not Rank.NEVER:
            cause = self._closest(history, rejections, producer, consumer)
            if not isinstance(cause.rule, TooHeavy) or cause.rule.found <= LIGHT:
                return cause
            op = producer if rejections[0].subject == rejections[0].producer else consumer
            return self._by_class(index, cause, op, cause.rule.found, (producer, consumer))
        source, target = (index.grouping.areas[number][0] for number in pair)
        op, area = (consumer, target) if target.op_class > source.op_class else (producer, source)
        cause = self._cause(NoPattern(source.op_class, target.op_class), [self._split.graph.ops[area.ops[0]]])
        return self._by_class(index, cause, op, area.op_class, (producer, consumer))

    def _by_class(
        self, index: SplitIndex, cause: Cause, op: Op, op_class: OpClass, edge: tuple[Op, Op]
    ) -> Cause:
        """Words the cause where `op`'s area is too heavy. It tries the two alone before saying "never"."""
        label, cite = self._placement.label, self._placement.cite
        dominant, other, pair = cause.blame[0], edge[op is edge[0]], self._numbers(*edge)
        nobody = "the patterns do not"
        if dominant is op and (pattern := self._resplits.pattern_for(self._split, pair, self._unrestrained)):
            for end, number in sorted(zip(edge, pair, strict=True), key=lambda each: each[0] is op):
                if joined := index.first_partner(number):
                    third = self._split.graph.ops[joined[1]]
                    return self._cause(AlreadyJoined(label(end), cite(third), pattern), [third], joined[0])
        elif dominant is op:
            nobody = (
                "the patterns that are on do not"
                if any(p.disabled for p in self._split.patterns)
                else "no pattern can"
            )
        joined_to = None if dominant is op else cite(dominant)
        return replace(cause, text=too_heavy(label(op), op_class, dominant, joined_to, label(other), nobody))

    def _closest(
        self, history: History, rejections: Sequence[Rejection], producer: Op, consumer: Op
    ) -> Cause:
        """Words the closest rejection. For a broadcast, it adds why moving the value did not work either."""
        closest, name = rejections[0], self._placement.label(producer)
        cause = self._word(history, closest, producer, consumer)
        shape = next((each for each in rejections if each.rank is Rank.SHAPE), None)
        area = history.grouping.areas[self._placement.places[producer].number][0]
        if shape is closest and area.op_class > LIGHT:
            dominant = self._split.graph.ops[area.ops[0]]
            text = f"{cause}, and {name} was taken into the kernel of {self._placement.cite(dominant)}"
            return replace(cause, text=text, blame=(*cause.blame, dominant))
        moved = history.split.steps[closest.step].area == closest.producer
        if (
            shape
            and moved
            and closest.rank in (Rank.CONDITION, Rank.IMMOVABLE)
            and shape.rule != closest.rule
        ):
            way = f"so {name} would have to move into the ops that read it"
            return replace(
                cause, text=f"{self._word(history, shape, producer, consumer)}, {way}; but {cause}"
            )
        return cause

    def _word(self, history: History, rejection: Rejection, producer: Op, consumer: Op) -> Cause:
        step = history.split.steps[rejection.step]
        edge = RefusedEdge(
            step.pattern,
            step.area,
            {rejection.producer: producer, rejection.consumer: consumer},
            lambda area: self._split.graph.ops[history.dominant(area, rejection.step)],
            partial(history.refusal, rejection.step),
            self._placement.label,
            self._placement.cite,
        )
        text = rejection.rule.explain(edge, rejection.subject)
        return self._cause(rejection.rule, edge.blamed or (producer, consumer), rejection.step, text)

    def _earlier_trim(self, first: Op, second: Op, apparent: Cause) -> Cause:
        ops = [*apparent.blame, first, second]
        nearby = [
            area.id for op in ops if self._placement.cluster(op, first) for area in self._placement.areas(op)
        ]
        cuts = self._undone_trims
        number, dropped = next((cuts[area] for area in nearby if area in cuts), self._first_trim)
        step, history = self._steps[number], self._own.history
        assert step.size is not None
        ends = tuple(self._split.graph.ops[history.origin(area)] for area in (step.area, dropped))
        where = " and ".join(map(self._placement.cite, ends))
        text = (
            f"the size limit cut between {where}: {step.size} (--{LIMIT}). "
            f"Without the limit they are fused; after that cut, {apparent.text}"
        )
        return self._cause(step.size, ends, number, text)

    def _trims(self) -> Iterator[tuple[int, int]]:
        """Each trim's step, with each area that it dropped."""
        for number in self._split.trims:
            if size := self._steps[number].size:
                yield from ((number, offer.area) for offer in size.dropped)

    @cached_property
    def _first_trim(self) -> tuple[int, int]:
        return next(self._trims())

    @cached_property
    def _undone_trims(self) -> Mapping[int, tuple[int, int]]:
        """For each final area, the first trim at its border that is the only thing keeping a cut there."""
        own, unlimited = self._own, self._lifted(self._no_limit)
        found: dict[int, tuple[int, int]] = {}
        for number, dropped in self._trims():
            ends: Sequence[int] = [own.history.origin(a) for a in (self._steps[number].area, dropped)]
            if unlimited.grouping.shared(*ends) and not own.grouping.shared(*ends):
                for end in ends:
                    found.setdefault(own.grouping.areas[end][0].id, (number, dropped))
        return found

    def _missing_pattern(self, lifted: SplitIndex, pair: tuple[int, int], *, limit_too: bool) -> Cause:
        """Names the disabled pattern that would join the two, or else one that would lead up to it."""
        joined = lifted.joins.step(*pair)
        kernel = lifted.grouping.kernel(*pair)
        assert joined is not None and kernel is not None
        at_work = [lifted.split.steps[joined].pattern, *lifted.builders[kernel.id]]
        rule = next(self._disabled[name] for name in (*at_work, *self._disabled) if name in self._disabled)
        also = ", if the size limit is lifted too" if limit_too else ""
        text = f"the pattern {rule}, and when it runs they are fused"
        return self._cause(rule, (self._split.graph.ops[n] for n in pair), text=text + also)
