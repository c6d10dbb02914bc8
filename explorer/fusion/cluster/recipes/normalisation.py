"""Softmax, layer norms and means: recipes built around a reduction."""

from math import prod

from explorer.fusion.cluster.recipes.emitter import Emitter, recipe
from explorer.graph import Value


@recipe("Softmax")
def softmax(emit: Emitter, x: Value) -> Value:
    axes = emit.axes(x, 1, default=-1)
    if emit.device != "Ascend":
        return softmax_along(emit, x, axes)
    emit.require(emit.is_revised, "this release never expands it on Ascend")
    working = _working_dtype(emit, x)
    exp = emit("Exp", emit.cast(x, working) - emit.cast(emit.max(emit.cast(x, "float16"), axes), working))
    return emit.cast(exp / emit.sum(exp, axes), x.dtype)


def softmax_along(emit: Emitter, x: Value, axes: tuple[int, ...]) -> Value:
    exp = emit("Exp", x - emit.max(x, axes))
    return exp / emit.sum(exp, axes)


@recipe("LogSoftmax")
def log_softmax(emit: Emitter, x: Value) -> Value:
    emit.require_format()
    axes = emit.axes(x, 1, default=-1)
    compared = emit.cast(x, "float16") if emit.device == "Ascend" else x
    shifted = x - emit.cast(emit.max(compared, axes), x.dtype)
    return shifted - emit("Log", emit.sum(emit("Exp", shifted), axes))


@recipe("LogSoftmaxGrad")
def log_softmax_grad(emit: Emitter, y: Value, dy: Value) -> Value:
    emit.require_format()
    return dy - emit("Exp", y) * emit.sum(dy, emit.axes(y, 2, default=-1))


@recipe("SoftmaxBackward")
def softmax_backward(emit: Emitter, dy: Value, y: Value) -> Value:
    last = len(y.shape) - 1
    emit.require(emit.setting("dim", 2, -1) in (-1, last), "its axis is not the last")
    return y * (dy - emit.sum(y * dy, [last]))


@recipe("SoftmaxGradExt")
def softmax_grad(emit: Emitter, dy: Value, y: Value, scale: Value) -> Value:
    emit.require_format()
    total = emit("ReduceSum", dy * y, axis=emit.axes(dy, 3, -1), keep_dims=True, reduce_output_fuse=True)
    return (dy - total) * y * scale


def _working_dtype(emit: Emitter, x: Value) -> str:
    return "float32" if emit.device == "Ascend" and x.dtype == "float16" else x.dtype


def _first_axis(emit: Emitter, x: Value, name: str, position: int) -> int:
    axis: int = emit.setting(name, position, -1)
    emit.require(-len(x.shape) <= axis < len(x.shape), f"its {name} is out of range")
    return axis % len(x.shape)


@recipe("LayerNorm")
def layer_norm(emit: Emitter, x: Value, gamma: Value, beta: Value) -> tuple[Value, ...]:
    emit.require_format()
    dtype, working = x.dtype, _working_dtype(emit, x)
    if working != dtype:
        x, gamma, beta = (emit.cast(each, working) for each in (x, gamma, beta))
    first = _first_axis(emit, x, "begin_norm_axis", 3)
    axes, share = range(first, len(x.shape)), 1 / (prod(x.shape[first:]) or 1)
    mean = emit.sum(x, axes) * share
    centred = x - mean
    variance = emit.sum(centred * centred, axes) * share
    y = centred * emit("Rsqrt", variance + emit.setting("epsilon", 5, 1e-7)) * gamma + beta
    return tuple(emit.cast(each, dtype) for each in (y, mean, variance))


@recipe("LayerNormGrad")
def layer_norm_grad(
    emit: Emitter, x: Value, dy: Value, variance: Value, mean: Value, gamma: Value
) -> tuple[Value, ...]:
    emit.require_format()
    dtype, working = x.dtype, _working_dtype(emit, x)
    alike = all(each.dtype == dtype for each in (dy, variance, mean, gamma))
    emit.require(alike or emit.device == "Ascend", "its inputs differ in dtype")
    if working != dtype:
        x, dy, variance, mean, gamma = (emit.cast(each, working) for each in (x, dy, variance, mean, gamma))
    first = _first_axis(emit, x, "begin_norm_axis", 5)
    axes, share = range(first, len(x.shape)), 1 / (prod(x.shape[first:]) or 1)
    batch = range(_first_axis(emit, x, "begin_params_axis", 6))

    scale = emit("Exp", emit("Log", variance + emit.op.attrs.get("epsilon", 1e-12)) * -0.5)
    centred, scaled_dy = x - mean, dy * gamma
    d_variance = emit.sum(scaled_dy * centred, axes) * (scale * (scale * scale)) * -0.5
    d_mean = scale * -1 * emit.sum(scaled_dy, axes) + emit.sum(-2 * centred, axes) * share * d_variance
    dx = scaled_dy * scale + d_variance * centred * 2 * share + d_mean * share
    d_gamma = emit.sum(dy * (centred * scale), batch, keep_dims=False)
    d_beta = emit.sum(dy, batch, keep_dims=False)
    return tuple(emit.cast(each, dtype) for each in (dx, d_gamma, d_beta))


@recipe("RmsNorm")
def rms_norm(emit: Emitter, x: Value, gamma: Value) -> tuple[Value, ...]:
    emit.require(x.shape and x.shape[-1] > 0, "its last dimension is not known")
    wide = emit.cast(x, "float32")
    mean_square = emit.sum(wide * wide * (1 / x.shape[-1]), [-1])
    scale = emit("Rsqrt", mean_square + emit.setting("epsilon", 2, 1e-6))
    return emit.cast(wide * scale * emit.cast(gamma, "float32"), x.dtype), scale


@recipe("RmsNormGrad")
def rms_norm_grad(emit: Emitter, dy: Value, x: Value, scale: Value, gamma: Value) -> tuple[Value, ...]:
    emit.require(x.shape and x.shape[-1] > 0, "its last dimension is not known")
    dtype = x.dtype
    dy, x, gamma = (emit.cast(each, "float32") for each in (dy, x, gamma))
    scaled_dy = dy * gamma
    pull = scale * scale * scale * emit.sum(x * scaled_dy, [-1]) * (-1 / x.shape[-1])
    d_gamma = emit.sum(dy * (x * scale), range(len(x.shape) - 1), keep_dims=False)
    return emit.cast(pull * x + scale * scaled_dy, dtype), d_gamma


def _sum_and_count(emit: Emitter, x: Value) -> tuple[Value, int]:
    emit.require(x.shape, "its input is a scalar")
    axes = emit.axes(x, 1, default=())
    emit.require(all(x.shape[axis] >= 0 for axis in axes), "a reduced axis has an unknown size")
    keep_dims = len(emit.op.output.shape) == len(x.shape)
    return emit.sum(x, axes, keep_dims), prod(x.shape[axis] for axis in axes)


@recipe("ReduceMean")
def reduce_mean(emit: Emitter, x: Value) -> Value:
    total, count = _sum_and_count(emit, emit.widened(x))
    return emit.cast(total / count, x.dtype)


@recipe("SumExt", "MeanExt")
def sum_or_mean(emit: Emitter, x: Value) -> Value:
    emit.require_dtype(x, "float16", "bfloat16", "float32")
    total, count = _sum_and_count(emit, emit.cast(x, "float32"))
    return emit.cast(emit("Div", total, count) if emit.op.type == "MeanExt" else total, emit.op.output.dtype)
