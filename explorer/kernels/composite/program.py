"""A kernel's body as it reaches the JSON generator: free of names, without repeats, in MindSpore's order.

The JSON is written from a `Program` and the target alone, so equal programs have equal hashes.
"""

from __future__ import annotations

import hashlib
import marshal
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import count
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from explorer.fusion.editing import execution_order
from explorer.fusion.recorded import WANTED
from explorer.graph import ExplorerError, Graph, Op, Shape, Tensor
from explorer.graph.graph import PLUMBING
from explorer.kernels.composite.values import is_from_json, written_attrs, written_value
from explorer.kernels.json_text import dumps

Annotations = Mapping[str, Mapping[str, Any]]
"""The attributes that the splitter and later passes put on ops, by their names."""


class Slot(NamedTuple):
    """What the JSON says of an operand or a result, except for its name."""

    dtype: str
    format: str
    shape: Shape
    symbols: tuple[str, ...] | None
    value: str | None
    """A constant's JSON text. It is text because 1, 1.0 and True are equal as Python values."""


@dataclass(frozen=True, eq=False)
class Signature:
    """What the JSON says of an op, except what it reads. Equal signatures are one shared object."""

    type: str
    attrs: str
    operands: tuple[Slot, ...]
    results: tuple[Slot, ...]

    def with_attrs(self, attrs: Mapping[str, Any]) -> Signature:
        return _signature(self.type, _attrs_text(attrs), self.operands, self.results)

    @cached_property
    def digest(self) -> int:
        """A hash of the signature that is the same in every process."""
        return int.from_bytes(hashlib.blake2b(repr(self).encode(), digest_size=16).digest())


_SIGNATURES: WeakValueDictionary[Hashable, Signature] = WeakValueDictionary()


def _signature(*fields: Any) -> Signature:
    return _SIGNATURES.get(fields) or _SIGNATURES.setdefault(fields, Signature(*fields))


class Program(NamedTuple):
    """A kernel's ops and their wiring, with values given by number.

    Results are numbered 0, 1, 2 in op order, and inputs and constants -1, -2, -3 in order of first use.
    """

    ops: tuple[tuple[Signature, tuple[int, ...]], ...]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]

    @property
    def digest(self) -> bytes:
        """A short hash of the program that is the same in every process."""
        ops = [(signature.digest, operands) for signature, operands in self.ops]
        # Version 2 writes equal values alike, whether or not they are one object.
        return hashlib.blake2b(marshal.dumps((ops, self.inputs, self.outputs), 2), digest_size=16).digest()


class Lowered(NamedTuple):
    program: Program
    ops: tuple[Op, ...]
    """For each op of the program, the op of the graph that it comes from."""
    repeats: Mapping[Op, Op]
    """The ops that were dropped, each with the one that does its work."""


def lower(body: Graph, annotations: Annotations | None = None) -> Lowered:
    builder = ProgramBuilder()
    return builder.finish(body.inputs, builder.add(body, annotations))


class ProgramBuilder:
    """Builds the program of one kernel's body, or of several bodies that share a launch."""

    def __init__(self) -> None:
        self._ops: list[tuple[Signature, tuple[int, ...]]] = []
        self._sources: list[Op] = []
        self._repeats: dict[Op, Op] = {}
        self._outside: dict[Hashable, int] = {}
        self._results = count()

    def add(self, body: Graph, annotations: Annotations | None = None) -> tuple[int, ...]:
        """Append the body's ops, and return the numbers of its outputs."""
        if body.is_outline:
            raise ExplorerError(f"The input has no shapes for the ops of this kernel. Add {WANTED}.")
        computes = any(op.type not in PLUMBING for op in body.ops)
        made: dict[Hashable, int] = {}
        same: dict[Hashable, Hashable] = {}
        firsts: dict[Hashable, Op] = {}
        for op in execution_order(body):
            signature, operands, may_merge = _described(op)
            if same:
                operands = tuple(map(same.get, operands, operands))
            if computes and op.type in PLUMBING:
                same.update(zip(op.outputs, operands, strict=False))
                continue
            if annotations and op.name in annotations:
                signature = signature.with_attrs({**annotations[op.name], **op.attrs})
            if may_merge and (first := firsts.setdefault((signature, operands), op)) is not op:
                same.update(zip(op.outputs, first.outputs, strict=True))
                self._repeats[op] = first
                continue
            numbers = [made[each] if each in made else self._number(each) for each in operands]
            self._ops.append((signature, tuple(numbers)))
            self._sources.append(op)
            for tensor in op.outputs:
                made[tensor] = next(self._results)
        known = self._outside | made
        outputs = [same.get(tensor, tensor) for tensor in body.outputs]
        return tuple(dict.fromkeys(known[each] for each in outputs if each in known))

    def finish(self, inputs: Iterable[Tensor], outputs: Iterable[int]) -> Lowered:
        """Completes the program. A constant of unknown value becomes an input, as large ones do."""
        unprinted = [each for each in self._outside if isinstance(each, Tensor) and not _has_value(each)]
        read = dict.fromkeys(self._outside[each] for each in (*inputs, *unprinted) if each in self._outside)
        return Lowered(
            Program(tuple(self._ops), tuple(read), tuple(outputs)), tuple(self._sources), self._repeats
        )

    def _number(self, operand: Hashable) -> int:
        return self._outside.setdefault(object() if operand is None else operand, ~len(self._outside))


@lru_cache(2**14)  # a sweep meets the same ops again at every limit
def _described(op: Op) -> tuple[Signature, tuple[Hashable, ...], bool]:
    """Returns the op's signature, a key for each operand, and whether a repeat of it would be dropped."""
    keys: list[Hashable] = []
    read: list[Slot] = []
    for tensor in op.operands:
        read.append(slot := _slot(tensor, op))
        keys.append(tensor if slot.value is None else _identity(tensor, slot, op))
    made = tuple([_slot(tensor, op) for tensor in op.outputs])
    signature = _signature(op.type, _attrs_text(op.attrs), tuple(read), made)
    # The copies that were made of a Reshape for the splitter's sake are merged again.
    return signature, tuple(keys), op.type == "Reshape" or None not in keys


def _identity(constant: Tensor, slot: Slot, reader: Op) -> Hashable:
    """None for one that is shared with nothing.

    The front end shares equal scalars. A pass that expands or rebuilds an op gives it constants of its own.
    """
    if is_from_json(constant):
        return constant
    is_rebuilt = "expand_from" in reader.node_attrs or reader.attrs.get("input_names", ()) is None
    return None if is_rebuilt or constant.shape else slot


def _attrs_text(attrs: Mapping[str, Any]) -> str:
    written = written_attrs(attrs)
    return dumps(written) if written else "null"


def _has_value(tensor: Tensor) -> bool:
    return tensor.is_constant and tensor.value is not None


def _slot(tensor: Tensor, op: Op) -> Slot:
    value = dumps(written_value(tensor, op)) if _has_value(tensor) else None
    return _shared_slot(tensor.dtype, tensor.format, tensor.shape or (1,), tensor.symbols, value)


_shared_slot = lru_cache(2**12)(Slot)
"""Makes one shared object of equal slots, which saves memory and makes comparing them quick."""
