"""The parts that a panel is made of. The page knows how to show each, and sets every string as plain text.

A *link* says what a click does. It may hold `cluster` with `step` (open the stepper there; from 1, or -1),
`op` (select it), `why` (two op names), `settings` (run again with that `limit`, `flags`, `target` or
`release`), `frame` (go to that frame) or `options` (set controls). The last two are about this panel, unless
`panel` names another, which is then opened. `example` opens that model of the gallery, and the rest
of the link is then followed there. `opener` shows the row in which the user opens a model.
`settle` opens the model that was just refused as ambiguous, with that `target` and `release`.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from explorer.analysis.explain import stories
from explorer.drawing.colours import HUES
from explorer.graph import ExplorerError, Frame, Message

Json = dict[str, Any]
MOST_ROWS = 5_000
"""The most rows in a table that grows with the model. Python and the command line give all rows."""
Tone = Literal["plain", "lead", "muted", "good", "warning", "bad"]
Scene = Literal["ops", "replayed", "kernels", "unfused"]
State = Literal["visited", "taken", "refused", "trimmed"]

_SHORT_TABLE = 8
_QUOTED_LINES = 2
_UNLABELLED = ("finding", "note")
"""These kinds of message stand in lists, where a label on each would only be noise."""


def text(content: str, tone: Tone = "plain", link: Json | None = None, action: str = "") -> Json:
    """A paragraph; with a link, followed by a button labelled `action`."""
    return {"kind": "text", "text": content, "tone": tone, "link": link, "action": action}


def message(
    content: Message,
    tone: Tone = "plain",
    link: Json | None = None,
    action: str = "",
    *,
    figures: Sequence[str] = (),
    source_links: Mapping[Frame, Json] | None = None,
    help_actions: Mapping[str, tuple[Json, str]] | None = None,
) -> Json:
    """A reason, finding, note or error, with its source lines, notes and help.

    `figures` stand beside the headline, and so does a button labelled `action` if there is a link.
    `help_actions` gives a link and a button's label for a step of the help, under its line to paste.
    """
    quoted, steps = content.sources[:_QUOTED_LINES], []
    for step in content.help:
        target, label = (help_actions or {}).get(step.paste, (None, ""))
        steps.append(step._asdict() | {"link": target, "action": label})
    is_labelled, story = content.kind not in _UNLABELLED, stories().get(content.code)
    return {
        "kind": "message",
        "tone": tone,
        "label": content.kind if is_labelled else "",
        "code": content.code,
        "story": f"{story.title}. {story.text}" if story and is_labelled else "",
        "headline": content.headline,
        "figures": figures,
        "sources": [quote(line, (source_links or {}).get(line)) for line in quoted],
        "moreSources": len(content.sources) - len(quoted),
        "notes": content.notes,
        "help": steps,
        "link": link,
        "action": action,
    }


def error(cause: ExplorerError) -> Json:
    return message(cause.message, "bad")


def quote(line: Frame, link: Json | None) -> Json:
    """One line of the user's source, as a message or a list of lines shows it."""
    return {"place": line.short, "file": line.file, "text": line.text.strip(), "link": link}


def heading(content: str) -> Json:
    return {"kind": "heading", "text": content}


def facts(pairs: Mapping[str, object]) -> Json:
    """Names and values. Those that are None or empty are left out."""
    shown = [(name, value) for name, value in pairs.items() if value is not None and value != ""]
    return {"kind": "facts", "pairs": shown}


def table(
    title: str,
    rows: Sequence[Mapping[str, object]],
    links: Sequence[Json | None] = (),
    current: int | None = None,
) -> Json:
    """A table whose columns are the rows' keys. `links` has a link for each row; row `current` is marked."""
    columns = list(rows[0]) if rows else []
    cells = [[row[column] for column in columns] for row in rows]
    return {
        "kind": "table",
        "title": title,
        "columns": columns,
        "rows": cells,
        "links": links,
        "current": current,
    }


def long_title(title: str, rows: int) -> str:
    """Returns the title of a table that has `rows` rows, and says in it if only `MOST_ROWS` are shown."""
    return f"{title} (the first {MOST_ROWS:,} of {rows:,})" if rows > MOST_ROWS else title


def code(content: str, link: Json | None = None, action: str = "") -> Json:
    """Text to copy."""
    return {"kind": "code", "text": content, "link": link, "action": action}


def json_file(name: str, content: str, pieces: Iterable[tuple[str, Sequence[str]]]) -> Json:
    """A file to download, shown as `pieces` of text. Each names the ops whose selection marks it."""
    return {"kind": "json", "name": name, "text": content, "pieces": list(pieces)}


def chart(svg: str) -> Json:
    """A chart. This is the only block that holds markup. A click on a `data-limit` sets the limit."""
    return {"kind": "chart", "svg": svg}


def fold(title: str, blocks: Sequence[Json], mark: str = "") -> Json:
    """Blocks under a title that a click opens. A `mark` is a badge after the title."""
    return {"kind": "fold", "title": title, "blocks": blocks, "mark": mark}


def folded_if_long(block: Json) -> Json:
    """Puts a long table into a fold, so that it does not push what follows it out of sight."""
    count = len(block["rows"])
    return fold(f"{block['title']} ({count:,})", [block]) if count > _SHORT_TABLE else block


def later(options: Json, meanwhile: Sequence[Json] = ()) -> Json:
    """Slow blocks, fetched once the rest is shown, by asking the panel again with these options added.

    Until they come, `meanwhile` stands in their place. If that answer has an `aside`, it replaces
    the one on show.
    """
    return {"kind": "later", "options": options, "meanwhile": meanwhile}


def control(
    name: str,
    label: str,
    value: str | int | float | bool,
    choices: Sequence[str] | Mapping[str, str] = (),
    hint: str = "",
) -> Json:
    """An input whose value comes back as the option `name`. Its kind follows from value and choices."""
    labels = choices.items() if isinstance(choices, Mapping) else zip(choices, choices, strict=True)
    return {"name": name, "label": label, "value": value, "choices": list(labels), "hint": hint}


def group(
    ops: Sequence[str],
    badge: str = "",
    colour: int | None = None,
    state: State | None = None,
    link: Json | None = None,
) -> Json:
    """Nodes, by name, that the graph shows as belonging together. A later group wins a shared node."""
    colour = None if colour is None else colour % len(HUES)
    return {"nodes": ops, "badge": badge, "colour": colour, "state": state, "link": link}


def tag(op: str, state: State, content: str) -> Json:
    """A short label on one node. The graph keeps tagged nodes in view."""
    return {"node": op, "state": state, "text": content}


@dataclass(frozen=True)
class Frames:
    """Makes a panel one that is stepped through. The option `frame` says which to show."""

    count: int
    current: int
    phases: Sequence[tuple[str, int]] = ()
    """Each phase's name and first frame."""
    label: str = ""
    """Says which frame this is."""
    names: Sequence[str] = ()
    """If given, the option `frame` holds such a name, which keeps its meaning as frames come and go."""

    @property
    def is_result(self) -> bool:
        return self.current == self.count - 1


@dataclass(frozen=True)
class Panel:
    blocks: Sequence[Json]
    controls: Sequence[Json] = ()
    scene: Scene | None = None
    """The graph on the left: the ops of the run or of its replay, its kernels and plain ops, or the model."""
    groups: Sequence[Json] = ()
    tags: Sequence[Json] = ()
    aside: Sequence[Json] = ()
    """Blocks on the left, where there is no graph."""
    frames: Frames | None = None
    picks: Sequence[str] = ()
    """The options that clicks on the graph fill in turn with an op's name."""
    options: Json | None = None
    """Options that replace those which the user has set, where two controls must agree."""

    def to_json(self) -> Json:
        return vars(self) | {"frames": vars(self.frames) if self.frames and self.frames.count > 1 else None}
