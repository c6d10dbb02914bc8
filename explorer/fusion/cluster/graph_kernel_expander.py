"""The expander."""

from collections.abc import Sequence
from dataclasses import replace

from explorer.fusion.cluster.eligibility import Eligibility
from explorer.fusion.cluster.refusals import NotListed
from explorer.fusion.compilation import Compilation
from explorer.fusion.decisions import Expanded, Step
from explorer.fusion.editing import data_operands, fused_node, needed_ops, rebound
from explorer.fusion.passes import Pass
from explorer.graph import MONAD, Op

_WAITING_INPUT = {
    **dict.fromkeys(("AssignAdd", "ApplyMomentum", "StandardNormal"), 0),
    "AdamApplyOneWithDecayAssign": 1,
    "LambApplyWeightAssign": 3,
    "AdamWeightDecay": 8,
    "Adam": 9,
    "LambApplyOptimizerAssign": 11,
}
_LEFT_OUTSIDE = "CudnnUniformReal"
"""The part of Dropout's recipe that stays outside the fused node: it runs as a library kernel."""


def graph_kernel_expander(compilation: Compilation) -> None:
    """Rewrites each listed op as a small fused node of basic ops."""
    rules = Eligibility(compilation.graph, compilation.settings)
    ops = []
    for op in compilation.graph.ops:
        is_tried = op.body is None and compilation.is_new(op) and not rules.passes_over(op)
        parts = rules.expand(op) if is_tried else None
        if isinstance(parts, tuple):
            compilation.steps.append(Step(Expanded(op, parts), (op,), parts))
            ops += in_place_of(op, parts, compilation)
        else:
            if parts is not None and not isinstance(parts, NotListed):
                compilation.steps.append(Step(parts, (op,)))
            ops.append(op)
    compilation.rebuild(ops)


def in_place_of(op: Op, parts: Sequence[Op], compilation: Compilation) -> list[Op]:
    """Builds the fused node that replaces an op. A Depend stands in for the op's monad input."""
    namer, stand_ins = compilation.namer, {}
    for part in parts:
        namer.claim(part.name)
    if compilation.settings.release.data["recipes"][op.type] == "gets-constants":
        stand_ins = {t: compilation.passed_in(t) for t in data_operands(op) if t.is_constant}
        compilation.held_back.update((passed, constant) for constant, passed in stand_ins.items())
    before = [part for part in parts if part.type == _LEFT_OUTSIDE]
    if op.type in _WAITING_INPUT and op.inputs[-1].dtype == MONAD:
        operand, name = op.inputs[_WAITING_INPUT[op.type]], namer.claim(f"{op.name}/Depend-op0")
        stand_ins[operand] = replace(operand, name=name, is_constant=False, value=None, is_weight=False)
        before.append(Op(name, "Depend", (operand, op.inputs[-1]), (stand_ins[operand],)))
    parts = [rebound(part, stand_ins) for part in parts if part.type != _LEFT_OUTSIDE]
    effects = [part.output for part in parts if part.type == "Assign" and part.output not in op.outputs]
    outputs = [*effects, *op.outputs]
    reads = [stand_ins.get(tensor, tensor) for tensor in op.inputs]
    return [
        *before,
        fused_node(namer.for_cluster(op.type), op.type, needed_ops(parts, outputs), outputs, reads),
    ]


PASS = Pass(graph_kernel_expander, "expand")
