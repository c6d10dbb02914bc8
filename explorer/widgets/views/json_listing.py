"""Kernel JSON set out for reading: short values share a line, and each op's entry is a piece of its own."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from explorer.kernels.json_text import dumps

_WIDTH = 72
_OP_LISTS = ("op_desc", "op_list")


class Piece(NamedTuple):
    text: str
    entry: int | None
    """Its index in the list of ops, if it is an entry of that list."""


def listing(document: Mapping[str, Any]) -> list[Piece]:
    """The pieces, joined by line ends, are the same JSON."""
    pieces: list[tuple[list[str], int | None]] = []
    for line, entry in _lines("", document, "", 0, None):
        if pieces and pieces[-1][1] == entry:
            pieces[-1][0].append(line)
        else:
            pieces.append(([line], entry))
    return [Piece("\n".join(lines), entry) for lines, entry in pieces]


def _inline(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{dumps(key)}: {_inline(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_inline, value)) + "]"
    return dumps(value)


def _is_plain(value: Any) -> bool:
    """Holds no object."""
    return all(map(_is_plain, value)) if isinstance(value, list | tuple) else not isinstance(value, Mapping)


def _lines(
    prefix: str, value: Any, suffix: str, depth: int, entry: int | None, is_op_list: bool = False
) -> Iterator[tuple[str, int | None]]:
    indent = "  " * depth
    while isinstance(value, list | tuple) and len(value) == 1 and not is_op_list and not _is_plain(value):
        prefix, value, suffix = prefix + "[", value[0], "]" + suffix
    if _is_plain(value) or not value:
        yield f"{indent}{prefix}{_inline(value)}{suffix}", entry
    elif not isinstance(value, Mapping):
        yield f"{indent}{prefix}[", entry
        for index, item in enumerate(value):
            yield from _lines(
                "", item, "," * (index + 1 < len(value)), depth + 1, index if is_op_list else entry
            )
        yield f"{indent}]{suffix}", entry
    elif all(map(_is_plain, value.values())):
        yield from (
            (line, entry) for line in _filled(f"{indent}{prefix}{{", value, "}" + suffix, indent + "  ")
        )
    else:
        yield f"{indent}{prefix}{{", entry
        keys = sorted(value, key=lambda key: not _is_plain(value[key]))  # the name before the long lists
        for key in keys:
            comma = "," * (key != keys[-1])
            yield from _lines(f"{dumps(key)}: ", value[key], comma, depth + 1, entry, key in _OP_LISTS)
        yield f"{indent}}}{suffix}", entry


def _filled(line: str, fields: Mapping[str, Any], closing: str, indent: str) -> Iterator[str]:
    for index, (key, item) in enumerate(fields.items()):
        field = f"{dumps(key)}: {_inline(item)}" + ("," if index + 1 < len(fields) else closing)
        if index and len(line) + len(field) >= _WIDTH:
            yield line
            line = indent + field
        else:
            line += " " * bool(index) + field
    yield line
