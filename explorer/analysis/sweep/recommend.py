"""Which limit to use, judged by counts alone.

Each op that a kernel may hold saves traffic, but less and less, while the time to compile a kernel grows
faster than its size. The rule looks for the knee between the two.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from numbers import Real
from typing import Any

from explorer.analysis.markup import paragraphs
from explorer.analysis.sweep.counts import Counts, Plateau
from explorer.fusion.flags import LIMIT, export_line, with_flag
from explorer.fusion.reason import counted
from explorer.fusion.settings import Settings
from explorer.graph import ExplorerError
from explorer.graph.errors import is_whole

SIZE_SCALE = 200
"""The size axis spans the default limit. Were it the current one, taking the advice would lower it again."""
WORTHWHILE_OPS = 20
"""A limit that does not bind is left alone, unless the knee takes this much off the largest kernel."""
_CAUTION = " More kernels can slow each step: take this only if compiling is slow, and measure both."


@dataclass(frozen=True)
class Rule:
    size_weight: float = 1.0
    """How much the largest kernel counts against traffic. At 0, traffic alone decides."""
    max_kernel: int | None = None
    """No kernel may have more ops."""
    up_to: int | None = None
    """The highest limit to consider, if not the current one."""

    def __post_init__(self) -> None:
        if not isinstance(self.size_weight, Real | float) or not 0 <= self.size_weight < math.inf:
            raise ExplorerError(f"The size weight must be a number from 0 up, not {self.size_weight!r}.")
        for name, value in (("largest kernel", self.max_kernel), ("highest limit", self.up_to)):
            if value is not None and (not is_whole(value) or value < 1):
                raise ExplorerError(f"The {name} must be a whole number from 1 up, not {value!r}.")


@dataclass(frozen=True, repr=False)
class Recommendation:
    limit: int
    flags: str
    """The whole flag string to use."""
    is_current: bool
    counts: Counts
    advice: str
    rule: Rule
    rule_text: str

    @property
    def line(self) -> str:
        return export_line(self.flags)

    def to_json(self) -> dict[str, Any]:
        return {
            "limit": self.limit,
            "flags": self.flags,
            "line": self.line,
            "is_current": self.is_current,
            "text": self.advice,
            "rule": {**asdict(self.rule), "text": self.rule_text},
            **self.counts._asdict(),
        }

    def __repr__(self) -> str:
        return "\n".join([self.advice, self.rule_text, *([] if self.is_current else [self.line])])

    def _repr_html_(self) -> str:
        line = "" if self.is_current else paragraphs([self.line], "pre")
        return paragraphs([self.advice, self.rule_text]) + line


def recommend(
    plateaus: Sequence[Plateau], settings: Settings, current: Counts, binds: bool, rule: Rule
) -> Recommendation:
    highest = max(settings.limit, 1) if rule.up_to is None else rule.up_to
    reached = [plateau for plateau in plateaus if plateau.first <= highest]
    has_sizes = not any(plateau.counts.unsized_tensors for plateau in reached)
    knee = _knee(reached, rule, "boundary_bytes" if has_sizes else "boundary_tensors")
    may_stay = settings.limit <= highest and current.largest_kernel <= (rule.max_kernel or math.inf)
    is_not_worth_it = not binds and current.largest_kernel - knee.counts.largest_kernel < WORTHWHILE_OPS
    is_current = may_stay and (knee.holds(settings.limit) or is_not_worth_it)
    limit, counts = (settings[LIMIT], current) if is_current else (knee.first, knee.counts)
    if not is_current:
        advice = f"Recommended limit: {limit}. {_effect(current, counts, has_sizes)}"
        advice += _CAUTION if counts.kernels > current.kernels else ""
    elif binds:
        advice = f"Keep the limit at {limit}: it is at the knee."
    else:
        advice = f"Keep the limit at {limit}: it does not bind, and there is little to gain from a lower one."
    last = highest if reached[-1].is_final else min(highest, reached[-1].last)
    flags = with_flag(settings.flags.text, LIMIT, limit)
    return Recommendation(limit, flags, is_current, counts, advice, rule, _words(rule, last, has_sizes))


def _knee(plateaus: Sequence[Plateau], rule: Rule, measure: str) -> Plateau:
    traffic = {plateau.first: getattr(plateau.counts, measure) for plateau in plateaus}
    least = min(traffic.values())
    avoidable = max(traffic.values()) - least or 1

    def cost(plateau: Plateau) -> float:
        share: float = (traffic[plateau.first] - least) / avoidable
        return share + rule.size_weight * plateau.counts.largest_kernel / SIZE_SCALE

    fitting = [each for each in plateaus if each.counts.largest_kernel <= (rule.max_kernel or math.inf)]
    if not fitting:
        smallest = min(plateau.counts.largest_kernel for plateau in plateaus)
        raise ExplorerError(f"No limit keeps every kernel to {rule.max_kernel} ops; the best is {smallest}.")
    return min(fitting, key=cost)


def _effect(now: Counts, then: Counts, has_sizes: bool) -> str:
    if has_sizes:
        traffic = f"boundary bytes {now.boundary_bytes:,} → {then.boundary_bytes:,}"
    else:
        traffic = f"boundary tensors {now.boundary_tensors:,} → {then.boundary_tensors:,}"
    return (
        f"Largest kernel {now.largest_kernel:,} → {counted(then.largest_kernel, 'op')}, "
        f"kernels {now.kernels:,} → {then.kernels:,}, {traffic}."
    )


def _words(rule: Rule, last: int, has_sizes: bool) -> str:
    among = "all limits" if last > 2**62 else f"limits 1 to {last}"
    if rule.max_kernel:
        among += f" with no kernel over {counted(rule.max_kernel, 'op')}"
    traffic = "boundary bytes" if has_sizes else "boundary tensors (some sizes are unknown)"
    if rule.size_weight:
        price = f"{100 * rule.size_weight / SIZE_SCALE:.3g}%"
        choice = (
            f"the knee of {traffic} against the largest kernel, where one more op in that kernel "
            f"must save {price} of the traffic that fusion can remove"
        )
    else:
        choice = f"the lowest with the fewest {traffic}"
    return f"Rule: among {among}, {choice}. These are counts, not times."
