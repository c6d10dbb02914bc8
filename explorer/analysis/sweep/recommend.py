"""Which limit to use: from times if there are any, else from the one tested sign of a slow compile.

Counts cannot tell a large kernel that compiles in seconds from one that never does, so size alone never
lowers the limit.
"""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace

from explorer.analysis.search.goals.fastest_limit import allowance, fastest
from explorer.analysis.search.paste import MEASURE_LIMITS, flags_to_paste, help_to_run
from explorer.analysis.sweep.counts import Counts, Plateau
from explorer.analysis.sweep.plateaus import Plateaus
from explorer.analysis.sweep.recommendation import Recommendation, Rule
from explorer.fusion.flags import LIMIT
from explorer.fusion.reason import counted
from explorer.graph import ExplorerError
from explorer.graph.message import Help
from explorer.kernels.inlining import SAFE_SIZE, SLOW_SIZE
from explorer.readers.stored.measurements import Measurement, seconds_text


def _sentence(step: Help) -> str:
    return " ".join(step).rstrip()


class Recommender:
    def __init__(self, swept: Plateaus, rule: Rule) -> None:
        self._swept, self._rule = swept, rule
        self._settings = settings = swept.fusion.settings
        self._highest = max(settings.limit, 1) if rule.up_to is None else rule.up_to
        self._reached = [plateau for plateau in swept.plateaus if plateau.first <= self._highest]
        self._fitting = list(filter(rule.admits, self._reached))
        if not self._fitting:
            smallest = min(plateau.counts.largest_kernel for plateau in self._reached)
            raise ExplorerError(
                f"No limit keeps every kernel to {rule.max_kernel} ops; the best is {smallest}."
            )
        self._keep = f"Keep the limit at {settings[LIMIT]}"
        self._has_sizes = not any(plateau.counts.unsized_tensors for plateau in self._reached)
        fits = swept.current.largest_kernel <= (rule.max_kernel or math.inf)
        self._may_stay = fits and settings.limit <= self._highest

    def by_times(self, timings: Sequence[Measurement]) -> Recommendation | None:
        """Only among limits whose kernels were all measured. None if none has times."""
        homes = {each: plateau for each in timings if (plateau := self._swept.at(each.limit))}
        wanted = {each: plateau for each, plateau in homes.items() if self._rule.admits(plateau)}
        own = next((each for each, plateau in homes.items() if plateau.holds(self._swept.limit)), None)
        known = [each for each in wanted if each.basis != "estimated"]
        allowed = max(allowance(wanted, self._rule.budget), allowance(known, 1))
        if not (best := fastest(known, allowed, own)):
            return self._nothing_builds([own, *known] if own else known)
        is_current = best is own and self._may_stay
        if is_current:
            advice = f"{self._keep}: {best.summary}."
        else:
            advice = f"Recommended limit: {best.limit}: {best.summary}."
            advice += f" At {self._settings[LIMIT]}: {own.summary}." if own and own is not best else ""
        if own and own.slowest_kernel and (own.compile_seconds or math.inf) > allowed:
            advice += f" There the cause is {own.slowest_kernel}."
        source = "whole runs" if best.basis == "whole run" else "kernels built alone, without plain ops' work"
        rule_text = (
            f"Rule: the fastest step among the limits{self._bound_text()} that compile within "
            f"{seconds_text(allowed)}, {self._rule.budget:g} times the quickest. Times are from {source}."
        )
        chosen = self._choose(None if is_current else wanted[best], advice, rule_text, best)
        return replace(chosen, allowed_seconds=allowed)

    def by_signs(self) -> Recommendation:
        slow, now = self._swept.slow_kernels, self._traffic(self._swept.current)
        warning = slow and slow.warning
        rule_text = "Rule: without times, a lower limit is advised only for a kernel that may compile slowly"
        if slow:
            rule_text += f": one whose expression has {SLOW_SIZE:,} ops or more once inlined."
            measuring = _sentence(help_to_run("For times", "sweep", self._swept.fusion, "--measure"))
        else:
            rule_text += ", and no sign of that is known on this target."
            measuring = f"For times on the device, {MEASURE_LIMITS}"
        ranked = self._fitting
        if slow and warning:  # kernels grow with the limit, so few limits need to be split again
            unsafe = bisect_left(ranked, True, lo=1, key=lambda each: not slow.is_safe_at(each.first))
            ranked = ranked[:unsafe]
        ranked = sorted(ranked, key=lambda each: self._traffic(each.counts))
        if self._may_stay and not warning:  # only `up_to` admits higher limits
            ranked = [
                each for each in ranked if each.first > self._swept.limit and self._traffic(each.counts) < now
            ]
        safe = (each for each in ranked if not slow or slow.is_safe_at(each.first))
        if chosen := next(safe, None if self._may_stay else ranked[-1]):
            cause = f" {warning} At {chosen.first} none is over {SAFE_SIZE:,}." if warning else ""
            advice = f"Recommended limit: {chosen.first}.{cause} {self._effect(chosen.counts)} {measuring}"
        elif self._swept.binds:
            advice = f"{self._keep} for now: it binds, but only times can tell the fastest. {measuring}"
        else:
            advice = f"{self._keep}: it does not bind, so it is not what limits fusion here."
        return self._choose(chosen, advice, rule_text)

    def _nothing_builds(self, timings: Sequence[Measurement]) -> Recommendation | None:
        if not (failed := next((each for each in timings if each.failure and each.slowest_kernel), None)):
            return None
        advice = (
            f"No limit that was tried builds. At {failed.limit}, {failed.slowest_kernel}: {failed.summary}."
        )
        building = help_to_run("To find other flags that build", "build", self._swept.fusion)
        return self._choose(None, advice, _sentence(building))

    def _choose(
        self, plateau: Plateau | None, advice: str, rule_text: str, timing: Measurement | None = None
    ) -> Recommendation:
        """No plateau keeps the current limit."""
        limit = (timing.limit if timing else plateau.first) if plateau else self._settings[LIMIT]
        flags = flags_to_paste(self._settings.with_limit(limit))
        counts = plateau.counts if plateau else self._swept.current
        return Recommendation(limit, flags, not plateau, counts, advice, self._rule, rule_text, timing)

    def _traffic(self, counts: Counts) -> int:
        return counts.boundary_bytes if self._has_sizes else counts.boundary_tensors

    def _effect(self, then: Counts) -> str:
        now, unit = self._swept.current, "bytes" if self._has_sizes else "tensors"
        return (
            f"Largest kernel {now.largest_kernel:,} → {counted(then.largest_kernel, 'op')}, "
            f"kernels {now.kernels:,} → {then.kernels:,}, "
            f"boundary {unit} {self._traffic(now):,} → {self._traffic(then):,}."
        )

    def _bound_text(self) -> str:
        return f" with no kernel over {counted(self._rule.max_kernel, 'op')}" if self._rule.max_kernel else ""
