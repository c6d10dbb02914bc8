"""Parallel fusion: the pass."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from explorer.fusion.compilation import Compilation
from explorer.fusion.editing import execution_order
from explorer.fusion.kernel import Kernel
from explorer.fusion.parallel.analysis_graph import AnalysisGraph, analyse
from explorer.fusion.parallel.branches import Found, branch_groups, level_groups
from explorer.fusion.parallel.cost import cost_model
from explorer.fusion.parallel.cycles import cycles
from explorer.fusion.parallel.reasons import (
    DynamicShape,
    FormedLater,
    HoldsMatMul,
    InNoGroup,
    NoPartnerLeft,
    NotEnabled,
    NotOnDevice,
    Stitched,
    SwitchedOff,
)
from explorer.fusion.parallel.record import Group, ParallelFusion
from explorer.fusion.parallel.search import Search, Window
from explorer.fusion.passes import Pass, schedule
from explorer.fusion.reason import Reason
from explorer.fusion.settings import Settings
from explorer.fusion.stages import LATE, stage_of
from explorer.graph import Graph, Op

PIPELINE_MAX_NUM_FOR_FUSE = 7
_NAME = "combine.parallel_fusion"
_MATMULS = frozenset({"MatMul", "BatchMatMul", "GroupedMatmul"})


def parallel_fusion(compilation: Compilation) -> ParallelFusion:
    """Packs kernels that do not depend on each other into one launch."""
    settings = compilation.settings
    kernels = {node: compilation.kernels[node.name] for node in compilation.graph.fused_nodes}
    model = cost_model(settings.target.process)
    if off := why_off(settings):
        return ParallelFusion(
            off, compilation.max_num_for_fuse, model.name, kernels, dict.fromkeys(kernels, off)
        )
    barred = {node: _why_barred(kernel, settings) for node, kernel in kernels.items()}
    loads = {node: model.load(_as_listed(node.body)) for node in kernels if node.body and not barred[node]}
    search, graph = Search(loads, model, compilation.max_num_for_fuse), analyse(compilation.graph)
    groups = _groups(graph, search, by_level=settings["parallel_ops_level"] > 0)
    packed = tuple(_packed(groups))
    return ParallelFusion(
        None,
        search.max_num_for_fuse,
        model.name,
        kernels,
        _left_out(barred, groups),
        (graph,),
        loads,
        tuple(groups),
        packed,
        cycles(compilation.graph, packed),
    )


PASS = Pass(parallel_fusion, "parallel", only_on=("GPU", "Ascend"), flag="enable_parallel_fusion")


def why_off(settings: Settings) -> Reason | None:
    is_on = any(each.is_on for each in schedule(settings) if each.name == _NAME)
    if settings.target.device not in PASS.only_on:
        return NotOnDevice(settings.target.device, is_forced=is_on)
    if is_on:
        return None
    if settings["opt_level"] == 0:
        return SwitchedOff("opt_level")
    return SwitchedOff("disable_pass") if PASS.runs_by_default(settings) else NotEnabled()


def _as_listed(body: Graph) -> Graph:
    """Returns the body with its ops in the order of the kernel's JSON, which the cost model reads."""
    return replace(body, ops=tuple(execution_order(body)))


def _why_barred(kernel: Kernel, settings: Settings) -> Reason | None:
    ops, device = kernel.body.ops, settings.target.device
    on_ascend, release = device == "Ascend", settings.release
    if stage_of(kernel.body) == LATE:
        return FormedLater()
    if (release["packs_no_dynamic_shape"] or not on_ascend) and any(
        tensor.is_dynamic for tensor in (*kernel.node.inputs, *kernel.node.outputs)
    ):
        return DynamicShape(device)
    if (
        on_ascend
        and release["packs_no_matmul"]
        and (matmul := next((o for o in ops if o.type in _MATMULS), None))
    ):
        return HoldsMatMul(matmul.type)
    return Stitched() if kernel.is_stitched else None


def _groups(graph: AnalysisGraph, search: Search, *, by_level: bool) -> list[Group]:
    def searched(found: Iterable[Found]) -> list[Group]:
        return [Group(*each, tuple(search.rounds(each.branches))) for each in found]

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
    """Returns, for each kernel that is in no pack, the last reason that kept it out."""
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
