"""A layer normalisation that is written out becomes one LayerNorm.

The code computes `centred = x - mean(x)`, and then `centred / sqrt(mean(centred²) + epsilon) * gamma + beta`,
with both means along the last axis. Each mean ends a kernel.
"""

from collections.abc import Iterator
from dataclasses import replace

from explorer.analysis.rewrites.rewrite import Rewrite, Site, instead_of, is_written_as
from explorer.fusion.editing import scalar_value, whole
from explorer.graph import Graph, Help, Op, Tensor


def _sites(graph: Graph) -> Iterator[Site]:
    for shifted in (op for op in graph.ops if op.type == "Add"):
        for scaled, beta in _either_way(graph, shifted, "Mul"):
            for normalised, gamma in _either_way(graph, scaled, "Mul", "Div", "RealDiv"):
                ops, epsilon = _parts(graph, normalised) or ((), 0)
                is_per_column = gamma.shape == beta.shape == shifted.output.shape[-1:]
                if ops and is_per_column and is_written_as(ops[0], "-|sub"):
                    new_ops = _layer_norm(shifted, ops[1], gamma, beta, epsilon)
                    yield Site((*ops, normalised, scaled, shifted), new_ops)


def _parts(graph: Graph, normalised: Op) -> tuple[tuple[Op, ...], float] | None:
    """If this op gives a tensor with mean 0 and variance 1, returns the ops that lead to it, and epsilon.

    The subtraction comes first and the mean second, as MindSpore often loses the line of a mean.
    """
    is_product = normalised.type == "Mul"
    for root, centred in _either_way(graph, normalised, "Rsqrt" if is_product else "Sqrt"):
        padded, difference = _made_by(graph, root.inputs[0], "Add"), _made_by(graph, centred, "Sub")
        if not (padded and difference and (is_product or normalised.inputs[0] is centred)):
            continue
        mean = _made_by(graph, difference.inputs[1], "ReduceMean")
        if not (mean and mean.inputs[0] is difference.inputs[0] and _is_row_mean(mean)):
            continue
        for variance, number in _either_way(graph, padded, "ReduceMean"):
            square, epsilon = graph.producer_of(variance.inputs[0]), scalar_value(number)
            if square and epsilon and epsilon > 0 and _squares(square, centred) and _is_row_mean(variance):
                return (difference, mean, square, variance, padded, root), epsilon
    return None


def _made_by(graph: Graph, tensor: Tensor, *types: str) -> Op | None:
    op = graph.producer_of(tensor)
    return op if op and op.type in types else None


def _either_way(graph: Graph, op: Op, *types: str) -> Iterator[tuple[Op, Tensor]]:
    """Yields each op of these types that makes one of the op's two operands, with the other operand."""
    for one, other in (op.operands, op.operands[::-1]) if len(op.operands) == 2 else ():
        if producer := _made_by(graph, one, *types):
            yield producer, other


def _is_row_mean(op: Op) -> bool:
    shape = op.inputs[0].shape
    return len(shape) > 1 and op.output.shape == (*shape[:-1], 1)


def _squares(op: Op, x: Tensor) -> bool:
    if op.type == "Pow":
        return op.inputs[0] is x and scalar_value(op.inputs[1]) == 2
    return (op.type, op.operands) in (("Square", (x,)), ("Mul", (x, x)))


def _layer_norm(last: Op, mean: Op, gamma: Tensor, beta: Tensor, epsilon: float) -> tuple[Op, ...]:
    attrs = {"begin_norm_axis": -1, "begin_params_axis": -1, "epsilon": epsilon}
    norm = instead_of(last, "LayerNorm", mean.inputs[0], gamma, beta, **attrs)
    norm = replace(norm, outputs=(replace(last.output), replace(mean.output), replace(mean.output)))
    return norm, instead_of(last, "TupleGetItem", norm.output, whole(0))


REWRITE = Rewrite(
    code="rewrite-layer-norm",
    headline="The layer normalisation that starts on this line is written out, and each mean ends a kernel",
    help=Help("use MindSpore's single op for it:", "ops.LayerNorm(-1, -1, epsilon)(x, gamma, beta)[0]"),
    sites=_sites,
    dtypes={"cpu": ("float32",), "ascend-dvm": ("float32",)},
    covers_gradient=False,
    replaces_plain_op=False,
)
