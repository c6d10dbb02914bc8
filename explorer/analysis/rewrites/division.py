"""`a / b` becomes `ops.RealDiv()(a, b)`.

Python's `/` makes a Div, which is on no list of the CPU's. If the divisor is a number it makes a Divs,
which is on no list of Ascend's either. RealDiv computes the same for floats, and both devices fuse it.
"""

from collections.abc import Iterator

from explorer.analysis.rewrites.rewrite import (
    Rewrite,
    Site,
    gradient_of,
    instead_of,
    is_written_as,
    number_as_tensor,
    readers,
    step_towards,
)
from explorer.graph import Graph, Help, Op

_SPELLING = r"/|div"


def _sites(graph: Graph, op_type: str) -> Iterator[Site]:
    for op in graph.ops:
        # A Div with a third operand rounds its result.
        if op.type != op_type or len(op.operands) != 2 or gradient_of(op) not in (None, "Div", "Divs"):
            continue
        dividend, given = op.operands
        divisor = number_as_tensor(given, op.output.dtype) if op_type == "Divs" else given
        if divisor and dividend.dtype == divisor.dtype == op.output.dtype and is_written_as(op, _SPELLING):
            yield Site((op,), (instead_of(op, "RealDiv", dividend, divisor), *_divisor_gradient(graph, op)))


def _divisor_gradient(graph: Graph, quotient: Op) -> Iterator[Op]:
    """Div's gradient for the divisor is `-dy * (result / b)`, and RealDiv's is `-((dy / b) * result)`."""
    result, divisor = quotient.operands
    for product in readers(graph, quotient.output) if gradient_of(quotient) == "Div" else ():
        negation = graph.producer_of(product.inputs[0])
        if product.type == "Mul" and gradient_of(product) == "Div" and negation and negation.type == "Neg":
            dy = negation.inputs[0]
            twins = (op for op in readers(graph, dy) if op.type == "Div" and op.operands == (dy, divisor))
            scaled = next(twins, None)
            if scaled is None:  # the dividend needs no gradient
                yield (scaled := step_towards(product, "RealDiv", dy, divisor))
            yield (unsigned := step_towards(product, "Mul", scaled.output, result))
            yield instead_of(product, "Neg", unsigned.output)


_HELP = Help("divide with RealDiv, which is fused:", "ops.RealDiv()(a, b)")
ON_CPU = Rewrite(
    code="rewrite-division",
    headline="The division on this line is not fused, as `/` makes a Div",
    help=_HELP,
    sites=lambda graph: _sites(graph, "Div"),
    dtypes={"cpu": ("float32",)},
    covers_gradient=True,
)
ON_ASCEND = Rewrite(
    code="rewrite-division",
    headline="The division on this line is not fused, as dividing by a Python number makes a Divs",
    help=_HELP,
    sites=lambda graph: _sites(graph, "Divs"),
    dtypes={"ascend-dvm": ("float32", "float16")},
    covers_gradient=True,
)
