"""Compound arithmetic and its gradients."""

import operator
from functools import reduce

from explorer.fusion.cluster.recipes.expansion import NotModelledError, Site, recipe
from explorer.graph import Value


@recipe("Square")
def square(site: Site, x: Value) -> Value:
    return x * x


@recipe("SquaredDifference")
def squared_difference(site: Site, x: Value, y: Value) -> Value:
    site.require_one_format()
    site.require(x.dtype != "float64", "it does not take float64")
    difference = x - y
    return difference * difference


@recipe("SquareSumAll")
def square_sum_all(site: Site, x: Value, y: Value) -> tuple[Value, ...]:
    return tuple(site.sum(each * each, (), keep_dims=False) for each in (x, y))


@recipe("AddN")
def add_n(site: Site) -> Value:
    site.require_one_format()
    site.require(len(site.operands) >= 2, "it has a single input")
    return reduce(operator.add, site.operands)


@recipe("FusedMulAdd")
def fused_mul_add(site: Site, x: Value, y: Value, z: Value) -> Value:
    return x * y + z


@recipe("Addcmul")
def add_product(site: Site, base: Value, x: Value, y: Value, factor: Value) -> Value:
    return base + factor * (x * y)


@recipe("AddExt", "SubExt")
def add_scaled(site: Site, x: Value, y: Value) -> Value:
    site.require(x.dtype != "bool", "it does not take bool")
    if x.dtype == "bfloat16" or not all(each.tensor.is_constant for each in site.operands[2:]):
        raise NotModelledError
    return site.call(site.op.type.removesuffix("Ext"), x, y * site.setting("alpha", 2, 1))


@recipe("Muls")
def multiply_by_scalar(site: Site, x: Value) -> Value:
    factor: float = site.setting("other", 1)
    return site.cast(x, site.op.output.dtype) * factor


@recipe("Erfc")
def erfc(site: Site, x: Value) -> Value:
    wide = site.cast(x, "float32") if x.dtype == "float16" else x
    return site.cast(1 - site.call("Erf", wide), x.dtype)


@recipe("EqualCount")
def equal_count(site: Site, x: Value, y: Value) -> Value:
    site.require_dtype(x, "float16", "float32", "int32")
    site.require(x.shape == y.shape, "its inputs differ in shape")
    count = site.sum(site.cast(site.call("Equal", x, y), "float32"), (), keep_dims=False)
    return site.cast(site.reshape(count, (1,)), x.dtype)


@recipe("ClipByNormNoDivSum")
def clip_norm(site: Site, x: Value, threshold: Value, fallback: Value, floor: Value) -> Value:
    site.require_one_format()
    above = x > threshold
    root = site.call("Sqrt", site.call("Select", above, x, fallback))
    return site.call("Maximum", site.call("Select", above, root, x), floor)


@recipe("SqrtGrad")
def sqrt_grad(site: Site, y: Value, dy: Value) -> Value:
    site.require_one_format()
    return dy / (y * 2)


@recipe("RsqrtGrad")
def rsqrt_grad(site: Site, y: Value, dy: Value) -> Value:
    return y * y * y * dy * -0.5


@recipe("DropoutGrad")
def dropout_grad(site: Site, dy: Value, mask: Value) -> Value:
    site.require_one_format()
    kept: float = site.setting("keep_prob", 2)
    site.require(kept > 0, "it keeps nothing")
    return dy * (1 / kept) * mask


@recipe("MaximumGrad", "MinimumGrad")
def extremum_grad(site: Site, x: Value, y: Value, dout: Value) -> tuple[Value, ...]:
    site.require_one_format()
    site.require(
        site.op.attrs.get("grad_x", True) or site.op.attrs.get("grad_y", True), "no gradient is asked for"
    )
    x_wins = x >= y if site.op.type == "MaximumGrad" else x <= y
    dx = site.call("Cast", x_wins, dtype=x.dtype) * dout
    return _unbroadcast(site, dx, x), _unbroadcast(site, dout - dx, y)


def _unbroadcast(site: Site, gradient: Value, like: Value) -> Value:
    padded = (1,) * (len(gradient.shape) - len(like.shape)) + like.shape
    axes = [axis for axis, size in enumerate(gradient.shape) if size != padded[axis]]
    if not axes:
        return gradient
    total = site.sum(gradient, axes, keep_dims=False)
    return total if total.shape == like.shape else site.reshape(total, like.shape)


@recipe("MatMul", "BatchMatMul")
def outer_product(site: Site, left: Value) -> Value:
    site.require(site.device == "Ascend", "it is only expanded on Ascend")
    inner = left.shape[-2:][0 if site.op.attrs.get("transpose_a") else 1 :][:1]
    site.require(inner == (1,), "its inner dimension is not 1")
    raise NotModelledError
