"""One example for each kind of refusal that only the GPU splitter has."""

from functools import partial

from explorer.examples import example
from explorer.examples.gpu import HORIZONTAL, STITCH, gathered, normalised, rows, start, transposed
from explorer.graph import Model, Value

_example = partial(example, "GPU refusals", target="gpu")


def _chain(value: Value, length: int) -> Value:
    for _ in range(length):
        value = value.builder.op("Tanh", value)
    return value


@_example(shows="reduce-guard heavy-chain")
def gpu_reduce_guard() -> Model:
    """A reduction stays out of the kernel that broadcasts its result again."""
    g, x = start()
    largest = rows(x, "ReduceMax")
    return g.build(largest, x - largest)


@_example(shows="reshape-guard")
def gpu_reshape_guard() -> Model:
    """Between a broadcast and a reduction, the Reshape could leave the kernel by neither end."""
    g, x = start()
    return g.build(rows(g.op("Reshape", x + g.input("b", (32, 1)), shape=(64, 32))))


@_example(shows="atomic-add large-full-reduction")
def gpu_atomic_add() -> Model:
    """A sum over columns is left to atomic adds. It joins no user, nor does a large sum to one element."""
    g, x = start((16384, 8))
    total = g.op("ReduceSum", rows(x, "ReduceMean"))
    return g.build(-g.op("ReduceSum", x, axis=0), g.op("Sqrt", total))


@_example(shows="side-branch")
def gpu_side_branch() -> Model:
    """A reduction whose area also does other work does not move into its user."""
    g, x = start()
    e = g.op("Exp", x)
    return g.build(-e, g.op("Sqrt", rows(e)))


@_example(shows="reduce-depth reduce-edge", flags="--reduce_fuse_depth=2")
def gpu_reduce_depth() -> Model:
    """A reduction takes no producer with more ops than --reduce_fuse_depth."""
    g, x = start()
    return g.build(rows(_chain(x, 3)))


@_example(shows="precision-risk copy-not-wanted")
def gpu_precision_risk() -> Model:
    """A float16 sum with atomic adds refuses ten ops whose result is an output, but takes their copy."""
    g, x = start(dtype="float16")
    y = _chain(x, 10)
    return g.build(y, g.op("ReduceSum", y, axis=0), g.op("CumSum", y, axis=0))


@_example(shows="full-reduction small-reduction small-seam", flags=STITCH)
def gpu_small_stitch() -> Model:
    """A stitch needs an axis to run along, a large input, and a large tensor to pass on."""
    g, x = start()
    return g.build(x - g.op("ReduceMax", x), x - rows(x), normalised(g.input("y", (8192, 8))))


@_example(shows="no-stitch-prefix stitch-prefix", flags=STITCH)
def gpu_stitch_axes() -> Model:
    """All that crosses a stitch, and all that comes out, must have the same large leading axes."""
    g, x = start((8192, 128))
    return g.build(normalised(x) * g.input("batch", (2, 1, 1)), normalised(g.input("y", (1024, 1024))))


@_example(shows="several-reductions", flags=STITCH)
def gpu_stitch_reductions() -> Model:
    """No stitch is made to an area that has two reductions already."""
    g, x = start((8192, 128))
    return g.build(rows(g.op("ReduceMean", x - rows(x, "ReduceMax"), axis=0, keep_dims=True)))


@_example(shows="reduce_stitch stitched", flags=f"{STITCH} {HORIZONTAL}")
def gpu_stitched_sibling() -> Model:
    """A stitched reduction is not merged with other reductions side by side."""
    g, x = start((8192, 128))
    return g.build(rows(x * g.op("CumSum", normalised(x), axis=0)))


@_example(shows="reduces-gather-axis second-gather holds-scatter")
def gpu_gather_path() -> Model:
    """A Gather joins no sum over the gathered axis, no second Gather, and no scatter of another shape."""
    g, x = start()
    summed = g.op("ReduceSum", gathered(x), axis=0)
    twice = gathered(gathered(x, "first"), "second")
    folded = g.op("Reshape", gathered(x, "third"), shape=(16, 8, 8))
    scattered = g.op("UnsortedSegmentSum", folded, g.input("ids", (16,), "int32"), num_segments=4)
    return g.build(summed, twice, scattered)


@_example(shows="use-count not-the-reader")
def gpu_transpose_uses() -> Model:
    """A Transpose moves into a user only if its result is used exactly once, and by that user."""
    g, x = start()
    twice = transposed(x)
    return g.build(twice * twice, g.op("Round", g.op("Round", transposed(x))))


@_example(shows="sibling-bound", flags=HORIZONTAL)
def gpu_sibling_bound() -> Model:
    """Horizontal fusion stops at 64 ops, whatever the size limit is."""
    g, x = start()
    return g.build(_chain(x, 33), _chain(x, 32))


@_example(shows="atomic-add reduce-axes", flags=f"{HORIZONTAL} --composite_op_limit_size=1")
def gpu_unlike_cousins() -> Model:
    """Reductions that have become siblings merge only if they reduce the same axes."""
    g, x = start()
    return g.build(g.op("ReduceSum", -x, axis=0), rows(g.op("Abs", x)), g.op("ReduceMax", x * 2, axis=0))


@_example(shows="costly-chain forked-chain long-chain several-uses nothing-shared")
def gpu_not_recomputed() -> Model:
    """No copy is made of a chain that reads more than it writes, forks or is long, or for several uses."""
    g, x = start()
    narrow, product, long = g.op("Cast", x, dtype="float16"), x * g.input("y", (32, 64)), _chain(x, 12)
    e = g.op("Exp", x)
    ends = [g.op("CumSum", value, axis=0) for value in (narrow, product, long, -x)]
    return g.build(narrow, product, long, *ends, g.op("MatMul", e, e, transpose_b=True))


@_example(shows="recompute stale-path")
def gpu_stale_path() -> Model:
    """Recompute takes an edge away, but MindSpore's reach table keeps it, and so sees a circle."""
    g, x = start()
    spread = g.op("BroadcastTo", rows(x), shape=(32, 64))
    return g.build(spread, spread + g.input("y", (4, 32, 64)))


@_example(shows="nothing-to-compute")
def gpu_shared_reshape() -> Model:
    """A lone Reshape computes nothing, so it is given no copy."""
    g, x = start()
    t = transposed(x)
    return g.build(t, g.op("Reshape", t, shape=(-1,)))
