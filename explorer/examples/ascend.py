"""Graphs for the TBE backend on Ascend."""

from explorer.examples.catalog import example
from explorer.graph import GraphBuilder, Model, Value

_GROUP = "Ascend"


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


@example(_GROUP, target="ascend-akg", tab="scopes")
def buffer_fusion() -> Model:
    """Passes claim chains of ops in turn: a late one steals an op, and the circle check drops a scope."""
    g = GraphBuilder("buffer-fusion")
    image = g.input("image", (8, 32, 28, 28), "float16", format="NC1HWC0")
    stem = g.op("ReLU6", _convolution(g, image, "stem"))
    expanded = g.op("ReLU", _convolution(g, stem, "expand"))
    filtered = _convolution(g, expanded, "depthwise", "DepthwiseConv2dNative")
    pooled = g.op("ReduceMean", filtered, axis=(2, 3), format="DefaultFormat")
    logits = pooled @ g.input("head", (32, 16), "float16", weight=True)
    shifted = logits - g.op("ReduceMax", logits, axis=-1, keep_dims=True)
    return g.build(g.op("Sqrt", g.op("Exp", shifted)), cluster=False)


@example(_GROUP, target="ascend-akg", tab="build")
def kernel_build() -> Model:
    """Two like layers compile once, as the hash ignores names; a scope that squares its input is refused."""
    g = GraphBuilder("kernel-build")
    x = g.input("image", (8, 32, 28, 28), "float16", format="NC1HWC0")
    for name in ("first", "second"):
        x = g.op("ReLU", _convolution(g, x, name))
    energy = g.op("Sqrt", x * x)
    return g.build(g.op("Tanh", _convolution(g, energy, "third")), cluster=False)
