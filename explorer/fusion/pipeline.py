"""A whole run: a release's passes over each graph of a model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import cast

from explorer.fusion.after_split import AfterSplit
from explorer.fusion.compilation import Compilation
from explorer.fusion.graph_kernel_splitter import Splits, split_cluster
from explorer.fusion.kernel import Kernel, assemble, kernels_of
from explorer.fusion.late_clusters import late_names, late_passes, with_late_clusters
from explorer.fusion.parallel.parallel_fusion import PIPELINE_MAX_NUM_FOR_FUSE
from explorer.fusion.parallel.record import ParallelFusion
from explorer.fusion.passes import PassRun, around_splitter, run_passes
from explorer.fusion.prepare import Prepared, prepare
from explorer.fusion.recorded import (
    Recorded,
    are_own,
    as_recorded,
    differing,
    misses_under_own_settings,
    names_by_label,
    names_by_ops,
    recorded_kernels,
)
from explorer.fusion.reuse import LATER_FLAGS, known_splits
from explorer.fusion.settings import Settings
from explorer.fusion.split.custom import CustomPattern
from explorer.fusion.split.snapshot import AreaState
from explorer.fusion.split.trace import Split
from explorer.graph import ExplorerError, Graph, Model
from explorer.graph.collector import collector_paused
from explorer.graph.errors import is_whole
from explorer.graph.progress import Progress, silent
from explorer.graph.records import Shows

_KEPT_PREPARED = 3


@dataclass(frozen=True, eq=False, repr=False)
class Fusion:
    """Everything that one run decided. It never changes."""

    model: Model
    settings: Settings
    custom: tuple[CustomPattern, ...]
    prepared: tuple[Prepared, ...]
    splitting: tuple[PassRun, ...]
    """The splitter's run over each prepared graph."""

    @cached_property
    def replayed(self) -> tuple[Split, ...]:
        """Our own split of each cluster of each prepared graph, in order."""
        return tuple(split for run in self.splitting for split in cast("Splits", run.record).splits)

    @cached_property
    def splits(self) -> tuple[Split, ...]:
        """The same, but with the compiler's areas where it split a cluster otherwise under these settings."""
        if not (self.model.has_results and self.has_own_settings and self._differing):
            return self.replayed
        kernels, wrong = recorded_kernels(self.model), set(self._differing)
        return tuple(as_recorded(s, kernels[s.graph]) if s in wrong else s for s in self.replayed)

    @property
    def fidelity(self) -> str:
        """`exact` from the splitter's real input, `recorded` if read from its output, else `predicted`."""
        is_rejoined = any(each.result and each.result.shows != "split" for each in self.model.graphs)
        if self.model.is_outline or (self.has_own_settings and (is_rejoined or self.misses)):
            return "recorded"
        is_exact = all(graph.exact for graph in self.prepared) and not is_rejoined and not self.misses
        return "exact" if is_exact and None not in self.late_names.values() else "predicted"

    @cached_property
    def late_names(self) -> Mapping[Kernel, str | None]:
        """The kernels of stage 6, whose clusters we form. Each has a name if the real run made it too."""
        return late_names(self.model, self.kernels) if late_passes(self.settings) else {}

    @cached_property
    def has_own_settings(self) -> bool:
        """Those of the real run, as far as the input gives them."""
        return not self.custom and are_own(self.settings, self.model)

    @cached_property
    def misses(self) -> tuple[str, ...]:
        """The clusters of which our splitter does not give the compiler's kernels, under its settings."""
        is_checked = all(graph.exact for graph in self.prepared) and self.model.flags is None
        if not self.model.has_results or self.has_own_settings or (is_checked and not self._differing):
            return tuple(split.name for split in self._differing)
        return misses_under_own_settings(self.model, self.settings, split_cluster)

    def unexplained(self, split: Split) -> Recorded | None:
        """For a cluster whose areas were read, and not decided by us."""
        return None if split.patterns else Recorded(self._shown[split.graph])

    @cached_property
    def kernel_names(self) -> Mapping[Kernel, str]:
        """MindSpore's final name for each kernel that the real run had too."""
        by_label = names_by_label(self.model, self.kernels) if self.has_own_settings else {}
        late = {kernel: name for kernel, name in self.late_names.items() if name}
        return by_label | names_by_ops(self.model, self.kernels) | late

    @cached_property
    def _differing(self) -> tuple[Split, ...]:
        return differing(self.model, self.replayed)

    @cached_property
    def _shown(self) -> Mapping[Graph | None, Shows]:
        known = (each for each in self.model.graphs if each.result)
        return {n.body: each.result.shows for each in known for n in each.latest.fused_nodes if each.result}

    @cached_property
    def cluster_numbers(self) -> Mapping[str, int]:
        """By name, as users count them: from 1."""
        return {split.name: number for number, split in enumerate(self.splits, 1)}

    @property
    def largest_split(self) -> Split | None:
        return max(self.splits, key=lambda split: len(split.graph.ops), default=None)

    @cached_property
    def kernels(self) -> tuple[Kernel, ...]:
        """The composite areas of all clusters."""
        return kernels_of(self.splits)

    @cached_property
    def final_graphs(self) -> tuple[Graph, ...]:
        """Each whole graph after the split: a fused node for each kernel, and plain ops for the rest."""
        splits = {split.name: split for split in self.splits}
        return tuple(assemble(prepared.graph, splits, self.kernels) for prepared in self.prepared)

    @cached_property
    def launched_graphs(self) -> tuple[Graph, ...]:
        """Each whole graph as the later passes leave it. A kernel keeps its node's name, also in a pack."""
        return tuple(each.compilation.graph for each in self._afterwards)

    def final_body(self, kernel: Kernel) -> Graph:
        """As the later passes leave it. They do not see an area that is still growing."""
        return self._final_bodies.get((kernel.split, kernel.area), kernel.body)

    @cached_property
    def _final_bodies(self) -> Mapping[tuple[Split, AreaState], Graph]:
        known = self.parallel().kernels.items()
        return {(kernel.split, kernel.area): node.body for node, kernel in known if node.body}

    @cached_property
    def packs(self) -> tuple[int, ...]:
        """The number of kernels in each parallel launch, rising: the compiler's own where the input tells."""
        recorded = [each.result.packs if each.result else None for each in self.model.graphs]
        if self.model.is_outline or (None not in recorded and self.has_own_settings):
            return tuple(sorted(size for sizes in recorded for size in sizes or ()))
        return tuple(sorted(len(window.members) for window in self.parallel().packed))

    @cached_property
    def passes(self) -> tuple[tuple[PassRun, ...], ...]:
        """For each graph, the passes that we ran on it. Those after the splitter run only now."""
        parts = zip(self.prepared, self.splitting, self._afterwards, strict=True)
        return tuple((*prepared.passes, split, *after.runs) for prepared, split, after in parts)

    @collector_paused()
    def parallel(self, max_num_for_fuse: int = PIPELINE_MAX_NUM_FOR_FUSE) -> ParallelFusion:
        """What parallel fusion makes of the whole model. Where it is off, the record says why."""
        if not is_whole(max_num_for_fuse) or max_num_for_fuse < 1:
            raise ExplorerError(
                f"max_num_for_fuse must be a whole number of at least 1, not {max_num_for_fuse!r}."
            )
        return reduce(
            ParallelFusion.joined, (each.parallel(int(max_num_for_fuse)) for each in self._afterwards)
        )

    @cached_property
    @collector_paused()
    def _afterwards(self) -> tuple[AfterSplit, ...]:
        later = () if self.model.is_outline else around_splitter(self.settings)[2]
        passes = [each for each in later if each not in late_passes(self.settings)]
        by_node = {kernel.node: kernel for kernel in self.kernels}
        graphs = zip(self.final_graphs, self.prepared, strict=True)
        return tuple(
            AfterSplit.of(split, before.graph, by_node, self.settings, passes) for split, before in graphs
        )

    def __repr__(self) -> str:
        return f"<Fusion of {self.model.name}: {len(self.splits)} clusters, {self.fidelity}>"


def _prepared(model: Model, settings: Settings) -> tuple[Prepared, ...]:
    """The last few are kept, for runs that differ only in what comes later."""
    flags = tuple((name, value) for name, value in settings.values.items() if name not in LATER_FLAGS)
    key = settings.target, settings.release, flags
    return model.memo(
        "prepared", key, lambda: with_late_clusters(prepare(model, settings), model, settings), _KEPT_PREPARED
    )


@collector_paused()
def fuse(
    model: Model, settings: Settings, custom: Sequence[CustomPattern] = (), progress: Progress = silent
) -> Fusion:
    if not isinstance(custom, Sequence) or not all(isinstance(each, CustomPattern) for each in custom):
        raise ExplorerError("Give your patterns as a list: patterns=[fx.Pattern(...)].")
    progress("Forming clusters", None)
    prepared, known = _prepared(model, settings), known_splits(model)
    splitter = [around_splitter(settings)[1]]
    compilations = (
        Compilation(each.graph, settings, custom=custom, progress=progress, known_splits=known)
        for each in prepared
    )
    splitting = tuple(run for each in compilations for run in run_passes(splitter, each))
    return Fusion(model, settings, tuple(custom), prepared, splitting)
