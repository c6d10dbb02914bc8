"""The GPU splitter's patterns around slices, transposes, gathers and scatters."""

from collections.abc import Mapping

from explorer.fusion.reason import Reason
from explorer.fusion.split.area import Area
from explorer.fusion.split.area_graph import AreaGraph
from explorer.fusion.split.gpu import reasons
from explorer.fusion.split.gpu.area import area_of, dominant_node, holds, on_gpu
from explorer.fusion.split.gpu.nodes import Node, whole_numbers
from explorer.fusion.split.op_classes import LIGHT
from explorer.fusion.split.pattern import (
    Pattern,
    needs_alone,
    needs_at_most,
    needs_dominant,
    needs_one_user,
    needs_size,
    only,
)
from explorer.fusion.split.reasons import IsOutput
from explorer.fusion.split.trace import Verdict

TRANSPOSE_BOUND = 6
_GATHERS = ("Gather", "GatherNd", "CSRGather")
_SCATTERS = ("TensorScatterAdd", "UnsortedSegmentSum")
_INJECTIVE_OPS = ("Transpose", "StridedSlice")


class _FirstNeighbour(Pattern):
    def judge(self, area: Area, areas: AreaGraph) -> list[Verdict]:
        verdicts = super().judge(area, areas)
        return only(next((verdict for verdict in verdicts if verdict.refusal is None), None), verdicts)


class _OperandPattern(_FirstNeighbour):
    """Takes a light area that feeds certain operands of the dominant op, or a like op on its input."""

    operands: Mapping[str, slice]
    twins: tuple[str, ...]

    def is_twin(self, area: Area, producer: Area) -> bool:
        mine, theirs = dominant_node(area), dominant_node(producer)
        return (
            mine.type == theirs.type
            and mine.type in self.twins
            and not set(mine.inputs).isdisjoint(theirs.inputs)
        )

    def refuse_operand(self, area: Area, producer: Area) -> Reason | None:
        node = dominant_node(area)
        slots = range(len(node.inputs))[self.operands[node.type]]
        makes_one = any(holds(producer, node.inputs[slot]) for slot in slots)
        return needs_at_most(producer, LIGHT) or (
            None if makes_one else reasons.WrongOperand(node.type, tuple(slots))
        )


class Scatter(_OperandPattern):
    name = "broadcast_tot"
    summary = "A lone TensorScatterAdd or UnsortedSegmentSum takes an area that makes its indices or updates."
    grounds = "light and making its indices or updates, or the same op on a shared input; no circle"
    operands = {"TensorScatterAdd": slice(1, None), "UnsortedSegmentSum": slice(0, 2)}  # noqa: RUF012
    twins = _SCATTERS

    def refuse_area(self, area: Area, areas: AreaGraph) -> Reason | None:
        return needs_dominant(area, *_SCATTERS) or needs_alone(area)

    def refuse(self, area: Area, neighbour: Area, areas: AreaGraph) -> Reason | None:
        refusal = None if self.is_twin(area, neighbour) else self.refuse_operand(area, neighbour)
        return refusal or areas.circle(neighbour, area)


class LinkCsr(_OperandPattern):
    name = "link_csr"
    summary = "A CSRReduceSum or CSRGather takes the areas that make its data, one at a time."
    grounds = "light and making its data, or a CSRGather on a shared input"
    operands = {"CSRReduceSum": slice(1, 3), "CSRGather": slice(2, 3)}  # noqa: RUF012
    twins = ("CSRGather",)

    def refuse_area(self, area: Area, areas: AreaGraph) -> Reason | None:
        return needs_dominant(area, *self.operands)

    def refuse(self, area: Area, neighbour: Area, areas: AreaGraph) -> Reason | None:
        if self.is_twin(area, neighbour):
            return None
        # MindSpore tests for a circle the wrong way round, so it finds only those that are there already.
        return self.refuse_operand(area, neighbour) or areas.circle(area, neighbour)


class PrivateProducers(Pattern):
    grounds = "light, read by nothing else and no output"

    def __init__(self, name: str, op_type: str) -> None:
        self.name, self._op_type = name, op_type
        self.summary = f"A {op_type} takes the light areas that work for it alone."

    def refuse_area(self, area: Area, areas: AreaGraph) -> Reason | None:
        return needs_dominant(area, self._op_type)

    def refuse(self, area: Area, neighbour: Area, areas: AreaGraph) -> Reason | None:
        return (
            needs_at_most(neighbour, LIGHT)
            or needs_one_user(neighbour)
            or (IsOutput() if neighbour.is_output else None)
        )


class OneHotOutput(Pattern):
    name = "onehot_bwd"
    summary = "A OneHot moves into the light areas that read it."
    grounds = "light, and no circle"
    direction = "backward"

    def refuse_area(self, area: Area, areas: AreaGraph) -> Reason | None:
        return needs_dominant(area, "OneHot")

    def refuse(self, area: Area, neighbour: Area, areas: AreaGraph) -> Reason | None:
        return needs_at_most(neighbour, LIGHT) or areas.circle(area, neighbour)


class GatherScatter(_FirstNeighbour):
    name = "gather_scatter"
    summary = "A gather moves into a user in which its result keeps its shape, up to a closing scatter."
    grounds = "the first user in which the gathered shape is kept, with no circle"
    direction = "backward"
    ends: tuple[str, ...] = _SCATTERS

    def refuse_area(self, area: Area, areas: AreaGraph) -> Reason | None:
        return needs_dominant(area, *_GATHERS)

    def refuse(self, area: Area, neighbour: Area, areas: AreaGraph) -> Reason | None:
        for node in on_gpu(area).nodes:
            if node.type in _GATHERS and (refusal := self._refuse_path(node, (area, neighbour))):
                return refusal
        return areas.circle(area, neighbour)

    def _refuse_path(self, gather: Node, pair: tuple[Area, Area]) -> Reason | None:
        queue, seen = [gather], {gather}
        for node in queue:
            readers = [reader for reader in node.readers if area_of(reader) in pair]
            if node.type in self.ends and not readers:
                if node.type == "ReduceSum" and (axes := _gathered_axes_reduced(gather, node)):
                    return reasons.ReducesGatherAxis(node.name, gather.name, axes[0])
            elif node.type in _GATHERS and node is not gather:
                return reasons.SecondGather(node.name, gather.name)
            elif node.shape != gather.shape:
                return reasons.GatherShapeLost(node.name, node.shape, gather.shape)
            queue += [reader for reader in dict.fromkeys(readers) if reader not in seen]
            seen.update(readers)
        return None


def _gathered_axes_reduced(gather: Node, reduction: Node) -> list[int]:
    gathered = whole_numbers(gather.op.attrs.get("axis"))
    if gathered is None:
        gathered = tuple(range(len(gather.inputs[1].shape) if len(gather.inputs) > 1 else 1))
    return [
        axis for axis in reduction.reduced_axes if axis in gathered and reduction.operand.shape[axis] != 1
    ]


class GatherReduce(GatherScatter):
    name = "gather_reduce"
    summary = "A gather moves into a user in which its result keeps its shape, up to a sum over other axes."
    ends = ("ReduceSum", "CSRReduceSum")

    def refuse_area(self, area: Area, areas: AreaGraph) -> Reason | None:
        return super().refuse_area(area, areas) or _held_scatter(area)

    def refuse(self, area: Area, neighbour: Area, areas: AreaGraph) -> Reason | None:
        return _held_scatter(neighbour) or super().refuse(area, neighbour, areas)


def _held_scatter(area: Area) -> Reason | None:
    return next(
        (reasons.HoldsScatter(node.name) for node in on_gpu(area).nodes if node.type in _SCATTERS), None
    )


class Transpose(Pattern):
    name = "transpose"
    summary = f"A lone Transpose takes the light areas of at most {TRANSPOSE_BOUND} ops that feed it."
    grounds = f"light, of at most {TRANSPOSE_BOUND} ops, and no circle"

    def refuse_area(self, area: Area, areas: AreaGraph) -> Reason | None:
        return needs_dominant(area, "Transpose") or needs_alone(area)

    def refuse(self, area: Area, neighbour: Area, areas: AreaGraph) -> Reason | None:
        return (
            needs_at_most(neighbour, LIGHT)
            or needs_size(neighbour, TRANSPOSE_BOUND)
            or areas.circle(neighbour, area)
        )


class InjectiveOutput(Pattern):
    name = "injective_output"
    summary = "A Transpose or StridedSlice whose result is used once moves into the small area that uses it."
    grounds = (
        f"its only user, of at most {TRANSPOSE_BOUND} ops, and light or another Transpose or StridedSlice"
    )
    direction = "backward"

    def refuse_area(self, area: Area, areas: AreaGraph) -> Reason | None:
        if refusal := needs_dominant(area, *_INJECTIVE_OPS) or (IsOutput() if area.is_output else None):
            return refusal
        uses = len(dominant_node(area).readers)
        return reasons.UseCount(uses) if uses != 1 else needs_one_user(area)

    def refuse(self, area: Area, neighbour: Area, areas: AreaGraph) -> Reason | None:
        return (
            (None if neighbour.dominant.type in _INJECTIVE_OPS else needs_at_most(neighbour, LIGHT))
            or (
                None
                if holds(neighbour, dominant_node(area).readers[0])
                else reasons.NotTheReader(dominant_node(area).name)
            )
            or needs_size(neighbour, TRANSPOSE_BOUND)
        )
