"""The fields in which two JSON documents differ."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from itertools import zip_longest
from typing import Any

from explorer.kernels.json_text import dumps

JsonPath = tuple[str | int, ...]
"""The keys and positions that lead from a document to one of its values."""


class Absent(Enum):
    """Stands in for the value of a field that one side lacks. None would be JSON's null."""

    ABSENT = "(absent)"


ABSENT = Absent.ABSENT


@dataclass(frozen=True, slots=True)
class Difference:
    path: JsonPath
    left: Any
    right: Any

    @property
    def field(self) -> str:
        """The path as in `op_list[2].shape`."""
        steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.path)
        return "".join(steps).removeprefix(".")

    @property
    def row(self) -> tuple[str, str, str]:
        return self.field, _text(self.left), _text(self.right)


def differences(left: Any, right: Any) -> list[Difference]:
    """Lists the fields whose printed text differs, in printed order. A list of scalars is one field."""
    found = []
    pending: list[tuple[JsonPath, Any, Any]] = [((), left, right)]
    while pending:
        path, ours, theirs = pending.pop()
        if isinstance(ours, Mapping) and isinstance(theirs, Mapping):
            keys = sorted({*ours, *theirs}, reverse=True)
            pending += [((*path, key), ours.get(key, ABSENT), theirs.get(key, ABSENT)) for key in keys]
        elif _are_nested_lists(ours, theirs):
            pairs = enumerate(zip_longest(ours, theirs, fillvalue=ABSENT))
            pending += reversed([((*path, place), *pair) for place, pair in pairs])
        elif _text(ours) != _text(theirs):
            found.append(Difference(path, ours, theirs))
    return found


def _are_nested_lists(left: Any, right: Any) -> bool:
    if not (isinstance(left, list | tuple) and isinstance(right, list | tuple)):
        return False
    return any(isinstance(item, Mapping | list | tuple) for item in (*left, *right))


def _text(value: Any) -> str:
    return ABSENT.value if value is ABSENT else dumps(value)
