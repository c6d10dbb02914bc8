"""Activation functions and their gradients."""

import math

from explorer.fusion.cluster.recipes.emitter import Emitter, recipe
from explorer.graph import Value

_CUBIC = 0.044715
_ROOT_2_OVER_PI = math.sqrt(2 / math.pi)
_FAST_GELU = 1.702
_TANH_FLAT = 8.8


@recipe("ReLU")
def relu(emit: Emitter, x: Value) -> Value:
    emit.require(x.dtype != "bool", "it does not take bool")
    return emit("Maximum", x, 0)


@recipe("ReluGrad")
def relu_grad(emit: Emitter, dy: Value, x: Value) -> Value:
    emit.require_one_format()
    return emit("Select", x > 0, dy, 0) if emit.is_revised else emit("Cast", x > 0, dtype=dy.dtype) * dy


@recipe("GeLU")
def gelu(emit: Emitter, x: Value) -> Value:
    if emit.device != "Ascend":
        return x * (emit("Tanh", (x + x * x * x * _CUBIC) * _ROOT_2_OVER_PI) + 1) * 0.5
    wide = emit.cast(x, "float32")
    inner = wide + wide * wide * wide * _CUBIC
    return emit.cast(wide / (emit("Exp", inner * (-2 * _ROOT_2_OVER_PI)) + 1), x.dtype)


@recipe("GeLUGrad")
def gelu_grad(emit: Emitter, dy: Value, x: Value) -> Value:
    emit.require_one_format()
    dtype, dy, x = x.dtype, emit.widened(dy), emit.widened(x)
    square = x * x
    inner = _ROOT_2_OVER_PI * (x + _CUBIC * (x * square))
    tanh = _tanh_by_exp(emit, inner) if emit.device == "Ascend" else emit("Tanh", inner)
    slope = _ROOT_2_OVER_PI * (1 + 3 * _CUBIC * square)
    return emit.cast(dy * (0.5 * (1 + tanh) + 0.5 * x * (1 - tanh * tanh) * slope), dtype)


@recipe("FastGeLU", "FastGelu")
def fast_gelu(emit: Emitter, x: Value) -> Value:
    size = emit("Abs", x)
    above = x * emit("Exp", _FAST_GELU / 2 * (x - size))
    return emit("Div", above, emit("Exp", -_FAST_GELU * size) + 1)


@recipe("FastGeLUGrad", "FastGeluGrad")
def fast_gelu_grad(emit: Emitter, dy: Value, x: Value) -> Value:
    size = emit("Abs", x)
    decay = emit("Exp", -_FAST_GELU * size)
    above = emit("Exp", (x - size) * _FAST_GELU) + (_FAST_GELU * (x * decay) + decay)
    below = decay + 1
    return emit("Div", above, below * below) * dy


@recipe("Sigmoid")
def sigmoid(emit: Emitter, x: Value) -> Value:
    return emit.cast(emit("Div", 1, emit("Exp", -emit.widened(x)) + 1), emit.op.output.dtype)


@recipe("SigmoidGrad")
def sigmoid_grad(emit: Emitter, y: Value, dy: Value) -> Value:
    emit.require_one_format()
    return (1 - y) * (y * dy)


@recipe("SiLU")
def silu(emit: Emitter, x: Value) -> Value:
    return emit("Div", x, emit("Exp", -x) + 1)


@recipe("SiLUGrad")
def silu_grad(emit: Emitter, dy: Value, x: Value) -> Value:
    dtype = x.dtype
    if dtype == "float16":
        x, dy = emit.widened(x), emit.widened(dy)
    below = emit("Exp", -x) + 1
    gate, y = emit("Div", 1, below), emit("Div", x, below)
    return emit.cast((gate + y - gate * y) * dy, dtype)


def _tanh_by_exp(emit: Emitter, x: Value) -> Value:
    return emit("Reciprocal", emit("Exp", x * 2) + 1) * -2 + 1


@recipe("Tanh", "Sinh", "Cosh")
def hyperbolic(emit: Emitter, x: Value) -> Value:
    if emit.is_revised:
        emit.require_dtype(x, "float32")
    wide = emit.cast(x, "float32")
    if emit.op.type != "Tanh":
        both = emit("Add" if emit.op.type == "Cosh" else "Sub", emit("Exp", wide), emit("Exp", wide * -1))
        return emit.cast(emit("Div", both, 2), x.dtype)
    if not emit.release["tanh_clamps"]:
        return emit.cast(_tanh_by_exp(emit, wide), x.dtype)
    growth = emit("Exp", emit("Minimum", emit("Maximum", x, -_TANH_FLAT), _TANH_FLAT) * 2)
    return emit("Div", growth + -1, growth + 1)


@recipe("TanhGrad")
def tanh_grad(emit: Emitter, y: Value, dy: Value) -> Value:
    emit.require_one_format()
    dtype = y.dtype
    if dtype in ("float16", "bfloat16"):
        y, dy = emit.widened(y), emit.widened(dy)
    return emit.cast(dy * (1 - y * y), dtype)


@recipe("Softplus")
def softplus(emit: Emitter, x: Value) -> Value:
    emit.require_dtype(x, "float16", "float32")
    fraction_bits = 52 if x.dtype == "float32" else 23
    cutoff = fraction_bits * math.log(2) - 2
    exp = emit("Exp", x)
    return emit("Select", x < -cutoff, exp, emit("Select", x > cutoff, x, emit("Log", exp + 1)))


@recipe("SoftplusGrad")
def softplus_grad(emit: Emitter, dy: Value, x: Value) -> Value:
    emit.require_dtype(x, "float16", "float32")
    return dy / (emit("Exp", -x) + 1)


@recipe("Softsign")
def softsign(emit: Emitter, x: Value) -> Value:
    emit.require_dtype(x, "float16", "float32")
    return x / (emit("Abs", x) + 1)


@recipe("HSigmoid")
def hard_sigmoid(emit: Emitter, x: Value) -> Value:
    line = emit("Div", emit.cast(x, "float32"), 6) + 0.5
    return emit.cast(emit("Maximum", emit("Minimum", line, 1), 0), x.dtype)


@recipe("HSwish")
def hard_swish(emit: Emitter, x: Value) -> Value:
    emit.require(x.dtype != "bool", "it does not take bool")
    wide = emit.cast(x, "float32")
    gate = emit("Minimum", emit("Maximum", wide + 3, 0), 6)
    return emit.cast((gate * (1 / 6) if emit.is_revised else gate / 6) * wide, x.dtype)


@recipe("LeakyReLUExt")
def leaky_relu(emit: Emitter, x: Value, slope: Value) -> Value:
    emit.require_dtype(slope, "float32")
    wide = emit.cast(x, "float32")
    return emit.cast(emit("Select", wide < 0, wide * slope, wide), x.dtype)


@recipe("EluExt")
def elu(emit: Emitter, x: Value) -> Value:
    wide, alpha = emit.cast(x, "float32"), emit.setting("alpha", 1)
    below = (emit("Exp", emit("Minimum", wide, 0)) - 1) * alpha
    return emit.cast(emit("Maximum", wide, 0) + below, x.dtype)


@recipe("SoftplusExt")
def scaled_softplus(emit: Emitter, x: Value) -> Value:
    wide, beta = emit.cast(x, "float32"), emit.setting("beta", 1)
    scaled = wide * beta
    soft = emit("Div", emit("Log", emit("Exp", scaled) + 1), beta)
    return emit.cast(emit("Select", scaled > emit.setting("threshold", 2), wide, soft), x.dtype)


@recipe("HShrink")
def hard_shrink(emit: Emitter, x: Value) -> Value:
    emit.require(not x.tensor.is_dynamic, "its shape is dynamic")
    wide = emit.widened(x)
    return emit.cast(emit("Select", emit("Abs", wide) <= emit.setting("lambd", 1), 0, wide), x.dtype)
