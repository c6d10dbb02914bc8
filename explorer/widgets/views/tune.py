"""The Tune panel: the sweep over the size limit, and its recommendation."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from explorer.analysis.search.paste import flags_to_paste
from explorer.analysis.sweep import Measurement, Sweep, read_measurements, sweep
from explorer.analysis.sweep.measuring import with_saved_timings
from explorer.analysis.sweep.recommendation import BUDGET, Rule
from explorer.analysis.sweep.result import MEASURED_COLUMNS, TRIED_COLUMNS
from explorer.analysis.sweep.sweeping import highest_limit_swept
from explorer.drawing.chart import sweep_chart
from explorer.fusion.flags import LIMIT
from explorer.fusion.pipeline import Fusion
from explorer.graph import InputError
from explorer.graph.errors import user_path
from explorer.widgets.views import blocks
from explorer.widgets.views.blocks import Json, Panel
from explorer.widgets.views.compiler import Compiler
from explorer.widgets.views.context import Context
from explorer.widgets.views.trials import pointer

_SCOPES = {"model": "the whole model", "cluster": "the stepper's cluster"}


def panel(context: Context) -> Panel:
    fusion, opened = context.fusion, context.opened
    # The advice is about the limit that the model came with, so it stays while the user tries others.
    settings = fusion.settings.with_flag(LIMIT, opened.settings.flags.given.get(LIMIT))
    is_as_opened = settings.limit == fusion.settings.limit
    start = (
        fusion if is_as_opened else context.kept("as opened", lambda: opened.fuse(settings, context.progress))
    )
    rule = _rule(context)
    compiler = Compiler(context)
    compiler.run_if_asked(_sweep(context, start), rule)
    advice = _sweep(context, start).recommend(**asdict(rule))
    found, limit = _sweep(context, fusion), fusion.settings[LIMIT]
    on_screen = replace(advice, flags=flags_to_paste(fusion.settings.with_limit(limit)))
    advice = replace(advice, is_current=advice.limit == limit)
    apply = None if advice.is_current else {"settings": {"limit": advice.limit}}
    about = "" if is_as_opened else f"The model came with limit {settings[LIMIT]}. "
    plateaus = _keyed(*found.plateau_table(advice))
    return Panel(
        [
            *compiler.failures(),
            pointer(context),
            blocks.text(found.findings[0], "lead"),
            blocks.text(about + advice.advice, "good", apply, f"Use {advice.limit}"),
            blocks.text(advice.rule_text, "muted"),
            blocks.heading(f"To run with the setting on screen, limit {limit}"),
            blocks.code(on_screen.line),
            *compiler.times(found),
            blocks.table("Flags tried", _keyed(TRIED_COLUMNS, found.tried_rows())),
            blocks.table("Whole runs", _keyed(MEASURED_COLUMNS, found.measured_rows(advice))),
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


def _keyed(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> list[Json]:
    return [dict(zip(columns, row, strict=True)) for row in rows]


def _rule(context: Context) -> Rule:
    return Rule(up_to=_reach(context), budget=context.option("budget", BUDGET))


def _controls(context: Context) -> list[Json]:
    budget = "With times: how many times as long as the quickest a compile may take"
    return [
        blocks.control("scope", "sweep", context.option("scope", "model"), _SCOPES),
        blocks.control("up to", "up to", context.option("up to", ""), hint="twice the limit"),
        blocks.control("budget", "compile budget", context.option("budget", BUDGET), hint=budget),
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
    # After a click on a low limit the chart keeps its extent, so that there is a way back.
    swept = highest_limit_swept(fusion)
    extent = _reach(context) or (swept if swept > 2 * fusion.settings.limit else None)
    found = context.kept(
        ("sweep", fusion, cluster, extent),
        lambda: sweep(fusion, cluster=cluster, max_limit=extent, progress=context.progress),
    )
    found = with_saved_timings(found)
    path = context.option("measured", "").strip()
    return found.with_measurements(_measurements(user_path(path))) if path else found


def _measurements(path: Path) -> tuple[Measurement, ...]:
    try:
        return read_measurements(path.read_bytes(), str(path))
    except OSError as error:
        raise InputError(error.strerror or "cannot be read", path) from error
