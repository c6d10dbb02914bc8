"""Composite kernel JSON (`Fused_*.info`) as a fused node."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from explorer.graph import DEFAULT_FORMAT, Graph, InputError, Op, Tensor
from explorer.graph.graph import UniqueNames
from explorer.readers import limits
from explorer.readers.text import AnyPath, field, shape_field


def is_composite(obj: Any) -> bool:
    """True for a lone op that was written for the same code generator, too."""
    return isinstance(obj, dict) and ("op_desc" in obj or {"name", "input_desc", "output_desc"} <= obj.keys())


def read_composite(
    obj: Mapping[str, Any],
    file: AnyPath | None = None,
    line: int | None = None,
    names: UniqueNames | None = None,
) -> Op:
    """A fused node named as the kernel is. Its ops are in `op_desc` order, and tensors keep their names.

    `file` and `line` are for errors. Kernels that are read with the same `names` share no op name.
    """
    try:
        return _fused_node(obj, names or UniqueNames())
    except ValueError as error:
        raise InputError(f"not valid kernel JSON: {error}", file, line) from None


def _fused_node(obj: Mapping[str, Any], names: UniqueNames) -> Op:
    kernel = field(obj, "op", str, "the kernel", "kernel")
    descriptions = field(obj, "op_desc", list, "the kernel") if "op_desc" in obj else [obj]
    if not descriptions:
        raise ValueError("'op_desc' has no ops")
    if len(descriptions) > limits.CLUSTER_OPS:
        raise ValueError(f"it has more ops than the limit of {limits.CLUSTER_OPS:,}")
    name = names.claim(kernel)
    declared = [_tensor(each, "an input") for each in _inputs(obj, "the kernel") if "value" not in each]
    tensors = {tensor.name: tensor for tensor in declared}
    inputs = tuple(tensors[tensor.name] for tensor in declared)
    ops = tuple(_op(each, name, number, tensors, names) for number, each in enumerate(descriptions))
    outputs = []
    for each in field(obj, "output_desc", list, "the kernel"):
        output = field(each, "tensor_name", str, "an output")
        if output not in tensors:
            raise ValueError(f"no op makes the output {output!r}")
        outputs.append(tensors[output])
    if not outputs:
        raise ValueError("'output_desc' has no outputs")
    full_name = field(obj, "op_full_name", str, "the kernel", "") or re.sub(r"_+\d{6,}$", "", kernel)
    return Graph(full_name.removeprefix("Fused_"), inputs, ops, tuple(outputs)).as_node(name)


def _op(description: Any, kernel: str, number: int, tensors: dict[str, Tensor], names: UniqueNames) -> Op:
    op_type = field(description, "name", str, f"op {number}")
    place = f"op {number} ({op_type})"
    inputs = tuple(_operand(each, tensors, place) for each in _inputs(description, place))
    outputs = tuple(_tensor(each, place) for each in field(description, "output_desc", list, place))
    if not outputs:
        raise ValueError(f"{place} has no result")
    for tensor in outputs:
        if tensors.setdefault(tensor.name, tensor) is not tensor:
            raise ValueError(f"{place} makes {tensor.name!r}, which is already defined")
    attrs = {
        field(attr, "name", str, f"an attribute of {place}"): _plain(attr.get("value"))
        for attr in field(description, "attr", list, place, [])
    }
    address = re.fullmatch(r"(.+-op\d+)_\d+", field(description, "ptr_address", str, place, ""))
    return Op(
        names.claim(address[1] if address else f"{kernel}/{op_type}-op{number}"),
        op_type,
        inputs,
        outputs,
        attrs,
    )


def _inputs(owner: Any, place: str) -> list[dict[str, Any]]:
    groups = field(owner, "input_desc", list, place, [])
    if not all(isinstance(group, list) and all(isinstance(each, dict) for each in group) for group in groups):
        raise ValueError(f"the 'input_desc' of {place} should be a list of lists of tensors")
    return [each for group in groups for each in group]


def _operand(description: dict[str, Any], tensors: dict[str, Tensor], place: str) -> Tensor:
    name = field(description, "tensor_name", str, f"an operand of {place}")
    known = tensors.get(name)
    if "value" in description:
        constant = _tensor(description, place)
        if known and known.is_constant and (known.value, known.dtype) == (constant.value, constant.dtype):
            return known
        tensors.setdefault(name, constant)
        return constant
    if known is None:
        raise ValueError(f"{place} reads {name!r}, which is neither an input nor an earlier result")
    return known


def _tensor(description: Any, place: str) -> Tensor:
    name = field(description, "tensor_name", str, f"a tensor of {place}")
    shape = shape_field(description, "shape", name)
    symbols = field(description, "symbolic_shape", list, name, [])
    return Tensor(
        name,
        shape,
        field(description, "data_type", str, name),
        field(description, "format", str, name, DEFAULT_FORMAT),
        is_constant="value" in description,
        value=_plain(description.get("value")),
        symbols=tuple(map(str, symbols)) if symbols and len(symbols) == len(shape) else None,
    )


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return tuple((key, _plain(item)) for key, item in value.items())
    return tuple(map(_plain, value)) if isinstance(value, list) else value
