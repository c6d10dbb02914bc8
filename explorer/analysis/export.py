"""Writing results to files."""

from __future__ import annotations

import os
import secrets
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from explorer.graph import ExplorerError

if TYPE_CHECKING:
    import pandas as pd

JSON_FORMAT = 1
"""The `format` key of every JSON object that a command prints."""

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_DESCRIPTORS = ("/dev/stdout", "/dev/stderr", "/dev/fd/")


@dataclass(frozen=True)
class StandardOutput:
    """What `-` stands for on the command line."""

    stream: BinaryIO

    def __str__(self) -> str:
        return "standard output"


Destination = Path | StandardOutput


def to_csv(table: pd.DataFrame) -> str:
    """CSV in which no name can turn into a spreadsheet formula."""

    def as_text(cell: object) -> object:
        text = ", ".join(map(str, cell)) if isinstance(cell, list | tuple) else cell
        return f"'{text}" if isinstance(text, str) and text.startswith(_FORMULA_STARTS) else text

    return table.astype(object).map(as_text).to_csv(index=False, lineterminator="\n")


def check_writable(path: Destination, *, overwrite: bool) -> None:
    """Fail before long work, and not after it. Writing to a pipe or a device replaces nothing."""
    if isinstance(path, StandardOutput):
        return
    if os.path.isdir(path):  # noqa: PTH112 (Path's tests raise where the path cannot be looked at)
        raise ExplorerError(f"{path} is a folder; name a file to write.")
    if blocking := next(filter(os.path.isfile, path.parents), None):
        raise ExplorerError(f"Cannot write {path}: {blocking} is a file, not a folder.")
    if os.path.lexists(path) and not overwrite and not _is_stream(path):
        raise ExplorerError(
            f"{path} already exists. Choose another name, or replace it with --force "
            "(in Python, overwrite=True)."
        )


def write_file(path: Destination, text: str | bytes, *, overwrite: bool = False) -> None:
    """Write the whole file or nothing. A link, a pipe or a device stays, and is written through."""
    check_writable(path, overwrite=overwrite)
    data = text.encode(errors="backslashreplace") if isinstance(text, str) else text
    try:
        if isinstance(path, StandardOutput):
            path.stream.write(data)
            path.stream.flush()
        elif _is_stream(path):
            with path.open("ab") as stream:
                stream.write(data)
        else:
            _replace(Path(os.path.realpath(path)), data)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise ExplorerError(f"Cannot write {path}: {error.strerror}.") from error


def suffix_of(path: Destination, default: str) -> str:
    """A stream need not say by its name what it takes."""
    return default if isinstance(path, StandardOutput) else path.suffix.lower() or default * _is_stream(path)


def _is_stream(path: Path) -> bool:
    """`/dev/stdout` is one even where the shell has sent it to a file."""
    return os.path.exists(path) and (not path.is_file() or str(path).startswith(_DESCRIPTORS))  # noqa: PTH110


def _replace(path: Path, data: bytes) -> None:
    old = path.stat() if os.path.lexists(path) else None
    draft = path.with_name(f".{secrets.token_hex(8)}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(data)
        if old and old.st_nlink > 1:  # a rename would leave its other names behind
            shutil.copyfile(draft, path)
            return
        if old:
            draft.chmod(old.st_mode)
        draft.replace(path)
    finally:
        if os.path.lexists(draft):
            draft.unlink()
