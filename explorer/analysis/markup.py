"""Small pieces of text and HTML for a reader. Names come from files, so all HTML is escaped."""

from collections.abc import Iterable, Sequence
from html import escape

_NAME_END = 24


def brief(name: str) -> str:
    """A cluster's name lists all its ops, and can run to thousands of characters."""
    name = name.removeprefix("Default/GraphKernel_")
    return name if len(name) <= 2 * _NAME_END + 1 else f"{name[:_NAME_END]}…{name[-_NAME_END:]}"


def paragraphs(texts: Iterable[str], tag: str = "p") -> str:
    return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)


def html_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A long table scrolls. Numbers are set to the right; None is left blank."""
    head = paragraphs(columns, "th")
    body = "".join(f"<tr>{''.join(map(_cell, row))}</tr>" for row in rows)
    table = f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
    return f'<div style="max-height:24em;overflow:auto">{table}</div>'


def _cell(value: object) -> str:
    if isinstance(value, int):
        return f'<td style="text-align:right">{value:,}</td>'
    return f'<td style="text-align:left">{escape("" if value is None else str(value))}</td>'
