"""Adds the clusters of stage 6 to the splitter's input, and holds their kernels against the compiler's."""

from collections import defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from explorer.fusion.compilation import Compilation, Namer
from explorer.fusion.kernel import Kernel
from explorer.fusion.passes import ScheduledPass, around_splitter, run_passes
from explorer.fusion.prepare import Prepared
from explorer.fusion.settings import Settings
from explorer.fusion.stages import EARLY, LATE, marked, stage_of
from explorer.graph import Model


def late_passes(settings: Settings) -> list[ScheduledPass]:
    return [each for each in around_splitter(settings)[2] if each.definition.phase == "cluster"]


def with_late_clusters(graphs: Sequence[Prepared], model: Model, settings: Settings) -> tuple[Prepared, ...]:
    if not (passes := late_passes(settings)) or model.is_outline:
        return tuple(graphs)
    namer = Namer(node.name for each in graphs for node in each.graph.fused_nodes)
    completed = []
    for each in graphs:
        compilation = Compilation(each.graph, settings, namer)
        runs = run_passes(passes, compilation)
        graph = compilation.graph
        is_before_stage_6 = graph is not each.graph or not each.exact
        if is_before_stage_6 and settings.target.name == "gpu-dynamic":
            ops = (marked(op, EARLY) if op.body and not stage_of(op.body) else op for op in graph.ops)
            graph = replace(graph, ops=tuple(ops))
        completed.append(replace(each, graph=graph, passes=each.passes + runs) if is_before_stage_6 else each)
    return tuple(completed)


def late_names(model: Model, kernels: Iterable[Kernel]) -> Mapping[Kernel, str | None]:
    """Each kernel of stage 6, with the name of a like one that the compiler added, if any is left."""
    added: dict[str, deque[str]] = defaultdict(deque)
    for name in (name for each in model.graphs if each.result for name in each.result.added):
        added[name.rpartition("GraphKernel_")[2].rpartition("-op")[0]].append(name)
    late = (kernel for kernel in kernels if stage_of(kernel.body) == LATE)
    return {kernel: added[kernel.label].popleft() if added[kernel.label] else None for kernel in late}
