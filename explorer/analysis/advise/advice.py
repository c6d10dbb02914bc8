"""The findings and the plan for one run, and how they show themselves as text, HTML and JSON."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from html import escape
from typing import Any

from explorer.analysis.advise.causes import LIMIT_CODE, Causes
from explorer.analysis.advise.finding import Finding
from explorer.analysis.advise.lines import LineCost, costliest_lines
from explorer.analysis.advise.moves import Move, admitting_moves
from explorer.analysis.advise.plan import Plan, make_plan, repaired
from explorer.analysis.advise.problems import fixed_finding, limit_finding, problems
from explorer.analysis.advise.search import WORTHWHILE
from explorer.analysis.advise.shares import Share, share_finding, shares_of
from explorer.analysis.advise.sizes import Sizes
from explorer.analysis.cost import Cost
from explorer.analysis.export import JSON_FORMAT
from explorer.analysis.markup import html_table, paragraphs
from explorer.analysis.times import times_of
from explorer.fusion.pipeline import Fusion
from explorer.graph.collector import collector_paused
from explorer.graph.progress import Progress, silent

_MOST_FINDINGS, _MOST_CAUSES, _FEWEST_CAUSES, _MOST_LINES = 10, 5, 2, 5


class Survey:
    """The findings, which are quick. The plan takes many runs, and so is asked for apart."""

    @collector_paused()
    def __init__(self, fusion: Fusion, sizes: Sizes, progress: Progress = silent) -> None:
        progress("Grouping the boundaries", None)
        self.fusion, self.sizes = fusion, sizes
        self._moves = {} if fusion.model.is_outline else admitting_moves(fusion)
        self._weigh = sizes.weigher(fusion.final_graphs)
        self._causes = Causes(fusion, self._moves, self._weigh)
        self.shares: dict[str, Share] = shares_of(fusion, self._causes.fixed, sizes)
        self._ranked = sorted(self._causes.findings(), key=self._rank)

    def _rank(self, finding: Finding) -> tuple[float, ...]:
        return -(finding.time_share or 0), -self._weight(finding), -len(finding.ops)

    def _weight(self, finding: Finding) -> float:
        launches, size = (sum(self.shares.get(measure, ())) or 1 for measure in ("launches", "bytes"))
        return finding.launches / launches + finding.bytes / size

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        """At most a screenful: problems, whether fusion matters, the costliest causes, what is settled."""
        fusion = self.fusion
        first = [*problems(fusion, self.sizes), share_finding(fusion, self.shares, self.sizes)]
        last = [fixed_finding(fusion, self._causes, self._weigh)]
        causes = [each for each in self._ranked if each.code != LIMIT_CODE and not self._is_trifling(each)]
        by_design = [each for each in causes if not each.is_of_ops][_FEWEST_CAUSES:]
        causes = [each for each in causes if each not in by_design]
        if fusion.kernels and not fusion.model.is_outline:
            last.insert(0, limit_finding(fusion, self._ranked))
        room = min(max(_MOST_FINDINGS - len(first) - len(last), _FEWEST_CAUSES), _MOST_CAUSES)
        rest = [*causes[:room], *filter(None, last)]
        ranked = sorted((each for each in rest if each.kind == "cause"), key=self._rank)
        return (*first, *ranked, *(each for each in rest if each.kind != "cause"))

    @cached_property
    def lines(self) -> list[LineCost]:
        """The source lines on which fusion can affect most."""
        return costliest_lines(self.fusion, self._causes.fixed, self._weigh)[:_MOST_LINES]

    def _is_trifling(self, finding: Finding) -> bool:
        return 0 < max(self._weight(finding), finding.time_share or 0) < WORTHWHILE

    @collector_paused()
    def plan(self, progress: Progress = silent) -> Plan:
        start, repairs = repaired(self.fusion, progress)
        moves = (
            self._promising()
            if start is self.fusion
            else list(dict.fromkeys(admitting_moves(start).values()))
        )
        fails = any(finding.code == "build-fails" for finding in self.findings)
        return make_plan(self.fusion, start, repairs, moves, self.sizes, progress, fails=fails)

    def _promising(self) -> list[Move]:
        """Those whose ops have a neighbour to join. The least come first, to be dropped early."""
        ops = (op for finding in reversed(self._ranked) for op in finding.ops)
        return list(dict.fromkeys(self._moves[op] for op in ops if op in self._moves))


@dataclass(frozen=True, eq=False, repr=False)
class Advice:
    """What keeps a model's ops apart, and one string of flags to try."""

    _survey: Survey
    _plan: Plan

    @property
    def findings(self) -> tuple[Finding, ...]:
        """Each has a `code` and a `text`."""
        return self._survey.findings

    @property
    def flags(self) -> str:
        """The plan's whole string: the present one, if it is best left as it is."""
        return self._plan.flags

    @property
    def before(self) -> Cost:
        """With `launches` and `bytes`."""
        return self._plan.before

    @property
    def after(self) -> Cost:
        return self._plan.after

    def to_json(self) -> dict[str, Any]:
        times, shares = times_of(self._survey.fusion), self._survey.shares
        return {
            "format": JSON_FORMAT,
            "findings": [finding.to_json() for finding in self.findings],
            **self._plan.to_json(),
            "shares": {measure: share._asdict() for measure, share in shares.items()},
            "lines": [line.to_json() for line in self._survey.lines],
            "sizes": str(self._survey.sizes) or None,
            **({"profile": times.to_json()} if times else {}),
        }

    def __repr__(self) -> str:
        return "\n".join(self._lines())

    def _lines(self) -> Iterator[str]:
        plan = self._plan
        yield from (f"- {finding.text}" for finding in self.findings)
        yield f"\n{plan.title}"
        yield from (f"  {change.flag}: {change.effect}" for change in plan.changes)
        yield from (f"{purpose}:\n  {command}" for purpose, command in plan.commands.items())
        yield from plan.notes

    def _repr_html_(self) -> str:
        plan = self._plan
        items = "".join(f"<li>{escape(finding.text)}</li>" for finding in self.findings)
        parts = [f"<ul>{items}</ul><p><b>{escape(plan.title)}</b></p>"]
        if plan.changes:
            parts.append(html_table(("flag", "adds to the rest"), ((c.flag, c.effect) for c in plan.changes)))
        parts += [paragraphs([f"{use}:"]) + paragraphs([line], "pre") for use, line in plan.commands.items()]
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}{paragraphs(plan.notes)}</div>'


def advise(fusion: Fusion, sizes: Sizes | None = None, progress: Progress = silent) -> Advice:
    survey = Survey(fusion, sizes or Sizes(), progress)
    return Advice(survey, survey.plan(progress))
