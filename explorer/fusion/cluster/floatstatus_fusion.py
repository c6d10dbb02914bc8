"""Recognises an overflow check that is written out."""

from explorer.fusion.compilation import Compilation
from explorer.fusion.decisions import Rewritten, Step
from explorer.fusion.editing import scalar_value
from explorer.fusion.editor import derived
from explorer.fusion.passes import Pass
from explorer.graph import Graph, Op
from explorer.graph.inference import reduced_axes


def floatstatus_fusion(compilation: Compilation) -> None:
    """Turns each `1 - all(isfinite(x))` that only AddN reads into one FloatStatus."""
    graph, changed = compilation.graph, {}
    for op in filter(compilation.is_new, graph.ops):
        if op.type in ("Reshape", "Sub") and (check := _check_ending_in(op, graph)):
            name = compilation.namer.claim(f"{op.name}/FloatStatus-op0")
            changed[op] = derived(op, "FloatStatus", check[-1].inputs[:1], op.output, {}, name)
            decision = Rewritten(op, "it is an overflow check", tuple(check[1:]))
            compilation.steps.append(Step(decision, tuple(check), (changed[op],)))
    if changed:
        compilation.rebuild(changed.get(op, op) for op in graph.ops)


def _check_ending_in(last: Op, graph: Graph) -> list[Op] | None:
    """Returns the ops of an overflow check that ends in this op, the last first, if there is one."""
    if {graph.ops[number].type for number in graph.readers.get(last.output, ())} != {"AddN"}:
        return None
    chain = [last]
    for wanted in ("Sub", "Cast", "ReduceAll", "IsFinite")[last.type == "Sub" :]:
        source = graph.producer_of(chain[-1].inputs[chain[-1].type == "Sub"])
        if source is None or source.type != wanted:
            return None
        chain.append(source)
    difference, _, reduction, test = chain[-4:]
    rank, axes = len(test.output.shape), reduction.inputs[1]
    covers_all = axes.is_constant and len(reduced_axes(axes.value or (), rank)) == rank
    if not covers_all or scalar_value(difference.inputs[0]) != 1 or last.output in graph.outputs:
        return None
    return chain if test.inputs[0].dtype == last.output.dtype == "float32" else None


PASS = Pass(floatstatus_fusion, "expand", level=2, only_on=("DVM",))
