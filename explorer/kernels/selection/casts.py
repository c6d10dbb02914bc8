"""The Casts that would let an op without a kernel have one."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from explorer.fusion.reason import listed
from explorer.graph.tensor import DTYPE_BYTES
from explorer.kernels.selection.matching import Request, match
from explorer.kernels.selection.reasons import Side
from explorer.kernels.selection.registries import Row, rows_of, tables_version


class Cast(NamedTuple):
    side: Side
    slot: int
    source: str
    target: str
    has_kernel: bool
    """Whether this Cast can itself be selected."""

    @property
    def narrows(self) -> bool:
        return DTYPE_BYTES.get(self.target, 0) < DTYPE_BYTES.get(self.source, 0)


@dataclass(frozen=True, slots=True)
class CastFix:
    row: Row
    """The row that is selected once the inputs are cast."""
    casts: tuple[Cast, ...]
    """The Casts to add. Those on outputs give the result its old dtype again."""

    def __str__(self) -> str:
        told = [
            f"input {cast.slot} to {cast.target}"
            if cast.side == "input"
            else f"result {cast.slot} from {cast.source} to {cast.target}"
            for cast in self.casts
        ]
        text = f"cast {listed(told)}, and the {self.row.registry} row {self.row} matches"
        missing = [f"{cast.source} to {cast.target}" for cast in self.casts if not cast.has_kernel]
        if missing:
            kinds = listed(list(dict.fromkeys(missing)), "or")
            text += f"; but {tables_version()} has no Cast from {kinds} either, so do that outside the graph"
        return text


@lru_cache(4096)
def suggest_casts(request: Request, capability: int) -> CastFix | None:
    """Finds the Casts that give the op a kernel. It prefers those that exist, lose least and are few."""

    def cost(fix: CastFix) -> tuple[int, ...]:
        inputs = [cast for cast in fix.casts if cast.side == "input"]
        unavailable = sum(not cast.has_kernel for cast in inputs)
        changes_kind = sum(_kind(cast.source) != _kind(cast.target) for cast in inputs)
        return unavailable, changes_kind, sum(cast.narrows for cast in inputs), len(fix.casts)

    return min(_fixes(request, capability), key=cost, default=None)


def _fixes(request: Request, capability: int) -> Iterator[CastFix]:
    def casts(side: Side, sources: tuple[str, ...], targets: tuple[str, ...]) -> Iterator[Cast]:
        for slot, (source, target) in enumerate(zip(sources, targets, strict=True)):
            if source != target:
                selected = match(Request("Cast", (source,), (target,)), capability)
                yield Cast(side, slot, source, target, selected.failure is None)

    counts = len(request.inputs), len(request.outputs)
    for row in (each.sized(*counts) for each in rows_of(request.op)):
        selected = match(Request(request.op, row.inputs, row.outputs), capability)
        if selected.failure or (len(row.inputs), len(row.outputs)) != counts:
            continue
        before = tuple(casts("input", request.inputs, row.inputs))
        needed = (*before, *casts("output", row.outputs, request.outputs))
        keeps_values = all(_kind(cast.source) <= _kind(cast.target) for cast in before)
        if keeps_values and (request.op != "Cast" or all(cast.has_kernel for cast in needed)):
            yield CastFix(selected.attempts[-1].row, needed)


def _kind(dtype: str) -> int:
    """Ranks a dtype as bool, integer or float. A higher kind can hold the values of a lower one."""
    return next((rank for rank, kind in enumerate(("bool", "int", "float")) if kind in dtype), 3)
