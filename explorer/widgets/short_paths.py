"""Shortens the paths in a report. A report is made to be shared, and paths name people and projects."""

import json
import re
from collections import Counter
from collections.abc import Collection
from pathlib import PurePath, PureWindowsPath

from explorer.graph import Model

_NAME = r"(?:[\w.@+~=%-]|\\u[0-9a-f]{4})+"
_ABSOLUTE = rf"/(?<![\w/.<>)\]-]/)(?:{_NAME}/)+{_NAME}"
"""An absolute path inside JSON text. The look-behind rules out scopes, addresses, divisions and markup."""


class ShortPaths:
    """Rewrites JSON text. A source file keeps only as many folders as tell it from the model's other files.

    A path that the user gave keeps its last name and what lies below it, and any other path its file's name.
    """

    def __init__(self, model: Model) -> None:
        graphs = (graph for each in model.graphs for graph in (each.unfused, each.clustered) if graph)
        stacks = {op.stack for graph in graphs for op in graph.leaves()}
        sources = _distinct_endings({frame.file for stack in stacks for frame in stack})
        given = {
            str(PurePath(path)): PurePath(path).name for path in model.paths if len(PurePath(path).parts) > 1
        }
        self._short = {
            _escaped(path): _escaped(short) for path, short in (given | sources).items() if path != short
        }
        unusual = [path for path in self._short if not re.fullmatch(_ABSOLUTE, path)]
        first = sorted({*unusual, *map(_escaped, given)}, key=len, reverse=True)
        self._pattern = re.compile("|".join([*map(_whole, first), _ABSOLUTE]))

    def __call__(self, text: str) -> str:
        return self._pattern.sub(self._shortened, text)

    def _shortened(self, found: re.Match[str]) -> str:
        path = found[0].rstrip(".")  # it may end a sentence
        return self._short.get(path, path.rpartition("/")[2]) + found[0][len(path) :]


def _whole(path: str) -> str:
    """Returns a pattern for the path where it is no part of a longer name. A leading literal is fast."""
    return rf"{re.escape(path[0])}(?<![\w/.-].){re.escape(path[1:])}(?![\w-]|\.\w)"


def _escaped(text: str) -> str:
    return json.dumps(text)[1:-1]


def _distinct_endings(files: Collection[str]) -> dict[str, str]:
    parts = {file: PureWindowsPath(file).parts for file in files}  # it splits at either kind of slash
    counts = Counter(names[-length:] for names in parts.values() for length in range(1, len(names) + 1))

    def ending(names: tuple[str, ...]) -> str:
        lengths = (length for length in range(1, len(names)) if counts[names[-length:]] == 1)
        return "/".join(names[-next(lengths, len(names)) :]).lstrip("\\/")

    return {file: ending(names) for file, names in parts.items() if names}
