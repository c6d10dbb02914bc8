"""The page before a model is chosen: fusion in one picture, and the verdict on a real example."""

from explorer.analysis.advise import Sizes, Survey
from explorer.examples import FIRST_EXAMPLE, find_example
from explorer.fusion.pipeline import Fusion, fuse
from explorer.fusion.reason import counted
from explorer.fusion.settings import Settings
from explorer.widgets.views import blocks
from explorer.widgets.views.blocks import Json, Panel
from explorer.widgets.views.context import Context
from explorer.widgets.views.overview import gains_block, shares_block

_REAL_EXAMPLE = "profiled"
_UNFUSED_OP = "0-Layer/Sigmoid-op0"


def panel(context: Context) -> Panel:
    """The real example takes a moment to read, so the page asks for it once the rest is shown."""
    if context.option("verdict", False):
        return Panel(context.kept("welcome", _verdict))
    lesson = _run_of(FIRST_EXAMPLE)
    kernels = sorted(lesson.kernels, key=lambda kernel: max(kernel.area.ops))
    welcome = {
        "kind": "welcome",
        "kernels": [[op.type for op in kernel.body.ops] for kernel in kernels],
        "verdict": blocks.later({"verdict": True}),
        "learn": {"example": FIRST_EXAMPLE, "panel": "steps", "options": {"details": "guide"}},
        "open": {"example": _REAL_EXAMPLE, "panel": "overview"},
        "ask": {"example": _REAL_EXAMPLE, "panel": "why", "options": {"a": _UNFUSED_OP}},
    }
    return Panel([welcome])


def _run_of(example: str) -> Fusion:
    model = find_example(example).model()
    return fuse(model, Settings.for_model(model))


def _verdict() -> list[Json]:
    survey = Survey(_run_of(_REAL_EXAMPLE), Sizes())
    plan = survey.plan()
    verdict = next(finding for finding in survey.findings(plan) if finding.kind == "share")
    shown = [{"kind": "verdict", "title": verdict.title, "detail": ""}, shares_block(survey.shares)]
    if plan.changes:
        flags = counted(len(plan.changes), "change")
        shown += [blocks.text(f"The explorer finds {flags} to the flags worth timing:"), gains_block(plan)]
    return shown
