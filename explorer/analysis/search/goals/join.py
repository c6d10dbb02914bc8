"""Goal: flags that put two ops into one kernel. Only flags that were seen to do so are proposed."""

from __future__ import annotations

from collections import deque
from collections.abc import Collection, Iterator, Sequence
from itertools import islice, product
from typing import NamedTuple

from explorer.analysis.causes.reasons import AlreadyJoined
from explorer.analysis.search.admission import Admission, admissions
from explorer.analysis.search.edits import SetFlag, SetLimit, TogglePattern, changed_flags, edited, exclusions
from explorer.analysis.search.hazards import lacks_code
from explorer.analysis.search.limits import higher_limits, lower_limits
from explorer.analysis.search.paste import flags_to_paste
from explorer.analysis.search.proposal import Obstacle, Proposal, Remedy
from explorer.analysis.search.trials import Trial, Trials
from explorer.fusion.cluster.refusals import Collective
from explorer.fusion.flags import LIMIT
from explorer.fusion.pipeline import Fusion
from explorer.fusion.reason import counted, listed
from explorer.fusion.settings import Settings
from explorer.fusion.split.cpp.catalog import pattern_names
from explorer.fusion.split.trace import Split
from explorer.graph import Graph, Op

_MOST_TRIALS = 8
"""Runs of the whole model, for one pair of ops."""
_MOST_NEIGHBOURS = 6
_CAREFUL_OPS = 5_000
"""Every limit that changes a decision is tried, until this many ops have been split."""
_ADDING_FLAGS = frozenset({"enable_expand_ops", "enable_cluster_ops"})
"""These can be tried on the splitter's input. The other flags of the op lists need the graph before it."""

_Pairs = Sequence[tuple[Op, Op]]


def join(fusion: Fusion, first: Op, second: Op | None = None) -> Remedy:
    """Given one op, finds flags that fuse it with a neighbour, or else that get it into kernels at all."""
    search, found = _Join(Trials(fusion)), dict[str, Proposal]()
    edges = search.own.explainer.placement.around(first)
    neighbours = dict.fromkeys(end for edge in edges for end in edge[:2] if end is not first)
    for other in [second] if second else islice(neighbours, _MOST_NEIGHBOURS):
        found |= {each.flags: each for each in search.for_pair(first, other)}
        if any(len(each.changed) == 1 and each.is_buildable for each in found.values()):
            break
    proposals = list(found.values()) or ([] if second else search.for_lone_op(first))
    return Remedy(_leanest(proposals)) if proposals else search.failure(first, second)


def _leanest(proposals: Sequence[Proposal]) -> tuple[Proposal, ...]:
    """Drops a proposal if another needs only some of its flags and does no more harm."""

    def harm(proposal: Proposal) -> tuple[bool, ...]:
        return proposal.known_to_fail, not proposal.is_buildable, not proposal.pays, proposal.worse

    lean = (
        one
        for one in proposals
        if not any(set(other.changed) < set(one.changed) and harm(other) <= harm(one) for other in proposals)
    )
    return tuple(sorted(lean, key=lambda each: (*harm(each), each.forces_op, len(each.changed), each.after)))


class _FailedTrial(NamedTuple):
    """A trial that admitted ops, and still left the two apart."""

    outside: int
    """How many ops in their way are still in no cluster."""
    have_met: bool
    obstacle: Obstacle

    @classmethod
    def of(cls, trial: Trial, pairs: _Pairs) -> _FailedTrial:
        run = trial.explainer
        met = [pair for pair in pairs if run.placement.cluster(*pair)]
        firsts, seconds = zip(*(met or pairs), strict=True)
        pair = run.placement.closest_pair(firsts, seconds)
        obstacle = Obstacle(flags_to_paste(trial.settings), run.pair(*pair))
        return cls(0 if met else len(run.blockers(*pair)), bool(met), obstacle)


class _Join:
    """Admits the ops that keep the two out of one cluster, round by round, and then turns to the splitter."""

    def __init__(self, trials: Trials) -> None:
        self._trials, self.own = trials, trials.own
        self._untried: dict[str, None] = {}
        self._refused: dict[str, None] = {}
        self._failures: list[_FailedTrial] = []
        self._without_code: dict[str, str] = {}
        self._is_lost = False

    def for_pair(self, first: Op, second: Op) -> list[Proposal]:
        places = self.own.explainer.placement.places
        if places[first].graph != places[second].graph:
            return []
        found: dict[Settings, Proposal] = {}
        seen, queue = {self.own.settings}, deque([self.own.settings])
        while queue:
            trial = self._trials.at(queue.popleft())
            if not (pairs := self._pairs(trial, first, second)):
                continue
            if any(trial.explainer.placement.cluster(*pair) for pair in pairs):
                found |= {each: self._proposal(each, first, second) for each in self._split(trial, pairs)}
            elif not found:
                for admitted in self._admitting(trial, trial.explainer.blockers(*pairs[0])):
                    if admitted not in seen and len(seen) <= _MOST_TRIALS:
                        seen.add(admitted)
                        queue.append(admitted)
            if not found and trial is not self.own:
                self._failures.append(_FailedTrial.of(trial, pairs))
        return list(found.values()) or list(self._without_third_op(first, second))

    def for_lone_op(self, op: Op) -> list[Proposal]:
        """For an op outside all clusters, finds flags that have it or its parts generated as kernels."""
        own, found = self.own.explainer.placement, []
        for trial in () if own.places[op].split else map(self._trials.at, self._admitting(self.own, [op])):
            if kernels := trial.explainer.placement.count_kernels(trial.follow(self.own, op)):
                outcome = f"{own.label(op)} becomes {counted(kernels, 'generated kernel')}"
                found.append(Proposal.of(self.own, trial, [op], outcome=outcome))
        return found

    def failure(self, first: Op, second: Op | None) -> Remedy:
        outlook = "".join(islice(self._behind_the_limit(first, second), 1)) if second else ""
        if not self._failures:
            return Remedy(advice=self._advice() + outlook)
        _, have_met, obstacle = min(self._failures, key=lambda each: (not each.have_met, each.outside))
        gain = "they reach the splitter in one cluster" if have_met else "more ops enter clusters"
        advice = f'{self._advice()} With "{obstacle.flags}" {gain}, but then {obstacle.reason}.{outlook}'
        return Remedy((), advice, obstacle)

    def _advice(self) -> str:
        if self._untried:
            return (
                f"{listed(list(self._untried), 'or')} might help, but could not be tried: that needs the "
                "dump from before expansion (the last stage0 file) as well."
            )
        if self._is_lost and not self._failures:
            return "No fix could be checked: under other flags, simplification rewrites one of these ops."
        if count := len(self._trials.tried - {self.own.settings.flags.text}):
            return f"No flag helps: {counted(count, 'other setting')} tried, and none fuses them."
        if types := [name for each, name in self._without_code.items() if each in self._refused]:
            generator = self.own.settings.generator
            return f"No flag helps: {generator} has no code for {listed(types, 'or')}, so forcing it fails."
        if self._refused:
            return f"No flag helps: none gets {listed(list(self._refused), 'or')} into a cluster."
        return "No flag helps: none bears on this."

    def _behind_the_limit(self, first: Op, second: Op) -> Iterator[str]:
        """Where the limit is the reason and yet raising it does not help, yields the next reason."""
        own = self.own.explainer
        for edge in filter(own.placement.is_cut, own.placement.route(first, second)):
            split = own.placement.cluster(edge.producer, edge.consumer)
            if split and (cause := own.within(split).without_limit(edge.producer, edge.consumer)):
                yield f" Even with no limit, {cause.text}."

    def _proposal(self, settings: Settings, first: Op, second: Op) -> Proposal:
        trial = self._trials.at(settings)
        remarks = list(islice(_moved_boundaries(self.own, trial, first, second), 1))
        return Proposal.of(self.own, trial, (first, second), remarks=remarks)

    def _pairs(self, trial: Trial, first: Op, second: Op) -> _Pairs:
        """Finds the two ops in a trial, where each may be several ops. One fused pair is enough."""
        if trial is self.own:
            return [(first, second)]
        firsts, seconds = trial.follow(self.own, first), trial.follow(self.own, second)
        if firsts == seconds and trial.explainer.merged(firsts):
            return [(firsts[0], firsts[0])]
        if not firsts or not seconds or firsts == seconds:
            self._is_lost = True
            return []
        placement = trial.explainer.placement
        links = [link[:2] for link in placement.links(firsts, seconds)]
        return links or [placement.closest_pair(firsts, seconds)]

    def _split(self, trial: Trial, pairs: _Pairs) -> list[Settings]:
        placement = trial.explainer.placement
        if any(placement.kernel(*pair) for pair in pairs):
            return [trial.settings]
        split = next(filter(None, (placement.cluster(*pair) for pair in pairs)))
        inside = (pair for pair in pairs if placement.cluster(*pair) is split)
        numbers = [(placement.places[a].number, placement.places[b].number) for a, b in inside]
        return _InCluster(trial, split, numbers, self._trials.tried).run()

    def _without_third_op(self, first: Op, second: Op) -> Iterator[Proposal]:
        """Where one op joined a third op too early, gives that third op another partner or keeps it out."""
        own, cause = self.own.explainer, self.own.explainer.pair(first, second)
        if not isinstance(cause.rule, AlreadyJoined):
            return
        third, places = cause.blame[0], own.placement.places
        outsiders = ([op for op in edge[:2] if not places[op].split] for edge in own.placement.around(third))
        ways = [settings for ops in outsiders for settings in self._admitting(self.own, ops)]
        if own.fusion.model.graphs[places[third].graph].unfused:
            ways.append(exclusions(third)[0].applied_to(self.own.settings))
        for trial in map(self._trials.at, ways[:_MOST_TRIALS]):
            # Every pair must be fused, since another copy of a Reshape may have been fused all along.
            pairs = self._pairs(trial, first, second)
            if pairs and all(trial.explainer.placement.kernel(*pair) for pair in pairs):
                yield self._proposal(trial.settings, first, second)

    def _admitting(self, trial: Trial, ops: Sequence[Op]) -> Iterator[Settings]:
        """Yields settings that let all the ops into clusters, each in one of the ways that it has."""
        if not (blockers := {op.type: op for op in ops}):
            return
        causes = map(trial.explainer.outsider, blockers.values())
        if any(cause and isinstance(cause.rule, Collective) for cause in causes):
            return  # no trial on one machine could show that a fused collective is safe
        number = trial.explainer.placement.places[ops[0]].graph
        graph = trial.explainer.placement.graphs[number]
        has_early_dump = trial.fusion.model.graphs[number].unfused is not None
        ways = {op: len(self._admissions(op, graph, trial.settings)) for op in blockers.values()}
        self._refused |= {op.type: None for op, count in ways.items() if not count}
        for choice in islice(product(*map(range, ways.values())), _MOST_TRIALS):
            settings = trial.settings
            for op, way in zip(ways, choice, strict=True):
                if offered := self._admissions(op, graph, settings):  # else an earlier change admitted it
                    settings = offered[min(way, len(offered) - 1)].settings
            if has_early_dump or _ADDING_FLAGS.issuperset(changed_flags(trial.settings, settings)):
                yield settings
            else:
                self._untried[f'"{flags_to_paste(settings)}"'] = None

    def _admissions(self, op: Op, graph: Graph, settings: Settings) -> list[Admission]:
        """Returns the ways to admit an op, without those that need code which the generator lacks."""
        usable = []
        for each in admissions(op, graph, settings):
            if lacking := next((name for name in each.unusual if lacks_code(name, settings)), None):
                part = "" if lacking == op.type else f" (a part of {op.type})"
                self._without_code.setdefault(op.type, lacking + part)
            else:
                usable.append(each)
        return usable


class _InCluster:
    """Looks for flags of the splitter that put one of the pairs of ops, given by number, into a kernel.

    These flags leave the clusters as they are, so only the one cluster is split again.
    """

    def __init__(
        self, trial: Trial, split: Split, pairs: Collection[tuple[int, int]], tried: set[str]
    ) -> None:
        self._resplits, self._own = trial.explainer.resplits, trial.settings
        self._split, self._pairs, self._tried = split, pairs, tried

    def run(self) -> list[Settings]:
        """Flags that allow more come first. Those that hold the splitter back are a last resort."""
        switches = list(dict.fromkeys(self._switches_on()))
        return (
            self._first(self._higher_limits(self._own))
            or list(filter(self._fuses, switches))
            or self._first(raised for each in switches for raised in self._higher_limits(each))
            or self._first(self._restraints())
        )

    def _first(self, candidates: Iterator[Settings]) -> list[Settings]:
        return list(islice(filter(self._fuses, candidates), 1))

    def _fuses(self, settings: Settings) -> bool:
        self._tried.add(settings.flags.text)
        grouping = self._resplits.outcome(self._split, settings).grouping
        return any(grouping.kernel(*pair) for pair in self._pairs)

    def _higher_limits(self, settings: Settings) -> Iterator[Settings]:
        def next_limit(limit: int) -> int | None:
            at_limit = settings if limit == settings.limit else settings.with_limit(limit)
            return self._resplits.outcome(self._split, at_limit).next_limit

        single_steps = _CAREFUL_OPS // len(self._split.graph.ops)
        return map(settings.with_limit, higher_limits(settings.limit, next_limit, single_steps))

    def _switches_on(self) -> Iterator[Settings]:
        """Switches on each pattern that is off, then all of them, then what the refusals suggest."""
        rules = filter(None, (pattern.disabled for pattern in self._split.patterns))
        edits = [
            SetFlag(*change) for rule in rules for change in rule.candidate_fixes(self._own.values).items()
        ]
        yield from (edit.applied_to(self._own) for edit in edits)
        if edits:
            all_on = (each if isinstance(each.value, bool) else SetFlag(each.flag, None) for each in edits)
            yield edited(self._own, (*all_on, SetFlag("disable_fusion_pattern", None)))
        yield from (edit.applied_to(self._own) for edit in self._suggestions() if edit.flag != LIMIT)

    def _restraints(self) -> Iterator[Settings]:
        """An op may join its neighbour if no other pattern takes it first, or if its area stays small."""
        index = self._resplits.index(self._split)
        areas = [index.grouping.areas[op][0] for pair in self._pairs for op in pair]
        builders = dict.fromkeys(name for area in areas for name in index.builders[area.id])
        if not self._own["enable_fusion_pattern_only"]:
            for name in filter(pattern_names(self._own).__contains__, builders):
                yield TogglePattern(name, on=False).applied_to(self._own)
        suggested = (e.value for e in self._suggestions() if e.flag == LIMIT and isinstance(e.value, int))
        for limit in sorted({*lower_limits(max(len(area.ops) for area in areas)), *suggested}, reverse=True):
            if 1 < limit < self._own.limit:
                yield SetLimit(limit).applied_to(self._own)

    def _suggestions(self) -> Iterator[SetFlag]:
        """Yields the flag values that the refusals of these pairs themselves suggest."""
        history = self._resplits.index(self._split).history
        for edge in (edge for pair in self._pairs for edge in (pair, pair[::-1])):
            for rejection in history.closest(*edge):
                yield from (
                    SetFlag(*each) for each in rejection.rule.candidate_fixes(self._own.values).items()
                )


def _moved_boundaries(own: Trial, trial: Trial, first: Op, second: Op) -> Iterator[str]:
    """Yields a warning where the two launches stay two, since one op leaves the rest of its old kernel."""
    before, after = own.explainer.placement, trial.explainer.placement
    mates = {op: before.mates(op) for op in (first, second)}
    now = {op: trial.follow(own, op) for end in mates for op in (end, *mates[end])}
    if after.count_launches({part for parts in now.values() for part in parts}) < 2:
        return
    for op, other in ((first, second), (second, first)):
        for mate in mates[op]:
            if after.count_launches(now[mate]) and not after.share_a_kernel(now[op], now[mate]):
                moved, joined, left = map(before.label, (op, other, mate))
                yield f"Here it only moves the boundary: {moved} joins {joined}, but is parted from {left}."
