"""Ops that move, repeat or select data."""

from explorer.fusion.cluster.recipes.emitter import Emitter, recipe
from explorer.graph import Value
from explorer.graph.inference import as_tuple


@recipe("BiasAdd")
def bias_add(emit: Emitter, x: Value, bias: Value) -> Value:
    layout = emit.op.attrs.get("data_format", "NCHW")
    emit.require(layout in ("DefaultFormat", "NCHW", "NHWC"), f"it does not take the format {layout}")
    emit.require(not bias.tensor.is_dynamic, "the size of its bias is not known")
    if layout != "NHWC" and len(x.shape) > 2:
        bias = emit.reshape(bias, bias.shape + (1,) * (len(x.shape) - 2))
    return x + bias


@recipe("BiasAddGrad")
def bias_add_grad(emit: Emitter, dy: Value) -> Value:
    emit.require_format("NCHW", "NHWC")
    axes = (0, 1, 2) if "NHWC" in emit.formats else (0, 2, 3)[: max(len(dy.shape) - 1, 1)]
    return emit.sum(dy, axes, keep_dims=False)


@recipe("ExpandDims")
def expand_dims(emit: Emitter, x: Value) -> Value:
    emit.setting("axis", 1, 0)
    return emit.reshape(x, emit.op.output.shape)


@recipe("Squeeze")
def squeeze(emit: Emitter, x: Value) -> Value:
    has_attribute = emit.release["squeeze_has_axis"] or (emit.device != "CPU" and len(emit.operands) == 1)
    emit.require(has_attribute, "it looks for an axis attribute, which this release does not set")
    return emit.reshape(x, emit.op.output.shape)


@recipe("Identity")
def identity(emit: Emitter, x: Value) -> Value:
    return emit.reshape(x, x.shape)


@recipe("Tile")
def tile(emit: Emitter, x: Value) -> Value:
    repeats = as_tuple(emit.setting("dims", 1, ()))
    pairs = zip(reversed(x.shape), reversed(repeats), strict=False)
    emit.require(all(1 in pair for pair in pairs), "it repeats an axis that is longer than 1")
    return emit("BroadcastTo", x, shape=emit.op.output.shape)


@recipe("RepeatInterleaveInt")
def repeat_each(emit: Emitter, x: Value) -> Value:
    emit.require(emit.optional(2), "it has no dim")
    axis, times = emit.axes(x, 2, default=0)[0], emit.setting("repeats", 1)
    if x.shape[axis] == 1:
        return emit("BroadcastTo", x, shape=emit.op.output.shape)
    before, after = x.shape[: axis + 1], x.shape[axis + 1 :]
    repeated = emit("BroadcastTo", emit.reshape(x, (*before, 1, *after)), shape=(*before, times, *after))
    return emit.reshape(repeated, emit.op.output.shape)


@recipe("StandardNormal")
def standard_normal(emit: Emitter, shape: Value) -> Value:
    return emit("StandardNormal", shape, shape=emit.op.output.shape, dtype=emit.op.output.dtype)


@recipe("OnesLike", "ZerosLike", "ZerosLikeExt")
def constant_like(emit: Emitter, x: Value) -> Value:
    emit.require(x.tensor.elements, "its shape is dynamic or empty")
    fill = emit.builder.constant(emit.op.type == "OnesLike", emit.op.output.dtype)
    return emit("BroadcastTo", fill, shape=x.shape)


@recipe("FillV2")
def fill(emit: Emitter, shape: Value, value: Value) -> Value:
    emit.require(shape.tensor.is_constant, "its shape is not a constant")
    emit.require(value.tensor.is_constant, "its value is not a constant")
    return emit("BroadcastTo", value, shape=emit.op.output.shape)


@recipe("Slice")
def slice_(emit: Emitter, x: Value) -> Value:
    begin = as_tuple(emit.setting("begin", 1, ()))
    end = tuple(
        start + size for start, size in zip(begin, as_tuple(emit.setting("size", 2, ())), strict=False)
    )
    masks = dict.fromkeys(("shrink_axis_mask", "begin_mask", "ellipsis_mask", "new_axis_mask", "end_mask"), 0)
    return emit.builder.op("StridedSlice", x, name=None, begin=begin, end=end, **masks)


@recipe("ArgMaxWithValue", "ArgMinWithValue")
def index_and_value(emit: Emitter, x: Value) -> tuple[Value, ...]:
    emit.require_dtype(x, "float16", "float32")
    which, axes, shape = emit.op.type[3:6], emit.axes(x, 1, default=0), emit.op.output.shape
    keep_dims = len(shape) == len(x.shape)
    index = emit(f"Arg{which.lower()}", x, axis=axes)
    value = emit(f"Reduce{which}", x, axis=axes, keep_dims=keep_dims)
    return emit.reshape(index, shape) if keep_dims else index, value
