"""A run as plain HTML, for where no script can run: a picture of its largest cluster, and its kernels."""

from contextlib import suppress
from html import escape

from explorer.analysis.markup import html_table, paragraphs
from explorer.analysis.summary import headline, remarks, settings_line
from explorer.analysis.tables import kernel_row
from explorer.drawing.picture import draw_step
from explorer.drawing.render import RenderError
from explorer.fusion.pipeline import Fusion

_MOST_ROWS = 20
_MOST_AREAS = 300
_COLUMNS = ("cluster", "area", "class", "ops", "types", "source")


def still_html(fusion: Fusion) -> str:
    title = (
        f"<b>{escape(fusion.model.name)}</b>: {escape(headline(fusion))} ({escape(settings_line(fusion))})"
    )
    notes = "".join(f"<br><small>{escape(remark)}</small>" for remark in remarks(fusion))
    layout = "display:flex;flex-wrap:wrap;gap:1.5em;align-items:flex-start"
    return f'<p>{title}{notes}</p><div style="{layout}">{_picture(fusion)}{_table(fusion)}</div>'


def _picture(fusion: Fusion) -> str:
    split = fusion.largest_split
    if split and len(split.areas) <= _MOST_AREAS:
        with suppress(RenderError):
            picture = draw_step(split, len(split.steps))
            return picture.as_image("The areas of the largest cluster", "max-height:480px")
    return ""


def _table(fusion: Fusion) -> str:
    shown = fusion.kernels[:_MOST_ROWS]
    rows = [kernel_row(each) | {"cluster": fusion.cluster_numbers[each.split.name]} for each in shown]
    table = html_table(_COLUMNS, ([row[column] for column in _COLUMNS] for row in rows))
    rest = len(fusion.kernels) - len(shown)
    return f"<div>{table}{paragraphs([f'and {rest:,} more kernels'] if rest else [])}</div>"
