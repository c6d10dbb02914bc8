"""The errors that a user is meant to see. Anything else is a bug."""

import difflib
import os
from collections.abc import Iterable, Mapping
from os import PathLike
from os.path import expanduser
from pathlib import Path
from typing import TypeVar

from explorer.graph.message import Help, Message

_Entry = TypeVar("_Entry")


class ExplorerError(Exception):
    """A request that cannot be met. `message` names the cause and, where there is one, the way out."""

    code = "bad-request"

    def __init__(
        self, headline: str, *, code: str = "", notes: Iterable[str] = (), help: Iterable[Help] = ()
    ) -> None:
        super().__init__(headline)
        self.message = Message("error", code or self.code, headline, (), tuple(notes), tuple(help))

    def __str__(self) -> str:
        return self.message.text


class UnfilledError(ExplorerError):
    """An exercise's template still has its `...`. The argument says what belongs there."""

    def __str__(self) -> str:
        return f"Your turn: put {self.args[0]} in place of the three dots."


class InputError(ExplorerError):
    """A file that cannot be read as what it claims to be."""

    code = "bad-file"

    def __init__(
        self,
        cause: str,
        file: str | PathLike[str] | None = None,
        line: int | None = None,
        *,
        code: str = "",
        notes: Iterable[str] = (),
        help: Iterable[Help] = (),
    ) -> None:
        place = "" if file is None else f"{file}: " if line is None else f"{file}:{line}: "
        super().__init__(place + cause, code=code, notes=notes, help=help)
        self.cause, self.file, self.line = cause, file, line


def nearest(word: str, known: Iterable[str], count: int = 3) -> list[str]:
    """The known words most like `word`, ignoring case and underscores."""

    def plain(text: str) -> str:
        return text.lower().replace("_", "")

    spellings = {plain(name): name for name in known}
    return [spellings[match] for match in difflib.get_close_matches(plain(word), spellings, count)]


def unknown_name(kind: str, word: str, known: Iterable[str]) -> ExplorerError:
    """The error for a name that is not among the known ones."""
    names = list(known)
    if len(names) <= 8:
        hints = [Help(f"Choose from: {', '.join(names)}.")]
    else:
        close = nearest(str(word), names)
        hints = [Help(f"Nearest: {', '.join(close)}.")] if close else []
    return ExplorerError(f"Unknown {kind} {word!r}.", code="unknown-name", help=hints)


def look_up(kind: str, name: object, table: Mapping[str, _Entry]) -> _Entry:
    """Returns the table's entry for a name that a user gave, or raises an error that suggests others."""
    if not isinstance(name, str):
        raise ExplorerError(f"Give the {kind} as a string, such as {next(iter(table))!r}, not {name!r}.")
    if name not in table:
        raise unknown_name(kind, name, table)
    return table[name]


def user_path(given: object) -> Path:
    """Turns what a user gave into a path, with `~` expanded."""
    if not isinstance(given, str | PathLike) or given == "":
        raise ExplorerError(f"Expected the path of a file or folder, not {given!r}.")
    return Path(expanduser(given))  # noqa: PTH111 (Path.expanduser raises for an unknown user)


def require_writable_folder(given: object) -> Path:
    """Checks, before a long run, that a folder can be made or written to afterwards. It writes nothing."""
    folder = user_path(given).resolve()
    existing = next(filter(Path.exists, (folder, *folder.parents)))
    if not existing.is_dir() or not os.access(existing, os.W_OK | os.X_OK):
        raise InputError(
            f"cannot be written, because {existing} is not a folder that you may change", str(given)
        )
    return folder


def is_whole(given: object) -> bool:
    """Whether the value is an integer of any kind, such as NumPy's, and not a bool."""
    return hasattr(given, "__index__") and not isinstance(given, bool)
