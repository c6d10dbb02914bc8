"""Chooses the screenful of findings for a run."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from functools import cached_property

from explorer.analysis.advise.causes import LIMIT_CODE, Causes, types_text
from explorer.analysis.advise.finding import Finding
from explorer.analysis.advise.lines import LineCost, costliest_lines
from explorer.analysis.advise.measured import beside_timings, measured_findings
from explorer.analysis.advise.moves import admitting_edits
from explorer.analysis.advise.plain_ops import plain_op_findings
from explorer.analysis.advise.plan import Plan, make_plan, repaired
from explorer.analysis.advise.problems import limit_finding, problems
from explorer.analysis.advise.shares import share_finding, shares_of
from explorer.analysis.advise.sizes import Sizes
from explorer.analysis.rewrites import best_offers
from explorer.analysis.search.edits import Admit
from explorer.analysis.search.saved_tunings import saved_tuning
from explorer.fusion.pipeline import Fusion
from explorer.graph.collector import collector_paused
from explorer.graph.progress import Progress, silent

_MOST_FINDINGS, _MOST_CAUSES, _FEWEST_CAUSES, _MOST_LINES = 10, 5, 2, 5
_MOST_REWRITES = 3
_TRIFLE = 0.01
"""A cause is left out if its share of the time, or of the launches and bytes together, is below this."""


class Survey:
    """What one run shows, which is quick to tell. The plan takes many runs, and so is asked for apart."""

    @collector_paused()
    def __init__(self, fusion: Fusion, sizes: Sizes, progress: Progress = silent) -> None:
        progress("Grouping the boundaries", None)
        self.fusion, self.sizes = fusion, sizes
        self._moves = {} if fusion.model.is_outline else admitting_edits(fusion)
        self._weigh = sizes.weigher(fusion.final_graphs)
        self._causes = Causes(fusion, self._moves, self._weigh)
        self.shares = shares_of(fusion, self._causes.fixed, sizes)
        progress("Ranking the causes", None)
        self._ranked = sorted(self._causes.findings(), key=self._rank)
        progress("Looking up earlier builds", None)
        self._tuning = saved_tuning(fusion.model)
        leading = [
            *measured_findings(self._tuning),
            *problems(fusion, sizes),
            share_finding(fusion, self.shares, sizes),
        ]
        self._leading = sorted(leading, key=lambda finding: not finding.is_measured)

    def findings(self, plan: Plan | None = None) -> tuple[Finding, ...]:
        """Returns what was measured, the problems, the costliest causes, and what is settled.

        Given the plan, the ops that it has tried in vain are reported together, to make room for others,
        and rewrites of the code are added for what its flags do not mend.
        """
        in_vain = [each for each in self._ranked if plan and self._move_of(each) in plan.rejected]
        last = [*(self._rewrites(plan) if plan else ()), *self._closing(in_vain)]
        causes = [each for each in self._ranked if each not in in_vain and self._is_worth_telling(each)]
        by_design = [each for each in causes if not each.is_of_ops][_FEWEST_CAUSES:]
        room = min(max(_MOST_FINDINGS - len(self._leading) - len(last), _FEWEST_CAUSES), _MOST_CAUSES)
        shown = [each for each in causes if each not in by_design][:room] + last
        ranked = sorted((each for each in shown if each.kind == "cause"), key=self._rank)
        return (*self._leading, *ranked, *(each for each in shown if each.kind != "cause"))

    @cached_property
    def lines(self) -> list[LineCost]:
        """The source lines on which fusion can affect most."""
        return costliest_lines(self.fusion, self._causes.fixed, self._weigh)[:_MOST_LINES]

    @collector_paused()
    def plan(self, progress: Progress = silent) -> Plan:
        start, repairs = repaired(self.fusion, progress)
        # Only ops with a neighbour have a finding. The least come first, so as to be dropped early.
        moves = (
            map(self._move_of, reversed(self._ranked))
            if not repairs
            else admitting_edits(start.fusion).values()
        )
        fails = any(finding.code in ("compile-failed", "build-fails") for finding in self._leading)
        distinct = list(dict.fromkeys(filter(None, moves)))
        plan = make_plan(self.fusion, start, repairs, distinct, self.sizes, progress, fails=fails)
        return beside_timings(plan, self._tuning) if self._tuning else plan

    def _rewrites(self, plan: Plan) -> Iterator[Finding]:
        offers = best_offers(self.fusion, plan.proposal.settings if plan.proposal else None)
        for offer in offers[:_MOST_REWRITES]:
            told, ops = offer.message, tuple(site.ops[0] for site in offer.candidate.sites)
            yield Finding(told.code, told.headline, offer.effect, "cause", ops, help=told.help)

    def _closing(self, in_vain: Collection[Finding]) -> Iterator[Finding]:
        fusion = self.fusion
        if ops := tuple(op for finding in in_vain for op in finding.ops):
            detail = f"Flags can let in {types_text(ops)}, but that saves nothing, or may slow the step."
            yield Finding("does-not-pay", "Some ops are better left out", detail, ops=ops)
        if fusion.model.is_loose:
            return
        if fusion.kernels and not fusion.model.is_outline:
            yield limit_finding(fusion, self._ranked)
        if fusion.model.shows_whole_step:
            yield from plain_op_findings(fusion, self._causes, self.shares, self._weigh)

    def _move_of(self, finding: Finding) -> Admit | None:
        return next(filter(None, map(self._moves.get, finding.ops)), None) if finding.is_of_ops else None

    def _is_worth_telling(self, finding: Finding) -> bool:
        is_trifle = 0 < max(self._weight(finding), finding.time_share or 0) < _TRIFLE
        return finding.code != LIMIT_CODE and not is_trifle

    def _rank(self, finding: Finding) -> tuple[float, ...]:
        return -(finding.time_share or 0), -self._weight(finding), -len(finding.ops)

    def _weight(self, finding: Finding) -> float:
        launches, size = (sum(self.shares.get(measure, ())) or 1 for measure in ("launches", "bytes"))
        return finding.launches / launches + finding.bytes / size
