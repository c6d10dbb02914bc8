"""The one value in which reasons, findings, notes and errors reach a user, and how it is rendered.

```text
not fused [not-listed]: Softmax stays a library op
  --> nets.py:18
   |  weights = self.softmax(scores)
  note: on CPU, MindSpore 2.10 neither expands nor clusters Softmax
  help: these flags would fuse it, but add 3 launches:
        --opt_level=2 --enable_expand_ops=Softmax
```
"""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from typing import Any, NamedTuple

from explorer.graph.graph import Frame

_SHOWN_SOURCES = 3
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_BOX = "max-width:60em;padding:.2em .9em;margin:.4em 0;border-left:3px solid #8889;line-height:1.5"
_MUTED = "opacity:.75"


class Help(NamedTuple):
    """One thing that the user can do."""

    text: str
    paste: str = ""
    """Flags or a command to copy. It gets a line of its own, and is never broken inside a word."""


@dataclass(frozen=True, repr=False)
class Message:
    """What happened, at which lines of the user's source, the facts behind it, and what to do about it.

    All parts are plain text. `str()` renders them for a terminal, `_repr_html_` for a notebook, and
    `to_json` for scripts and for the page.
    """

    kind: str
    """The word before the code: `error`, `warning`, `note`, `finding`, `fused` or `not fused`."""
    code: str
    """A stable name for this kind of message. `explain CODE` tells its long story."""
    headline: str
    """One sentence that can be understood alone."""
    sources: tuple[Frame, ...] = ()
    """The most relevant line comes first."""
    notes: tuple[str, ...] = ()
    """Facts. Advice belongs in `help`."""
    help: tuple[Help, ...] = ()

    @property
    def label(self) -> str:
        return f"{self.kind} [{self.code}]"

    @property
    def text(self) -> str:
        """The headline, notes and help as one paragraph, for a table's cell or an exception."""
        steps = [f"{text.rstrip(':')}: {paste}" if paste else text for text, paste in self.help]
        *first, last = [self.headline, *self.notes, *steps]
        return " ".join([*(part if part.endswith((".", "?")) else f"{part}." for part in first), last])

    def lines(self, width: int | None = None) -> Iterator[tuple[str, str]]:
        """Yields each line for a terminal, after its role: headline, source, note, help or paste.

        Sentences are wrapped between words to fit `width`. Source lines and lines to paste are kept whole.
        """
        yield from _wrapped("headline", f"{self.label}: ", self.headline, "  ", width)
        for frame in self.sources[:_SHOWN_SOURCES]:
            yield "source", printable(f"  --> {frame.short}")
            if frame.text:
                yield "source", printable(f"   |  {frame.text.strip()}")
        if self._more_sources:
            yield "source", f"  --> {self._more_sources}"
        for note in self.notes:
            yield from _wrapped("note", "  note: ", note, " " * 8, width)
        for text, paste in self.help:
            yield from _wrapped("help", "  help: ", text, " " * 8, width)
            yield from (("paste", printable(" " * 8 + line)) for line in paste.splitlines())

    @property
    def _more_sources(self) -> str:
        count = len(self.sources) - _SHOWN_SOURCES
        return "" if count <= 0 else "and 1 more line" if count == 1 else f"and {count:,} more lines"

    def to_json(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "code": self.code,
            "headline": self.headline,
            "sources": [frame._asdict() for frame in self.sources],
            "notes": list(self.notes),
            "help": [each._asdict() for each in self.help],
        }

    def __str__(self) -> str:
        return "\n".join(line for _, line in self.lines())

    __repr__ = __str__

    def _repr_html_(self) -> str:
        """The box inherits the notebook's colours, so it suits any theme."""
        rows = [f"{_muted(self.label + ':')} <b>{escape(self.headline)}</b>"]
        rows += [
            _muted(frame.short) + (frame.text and f" <code>{escape(frame.text.strip())}</code>")
            for frame in self.sources[:_SHOWN_SOURCES]
        ]
        rows += [_muted(self._more_sources)] if self._more_sources else []
        rows += [f"{_muted('note:')} {escape(note)}" for note in self.notes]
        for text, paste in self.help:
            rows += [f"{_muted('help:')} {escape(text)}", *map(_paste_html, paste.splitlines())]
        body = "".join(f'<div style="white-space:pre-wrap">{row}</div>' for row in rows)
        return f'<div class="tex2jax_ignore mathjax_ignore" style="{_BOX}">{body}</div>'


def error_text(error: float) -> str:
    """Writes a relative error as a percentage with two digits."""
    if not 1e-4 <= error <= 10:
        return "under 0.01%" if error < 1e-4 else "more than 1,000%"
    return f"{float(f'{100 * error:.2g}'):,.10g}%"


def printable(text: str) -> str:
    """Spells out control characters, so that no name from a file can act as a terminal code."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def _wrapped(role: str, label: str, text: str, indent: str, width: int | None) -> Iterator[tuple[str, str]]:
    """Lines that the text brings with it, such as a compiler's output, stay lines."""
    for number, line in enumerate(printable(text).split("\n")):
        line = (indent if number else label) + line
        if width is None or len(line) <= width:
            yield role, line
        else:
            options: dict[str, Any] = {"break_long_words": False, "break_on_hyphens": False}
            yield from (
                (role, part) for part in textwrap.wrap(line, width, subsequent_indent=indent, **options)
            )


def _muted(text: str) -> str:
    return f'<span style="{_MUTED}">{escape(text)}</span>'


def _paste_html(line: str) -> str:
    words = " ".join(f'<span style="white-space:nowrap">{escape(word)}</span>' for word in line.split(" "))
    return f'<code style="user-select:all">{words}</code>'
