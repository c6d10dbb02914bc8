"""The GPU splitter: its patterns and recompute in turns, until nothing is copied; then Reshapes move out."""

from collections.abc import Sequence
from dataclasses import replace

from explorer.fusion.settings import Settings
from explorer.fusion.split.area_graph import broadcast_edges_of, states_of
from explorer.fusion.split.common_patterns import Reshape
from explorer.fusion.split.custom import CustomPattern, with_custom
from explorer.fusion.split.gpu import horizontal, indexing, patterns, reductions
from explorer.fusion.split.gpu.area_graph import GpuAreaGraph
from explorer.fusion.split.gpu.horizontal import SiblingLoop, SiblingPattern
from explorer.fusion.split.gpu.loop import PatternLoop
from explorer.fusion.split.gpu.output_reshapes import OUTPUT_RESHAPE, move_reshapes_out
from explorer.fusion.split.gpu.reasons import FlagOff
from explorer.fusion.split.gpu.recompute import RECOMPUTE, recompute
from explorer.fusion.split.pattern import Pattern
from explorer.fusion.split.reasons import PatternDisabled
from explorer.fusion.split.trace import Split
from explorer.graph import ExplorerError, Graph
from explorer.graph.collector import collector_paused

_SWITCHES = {
    "reduce_stitch": "enable_stitch_fusion",
    "horizontal_broadcast": "enable_horizontal_fusion",
    "horizontal_reduce": "enable_horizontal_fusion",
    "horizontal_opaque": "enable_horizontal_fusion",
    RECOMPUTE.name: "enable_recompute_fusion",
}
_JUDGES_OF_COPIES = (
    Reshape,
    patterns.ElemwiseForward,
    patterns.BroadcastForward,
    reductions.ReduceForward,
    patterns.BroadcastBackward,
    reductions.ReduceOutput,
    indexing.Transpose,
)


@collector_paused()
def split_on_gpu(name: str, graph: Graph, settings: Settings, custom: Sequence[CustomPattern] = ()) -> Split:
    listed = with_custom(gpu_patterns(settings), custom)
    for pattern in custom:
        if pattern.name in (RECOMPUTE.name, OUTPUT_RESHAPE.name):
            raise ExplorerError(f"There is already a pattern named {pattern.name!r}.")
    areas = GpuAreaGraph(graph, settings.limit)
    start, broadcast_edges = states_of(areas.areas), broadcast_edges_of(areas.areas)
    loops = [
        SiblingLoop(pattern, areas) if isinstance(pattern, SiblingPattern) else PatternLoop(pattern, areas)
        for pattern in listed
        if not _why_disabled(pattern.name, settings)
    ]
    judges = [pattern for pattern in listed if isinstance(pattern, _JUDGES_OF_COPIES)]
    copying = replace(RECOMPUTE, disabled=_why_disabled(RECOMPUTE.name, settings))
    while True:
        for loop in loops:
            loop.run()
        if copying.disabled or not recompute(areas, judges):
            break
    result = move_reshapes_out(areas)
    infos = [pattern.info(_why_disabled(pattern.name, settings)) for pattern in listed]
    return Split(
        name, graph, (*infos, copying, OUTPUT_RESHAPE), start, broadcast_edges, tuple(areas.steps), result
    )


def gpu_patterns(settings: Settings) -> list[Pattern]:
    depth = settings["reduce_fuse_depth"] if settings["reduce_fuse_depth"] >= 0 else reductions.DEFAULT_DEPTH
    return [
        Reshape(),
        patterns.Assign(),
        patterns.ElemwiseForward("depth"),
        patterns.ElemwiseForward("width"),
        indexing.Scatter(),
        indexing.LinkCsr(),
        patterns.BroadcastForward("depth"),
        patterns.BroadcastForward("width"),
        reductions.ReduceForward("depth", depth),
        reductions.ReduceForward("width", depth),
        patterns.BroadcastBackward("depth"),
        patterns.BroadcastBackward("width"),
        indexing.PrivateProducers("strided_slice", "StridedSlice"),
        indexing.PrivateProducers("onehot_fwd", "OneHot"),
        indexing.OneHotOutput(),
        indexing.GatherScatter(),
        indexing.GatherReduce(),
        reductions.ReduceOutput(),
        reductions.ReduceStitch(),
        indexing.Transpose(),
        indexing.InjectiveOutput(),
        patterns.IsolateReshape(),
        horizontal.HorizontalBroadcast(),
        horizontal.HorizontalReduce(),
        horizontal.HorizontalOpaque(),
        patterns.ElemAny(),
    ]


def _why_disabled(pattern: str, settings: Settings) -> PatternDisabled | None:
    flag = _SWITCHES.get(pattern)
    return FlagOff(pattern, flag) if flag and not settings[flag] else None
