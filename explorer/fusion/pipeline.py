"""A whole run: the stages before the splitter, then the splitter on every cluster."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from explorer.fusion.kernel import Kernel, assemble, kernels_of
from explorer.fusion.prepare import Prepared, prepare
from explorer.fusion.settings import Settings
from explorer.fusion.split.cpp.engine import split_on_cpp_model
from explorer.fusion.split.custom import CustomPattern
from explorer.fusion.split.gpu.engine import split_on_gpu
from explorer.fusion.split.trace import Split
from explorer.graph import ExplorerError, Graph, Model, Op
from explorer.graph.collector import collector_paused
from explorer.graph.progress import Progress, silent


@dataclass(frozen=True, eq=False, repr=False)
class Fusion:
    """Everything that one run decided. It never changes."""

    model: Model
    settings: Settings
    custom: tuple[CustomPattern, ...]
    prepared: tuple[Prepared, ...]
    splits: tuple[Split, ...]
    """One for each cluster of each prepared graph, in order."""

    @property
    def fidelity(self) -> str:
        """`exact` from the splitter's real input; `predicted` if we expanded and clustered it ourselves."""
        return "exact" if all(graph.exact for graph in self.prepared) else "predicted"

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

    def __repr__(self) -> str:
        return f"<Fusion of {self.model.name}: {len(self.splits)} clusters, {self.fidelity}>"


@collector_paused()
def fuse(
    model: Model, settings: Settings, custom: Sequence[CustomPattern] = (), progress: Progress = silent
) -> Fusion:
    if not isinstance(custom, Sequence) or not all(isinstance(each, CustomPattern) for each in custom):
        raise ExplorerError("Give your patterns as a list: patterns=[fx.Pattern(...)].")
    progress("Forming clusters", None)
    prepared = prepare(model, settings)
    clusters = list(clusters_of(prepared))
    splits = []
    for done, node in enumerate(clusters):
        progress("Splitting clusters", done / len(clusters))
        splits.append(split_cluster(node, settings, custom))
    return Fusion(model, settings, tuple(custom), prepared, tuple(splits))


def clusters_of(prepared: Sequence[Prepared]) -> Iterator[Op]:
    return (node for each in prepared for node in each.graph.fused_nodes)


def split_cluster(node: Op, settings: Settings, custom: Sequence[CustomPattern] = ()) -> Split:
    assert node.body is not None
    if settings.target.name == "gpu":
        return split_on_gpu(node.name, node.body, settings, custom)
    return split_on_cpp_model(node.name, node.body, settings, custom)
