"""`ops.clamp(x, low, high)` becomes `ops.minimum(ops.maximum(x, low), high)`.

From release 2.7 on, Ascend no longer expands ClampScalar. The two forms have different gradients where
`x` equals a bound, so this rewrite is for inference only.
"""

from collections.abc import Iterator

from explorer.analysis.rewrites.rewrite import (
    Rewrite,
    Site,
    instead_of,
    is_written_as,
    number_as_tensor,
    step_towards,
)
from explorer.graph import Graph, Help


def _sites(graph: Graph) -> Iterator[Site]:
    for op in graph.ops:
        if op.type != "ClampScalar" or not is_written_as(op, "clamp|clip"):
            continue
        x, *limits = op.operands
        given = [
            pair for pair in zip(("Maximum", "Minimum"), limits, strict=False) if pair[1].dtype != "none"
        ]
        bounds = [(kind, bound) for kind, limit in given if (bound := number_as_tensor(limit, x.dtype))]
        if given and len(bounds) == len(given) and x.dtype == op.output.dtype:
            first = [step_towards(op, kind, x, bound) for kind, bound in bounds[:-1]]
            kind, bound = bounds[-1]
            yield Site((op,), (*first, instead_of(op, kind, first[0].output if first else x, bound)))


REWRITE = Rewrite(
    code="rewrite-clamp",
    headline="The clamp on this line is not fused, as it makes a ClampScalar",
    help=Help(
        "use maximum and minimum, or just one of them for a single bound:",
        "ops.minimum(ops.maximum(x, low), high)",
    ),
    sites=_sites,
    dtypes={"ascend-dvm": ("float32", "float16")},
    covers_gradient=False,
)
