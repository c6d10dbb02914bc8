"""Finds flags that fuse two ops, by running again. Nothing is offered that was not seen to work."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import islice, product
from typing import NamedTuple

from explorer.analysis.causes.explainer import Explainer
from explorer.analysis.causes.reasons import AlreadyJoined
from explorer.analysis.causes.split_index import SplitSearch
from explorer.analysis.hazards import lacks_code
from explorer.analysis.why.apart import left_out
from explorer.analysis.why.effects import describe_fix
from explorer.analysis.why.remedy import Fix, Obstacle, Remedy
from explorer.fusion.cluster.admission import Admission, admissions
from explorer.fusion.reason import counted, listed
from explorer.fusion.settings import Settings
from explorer.graph import Graph, Op

_MOST_RUNS = 8
"""Of the whole pipeline, for one pair."""
_MOST_NEIGHBOURS = 6
_ADDING_FLAGS = frozenset({"enable_expand_ops", "enable_cluster_ops"})
"""These can be tried on the splitter's input. The other flags of the op lists need the graph before it."""


def find_fixes(explainer: Explainer, first: Op, second: Op | None = None) -> Remedy:
    """For one op, the fixes that fuse it with a neighbour, or else those that get it into kernels at all."""
    ends = (end for edge in explainer.placement.around(first) for end in edge[:2] if end is not first)
    search, fixes = _Search(explainer), dict[str, Fix]()
    for other in [second] if second else islice(dict.fromkeys(ends), _MOST_NEIGHBOURS):
        fixes |= {fix.flags: fix for fix in search.run(first, other)}
        if any(len(fix.changed) == 1 and not fix.known_to_fail for fix in fixes.values()):
            break
    if found := list(fixes.values()) or ([] if second else search.enter(first)):
        return _leanest(found)
    remedy = search.failure()
    return (
        remedy._replace(advice=f"{remedy.advice}{_outlook(explainer, first, second)}") if second else remedy
    )


def _leanest(fixes: Sequence[Fix]) -> Remedy:
    """A fix is dropped if another needs only some of its flags and does no more harm."""

    def harm(fix: Fix) -> tuple[bool, ...]:
        return fix.known_to_fail, fix.forces_op, fix.worse

    lean = (
        fix
        for fix in fixes
        if not any(set(each.changed) < set(fix.changed) and harm(each) <= harm(fix) for each in fixes)
    )
    return Remedy(tuple(sorted(lean, key=lambda fix: (*harm(fix), len(fix.changed), len(fix.warnings)))))


def _outlook(explainer: Explainer, first: Op, second: Op) -> str:
    """Where the limit is the reason and yet raising it does not help, what stands behind it."""
    for edge in filter(explainer.placement.is_cut, explainer.placement.route(first, second)):
        split = explainer.placement.cluster(edge.producer, edge.consumer)
        if split and (cause := explainer.within(split).without_limit(edge.producer, edge.consumer)):
            return f" Even with no limit, {cause.text}."
    return ""


class _FailedTry(NamedTuple):
    """A run that admitted ops, and still left the two apart."""

    outside: int
    """How many ops in their way are still in no cluster."""
    have_met: bool
    obstacle: Obstacle


class _Search:
    """Admits the ops that keep the two out of one cluster, round by round; then turns to the splitter."""

    def __init__(self, explainer: Explainer) -> None:
        self._explainer = explainer
        self._tried: set[str] = set()
        self._untried: dict[str, None] = {}
        self._refused: dict[str, None] = {}
        self._failures: list[_FailedTry] = []
        self._without_code: dict[str, str] = {}
        self._is_lost = False

    def run(self, first: Op, second: Op) -> list[Fix]:
        places = self._explainer.placement.places
        if places[first].graph != places[second].graph:
            return []
        fixes: dict[str, Fix] = {}
        seen = {self._explainer.fusion.settings.flags.text}
        queue = deque([(self._explainer.fusion.settings, tuple[str, ...]())])
        while queue:
            settings, warnings = queue.popleft()
            run = self._explainer.rerun(settings)
            if not (pairs := self._pairs(run, first, second)):
                continue
            self._tried.add(settings.flags.text)
            if any(run.placement.cluster(*pair) for pair in pairs):
                fixes |= {
                    found.flags.text: describe_fix(self._explainer, found, (first, second), warnings)
                    for found in self._split(run, pairs)
                }
            elif not fixes:
                for admitted, more in self._admitting(run, run.blockers(*pairs[0])):
                    if admitted.flags.text not in seen and len(seen) <= _MOST_RUNS:
                        seen.add(admitted.flags.text)
                        queue.append((admitted, (*warnings, *more)))
            if not fixes and run is not self._explainer:
                self._failures.append(_failed_try(run, pairs))
        return list(fixes.values()) or list(self._free(first, second))

    def _free(self, first: Op, second: Op) -> Iterator[Fix]:
        """Every pair must be fused: another copy of a Reshape may have been fused all along."""
        for settings, warnings in islice(self._freeing(first, second), _MOST_RUNS):
            self._tried.add(settings.flags.text)
            run = self._explainer.rerun(settings)
            if (pairs := self._pairs(run, first, second)) and all(
                run.placement.kernel(*pair) for pair in pairs
            ):
                yield describe_fix(self._explainer, settings, (first, second), warnings)

    def enter(self, op: Op) -> list[Fix]:
        """For an op outside all clusters, the flags that have it or its parts generated as kernels."""
        own, fixes = self._explainer, []
        for settings, warnings in () if own.placement.places[op].split else self._admitting(own, [op]):
            run = own.rerun(settings)
            self._tried.add(settings.flags.text)
            if kernels := run.placement.count_kernels(run.follow(own, op)):
                outcome = f"{own.placement.label(op)} becomes {counted(kernels, 'generated kernel')}"
                fixes.append(describe_fix(own, settings, [op], warnings, outcome))
        return fixes

    def failure(self) -> Remedy:
        if not self._failures:
            return Remedy(advice=self._advice())
        _, have_met, obstacle = min(self._failures, key=lambda each: (not each.have_met, each.outside))
        flags = f'"{obstacle.flags}"' if obstacle.flags else "default flags"
        gain = "they reach the splitter in one cluster" if have_met else "more ops enter clusters"
        return Remedy((), f"{self._advice()} With {flags} {gain}, but then {obstacle.reason}.", obstacle)

    def _advice(self) -> str:
        if self._untried:
            return (
                f"{listed(list(self._untried), 'or')} might help, but could not be tried: that needs the "
                "dump from before expansion (the last stage0 file) as well."
            )
        if count := len(self._tried - {self._explainer.fusion.settings.flags.text}):
            return f"No flag helps: {counted(count, 'other setting')} tried, and none fuses them."
        if self._is_lost:
            return "No fix could be checked: under other flags, simplification rewrites one of these ops."
        if types := [name for each, name in self._without_code.items() if each in self._refused]:
            generator = self._explainer.fusion.settings.generator
            return f"No flag helps: {generator} has no code for {listed(types, 'or')}, so forcing it fails."
        if self._refused:
            return f"No flag helps: none gets {listed(list(self._refused), 'or')} into a cluster."
        return "No flag helps: none bears on this."

    def _pairs(self, run: Explainer, first: Op, second: Op) -> list[tuple[Op, Op]]:
        """The two in another run, where each may be several ops. It is enough that one pair is fused."""
        if run is self._explainer:
            return [(first, second)]
        firsts, seconds = run.follow(self._explainer, first), run.follow(self._explainer, second)
        if firsts == seconds and run.merged(firsts):
            return [(firsts[0], firsts[0])]
        if not firsts or not seconds or firsts == seconds:
            self._is_lost = True
            return []
        return [link[:2] for link in run.placement.links(firsts, seconds)] or [
            run.placement.closest_pair(firsts, seconds)
        ]

    def _split(self, run: Explainer, pairs: Sequence[tuple[Op, Op]]) -> list[Settings]:
        placement = run.placement
        if any(placement.kernel(*pair) for pair in pairs):
            return [run.fusion.settings]
        split = next(filter(None, (placement.cluster(*pair) for pair in pairs)))
        inside = (pair for pair in pairs if placement.cluster(*pair) is split)
        search = SplitSearch(
            run.trials, split, [(placement.places[a].number, placement.places[b].number) for a, b in inside]
        )
        found = search.run()
        self._tried |= search.tried
        return found

    def _admitting(self, run: Explainer, ops: Sequence[Op]) -> Iterator[tuple[Settings, list[str]]]:
        """Settings that let all the ops into clusters, each in one of the ways that it has."""
        if not (blockers := {op.type: op for op in ops}):
            return
        number = run.placement.places[ops[0]].graph
        graph = run.placement.graphs[number]
        ways = {op: len(self._admissions(op, graph, run.fusion.settings)) for op in blockers.values()}
        self._refused |= {op.type: None for op, count in ways.items() if not count}
        for choice in islice(product(*map(range, ways.values())), _MOST_RUNS):
            settings, taken = run.fusion.settings, []
            for op, way in zip(ways, choice, strict=True):
                if offered := self._admissions(op, graph, settings):  # else an earlier change admitted it
                    taken.append(offered[min(way, len(offered) - 1)])
                    settings = taken[-1].settings
            if self._can_try(taken, number):
                yield settings, [f"{each.warning}." for each in taken if each.warning]
            else:
                self._untried[f'"{settings.flags.text}"' if settings.flags.text else "Default flags"] = None

    def _freeing(self, first: Op, second: Op) -> Iterator[tuple[Settings, list[str]]]:
        """Where an op joined a third too soon: settings that give the third another partner, or none."""
        own = self._explainer
        cause = own.pair(first, second)
        if isinstance(cause.rule, AlreadyJoined):
            third = cause.blame[0]
            for edge in own.placement.around(third):
                yield from self._admitting(own, [op for op in edge[:2] if not own.placement.places[op].split])
            if own.fusion.model.graphs[own.placement.places[third].graph].unfused:
                yield from ((settings, []) for settings in islice(left_out(own.fusion.settings, third), 1))

    def _admissions(self, op: Op, graph: Graph, settings: Settings) -> list[Admission]:
        """Without those that hand over an op that the generator has no code for. They cannot build."""
        usable = []
        for each in admissions(op, graph, settings):
            forced = each.warning.op_types if each.warning else ()
            if lacking := next((name for name in forced if lacks_code(name, settings)), None):
                part = "" if lacking == op.type else f" (a part of {op.type})"
                self._without_code.setdefault(op.type, lacking + part)
            else:
                usable.append(each)
        return usable

    def _can_try(self, taken: Sequence[Admission], graph: int) -> bool:
        has_early_dump = self._explainer.fusion.model.graphs[graph].unfused is not None
        return has_early_dump or all(_ADDING_FLAGS.issuperset(each.changes) for each in taken)


def _failed_try(run: Explainer, pairs: Sequence[tuple[Op, Op]]) -> _FailedTry:
    met = [pair for pair in pairs if run.placement.cluster(*pair)]
    firsts, seconds = zip(*(met or pairs), strict=True)
    pair = run.placement.closest_pair(firsts, seconds)
    obstacle = Obstacle(run.fusion.settings.flags.text, run.pair(*pair))
    return _FailedTry(0 if met else len(run.blockers(*pair)), bool(met), obstacle)
