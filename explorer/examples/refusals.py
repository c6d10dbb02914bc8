"""One example for each kind of refusal in the C++ splitter."""

from explorer.examples import example
from explorer.graph import GraphBuilder, Model, Value

_GROUP = "Refusals"


def _chain(g: GraphBuilder, value: Value, length: int) -> Value:
    for link in range(length):
        value = g.op(("Abs", "Sqrt", "Neg", "Exp")[link % 4], value)
    return value


@example(_GROUP, shows="class wrong-class")
def heavy_op() -> Model:
    """A Transpose is OPAQUE: no pattern on CPU takes it, and it takes nothing."""
    g = GraphBuilder()
    return g.build(-g.op("Transpose", g.op("Exp", g.input("x", (32, 64))), perm=(1, 0)))


@example(_GROUP, shows="circle")
def circle() -> Model:
    """The Add cannot take the Exp: the Transpose between them would wait for the kernel that waits for it."""
    g = GraphBuilder()
    e = g.op("Exp", g.input("x", (64, 64)))
    return g.build(e + g.op("Transpose", e, perm=(1, 0)))


@example(_GROUP, shows="size-limit", flags="--composite_op_limit_size=4")
def size_limit() -> Model:
    """At a limit of 4 the last op cannot take both branches: the smaller stays, the larger is dropped."""
    g = GraphBuilder()
    return g.build(_chain(g, g.input("x", (32, 64)), 3) + _chain(g, g.input("y", (32, 64)), 2))


@example(_GROUP, shows="size-limit", target="ascend-dvm", release="2.3", flags="--composite_op_limit_size=6")
def dvm_budget() -> Model:
    """In 2.3, DVM takes the candidates' inputs and outputs off the limit: six ops do not fit a limit of 6."""
    g = GraphBuilder()
    return g.build(_chain(g, g.input("x", (32, 64)), 3) + _chain(g, g.input("y", (32, 64)), 2))


@example(_GROUP, shows="relation is-output")
def needed_output() -> Model:
    """A broadcast value that is also a result must be stored, so it may not move into its user."""
    g = GraphBuilder()
    scale = g.op("Exp", g.input("scale", (32, 1)))
    return g.build(g.input("x", (32, 64)) * scale, scale)


@example(_GROUP, shows="volume all-or-none")
def unequal_users() -> Model:
    """A broadcast value moves into all of its users or none, and these two differ in volume."""
    g = GraphBuilder()
    scale = g.op("Exp", g.input("scale", (32, 1)))
    return g.build(g.input("x", (32, 64)) * scale, g.input("y", (32, 16)) * scale)


@example(_GROUP, shows="broadcast-into-reduce")
def broadcast_then_sum() -> Model:
    """On CPU a reduction takes ELEMWISE work only, and an Add that broadcasts is of class BROADCAST."""
    g = GraphBuilder()
    return g.build(g.op("ReduceSum", g.input("x", (32, 64)) + g.input("bias", (64,)), axis=-1))


@example(_GROUP, shows="pattern-bound", target="ascend-dvm")
def long_prologue() -> Model:
    """On Ascend a reduction takes at most 10 ops, whatever the size limit; this chain has 11."""
    g = GraphBuilder()
    return g.build(g.op("ReduceSum", _chain(g, g.input("x", (32, 64)), 11), axis=-1))


@example(_GROUP, shows="volume relation")
def unknown_dimension() -> Model:
    """An unknown dimension equals nothing, not even itself, so ops that look alike are not known to be."""
    g = GraphBuilder()
    e = g.op("Exp", g.input("x", (-1, 64)))
    return g.build(-e, e + g.input("y", (-1, 64)))


@example(_GROUP, shows="not-alone")
def only_reshapes() -> Model:
    """Reshapes alone make no kernel: they stay in basic mode and become plain operators again."""
    g = GraphBuilder()
    flat = g.op("Reshape", g.input("x", (4, 8, 16)), shape=(32, 16))
    return g.build(g.op("Reshape", flat, shape=(512,)))


@example(_GROUP, shows="basic-mode", flags="--enable_fusion_pattern_only=isolate_reshape")
def nothing_to_join() -> Model:
    """isolate_reshape looks for a generated kernel to join, and an Assign on its own is not one."""
    g = GraphBuilder()
    flat = g.op("Reshape", g.input("x", (4, 8)), shape=(32,))
    return g.build(g.op("Assign", g.input("w", (32,), weight=True), flat))


@example(_GROUP, shows="too-many-results", target="ascend-dvm")
def many_results() -> Model:
    """A MatMul kernel writes at most five results of its users, so the sixth user stays out."""
    g = GraphBuilder()
    product = g.input("x", (128, 256), "float16") @ g.input("w", (256, 1024), "float16")
    return g.build(*(g.op(name, product) for name in ("Abs", "Neg", "Exp", "Log", "Sqrt", "Rsqrt")))


@example(_GROUP, shows="pattern-disabled", flags="--disable_fusion_pattern=reduce_fwd,bwd")
def disabled_pattern() -> Model:
    """With the patterns that would join them switched off, the Exp and its sum stay apart."""
    g = GraphBuilder()
    return g.build(g.op("ReduceSum", g.op("Exp", g.input("x", (32, 64))), axis=-1))


@example(_GROUP, shows="cyclic-areas")
def cyclic_assign() -> Model:
    """bind_virtual_node tests no circle, so this Assign ends in areas that wait on each other."""
    g = GraphBuilder()
    e = g.op("Exp", g.input("x", (64, 64)))
    return g.build(g.op("Assign", e, g.op("Transpose", g.op("Transpose", e, perm=(1, 0)), perm=(1, 0))))
