"""Activation functions and their gradients."""

import math

from explorer.fusion.cluster.recipes.expansion import Site, recipe
from explorer.graph import Value

_CUBIC = 0.044715
_ROOT_2_OVER_PI = math.sqrt(2 / math.pi)
_FAST_GELU = 1.702


@recipe("ReLU")
def relu(site: Site, x: Value) -> Value:
    site.require(x.dtype != "bool", "it does not take bool")
    return site.call("Maximum", x, 0)


@recipe("ReluGrad")
def relu_grad(site: Site, dy: Value, x: Value) -> Value:
    site.require_one_format()
    return site.call("Select", x > 0, dy, 0)


@recipe("GeLU")
def gelu(site: Site, x: Value) -> Value:
    if site.device != "Ascend":
        return x * (site.call("Tanh", (x + x * x * x * _CUBIC) * _ROOT_2_OVER_PI) + 1) * 0.5
    wide = site.cast(x, "float32")
    inner = wide + wide * wide * wide * _CUBIC
    return site.cast(wide / (site.call("Exp", inner * (-2 * _ROOT_2_OVER_PI)) + 1), x.dtype)


@recipe("GeLUGrad")
def gelu_grad(site: Site, dy: Value, x: Value) -> Value:
    site.require_one_format()
    dtype, dy, x = x.dtype, site.cast(dy, "float32"), site.cast(x, "float32")
    square = x * x
    tanh = site.call("Tanh", _ROOT_2_OVER_PI * (x + _CUBIC * (x * square)))
    slope = _ROOT_2_OVER_PI * (1 + 3 * _CUBIC * square)
    return site.cast(dy * (0.5 * (1 + tanh) + 0.5 * x * (1 - tanh * tanh) * slope), dtype)


@recipe("FastGeLU", "FastGelu")
def fast_gelu(site: Site, x: Value) -> Value:
    size = site.call("Abs", x)
    above = x * site.call("Exp", _FAST_GELU / 2 * (x - size))
    return site.call("Div", above, site.call("Exp", -_FAST_GELU * size) + 1)


@recipe("FastGeLUGrad", "FastGeluGrad")
def fast_gelu_grad(site: Site, dy: Value, x: Value) -> Value:
    size = site.call("Abs", x)
    decay = site.call("Exp", -_FAST_GELU * size)
    above = site.call("Exp", (x - size) * _FAST_GELU) + (_FAST_GELU * (x * decay) + decay)
    below = decay + 1
    return site.call("Div", above, below * below) * dy


@recipe("Sigmoid")
def sigmoid(site: Site, x: Value) -> Value:
    wide = x if site.is_early_release else site.cast(x, "float32")
    return site.cast(site.call("Div", 1, site.call("Exp", -wide) + 1), site.op.output.dtype)


@recipe("SigmoidGrad")
def sigmoid_grad(site: Site, y: Value, dy: Value) -> Value:
    site.require_one_format()
    return (1 - y) * (y * dy)


@recipe("SiLU")
def silu(site: Site, x: Value) -> Value:
    return site.call("Div", x, site.call("Exp", -x) + 1)


@recipe("SiLUGrad")
def silu_grad(site: Site, dy: Value, x: Value) -> Value:
    dtype = x.dtype
    if dtype == "float16":
        x, dy = site.cast(x, "float32"), site.cast(dy, "float32")
    below = site.call("Exp", -x) + 1
    gate, y = site.call("Div", 1, below), site.call("Div", x, below)
    return site.cast((gate + y - gate * y) * dy, dtype)


@recipe("Tanh")
def tanh_by_exp(site: Site, x: Value) -> Value:
    site.require_dtype(x, "float32")
    return site.call("Reciprocal", site.call("Exp", x * 2) + 1) * -2 + 1


@recipe("Cosh")
def cosh(site: Site, x: Value) -> Value:
    site.require_dtype(x, "float32")
    return site.call("Div", site.call("Exp", x) + site.call("Exp", x * -1), 2)


@recipe("TanhGrad")
def tanh_grad(site: Site, y: Value, dy: Value) -> Value:
    site.require_one_format()
    dtype = y.dtype
    if dtype in ("float16", "bfloat16") and not site.is_early_release:
        y, dy = site.cast(y, "float32"), site.cast(dy, "float32")
    return site.cast(dy * (1 - y * y), dtype)


@recipe("Softplus")
def softplus(site: Site, x: Value) -> Value:
    site.require_dtype(x, "float16", "float32")
    fraction_bits = 52 if x.dtype == "float32" else 23
    cutoff = fraction_bits * math.log(2) - 2
    exp = site.call("Exp", x)
    return site.call(
        "Select", x < -cutoff, exp, site.call("Select", x > cutoff, x, site.call("Log", exp + 1))
    )


@recipe("SoftplusGrad")
def softplus_grad(site: Site, dy: Value, x: Value) -> Value:
    site.require_dtype(x, "float16", "float32")
    return dy / (site.call("Exp", -x) + 1)


@recipe("Softsign")
def softsign(site: Site, x: Value) -> Value:
    site.require_dtype(x, "float16", "float32")
    return x / (site.call("Abs", x) + 1)


@recipe("HSigmoid")
def hard_sigmoid(site: Site, x: Value) -> Value:
    line = site.call("Div", site.cast(x, "float32"), 6) + 0.5
    return site.cast(site.call("Maximum", site.call("Minimum", line, 1), 0), x.dtype)


@recipe("HSwish")
def hard_swish(site: Site, x: Value) -> Value:
    site.require(x.dtype != "bool", "it does not take bool")
    wide = site.cast(x, "float32")
    return site.cast(site.call("Minimum", site.call("Maximum", wide + 3, 0), 6) / 6 * wide, x.dtype)


@recipe("LeakyReLUExt")
def leaky_relu(site: Site, x: Value, slope: Value) -> Value:
    site.require_dtype(slope, "float32")
    wide = site.cast(x, "float32")
    return site.cast(site.call("Select", wide < 0, wide * slope, wide), x.dtype)


@recipe("SigmoidCrossEntropyWithLogits")
def sigmoid_cross_entropy(site: Site, logits: Value, labels: Value) -> Value:
    site.require_one_format()
    tail = site.call("Log", 1 + site.call("Exp", -site.call("Abs", logits)))
    return site.call("Maximum", logits, 0) - logits * labels + tail


@recipe("SigmoidCrossEntropyWithLogitsGrad")
def sigmoid_cross_entropy_grad(site: Site, logits: Value, labels: Value, dy: Value) -> Value:
    site.require_one_format()
    return (1 / (1 + site.call("Exp", -logits)) - labels) * dy
