"""Compares our replay with the real run that the input holds. Where the two differ, the compiler's stands."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from explorer.fusion.graph_kernel_splitter import split_cluster
from explorer.fusion.kernel import Kernel, kernels_of
from explorer.fusion.passes import passes_to_run
from explorer.fusion.recorded import (
    Recorded,
    are_own,
    as_recorded,
    differing,
    names_by_label,
    names_by_ops,
    own_settings,
    recorded_kernels,
)
from explorer.fusion.settings import Settings
from explorer.fusion.split.trace import Split
from explorer.fusion.stages import LATE, stage_of
from explorer.graph import Graph, Model
from explorer.graph.records import Shows


@dataclass(eq=False)
class Reconciler:
    """Answers which kernels a run has, what MindSpore calls them, and how sure that is."""

    model: Model
    settings: Settings
    replayed: tuple[Split, ...]
    """Our own split of each cluster."""
    has_real_clusters: bool
    """The splitter's input was read from the real run, and not predicted."""
    has_custom_patterns: bool

    @cached_property
    def has_own_settings(self) -> bool:
        """Whether the settings are those of the real run, as far as the input gives them."""
        return not self.has_custom_patterns and are_own(self.settings, self.model)

    @cached_property
    def splits(self) -> tuple[Split, ...]:
        """Our splits, but with the compiler's areas for each cluster that it split differently."""
        if not (self.model.has_results and self.has_own_settings and self._differing):
            return self.replayed
        kernels, wrong = recorded_kernels(self.model), set(self._differing)
        return tuple(as_recorded(s, kernels[s.graph]) if s in wrong else s for s in self.replayed)

    @cached_property
    def kernels(self) -> tuple[Kernel, ...]:
        return kernels_of(self.splits)

    @property
    def fidelity(self) -> str:
        is_rejoined = any(each.result and each.result.shows != "split" for each in self.model.graphs)
        if self.model.is_outline or (self.has_own_settings and (is_rejoined or self.misses)):
            return "recorded"
        is_exact = self.has_real_clusters and not is_rejoined and not self.misses
        return "exact" if is_exact and None not in self.late_names.values() else "predicted"

    @cached_property
    def misses(self) -> tuple[str, ...]:
        """The names of the clusters that we split differently from the compiler, under its settings."""
        model = self.model
        may_be_own = self.has_real_clusters and model.flags is None
        if not model.has_results or self.has_own_settings or (may_be_own and not self._differing):
            return tuple(split.name for split in self._differing)
        own = own_settings(model, self.settings)
        nodes = (node for each in model.graphs if each.result for node in each.latest.fused_nodes)
        splits = (split_cluster(node, own) for node in nodes)
        return model.memo("misses", own, lambda: tuple(each.name for each in differing(model, splits)))

    def unexplained(self, split: Split) -> Recorded | None:
        """Says why the cluster has no decisions to show, if its areas were read and not replayed."""
        return None if split.patterns else Recorded(self._shown[split.graph])

    @cached_property
    def kernel_names(self) -> Mapping[Kernel, str]:
        by_label = names_by_label(self.model, self.kernels) if self.has_own_settings else {}
        late = {kernel: name for kernel, name in self.late_names.items() if name}
        return by_label | names_by_ops(self.model, self.kernels) | late

    @cached_property
    def late_names(self) -> Mapping[Kernel, str | None]:
        """Each kernel of stage 6, whose clusters we always predict, with its name if the real run has it."""
        if not passes_to_run(self.settings).late:
            return {}
        added: dict[str, deque[str]] = defaultdict(deque)
        for name in (name for each in self.model.graphs if each.result for name in each.result.added):
            added[name.rpartition("GraphKernel_")[2].rpartition("-op")[0]].append(name)
        late = (kernel for kernel in self.kernels if stage_of(kernel.body) == LATE)
        return {kernel: added[kernel.label].popleft() if added[kernel.label] else None for kernel in late}

    @property
    def packs(self) -> Sequence[int] | None:
        """The sizes of the real run's parallel launches, if the input gives them and they still apply."""
        recorded = [each.result.packs if each.result else None for each in self.model.graphs]
        applies = self.model.is_outline or (None not in recorded and self.has_own_settings)
        return [size for sizes in recorded for size in sizes or ()] if applies else None

    @cached_property
    def _differing(self) -> tuple[Split, ...]:
        return differing(self.model, self.replayed)

    @cached_property
    def _shown(self) -> Mapping[Graph | None, Shows]:
        known = (each for each in self.model.graphs if each.result)
        return {n.body: each.result.shows for each in known for n in each.latest.fused_nodes if each.result}
