"""An op as the TBE backend saw it: data inputs only, with axes and shapes as typed attributes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from explorer.graph import Op, Tensor
from explorer.graph.signatures import CONSTANT_OPERANDS
from explorer.kernels.json_text import Number, as_float32
from explorer.kernels.tbe.options import TbeOptions
from explorer.kernels.tbe.refusals import MissingAttr, RefusedError, WrongAttrType
from explorer.kernels.tbe.registry import Attr, Registration, generic_registration

T = TypeVar("T")

CAST_CODES = {"float32": 0, "float16": 1, "int8": 2, "int32": 3, "uint8": 4, "uint64": 10, "bool": 12}

_BOOKKEEPING = frozenset(
    ("input_names", "output_names", "IsFeatureMapInputList", "IsFeatureMapOutput", "dyn_input_sizes")
)
_ITEM_TYPES = {"listInt": "int", "listUInt64": "int", "listFloat": "float", "listListInt": "listInt"}


@dataclass(frozen=True, slots=True)
class Node:
    op: Op
    name: str
    """The shortest ending of the op's name that is unique in the graph."""
    registration: Registration
    inputs: tuple[Tensor, ...]
    attrs: Mapping[str, Any]
    """The op's attributes, with those that were made from its constant operands."""
    group_sizes: tuple[int, ...]
    """How many tensors each dynamic input takes."""
    fusion_type: str

    @property
    def arity(self) -> int:
        """The number of inputs as the passes count them, with monads."""
        return len(self.inputs) + len(self.op.inputs) - len(self.op.operands)


def lower(op: Op, name: str, options: TbeOptions) -> Node:
    registration = options.registry.find(op.type, options.layout)
    if registration is None:
        inputs, attrs = _take_constants(op.operands, _unregistered_slots(op), op)
        typed = [Attr(key, kind) for key, value in attrs.items() if (kind := _generic_type(key, value))]
        registration = generic_registration(op.type, len(inputs), len(op.outputs), typed)
    else:
        inputs, attrs = _take_constants(op.operands, _registered_slots(op, registration), op)
    if registration.op == "Cast":
        attrs["dst_type"] = CAST_CODES.get(op.output.dtype, -1)
    elif registration.op in ("AddN", "AccumulateNV2"):
        attrs.setdefault("n", len(inputs))
    overrides = options.fusion_types
    fusion_type = overrides.get(op.name) or overrides.get(op.short_name) or registration.fusion_type
    return Node(
        op, name, registration, inputs, attrs, _group_sizes(op, registration, len(inputs)), fusion_type
    )


def reordered(items: Sequence[T], order: Sequence[int]) -> list[T]:
    return [*(items[slot] for slot in order), *items[len(order) :]]


def attr_entries(node: Node, options: TbeOptions, *, is_build: bool = True) -> list[dict[str, Any]]:
    """The `attrs` of a request, in registered order."""
    entries: list[dict[str, Any]] = []
    for attr in node.registration.attrs:
        value = options.registry.attr_value(attr, node.attrs)
        if value is None and not options.is_legacy:
            value = attr.default
        if value is None:
            if is_build and attr.is_required and node.registration.impl_path:
                raise RefusedError(MissingAttr(node.name, attr.name))
            entries.append({"name": attr.name, "valid": False})
        elif (typed := _as_type(attr.type, value)) is None:
            raise RefusedError(WrongAttrType(node.name, attr.name, attr.type, value))
        else:
            entries.append({"name": attr.name, "valid": True, "value": typed})
    return entries


def attr_desc(entries: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Returns v1.3's `attr_desc` key, a bare list of attribute values, unless the list is empty."""
    values = [entry["value"] for entry in entries if entry["valid"] and entry["name"] != "isRef"]
    return {"attr_desc": values} if values else {}


def _take_constants(
    operands: Sequence[Tensor], slots: Mapping[int, str], op: Op
) -> tuple[tuple[Tensor, ...], dict[str, Any]]:
    """Move the constants in those slots into the attributes. A slot without a name is dropped."""
    inputs, attrs = [], dict(op.attrs)
    for slot, tensor in enumerate(operands):
        if slot not in slots or not tensor.is_constant:
            inputs.append(tensor)
        elif slots[slot] and tensor.value is not None:
            attrs[slots[slot]] = tensor.value
    return tuple(inputs), attrs


def _unregistered_slots(op: Op) -> dict[int, str]:
    names = CONSTANT_OPERANDS.get(op.type, ())
    first = max(len(op.operands) - len(names), 1)
    return dict(enumerate(names, first))


def _registered_slots(op: Op, registration: Registration) -> dict[int, str]:
    operands, ports = op.operands, registration.inputs
    if registration.operands and len(operands) > len(ports):
        data = {port.name for port in ports}
        return {slot: name for slot, name in enumerate(registration.operands) if name not in data}
    required = sum(port.kind != "optional" for port in ports)
    first = len(operands) if any(port.kind == "dynamic" for port in ports) else min(len(ports), len(operands))
    # Where an optional or dynamic input could stand, a scalar after tensors is an attribute.
    while first > max(required, 1) and _is_setting(operands[first - 1]) and operands[0].shape:
        first -= 1
    names = iter(attr.name for attr in registration.attrs)
    return {slot: next(names, "") for slot in range(first, len(operands))}


def _is_setting(tensor: Tensor) -> bool:
    return tensor.is_constant and not tensor.shape and not isinstance(tensor.value, float)


def _group_sizes(op: Op, registration: Registration, inputs: int) -> tuple[int, ...]:
    if sum(port.kind == "dynamic" for port in registration.inputs) == 1:
        return (max(inputs - len(registration.inputs) + 1, 1),)
    stated = _as_type("listInt", op.attrs.get("dyn_input_sizes", ())) or ()
    return tuple(size for size in stated if size >= 0)  # today's ops give -1 for each plain input


def _generic_type(name: str, value: Any) -> str | None:
    if name in _BOOKKEEPING:
        return None
    if isinstance(value, list | tuple):
        lists = ("listInt", "listFloat", "listListInt")
        return next((kind for kind in lists if _as_type(kind, value) is not None), None)
    return next((kind.__name__ for kind in (bool, int, float, str) if isinstance(value, kind)), None)


def _as_type(kind: str, value: Any) -> Any:
    """The value as JSON of a registered type, or None if it is not of that type."""
    is_list = isinstance(value, list | tuple)
    if kind in _ITEM_TYPES:
        items = [_as_type(_ITEM_TYPES[kind], item) for item in (value if is_list else [value])]
        return None if None in items else items
    if is_list:  # a constant operand holds even a single axis as a vector
        return _as_type(kind, value[0]) if len(value) == 1 else None
    if isinstance(value, int) and value.bit_length() > 64:
        return None
    if kind == "str":
        return {"FracZ": "FRACTAL_Z"}.get(value, value) if isinstance(value, str) else None
    if kind == "float":
        if isinstance(value, Number):
            return value
        return as_float32(value) if isinstance(value, int | float) else None
    if kind == "bool":
        return bool(value) if isinstance(value, int) else None
    return int(value) if isinstance(value, int) else None
