"""The expander."""

from collections.abc import Sequence
from dataclasses import replace

from explorer.fusion.cluster.eligibility import Eligibility
from explorer.fusion.cluster.refusals import NotListed
from explorer.fusion.compilation import Compilation, Namer
from explorer.fusion.decisions import Expanded, Step
from explorer.fusion.editing import fused_node, rebound
from explorer.fusion.passes import Pass
from explorer.graph import MONAD, Op

_WAITING_INPUT = {
    "AssignAdd": 0,
    "ApplyMomentum": 0,
    "AdamApplyOneWithDecayAssign": 1,
    "AdamWeightDecay": 8,
    "Adam": 9,
}


def graph_kernel_expander(compilation: Compilation) -> None:
    """Rewrites each listed op as a small fused node of basic ops."""
    rules = Eligibility(compilation.graph, compilation.settings)
    ops = []
    for op in compilation.graph.ops:
        parts = rules.expand(op) if op.body is None and compilation.is_new(op) else None
        if isinstance(parts, tuple):
            compilation.steps.append(Step(Expanded(op, parts), (op,), parts))
            ops += _in_place_of(op, parts, compilation.namer)
        else:
            if parts is not None and not isinstance(parts, NotListed):
                compilation.steps.append(Step(parts, (op,)))
            ops.append(op)
    compilation.rebuild(ops)


def _in_place_of(op: Op, parts: Sequence[Op], namer: Namer) -> list[Op]:
    """The fused node. A kernel takes no monad, so a Depend on one input keeps the order of side effects."""
    waits = []
    for part in parts:
        namer.claim(part.name)
    if op.type in _WAITING_INPUT and op.inputs[-1].dtype == MONAD:
        operand, name = op.inputs[_WAITING_INPUT[op.type]], namer.claim(f"{op.name}/Depend-op0")
        waited = replace(operand, name=name, is_constant=False, value=None, is_weight=False)
        waits = [Op(name, "Depend", (operand, op.inputs[-1]), (waited,))]
        parts = [rebound(part, {operand: waited}) for part in parts]
    effects = [part.output for part in parts if part.type == "Assign" and part.output not in op.outputs]
    return [*waits, fused_node(namer.for_cluster(op.type), op.type, parts, [*effects, *op.outputs])]


PASS = Pass(graph_kernel_expander, "expand")
