"""Constants and attributes, as kernel JSON holds them."""

import math
import struct
from collections.abc import Mapping
from typing import Any

from explorer.graph import Op, Tensor
from explorer.kernels.composite.digits import from_recipe, is_rounded
from explorer.kernels.json_text import Number, as_float32

_UNWRITTEN_ATTRS = frozenset(
    {"IsFeatureMapInputList", "IsFeatureMapOutput", "input_names", "output_names", "is_load"}
)
_READERS_OF_LISTS = frozenset({"Reshape", "BroadcastTo", "Transpose", "Tile", "Slice", "StridedSlice"})
_SCALAR_KINDS = ((bool, "bool"), (int, "int"), (float, "float"), (str, "str"))
_BFLOAT16_BITS = 8


def written_attrs(attrs: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Returns the attributes as JSON, in order. Like MindSpore, it skips values of unsupported types."""
    written = []
    for name, value in attrs.items():
        if name not in _UNWRITTEN_ATTRS and (kind := _attr_kind(value)):
            held = _float(value, "float32") if kind == "float" else value
            written.append({"data_type": kind, "name": name, "value": list(held) if "list" in kind else held})
    return written


def written_value(constant: Tensor, reader: Op) -> Any:
    if not isinstance(constant.value, tuple | list):
        return _float(constant.value, constant.dtype, reader)
    values = [_float(item, constant.dtype, reader) for item in constant.value]
    is_sequence = constant.is_sequence
    if is_sequence is None:  # most axes are tensors by now, and most shapes are still lists
        is_sequence = constant.dtype == "int64" and reader.type in _READERS_OF_LISTS
    return values[0] if is_lone_item(constant) and not is_sequence else values


def is_lone_item(constant: Tensor) -> bool:
    """Whether the constant has one item, which MindSpore may write either as a number or as a list."""
    return isinstance(constant.value, tuple) and len(constant.value) == 1 and not is_from_json(constant)


def is_from_json(constant: Tensor) -> bool:
    """Whether the constant was read from kernel JSON. It is then written back exactly as it was read."""
    return constant.name.startswith("input_")


def _float(value: Any, dtype: str, reader: Op | None = None) -> Any:
    """Rounds a number to the precision in which MindSpore holds it, unless it came from kernel JSON."""
    if not isinstance(value, float) or isinstance(value, Number):
        return value
    if reader and is_rounded(value, dtype):
        value = from_recipe(value, reader) or value
    if dtype == "float16" and abs(value) <= 65504:
        return struct.unpack("e", struct.pack("e", value))[0]
    if dtype == "bfloat16" and math.isfinite(value):
        fraction, exponent = math.frexp(value)
        return math.ldexp(round(fraction * 2**_BFLOAT16_BITS), exponent - _BFLOAT16_BITS)
    return value if dtype == "float64" else as_float32(value)


def _attr_kind(value: Any) -> str | None:
    if isinstance(value, tuple | list):
        if all(type(item) is int for item in value):
            return "listInt"
        return "listStr" if all(isinstance(item, str) for item in value) else None
    return next((name for kind, name in _SCALAR_KINDS if isinstance(value, kind)), None)
