"""A TBE request from a file, checked and taken apart."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from explorer.graph import InputError, Shape
from explorer.kernels.tbe.registry import Layout
from explorer.kernels.tbe.shapes import TBE_DTYPES, byte_size
from explorer.readers.text import AnyPath, field, shape_field

_BARE_OP_KEYS = {"name", "inputs", "outputs", "attrs"}


@dataclass(frozen=True, slots=True)
class Descriptor:
    name: str
    dtype: str
    format: str
    shape: Shape
    logical_shape: Shape
    output_index: int

    @property
    def nbytes(self) -> int | None:
        return None if min(self.shape, default=0) < 0 else byte_size(self.shape, self.dtype)


@dataclass(frozen=True, slots=True)
class Member:
    """One op of a request."""

    name: str
    type: str
    """Empty in a v0.5 single-op request, which gives only the function."""
    function: str
    inputs: tuple[tuple[Descriptor, ...], ...]
    """In written order, grouped as they are reordered. An absent input is an empty group."""
    outputs: tuple[Descriptor, ...]
    attrs: Mapping[str, Any] | Sequence[Any]
    """A v1.3 fusion gives the values without their names."""
    reused: frozenset[int] = frozenset()
    """The outputs that have more than one use."""


@dataclass(frozen=True)
class TbeFile:
    request: Mapping[str, Any]
    layout: Layout
    stated_name: str | None
    full_name: str | None
    inputs: tuple[Descriptor, ...]
    members: tuple[Member, ...]

    @property
    def is_fusion(self) -> bool:
        return "fusion_op" in self.request or self.request.get("job_type") == "FusionOpCompile"

    @property
    def is_job(self) -> bool:
        """From 1.5 to 2.2, a request is a job for the compiler's server. It has the ops of v1.3."""
        return "job_content" in self.request

    def outside_uses(self) -> list[list[int]]:
        """For each output of each member, the fewest uses outside the kernel that explain the file."""
        inputs = (each for member in self.members for group in member.inputs for each in group)
        inside = Counter(each.name for each in inputs if self.is_fusion)
        return [
            [
                max((2 if index in member.reused else 1) - inside[output.name], 0)
                for index, output in enumerate(member.outputs)
            ]
            for member in self.members
        ]


def is_tbe(obj: Any) -> bool:
    """Whether this JSON value claims to be a TBE request, of a single op or a fusion, in any layout."""
    if isinstance(obj, dict) and isinstance(job := obj.get("job_content"), dict):
        return "op_list" in job
    return isinstance(obj, dict) and ("fusion_op" in obj or "op_info" in obj or obj.keys() == _BARE_OP_KEYS)


def parse_tbe(obj: Any, file: AnyPath | None) -> TbeFile:
    if not is_tbe(obj):
        raise InputError("not a TBE request: it has neither 'fusion_op' nor 'op_info'", file)
    request = {"op_info": obj} if obj.keys() == _BARE_OP_KEYS else obj
    try:
        if "job_content" in request:
            return _job(request)
        layout: Layout = "v0.5"
        if "SocInfo" in request:
            field(request, "SocInfo", dict, "the request")
            layout = "v1.3"
        return _fusion(request, layout) if "fusion_op" in request else _single_op(request, layout)
    except ValueError as error:
        raise InputError(f"malformed TBE request: {error}", file) from None


def _single_op(request: Mapping[str, Any], layout: Layout) -> TbeFile:
    info = field(request, "op_info", dict, "the request")
    function = field(info, "name", str, "op_info")
    op_type = field(info, "Type", str, "op_info") if layout == "v1.3" else ""
    full_name = field(info, "full_name", str, "op_info", "")
    inputs, outputs = _groups(info, "inputs"), _groups(info, "outputs")
    flat_outputs = tuple(each for group in outputs for each in group)
    member = Member(full_name or function, op_type, function, inputs, flat_outputs, _attrs(info, "op_info"))
    stated_name = field(info, "kernel_name", str, "op_info", "")
    flat_inputs = tuple(each for group in inputs for each in group)
    return TbeFile(request, layout, stated_name or None, full_name or None, flat_inputs, (member,))


def _groups(info: Mapping[str, Any], key: str) -> tuple[tuple[Descriptor, ...], ...]:
    groups = []
    for number, group in enumerate(field(info, key, list, "op_info", [])):
        place = f"op_info.{key}[{number}]"
        if not isinstance(group, list) or not all(isinstance(each, dict) for each in group):
            raise ValueError(f"{place} is not a list of objects")
        groups.append(tuple(_descriptor(each, "dtype", place) for each in group if each.get("valid", True)))
    return tuple(groups)


def _attrs(info: Any, place: str) -> dict[str, Any]:
    attrs = field(info, "attrs", list, place, [])
    return {field(attr, "name", str, f"an attr of {place}"): attr.get("value") for attr in attrs}


def _fusion(request: Mapping[str, Any], layout: Layout) -> TbeFile:
    fusion = field(request, "fusion_op", dict, "the request")
    prebuilt = iter(field(request, "prebuild_ops", list, "the request", []))
    inputs: list[Descriptor] = []
    members: list[Member] = []
    known: set[str] = set()
    for number, entry in enumerate(field(fusion, "op_list", list, "fusion_op")):
        place = f"op_list[{number}]"
        if field(entry, "type", str, place) == "Data":
            present = filter(_is_present, _objects(entry, "output_desc", place))
            made = tuple(_descriptor(each, "data_type", place) for each in present)
            inputs += made
        else:
            members.append(_member(entry, next(prebuilt, None), known, place))
            made = members[-1].outputs
        known.update(each.name for each in made)
    if not members:
        raise ValueError("op_list holds no op")
    names = (field(fusion, key, str, "fusion_op", "") or None for key in ("fusion_op_name", "full_name"))
    return TbeFile(request, layout, next(names), next(names), tuple(inputs), tuple(members))


def _job(request: Mapping[str, Any]) -> TbeFile:
    """A single op is listed as a fusion is, but its tensors bear the names of its slots."""
    job = field(request, "job_content", dict, "the job")
    inputs: list[Descriptor] = []
    members = []
    for number, entry in enumerate(field(job, "op_list", list, "job_content")):
        place = f"op_list[{number}]"
        op_type = field(entry, "type", str, place)
        outputs = tuple(each for group in _slots(entry, "output_desc", place) for each in group)
        if op_type == "Data":
            inputs += outputs
            continue
        name, function = field(entry, "name", str, place), field(entry, "func_name", str, place)
        operands = _slots(entry, "input_desc", place)
        members.append(Member(name, op_type, function, operands, outputs, _attrs(entry, place)))
    if not members:
        raise ValueError("op_list holds no op")
    names = (field(job, key, str, "job_content", "") or None for key in ("fusion_op_name", "full_name"))
    return TbeFile(request, "v1.3", next(names), next(names), tuple(inputs), tuple(members))


def _slots(entry: Any, key: str, place: str) -> tuple[tuple[Descriptor, ...], ...]:
    """A slot that takes any number of tensors is a list."""
    slots = [each if isinstance(each, list) else [each] for each in field(entry, key, list, place, [])]
    if not all(isinstance(each, dict) for slot in slots for each in slot):
        raise ValueError(f"{key!r} of {place} is not a list of tensors")
    present = ([each for each in slot if _is_present(each) and each.get("valid", True)] for slot in slots)
    return tuple(tuple(_descriptor(each, "data_type", place) for each in slot) for slot in present)


def _member(entry: Mapping[str, Any], prebuilt: Any, known: set[str], place: str) -> Member:
    inputs = []
    for fields in _objects(entry, "input_desc", place):
        inputs.append((_descriptor(fields, "data_type", place),) if _is_present(fields) else ())
        if inputs[-1] and fields["name"] not in known:
            raise ValueError(f"{place} reads {fields['name']!r}, which no earlier entry makes")
    listed = _objects(entry, "output_desc", place)
    outputs = tuple(_descriptor(each, "data_type", place) for each in listed if each.get("shape") != [])
    if not outputs:
        raise ValueError(f"{place} has no output")
    labels = Counter(field(each, "output_index", int, place) for each in listed)
    field(entry, "prebuild_outs_attrs", dict, place, {})
    attrs: Mapping[str, Any] | Sequence[Any] = field(entry, "attr_desc", list, place, [])
    if prebuilt is not None:
        attrs = _attrs(field(prebuilt, "op_info", dict, "prebuild_ops"), "prebuild_ops")
    name, function = field(entry, "name", str, place), field(entry, "func_name", str, place)
    reused = frozenset(label for label, count in labels.items() if count > 1)
    return Member(name, entry["type"], function, tuple(inputs), outputs, attrs, reused)


def _is_present(fields: Mapping[str, Any]) -> bool:
    """False for the placeholder of an optional input."""
    return fields.get("shape") != "NULL" and fields.keys() != {"name"}


def _descriptor(fields: Mapping[str, Any], dtype_key: str, owner: str) -> Descriptor:
    place = f"a tensor of {owner}"
    dtype = field(fields, dtype_key, str, place)
    if dtype not in TBE_DTYPES:
        raise ValueError(f"{place} has the dtype {dtype!r}, whose size is not known")
    return Descriptor(
        field(fields, "name", str, place),
        dtype,
        field(fields, "format", str, place),
        shape_field(fields, "shape", place),
        shape_field(fields, "ori_shape", place),
        field(fields, "output_index", int, place, 0),
    )


def _objects(owner: Any, key: str, place: str) -> list[dict[str, Any]]:
    items = field(owner, key, list, place)
    if not all(isinstance(item, dict) for item in items):
        raise ValueError(f"{key!r} of {place} is not a list of objects")
    return items
