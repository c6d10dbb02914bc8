"""A run as HTML that needs no kernel: the report, and a picture with a table for static viewers."""

import base64
import gzip
import json
from collections.abc import Iterator
from contextlib import suppress
from html import escape
from io import BytesIO
from math import ceil
from pathlib import Path
from string import Template
from tempfile import TemporaryFile
from typing import Any

from explorer.analysis.markup import html_table, paragraphs
from explorer.analysis.summary import headline, remarks, settings_line
from explorer.analysis.tables import kernel_row
from explorer.drawing.picture import draw_step
from explorer.drawing.render import RenderError
from explorer.fusion.pipeline import Fusion
from explorer.graph.collector import collector_paused
from explorer.graph.progress import Progress, silent
from explorer.widgets import frontend
from explorer.widgets.short_paths import ShortPaths
from explorer.widgets.views.ops import drawn_ops
from explorer.widgets.views.overview import PLAN
from explorer.widgets.views.panels import PANELS
from explorer.widgets.views.stepper import PAGE_SIZE
from explorer.widgets.views.viewer import Viewer

_TEMPLATE = Path(__file__).with_name("page") / "report.html"
_MOST_ROWS = 20
_MOST_AREAS = 300
_COLUMNS = ("cluster", "area", "class", "ops", "types", "source")
_STRETCH = 1_000
_Question = tuple[str, dict[str, Any]]
_compact = json.JSONEncoder(separators=(",", ":")).encode


def report_html(fusion: Fusion, progress: Progress = silent) -> bytes:
    """The widget's page in one file, with the answers that it would have asked a kernel for."""
    fields = {
        "title": escape(fusion.model.name),
        "stylesheet": frontend.stylesheet(),
        "script": frontend.script("report.js"),
    }
    before, after = (
        Template(part).substitute(fields).encode(errors="backslashreplace")
        for part in _TEMPLATE.read_text(encoding="utf-8").split("$content")
    )
    shortened = ShortPaths(fusion.model)
    with TemporaryFile() as packed, BytesIO() as page:
        # Each answer is packed as it is made: together they are some fifteen times as large.
        with gzip.GzipFile("", "wb", 6, packed, mtime=0) as file, collector_paused():
            run = shortened(_compact(Viewer(fusion, is_live=False).run_view()))
            file.write(f'{{"run":{run},"answers":['.encode())
            file.writelines(shortened(piece).encode() for piece in _answers(fusion, progress))
            file.write(b"]}")
        packed.seek(0)
        page.write(before)
        base64.encode(packed, page)
        page.write(after)
        return page.getvalue()


def _answers(fusion: Fusion, progress: Progress) -> Iterator[str]:
    """Yields the JSON text of every question that the report can ask, each with its answer.

    Each group of questions gets a viewer of its own, so that its cache is freed before the next group.
    """
    parts = (_of_clusters, _of_ops, _of_panels)
    count, done = sum(1 for part in parts for _ in part(Viewer(fusion))), 0
    for part in parts:
        viewer = Viewer(fusion, is_live=False)
        for question, details in part(viewer):
            progress("Writing the report", done / count)
            yield f"{',' * bool(done)}[{_compact(question)},{_compact(details)},"
            yield from _pieces(viewer.answer(question, details))
            yield "]"
            done += 1


def _of_clusters(viewer: Viewer) -> Iterator[_Question]:
    yield "scene", {"kind": "kernels"}
    for cluster, split in enumerate(viewer.fusion.splits):
        yield "cluster", {"cluster": cluster}
        for page in range(ceil(len(split.steps) / PAGE_SIZE)):
            yield "steps", {"cluster": cluster, "page": page}
        for area in split.areas:
            yield "json", {"cluster": cluster, "step": len(split.steps), "area": area.id, "form": "composite"}


def _of_ops(viewer: Viewer) -> Iterator[_Question]:
    yield "ops", {}
    for name in drawn_ops(viewer.context({})):
        yield "op", {"name": name}


def _of_panels(viewer: Viewer) -> Iterator[_Question]:
    for entry in PANELS.values():
        if entry.in_report and entry.present:
            yield "panel", {"name": entry.name, "options": {}}
    yield "panel", {"name": "overview", "options": PLAN}


def _pieces(value: Any) -> Iterator[str]:
    """Yields the value's JSON text in pieces, to save memory. `iterencode` would too, but far more slowly."""
    if isinstance(value, dict) and value:
        for number, (key, item) in enumerate(value.items()):
            yield ("," if number else "{") + _compact(str(key)) + ":"
            yield from _pieces(item)
        yield "}"
    elif isinstance(value, list | tuple) and len(value) > _STRETCH:
        for start in range(0, len(value), _STRETCH):
            yield ("," if start else "[") + _compact(value[start : start + _STRETCH])[1:-1]
        yield "]"
    else:
        yield _compact(value)


def still_html(fusion: Fusion) -> str:
    """Returns HTML without scripts: a picture of the largest cluster, and a table of the kernels."""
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
