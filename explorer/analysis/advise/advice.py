"""The findings and the plan for one run, and how they show themselves as text, HTML and JSON."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from explorer.analysis.advise.finding import Finding
from explorer.analysis.advise.plan import Plan
from explorer.analysis.advise.sizes import Sizes
from explorer.analysis.advise.survey import Survey
from explorer.analysis.cost import Cost
from explorer.analysis.export import JSON_FORMAT
from explorer.analysis.times import matched_profile
from explorer.fusion.pipeline import Fusion
from explorer.graph.message import Message
from explorer.graph.progress import Progress, silent


@dataclass(frozen=True, eq=False, repr=False)
class Advice:
    """What keeps a model's ops apart, and one string of flags to try."""

    _survey: Survey
    _plan: Plan

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        """Each has a `code` and a `text`."""
        return self._survey.findings(self._plan)

    @property
    def flags(self) -> str:
        """The plan's whole string: the present one, if it is best left as it is."""
        return self._plan.flags

    @property
    def before(self) -> Cost:
        """The `launches` and `bytes` of one step under the present flags."""
        return self._plan.before

    @property
    def after(self) -> Cost:
        return self._plan.after

    def to_json(self) -> dict[str, Any]:
        times, shares = matched_profile(self._survey.fusion), self._survey.shares
        return {
            "format": JSON_FORMAT,
            "findings": [finding.to_json() for finding in self.findings],
            **self._plan.to_json(),
            **({} if self._survey.fusion.model.shows_whole_step else {"before": None, "after": None}),
            "shares": {measure: share._asdict() for measure, share in shares.items()},
            "lines": [line.to_json() for line in self._survey.lines],
            "sizes": str(self._survey.sizes) or None,
            **({"profile": times.to_json()} if times else {}),
        }

    @property
    def messages(self) -> list[Message]:
        """The findings, and then the plan."""
        return [*(finding.message for finding in self.findings), self._plan.message]

    def __repr__(self) -> str:
        return "\n".join(map(str, self.messages))

    def _repr_html_(self) -> str:
        return "".join(message._repr_html_() for message in self.messages)


def advise(fusion: Fusion, sizes: Sizes | None = None, progress: Progress = silent) -> Advice:
    survey = Survey(fusion, sizes or Sizes(), progress)
    return Advice(survey, survey.plan(progress))
