"""Familiar layers, written out in basic ops."""

from explorer.examples import example
from explorer.graph import GraphBuilder, Model

_GROUP = "Start here"


@example(_GROUP, shows="elemwise_broadcast_fwd_depth class")
def softmax() -> Model:
    """Each of the two reductions ends a kernel, so five ops become four kernels."""
    g = GraphBuilder("softmax")
    x = g.input("x", (32, 64))
    e = g.op("Exp", x - g.op("ReduceMax", x, axis=-1, keep_dims=True))
    return g.build(e / g.op("ReduceSum", e, axis=-1, keep_dims=True))


@example(_GROUP, shows="elemwise_broadcast_fwd_depth elemwise_broadcast_bwd_depth relation")
def layer_norm() -> Model:
    """Eleven ops become four kernels: chains merge, small broadcasts move in, reductions stay apart."""
    g = GraphBuilder("layer-norm")
    x, gamma, beta = g.input("x", (32, 64)), g.input("gamma", (64,)), g.input("beta", (64,))
    centred = x - g.op("ReduceSum", x, axis=-1, keep_dims=True) * (1 / 64)
    variance = g.op("ReduceSum", centred * centred, axis=-1, keep_dims=True) * (1 / 64)
    return g.build(centred * g.op("Rsqrt", variance + 1e-5) * gamma + beta)


@example(_GROUP, shows="elemwise_broadcast_fwd_depth")
def gelu() -> Model:
    """Elementwise ops of one shape all fuse: nine passes over memory become one."""
    g = GraphBuilder("gelu")
    x = g.input("x", (32, 256))
    inner = (x + x * x * x * 0.044715) * 0.797885
    return g.build(x * (g.op("Tanh", inner) + 1) * 0.5)


@example(_GROUP, tab="why")
def unlisted_op() -> Model:
    """On CPU, Softmax is on no op list, so it stays whole and keeps the ops on either side apart."""
    g = GraphBuilder("unlisted-op")
    scores, mask = g.input("scores", (32, 64)), g.input("mask", (32, 64))
    weights = g.op("Softmax", scores * 0.125 + mask, axis=-1)
    return g.build(g.op("Log", weights + 1e-6), cluster=False)
