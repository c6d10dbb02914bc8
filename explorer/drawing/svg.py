"""The SVG elements that the charts share. Text and lines take the page's colour."""

from collections.abc import Iterable
from html import escape

ACCENT = "var(--fx-accent, #2563eb)"
GOOD = "var(--fx-good, #16a34a)"
_FONT, CHARACTER = 12, 6.6
"""The font's size, and a generous width for one character, to lay text out without measuring it."""


def document(width: int, height: int, label: str, parts: Iterable[str]) -> str:
    """Wraps the parts in a chart that shrinks with its container. `label` is for screen readers."""
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" class="fx-chart" viewBox="0 0 {width} {height}" '
        f'width="{width}" style="max-width:100%;height:auto" font-family="system-ui, sans-serif" '
        f'font-size="{_FONT}" fill="currentColor" role="img" aria-label="{label}">'
        + "\n".join(parts)
        + "</svg>"
    )


def text(x: float, y: float, content: str, anchor: str = "start", *, bold: bool = False) -> str:
    emphasis = 'font-weight="600"' if bold else 'fill-opacity=".8"'
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" {emphasis}>{escape(content)}</text>'


def line(
    path: str, colour: str = "currentColor", width: float = 1, dashes: str = "none", opacity: float = 1
) -> str:
    return (
        f'<path d="{path}" fill="none" style="stroke:{colour}" stroke-width="{width}" '
        f'stroke-dasharray="{dashes}" stroke-opacity="{opacity}"/>'
    )
