"""Restores the digits of constants. A dump prints only six, but a kernel's hash covers them all."""

import math
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from explorer.graph import Op
from explorer.kernels.json_text import as_float32, dumps, loads

_DUMP_DIGITS = 6
_HALF_TYPES = ("float16", "bfloat16")
_GELU = (math.sqrt(2 / math.pi), -math.sqrt(8 / math.pi))
_IN_RECIPES = {"GeLU": _GELU, "GeLUGrad": _GELU, "HSwish": (1 / 6,), "HSigmoid": (1 / 6,)}
_AVERAGING_RECIPES = ("ReduceMean", "MeanExt", "LayerNorm", "RmsNorm")
"""The recipes for these ops and their gradients multiply by 1/n or divide by n."""
_LARGEST_COUNT = 2**16
"""Above this n, several values of 1/n print the same, so n cannot be told."""


def printed(value: float) -> float:
    return float(f"{value:.{_DUMP_DIGITS}g}")


def is_rounded(value: Any, dtype: str) -> bool:
    """Whether the value uses all six digits that a dump prints, and so has probably lost some."""
    if type(value) is not float or not math.isfinite(value) or dtype in _HALF_TYPES:
        return False
    return printed(value) == value != float(f"{value:.{_DUMP_DIGITS - 1}g}")


def from_recipe(value: float, reader: Op) -> float | None:
    """Looks for the exact constant that prints as `value` in the recipe that made the op `reader`."""
    origin = str(reader.node_attrs.get("expand_from", ""))
    known: tuple[float, ...] = _IN_RECIPES.get(origin, ())
    if origin.startswith(_AVERAGING_RECIPES) and reader.type in ("Mul", "RealDiv", "Div"):
        if value.is_integer() and abs(value) < 10**_DUMP_DIGITS:
            return value
        if 1 / _LARGEST_COUNT <= abs(value) <= 1:
            known = (1 / round(1 / value),)
    return next((each for each in known if printed(as_float32(each)) == value), None)


@lru_cache(16)
def by_print(constants: frozenset[float]) -> Mapping[float, float]:
    """Maps each constant's printed form to its exact value, unless two constants print the same."""
    alike: dict[float, list[float]] = {}
    for each in constants:
        alike.setdefault(printed(each), []).append(each)
    exact = {short: same[0] for short, same in alike.items() if len(same) == 1}
    return exact | {as_float32(short): each for short, each in exact.items()}


@lru_cache(2**12)
def with_digits(constants: frozenset[float], text: str) -> str:
    """Returns the JSON text with each rounded constant replaced by its exact value from `constants`."""

    def restored(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: restored(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(restored, value))
        return by_print(constants).get(value, value) if isinstance(value, float) else value

    return dumps(restored(loads(text)))
