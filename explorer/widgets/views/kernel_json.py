"""A kernel's JSON as blocks."""

from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any

from explorer.fusion.reason import listed
from explorer.kernels.composite import CompositeJson
from explorer.kernels.json_text import dumps
from explorer.kernels.tbe import Refusal, TbeGraph, TbeKernel
from explorer.kernels.tbe.registry import generic_note
from explorer.widgets.views import blocks
from explorer.widgets.views.blocks import Json

_WIDTH = 72
_OP_LISTS = ("op_desc", "op_list")


def tbe_blocks(made: TbeKernel | Refusal, view: TbeGraph) -> list[Json]:
    if isinstance(made, Refusal):
        return [blocks.text(f"No TBE request can be written, because {made}.", "bad")]
    ops = view.graph.ops
    positions = {ops[n].name: path[-1] for n, path in made.entries.items() if isinstance(path[-1], int)}
    return [
        *(blocks.text(note, "warning") for note in generic_note(made.generic)),
        size_facts(made.input_bytes, made.output_bytes),
        file_block(made.name, made.info_text, made.request, positions),
    ]


def written_blocks(written: CompositeJson) -> list[Json]:
    doubts = listed([str(doubt) for doubt in written.doubts])
    return [
        size_facts(written.input_bytes, written.output_bytes),
        file_block(written.name, written.text, written.json, written.positions),
        *([blocks.text(f"The name is illustrative: {doubts}.", "muted")] if doubts else []),
    ]


def file_block(name: str, text: str, document: Mapping[str, Any], positions: Mapping[str, int]) -> Json:
    """Shows a kernel's file. `positions` gives each op's index in its list of ops, to mark the selection."""
    names: dict[int | None, list[str]] = {}
    for op, position in positions.items():
        names.setdefault(position, []).append(op)
    pieces = groupby(_lines("", document, "", 0, None), key=lambda line: line[1])
    shown = (("\n".join(line for line, _ in lines), names.get(entry, [])) for entry, lines in pieces)
    return blocks.json_file(f"{name}.info", text, shown)


def size_facts(inputs: tuple[int | None, ...], outputs: tuple[int | None, ...]) -> Json:
    def sizes(values: tuple[int | None, ...]) -> str:
        return " + ".join("?" if size is None else f"{size:,}" for size in values) or "0"

    return blocks.facts({"input bytes": sizes(inputs), "output bytes": sizes(outputs)})


def _inline(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{dumps(key)}: {_inline(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_inline, value)) + "]"
    return dumps(value)


def _is_plain(value: Any) -> bool:
    """Whether the value holds no JSON object, and so can stand on one line."""
    return all(map(_is_plain, value)) if isinstance(value, list | tuple) else not isinstance(value, Mapping)


def _lines(
    prefix: str, value: Any, suffix: str, depth: int, entry: int | None, is_op_list: bool = False
) -> Iterator[tuple[str, int | None]]:
    """The JSON set out for reading. Each line comes with its index in the list of ops, if it is in that."""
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
