"""The `graph_kernel_flags` string, read as MindSpore reads it."""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

from explorer.fusion.reason import Reason
from explorer.fusion.targets import RELEASES, Release
from explorer.graph.errors import ExplorerError, nearest

FlagValue = bool | int | str | tuple[str, ...]

LIMIT = "composite_op_limit_size"

DEFAULTS: Mapping[str, FlagValue] = {
    name: default for release in RELEASES.values() for name, default in release.flags.items()
}
"""The default of every flag that any release has."""

_BOOLEANS = {
    **dict.fromkeys(("", "true", "True", "on", "1"), True),
    **dict.fromkeys(("false", "False", "off", "0"), False),
}
_EXPECTED = {bool: "true or false", int: "a whole number", str: "a value", tuple: "a list of names"}
_INT64_MAX = 2**63 - 1


@dataclass(frozen=True, slots=True)
class InvalidToken(Reason):
    code: ClassVar[str] = "invalid-flag"
    token: str
    hint: str

    def __str__(self) -> str:
        return f"{self.token!r} is ignored: {self.hint}"


@dataclass(frozen=True, slots=True)
class UnknownFlag(Reason):
    code: ClassVar[str] = "unknown-flag"
    name: str
    release: str

    def __str__(self) -> str:
        if self.name in DEFAULTS:
            return f"--{self.name} is ignored: MindSpore {self.release} does not have it"
        hint = "".join(f"; did you mean --{name}?" for name in nearest(self.name, DEFAULTS, 1))
        return f"--{self.name} is ignored: there is no such flag{hint}"


@dataclass(frozen=True, slots=True)
class RepeatedFlag(Reason):
    code: ClassVar[str] = "repeated-flag"
    token: str

    def __str__(self) -> str:
        return f"{self.token} is ignored: the flag was given before, and the first wins"


@dataclass(frozen=True, slots=True)
class BadValue(Reason):
    code: ClassVar[str] = "bad-flag-value"
    name: str
    text: str

    def __str__(self) -> str:
        expected = _EXPECTED[type(DEFAULTS[self.name])]
        return f"--{self.name} keeps its default: it takes {expected}, not {self.text!r}"


@dataclass(frozen=True)
class Flags:
    """A parsed flag string. As in MindSpore, a fault never raises: it is noted, and the default stays."""

    text: str = ""
    given: Mapping[str, FlagValue] = field(default_factory=dict, compare=False)
    problems: tuple[Reason, ...] = field(default=(), compare=False)

    @classmethod
    def parse(cls, text: str, release: Release) -> Flags:
        given: dict[str, FlagValue] = {}
        problems: list[Reason] = []
        seen: set[str] = set()
        tokens = _tokens(text)
        for before, token, after in zip(["", *tokens], tokens, [*tokens[1:], ""], strict=False):
            name, _, written = token[2:].partition("=")
            if not re.fullmatch(r"--[^=]+(=[^=]+)?", token):
                if before != "--":
                    problems.append(_invalid(token, after))
            elif name in seen:
                problems.append(RepeatedFlag(token))
            elif name not in release.flags:
                problems.append(UnknownFlag(name, release.name))
            else:
                seen.add(name)
                if (value := _read_value(name, written)) is None:
                    problems.append(BadValue(name, written))
                else:
                    given[name] = value
        return cls(text, given, tuple(problems))


def require_flag_string(given: object) -> None:
    if not isinstance(given, str):
        raise ExplorerError(f'The flags must be one string, such as "--opt_level=2", not {given!r}.')


def with_flag(text: str, name: str, value: FlagValue | None) -> str:
    """The flag string with one flag set, in its old place if it had one. None or an empty list removes it."""
    new = [] if value is None or value == () else [flag_token(name, value)]
    tokens = []
    for token in _tokens(text):
        if token.partition("=")[0] == f"--{name}":
            tokens += new
            new = []
        else:
            tokens.append(token)
    return " ".join(tokens + new)


def export_line(text: str) -> str:
    """Returns the shell line that sets these flags. It overrides flags that the script sets itself."""
    return f"export MS_DEV_GRAPH_KERNEL_FLAGS={shlex.quote(text)}"


def flag_token(name: str, value: FlagValue) -> str:
    if isinstance(value, bool):
        return f"--{name}" if value else f"--{name}=false"
    return f"--{name}={','.join(value) if isinstance(value, tuple) else value}"


def _tokens(text: str) -> list[str]:
    return [token for token in text.split(" ") if token]  # MindSpore does not split at tabs or line ends


def _invalid(token: str, following: str) -> InvalidToken:
    if token == "--" and following:
        hint = f"a space follows the dashes, as a wrapped YAML line leaves it; write --{following}"
        return InvalidToken(f"-- {following}", hint)
    if re.search(r"\s", token):
        return InvalidToken(token, "only spaces separate flags, not tabs or line ends")
    return InvalidToken(token, "a flag is written --name or --name=value")


def _read_value(name: str, text: str) -> FlagValue | None:
    match DEFAULTS[name]:
        case bool():
            return _BOOLEANS.get(text)
        case int():
            return _read_integer(text)
        case str():
            return text or None
        case _:
            return tuple(item for item in text.split(",") if item) or None


def _read_integer(text: str) -> int | None:
    if text in ("-", "+"):
        return 0
    if not (match := re.fullmatch(r"([+-]?)0*([0-9]+)", text)):
        return None
    size = min(int(match[2][:20]), _INT64_MAX)  # too large a number saturates
    return -size if match[1] == "-" else size
