"""What happens to kernels on a GPU: packing them into one launch, and finding code for plain ops."""

from explorer.examples.catalog import example
from explorer.graph import GraphBuilder, Model

_GROUP = "On the device"


@example(_GROUP, target="gpu", flags="--enable_parallel_fusion", tab="parallel")
def parallel_heads() -> Model:
    """Four heads read one trunk and not each other, so they share a launch; the rest have no partner."""
    g = GraphBuilder("parallel-heads")
    x = g.op("Transpose", g.input("x", (256, 64)), perm=(1, 0))
    trunk = g.op("Transpose", g.op("Tanh", x), perm=(1, 0))
    energy = g.op("ReduceSum", trunk * trunk, axis=1)
    peak = g.op("ReduceMax", g.op("Abs", trunk), axis=0)
    gate = g.op("Exp", trunk) * g.input("scale", (64,), weight=True)
    half = g.op("Cast", -trunk, dtype="float16")
    return g.build(energy, g.op("Log", peak + 1), gate, half)


@example(_GROUP, target="gpu", tab="select")
def kernel_selection() -> Model:
    """Most ops find a native kernel; Cast and an int32 Sub fall back on AKG; a float16 Sqrt finds none."""
    g = GraphBuilder("kernel-selection")
    x, weight = g.input("x", (32, 64), "float16"), g.input("weight", (64, 16), "float16", weight=True)
    label, offset = g.input("label", (32, 16), "int32"), g.input("offset", (32, 16), "int32")
    score = g.op("Cast", g.op("Sqrt", g.op("ReLU", x @ weight)), dtype="float32")
    return g.build(score + g.op("Cast", label - offset, dtype="float32"), cluster=False)
