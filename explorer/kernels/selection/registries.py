"""The two registries of GPU kernels."""

from __future__ import annotations

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any, Literal

Registry = Literal["native", "AKG"]
Dtypes = tuple[str, ...]

_DTYPES = {"f16": "float16", "f32": "float32", "i32": "int32", "i64": "int64", "bool": "bool"}


@dataclass(frozen=True, slots=True)
class Row:
    """One registered combination of dtypes. A row without inputs accepts anything."""

    registry: Registry
    inputs: Dtypes
    outputs: Dtypes
    repeats: bool = False
    """Its one dtype stands for any number of inputs and outputs."""
    is_shadowed: bool = False
    """An earlier row takes every request that this one would."""

    def sized(self, inputs: int, outputs: int) -> Row:
        """The row as it stands for that many inputs and outputs."""
        if not self.repeats:
            return self
        return replace(
            self, inputs=self.inputs[:1] * inputs, outputs=self.outputs[:1] * outputs, repeats=False
        )

    def __str__(self) -> str:
        if not self.inputs:
            return "anything"
        more = ", …" if self.repeats else ""
        return f"{', '.join(self.inputs)}{more} → {', '.join(self.outputs)}{more}"


def tables_version() -> str:
    """The release of MindSpore that the registries are those of."""
    return str(_tables()["version"])


def registered_name(op_type: str) -> str:
    return str(_tables()["renamed"].get(op_type, op_type))


@lru_cache(1024)
def rows_of(op_type: str) -> tuple[Row, ...]:
    """An op's supported types in both registries, in the order in which they are tried."""
    rows: list[Row] = []
    registries: tuple[Registry, ...] = ("native", "AKG")
    for registry in registries:
        for text in _tables()[registry.lower()].get(registered_name(op_type), ()):
            left, _, right = text.partition("->")
            inputs, outputs = _dtypes(left), _dtypes(right)
            is_shadowed = any((row.inputs, row.outputs) == (inputs, outputs) for row in rows)
            rows.append(Row(registry, inputs, outputs, text.endswith("..."), is_shadowed))
    return tuple(rows)


def _dtypes(text: str) -> Dtypes:
    return tuple(_DTYPES[word] for word in text.split() if word not in ("any", "..."))


@cache
def _tables() -> Mapping[str, Any]:
    return tomllib.loads(files(__package__).joinpath("registries.toml").read_text())
