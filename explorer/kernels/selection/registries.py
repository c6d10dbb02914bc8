"""The two registries of GPU kernels."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal

from explorer.graph.data import table

Registry = Literal["native", "AKG"]
Dtypes = tuple[str, ...]

_TABLES = "kernels/selection/registries"
_DTYPES = {"f16": "float16", "f32": "float32", "i32": "int32", "i64": "int64", "bool": "bool"}


@dataclass(frozen=True, slots=True)
class Row:
    """One registered combination of dtypes. A row without inputs accepts anything."""

    registry: Registry
    inputs: Dtypes
    outputs: Dtypes
    repeats: bool = False
    """Whether the row's one dtype applies to any number of inputs and outputs."""

    def sized(self, inputs: int, outputs: int) -> Row:
        """Returns the row with a dtype for each of that many inputs and outputs."""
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
    return str(table(_TABLES)["version"])


def registered_name(op_type: str) -> str:
    return str(table(_TABLES)["renamed"].get(op_type, op_type))


@lru_cache(1024)
def rows_of(op_type: str) -> tuple[Row, ...]:
    """An op's supported types in both registries, in the order in which they are tried."""
    rows: list[Row] = []
    registries: tuple[Registry, ...] = ("native", "AKG")
    for registry in registries:
        for text in table(_TABLES)[registry.lower()].get(registered_name(op_type), ()):
            left, _, right = text.partition("->")
            rows.append(Row(registry, _dtypes(left), _dtypes(right), text.endswith("...")))
    return tuple(rows)


def _dtypes(text: str) -> Dtypes:
    return tuple(_DTYPES[word] for word in text.split() if word not in ("any", "..."))
