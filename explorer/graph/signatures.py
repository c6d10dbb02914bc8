"""The operands and attributes of the ops that the builder knows, so that a mistyped call is refused."""

from collections.abc import Mapping
from typing import Any

from explorer.graph.errors import ExplorerError, nearest
from explorer.graph.inference import least_operands

_REDUCTIONS = "ReduceSum ReduceMax ReduceMin ReduceMean ReduceAll"

CONSTANT_OPERANDS: Mapping[str, tuple[str, ...]] = {
    **dict.fromkeys((*_REDUCTIONS.split(), "ExpandDims", "CumSum", "Gather"), ("axis",)),
    **dict.fromkeys(("Reshape", "BroadcastTo"), ("shape",)),
    "Transpose": ("perm",),
    "Tile": ("multiples",),
    "Slice": ("begin", "size"),
    "StridedSlice": ("begin", "end", "strides"),
    "UnsortedSegmentSum": ("num_segments",),
}
"""Keyword arguments that MindSpore passes as constant operands, after the data, and not as attributes."""

_ATTRIBUTES = {
    op_type: names.split()
    for op_types, names in {
        _REDUCTIONS: "keep_dims skip_mode enable_atomic_add reduce_output_fuse",
        "Softmax LogSoftmax Squeeze Concat": "axis",
        "Argmax Argmin": "axis output_type keep_dims",
        "CumSum": "exclusive reverse",
        "Exp Log": "base scale shift cust_aicpu",
        "AddN": "n N",
        "AllReduce": "op group fusion index",
        "Cast ElemAny": "dst_type is_backend_cast",
        "TransData Transpose": "src_format dst_format",
        "MatMul BatchMatMul": "transpose_a transpose_b dst_type left_format right_format",
        "Conv2D": "out_channel kernel_size mode pad_mode pad pad_list stride dilation group groups",
        "StridedSlice": "begin_mask end_mask ellipsis_mask new_axis_mask shrink_axis_mask",
        "Gather": "batch_dims",
        "OneHot": "depth axis",
        "LayerNorm LayerNormGrad": "begin_norm_axis begin_params_axis epsilon",
        "Assign AssignAdd Depend": "side_effect_mem side_effect_propagate from_ref_graph fake_output",
    }.items()
    for op_type in op_types.split()
}
_ON_ANY_OP = (
    *("shape", "dtype", "format", "data_format", "input_names", "output_names", "dyn_input_sizes", "stitch"),
    *("IsFeatureMapInputList", "IsFeatureMapOutput", "input_is_dynamic_shape", "output_is_dynamic_shape"),
    *("is_load", "primitive_target", "skip", "kernel_backoff_with_failure_info", "Akg", "group_type"),
    *("inplace_group", "inplace_algo", "inplace_output_index", "aggregate", "aggregate_input_index"),
)
"""Keywords that any op takes: those that describe its result, and the marks of MindSpore's passes."""
_SWITCHES = ("keep_dims", "skip_mode", "exclusive", "reverse", "transpose_a", "transpose_b")
_ELSEWHERE = {
    "axis": ("axes", "dim", "dims"),
    "perm": ("axes", "axis", "dims", "order"),
    "multiples": ("reps", "dims", "repeats"),
    "depth": ("num_classes",),
    "epsilon": ("eps",),
    "pad": ("padding",),
    "strides": ("step", "steps"),
    "dtype": ("to", "type"),
}
"""What NumPy, PyTorch and ONNX call an argument."""
_MOST_OPERANDS = {
    **dict.fromkeys(("AddN", "Concat"), None),
    **dict.fromkeys(("Depend", "Load", "TupleGetItem"), 2),
    **dict.fromkeys(("MatMul", "BatchMatMul", "Conv2D", "GeLUGrad", "TensorScatterAdd"), 3),
    "OneHot": 5,
}


def check_call(op_type: str, operands: int, keywords: Mapping[str, Any]) -> None:
    """Refuses wrong operands or keywords. An unknown op, or one with `outputs=`, is not checked."""
    least = least_operands(op_type)
    if least is None or "outputs" in keywords:
        return
    by_keyword = CONSTANT_OPERANDS.get(op_type, ())
    most = _MOST_OPERANDS.get(op_type, least)
    if most and "shape" in keywords:  # then an axis or an order may be a tensor, known only at run time
        most += sum(name not in keywords or name == "shape" for name in by_keyword)
    if most is not None and operands > most:
        takes = f"{'at most ' * (most > least)}{most} operand{'s' * (most > 1)}"
        rest = "; give " + ", ".join(f"{name}=" for name in by_keyword) + " by keyword" if by_keyword else ""
        raise ExplorerError(f"Cannot build {op_type}: it takes {takes}, not {operands}{rest}.")
    own = [*by_keyword, *_ATTRIBUTES.get(op_type, ())]
    for name, value in keywords.items():
        if name not in own and name not in _ON_ANY_OP:
            raise ExplorerError(f"Cannot build {op_type}: it takes no {name}=. {_suggestion(name, own)}")
        if name in _SWITCHES and value not in (True, False):
            raise ExplorerError(f"Cannot build {op_type}: {name} is True or False, not {value!r}.")


def _suggestion(word: str, own: list[str]) -> str:
    known = [*own, "dtype", "shape", "name"]
    meant = [name for name in known if word in _ELSEWHERE.get(name, ())] or nearest(word, known, 1)
    if meant:
        return f"Did you mean {meant[0]}=?"
    return f"It takes {', '.join(own)}." if own else "It has no attributes."
