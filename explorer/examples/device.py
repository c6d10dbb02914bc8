"""Graphs for the stages beside the splitter: the TBE backend, parallel fusion and GPU kernel selection."""

from explorer.examples import example
from explorer.graph import GraphBuilder, Model, Value

_GROUP = "On the device"


def _convolution(g: GraphBuilder, x: Value, name: str, op_type: str = "Conv2D") -> Value:
    """A 3x3 convolution that keeps the shape."""
    channels = x.shape[1]
    is_depthwise = op_type != "Conv2D"
    shape, format = (
        (1 if is_depthwise else channels, channels, 3, 3),
        "C1HWNCoC0" if is_depthwise else "FracZ",
    )
    kernel = g.input(name, shape, "float16", format=format, weight=True)
    ones = (1, 1, 1, 1)
    return g.op(op_type, x, kernel, shape=x.shape, stride=ones, pad_list=ones, dilation=ones)


@example("Ascend", target="ascend-akg", tab="scopes")
def buffer_fusion() -> Model:
    """Passes claim chains of ops in turn: a late one takes over an op, and the circle check drops a scope."""
    g = GraphBuilder("buffer-fusion")
    image = g.input("image", (8, 32, 28, 28), "float16", format="NC1HWC0")
    stem = g.op("ReLU6", _convolution(g, image, "stem"))
    expanded = g.op("ReLU", _convolution(g, stem, "expand"))
    filtered = _convolution(g, expanded, "depthwise", "DepthwiseConv2dNative")
    pooled = g.op("ReduceMean", filtered, axis=(2, 3), format="DefaultFormat")
    logits = pooled @ g.input("head", (32, 16), "float16", weight=True)
    shifted = logits - g.op("ReduceMax", logits, axis=-1, keep_dims=True)
    return g.build(g.op("Sqrt", g.op("Exp", shifted)), cluster=False)


@example("Ascend", target="ascend-akg", tab="build")
def kernel_build() -> Model:
    """Two like layers compile once, as the hash ignores names; a scope that squares its input is refused."""
    g = GraphBuilder("kernel-build")
    x = g.input("image", (8, 32, 28, 28), "float16", format="NC1HWC0")
    for name in ("first", "second"):
        x = g.op("ReLU", _convolution(g, x, name))
    energy = g.op("Sqrt", x * x)
    return g.build(g.op("Tanh", _convolution(g, energy, "third")), cluster=False)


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
