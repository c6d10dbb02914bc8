"""Writing results to files."""

from __future__ import annotations

import os
import secrets
from pathlib import Path
from typing import TYPE_CHECKING

from explorer.graph import ExplorerError

if TYPE_CHECKING:
    import pandas as pd

JSON_FORMAT = 1
"""The `format` key of every JSON object that a command prints."""

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def to_csv(table: pd.DataFrame) -> str:
    """CSV in which no name can turn into a spreadsheet formula."""

    def as_text(cell: object) -> object:
        text = ", ".join(map(str, cell)) if isinstance(cell, list | tuple) else cell
        return f"'{text}" if isinstance(text, str) and text.startswith(_FORMULA_STARTS) else text

    return table.astype(object).map(as_text).to_csv(index=False, lineterminator="\n")


def check_writable(path: Path, *, overwrite: bool) -> None:
    """Fail before long work, and not after it."""
    if os.path.isdir(path):  # noqa: PTH112 (Path's tests raise where the path cannot be looked at)
        raise ExplorerError(f"{path} is a folder; name a file to write.")
    if blocking := next(filter(os.path.isfile, path.parents), None):
        raise ExplorerError(f"Cannot write {path}: {blocking} is a file, not a folder.")
    if os.path.lexists(path) and not overwrite:
        raise ExplorerError(
            f"{path} already exists. Choose another name, or replace it with --force "
            "(in Python, overwrite=True)."
        )


def write_file(path: Path, text: str, *, overwrite: bool = False) -> None:
    """Write the whole file or nothing."""
    check_writable(path, overwrite=overwrite)
    draft = path.with_name(f".{secrets.token_hex(8)}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(text.encode(errors="backslashreplace"))
        draft.replace(path)
    except OSError as error:
        raise ExplorerError(f"Cannot write {path}: {error.strerror}.") from error
    finally:
        if os.path.lexists(draft):
            draft.unlink()
