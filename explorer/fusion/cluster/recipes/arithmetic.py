"""Compound arithmetic and its gradients."""

import math
import operator
from functools import reduce

from explorer.fusion.cluster.recipes.emitter import Emitter, recipe
from explorer.fusion.editing import breadth
from explorer.graph import DEFAULT_FORMAT, Value

_FLOOR = 2
_ERF_FLAT = 3.92
_ERF_ABOVE = (0.05344375, 7.5517015, 101.62809, 1393.8062, 5063.7915, 29639.385)
_ERF_BELOW = (31.212858, 398.56964, 3023.1248, 13243.366, 26267.225)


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
    emit.require_one_format(DEFAULT_FORMAT, "NCHW")
    emit.require(len(emit.operands) >= 2, "it has a single input")
    return reduce(operator.add, emit.operands)


@recipe("FusedMulAdd")
def fused_mul_add(emit: Emitter, x: Value, y: Value, z: Value) -> Value:
    return x * y + z


@recipe("Addcmul")
def add_product(emit: Emitter, base: Value, x: Value, y: Value, factor: Value) -> Value:
    return base + factor * (x * y)


@recipe("AddExt", "SubExt")
def add_scaled(emit: Emitter, x: Value, y: Value, alpha: Value) -> Value:
    emit.require(x.dtype != "bool", "it does not take bool")
    emit.require(x.dtype == y.dtype, "its inputs differ in dtype")
    working = "float32" if (x.dtype, alpha.dtype) == ("bfloat16", "float32") else x.dtype
    if alpha.tensor.is_constant:
        alpha = emit.builder.constant(alpha.tensor.value, working)
    else:
        emit.require_dtype(alpha, "float16", "bfloat16", "float32", "int32")
    scaled = emit.cast(y, working) * emit.cast(alpha, working)
    return emit.cast(emit(emit.op.type.removesuffix("Ext"), emit.cast(x, working), scaled), x.dtype)


@recipe("Muls")
def multiply_by_scalar(emit: Emitter, x: Value, scalar: Value) -> Value:
    factor: float = emit.setting("other", 1)
    return emit.cast(x, max(x.dtype, scalar.dtype, key=breadth)) * factor


@recipe("DivMod")
def rounded_division(emit: Emitter, x: Value, y: Value, _: Value) -> Value:
    if not emit.optional(2):
        return emit("Div", x, y)
    rounding = "Floor" if emit.setting("rounding_mode", 2) == _FLOOR else "Trunc"
    working = x.dtype if (rounding, x.dtype) == ("Floor", "float16") else "float32"
    ratio = emit("Div", emit.cast(x, working), emit.cast(y, working))
    if rounding == "Trunc" and x.dtype in ("float16", "bfloat16"):
        ratio = emit.cast(ratio, x.dtype)
    return emit.cast(emit(rounding, emit.cast(ratio, "float32")), x.dtype)


@recipe("LogicalXor")
def exclusive_or(emit: Emitter, x: Value, y: Value) -> Value:
    return emit("LogicalOr", *(emit("LogicalAnd", a, emit("LogicalNot", b)) for a, b in ((y, x), (x, y))))


@recipe("AcoshExt")
def area_cosh(emit: Emitter, x: Value) -> Value:
    wide = emit.cast(x, "float32")
    exact = emit("Log", emit("Sqrt", wide * wide + -1) + wide)
    return emit.cast(emit("Minimum", exact, emit("Log", wide) + math.log(2)), x.dtype)


@recipe("AsinhExt")
def area_sinh(emit: Emitter, x: Value) -> Value:
    wide = emit.cast(x, "float32")
    size = emit("Abs", wide)
    result = emit("Log", emit("Sqrt", size * size + 1) + size)
    return emit.cast(emit("Select", wide > 0, result, -result), x.dtype)


@recipe("Erf")
def erf(emit: Emitter, x: Value) -> Value:
    """Approximates Erf by a ratio of two polynomials, each evaluated by Horner's rule."""
    near = emit("Maximum", emit("Minimum", emit.cast(x, "float32"), _ERF_FLAT), -_ERF_FLAT)
    square = near * near
    above, below = square * _ERF_ABOVE[0] + _ERF_ABOVE[1], square + _ERF_BELOW[0]
    for upper, lower in zip(_ERF_ABOVE[2:], _ERF_BELOW[1:], strict=True):
        above, below = above * square + upper, below * square + lower
    return emit.cast(emit("Div", above * near, below), x.dtype)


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


@recipe("ClipByNorm")
def clip_by_norm(emit: Emitter, x: Value, most: Value) -> Value:
    emit.require_one_format()
    squares = emit.cast(emit.sum(x * x, emit.axes(x, 2, default=())), "float32")
    has_length = squares > 0
    length = emit("Select", has_length, emit("Sqrt", emit("Select", has_length, squares, 1)), squares)
    most = emit.cast(most, "float32")
    return emit.cast(x, "float32") * most / emit("Maximum", most, length)


@recipe("FloatStatus")
def float_status(emit: Emitter, x: Value) -> Value:
    if emit.device == "Ascend":
        overflowed = emit("LogicalNot", emit("IsFinite", x))
    else:
        overflowed = emit("LogicalOr", emit("IsInf", x), emit("IsNan", x))
    return emit("ElemAny", overflowed, dst_type="float32", outputs=[(emit.op.output.shape, "float32")])


@recipe("SqrtGrad")
def sqrt_grad(emit: Emitter, y: Value, dy: Value) -> Value:
    emit.require_one_format()
    return dy / (y * 2)


@recipe("RsqrtGrad")
def rsqrt_grad(emit: Emitter, y: Value, dy: Value) -> Value:
    return y * y * y * dy * -0.5


@recipe("Dropout")
def dropout(emit: Emitter, x: Value) -> tuple[Value, ...]:
    kept: float = emit.setting("keep_prob", 1)
    emit.require(kept > 0, "it keeps nothing")
    noise = emit("CudnnUniformReal", emit.builder.constant(x.shape, "int64"), outputs=[(x.shape, "float32")])
    mask = emit("Cast", emit.cast(noise, x.dtype) <= kept, dtype=x.dtype)
    return 1 / kept * x * mask, mask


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
def outer_product(emit: Emitter, left: Value, right: Value) -> Value:
    emit.require(emit.device == "Ascend", "it is only expanded on Ascend")
    factors = []
    for factor, flag, inner in ((left, "transpose_a", -1), (right, "transpose_b", -2)):
        shape = (*factor.shape[:-2], *factor.shape[:-3:-1]) if emit.op.attrs.get(flag) else factor.shape
        emit.require(len(shape) > 1 and shape[inner] == 1, "its inner dimension is not 1")
        factors.append(emit.reshape(factor, shape) if emit.op.attrs.get(flag) else factor)
    return factors[0] * factors[1]
