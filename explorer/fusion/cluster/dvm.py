"""What the DVM code generator accepts."""

from collections.abc import Iterator, Sequence

from explorer.fusion.cluster.refusals import DvmRefuses
from explorer.fusion.editing import data_operands
from explorer.fusion.reason import listed
from explorer.fusion.targets import Release
from explorer.graph import DEFAULT_FORMAT, Op, Tensor
from explorer.graph.tensor import UNKNOWN_RANK, shape_text

_HALVES = ("float16", "bfloat16")
_FLOATS = (*_HALVES, "float32")
_NUMBERS = (*_FLOATS, "int32")
_ANY = (*_NUMBERS, "bool")

_COMPARISONS = ("Equal", "NotEqual", "Greater", "GreaterEqual", "Less", "LessEqual")
_SLICES = ("Slice", "StridedSlice")
MATMULS = ("MatMul", "BatchMatMul", "GroupedMatmul")
_OUTPUT_DTYPES = {
    **dict.fromkeys(("Add", "Sub", "Mul", "Maximum", "Minimum", "Neg", "Abs"), _NUMBERS),
    **dict.fromkeys(("Assign", "BroadcastTo", *_SLICES), _NUMBERS),
    **dict.fromkeys(MATMULS, _HALVES),
    "Transpose": ("float16", "float32"),
}
_RECIPE_DTYPES = {
    "any": _ANY,
    "floats": _FLOATS,
    "numbers": _NUMBERS,
    "one-float": _FLOATS,
    "any-result": _ANY,
    "float-result": _FLOATS,
    "number-result": _NUMBERS,
}
"""The dtype tests by their names in a release's `dvm_expands`. Some look only at the result."""
_MAX_ADDENDS = 10
_SMALL_PRODUCT = 512

Faults = Iterator[DvmRefuses]


def check_expand(op: Op, release: Release) -> DvmRefuses | None:
    return next(_expand_faults(op, release), None)


def check_cluster(op: Op, release: Release) -> DvmRefuses | None:
    return next(_cluster_faults(op, release), None)


def _expand_faults(op: Op, release: Release) -> Faults:
    yield from _dynamic_format(op)
    if op.type == "AddN" and len(op.operands) > _MAX_ADDENDS:
        yield DvmRefuses(op, "inputs", f"at most {_MAX_ADDENDS} inputs", str(len(op.operands)))
    tests = release.data["dvm_expands"]
    if (test := tests.get(op.type, tests["other"])) in _RECIPE_DTYPES:
        inputs = [] if test.endswith("-result") else [t for t in op.operands if not t.is_constant]
        yield from _dtypes(op, [*inputs, op.output], _RECIPE_DTYPES[test])
        if test == "one-float":
            yield from _unlike(op, inputs, op.output.dtype)


def _cluster_faults(op: Op, release: Release) -> Faults:
    takes_skip_mode = release["dvm_takes_skip_mode"]
    if release["dvm_tests_inputs"] and any(
        tensor.shape == UNKNOWN_RANK for tensor in (*op.operands, *op.outputs)
    ):
        yield DvmRefuses(op, "rank", "a known rank", "an unknown one")
    yield from _dynamic_format(op)
    yield from _mixed_formats(op)
    yield from _dtype_faults(op, release)
    if (
        op.type == "ReduceSum"
        and op.attrs.get("skip_mode")
        and not (takes_skip_mode and op.operands[-1].value)
    ):
        yield DvmRefuses(
            op, "attribute", "skip_mode off" + " or fixed axes" * takes_skip_mode, "skip_mode on"
        )
    if op.type in _SLICES:
        yield from _slice_faults(op, release["dvm_slice_rank"])
    if op.type in MATMULS and release["dvm_matmul_row"]:
        yield from _matmul_faults(op, release["dvm_matmul_row"], release["dvm_large_only"])


def _dtypes(op: Op, tensors: Sequence[Tensor], allowed: Sequence[str]) -> Faults:
    for tensor in tensors:
        if tensor.dtype not in allowed:
            yield DvmRefuses(op, "dtype", listed(list(allowed), "or"), tensor.dtype)


def _unlike(op: Op, tensors: Sequence[Tensor], dtype: str) -> Faults:
    for tensor in tensors:
        if tensor.dtype != dtype and not (tensor.is_constant and tensor.dtype == "int64"):
            yield DvmRefuses(op, "mixed-dtypes", f"inputs that are all {dtype}", tensor.dtype)


def _dtype_faults(op: Op, release: Release) -> Faults:
    data, tests_inputs = data_operands(op), release["dvm_tests_inputs"]
    if op.type == "Cast":
        yield from _dtypes(op, [*data[:1], op.output], _ANY)
    elif op.type in _COMPARISONS:
        may_mix = op.type in release["dvm_mixes_dtypes_in"]
        yield from _dtypes(op, data if may_mix else data[:1], _NUMBERS)
        if release["dvm_compares_one_dtype"] and not may_mix:
            yield from _unlike(op, data, data[0].dtype)
    elif op.type in release["dvm_mixes_dtypes_in"]:
        yield from _dtypes(op, [*data, op.output], _OUTPUT_DTYPES.get(op.type, _FLOATS))
    elif op.type == "IsFinite" and tests_inputs:
        yield from _dtypes(op, data[:1], _FLOATS)
    else:
        allowed = _OUTPUT_DTYPES.get(op.type, _FLOATS)
        if op.type == "Select":
            yield from _dtypes(op, data[:1], ["bool"])
            data, allowed = data[1:], _FLOATS if tests_inputs else _NUMBERS
        yield from _dtypes(op, [op.output], allowed)
        if tests_inputs and op.type != "GroupedMatmul":
            yield from _unlike(op, data, op.output.dtype)


def _dynamic_format(op: Op) -> Faults:
    tensors = (*op.operands, *op.outputs)
    if any(tensor.is_dynamic for tensor in tensors):
        for tensor in tensors:
            if tensor.format != DEFAULT_FORMAT:
                yield DvmRefuses(op, "format", "the default format when shapes are dynamic", tensor.format)


def _mixed_formats(op: Op) -> Faults:
    formats = [tensor.format for tensor in op.operands]
    blocked = False
    for layout in formats:
        blocked = blocked or "FRACTAL" in layout or "C0" in layout
        if blocked and layout != formats[0]:
            yield DvmRefuses(op, "format", "one format if any is blocked", f"{formats[0]} and {layout}")


def _slice_faults(op: Op, max_rank: int) -> Faults:
    before, after = op.operands[0].shape, op.output.shape
    if len(before) > max_rank:
        yield DvmRefuses(op, "rank", f"a rank of at most {max_rank}", f"rank {len(before)}")
    if after[:-3] != before[: len(after[:-3])]:
        yield DvmRefuses(op, "shape", "cuts in the last three axes", "a cut in an earlier one")
    if op.type == "StridedSlice" and len(op.operands) > 3 and set(op.operands[3].value or [0]) != {1}:
        yield DvmRefuses(op, "attribute", "strides of 1", str(op.operands[3].value))


def _matmul_faults(op: Op, longest_row: int, large_only: Sequence[str]) -> Faults:
    factors, shape = op.operands[:2], op.output.shape
    if op.type == "GroupedMatmul":
        yield from _grouping_faults(op)
    elif any(tensor.is_dynamic for tensor in (*factors, op.output)):
        yield DvmRefuses(op, "shape", "static shapes", "dynamic ones")
    for factor in factors:
        if factor.shape and factor.shape[-1] > longest_row:
            yield DvmRefuses(
                op, "shape", f"last dimensions of at most {longest_row}", shape_text(factor.shape)
            )
    if op.type in large_only and max(shape[-2:], default=0) <= _SMALL_PRODUCT:
        yield DvmRefuses(op, "shape", f"an output dimension above {_SMALL_PRODUCT}", shape_text(shape))
    if op.type == "BatchMatMul" and len(shape) > 4:
        yield DvmRefuses(op, "rank", "a rank of at most 4", f"rank {len(shape)}")


def _grouping_faults(op: Op) -> Faults:
    split, group = op.attrs.get("split_item"), op.attrs.get("group_type")
    if split != 3 or group not in (0, 2):
        yield DvmRefuses(op, "attribute", "split_item 3 and group_type 0 or 2", f"{split} and {group}")
    for tensor in op.operands[3:7]:
        if tensor.shape != (0,) and not (tensor.is_constant and tensor.shape == () and tensor.value is None):
            yield DvmRefuses(op, "inputs", "no scale or offset inputs", tensor.type_text)
