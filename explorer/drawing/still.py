"""A run as plain HTML, for where no script can run: a picture of its largest cluster, and its kernels."""

from base64 import b64encode
from contextlib import suppress
from html import escape
from itertools import islice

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
    split = max(fusion.splits, key=lambda each: len(each.graph.ops), default=None)
    if split and len(split.areas) <= _MOST_AREAS:
        with suppress(RenderError):
            data = b64encode(draw_step(split, len(split.steps)).svg.encode()).decode()
            source = f"data:image/svg+xml;base64,{data}"
            return f'<img alt="The areas of the largest cluster" style="max-height:480px" src="{source}">'
    return ""


def _table(fusion: Fusion) -> str:
    number = {split: index for index, split in enumerate(fusion.splits, 1)}
    rows = [
        kernel_row(kernel) | {"cluster": number[kernel.split]}
        for kernel in islice(fusion.kernels, _MOST_ROWS)
    ]
    cells = (["" if row[column] is None else escape(str(row[column])) for column in _COLUMNS] for row in rows)
    body = "".join(f"<tr><td>{'</td><td>'.join(row)}</td></tr>" for row in cells)
    if rest := len(fusion.kernels) - len(rows):
        body += f'<tr><td colspan="{len(_COLUMNS)}">and {rest:,} more kernels</td></tr>'
    return (
        f"<table><thead><tr><th>{'</th><th>'.join(_COLUMNS)}</th></tr></thead><tbody>{body}</tbody></table>"
    )
