"""Takes the graphs of a model through a release's passes: it forms clusters, splits them, and finishes.

The runner pauses twice. The clusters are kept, as many settings share them. The passes after the splitter
wait until they are asked for, as most questions need only the kernels.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import cast

from explorer.fusion.compilation import Compilation, Namer
from explorer.fusion.graph_kernel_splitter import Splits
from explorer.fusion.kernel import Kernel
from explorer.fusion.parallel.parallel_fusion import PIPELINE_MAX_NUM_FOR_FUSE, parallel_fusion
from explorer.fusion.parallel.record import ParallelFusion
from explorer.fusion.passes import PassRun, passes_to_run, run_passes
from explorer.fusion.prepare import Prepared, prepare
from explorer.fusion.reuse import LATER_FLAGS, known_splits
from explorer.fusion.settings import Settings
from explorer.fusion.split.custom import CustomPattern
from explorer.fusion.split.trace import Split
from explorer.fusion.stages import EARLY, marked, stage_of
from explorer.graph import Graph, Model, Op, Tensor
from explorer.graph.progress import Progress

_KEPT_CLUSTERINGS = 3


def form_clusters(model: Model, settings: Settings) -> tuple[Prepared, ...]:
    """Returns each graph as it enters the splitter. Runs that differ only in later flags share the result."""
    flags = tuple((name, value) for name, value in settings.values.items() if name not in LATER_FLAGS)
    key = settings.target, settings.release, flags
    return model.memo("prepared", key, lambda: tuple(_with_late_clusters(model, settings)), _KEPT_CLUSTERINGS)


def _with_late_clusters(model: Model, settings: Settings) -> Iterator[Prepared]:
    """Adds the clusters of stage 6, so that one graph holds all clusters and one splitter pass cuts them."""
    graphs, late = prepare(model, settings), passes_to_run(settings).late
    if not late or model.is_outline:
        yield from graphs
        return
    namer = Namer(node.name for each in graphs for node in each.graph.fused_nodes)
    for each in graphs:
        compilation = Compilation(each.graph, settings, namer)
        runs, graph = run_passes(late, compilation), compilation.graph
        is_before_stage_6 = graph is not each.graph or not each.exact
        if is_before_stage_6 and settings.target.name == "gpu-dynamic":
            ops = (marked(op, EARLY) if op.body and not stage_of(op.body) else op for op in graph.ops)
            graph = replace(graph, ops=tuple(ops))
        yield replace(each, graph=graph, passes=each.passes + runs) if is_before_stage_6 else each


@dataclass(frozen=True)
class SplitGraph:
    """One graph whose clusters have been split."""

    prepared: Prepared
    settings: Settings
    splitter: PassRun

    @property
    def splits(self) -> tuple[Split, ...]:
        return cast("Splits", self.splitter.record).splits

    def finish(self, graph: Graph, kernels: Mapping[Op, Kernel], *, is_outline: bool) -> FinishedGraph:
        """Runs the passes after the splitter on `graph`, in which kernels have replaced the clusters."""
        compilation = Compilation(
            replace(graph, outputs=(*graph.outputs, *_dead_ends(self.prepared.graph))),
            self.settings,
            kernels={node.name: kernels[node] for node in graph.fused_nodes},
            max_num_for_fuse=PIPELINE_MAX_NUM_FOR_FUSE,
        )
        later = run_passes(() if is_outline else passes_to_run(self.settings).after, compilation)
        runs = sorted((*self.prepared.passes, self.splitter, *later), key=lambda run: run.scheduled.position)
        return FinishedGraph(compilation, tuple(runs))


def split_clusters(
    prepared: Prepared, model: Model, settings: Settings, custom: Sequence[CustomPattern], progress: Progress
) -> SplitGraph:
    known = known_splits(model)
    compilation = Compilation(prepared.graph, settings, custom=custom, progress=progress, known_splits=known)
    return SplitGraph(prepared, settings, *run_passes([passes_to_run(settings).splitter], compilation))


@dataclass(frozen=True)
class FinishedGraph:
    """One graph after the last pass."""

    compilation: Compilation
    """Parallel fusion only records its packs, so this graph still has a node for each kernel."""
    passes: tuple[PassRun, ...]
    """The record of each pass, in the release's order."""

    def parallel(self, max_num_for_fuse: int) -> ParallelFusion:
        """Returns the record of parallel fusion, and runs the pass again if the bound is another."""
        for _, record in self.passes:
            if isinstance(record, ParallelFusion) and record.max_num_for_fuse == max_num_for_fuse:
                return record
        return parallel_fusion(replace(self.compilation, max_num_for_fuse=max_num_for_fuse))


def _dead_ends(graph: Graph) -> Iterator[Tensor]:
    """Yields the results that nothing reads. A graph read from fragments has some, and passes drop those."""
    read = {tensor for op in graph.ops for tensor in op.inputs}.union(graph.outputs)
    ends = (op for op in graph.ops if read.isdisjoint(op.outputs) and op.type != "TupleGetItem")
    return (tensor for op in ends for tensor in op.outputs)
