"""Constants and attributes, as kernel JSON holds them."""

import math
import struct
from collections.abc import Mapping
from typing import Any

from explorer.graph import Tensor
from explorer.kernels.json_text import Number, as_float32

_UNWRITTEN_ATTRS = frozenset(
    {"IsFeatureMapInputList", "IsFeatureMapOutput", "input_names", "output_names", "is_load"}
)
_READERS_OF_LISTS = frozenset({"Reshape", "BroadcastTo", "Transpose", "Tile", "Slice", "StridedSlice"})
_SCALAR_KINDS = ((bool, "bool"), (int, "int"), (float, "float"), (str, "str"))
_DUMP_DIGITS = 6
_LARGEST_DIVISOR = 2**16
"""Beyond this, too many six-digit numbers would pass for a reciprocal."""
_FAMILIAR = {
    f"{value:.{_DUMP_DIGITS}g}": value
    for base in (math.pi, 2 * math.pi, math.pi / 2, math.pi / 8, 2, math.e, math.log(2), math.log(10))
    for root in (base, math.sqrt(base))
    for value in (root, 1 / root, 2 / root)
}


def written_attrs(attrs: Mapping[str, Any]) -> list[dict[str, Any]]:
    """In the order given. As in MindSpore, a value of any other type is left out."""
    written = []
    for name, value in attrs.items():
        if name not in _UNWRITTEN_ATTRS and (kind := _attr_kind(value)):
            held = _float(value, "float32") if kind == "float" else value
            written.append({"data_type": kind, "name": name, "value": list(held) if "list" in kind else held})
    return written


def written_value(constant: Tensor, op_type: str) -> Any:
    if not isinstance(constant.value, tuple | list):
        return _float(constant.value, constant.dtype)
    values = [_float(item, constant.dtype) for item in constant.value]
    is_sequence = constant.is_sequence
    if is_sequence is None:  # most axes are tensors by now, and most shapes are still lists
        is_sequence = constant.dtype == "int64" and op_type in _READERS_OF_LISTS
    return values[0] if is_lone_item(constant) and not is_sequence else values


def is_lone_item(constant: Tensor) -> bool:
    """A tensor of one element is written as a number, and a sequence of one as a list."""
    return isinstance(constant.value, tuple) and len(constant.value) == 1 and not is_from_json(constant)


def is_from_json(constant: Tensor) -> bool:
    """Such a constant is written back as it was read, and keeps the uses that share it."""
    return constant.name.startswith("input_")


def is_rounded(value: Any) -> bool:
    """Whether this fills all six digits that a dump prints, and so has probably lost some."""
    if type(value) is not float or not math.isfinite(value):
        return False
    return float(f"{value:.{_DUMP_DIGITS}g}") == value != float(f"{value:.{_DUMP_DIGITS - 1}g}")


def unrounded(value: float) -> float | None:
    """The familiar number that prints so: one made from π, e or a logarithm, 1/n, or the root of n or 1/n."""
    size = abs(value)
    text = f"{size:.{_DUMP_DIGITS}g}"
    guesses = [_FAMILIAR.get(text, 0.0)]
    for power in (-1, -0.5, 0.5):
        if 1 / _LARGEST_DIVISOR <= size <= _LARGEST_DIVISOR:
            whole = round(size ** (1 / power))
            if 0 < whole <= (_LARGEST_DIVISOR if power == -1 else math.isqrt(_LARGEST_DIVISOR) * 4):
                guesses.append(whole**power)
    found = (guess for guess in guesses if f"{as_float32(guess):.{_DUMP_DIGITS}g}" == text)
    return next((math.copysign(guess, value) for guess in found), None)


def _float(value: Any, dtype: str) -> Any:
    """The number at the precision in which MindSpore holds it. One from kernel JSON is already."""
    if not isinstance(value, float) or isinstance(value, Number):
        return value
    if is_rounded(value):
        value = unrounded(value) or value
    if dtype == "float16" and abs(value) <= 65504:
        return struct.unpack("e", struct.pack("e", value))[0]
    return value if dtype == "float64" else as_float32(value)


def _attr_kind(value: Any) -> str | None:
    if isinstance(value, tuple | list):
        if all(type(item) is int for item in value):
            return "listInt"
        return "listStr" if all(isinstance(item, str) for item in value) else None
    return next((name for kind, name in _SCALAR_KINDS if isinstance(value, kind)), None)
