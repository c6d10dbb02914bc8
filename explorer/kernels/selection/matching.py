"""Matches an op's dtypes against the rows of dtypes that are registered for it."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from explorer.fusion.reason import Reason
from explorer.graph import MONAD, Op, Tensor
from explorer.kernels.selection import reasons
from explorer.kernels.selection.reasons import CountDiffers, DtypeDiffers, Failure, Side
from explorer.kernels.selection.registries import Dtypes, Row, registered_name, rows_of


class Request(NamedTuple):
    """An op's type and dtypes, which alone decide its kernel. Every format is the default."""

    op: str
    """The op's type, as the registries spell it."""
    inputs: Dtypes
    outputs: Dtypes

    @classmethod
    def of(cls, op: Op) -> Request:
        inputs = tuple(tensor.dtype for tensor in data_inputs(op))
        return cls(registered_name(op.type), inputs, tuple(t.dtype for t in op.outputs if t.dtype != MONAD))


class Attempt(NamedTuple):
    row: Row
    mismatch: Reason | None


class Match(NamedTuple):
    attempts: tuple[Attempt, ...]
    failure: Failure | None
    """Why no row matches. If it is None, the last attempt holds the row that was selected."""
    warning: Reason | None = None


def data_inputs(op: Op) -> tuple[Tensor, ...]:
    """Returns the operands without axes, shapes and other constants that were attributes in v0.5."""
    operands, rows = list(op.operands), rows_of(op.type)
    constants = [slot for slot, tensor in enumerate(operands) if tensor.is_constant and slot]
    if rows and rows[0].inputs and not rows[0].repeats:
        constants.sort(key=lambda slot: ("float" in operands[slot].dtype, -slot))
        attributes = constants[: max(len(operands) - len(rows[0].inputs), 0)]
    else:
        attributes = [slot for slot in constants if operands[slot].dtype != operands[0].dtype]
    return tuple(tensor for slot, tensor in enumerate(operands) if slot not in attributes)


@lru_cache(4096)
def match(request: Request, capability: int) -> Match:
    """Finds the first registered row whose dtypes all equal those of the request."""
    attempts: list[Attempt] = []
    warning = None
    for row in rows_of(request.op):
        mismatch = _mismatch(request, row)
        attempts.append(Attempt(row, mismatch))
        if row.registry == "native" and isinstance(mismatch, CountDiffers):
            return Match(tuple(attempts), reasons.WrongCount(request.op, mismatch))
        if row.registry == "native" and row.inputs and "float16" in _compared_inputs(request, mismatch):
            if capability < reasons.MIN_HALF_CAPABILITY:
                failure = reasons.NoHalf(request.op, capability)
                return Match((*attempts[:-1], Attempt(row, failure)), failure)
            if capability < reasons.FULL_HALF_CAPABILITY:
                warning = reasons.SlowHalf(capability)
        if mismatch is None:
            return Match(tuple(attempts), None, warning)
    if not attempts:
        return Match((), reasons.Unregistered(request.op))
    return Match(tuple(attempts), reasons.NoMatchingRow(*request), warning)


def _mismatch(request: Request, row: Row) -> CountDiffers | DtypeDiffers | None:
    if not row.inputs:
        return None
    row = row.sized(len(request.inputs), len(request.outputs))
    sides: tuple[tuple[Side, Dtypes, Dtypes], ...]
    sides = ("input", request.inputs, row.inputs), ("output", request.outputs, row.outputs)
    for side, has, wanted in sides:
        if len(has) != len(wanted):
            return CountDiffers(side, len(has), len(wanted))
    for side, has, wanted in sides:
        for slot, dtype in enumerate(has):
            if dtype != wanted[slot]:
                return DtypeDiffers(side, slot, dtype, wanted[slot])
    return None


def _compared_inputs(request: Request, mismatch: Reason | None) -> Dtypes:
    """Returns the inputs that MindSpore compared with a row: it stops at the first that differs."""
    if isinstance(mismatch, DtypeDiffers) and mismatch.side == "input":
        return request.inputs[: mismatch.slot + 1]
    return request.inputs
