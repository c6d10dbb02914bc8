"""One example for each pattern of the C++ splitter."""

from explorer.examples import example
from explorer.graph import GraphBuilder, Model, Value

_GROUP = "Patterns"
_ASCEND = "Ascend patterns"


@example(_GROUP, shows="bind_virtual_node")
def assign() -> Model:
    """An Assign computes nothing: it joins the op that feeds it, before any other pattern runs."""
    g = GraphBuilder()
    weight, grad = g.input("weight", (64, 64), weight=True), g.input("grad", (64, 64))
    return g.build(g.op("Assign", weight, weight - grad * 0.01))


@example(_GROUP, shows="reshape outranked")
def reshape() -> Model:
    """A Reshape joins its lightest neighbour: here the Exp before it, not the broadcasting Add after it."""
    g = GraphBuilder()
    x, bias = g.input("x", (8, 4, 16)), g.input("bias", (64,))
    return g.build(g.op("Reshape", g.op("Exp", x), shape=(8, 64)) + bias)


@example(_GROUP, shows="elemwise_broadcast_fwd_depth")
def chain() -> Model:
    """The depth pattern swallows a chain link by link; a chain cannot hold a circle, so none is tested."""
    g = GraphBuilder()
    return g.build(g.op("Log", g.op("Exp", -g.input("x", (32, 64))) + 1))


@example(_GROUP, shows="elemwise_broadcast_fwd_width user-count producer-count")
def diamond() -> Model:
    """A fork and a join stop the depth pattern; the width pattern then takes several producers at once."""
    g = GraphBuilder()
    shared = g.op("Abs", g.input("x", (32, 64)))
    return g.build(g.op("Sqrt", shared) + g.op("Log", shared))


@example(_GROUP, shows="reduce_fwd_depth")
def sum_of_squares() -> Model:
    """A reduction takes the elementwise work before it, so the squares never reach memory."""
    g = GraphBuilder()
    error = g.input("x", (32, 64)) - g.input("y", (32, 64))
    return g.build(g.op("ReduceSum", error * error, axis=-1))


@example(_GROUP, shows="reduce_fwd_width")
def shared_reduce_input() -> Model:
    """Two reductions read one Exp. The first to be visited takes it; the second must read it from memory."""
    g = GraphBuilder()
    e = g.op("Exp", g.input("x", (32, 64)))
    return g.build(g.op("ReduceSum", e, axis=0), g.op("ReduceMax", e, axis=1))


@example(_GROUP, shows="elemwise_broadcast_bwd_depth relation")
def broadcast() -> Model:
    """No forward pattern crosses a broadcast edge, but a small producer may move back into its only user."""
    g = GraphBuilder()
    return g.build(g.input("x", (32, 64)) * g.op("Rsqrt", g.input("variance", (32, 1)) + 1e-5))


@example(_GROUP, shows="elemwise_broadcast_bwd_width")
def broadcast_to_two() -> Model:
    """A broadcast value with two users moves into both, and so ties them into one kernel."""
    g = GraphBuilder()
    scale = g.op("Exp", g.input("scale", (32, 1)))
    return g.build(g.input("x", (32, 64)) * scale, g.input("y", (32, 64)) / scale)


@example(_GROUP, shows="isolate_reshape")
def lone_reshape() -> Model:
    """A Reshape with no light neighbour is left over, and in the end joins any kernel next to it."""
    g = GraphBuilder()
    swapped = g.op("Transpose", g.input("x", (2, 4, 16)), perm=(1, 0, 2))
    return g.build(g.op("Reshape", swapped, shape=(4, 32)))


def _dense(g: GraphBuilder, columns: int = 1024) -> Value:
    return g.input("x", (128, 256), "float16") @ g.input("w", (256, columns), "float16", weight=True)


@example(_ASCEND, shows="matmul_depth wrong-op", target="ascend-akg")
def akg_matmul() -> Model:
    """With AKG, a MatMul is joined by an Add that follows it, but not by a Tanh."""
    g = GraphBuilder()
    product = _dense(g)
    return g.build(product + g.input("bias", (1024,), "float16"), g.op("Tanh", product))


@example(_ASCEND, shows="reduce_bwd lacks-attribute", target="ascend-akg")
def reduce_output() -> Model:
    """Only a reduction that is marked reduce_output_fuse is joined by the work on its result."""
    g = GraphBuilder()
    marked = g.op("ReduceSum", g.input("x", (32, 64)), axis=-1, reduce_output_fuse=True)
    plain = g.op("ReduceSum", g.input("y", (32, 64)), axis=-1)
    return g.build(g.op("Sqrt", marked), g.op("Sqrt", plain))


@example(_ASCEND, shows="transdata needs-padding wrong-formats", target="ascend-akg")
def transdata() -> Model:
    """A change out of the cube format joins its producer, unless it needs padding or other formats."""
    g = GraphBuilder()

    def converted(name: str, rows: int, source: str) -> Value:
        tiles = g.op("Abs", g.input(name, (1, 1, 16, 16), "float16", format=source))
        formats = {"src_format": source, "dst_format": "DefaultFormat"}
        return g.op("TransData", tiles, shape=(rows, 16), format="DefaultFormat", name=None, **formats)

    return g.build(
        converted("x", 16, "FRACTAL_NZ"), converted("y", 10, "FRACTAL_NZ"), converted("z", 16, "FracZ")
    )


@example(_ASCEND, shows="elemany_addn", target="ascend-dvm")
def overflow_check() -> Model:
    """DVM folds the test for overflow into one kernel with the ElemAny that sums it up."""
    g = GraphBuilder()
    finite = g.op("IsFinite", g.input("grad", (64, 64)))
    return g.build(g.op("ElemAny", g.op("Cast", g.op("LogicalNot", finite), dtype="float32")))


@example(_ASCEND, shows="slice", target="ascend-dvm")
def sliced_load() -> Model:
    """With DVM a slice is just a way to load, so it joins the elementwise work that reads it."""
    g = GraphBuilder()
    return g.build(-g.op("StridedSlice", g.input("q", (32, 64)), begin=(0, 32), end=(32, 64)) * 0.5)


@example(_ASCEND, shows="matmul_depth lone-reshape single-column", target="ascend-dvm")
def dvm_matmul() -> Model:
    """With DVM, a MatMul is joined by any light work on its result, unless that result is a single column."""
    g = GraphBuilder()
    product = _dense(g)
    score = product @ g.input("v", (1024, 1), "float16")
    activated = g.op("Maximum", product + g.input("bias", (1024,), "float16"), 0)
    return g.build(activated, g.op("Exp", score), g.op("Reshape", product, shape=(4, 32, 1024)))


@example(_ASCEND, shows="thin-product", target="ascend-dvm", release="2.10")
def thin_product() -> Model:
    """From release 2.9, nothing joins a product whose K and one other side are under 16."""
    g = GraphBuilder()
    gradient = g.input("logits_grad", (4, 10), "float16") @ g.input("w", (10, 768), "float16")
    return g.build(g.op("Cast", gradient, dtype="float32") * 0.5)


@example(_ASCEND, shows="product-too-large", target="ascend-dvm", release="2.5")
def huge_product() -> Model:
    """Release 2.5 counts a product's elements in 32 bits, so nothing joins a larger one."""
    g = GraphBuilder()
    keys = g.input("keys", (65536, 128), "float16")
    return g.build(g.op("Exp", g.op("MatMul", keys, keys, transpose_b=True)))


@example(_ASCEND, shows="allreduce_fwd allreduce_bwd lacks-op", target="ascend-dvm")
def allreduce() -> Model:
    """An AllReduce takes the MatMul before it and joins the work after it, to hide the transfer."""
    g = GraphBuilder()
    total = g.op("AllReduce", _dense(g))
    return g.build(total * 0.125, g.op("Transpose", total, perm=(1, 0)))


@example(_ASCEND, shows="fuse_virtual_node skipped-op", target="ascend-dvm", release="2.10")
def assign_transposed() -> Model:
    """In 2.10 an Assign still joins what feeds it, unless that is a Transpose."""
    g = GraphBuilder()
    x = g.input("x", (64, 64))
    turned = g.op("Assign", g.input("a", (64, 64), weight=True), g.op("Transpose", x, perm=(1, 0)))
    return g.build(turned, g.op("Assign", g.input("b", (64, 64), weight=True), x * 2))
