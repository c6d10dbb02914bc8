"""`fuse`, and the record of a run that it returns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

from explorer.fusion.kernel import Kernel, assemble
from explorer.fusion.parallel.parallel_fusion import PIPELINE_MAX_NUM_FOR_FUSE
from explorer.fusion.parallel.record import ParallelFusion
from explorer.fusion.passes import PassRun
from explorer.fusion.prepare import Prepared
from explorer.fusion.reconciler import Reconciler
from explorer.fusion.runner import FinishedGraph, SplitGraph, form_clusters, split_clusters
from explorer.fusion.settings import Settings
from explorer.fusion.split.custom import CustomPattern
from explorer.fusion.split.snapshot import AreaState
from explorer.fusion.split.trace import Split
from explorer.graph import ExplorerError, Graph, Model
from explorer.graph.collector import collector_paused
from explorer.graph.errors import is_whole
from explorer.graph.progress import Progress, silent


@dataclass(frozen=True, eq=False, repr=False)
class Fusion:
    """Everything that one run decided. It never changes."""

    model: Model
    settings: Settings
    custom: tuple[CustomPattern, ...]
    prepared: tuple[Prepared, ...]
    """Each graph as it enters the splitter."""
    real_run: Reconciler
    """How our replay compares with the compiler's own result, where the input has one."""
    _graphs: tuple[SplitGraph, ...]

    @property
    def splits(self) -> tuple[Split, ...]:
        """The split of each cluster of each prepared graph, in order."""
        return self.real_run.splits

    @property
    def kernels(self) -> tuple[Kernel, ...]:
        """The composite areas of all clusters."""
        return self.real_run.kernels

    @property
    def fidelity(self) -> str:
        """`exact` from the splitter's real input, `recorded` if read from its output, else `predicted`."""
        return self.real_run.fidelity

    @property
    def has_own_settings(self) -> bool:
        """Whether the settings are those of the real run, as far as the input gives them."""
        return self.real_run.has_own_settings

    @property
    def kernel_names(self) -> Mapping[Kernel, str]:
        """MindSpore's final name for each kernel that the real run had too."""
        return self.real_run.kernel_names

    @cached_property
    def cluster_numbers(self) -> Mapping[str, int]:
        """Each cluster's number by its name. Users count clusters from 1."""
        return {split.name: number for number, split in enumerate(self.splits, 1)}

    @property
    def largest_split(self) -> Split | None:
        return max(self.splits, key=lambda split: len(split.graph.ops), default=None)

    @cached_property
    def final_graphs(self) -> tuple[Graph, ...]:
        """Each whole graph after the split: a fused node for each kernel, and plain ops for the rest."""
        splits = {split.name: split for split in self.splits}
        return tuple(assemble(prepared.graph, splits, self.kernels) for prepared in self.prepared)

    @cached_property
    def launched_graphs(self) -> tuple[Graph, ...]:
        """Each whole graph as the later passes leave it. A kernel keeps its node's name, also in a pack."""
        return tuple(each.compilation.graph for each in self._finished)

    @property
    def passes(self) -> tuple[tuple[PassRun, ...], ...]:
        """For each graph, the record of each pass that we ran on it, in the release's order."""
        return tuple(each.passes for each in self._finished)

    def final_body(self, kernel: Kernel) -> Graph:
        """The kernel's ops after the later passes. An area from the middle of a split is left as it is."""
        return self._final_bodies.get((kernel.split, kernel.area), kernel.body)

    @cached_property
    def packs(self) -> tuple[int, ...]:
        """The number of kernels in each parallel launch, rising: the compiler's own where the input tells."""
        sizes = self.real_run.packs
        return tuple(sorted([len(w.members) for w in self.parallel().packed] if sizes is None else sizes))

    @collector_paused()
    def parallel(self, max_num_for_fuse: int = PIPELINE_MAX_NUM_FOR_FUSE) -> ParallelFusion:
        """What parallel fusion makes of the whole model. Where it is off, the record says why."""
        if not is_whole(max_num_for_fuse) or max_num_for_fuse < 1:
            raise ExplorerError(
                f"max_num_for_fuse must be a whole number of at least 1, not {max_num_for_fuse!r}."
            )
        return reduce(
            ParallelFusion.joined, (each.parallel(int(max_num_for_fuse)) for each in self._finished)
        )

    @cached_property
    def _final_bodies(self) -> Mapping[tuple[Split, AreaState], Graph]:
        known = self.parallel().kernels.items()
        return {(kernel.split, kernel.area): node.body for node, kernel in known if node.body}

    @cached_property
    @collector_paused()
    def _finished(self) -> tuple[FinishedGraph, ...]:
        by_node = {kernel.node: kernel for kernel in self.kernels}
        graphs = zip(self._graphs, self.final_graphs, strict=True)
        return tuple(each.finish(graph, by_node, is_outline=self.model.is_outline) for each, graph in graphs)

    def __repr__(self) -> str:
        return f"<Fusion of {self.model.name}: {len(self.splits)} clusters, {self.fidelity}>"


@collector_paused()
def fuse(
    model: Model, settings: Settings, custom: Sequence[CustomPattern] = (), progress: Progress = silent
) -> Fusion:
    if not isinstance(custom, Sequence) or not all(isinstance(each, CustomPattern) for each in custom):
        raise ExplorerError("Give your patterns as a list: patterns=[fx.Pattern(...)].")
    progress("Forming clusters", None)
    prepared = form_clusters(model, settings)
    graphs = tuple(split_clusters(each, model, settings, custom, progress) for each in prepared)
    splits = tuple(split for each in graphs for split in each.splits)
    real_run = Reconciler(model, settings, splits, all(each.exact for each in prepared), bool(custom))
    return Fusion(model, settings, tuple(custom), prepared, real_run, graphs)
