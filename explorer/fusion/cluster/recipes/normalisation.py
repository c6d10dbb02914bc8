"""Softmax, layer norms and means: recipes built around a reduction."""

from math import prod

from explorer.fusion.cluster.recipes.expansion import Site, recipe
from explorer.graph import Value


@recipe("Softmax")
def softmax(site: Site, x: Value) -> Value:
    site.require(site.device != "Ascend", "it is never expanded on Ascend")
    return _softmax(site, x, site.axes(x, 1, default=-1))


def _softmax(site: Site, x: Value, axes: tuple[int, ...]) -> Value:
    exp = site.call("Exp", x - site.max(x, axes))
    return exp / site.sum(exp, axes)


@recipe("LogSoftmax")
def log_softmax(site: Site, x: Value) -> Value:
    site.require_plain_format(x)
    axes = site.axes(x, 1, default=-1)
    compared = site.cast(x, "float16") if site.device == "Ascend" else x
    shifted = x - site.cast(site.max(compared, axes), x.dtype)
    return shifted - site.call("Log", site.sum(site.call("Exp", shifted), axes))


@recipe("LogSoftmaxGrad")
def log_softmax_grad(site: Site, y: Value, dy: Value) -> Value:
    site.require_plain_format(y)
    return dy - site.call("Exp", y) * site.sum(dy, site.axes(y, 2, default=-1))


@recipe("SoftmaxBackward")
def softmax_backward(site: Site, dy: Value, y: Value) -> Value:
    last = len(y.shape) - 1
    site.require(site.setting("dim", 2, -1) in (-1, last), "its axis is not the last")
    return y * (dy - site.sum(y * dy, [last]))


@recipe("SoftmaxCrossEntropyWithLogits")
def softmax_cross_entropy(site: Site, logits: Value, labels: Value) -> tuple[Value, ...]:
    site.require_plain_format(logits)
    chances = _softmax(site, logits, (-1,))
    weighted = labels * site.call("Log", site.call("Maximum", chances, 1e-6))
    return -site.sum(weighted, [-1], keep_dims=False), chances - labels


def _working_dtype(site: Site, x: Value) -> str:
    return "float32" if site.device == "Ascend" and x.dtype == "float16" else x.dtype


def _first_axis(site: Site, x: Value, name: str, position: int) -> int:
    axis: int = site.setting(name, position, -1)
    site.require(-len(x.shape) <= axis < len(x.shape), f"its {name} is out of range")
    return axis % len(x.shape)


@recipe("LayerNorm")
def layer_norm(site: Site, x: Value, gamma: Value, beta: Value) -> tuple[Value, ...]:
    site.require_plain_format(x)
    dtype, working = x.dtype, _working_dtype(site, x)
    if working != dtype:
        x, gamma, beta = (site.cast(each, working) for each in (x, gamma, beta))
    first = _first_axis(site, x, "begin_norm_axis", 3)
    axes, share = range(first, len(x.shape)), 1 / (prod(x.shape[first:]) or 1)
    mean = site.sum(x, axes) * share
    centred = x - mean
    variance = site.sum(centred * centred, axes) * share
    y = centred * site.call("Rsqrt", variance + site.setting("epsilon", 5, 1e-7)) * gamma + beta
    return tuple(site.cast(each, dtype) for each in (y, mean, variance))


@recipe("LayerNormGrad")
def layer_norm_grad(
    site: Site, x: Value, dy: Value, variance: Value, mean: Value, gamma: Value
) -> tuple[Value, ...]:
    site.require_plain_format(x)
    dtype, working = x.dtype, _working_dtype(site, x)
    if working != dtype:
        x, dy, variance, mean, gamma = (site.cast(each, working) for each in (x, dy, variance, mean, gamma))
    first = _first_axis(site, x, "begin_norm_axis", 5)
    axes, share = range(first, len(x.shape)), 1 / (prod(x.shape[first:]) or 1)
    batch = range(_first_axis(site, x, "begin_params_axis", 6))

    scale = site.call("Exp", site.call("Log", variance + site.op.attrs.get("epsilon", 1e-12)) * -0.5)
    centred, scaled_dy = x - mean, dy * gamma
    d_variance = site.sum(scaled_dy * centred, axes) * (scale * (scale * scale)) * -0.5
    d_mean = scale * -1 * site.sum(scaled_dy, axes) + site.sum(-2 * centred, axes) * share * d_variance
    dx = scaled_dy * scale + d_variance * centred * 2 * share + d_mean * share
    d_gamma = site.sum(dy * (centred * scale), batch, keep_dims=False)
    d_beta = site.sum(dy, batch, keep_dims=False)
    return tuple(site.cast(each, dtype) for each in (dx, d_gamma, d_beta))


@recipe("RmsNorm")
def rms_norm(site: Site, x: Value, gamma: Value) -> tuple[Value, ...]:
    site.require(x.shape and x.shape[-1] > 0, "its last dimension is not known")
    wide = site.cast(x, "float32")
    mean_square = site.sum(wide * wide * (1 / x.shape[-1]), [-1])
    scale = site.call("Rsqrt", mean_square + site.setting("epsilon", 2, 1e-6))
    return site.cast(wide * scale * site.cast(gamma, "float32"), x.dtype), scale


def _sum_and_count(site: Site, x: Value) -> tuple[Value, int]:
    site.require(x.shape, "its input is a scalar")
    axes = site.axes(x, 1, default=())
    site.require(all(x.shape[axis] >= 0 for axis in axes), "a reduced axis has an unknown size")
    keep_dims = len(site.op.output.shape) == len(x.shape)
    return site.sum(x, axes, keep_dims), prod(x.shape[axis] for axis in axes)


@recipe("ReduceMean")
def reduce_mean(site: Site, x: Value) -> Value:
    total, count = _sum_and_count(site, x if site.is_early_release else site.cast(x, "float32"))
    return site.cast(total / count, x.dtype)


@recipe("SumExt", "MeanExt")
def sum_or_mean(site: Site, x: Value) -> Value:
    site.require_dtype(x, "float16", "bfloat16", "float32")
    total, count = _sum_and_count(site, site.cast(x, "float32"))
    return site.cast(
        site.call("Div", total, count) if site.op.type == "MeanExt" else total, site.op.output.dtype
    )
