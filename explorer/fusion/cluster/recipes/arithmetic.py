"""Compound arithmetic and its gradients."""

import operator
from functools import reduce

from explorer.fusion.cluster.recipes.emitter import Emitter, NotModelledError, recipe
from explorer.graph import Value


@recipe("Square")
def square(emit: Emitter, x: Value) -> Value:
    return x * x


@recipe("SquaredDifference")
def squared_difference(emit: Emitter, x: Value, y: Value) -> Value:
    emit.require_one_format()
    emit.require(x.dtype != "float64", "it does not take float64")
    difference = x - y
    return difference * difference


@recipe("SquareSumAll")
def square_sum_all(emit: Emitter, x: Value, y: Value) -> tuple[Value, ...]:
    return tuple(emit.sum(each * each, (), keep_dims=False) for each in (x, y))


@recipe("AddN")
def add_n(emit: Emitter) -> Value:
    emit.require_one_format()
    emit.require(len(emit.operands) >= 2, "it has a single input")
    return reduce(operator.add, emit.operands)


@recipe("FusedMulAdd")
def fused_mul_add(emit: Emitter, x: Value, y: Value, z: Value) -> Value:
    return x * y + z


@recipe("Addcmul")
def add_product(emit: Emitter, base: Value, x: Value, y: Value, factor: Value) -> Value:
    return base + factor * (x * y)


@recipe("AddExt", "SubExt")
def add_scaled(emit: Emitter, x: Value, y: Value) -> Value:
    emit.require(x.dtype != "bool", "it does not take bool")
    if x.dtype == "bfloat16" or not all(each.tensor.is_constant for each in emit.operands[2:]):
        raise NotModelledError
    return emit(emit.op.type.removesuffix("Ext"), x, y * emit.setting("alpha", 2, 1))


@recipe("Muls")
def multiply_by_scalar(emit: Emitter, x: Value) -> Value:
    factor: float = emit.setting("other", 1)
    return emit.cast(x, emit.op.output.dtype) * factor


@recipe("Erfc")
def erfc(emit: Emitter, x: Value) -> Value:
    wide = emit.cast(x, "float32") if x.dtype == "float16" else x
    return emit.cast(1 - emit("Erf", wide), x.dtype)


@recipe("EqualCount")
def equal_count(emit: Emitter, x: Value, y: Value) -> Value:
    emit.require_dtype(x, "float16", "float32", "int32")
    emit.require(x.shape == y.shape, "its inputs differ in shape")
    count = emit.sum(emit.cast(emit("Equal", x, y), "float32"), (), keep_dims=False)
    return emit.cast(emit.reshape(count, (1,)), x.dtype)


@recipe("ClipByNormNoDivSum")
def clip_norm(emit: Emitter, x: Value, threshold: Value, fallback: Value, floor: Value) -> Value:
    emit.require_one_format()
    above = x > threshold
    root = emit("Sqrt", emit("Select", above, x, fallback))
    return emit("Maximum", emit("Select", above, root, x), floor)


@recipe("SqrtGrad")
def sqrt_grad(emit: Emitter, y: Value, dy: Value) -> Value:
    emit.require_one_format()
    return dy / (y * 2)


@recipe("RsqrtGrad")
def rsqrt_grad(emit: Emitter, y: Value, dy: Value) -> Value:
    return y * y * y * dy * -0.5


@recipe("DropoutGrad")
def dropout_grad(emit: Emitter, dy: Value, mask: Value) -> Value:
    emit.require_one_format()
    kept: float = emit.setting("keep_prob", 2)
    emit.require(kept > 0, "it keeps nothing")
    return dy * (1 / kept) * mask


@recipe("MaximumGrad", "MinimumGrad")
def extremum_grad(emit: Emitter, x: Value, y: Value, dout: Value) -> tuple[Value, ...]:
    emit.require_one_format()
    emit.require(
        emit.op.attrs.get("grad_x", True) or emit.op.attrs.get("grad_y", True), "no gradient is asked for"
    )
    x_wins = x >= y if emit.op.type == "MaximumGrad" else x <= y
    dx = emit("Cast", x_wins, dtype=x.dtype) * dout
    return _unbroadcast(emit, dx, x), _unbroadcast(emit, dout - dx, y)


def _unbroadcast(emit: Emitter, gradient: Value, like: Value) -> Value:
    padded = (1,) * (len(gradient.shape) - len(like.shape)) + like.shape
    axes = [axis for axis, size in enumerate(gradient.shape) if size != padded[axis]]
    if not axes:
        return gradient
    total = emit.sum(gradient, axes, keep_dims=False)
    return total if total.shape == like.shape else emit.reshape(total, like.shape)


@recipe("MatMul", "BatchMatMul")
def outer_product(emit: Emitter, left: Value) -> Value:
    emit.require(emit.device == "Ascend", "it is only expanded on Ascend")
    inner = left.shape[-2:][0 if emit.op.attrs.get("transpose_a") else 1 :][:1]
    emit.require(inner == (1,), "its inner dimension is not 1")
    raise NotModelledError
