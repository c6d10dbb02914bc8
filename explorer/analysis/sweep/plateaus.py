"""The exact result of a run at every size limit, and what it says of the limit."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from explorer.analysis.sweep.counts import Counts, Plateau
from explorer.analysis.sweep.slow_kernels import SlowKernels, is_on_akg_for_cpu
from explorer.fusion.flags import LIMIT
from explorer.fusion.pipeline import Fusion
from explorer.fusion.reason import counted, listed
from explorer.fusion.split.trace import Split

Stop = Literal["settled", "twice-the-limit", "max-limit"]

_NAMED_RISES = 5


@dataclass(frozen=True, eq=False, repr=False)
class Plateaus:
    fusion: Fusion
    cluster: str | None
    """None for the whole model."""
    plateaus: tuple[Plateau, ...]
    stop: Stop
    current: Counts
    """At the run's own limit, which may lie beyond the plateaus."""
    bound_clusters: tuple[str, ...]
    """The clusters in which a higher limit would change a decision."""
    dvm_cap: int | None
    """The cap that overrides higher limits, if this target and release have one."""

    @property
    def splits(self) -> list[Split]:
        return [split for split in self.fusion.splits if self.cluster in (None, split.name)]

    @property
    def is_on_akg_for_cpu(self) -> bool:
        return is_on_akg_for_cpu(self.fusion)

    @property
    def limit(self) -> int:
        """The run's own limit, as the splitter applies it."""
        return self.fusion.settings.limit

    @property
    def binds(self) -> bool:
        return bool(self.bound_clusters)

    def at(self, limit: int) -> Plateau | None:
        """The plateau of that limit, if the sweep went so far."""
        return next((plateau for plateau in self.plateaus if plateau.holds(limit)), None)

    @cached_property
    def findings(self) -> tuple[str, ...]:
        """Sentences. The first says whether the limit binds."""
        found = (self._binding(), self._extent(), self._rises(), self._cap(), self._unsized())
        return tuple(filter(None, found))

    @cached_property
    def slow_kernels(self) -> SlowKernels | None:
        """None on targets for which no sign has been tested."""
        return SlowKernels(self.fusion, self.splits) if self.is_on_akg_for_cpu else None

    def _binding(self) -> str:
        flag, subject = self.fusion.settings[LIMIT], "this cluster" if self.cluster else "this model"
        largest = f"the largest kernel has {counted(self.current.largest_kernel, 'op')}"
        if self.binds:
            where = "" if self.cluster else f" in {counted(len(self.bound_clusters), 'cluster')}"
            trims = counted(self.current.trims, "proposal")
            return f"The limit of {flag} binds{where}: it trims {trims}, and {largest}."
        cause = f"DVM's cap of {self.dvm_cap} decides" if self.current.trims else largest
        lever = "" if self.slow_kernels and self.slow_kernels.worst else ", so it is not the lever"
        return (
            f"The limit of {flag} does not bind on {subject}{lever}: {cause}, and raising it changes nothing."
        )

    def _extent(self) -> str:
        last, found = self.plateaus[-1], counted(len(self.plateaus), "plateau")
        if self.stop == "settled":
            return f"{found}; from limit {last.first} up, nothing changes any more."
        why = "twice the current limit" if self.stop == "twice-the-limit" else "as asked"
        return f"{found}; the sweep stops at {last.last}, {why}. Higher limits still change decisions."

    def _rises(self) -> str | None:
        rises = [f"{each.first} (+{each.kernels_gained})" for each in self.plateaus if each.kernels_gained]
        if len(rises) > _NAMED_RISES:
            rises[_NAMED_RISES:] = [counted(len(rises) - _NAMED_RISES, "other limit")]
        return f"A higher limit gives more kernels at {listed(rises)}." if rises else None

    def _cap(self) -> str | None:
        if self.dvm_cap is None:
            return None
        trims = self.plateaus[-1].counts.trims
        effect = f", and there trims {counted(trims, 'proposal')}" if self.plateaus[-1].capped else ""
        return (
            f"In this release DVM caps an area at {self.dvm_cap} ops: it overrides any higher limit{effect}."
        )

    def _unsized(self) -> str | None:
        if not any(plateau.counts.unsized_tensors for plateau in self.plateaus):
            return None
        return "Some shapes are dynamic: the boundary bytes leave out the tensors of unknown size."
