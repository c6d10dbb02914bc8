"""Lets a matrix product read its factors transposed."""

from dataclasses import replace

from explorer.fusion.cluster.eligibility import Eligibility
from explorer.fusion.compilation import Compilation
from explorer.fusion.decisions import Rewritten, Step
from explorer.fusion.passes import Pass
from explorer.graph import DEFAULT_FORMAT, Op


def transpose_matmul_fusion(compilation: Compilation) -> None:
    """Folds a swap of the last two axes into the matrix product that reads it."""
    graph, changed = compilation.graph, {}
    rules = Eligibility(graph, compilation.settings)
    for op in filter(compilation.is_new, graph.ops):
        is_grouped = op.type == "GroupedMatmul" and not rules.cluster_refusal(op)
        if not (is_grouped or op.type in ("MatMul", "BatchMatMul")) or op.output.format != DEFAULT_FORMAT:
            continue
        inputs, attrs, absorbed = list(op.inputs), dict(op.attrs), []
        for slot, flag in enumerate(("transpose_a", "transpose_b")):
            if (source := graph.producer_of(inputs[slot])) and _swaps_last_axes(source):
                inputs[slot], attrs[flag] = source.inputs[0], not attrs.get(flag)
                absorbed.append(source)
        if absorbed:
            changed[op] = replace(op, inputs=tuple(inputs), attrs=attrs)
            decision = Rewritten(op, "it transposes its own input", tuple(absorbed))
            compilation.steps.append(Step(decision, (op, *absorbed), (changed[op],)))
    if changed:
        compilation.rebuild(changed.get(op, op) for op in graph.ops)


def _swaps_last_axes(op: Op) -> bool:
    rank, given = len(op.output.shape), [tensor.value for tensor in op.operands[1:]]
    if op.type not in ("Transpose", "TransposeExtView") or None in given or rank < 2:
        return False
    if op.type == "Transpose":
        return [axis % rank for axis in given[0]] == [*range(rank - 2), rank - 1, rank - 2]
    return [axis % rank for axis in given] == [rank - 1, rank - 2]


PASS = Pass(transpose_matmul_fusion, "expand", level=2, only_on=("Ascend",))
