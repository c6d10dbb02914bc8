"""`x * 0.088` in float16 becomes `x * ms.Tensor(0.088, x.dtype)`.

A Python number makes a Muls. Its recipe gives float32 for a float, so on Ascend it declines in float16.
"""

from collections.abc import Iterator

from explorer.analysis.rewrites.rewrite import (
    Rewrite,
    Site,
    gradient_of,
    instead_of,
    is_written_as,
    number_as_tensor,
)
from explorer.graph import Graph, Help


def _sites(graph: Graph) -> Iterator[Site]:
    for op in graph.ops:
        if op.type == "Muls" and gradient_of(op) in (None, "Muls") and is_written_as(op, r"\*|mul"):
            x, number = op.operands
            if x.dtype == op.output.dtype and (factor := number_as_tensor(number, x.dtype)):
                operands = (factor, x) if gradient_of(op) else (x, factor)
                yield Site((op,), (instead_of(op, "Mul", *operands),))


REWRITE = Rewrite(
    code="rewrite-half-scale",
    headline="The product of a float16 tensor and a Python number on this line is not fused",
    help=Help("make the number a tensor of the same dtype:", "x * ms.Tensor(number, x.dtype)"),
    sites=_sites,
    dtypes={"ascend-dvm": ("float16",)},
    covers_gradient=True,
)
