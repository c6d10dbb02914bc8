"""A kernel's body as it reaches the JSON generator: free of names, without repeats, in MindSpore's order.

The JSON is written from a `Program` and the target alone, so equal programs have equal hashes.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from explorer.graph import MONAD, Graph, Op, Shape, Tensor
from explorer.graph.graph import PLUMBING
from explorer.kernels.composite_values import written_attrs, written_value
from explorer.kernels.json_text import dumps


class Slot(NamedTuple):
    """What the JSON says of an operand or a result, its name apart."""

    dtype: str
    format: str
    shape: Shape
    symbols: tuple[str, ...] | None
    value: str | None
    """A constant's JSON text: as Python values, 1, 1.0 and True would be equal."""


class Signature(NamedTuple):
    """What the JSON says of an op, its wiring apart."""

    type: str
    attrs: str
    operands: tuple[Slot, ...]
    results: tuple[Slot, ...]


class Program(NamedTuple):
    """Results are numbered 0, 1, 2 in op order; inputs and constants -1, -2, -3 in order of first use."""

    ops: tuple[tuple[Signature, tuple[int, ...]], ...]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]


class Lowered(NamedTuple):
    program: Program
    positions: Mapping[Op, int]
    """Each op's place in the program. Repeats share one; ops that only route values have none."""
    numbers: Mapping[Tensor, int]


def lower(
    body: Graph, marks: Mapping[Op, Mapping[str, Any]] | None = None, *, merge_repeats: bool = True
) -> Lowered:
    """`marks` are the attributes that passes after the splitter put on ops."""
    order = execution_order(body)
    is_all_plumbing = all(op.type in PLUMBING for op in order)
    numbers: dict[Tensor, int] = {}
    outside: dict[Hashable, int] = {}
    seen: dict[Hashable, tuple[int, int]] = {}
    positions: dict[Op, int] = {}
    ops: list[tuple[Signature, tuple[int, ...]]] = []
    passed_on: dict[Tensor, Tensor] = {}
    results = 0
    for op in order:
        signature, operands = _described(op)
        if passed_on:
            operands = tuple([passed_on.get(tensor, tensor) for tensor in operands])
        if op.type in PLUMBING and not is_all_plumbing:
            passed_on.update(zip(op.outputs, operands, strict=False))
            continue
        if marks and op in marks:
            signature = signature._replace(attrs=_attrs_text({**marks[op], **op.attrs}))
        for tensor, slot in zip(operands, signature.operands, strict=True):
            if tensor not in numbers:
                key = tensor if slot.value is None else (slot, tensor.shape, tensor.name)
                numbers[tensor] = outside.setdefault(key, ~len(outside))
        entry = signature, tuple([numbers[tensor] for tensor in operands])
        position, first = (
            seen.setdefault(entry, (len(ops), results)) if merge_repeats else (len(ops), results)
        )
        if position == len(ops):
            ops.append(entry)
            results += len(op.outputs)
        positions[op] = position
        for number, tensor in enumerate(op.outputs, first):
            numbers[tensor] = number
    unknown = [key for key in outside if isinstance(key, Tensor)]
    inputs = _numbered([*body.inputs, *unknown], numbers)
    outputs = _numbered([passed_on.get(tensor, tensor) for tensor in body.outputs], numbers)
    return Lowered(Program(tuple(ops), inputs, outputs), positions, numbers)


def execution_order(body: Graph) -> list[Op]:
    """Depth first from the outputs, operands from left to right. Ops that feed no output come last."""
    made_by = {tensor: op for op in body.ops for tensor in op.outputs}
    order: list[Op] = []
    is_done: dict[Op, bool] = {}
    stack = [*body.ops, *[made_by[tensor] for tensor in reversed(body.outputs) if tensor in made_by]]
    while stack:
        op = stack.pop()
        if op not in is_done:
            is_done[op] = False
            stack.append(op)
            for tensor in reversed(op.inputs):
                if (producer := made_by.get(tensor)) and producer not in is_done:
                    stack.append(producer)
        elif not is_done[op]:
            is_done[op] = True
            order.append(op)
    return order


def _numbered(tensors: Sequence[Tensor], numbers: Mapping[Tensor, int]) -> tuple[int, ...]:
    return tuple(dict.fromkeys(numbers[tensor] for tensor in tensors if tensor in numbers))


@lru_cache(2**17)  # a sweep meets the same ops again at every limit
def _described(op: Op) -> tuple[Signature, tuple[Tensor, ...]]:
    operands = tuple([tensor for tensor in op.inputs if tensor.dtype != MONAD])
    slots = tuple(map(_slot, operands)), tuple(map(_slot, op.outputs))
    return Signature(op.type, _attrs_text(op.attrs), *slots), operands


def _attrs_text(attrs: Mapping[str, Any]) -> str:
    written = written_attrs(attrs)
    return dumps(written) if written else "null"


def _slot(tensor: Tensor) -> Slot:
    """A constant whose value the source did not print becomes an input, as large ones do in MindSpore."""
    value = dumps(written_value(tensor)) if tensor.is_constant and tensor.value is not None else None
    return _shared(Slot(tensor.dtype, tensor.format, tensor.shape or (1,), tensor.symbols, value))


@lru_cache(2**12)
def _shared(slot: Slot) -> Slot:
    """One object for equal slots: it saves memory, and makes comparing them quick."""
    return slot
