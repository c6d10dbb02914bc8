"""Op registrations: what TBE calls an op, its inputs, its outputs and its attributes."""

from __future__ import annotations

import ast
import re
import tomllib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from os import PathLike
from typing import Any, Literal, NamedTuple

from explorer.fusion.reason import listed
from explorer.graph.data import table
from explorer.graph.errors import ExplorerError, InputError, look_up, unknown_name, user_path

Layout = Literal["v1.3", "v0.5"]
LAYOUTS: tuple[Layout, ...] = ("v1.3", "v0.5")
FUSION_TYPES = ("CONVLUTION", "ELEMWISE", "COMMREDUCE", "SEGMENT", "OPAQUE", "DYNAMIC", "INPLACE")
"""The fusion types that an op can be registered with. CONVLUTION is MindSpore's spelling."""
ATTR_TYPES = ("int", "str", "bool", "float", "listInt", "listUInt64", "listFloat", "listListInt")

_TYPES_SHOWN = 6
_PORT = re.compile(r"(\w+)([?*]?)(?::([NCHW]+))?")
_ATTR = re.compile(r"(\w+)(\??): *(\w+)(?: *= *(.+))?")
_WORD_START = re.compile(r"(?<=^.)(?=[A-Z])|(?<=[a-z])(?=[A-Z])|(?<=.)(?=[A-Z][a-z])")
_KINDS = {"": "required", "?": "optional", "*": "dynamic"}
_TEXT_KEYS = "name fusion_type function inputs outputs operands request_type scope_type pattern impl_path"
_KEY_TYPES = dict.fromkeys(_TEXT_KEYS.split(), str) | dict.fromkeys(
    ("attrs", "input_order", "scope_input_order"), list
)
_SECTIONS = {"ops": dict, "aliases": str, "attr_aliases": list, "enums": list}


class Port(NamedTuple):
    """A registered input or output."""

    name: str
    kind: str = "required"
    """One of `required`, `optional` and `dynamic`."""
    axes: str = ""
    """Which of N, C, H and W a tensor of lower rank has."""


class Attr(NamedTuple):
    name: str
    type: str
    is_required: bool = False
    default: Any = None


@dataclass(frozen=True)
class Registration:
    """One op in one layout. `registrations.toml` explains the fields."""

    op: str
    """The v1.3 name, by which the rules know the op in both layouts."""
    name: str
    fusion_type: str
    function: str
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    attrs: tuple[Attr, ...]
    operands: tuple[str, ...]
    input_order: tuple[int, ...]
    scope_input_order: tuple[int, ...]
    request_type: str
    scope_type: str
    pattern: str
    impl_path: str
    is_generic: bool = False
    """Whether it was derived from the op itself, because nothing is registered for the op."""


def snake_case(op_type: str) -> str:
    """`MatMul` gives `mat_mul`, `Conv2D` gives `conv2d`."""
    return _WORD_START.sub("_", op_type).lower()


def generic_registration(op_type: str, inputs: int, outputs: int, attrs: Sequence[Attr]) -> Registration:
    def ports(stem: str, count: int) -> tuple[Port, ...]:
        return tuple(Port(stem if count == 1 else f"{stem}{n + 1}") for n in range(count))

    return replace(
        _registration(op_type, {}),
        inputs=ports("x", inputs),
        outputs=ports("y", outputs),
        attrs=tuple(attrs),
        is_generic=True,
    )


def generic_note(op_types: Iterable[str]) -> list[str]:
    """Returns a note that these op types have no registration, unless there are none."""
    names = [name for name, _ in Counter(op_types).most_common()]
    if len(names) > _TYPES_SHOWN:
        names[_TYPES_SHOWN - 1 :] = [f"{len(names) - _TYPES_SHOWN + 1} more types"]
    return [f"Nothing is registered for {listed(names)}, so a generic registration stands in."] * bool(names)


class Registry:
    """The registrations of both layouts, and the names under which today's ops reach them."""

    def __init__(self, tables: Mapping[str, Mapping[str, Any]]) -> None:
        self._tables = tables
        self._registered = {layout: _registrations(tables["ops"], layout) for layout in LAYOUTS}
        old_names = {each.name: each.op for each in self._registered["v0.5"].values()}
        self._aliases = old_names | dict(tables["aliases"])

    @staticmethod
    @cache
    def built_in() -> Registry:
        return Registry(table("kernels/tbe/registrations"))

    def extended(self, file: str | PathLike[str]) -> Registry:
        """These registrations plus those of a TOML file. An op that is in both takes the file's."""
        path = user_path(file)
        try:
            added = tomllib.loads(path.read_text("utf-8-sig"))
            _check_sections(added)
            return Registry({name: {**self._tables[name], **added.get(name, {})} for name in _SECTIONS})
        except OSError as error:
            raise InputError(f"cannot be read: {error.strerror}", file) from None
        except (ValueError, ExplorerError) as error:
            raise InputError(f"not a file of op registrations: {error}", file) from None

    def find(self, op_type: str, layout: Layout) -> Registration | None:
        """The registration for an op type of any release."""
        registered = self._registered[layout]
        return registered.get(op_type) or registered.get(self._aliases.get(op_type, ""))

    def registrations(self, layout: Layout) -> list[Registration]:
        return list(self._registered[layout].values())

    def attr_value(self, attr: Attr, given: Mapping[str, Any]) -> Any:
        """Returns the op's value for a registered attribute, under any of its names, or None."""
        names = (attr.name, *self._tables["attr_aliases"].get(attr.name, ()))
        value = next((given[name] for name in names if given.get(name) is not None), None)
        choices = self._tables["enums"].get(attr.name, ())
        is_enum = attr.type == "str" and isinstance(value, int) and 0 <= value < len(choices)
        return choices[value] if is_enum else value


def _check_sections(tables: Mapping[str, Any]) -> None:
    for section, entries in tables.items():
        kind = look_up("section", section, _SECTIONS)
        if not isinstance(entries, dict) or not all(isinstance(entry, kind) for entry in entries.values()):
            raise ValueError(f"each entry of [{section}] must be a {kind.__name__}")
        if kind is list and not all(isinstance(word, str) for entry in entries.values() for word in entry):
            raise ValueError(f"the lists of [{section}] must hold text")


def _registrations(ops: Mapping[str, Any], layout: Layout) -> dict[str, Registration]:
    registered = {}
    for op, entry in ops.items():
        fields = dict(entry)
        older = fields.pop("v05", {})
        try:
            if layout == "v1.3":
                registered[op] = _registration(op, fields)
            elif isinstance(older, dict):
                registered[op] = _registration(op, fields | older)
        except (ValueError, ExplorerError) as error:
            raise ValueError(f"in [ops.{op}]: {error}") from None
    return registered


def _registration(op: str, fields: Mapping[str, Any]) -> Registration:
    for key, value in fields.items():
        if not isinstance(value, kind := look_up("key", key, _KEY_TYPES)):
            raise ValueError(f"{key} must be a {kind.__name__}")
    name, fusion_type = fields.get("name", op), fields.get("fusion_type", "OPAQUE")
    if fusion_type not in FUSION_TYPES:
        raise unknown_name("fusion type", fusion_type, FUSION_TYPES)
    inputs, order = _ports(fields.get("inputs", "x")), fields.get("input_order", [])
    return Registration(
        op=op,
        name=name,
        fusion_type=fusion_type,
        function=fields.get("function", snake_case(op)),
        inputs=inputs,
        outputs=_ports(fields.get("outputs", "y")),
        attrs=tuple(map(_attr, fields.get("attrs", ()))),
        operands=tuple(fields.get("operands", "").split()),
        input_order=_order(order, len(inputs)),
        scope_input_order=_order(fields.get("scope_input_order", order), len(inputs)),
        request_type=fields.get("request_type", name),
        scope_type=fields.get("scope_type", name),
        pattern=fields.get("pattern", fusion_type),
        impl_path=fields.get("impl_path", ""),
    )


def _ports(text: str) -> tuple[Port, ...]:
    ports = []
    for word in text.split():
        if not (match := _PORT.fullmatch(word)):
            raise ValueError(f"{word!r} is not a name such as x, bias?, x* or x:NC")
        ports.append(Port(match[1], _KINDS[match[2]], match[3] or ""))
    return tuple(ports)


def _attr(text: object) -> Attr:
    if not (match := _ATTR.fullmatch(str(text))):
        raise ValueError(f"{text!r} is not an attribute such as 'axis: int' or 'groups?: int = 1'")
    name, optional, kind, default = match.groups()
    if kind not in ATTR_TYPES:
        raise unknown_name("attribute type", kind, ATTR_TYPES)
    try:
        value = default and ast.literal_eval({"true": "True", "false": "False"}.get(default, default))
    except (ValueError, SyntaxError):
        raise ValueError(f"the default of {name} is not a number, a list or quoted text") from None
    return Attr(name, kind, not optional, value)


def _order(order: Sequence[Any], inputs: int) -> tuple[int, ...]:
    is_whole = all(type(slot) is int for slot in order) and sorted(order) == list(range(len(order)))
    if not is_whole or len(order) > inputs:
        raise ValueError(f"{order} is not an order of the leading inputs")
    return tuple(order)
