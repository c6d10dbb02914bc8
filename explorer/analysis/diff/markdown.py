"""A comparison as Markdown for a pull request. Names and source lines come from files, so all are escaped."""

import re
from collections.abc import Iterator, Sequence

from explorer.analysis.diff.growth import Growth
from explorer.graph import Message
from explorer.graph.message import printable

# With these limits the summary stays below the 65,536 characters that GitHub allows in a comment.
_SHOWN_CHANGES = 15
_SHOWN_SOURCES = 3
_SHOWN_NOTES = 12
_LONGEST_TEXT = 500
_LONGEST_CODE = 160
_MARKUP = re.compile(r"[\\`*_\[\]<>|~&$]")
_LINKED_WORD = re.compile(r"(\S*(?:[@#]|://|www\.)\S*)")
"""GitHub turns these into mentions and links even when they are escaped, but not inside a code span."""


def markdown_summary(
    opening: Sequence[str], growth: Sequence[Growth], changes: Sequence[Message], notes: Sequence[str]
) -> str:
    """The first sentence of `opening` is set in bold."""
    blocks = ["### Operator fusion", f"**{_text(opening[0])}**", *map(_text, opening[1:])]
    if growth:
        rows = [f"| {each.measure} | {' | '.join(each.values)} | {each.change} |" for each in growth]
        blocks.append("\n".join(["| | A | B | change |", "|---|--:|--:|--:|", *rows]))
    if changes:
        items = [line for change in changes[:_SHOWN_CHANGES] for line in _item(change)]
        blocks.append("\n".join([*items, *_rest(changes, _SHOWN_CHANGES)]))
    details = [*(f"- {_text(note)}" for note in notes[:_SHOWN_NOTES]), *_rest(notes, _SHOWN_NOTES)]
    blocks += ["<details open><summary>The two runs</summary>", "\n".join(details), "</details>"]
    return "\n\n".join(blocks)


def _item(change: Message) -> Iterator[str]:
    yield f"- **{change.kind}**: {_text(change.headline)}."
    for source in change.sources[:_SHOWN_SOURCES]:
        yield f"  - {_code(source.short)}" + (f": {_code(source.text)}" if source.text.strip() else "")
    yield from (f"  {line}" for line in _rest(change.sources, _SHOWN_SOURCES))
    yield from (f"  - {_text(note)}" for note in change.notes)


def _rest(items: Sequence[object], shown: int) -> list[str]:
    return [f"- and {len(items) - shown:,} more"] if len(items) > shown else []


def _text(text: str) -> str:
    pieces = _LINKED_WORD.split(_one_line(text, _LONGEST_TEXT))
    return "".join(
        _code(each) if odd % 2 else _MARKUP.sub(r"\\\g<0>", each) for odd, each in enumerate(pieces)
    )


def _code(text: str) -> str:
    text = _one_line(text, _LONGEST_CODE)
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def _one_line(text: str, longest: int) -> str:
    text = " ".join(printable(text).split())
    return text if len(text) <= longest else f"{text[:longest]}…"
