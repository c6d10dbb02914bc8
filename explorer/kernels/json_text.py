"""JSON text exactly as MindSpore's JSON library prints it, and the hash of it that ends a kernel's name."""

import json
import math
import struct
from collections.abc import Mapping
from json.encoder import encode_basestring
from typing import Any, Self

_MULTIPLIER = 0xC6A4A7935BD1E995
_SEED = 0xC70F6907
_SHIFT = 47
_MASK = 2**64 - 1


class Number(float):
    """A float that remembers how it was written: MindSpore's digits are not always Python's."""

    __slots__ = ("token",)
    token: str

    def __new__(cls, token: str) -> Self:
        number = super().__new__(cls, token)
        number.token = token
        return number

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return Number, (self.token,)


def loads(text: str) -> Any:
    return json.loads(text, parse_float=Number)


def dumps(value: Any) -> str:
    """Prints JSON as MindSpore does: without spaces, and with sorted keys."""
    if isinstance(value, str):
        return encode_basestring(value)
    if type(value) is int:
        return str(value)
    if isinstance(value, list | tuple):
        return "[" + ",".join([dumps(item) for item in value]) + "]"
    if isinstance(value, Mapping):
        return (
            "{" + ",".join([f"{encode_basestring(key)}:{dumps(value[key])}" for key in sorted(value)]) + "}"
        )
    if isinstance(value, float):
        return value.token if isinstance(value, Number) else _float_text(value)
    return json.dumps(value)


def std_hash(text: str) -> int:
    """64-bit libstdc++ `std::hash<std::string>`, which is MurmurHash64A."""
    import numpy as np  # slow to import

    data = text.encode()
    whole = len(data) // 8 * 8
    state = _SEED ^ (len(data) * _MULTIPLIER & _MASK)
    words = np.frombuffer(data, "<u8", whole // 8) * np.uint64(_MULTIPLIER)
    for word in ((words ^ words >> np.uint64(_SHIFT)) * np.uint64(_MULTIPLIER)).tolist():
        state = (state ^ word) * _MULTIPLIER & _MASK
    if whole < len(data):
        state = (state ^ int.from_bytes(data[whole:], "little")) * _MULTIPLIER & _MASK
    state = (state ^ state >> _SHIFT) * _MULTIPLIER & _MASK
    return state ^ state >> _SHIFT


def as_float32(value: float) -> float:
    """The nearest float32, which is what MindSpore holds for an attribute or a constant."""
    try:
        narrowed: float = struct.unpack("f", struct.pack("f", value))[0]
    except OverflowError:
        return math.copysign(math.inf, value)
    return narrowed


def _float_text(value: float) -> str:
    if not math.isfinite(value):
        return "null"
    if 1e15 <= abs(value) < 1e16:  # Python turns to the exponent form one decade later
        digits = repr(abs(value)).replace(".", "").rstrip("0")
        return f"{'-' if value < 0 else ''}{digits[0]}{'.' if digits[1:] else ''}{digits[1:]}e+15"
    return repr(value)
