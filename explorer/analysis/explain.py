"""The long story of each code that a message can have. The texts are in `codes.toml`."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cache
from typing import Any

from explorer.examples import gallery
from explorer.graph import Help, Message
from explorer.graph.data import table
from explorer.graph.errors import look_up


@dataclass(frozen=True, repr=False)
class Story:
    """What a code means. Printed, or shown in a notebook, it looks like any other message."""

    code: str
    topic: str
    title: str
    text: str

    @property
    def example(self) -> str | None:
        """A command that shows the code on a built-in example, if there is one."""
        shown = (f"app example:{each.name}" for each in gallery().values() if self.code in each.shows)
        arguments = table("analysis/codes")["examples"].get(self.code) or next(shown, None)
        return arguments and f"fusion-explorer {arguments}"

    @property
    def message(self) -> Message:
        example = (Help("To see it on a small example, run:", self.example),) if self.example else ()
        return Message("code", self.code, self.title, notes=(self.text,), help=example)

    def to_json(self) -> dict[str, Any]:
        return {**asdict(self), "example": self.example}

    def __repr__(self) -> str:
        return str(self.message)

    def _repr_html_(self) -> str:
        return self.message._repr_html_()


@cache
def stories() -> Mapping[str, Story]:
    """All stories by their code, topic by topic."""
    found = {}
    for topic, entries in table("analysis/codes")["topics"].items():
        for code, entry in entries.items():
            title, *lines = entry.splitlines()
            found[code] = Story(code, topic, title, " ".join(lines))
    return found


def story(code: str) -> Story:
    """The code may be pasted with the brackets that a message puts around it."""
    typed = code.strip("[](): ").lower().replace("_", "-") if isinstance(code, str) else code
    return look_up("code", typed, stories())
