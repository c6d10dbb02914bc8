"""The GPU splitter's patterns around a reduction."""

from itertools import islice
from math import prod

from explorer.fusion.reason import Reason
from explorer.fusion.split import common_patterns as common
from explorer.fusion.split.area import Area
from explorer.fusion.split.area_graph import AreaGraph
from explorer.fusion.split.gpu import reasons
from explorer.fusion.split.gpu.area import dominant_node, holds, on_gpu
from explorer.fusion.split.gpu.nodes import Node
from explorer.fusion.split.gpu.patterns import needs_relation
from explorer.fusion.split.op_classes import BROADCAST, ELEMWISE, LIGHT, REDUCE
from explorer.fusion.split.pattern import Pattern, needs_at_most, needs_class
from explorer.fusion.split.reasons import BroadcastEdge
from explorer.graph import Shape

DEFAULT_DEPTH = 20
ATOMIC_ROW = 1024
"""From this many elements, a reduction over the last axis is done with atomic adds as well."""
RISKY_SIZE = 10
LARGE_INPUT = 12 * 1024
STITCH_PREFIX = 8 * 1024
STITCH_BUFFER = 1024 * 1024


def atomic_add(area: Area) -> reasons.AtomicAdd | None:
    """Returns the reason if this REDUCE area will add up its result with atomic adds, or else None."""
    if any("Reduce" in node.type for node in islice(on_gpu(area).nodes, 1, None)):
        return None
    shape, axes = dominant_node(area).operand.shape, dominant_node(area).reduced_axes
    if not dominant_node(area).inputs or len(shape) - 1 not in axes:
        return reasons.AtomicAdd(None, ATOMIC_ROW)
    reduced = prod(shape[axis] for axis in axes)
    return reasons.AtomicAdd(reduced, ATOMIC_ROW) if reduced >= ATOMIC_ROW else None


def needs_axes_of(area: Area, other: Area) -> Reason | None:
    mine, theirs = dominant_node(area).reduced_axes, dominant_node(other).reduced_axes
    return None if mine == theirs else reasons.AxesDiffer(mine, other.id, theirs)


class ReduceForward(common.ReduceForward):
    takes = "at most ELEMWISE, not broadcast"

    def __init__(self, search: common.Search, bound: int) -> None:
        super().__init__(search, bound)
        self.name = f"reduce_{search}"

    def refuse_producer(self, area: Area, producer: Area) -> Reason | None:
        return (
            needs_at_most(producer, ELEMWISE)
            or (BroadcastEdge() if area.producers[producer] is BROADCAST else None)
            or (reasons.OverReduceDepth(producer.size, self.bound) if producer.size > self.bound else None)
            or _precision_risk(area, producer)
        )


def _precision_risk(area: Area, producer: Area) -> Reason | None:
    is_risky = (
        producer.is_output and producer.size >= RISKY_SIZE and dominant_node(area).operand.dtype == "float16"
    )
    return reasons.PrecisionRisk(producer.size, RISKY_SIZE) if is_risky and atomic_add(area) else None


class ReduceOutput(Pattern):
    name = "reduce_output"
    summary = "A small reduction moves into the light areas that read its result."
    grounds = "light, and no circle"
    direction = "backward"

    def refuse_area(self, area: Area, areas: AreaGraph) -> Reason | None:
        return needs_class(area, REDUCE) or atomic_add(area) or _too_large(area) or _side_branch(area)

    def refuse(self, area: Area, neighbour: Area, areas: AreaGraph) -> Reason | None:
        return (
            needs_at_most(neighbour, LIGHT)
            or needs_relation(area, neighbour, BROADCAST)
            or areas.circle(area, neighbour)
        )


def _too_large(area: Area) -> Reason | None:
    node = dominant_node(area)
    if node.elements == 1 and node.inputs and node.operand.elements > LARGE_INPUT:
        return reasons.LargeFullReduction(node.operand.elements, LARGE_INPUT)
    return None


def _side_branch(area: Area) -> Reason | None:
    """Refuses an area with fewer paths back from its reduction than ops. Counting stops at that size."""
    paths, pending = 1, [dominant_node(area)]
    while pending and paths < area.size:
        inside = [
            source for source in pending.pop().inputs if isinstance(source, Node) and holds(area, source)
        ]
        paths += len(inside)
        pending += inside
    return reasons.SideBranch(paths, area.size) if paths < area.size else None


class ReduceStitch(Pattern):
    name = "reduce_stitch"
    summary = "A large reduction is stitched to its users through shared memory, whatever the size limit."
    grounds = "BROADCAST or a like reduction, with a large tensor to share, equal leading axes and no circle"
    direction = "backward"

    def refuse_area(self, area: Area, areas: AreaGraph) -> Reason | None:
        if refusal := needs_class(area, REDUCE):
            return refusal
        if dominant_node(area).elements == 1:
            return reasons.FullReduction()
        elements = dominant_node(area).operand.elements
        return reasons.SmallReduction(elements, LARGE_INPUT) if elements < LARGE_INPUT else None

    def refuse(self, area: Area, neighbour: Area, areas: AreaGraph) -> Reason | None:
        return (
            needs_class(neighbour, BROADCAST, REDUCE)
            or needs_relation(area, neighbour, BROADCAST)
            or (needs_axes_of(neighbour, area) if neighbour.op_class is REDUCE else None)
            or _bad_seam(area, neighbour)
            or areas.circle(area, neighbour)
        )


def _bad_seam(area: Area, user: Area) -> Reason | None:
    nodes = on_gpu(user).nodes
    if (count := sum(node.type.startswith("Reduce") for node in nodes)) > 1:
        return reasons.SeveralReductions(count)
    read = dict.fromkeys(source for node in nodes for source in node.inputs)
    passed = [source for source in read if isinstance(source, Node) and holds(area, source)]
    if (largest := max((node.elements for node in passed), default=0)) < STITCH_BUFFER:
        return reasons.SmallSeam(largest, STITCH_BUFFER)
    wanted = _stitch_prefix(passed[0].shape)
    for node in (*passed, *(node for node in nodes if node not in read)):
        prefix = _stitch_prefix(node.shape)
        if prefix is None:
            return reasons.NoStitchPrefix(node.name, node.elements, STITCH_PREFIX)
        if wanted and prefix != wanted:
            return reasons.StitchPrefixDiffers(node.name, prefix, wanted)
    return None


def _stitch_prefix(shape: Shape) -> Shape | None:
    prefixes = (shape[:rank] for rank in range(1, len(shape) + 1))
    return next((prefix for prefix in prefixes if prod(prefix) >= STITCH_PREFIX), None)
