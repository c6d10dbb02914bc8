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

_LITTLE_TIME, _LITTLE_COUNT = 0.15, 0.3


class Share(NamedTuple):
    """Of one measure."""

    fused: float
    fusible: float
    """In plain ops that a flag or a neighbour could bring into a kernel."""
    fixed: float

    @property
    def reach(self) -> float:
        """What fusion can affect, from 0 to 1."""
        return (self.fused + self.fusible) / (sum(self) or 1)


def shares_of(fusion: Fusion, fixed: Collection[Op], sizes: Sizes) -> dict[str, Share]:
    """For `time`, `launches` and `bytes`, where each is known."""
    parts: tuple[list[Op], ...] = ([], [], [])
    for graph in fusion.final_graphs:
        for op in graph.ops:
            parts[0 if op.body else 2 if op in fixed else 1].append(op)
    weigh = sizes.weigher(fusion.final_graphs)
    costs = [cost_of(nodes, weigh) for nodes in parts]
    shares = {}
    if times := times_of(fusion):
        total, fused = times.profile.seconds, times.fused_share * times.profile.seconds
        fusible = min(sum(times.plain_ops.get(op, 0) for op in parts[1]), total - fused)
        shares["time"] = Share(fused, fusible, total - fused - fusible)
    shares["launches"] = Share(*(cost.launches for cost in costs))
    if not fusion.model.is_outline:
        shares["bytes"] = Share(*(cost.bytes for cost in costs))
    return {measure: share for measure, share in shares.items() if sum(share)}


def share_finding(fusion: Fusion, shares: dict[str, Share], sizes: Sizes) -> Finding:
    saved = _saving(fusion, sizes)
    if time := shares.get("time"):
        verdict = "matters little" if time.reach < _LITTLE_TIME else "matters"
        title = f"Fusion {verdict} here: it can affect {percent(time.reach)} of the time"
        fused, fusible = (percent(part / sum(time)) for part in time[:2])
        rest = f", and plain ops that could join them {fusible}" if time.fusible else ""
        return Finding("share", title, f"Fused kernels take {fused}{rest}. {saved}".rstrip(), "share")
    if not shares:
        return Finding("share", "This model launches nothing", kind="share")
    reach = sum(share.reach for share in shares.values()) / len(shares)
    verdict = "probably matters little" if reach < _LITTLE_COUNT else "may matter" if reach < 1 else "matters"
    reaches = " and ".join(f"{percent(share.reach)} of the {measure}" for measure, share in shares.items())
    caution = "Convolutions and MatMuls take more time than they count for: add a profile to be sure." * (
        reach < 1
    )
    return Finding(
        "share", f"Fusion {verdict} here", f"It can affect {reaches}. {saved}{caution}".strip(), "share"
    )


def _saving(fusion: Fusion, sizes: Sizes) -> str:
    graphs = [each.unfused for each in fusion.model.graphs if each.unfused]
    if len(graphs) < len(fusion.model.graphs) or not fusion.kernels:
        return ""
    without = cost_of((op for graph in graphs for op in graph.ops), sizes.weigher(graphs))
    return f"Against fusion off: {sizes.cost(fusion).change_from(without)}. "
