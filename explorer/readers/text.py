"""Files as text or JSON, whatever packed, encoded or coloured them, and within the limits."""

import gzip
import io
import json
import re
import zlib
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing
from itertools import accumulate, repeat
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

from explorer.graph import InputError, Shape
from explorer.graph.progress import Progress, silent
from explorer.kernels.json_text import Number
from explorer.readers import limits

AnyPath = str | PathLike[str]

_T = TypeVar("_T")
_KIND_NAMES = {dict: "an object", list: "a list", str: "text", int: "a whole number"}
_BLOCK = 2**20
_HEAD = 2**16
GZIP_MAGIC = b"\x1f\x8b"
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_STRAY = [chr(code) for code in (*range(9), *range(11, 32), 0x7F, 0xFEFF, 0xFFFD)]
"""Control characters, the BOM of a joined file, and bytes that did not decode."""
_REPLACEMENTS = {**dict.fromkeys(_STRAY, ""), "\N{NO-BREAK SPACE}": " "}
_JSON_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")


def read_blocks(path: AnyPath, max_bytes: int, progress: Progress = silent) -> Iterator[str]:
    """The text in pieces of about a megabyte, each of whole lines."""
    rest = ""
    for chunk in _decoded(Path(path), max_bytes, _BLOCK, progress):
        lines, newline, partial = chunk.rpartition("\n")
        if newline:
            yield _cleaned(rest + lines + newline)
            rest = ""
        rest += partial
        if len(rest) > limits.LINE_CHARACTERS:
            raise InputError(f"a line is longer than the limit of {_size(limits.LINE_CHARACTERS)}", path)
    if rest:
        yield _cleaned(rest) + "\n"


def read_lines(
    path: AnyPath, max_bytes: int, progress: Progress = silent, strip: str | None = None
) -> Iterator[tuple[int, str]]:
    """Each line that is not blank, stripped, with its number."""
    first = 1
    for block in read_blocks(path, max_bytes, progress):
        for number, line in enumerate(map(str.strip, block.rstrip("\n ").split("\n"), repeat(strip)), first):
            if line:
                yield number, line
        first += block.count("\n")


def read_head(path: AnyPath) -> str:
    """Enough of the start to tell what kind of file this is."""
    with closing(_decoded(Path(path), limits.LOG_BYTES, _HEAD, silent)) as chunks:
        head = next(filter(str.strip, map(_cleaned, chunks)), "")
        return head + _cleaned(next(chunks, "")) if len(head) < _HEAD // 2 else head


def read_text(path: AnyPath) -> str:
    return _cleaned("".join(_decoded(Path(path), limits.JSON_BYTES, _BLOCK, silent)))


def read_json(path: AnyPath) -> Any:
    """The file's JSON value. Floats are `Number`s, which keep their digits."""
    return parse_json(read_text(path), path)


def parse_json(text: str, file: AnyPath | None = None, line: int = 1) -> Any:
    """As `read_json`, for text that starts at that line of a file."""
    brackets = re.sub(r"[^][{}]+", "", _JSON_STRING.sub("", text))
    if any(depth > limits.NESTING for depth in accumulate(1 if mark in "[{" else -1 for mark in brackets)):
        raise InputError(f"the JSON is nested deeper than the limit of {limits.NESTING}", file, line)
    try:
        value = json.loads(text, parse_float=Number)
        if _SURROGATE_ESCAPE.search(text):
            json.dumps(value, ensure_ascii=False).encode()  # half a character could never be printed
    except json.JSONDecodeError as error:
        is_cut = error.pos >= len(text.rstrip()) or error.msg.startswith("Unterminated")
        cause = "the JSON is cut short" if is_cut else f"not valid JSON: {error.msg} at column {error.colno}"
        raise InputError(cause, file, line + error.lineno - 1) from None
    except ValueError as error:
        raise InputError(f"not valid JSON: {error}", file, line) from None
    return value


def field(owner: Any, key: str, kind: type[_T], place: str, default: _T | None = None) -> _T:
    """A field that is absent or null takes the default, if there is one. A fault raises ValueError."""
    if not isinstance(owner, Mapping):
        raise ValueError(f"{place} is not an object")
    value = default if owner.get(key) is None else owner[key]
    if value is None:
        raise ValueError(f"{place} has no {key!r}")
    if not isinstance(value, kind):
        raise ValueError(f"{key!r} of {place} is not {_KIND_NAMES[kind]}")
    return value


def shape_field(owner: Any, key: str, place: str) -> Shape:
    shape = field(owner, key, list, place)
    if len(shape) > limits.RANK or not all(type(length) is int and -2 <= length < 2**63 for length in shape):
        raise ValueError(f"{key!r} of {place} is not a list of at most {limits.RANK} lengths")
    return tuple(shape)


def _decoded(path: Path, max_bytes: int, size: int, progress: Progress) -> Generator[str, None, None]:
    try:
        with path.open("rb") as file:
            total = path.stat().st_size
            is_packed = file.peek(2).startswith(GZIP_MAGIC)
            if total > max_bytes:
                raise InputError(f"the file is larger than the limit of {_size(max_bytes)}", path)
            stream = gzip.GzipFile(fileobj=file) if is_packed else file
            encoding = _encoding(stream.peek(8))
            with io.TextIOWrapper(stream, encoding, errors="replace") as text:
                while chunk := text.read(size):
                    _check_size(path, stream.tell(), file.tell(), max_bytes)
                    progress(f"Reading {path.name}", min(file.tell() / max(total, 1), 1.0))
                    yield chunk
    except EOFError:
        raise InputError("the gzip file is cut short", path) from None
    except (gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"the gzip file is damaged: {error}", path) from None
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror or error}", path) from None


def _encoding(start: bytes) -> str:
    # Logs that were rotated in place start with NULs, which would pass for UTF-32.
    return "utf-8" if start.startswith(b"\0") else json.detect_encoding(start)


def _check_size(path: Path, unpacked: int, packed: int, max_bytes: int) -> None:
    if unpacked > max_bytes:
        raise InputError(f"the file unpacks to more than the limit of {_size(max_bytes)}", path)
    if unpacked > max(limits.GZIP_RATIO_FROM, packed * limits.GZIP_RATIO):
        cause = f"the file unpacks to more than the limit of {limits.GZIP_RATIO} times its size"
        raise InputError(f"{cause}; if it is real, unpack it first", path)


def _cleaned(text: str) -> str:
    if "\x1b" in text:
        text = _COLOUR.sub("", text)
    for character, replacement in _REPLACEMENTS.items():
        if character in text:  # many times faster than replacing nothing
            text = text.replace(character, replacement)
    return text


def _size(count: int) -> str:
    return f"{count // limits.MB:,} MB"
