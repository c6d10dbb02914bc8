"""Whether fusion matters: how much of a step is in kernels, could be, and cannot."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from explorer.analysis.advise.finding import Finding, percent
from explorer.analysis.advise.sizes import Sizes
from explorer.analysis.cost import cost_of
from explorer.analysis.times import times_of
from explorer.fusion.pipeline import Fusion
from explorer.graph import Op
from explorer.graph.message import Help

_LITTLE_TIME, _LITTLE_COUNT = 0.15, 0.3
_COUNTED = "These figures are counts, not times."
_ADD_PROFILE = Help("Add a profile of the step to the input, to see times instead.")


class Share(NamedTuple):
    """How the step's time, launches or bytes are divided."""

    fused: float
    fusible: float
    """The part in plain ops that a flag or a neighbour could bring into a kernel."""
    fixed: float
    unknown: float = 0
    """The part outside the kernels, where the input does not show which of it could join one."""

    @property
    def reach(self) -> float:
        """What fusion can affect, from 0 to 1."""
        return (self.fused + self.fusible) / (sum(self) or 1)


def shares_of(fusion: Fusion, fixed: Collection[Op], sizes: Sizes) -> dict[str, Share]:
    """Returns the shares of `time`, `launches` and `bytes`, as far as the input tells them."""
    plain = [op for graph in fusion.final_graphs for op in graph.ops if op.body is None]
    parts = [op for op in plain if op not in fixed], [op for op in plain if op in fixed]
    shares = {}
    if times := times_of(fusion):
        total, fused = times.profile.seconds, times.fused_share * times.profile.seconds
        fusible = min(sum(times.plain_ops.get(op, 0) for op in parts[0]), total - fused)
        shares["time"] = Share(fused, fusible, total - fused - fusible)
    if fusion.model.shows_whole_step:
        weigh = sizes.weigher(fusion.final_graphs)
        costs = sizes.cost(fusion), *(cost_of(ops, weigh) for ops in parts)
        for measure in ("launches",) if fusion.model.is_outline else ("launches", "bytes"):
            whole, *rest = (getattr(cost, measure) for cost in costs)
            shares[measure] = Share(max(whole - sum(rest), 0), *rest)
    if not _shows_plain_ops(fusion):
        shares = {measure: Share(share.fused, 0, 0, sum(share[1:])) for measure, share in shares.items()}
    return {measure: share for measure, share in shares.items() if sum(share)}


def _shows_plain_ops(fusion: Fusion) -> bool:
    """Whether the input shows enough of the ops outside the kernels to tell which could join one."""
    return fusion.model.shows_whole_step and not fusion.model.is_outline


def share_finding(fusion: Fusion, shares: dict[str, Share], sizes: Sizes) -> Finding:
    title, facts = _verdict(fusion, shares, _saving(fusion, sizes))
    is_timed = "time" in shares
    return Finding(
        "share", title, facts, "share", help=() if is_timed else (_ADD_PROFILE,), is_measured=is_timed
    )


def _verdict(fusion: Fusion, shares: dict[str, Share], saved: str) -> tuple[str, str]:
    if not shares:
        known = "clusters" if fusion.model.has_only_clusters else "kernels"
        facts = f"This input shows only the {known}, and not the model's other ops, so it gives no totals."
        return "How much fusion matters cannot be told", facts
    if not _shows_plain_ops(fusion):
        measure, share = next(iter(shares.items()))
        unknown = "Which plain ops could join them cannot be told from this input."
        return f"Fused kernels take {percent(share.fused / sum(share))} of the {measure}", unknown
    if time := shares.get("time"):
        verdict = "matters little" if time.reach < _LITTLE_TIME else "matters"
        fused, fusible = (percent(part / sum(time)) for part in time[:2])
        rest = f", and plain ops that could join them {fusible}" if time.fusible else ""
        title = f"Fusion {verdict} here: it can affect {percent(time.reach)} of the time"
        is_off = (times := times_of(fusion)) and times.basis == "fusion off"
        subject = "With fusion off, the ops that it joins" if is_off else "Fused kernels"
        return title, f"{subject} take {fused}{rest}. {saved}".rstrip()
    reach = sum(share.reach for share in shares.values()) / len(shares)
    verdict = "probably matters little" if reach < _LITTLE_COUNT else "may matter"
    reaches = " and ".join(f"{percent(share.reach)} of the {measure}" for measure, share in shares.items())
    return (
        f"Fusion {verdict} here",
        f"It can affect {reaches}. {saved}{_COUNTED}",
    )


def _saving(fusion: Fusion, sizes: Sizes) -> str:
    graphs = [each.unfused for each in fusion.model.graphs if each.unfused]
    if len(graphs) < len(fusion.model.graphs) or not fusion.kernels:
        return ""
    without = cost_of((op for graph in graphs for op in graph.ops), sizes.weigher(graphs))
    return f"Against fusion off: {sizes.cost(fusion).change_from(without)}. "
