"""The report: the widget's page in one file, with the answers that it would have asked a kernel for."""

import gzip
import json
from base64 import b64encode
from collections.abc import Iterator
from html import escape
from math import ceil
from pathlib import Path
from string import Template
from typing import Any

from explorer.fusion.pipeline import Fusion
from explorer.graph.progress import Progress, silent
from explorer.widgets import frontend
from explorer.widgets.views.overview import run_view
from explorer.widgets.views.stepper import PAGE_SIZE
from explorer.widgets.views.viewer import Viewer

_TEMPLATE = Path(__file__).with_name("page") / "report.html"


def report_html(fusion: Fusion, progress: Progress = silent) -> str:
    viewer, questions = Viewer(fusion), list(_questions(fusion))
    answers = []
    for done, (question, details) in enumerate(questions):
        progress("Writing the report", done / len(questions))
        answers.append([question, details, viewer.answer(question, details)])
    content = json.dumps({"run": run_view(fusion), "answers": answers}, separators=(",", ":"))
    return Template(_TEMPLATE.read_text(encoding="utf-8")).substitute(
        title=escape(fusion.model.name),
        stylesheet=frontend.stylesheet(),
        script=frontend.script("report.js"),
        content=b64encode(gzip.compress(content.encode(), compresslevel=6, mtime=0)).decode(),
    )


def _questions(fusion: Fusion) -> Iterator[tuple[str, dict[str, Any]]]:
    yield "scene", {"kind": "kernels"}
    for name in ("summary", "model"):
        yield "panel", {"name": name, "options": {}}
    for cluster, split in enumerate(fusion.splits):
        yield "cluster", {"cluster": cluster}
        for page in range(ceil(len(split.steps) / PAGE_SIZE)):
            yield "steps", {"cluster": cluster, "page": page}
        for area in split.areas:
            yield "json", {"cluster": cluster, "step": len(split.steps), "area": area.id, "form": "composite"}
        for op in split.graph.ops:
            yield "op", {"name": op.name}
