"""What can be said where the compiler's kernels were read, and we have no decision to show."""

from __future__ import annotations

from explorer.analysis.causes.in_cluster import ClusterCauses
from explorer.analysis.causes.placement import Placement
from explorer.analysis.causes.reasons import Cause, Fused
from explorer.analysis.markup import brief
from explorer.fusion.pipeline import Fusion
from explorer.fusion.reason import counted
from explorer.fusion.recorded import WANTED, Recorded
from explorer.fusion.split.trace import Split
from explorer.graph import ExplorerError, Op


class RecordedCauses(ClusterCauses):
    def __init__(self, split: Split, placement: Placement, reason: Recorded) -> None:
        self._split, self._placement, self._reason = split, placement, reason

    def fused(self, first: Op, second: Op) -> Cause:
        kernel = self._placement.kernel(first, second)
        assert kernel is not None
        if self._reason.shows == "clusters":
            raise ExplorerError(
                f"{first.name} and {second.name} are in one cluster, {brief(self._split.name)}. "
                f"Whether the splitter parted them is not in this file; add {WANTED}."
            )
        text = f"MindSpore put them in one kernel, which has {counted(len(kernel.ops), 'op')}"
        return Cause(Fused("", len(kernel.ops)), text, cluster=self._split.name)

    def edge(self, producer: Op, consumer: Op) -> Cause:
        return Cause(self._reason, str(self._reason), (producer, consumer), self._split.name)

    def attempts(self, producer: Op, consumer: Op) -> list[tuple[str, Cause]]:
        return []

    def without_limit(self, producer: Op, consumer: Op) -> Cause | None:
        return None

    def flag_behind(self, first: Op, second: Op, apparent: Cause) -> Cause | None:
        return None


def unknown_between_clusters(fusion: Fusion) -> Cause | None:
    """Returns the cause to give for every edge between clusters, if the input cannot show real ones."""
    if not (fusion.model.is_outline or fusion.model.is_loose):
        return None
    reason = next(Recorded(each.result.shows) for each in fusion.model.graphs if each.result)
    return Cause(reason, str(reason))
