"""Takes a graph of kernels through the passes that follow the splitter."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from explorer.fusion.compilation import Compilation
from explorer.fusion.kernel import Kernel
from explorer.fusion.parallel.parallel_fusion import PIPELINE_MAX_NUM_FOR_FUSE, parallel_fusion
from explorer.fusion.parallel.record import ParallelFusion
from explorer.fusion.passes import PassRun, ScheduledPass, run_passes
from explorer.fusion.settings import Settings
from explorer.graph import Graph, Op, Tensor


@dataclass(frozen=True)
class AfterSplit:
    compilation: Compilation
    """As the last pass left it. Parallel fusion only records its packs, and leaves the graph as it is."""
    runs: tuple[PassRun, ...]

    @classmethod
    def of(
        cls,
        graph: Graph,
        clustered: Graph,
        kernels: Mapping[Op, Kernel],
        settings: Settings,
        passes: Sequence[ScheduledPass],
    ) -> AfterSplit:
        compilation = Compilation(
            replace(graph, outputs=(*graph.outputs, *_dead_ends(clustered))),
            settings,
            kernels={node.name: kernels[node] for node in graph.fused_nodes},
            max_num_for_fuse=PIPELINE_MAX_NUM_FOR_FUSE,
        )
        return cls(compilation, run_passes(passes, compilation))

    def parallel(self, max_num_for_fuse: int) -> ParallelFusion:
        for _, record in self.runs:
            if isinstance(record, ParallelFusion) and record.max_num_for_fuse == max_num_for_fuse:
                return record
        return parallel_fusion(replace(self.compilation, max_num_for_fuse=max_num_for_fuse))


def _dead_ends(graph: Graph) -> Iterator[Tensor]:
    """A pass keeps only what the outputs need, but a graph that was pieced together may hold more."""
    read = {tensor for op in graph.ops for tensor in op.inputs}.union(graph.outputs)
    ends = (op for op in graph.ops if read.isdisjoint(op.outputs) and op.type != "TupleGetItem")
    return (tensor for op in ends for tensor in op.outputs)
