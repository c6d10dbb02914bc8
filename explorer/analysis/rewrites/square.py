"""`ops.square(x)` becomes `x * x` in a training step.

Square's gradient is `dy * (2 * x ** 1)`. Ascend does not fuse that power, which is a PowTensorScalar.
"""

from collections.abc import Iterator

from explorer.analysis.rewrites.rewrite import (
    Rewrite,
    Site,
    gradient_of,
    instead_of,
    is_written_as,
    readers,
    step_towards,
)
from explorer.graph import Graph, Help, Op


def _sites(graph: Graph) -> Iterator[Site]:
    for power in graph.ops:
        if power.type != "PowTensorScalar" or gradient_of(power) != "Square":
            continue
        doubled = _next_in_gradient(graph, power, "Muls")
        product = doubled and _next_in_gradient(graph, doubled, "Mul")
        if doubled and product and is_written_as(power, "square"):
            x, dy = power.inputs[0], product.inputs[0]
            half = step_towards(product, "Mul", x, dy)
            forward = [instead_of(op, "Mul", x, x) for op in readers(graph, x) if op.type == "Square"]
            new_ops = (*forward, half, instead_of(product, "AddN", half.output, half.output))
            yield Site((power, doubled), new_ops)


def _next_in_gradient(graph: Graph, op: Op, op_type: str) -> Op | None:
    found = (each for each in readers(graph, op.output) if gradient_of(each) == "Square")
    return next((each for each in found if each.type == op_type), None)


REWRITE = Rewrite(
    code="rewrite-square",
    headline="The gradient of the square on this line is not fused, as it holds a PowTensorScalar",
    help=Help("multiply the tensor by itself:", "x * x"),
    sites=_sites,
    dtypes={"ascend-dvm": ("float32", "float16")},
    covers_gradient=True,
)
