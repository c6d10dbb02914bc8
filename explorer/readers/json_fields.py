"""Checked fields of kernel JSON. A fault raises ValueError, and `place` names the owner in it."""

from collections.abc import Mapping
from typing import Any, TypeVar

from explorer.graph import Shape
from explorer.readers import limits

_T = TypeVar("_T")
_KIND_NAMES = {dict: "an object", list: "a list", str: "text", int: "a whole number"}


def field(owner: Any, key: str, kind: type[_T], place: str, default: _T | None = None) -> _T:
    """A field that is absent or null takes the default, if there is one."""
    if not isinstance(owner, Mapping):
        raise ValueError(f"{place} is not an object")
    value = default if owner.get(key) is None else owner[key]
    if value is None:
        raise ValueError(f"{place} has no {key!r}")
    if not isinstance(value, kind):
        raise ValueError(f"{key!r} of {place} is not {_KIND_NAMES[kind]}")
    return value


def shape_field(owner: Any, key: str, place: str) -> Shape:
    shape = field(owner, key, list, place)
    if len(shape) > limits.RANK or not all(type(length) is int and -2 <= length < 2**63 for length in shape):
        raise ValueError(f"{key!r} of {place} is not a list of at most {limits.RANK} lengths")
    return tuple(shape)
