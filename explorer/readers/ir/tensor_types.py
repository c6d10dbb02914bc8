"""The tensors that a dump's type lines describe. Bad text raises ValueError."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import count
from math import prod
from typing import NamedTuple

from explorer.graph import DEFAULT_FORMAT, Tensor
from explorer.graph.tensor import DTYPE_BYTES
from explorer.readers.ir.syntax import (
    Type,
    TypeTree,
    leaves,
    parse_device_types,
    parse_symbols,
    parse_type,
    split_items,
)

Value = Tensor | list["Value"]
"""What a name in the dump stands for. A list is a tuple of the graph."""


class _Slot(NamedTuple):
    """What is known of one result besides its inferred type."""

    name: str
    device: Type | None
    symbols: tuple[str, ...] | None


def signature(type_lines: Sequence[str]) -> tuple[tuple[str, ...], str]:
    """The inferred type of each argument, and of the result, as printed. A Return has no result."""
    if not type_lines:
        raise ValueError("the line after this node should give its types")
    return _signature(type_lines[0])


def parameter_value(name: str, inferred: str, rest: str) -> Value:
    """`rest` is the parameter's line after its inferred type."""
    types = parse_type(inferred)
    symbols = parse_symbols(rest.partition("  :")[0])
    value = _tensors(types, _slots(name, types, parse_device_types(rest), symbols))
    is_weight = "IsWeight: true" in rest or "has_default" in rest
    return replace(value, is_weight=True) if is_weight and isinstance(value, Tensor) else value


def result_value(name: str, type_lines: Sequence[str]) -> Value:
    types, devices, symbols = _described(tuple(type_lines))
    return _tensors(types, _slots(name, types, devices, symbols))


def passed_on(name: str, type_lines: Sequence[str], source: Value) -> Value:
    """The results of an op that only routes values. They have no device types, so take the source's."""
    types, _, symbols = _described(tuple(type_lines))
    sources: list[Tensor] = list(leaves(source))
    if [tensor.written_shape for tensor in sources] != [leaf.shape for leaf in leaves(types)]:
        sources = []
    devices = [Type(tensor.shape, tensor.dtype, tensor.format) for tensor in sources]
    return _tensors(types, _slots(name, types, devices, symbols or [t.symbols or () for t in sources]))


def argument_symbols(type_lines: Sequence[str]) -> list[tuple[str, ...]]:
    """The names of each argument's dimensions, if the dump has them."""
    for line in type_lines[1:]:
        if "S:[" in line:
            items = split_items(line.partition(" -> ")[0].removeprefix(":").strip()[1:-1])
            return [next(iter(parse_symbols(item)), ()) for item in items]
    return []


def read_formats(type_lines: Sequence[str]) -> tuple[str, ...]:
    return next(filter(None, map(_read_formats, type_lines[1:3])), ())


@lru_cache(4096)
def _read_formats(line: str) -> tuple[str, ...]:
    return tuple(each.format for each in parse_device_types(line.partition(" -> ")[0]))


def with_symbols(value: Value, renamed: Mapping[str, str]) -> Value:
    """The value with a name for every unknown dimension: its own, renamed, or else a new one."""
    if isinstance(value, list):
        return [with_symbols(item, renamed) for item in value]
    if -1 not in value.shape:
        return value
    new = (f"{value.name}[{axis}]" if dim < 0 else str(dim) for axis, dim in enumerate(value.shape))
    return replace(value, symbols=tuple(renamed.get(symbol, symbol) for symbol in value.symbols or new))


@lru_cache(4096)
def _signature(line: str) -> tuple[tuple[str, ...], str]:
    arguments, _, result = line.removeprefix(":").strip().partition(" -> ")
    if not (arguments == "()" or _is_bracketed(arguments)) or (result and not _is_bracketed(result)):
        raise ValueError("the types on the line after this node are damaged")
    return tuple(arguments[2:-2].split(">, <")) if arguments != "()" else (), result[2:-2]


def _is_bracketed(text: str) -> bool:
    return text.startswith("(<") and text.endswith(">)")


@lru_cache(4096)
def _described(type_lines: tuple[str, ...]) -> tuple[TypeTree, Sequence[Type], Sequence[tuple[str, ...]]]:
    results = [line.rpartition(" -> ")[2] for line in type_lines[1:]]
    devices = next(filter(None, map(parse_device_types, results)), ())
    symbols = next((parse_symbols(text.partition("V:")[0]) for text in results if text.startswith("(S:")), ())
    types = parse_type(signature(type_lines)[1])
    if isinstance(types, Type) and len(devices) == 1 and not _could_be_the_same(types, devices[0]):
        raise ValueError(f"the result is inferred as {types.shape}, but is {devices[0].shape} on the device")
    return types, devices, symbols


def _could_be_the_same(inferred: Type, device: Type) -> bool:
    """Only a special format pads a tensor."""
    is_plain = inferred.dtype in DTYPE_BYTES and device.format == DEFAULT_FORMAT
    return not is_plain or min(inferred.shape, default=0) <= 0 or prod(inferred.shape) == prod(device.shape)


def _slots(
    name: str, types: TypeTree, devices: Sequence[Type], symbols: Sequence[tuple[str, ...]]
) -> Iterator[_Slot]:
    """Details count only if there is one for each result. The device may hold a tuple as one tensor."""
    results = sum(1 for _ in leaves(types))
    for slot in count():
        yield _Slot(
            f"{name}:{slot}" if slot else name,
            devices[slot] if len(devices) == results else None,
            symbols[slot] if len(symbols) == results else None,
        )


def _tensors(inferred: TypeTree, slots: Iterator[_Slot]) -> Value:
    if isinstance(inferred, list):
        return [_tensors(item, slots) for item in inferred]
    name, device, symbols = next(slots)
    if device is None or inferred.dtype not in DTYPE_BYTES:
        device = inferred
    return Tensor(
        name,
        device.shape,
        device.dtype if device.dtype in DTYPE_BYTES else inferred.dtype,
        device.format,
        symbols=symbols if symbols and -1 in device.shape and len(symbols) == len(device.shape) else None,
        logical_shape=None if device.shape == inferred.shape else inferred.shape,
    )
