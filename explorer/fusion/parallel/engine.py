"""Parallel fusion on the kernels of a whole run."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from explorer.fusion.kernel import Kernel
from explorer.fusion.ordering import execution_order
from explorer.fusion.parallel.analysis_graph import AnalysisGraph, analyse
from explorer.fusion.parallel.branches import Found, branch_groups, level_groups
from explorer.fusion.parallel.cost import cost_model
from explorer.fusion.parallel.cycles import cycles
from explorer.fusion.parallel.reasons import DynamicShape, HoldsMatMul, InNoGroup, NoPartnerLeft, Stitched
from explorer.fusion.parallel.record import Group, ParallelFusion
from explorer.fusion.parallel.search import Search, Window
from explorer.fusion.parallel.switch import why_off
from explorer.fusion.pipeline import Fusion
from explorer.fusion.reason import Reason
from explorer.fusion.settings import Settings
from explorer.graph import ExplorerError, Graph, Op
from explorer.graph.collector import collector_paused
from explorer.graph.errors import is_whole

PIPELINE_MAX_NUM_FOR_FUSE = 7
_MATMULS = frozenset({"MatMul", "BatchMatMul", "GroupedMatmul"})


@collector_paused()
def parallel_fusion(
    fusion: Fusion, max_num_for_fuse: int = PIPELINE_MAX_NUM_FOR_FUSE, *, anyway: bool = False
) -> ParallelFusion:
    """With `anyway`, the pass runs even where MindSpore's would not; on CPU it uses the GPU's cost model."""
    if not is_whole(max_num_for_fuse) or max_num_for_fuse < 1:
        raise ExplorerError(
            f"max_num_for_fuse must be a whole number of at least 1, not {max_num_for_fuse!r}."
        )
    settings, off = fusion.settings, why_off(fusion.settings)
    runs = anyway or off is None
    model = cost_model(settings.target.process)
    kernels = {kernel.node: kernel for kernel in fusion.kernels}
    barred = {node: _why_barred(kernel, settings) if runs else off for node, kernel in kernels.items()}
    loads = {
        node: model.load(_as_listed(kernels[node].body)) for node, reason in barred.items() if reason is None
    }
    search = Search(loads, model, int(max_num_for_fuse))
    graphs = tuple(map(analyse, fusion.final_graphs)) if runs else ()
    groups: list[Group] = []
    defects: dict[Window, Reason] = {}
    for number, graph in enumerate(graphs):
        found = _groups(number, graph, search, by_level=settings["parallel_ops_level"] > 0)
        groups += found
        defects |= cycles(fusion.final_graphs[number], list(_packed(found)))
    return ParallelFusion(
        off=off,
        max_num_for_fuse=search.max_num_for_fuse,
        cost_model=model.name,
        kernels=kernels,
        graphs=graphs,
        loads=loads,
        groups=tuple(groups),
        packed=tuple(_packed(groups)),
        left_out=_left_out(barred, groups),
        defects=defects,
    )


def _as_listed(body: Graph) -> Graph:
    """The cost model reads a kernel's JSON, and the order of the ops there counts."""
    return replace(body, ops=tuple(execution_order(body)))


def _why_barred(kernel: Kernel, settings: Settings) -> Reason | None:
    ops, device = kernel.body.ops, settings.target.device
    has_ascend_filter = device == "Ascend" and not settings.release.packs_any_ascend_kernel
    # Elsewhere, kernels with unknown dimensions are only formed after this pass.
    if (has_ascend_filter or device != "Ascend") and any(
        tensor.is_dynamic for tensor in (*kernel.node.inputs, *kernel.node.outputs)
    ):
        return DynamicShape(device)
    if has_ascend_filter and (matmul := next((op for op in ops if op.type in _MATMULS), None)):
        return HoldsMatMul(matmul.type)
    return Stitched() if kernel.is_stitched else None


def _groups(number: int, graph: AnalysisGraph, search: Search, *, by_level: bool) -> list[Group]:
    def searched(found: Iterable[Found]) -> list[Group]:
        return [Group(number, *each, tuple(search.rounds(each.branches))) for each in found]

    groups = searched(branch_groups(graph, search.loads))
    if by_level:
        taken = {op for window in _packed(groups) for op in window.members}
        groups += searched(level_groups(graph, {op for op in graph.users if op in search.loads} - taken))
    return groups


def _packed(groups: Iterable[Group]) -> Iterator[Window]:
    return (
        window for group in groups for each in group.rounds for window in each.windows if window.is_packed
    )


def _left_out(barred: Mapping[Op, Reason | None], groups: Iterable[Group]) -> dict[Op, Reason]:
    """A kernel's reason is the last thing that stood in its way."""
    reasons = {node: reason or InNoGroup() for node, reason in barred.items()}
    for group in groups:
        reasons.update((op, NoPartnerLeft()) for branch in group.branches for op in branch)
        for window in (window for each in group.rounds for window in (*each.windows, *each.dropped)):
            if window.refused:
                reasons[window.members[0]] = reasons[window.refused] = window.stop
            if window.is_packed:
                for op in window.members:
                    del reasons[op]
    return reasons
