"""One example for each pattern of the GPU splitter, and for the faults of MindSpore's that it follows."""

from functools import partial

from explorer.examples import example
from explorer.graph import GraphBuilder, Model, Value

STITCH = "--enable_stitch_fusion"
HORIZONTAL = "--enable_horizontal_fusion"

_example = partial(example, "GPU patterns", target="gpu")


def start(shape: tuple[int, ...] = (32, 64), dtype: str = "float32") -> tuple[GraphBuilder, Value]:
    g = GraphBuilder()
    return g, g.input("x", shape, dtype)


def rows(x: Value, op_type: str = "ReduceSum") -> Value:
    return x.builder.op(op_type, x, axis=-1, keep_dims=True)


def normalised(x: Value) -> Value:
    e = x.builder.op("Exp", x)
    return e * x.builder.op("Reciprocal", rows(e))


def transposed(x: Value) -> Value:
    return x.builder.op("Transpose", x, perm=(1, 0))


def gathered(x: Value, name: str = "indices") -> Value:
    return x.builder.op("Gather", x, x.builder.input(name, (16,), "int32"), axis=0)


@_example(shows="elemwise_depth elemwise_width broadcast_depth broadcast_width")
def gpu_elementwise() -> Model:
    """On GPU plain elementwise work is fused first; what follows a BroadcastTo waits for later patterns."""
    g, x = start()
    plain = g.op("Exp", -x) * g.op("Abs", x)
    spread = g.op("Sqrt", g.op("BroadcastTo", g.input("b", (64,)), shape=(32, 64)))
    tiled = g.op("Tile", g.input("c", (1, 64)), multiples=(32, 1))
    return g.build(plain + spread * tiled, -g.op("BroadcastTo", x, shape=(4, 32, 64)))


@_example(shows="broadcast_bwd_depth broadcast_bwd_width")
def gpu_broadcast() -> Model:
    """Work on a small tensor moves into the users that broadcast it: into one, or into all of them."""
    g, x = start()
    one, two = g.op("Exp", g.input("a", (64,))), g.op("Sqrt", g.input("b", (64,)))
    return g.build(x + one, x * two, x - two)


@_example(shows="reduce_depth reduce_output")
def gpu_reduce() -> Model:
    """A sum over short rows takes the work before it, and then moves into the work after it."""
    g, x = start()
    return g.build(g.op("Sqrt", rows(x * x)))


@_example(shows="reduce_stitch", flags=STITCH)
def gpu_stitch() -> Model:
    """A large reduction is stitched to the broadcast that follows, although its guard would refuse."""
    g, x = start((8192, 128))
    return g.build(normalised(x))


@_example(shows="reduce_width reduce-guard recompute")
def gpu_recompute() -> Model:
    """The Cast is computed in both kernels: reading float16 again is cheaper than storing float32."""
    g, x = start(dtype="float16")
    wide = g.op("Cast", x, dtype="float32")
    return g.build(wide - rows(wide))


@_example(shows="broadcast_tot wrong-operand")
def gpu_scatter() -> Model:
    """A TensorScatterAdd takes the work on its updates, but not that on the tensor that it adds to."""
    g, x = start()
    indices, updates = g.input("indices", (16, 1), "int32"), g.input("updates", (16, 64))
    return g.build(g.op("TensorScatterAdd", g.op("Exp", x), indices, -updates))


@_example(shows="link_csr")
def gpu_csr() -> Model:
    """A sparse sum takes the work on its values."""
    g, values = start((100,))
    offsets, columns = g.input("offsets", (33,), "int32"), g.input("columns", (100,), "int32")
    return g.build(g.op("CSRReduceSum", offsets, columns, values * values, shape=(32, 1), dtype="float32"))


@_example(shows="strided_slice transpose injective_output")
def gpu_slice_transpose() -> Model:
    """A StridedSlice and a Transpose each take the light work before them, and move into a small user."""
    g, x = start()
    part = g.op("StridedSlice", g.op("Exp", x), begin=(0, 0), end=(32, 32))
    return g.build(g.op("Abs", part), transposed(-x))


@_example(shows="onehot_fwd onehot_bwd")
def gpu_one_hot() -> Model:
    """A OneHot fuses with light work on both sides."""
    g, labels = start((32,), "int32")
    return g.build(g.op("OneHot", labels - 1, depth=10) * 0.9)


@_example(shows="gather_scatter gather_reduce gather-shape")
def gpu_gather() -> Model:
    """A Gather moves into work that keeps its shape, and on into a closing scatter or a sum of each row."""
    g, x = start()
    scattered = g.op("UnsortedSegmentSum", -gathered(x), g.input("ids", (16,), "int32"), num_segments=4)
    return g.build(scattered, rows(gathered(x, "others")))


@_example(shows="elemany")
def gpu_overflow_check() -> Model:
    """An ElemAny takes the elementwise test that feeds it."""
    g, x = start()
    return g.build(g.op("ElemAny", g.op("IsNan", x)))


@_example(shows="output_reshape reshapes-needed")
def gpu_output_reshape() -> Model:
    """A Reshape at the end of a kernel is moved out again. One that feeds other work stays."""
    g, x = start()
    return g.build(g.op("Reshape", g.op("Exp", x), shape=(-1,)), -g.op("Reshape", x, shape=(64, 32)))


@_example(shows="isolate_reshape")
def gpu_lone_reshape() -> Model:
    """A Reshape with no light neighbour joins the kernel that reads it."""
    g, x = start()
    return g.build(g.op("CumSum", g.op("Reshape", x, shape=(-1,)), axis=0))


@_example(shows="horizontal_broadcast shape", flags=HORIZONTAL)
def gpu_horizontal() -> Model:
    """Light areas that read one input share a kernel, if their results have one shape."""
    g, x = start()
    return g.build(g.op("Exp", x), -x, x + g.input("y", (4, 32, 64)))


@_example(shows="horizontal_reduce horizontal_opaque", flags=f"{HORIZONTAL} --composite_op_limit_size=1")
def gpu_horizontal_cousins() -> Model:
    """Once their producers share a kernel, like reductions and like slices are siblings, and merge too."""
    g, x = start()
    y = g.input("y", (32, 64))
    halves = [g.op("StridedSlice", half, begin=(0,), end=(16,)) for half in (-y, g.op("Abs", y))]
    return g.build(rows(-x), rows(g.op("Abs", x), "ReduceMax"), *halves)


@_example(shows="horizontal_broadcast any-sibling", flags=HORIZONTAL)
def gpu_any_sibling() -> Model:
    """A fault of MindSpore's: an area that is not light accepts any sibling, as this sum does a Transpose."""
    g, x = start()
    return g.build(rows(x), transposed(x))


@_example(shows="assign cyclic-areas")
def gpu_cyclic_assign() -> Model:
    """A fault of MindSpore's: the Assign takes both producers, but not the CumSum between them."""
    g, x = start()
    e = g.op("Exp", x)
    return g.build(g.op("Assign", e, g.op("CumSum", g.op("CumSum", e, axis=0), axis=1)))


@_example(shows="recompute lost-copy")
def gpu_lost_copy() -> Model:
    """A fault of MindSpore's: when a chain that holds a copy is copied, that op is left out of the kernel."""
    g, x = start((64,))
    e = g.op("Exp", x)
    spread = g.op("BroadcastTo", e, shape=(32, 64))
    return g.build(e, spread, spread + g.input("y", (4, 32, 64)))


@_example(shows="recompute missing-edge")
def gpu_missing_edge() -> Model:
    """MindSpore's own splitter fails on this graph: one copy takes away an edge that the next one needs."""
    g, x = start((64,))
    e = g.op("Exp", x)
    spread = g.op("BroadcastTo", -e, shape=(32, 64))
    return g.build(e, spread + e, spread + g.input("y", (4, 32, 64)))
