"""The Tune panel: the sweep over the size limit, and its recommendation."""

from dataclasses import replace
from pathlib import Path

from explorer.analysis.sweep import Measurement, Sweep, read_measurements, sweep
from explorer.analysis.sweep.result import MEASURED_COLUMNS, PLATEAU_COLUMNS
from explorer.drawing.chart import sweep_chart
from explorer.fusion.flags import LIMIT
from explorer.fusion.pipeline import Fusion
from explorer.graph import InputError
from explorer.graph.errors import user_path
from explorer.widgets.views import blocks
from explorer.widgets.views.blocks import Json, Panel
from explorer.widgets.views.context import Context

_SCOPES = {"model": "the whole model", "cluster": "the stepper's cluster"}


def panel(context: Context) -> Panel:
    fusion, opened = context.fusion, context.opened
    # The advice is about the limit that the model came with, so it stays while the user tries others.
    settings = fusion.settings.with_flag(LIMIT, opened.settings.flags.given.get(LIMIT))
    is_as_opened = settings.limit == fusion.settings.limit
    start = (
        fusion if is_as_opened else context.kept("as opened", lambda: opened.fuse(settings, context.progress))
    )
    advice = _sweep(context, start).recommend(
        size_weight=context.option("size weight", 1.0), up_to=_reach(context)
    )
    found, limit = _sweep(context, fusion), fusion.settings[LIMIT]
    on_screen = replace(advice, flags=fusion.settings.with_limit(limit).flags.text)
    advice = replace(advice, is_current=advice.limit == limit)
    apply = None if advice.is_current else {"settings": {"limit": advice.limit}}
    about = "" if is_as_opened else f"The model came with limit {settings[LIMIT]}. "
    plateaus = [dict(zip(PLATEAU_COLUMNS, row, strict=True)) for row in found.plateau_rows(advice)]
    measured = [dict(zip(MEASURED_COLUMNS, row, strict=True)) for row in found.measured_rows(advice)]
    return Panel(
        [
            blocks.text(found.findings[0], "lead"),
            blocks.text(about + advice.advice, "good", apply, f"Use {advice.limit}"),
            blocks.text(advice.rule_text, "muted"),
            blocks.heading(f"To run with the setting on screen, limit {limit}"),
            blocks.code(on_screen.line),
            blocks.table("Measured", measured),
            blocks.table(
                "Plateaus",
                plateaus,
                [{"settings": {"limit": each.first}} for each in found.plateaus],
                next((row for row, each in enumerate(found.plateaus) if each.holds(found.limit)), None),
            ),
        ],
        _controls(context),
        aside=[
            blocks.chart(sweep_chart(found, advice)),
            blocks.text(" ".join(["Click the chart to set the limit.", *found.findings[1:]]), "muted"),
        ],
    )


def _controls(context: Context) -> list[Json]:
    weight = "How much a large kernel counts against traffic; at 0, traffic alone decides"
    return [
        blocks.control("scope", "sweep", context.option("scope", "model"), _SCOPES),
        blocks.control("up to", "up to", context.option("up to", ""), hint="twice the limit"),
        blocks.control("size weight", "size weight", context.option("size weight", 1.0), hint=weight),
        blocks.control(
            "measured",
            "measured",
            context.option("measured", ""),
            hint="path of what `measure --json` printed",
        ),
    ]


def _reach(context: Context) -> int | None:
    return context.option("up to", 0) or None


def _sweep(context: Context, fusion: Fusion) -> Sweep:
    cluster = None
    if context.option("scope", "model") == "cluster" and fusion.splits:
        cluster = fusion.splits[min(context.option("cluster", 0), len(fusion.splits) - 1)].name
    memory = context.opened.kept.setdefault(("sweep", fusion.settings.with_flag(LIMIT, None)), {})
    # After a click on a low limit the chart keeps its extent, so that there is a way back.
    swept = max((limit for _, limit in memory), default=0)
    extent = _reach(context) or (swept if swept > 2 * fusion.settings.limit else None)
    found = context.kept(
        ("sweep", fusion, cluster, extent),
        lambda: sweep(fusion, cluster=cluster, max_limit=extent, progress=context.progress, memory=memory),
    )
    path = context.option("measured", "").strip()
    return found.with_measurements(_measurements(user_path(path))) if path else found


def _measurements(path: Path) -> tuple[Measurement, ...]:
    try:
        return read_measurements(path.read_bytes(), str(path))
    except OSError as error:
        raise InputError(error.strerror or "cannot be read", path) from error
