"""The shape and dtype of an op's results, worked out from its operands."""

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from math import prod
from typing import Any

from explorer.graph.errors import ExplorerError, is_whole
from explorer.graph.tensor import UNKNOWN_RANK, Shape, Tensor, shape_text

Result = tuple[Shape, str]
Attrs = Mapping[str, Any]
Rule = Callable[[Sequence[Tensor], Attrs], list[Result]]

_RULES: dict[str, tuple[int, Rule]] = {}


class _Mismatch(Exception):  # noqa: N818
    """The operands do not suit the op; `infer` adds which op."""


def least_operands(op_type: str) -> int | None:
    """Returns how many operands the op needs, or None if its result cannot be inferred."""
    return _RULES[op_type][0] if op_type in _RULES else None


def inferable_ops() -> list[str]:
    return list(_RULES)


def infer(op_type: str, operands: Sequence[Tensor], attrs: Attrs) -> list[Result]:
    """Infers an op's results. `operands` holds only data; axes, shapes and the like come in `attrs`."""
    needed, rule = _RULES[op_type]
    try:
        if len(operands) < needed:
            raise _Mismatch(f"it takes {needed} operands, not {len(operands)}")
        return rule(operands, attrs)
    except _Mismatch as mismatch:
        raise ExplorerError(f"Cannot build {op_type}: {mismatch}.") from None


def _rule(op_types: str, operands: int = 1) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        _RULES.update(dict.fromkeys(op_types.split(), (operands, rule)))
        return rule

    return register


def _required(attrs: Attrs, name: str) -> Any:
    if name not in attrs:
        raise _Mismatch(f"it needs {name}=...")
    return attrs[name]


def as_tuple(value: int | Sequence[int]) -> tuple[int, ...]:
    """Turns an integer or several, of any kind such as NumPy's, into a tuple of Python's integers."""
    try:
        return tuple(map(operator.index, value if isinstance(value, Iterable) else [value]))
    except TypeError:
        raise ExplorerError(f"Axes and dimensions must be whole numbers, not {value!r}.") from None


def _axis(axis: int, rank: int) -> int:
    if not is_whole(axis):
        raise _Mismatch(f"an axis is a whole number, not {axis!r}")
    if not -rank <= axis < max(rank, 1):
        raise _Mismatch(f"axis {axis} is outside a tensor of rank {rank}")
    return axis % max(rank, 1)


def reduced_axes(axis: int | Sequence[int], rank: int) -> tuple[int, ...]:
    """Returns a reduction's axes, sorted and counted from 0. An empty list stands for all axes."""
    return tuple(sorted({_axis(each, rank) for each in as_tuple(axis)})) or tuple(range(rank))


def _broadcast(*shapes: Shape) -> Shape:
    if UNKNOWN_RANK in shapes:
        return UNKNOWN_RANK
    rank = max(map(len, shapes))
    result = []
    for dims in zip(*((1,) * (rank - len(shape)) + shape for shape in shapes), strict=True):
        known = {dim for dim in dims if dim not in (1, -1)}
        if len(known) > 1:
            raise _Mismatch(f"shapes {' and '.join(map(shape_text, shapes))} do not broadcast")
        result.append(known.pop() if known else min(dims))
    return tuple(result)


def _common_dtype(operands: Sequence[Tensor]) -> str:
    dtypes = list(dict.fromkeys(operand.dtype for operand in operands))
    if len(dtypes) > 1:
        raise _Mismatch(f"its operands are {' and '.join(dtypes)}; add a Cast")
    return dtypes[0]


@_rule("""Abs ACos Acosh Asin Asinh Atan Ceil Cos Erf Erfc Exp Expm1 FastGeLU Floor Log Neg Reciprocal Round
    Rsqrt Sign Sin Sqrt Tanh Trunc TensorMove LogicalNot Square GeLU ReLU ReLU6 SiLU Sigmoid Softplus
    OnesLike ZerosLike Identity AllReduce TransData TupleGetItem Load Depend""")
@_rule(
    "Assign AssignAdd BiasAdd GeLUGrad ReluGrad SigmoidGrad SqrtGrad RsqrtGrad TanhGrad TensorScatterAdd", 2
)
def _like_first(operands: Sequence[Tensor], attrs: Attrs) -> list[Result]:
    return [(operands[0].shape, operands[0].dtype)]


@_rule("Softmax LogSoftmax CumSum")
def _along_axis(operands: Sequence[Tensor], attrs: Attrs) -> list[Result]:
    if operands[0].shape != UNKNOWN_RANK:
        reduced_axes(attrs.get("axis", ()), len(operands[0].shape))
    return _like_first(operands, attrs)


@_rule("Add AddN Atan2 Div FloorDiv FloorMod Maximum Minimum Mod Mul Pow RealDiv Sub SquaredDifference", 2)
def _arithmetic(operands: Sequence[Tensor], attrs: Attrs) -> list[Result]:
    return [(_broadcast(*(operand.shape for operand in operands)), _common_dtype(operands))]


@_rule("IsFinite IsInf IsNan")
@_rule("Equal NotEqual Greater GreaterEqual Less LessEqual LogicalAnd LogicalOr", 2)
def _predicate(operands: Sequence[Tensor], attrs: Attrs) -> list[Result]:
    return [(_arithmetic(operands, attrs)[0][0], "bool")]


@_rule("Select", 3)
def _select(operands: Sequence[Tensor], attrs: Attrs) -> list[Result]:
    return [(_broadcast(*(operand.shape for operand in operands)), _common_dtype(operands[1:]))]


@_rule("Cast")
def _cast(operands: Sequence[Tensor], attrs: Attrs) -> list[Result]:
    return [(operands[0].shape, _required(attrs, "dst_type"))]


@_rule("ElemAny")
def _any(operands: Sequence[Tensor], attrs: Attrs) -> list[Result]:
    return [((1,), "float32")]


@_rule("ReduceSum ReduceMax ReduceMin ReduceMean ReduceAll")
def _reduce(operands: Sequence[Tensor], attrs: Attrs) -> list[Result]:
    shape = operands[0].shape
    axes = reduced_axes(attrs.get("axis", ()), len(shape))
    keep = attrs.get("keep_dims", False)
    result = tuple(1 if i in axes else dim for i, dim in enumerate(shape) if keep or i not in axes)
    return [(result, operands[0].dtype)]


@_rule("Argmax Argmin")
def _arg_reduce(operands: Sequence[Tensor], attrs: Attrs) -> list[Result]:
    return [(_reduce(operands, {"axis": -1, **attrs})[0][0], attrs.get("output_type", "int32"))]


@_rule("Reshape")
def _reshape(operands: Sequence[Tensor], attrs: Attrs) -> list[Result]:
    source, shape = operands[0], as_tuple(_required(attrs, "shape"))
    if source.elements is not None:
        rest = prod(dim for dim in shape if dim != -1)
        if shape.count(-1) == 1 and rest:
            shape = tuple(source.elements // rest if dim == -1 else dim for dim in shape)
        if prod(shape) != source.elements or min(shape, default=0) < 0:
            raise _Mismatch(f"{shape_text(source.shape)} does not fit {list(as_tuple(attrs['shape']))}")
    return [(shape, source.dtype)]


@_rule("ExpandDims")
def _expand_dims(operands: Sequence[Tensor], attrs: Attrs) -> list[Result]:
    shape = operands[0].shape
    axis = _axis(_required(attrs, "axis"), len(shape) + 1)
    return [((*shape[:axis], 1, *shape[axis:]), operands[0].dtype)]


@_rule("Squeeze")
def _squeeze(operands: Sequence[Tensor], attrs: Attrs) -> list[Result]:
    shape = operands[0].shape
    axes = reduced_axes(attrs.get("axis", ()), len(shape))
    return [(tuple(dim for i, dim in enumerate(shape) if dim != 1 or i not in axes), operands[0].dtype)]


@_rule("Transpose")
def _transpose(operands: Sequence[Tensor], attrs: Attrs) -> list[Result]:
    shape = operands[0].shape
    perm = [_axis(axis, len(shape)) for axis in _required(attrs, "perm")]
    if sorted(perm) != list(range(len(shape))):
        raise _Mismatch(f"{perm} is not an order of {len(shape)} axes")
    return [(tuple(shape[axis] for axis in perm), operands[0].dtype)]


@_rule("BroadcastTo")
def _broadcast_to(operands: Sequence[Tensor], attrs: Attrs) -> list[Result]:
    shape = as_tuple(_required(attrs, "shape"))
    result = _broadcast(operands[0].shape, shape)
    if -1 not in shape and result != shape:
        raise _Mismatch(f"{shape_text(operands[0].shape)} is larger than {shape_text(shape)}")
    return [(result, operands[0].dtype)]


@_rule("Tile")
def _tile(operands: Sequence[Tensor], attrs: Attrs) -> list[Result]:
    shape, times = operands[0].shape, as_tuple(_required(attrs, "multiples"))
    shape, times = (1,) * (len(times) - len(shape)) + shape, (1,) * (len(shape) - len(times)) + times
    return [(tuple(max(dim * n, -1) for dim, n in zip(shape, times, strict=True)), operands[0].dtype)]


@_rule("MatMul BatchMatMul", 2)
def _matmul(operands: Sequence[Tensor], attrs: Attrs) -> list[Result]:
    left, right = operands[0].shape, operands[1].shape
    if min(len(left), len(right)) < 2:
        raise _Mismatch("its operands need two dimensions or more")
    rows, inner = left[:-3:-1] if attrs.get("transpose_a") else left[-2:]
    other, columns = right[:-3:-1] if attrs.get("transpose_b") else right[-2:]
    if inner != other and min(inner, other) >= 0:
        raise _Mismatch(f"{shape_text(left)} and {shape_text(right)} differ in the inner dimension")
    return [((*_broadcast(left[:-2], right[:-2]), rows, columns), _common_dtype(operands[:2]))]


@_rule("Conv2D", 2)
def _convolution(operands: Sequence[Tensor], attrs: Attrs) -> list[Result]:
    image, kernel = operands[0].shape, operands[1].shape
    if len(image) != 4 or len(kernel) != 4 or attrs.get("data_format") == "NHWC":
        raise _Mismatch("it takes an NCHW image and an OIHW kernel")
    strides, dilations = ((as_tuple(attrs.get(name, 1)) * 2)[-2:] for name in ("stride", "dilation"))
    if str(attrs.get("pad_mode")).lower() == "same":
        plane = [-(-n // step) if n >= 0 else -1 for n, step in zip(image[2:], strides, strict=True)]
        return [((image[0], kernel[0], *plane), operands[0].dtype)]
    top, bottom, left, right = (as_tuple(attrs.get("pad_list", attrs.get("pad", 0))) * 4)[:4]
    sizes = zip(image[2:], kernel[2:], (top + bottom, left + right), strides, dilations, strict=True)
    plane = [(n + pad - (k - 1) * gap - 1) // step + 1 if n >= 0 else -1 for n, k, pad, step, gap in sizes]
    return [((image[0], kernel[0], *plane), operands[0].dtype)]


@_rule("Slice")
def _slice(operands: Sequence[Tensor], attrs: Attrs) -> list[Result]:
    begin, sizes = (as_tuple(_required(attrs, name)) for name in ("begin", "size"))
    if not len(operands[0].shape) == len(begin) == len(sizes):
        raise _Mismatch(f"begin and size need a number for each axis of {shape_text(operands[0].shape)}")
    cuts = zip(operands[0].shape, begin, sizes, strict=True)
    return [
        (tuple(max(dim - start, -1) if size < 0 else size for dim, start, size in cuts), operands[0].dtype)
    ]


@_rule("StridedSlice")
def _strided_slice(operands: Sequence[Tensor], attrs: Attrs) -> list[Result]:
    if any(name.endswith("_mask") and mask for name, mask in attrs.items()):
        raise _Mismatch("its result cannot be inferred with a mask; give shape= too")
    shape, begin, ends = operands[0].shape, *(as_tuple(_required(attrs, name)) for name in ("begin", "end"))
    strides = as_tuple(attrs.get("strides", [1] * len(begin)))
    if not len(begin) == len(ends) == len(strides) <= len(shape) or 0 in strides:
        raise _Mismatch("begin, end and strides need a number for each axis that is cut, and no stride of 0")
    cuts = zip(shape, begin, ends, strides, strict=False)
    cut = tuple(len(range(dim)[start:end:step]) if dim >= 0 else -1 for dim, start, end, step in cuts)
    return [(cut + shape[len(cut) :], operands[0].dtype)]


@_rule("Concat")
def _concat(operands: Sequence[Tensor], attrs: Attrs) -> list[Result]:
    first = operands[0].shape
    axis = _axis(attrs.get("axis", 0), len(first))
    if len({(len(each.shape), each.shape[:axis], each.shape[axis + 1 :]) for each in operands}) > 1:
        raise _Mismatch(f"its operands differ outside axis {axis}")
    lengths = [operand.shape[axis] for operand in operands]
    return [
        ((*first[:axis], -1 if -1 in lengths else sum(lengths), *first[axis + 1 :]), _common_dtype(operands))
    ]


@_rule("Gather", 2)
def _gather(operands: Sequence[Tensor], attrs: Attrs) -> list[Result]:
    shape = operands[0].shape
    axis = _axis(attrs.get("axis", 0), len(shape))
    return [
        (
            shape[:axis] + operands[1].shape[attrs.get("batch_dims", 0) :] + shape[axis + 1 :],
            operands[0].dtype,
        )
    ]


@_rule("OneHot")
def _one_hot(operands: Sequence[Tensor], attrs: Attrs) -> list[Result]:
    dtype = operands[1].dtype if len(operands) > 1 else "float32"
    shape = operands[0].shape
    axis = _axis(attrs.get("axis", -1), len(shape) + 1)
    return [((*shape[:axis], _required(attrs, "depth"), *shape[axis:]), dtype)]


@_rule("UnsortedSegmentSum", 2)
def _segment_sum(operands: Sequence[Tensor], attrs: Attrs) -> list[Result]:
    rest = operands[0].shape[len(operands[1].shape) :]
    return [((_required(attrs, "num_segments"), *rest), operands[0].dtype)]


@_rule("BiasAddGrad")
def _bias_grad(operands: Sequence[Tensor], attrs: Attrs) -> list[Result]:
    shape = operands[0].shape
    return [((shape[_axis(-1 if attrs.get("data_format") == "NHWC" else 1, len(shape))],), operands[0].dtype)]


@_rule("LayerNorm", 3)
def _layer_norm(operands: Sequence[Tensor], attrs: Attrs) -> list[Result]:
    shape, dtype = operands[0].shape, operands[0].dtype
    axis = _axis(attrs.get("begin_norm_axis", -1), len(shape))
    statistic = shape[:axis] + (1,) * (len(shape) - axis)
    return [(shape, dtype), (statistic, dtype), (statistic, dtype)]


@_rule("LayerNormGrad", 5)
def _layer_norm_grad(operands: Sequence[Tensor], attrs: Attrs) -> list[Result]:
    x, gamma = operands[0], operands[4]
    return [(x.shape, x.dtype), (gamma.shape, gamma.dtype), (gamma.shape, gamma.dtype)]
