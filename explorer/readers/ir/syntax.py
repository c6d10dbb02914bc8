"""The values and types that MindSpore prints in its dumps and logs. Bad text raises ValueError."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from explorer.graph import DEFAULT_FORMAT, MONAD, Shape, Tensor
from explorer.graph.tensor import DTYPE_BYTES
from explorer.readers import limits

_MARKS = re.compile(r'"[^"\n]*"|[][(){},]')
_SCALAR = re.compile(r"(Bool|BF16|[IUF](?:8|16|32|64))(?:\((.*)\))?")
_SCALAR_KINDS = {"I": "int", "U": "uint", "F": "float", "BF": "bfloat"}
_TENSOR = re.compile(r"Tensor\(shape=\[([-\d, ]*)\], dtype=(\w+), value=(.*)\)", re.DOTALL)
_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?(e[-+]?\d+)?|inf|nan)")
DEVICE_TYPE = re.compile(r"<(\w+?)x([A-Z]\w*)(?:\[const vector\])?[{\[(]([-\d, ]*)[}\])]>")
_TENSOR_TYPE = re.compile(r"(?:Ref\[)?(?:Tensor|Any\(Tensor\))[\[(](\w+)[\])]\]?")
_SEQUENCE_TYPE = re.compile(r"(?:Tuple|List)\[(.*)\]")
_SEQUENCE_SHAPE = re.compile(r"(?:Tuple|List)Shape[(\[](.*)[)\]]")
_CACHE_SIZE = 4096


class Type(NamedTuple):
    shape: Shape
    dtype: str
    format: str = DEFAULT_FORMAT


TypeTree = Type | list["TypeTree"]
"""A list stands for a tuple of the graph."""


def split_items(text: str) -> list[str]:
    """Split at the commas outside brackets and quotes."""
    items, start, depth = [], 0, 0
    for mark in _MARKS.finditer(text):
        token = mark[0]
        if token == ",":
            if depth == 0:
                items.append(text[start : mark.start()].strip())
                start = mark.end()
        elif token in "([{":
            depth += 1
            if depth > limits.NESTING:
                raise ValueError(f"brackets are nested deeper than the limit of {limits.NESTING}")
        elif token in ")]}":
            depth -= 1
    last = text[start:].strip()
    return [*items, last] if last else items


def closing_bracket(text: str, opening: int) -> int | None:
    """Where the bracket that opens at that position closes."""
    depth = 0
    for mark in _MARKS.finditer(text, opening):
        depth += (mark[0] in "([{") - (mark[0] in ")]}")
        if depth == 0:
            return mark.start()
    return None


def dtype_name(text: str) -> str:
    """`Float32` and `F32` are both float32."""
    if text.endswith("Monad"):
        return MONAD
    if short := re.fullmatch(r"(BF|[IUF])(\d+)", text):
        return _SCALAR_KINDS[short[1]] + short[2]
    return text.lower()


def parse_shape(text: str) -> Shape:
    """Dimensions with commas between them."""
    dims = text.split(",") if text.strip() else []
    if len(dims) > limits.RANK or not all(re.fullmatch(r" *(\d{1,18}|-[12]) *", dim) for dim in dims):
        raise ValueError(f"({text[:80]}) is not a shape")
    return tuple(map(int, dims))


def parse_value(text: str) -> Any:
    """A plain Python value. What has no such form stays text."""
    if scalar := _SCALAR.fullmatch(text):
        dtype = dtype_name(scalar[1])
        return dtype if scalar[2] is None else _number(scalar[2], dtype)
    if text[:1] + text[-1:] in ("()", "[]"):
        return tuple(parse_value(item) for item in split_items(text[1:-1]))
    if len(text) > 1 and text[0] == text[-1] == '"':
        return text[1:-1]
    if _NUMBER.fullmatch(text):
        return int(text) if text.lstrip("+-").isdigit() else float(text)
    if tensor := _TENSOR.fullmatch(text):
        return parse_elements(tensor[3], dtype_name(tensor[2]))
    if text.lower() in DTYPE_BYTES:
        return text.lower()
    return {"null": None, "None": None, "true": True, "false": False}.get(text, text)


def parse_attrs(text: str) -> dict[str, Any]:
    """What stands between the braces of `{name: value, ...}`."""
    pairs = (item.partition(":") for item in split_items(text))
    return {name: parse_value(value.strip()) for name, colon, value in pairs if colon}


def parse_elements(text: str, dtype: str) -> Any:
    """A printed tensor as a number or a flat tuple of them; None if it was not printed in full."""
    words = re.findall(r"[^][\s,]+", text)
    if not all(_NUMBER.fullmatch(word) or word in ("True", "False") for word in words):
        return None
    numbers = tuple(_number(word, dtype) for word in words)
    return numbers if "[" in text else next(iter(numbers), None)


def parse_constant(text: str) -> Tensor:
    """An argument that is not the name of a node or a parameter."""
    if text in ("UMonad[U]", "IOMonad[IO]", "U", "IO"):
        return Tensor(text, (), MONAD, is_constant=True)
    value = parse_value(text)
    if tensor := _TENSOR.fullmatch(text):
        shape, dtype = parse_shape(tensor[1]), dtype_name(tensor[2])
    else:
        shape = (len(value),) if isinstance(value, tuple) else ()
        if scalar := re.match(r"[(\[]*(Bool|BF16|[IUF]\d+)\(", text):
            dtype = dtype_name(scalar[1])
        else:
            dtype = "int64" if shape else "none" if value is None else "string"
    name, is_sequence = "constant" if value is None else str(value), not tensor and bool(shape)
    return Tensor(name, shape, dtype, is_constant=True, value=value, is_sequence=is_sequence)


@lru_cache(_CACHE_SIZE)
def parse_type(text: str) -> TypeTree:
    """What stands between the angle brackets of `<Tensor[Float32], (32, 64)>`."""
    kind, shape, *_ = [*split_items(text), "", ""]
    return _type_tree(kind, shape)


@lru_cache(_CACHE_SIZE)
def parse_device_types(text: str) -> tuple[Type, ...]:
    """Each `<Float32xDefaultFormat[const vector]{32, 64}>` in the text."""
    found = DEVICE_TYPE.findall(text)
    return tuple(Type(parse_shape(dims), dtype_name(dtype), layout) for dtype, layout, dims in found)


@lru_cache(_CACHE_SIZE)
def parse_symbols(text: str) -> tuple[tuple[str, ...], ...]:
    """The dimensions' names in each symbolic shape, such as `[s1<[1,inf]>, 4]`."""
    shapes = re.findall(r"\[([^][]*)\]", re.sub(r"<[^<>]*>", "", text))
    return tuple(tuple(re.findall(r"[^,\s]+", shape)) for shape in shapes)


def leaves(tree: Any) -> Iterator[Any]:
    """The items of nested lists, in order."""
    if isinstance(tree, list):
        for item in tree:
            yield from leaves(item)
    else:
        yield tree


def _type_tree(kind: str, shape: str) -> TypeTree:
    if (kinds := _SEQUENCE_TYPE.fullmatch(kind)) and (shapes := _SEQUENCE_SHAPE.fullmatch(shape)):
        item_shapes = split_items(shapes[1])
        item_kinds = _written_out(split_items(kinds[1]), len(item_shapes))
        return [_type_tree(*item) for item in zip(item_kinds, item_shapes, strict=True)]
    if tensor := _TENSOR_TYPE.fullmatch(kind):
        if dims := re.match(r"\(([^()]*)\)", shape):
            return Type(parse_shape(dims[1]), dtype_name(tensor[1]))
        raise ValueError(f"the tensor type {kind} has no shape")
    if name := re.match(r"\w+", kind):
        return Type((), dtype_name(name[0]))
    raise ValueError(f"<{kind[:80]}> is not a type")


def _written_out(kinds: list[str], total: int) -> list[str]:
    """`T*3` stands for three items of type T."""
    runs = [(m[1], int(m[2])) if (m := re.fullmatch(r"(.*)\*(\d+)", kind)) else (kind, 1) for kind in kinds]
    if sum(count for _, count in runs) != total:
        raise ValueError("a tuple's types and shapes differ in number")
    return [kind for kind, count in runs for _ in range(count)]


def _number(text: str, dtype: str) -> bool | int | float:
    if dtype == "bool":
        return text not in ("0", "False", "false")
    try:
        return int(text) if "int" in dtype else float(text)
    except ValueError:
        raise ValueError(f"{text[:80]!r} is not a number of type {dtype}") from None
