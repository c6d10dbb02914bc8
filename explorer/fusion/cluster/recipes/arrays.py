"""Ops that move, repeat or select data."""

from explorer.fusion.cluster.recipes.expansion import Site, recipe
from explorer.graph import Value
from explorer.graph.inference import as_tuple


@recipe("BiasAdd")
def bias_add(site: Site, x: Value, bias: Value) -> Value:
    layout = site.op.attrs.get("data_format", "NCHW")
    site.require(layout in ("DefaultFormat", "NCHW", "NHWC"), f"it does not take the format {layout}")
    site.require(not bias.tensor.is_dynamic, "the size of its bias is not known")
    if layout != "NHWC" and len(x.shape) > 2:
        bias = site.reshape(bias, bias.shape + (1,) * (len(x.shape) - 2))
    return x + bias


@recipe("BiasAddGrad")
def bias_add_grad(site: Site, dy: Value) -> Value:
    site.require_plain_format(dy)
    axes = (0, 1, 2) if dy.tensor.format == "NHWC" else (0, 2, 3)[: max(len(dy.shape) - 1, 1)]
    return site.sum(dy, axes, keep_dims=False)


@recipe("ExpandDims")
def expand_dims(site: Site, x: Value) -> Value:
    site.setting("axis", 1, 0)
    return site.reshape(x, site.op.output.shape)


@recipe("Squeeze")
def squeeze(site: Site, x: Value) -> Value:
    has_attribute = site.is_early_release or (site.device != "CPU" and len(site.operands) == 1)
    site.require(has_attribute, "it looks for an axis attribute, which this release does not set")
    return site.reshape(x, site.op.output.shape)


@recipe("Identity")
def identity(site: Site, x: Value) -> Value:
    return site.reshape(x, x.shape)


@recipe("Tile")
def tile(site: Site, x: Value) -> Value:
    repeats = as_tuple(site.setting("dims", 1, ()))
    pairs = zip(reversed(x.shape), reversed(repeats), strict=False)
    site.require(all(1 in pair for pair in pairs), "it repeats an axis that is longer than 1")
    return site.call("BroadcastTo", x, shape=site.op.output.shape)


@recipe("OnesLike", "ZerosLike", "ZerosLikeExt")
def constant_like(site: Site, x: Value) -> Value:
    site.require(x.tensor.elements, "its shape is dynamic or empty")
    fill = site.builder.constant(site.op.type == "OnesLike", site.op.output.dtype)
    return site.call("BroadcastTo", fill, shape=x.shape)


@recipe("FillV2")
def fill(site: Site, shape: Value, value: Value) -> Value:
    site.require(shape.tensor.is_constant, "its shape is not a constant")
    return site.call("BroadcastTo", value, shape=site.op.output.shape)


@recipe("Slice")
def slice_(site: Site, x: Value) -> Value:
    begin = as_tuple(site.setting("begin", 1, ()))
    end = tuple(
        start + size for start, size in zip(begin, as_tuple(site.setting("size", 2, ())), strict=False)
    )
    masks = dict.fromkeys(("shrink_axis_mask", "begin_mask", "ellipsis_mask", "new_axis_mask", "end_mask"), 0)
    return site.builder.op("StridedSlice", x, name=None, begin=begin, end=end, **masks)


@recipe("ArgMaxWithValue", "ArgMinWithValue")
def index_and_value(site: Site, x: Value) -> tuple[Value, ...]:
    site.require_dtype(x, "float16", "float32")
    which, axes, shape = site.op.type[3:6], site.axes(x, 1, default=0), site.op.output.shape
    keep_dims = len(shape) == len(x.shape)
    index = site.call(f"Arg{which.lower()}", x, axis=axes)
    value = site.call(f"Reduce{which}", x, axis=axes, keep_dims=keep_dims)
    return site.reshape(index, shape) if keep_dims else index, value
