"""TBE requests: their names and sizes, and the graphs that they describe."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from explorer.fusion.editing import whole
from explorer.graph import DEFAULT_FORMAT, Graph, Op, Tensor
from explorer.graph.graph import UniqueNames
from explorer.kernels.tbe.naming import job_name, kernel_name
from explorer.kernels.tbe.nodes import CAST_CODES
from explorer.kernels.tbe.registry import Registration, Registry
from explorer.kernels.tbe.shapes import device_shape
from explorer.readers.kernel_json.tbe_file import Descriptor, Member, TbeFile, is_tbe, parse_tbe
from explorer.readers.text import AnyPath

__all__ = ["TbeInspection", "inspect_tbe", "is_tbe", "read_tbe"]


@dataclass(frozen=True)
class TbeInspection:
    name: str
    """As the request states it. A v0.5 single-op file states none, so there it is the file's."""
    recomputed_name: str
    layout: str
    is_fusion: bool
    ops: tuple[str, ...]
    input_bytes: tuple[int | None, ...]
    """For each tensor; None where a dimension is unknown."""
    output_bytes: tuple[int | None, ...]
    """A fusion's file does not say what is used outside it. Whatever it does not use itself is counted."""

    @property
    def name_matches(self) -> bool:
        return self.name == self.recomputed_name


def inspect_tbe(obj: Any, file: AnyPath) -> TbeInspection:
    parsed = parse_tbe(obj, file)
    name = _stated_name(parsed, file)
    ops = tuple(_op_type(member, _registration(member, parsed)) for member in parsed.members)
    outputs = [
        output.nbytes
        for member, uses in zip(parsed.members, parsed.outside_uses(), strict=True)
        for output, count in zip(member.outputs, uses, strict=True)
        if count
    ]
    if parsed.is_job:
        recomputed = job_name(parsed.request, _device_id(name))
    else:
        recomputed = kernel_name(parsed.request, ops[0], _device_id(name))
    inputs = tuple(each.nbytes for each in parsed.inputs)
    layout = "job" if parsed.is_job else parsed.layout
    return TbeInspection(name, recomputed, layout, parsed.is_fusion, ops, inputs, tuple(outputs))


def read_tbe(obj: Any, file: AnyPath) -> Graph:
    """The request's ops as a graph, from which the same request can be written again."""
    parsed = parse_tbe(obj, file)
    made: dict[str, Tensor] = {}
    inputs: list[Tensor] = []
    ops: list[Op] = []
    results: list[Tensor] = []
    names = UniqueNames()
    for member, uses in zip(parsed.members, parsed.outside_uses(), strict=True):
        registration = _registration(member, parsed)
        operands = []
        for descriptor in _in_operand_order(member, registration, parsed):
            if descriptor.name in made:
                operands.append(made[descriptor.name])
            else:
                inputs.append(_tensor(_outside_name(descriptor), descriptor, parsed))
                operands.append(inputs[-1])
        op = _op(names.claim(member.name), member, registration, tuple(operands), parsed)
        made.update(zip((each.name for each in member.outputs), op.outputs, strict=False))
        ops.append(op)
        if len(op.outputs) == 1:
            results += op.outputs if any(uses) else ()
        else:
            items = [_item(op, output, names) for output, count in enumerate(uses) for _ in range(count)]
            ops += items
            results += [item.output for item in items]
    return Graph(parsed.full_name or _stated_name(parsed, file), tuple(inputs), tuple(ops), tuple(results))


def _stated_name(parsed: TbeFile, file: AnyPath) -> str:
    return parsed.stated_name or Path(file).name.partition(".")[0]


def _device_id(name: str) -> int:
    last = name.rpartition("_")[2]
    return int(last) if last.isdecimal() and len(last) <= 10 else 0


def _registration(member: Member, parsed: TbeFile) -> Registration | None:
    def is_written_so(each: Registration) -> bool:
        if not member.type:
            return each.function == member.function
        return member.type == (each.scope_type if parsed.is_fusion else each.request_type)

    return next(filter(is_written_so, Registry.built_in().registrations(parsed.layout)), None)


def _op_type(member: Member, registration: Registration | None) -> str:
    return registration.op if registration else member.type or member.function


def _in_operand_order(member: Member, registration: Registration | None, parsed: TbeFile) -> list[Descriptor]:
    groups = list(member.inputs)
    if registration and not parsed.is_job:
        order = registration.scope_input_order if parsed.is_fusion else registration.input_order
        if len(order) <= len(groups):
            groups[: len(order)] = [groups[order.index(slot)] for slot in range(len(order))]
    return [descriptor for group in groups for descriptor in group]


def _op(
    name: str, member: Member, registration: Registration | None, inputs: tuple[Tensor, ...], parsed: TbeFile
) -> Op:
    op_type, attrs = _op_type(member, registration), _named_attrs(member, registration)
    outputs = [
        _tensor(f"{name}:{slot}" if slot else name, descriptor, parsed)
        for slot, descriptor in enumerate(member.outputs)
    ]
    if op_type == "Cast" and attrs.get("dst_type") == CAST_CODES["bool"]:  # bool is written as int8
        outputs = [replace(tensor, dtype="bool") for tensor in outputs]
    info = parsed.request.get("op_info", {}) if not (parsed.is_fusion or parsed.is_job) else {}
    node_attrs = {"graph_id": info["graph_id"]} if "graph_id" in info else {}
    # Every op has a result, even one that only clears memory.
    return Op(name, op_type, inputs, tuple(outputs) or (Tensor(name, ()),), attrs, node_attrs)


def _named_attrs(member: Member, registration: Registration | None) -> dict[str, Any]:
    if isinstance(member.attrs, Mapping):
        return {name: _frozen(value) for name, value in member.attrs.items() if value is not None}
    registered = [attr for attr in registration.attrs if attr.name != "isRef"] if registration else []
    # Unset attributes leave no gap in the list. The last ones without a default are taken to be those.
    may_be_unset = [attr for attr in reversed(registered) if attr.default is None]
    unset = may_be_unset[: max(len(registered) - len(member.attrs), 0)]
    names = [attr.name for attr in registered if attr not in unset]
    names += [f"attr{place}" for place in range(len(names), len(member.attrs))]
    return dict(zip(names, map(_frozen, member.attrs), strict=False))


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def _outside_name(descriptor: Descriptor) -> str:
    """`op:1` for what the request calls `op_1`."""
    index = descriptor.output_index
    return f"{descriptor.name.removesuffix(f'_{index}')}:{index}" if index else descriptor.name


def _tensor(name: str, descriptor: Descriptor, parsed: TbeFile) -> Tensor:
    logical = descriptor.logical_shape
    default_spelling = "ND" if parsed.is_fusion and len(logical) != 4 else "NCHW"
    is_default = descriptor.format == default_spelling and descriptor.shape == logical
    format = DEFAULT_FORMAT if is_default else descriptor.format
    if device_shape(logical, format) == descriptor.shape:
        return Tensor(name, logical, descriptor.dtype, format)
    return Tensor(name, descriptor.shape, descriptor.dtype, format, logical_shape=logical)


def _item(op: Op, output: int, names: UniqueNames) -> Op:
    """One use of a tuple's item by something outside the kernel."""
    name = names.claim(f"{op.name}[{output}]")
    index = whole(output)
    return Op(name, "TupleGetItem", (op.outputs[output], index), (replace(op.outputs[output], name=name),))
