"""Arithmetic on scalar constants, rounded as the compiler rounds it."""

import math
import operator
import struct
from collections.abc import Callable, Mapping
from contextlib import suppress

from explorer.graph import Op, Tensor

FOLDS: Mapping[str, Callable[..., float]] = {
    "Abs": abs,
    "Add": operator.add,
    "Div": operator.truediv,
    "Exp": math.exp,
    "Log": math.log,
    "Minimum": min,
    "Mul": operator.mul,
    "Neg": operator.neg,
    "RealDiv": operator.truediv,
    "Reciprocal": lambda x: 1 / x,
    "Reshape": lambda x: x,
    "Rsqrt": lambda x: 1 / math.sqrt(x),
    "Sqrt": math.sqrt,
    "Sub": operator.sub,
}
_LAYOUTS = {"float16": "e", "float32": "f"}


def stored(value: float, dtype: str) -> float:
    """The nearest value that the dtype holds."""
    if "int" in dtype:
        return int(value)
    if dtype in _LAYOUTS:
        with suppress(OverflowError):
            return float(struct.unpack(_LAYOUTS[dtype], struct.pack(_LAYOUTS[dtype], value))[0])
    return value


def folded(op: Op, value_of: Callable[[Tensor], float | None]) -> float | None:
    """The op's result, if it is finite and all its data are known scalars."""
    if op.type not in FOLDS:
        return None
    values = []
    for tensor in op.inputs[:1] if op.type == "Reshape" else op.inputs:
        if (value := value_of(tensor)) is None:
            return None
        values.append(stored(value, tensor.dtype))
    try:
        result = stored(FOLDS[op.type](*values), op.output.dtype)
    except (ArithmeticError, ValueError):
        return None
    return result if math.isfinite(result) else None
