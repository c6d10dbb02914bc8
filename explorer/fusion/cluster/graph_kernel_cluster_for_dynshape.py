"""The second cluster pass, which dynamic-shape fusion adds on CPU and GPU.

MindSpore runs it after the splitter. It takes nothing out of a cluster, so it runs here just before, and its
clusters are shown with the others. Only a circle through a cluster that the split opens up can differ.
"""

from dataclasses import dataclass
from typing import ClassVar

from explorer.fusion.cluster.grouping import form_groups
from explorer.fusion.cluster.refusals import DynamicShape, Refusal, VariableOperand
from explorer.fusion.compilation import Compilation
from explorer.fusion.decisions import Clustered, Step
from explorer.fusion.editing import SHAPE_OPERANDS, fused_node
from explorer.fusion.passes import Pass
from explorer.fusion.reason import listed
from explorer.fusion.stages import LATE, marked
from explorer.graph import Op
from explorer.graph.tensor import UNKNOWN_RANK

_TAKEN = (
    *("Abs", "Add", "Cast", "Exp", "Log", "Maximum", "Minimum", "Mul", "Neg", "Pow", "RealDiv", "ReduceSum"),
    *("Sqrt", "Sub", "Transpose"),
)


@dataclass(frozen=True, slots=True)
class NotForDynamicShapes(Refusal):
    code: ClassVar[str] = "not-listed-for-dynamic-shapes"

    def __str__(self) -> str:
        return f"{self.op.type} works on unknown dimensions, where only {listed(list(_TAKEN))} are clustered"


def late_refusal(op: Op) -> Refusal | None:
    if op.type not in _TAKEN:
        return NotForDynamicShapes(op)
    unranked = (DynamicShape(op, t) for t in (*op.inputs, *op.outputs) if t.shape == UNKNOWN_RANK)
    shapes = (place for place in SHAPE_OPERANDS.get(op.type, ()) if place < len(op.inputs))
    variable = (VariableOperand(op, place) for place in shapes if not op.inputs[place].is_constant)
    return next(unranked, None) or next(variable, None)


def graph_kernel_cluster_for_dynshape(compilation: Compilation) -> None:
    """Clusters the basic ops that are still outside, whether or not their dimensions are known."""
    graph = compilation.graph
    eligible = [
        op.type in _TAKEN and "keep_basic" not in op.node_attrs and not late_refusal(op) for op in graph.ops
    ]
    ops: list[Op] = []
    for numbers in form_groups(graph, eligible).members:
        members = tuple([graph.ops[number] for number in numbers])
        if not any(eligible[number] for number in numbers):
            ops += members
            continue
        title = "_".join([*(op.type for op in members), "fusion"])
        outputs = graph.subgraph(numbers, title).outputs
        node = fused_node(compilation.namer.for_cluster(title), title, members, outputs)
        ops.append(marked(node, LATE))
        compilation.steps.append(Step(Clustered(node.name, members), members, (ops[-1],)))
    if compilation.steps:
        compilation.rebuild(ops)


PASS = Pass(
    graph_kernel_cluster_for_dynshape, "cluster", only_on=("CPU", "GPU"), flag="enable_dynamic_shape_fusion"
)
