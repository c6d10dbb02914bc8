"""Examples of what keeps ops apart before the splitter sees them."""

from explorer.examples import example
from explorer.graph import GraphBuilder, Model

_GROUP = "Refusals"


@example(_GROUP, tab="why")
def residual() -> Model:
    """The MatMul is not fused, and has to run after the Exp and before the Add, so those two stay apart."""
    g = GraphBuilder()
    e = g.op("Exp", g.input("x", (32, 64)))
    return g.build(e + e @ g.input("w", (64, 64), weight=True), cluster=False)


@example(_GROUP, tab="why", target="ascend-dvm")
def data_parallel() -> Model:
    """A gradient is summed over all ranks by an AllReduce, which parts the work before and after it."""
    g = GraphBuilder()
    total = g.op("AllReduce", g.input("gradient", (64, 64)) * g.input("scale", (1,)))
    return g.build(g.input("w", (64, 64), weight=True) - total * 0.125, cluster=False)


@example(_GROUP, tab="why")
def left_out() -> Model:
    """Listed ops stay out too: for an unknown shape, a computed axis, another device or a Depend."""
    g = GraphBuilder()
    x, counts = g.input("x", (32, 64)), g.input("counts", (64,), "int64")
    return g.build(
        g.op("Tanh", -g.op("Exp", g.input("batch", (-1, 64)))),
        g.op("ReduceSum", g.op("Abs", x), g.input("axis", (1,), "int64"), shape=(32,)),
        g.op("Rsqrt", g.op("Sqrt", x), primitive_target="GPU"),
        g.op("Round", g.op("Depend", g.op("Log", g.input("y", (32, 64))), x)),
        g.op("Maximum", g.op("Minimum", counts, 9), 1),
        cluster=False,
    )
