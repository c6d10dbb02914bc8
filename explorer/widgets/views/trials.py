"""The Timed runs panel: starts `tune` on the user's job, and shows its trials and its answer."""

from collections.abc import Iterator

from explorer.analysis.search.paste import ADD_SCRIPT
from explorer.analysis.search.saved_tunings import saved_tuning
from explorer.analysis.tune import DEFAULT_BUDGET, Tuning, open_tuning, tune
from explorer.drawing.trials_chart import trials_chart
from explorer.graph import ExplorerError
from explorer.readers.stored.tunings import FUSION_OFF_SETTING
from explorer.widgets.views import blocks
from explorer.widgets.views.blocks import Json, Panel
from explorer.widgets.views.context import Context

_ABOUT = (
    "Only real runs can tell whether a setting makes the step faster. Tuning times the most promising flags "
    "in runs of your job, checks their values against fusion off, and confirms the best in new runs."
)
_LEGEND = (
    "Each dot is one timing of the step. Filled dots are the new runs of a confirmation, which had no "
    "part in the choice. The dashed line is the median under the script's own setting."
)


def panel(context: Context) -> Panel:
    budget, path = context.option("seconds", DEFAULT_BUDGET), context.option("trials", "").strip()
    controls = [
        *[blocks.control("seconds", "budget in seconds", budget)] * bool(context.opened.job),
        blocks.control("trials", "open a result", path, hint="path of the JSON that tune wrote"),
    ]
    try:
        tuning = _tuning(context, budget, path)
    except ExplorerError as error:
        return Panel([blocks.error(error), *_offer(context, None)], controls)
    if not tuning:
        return Panel([blocks.text(_ABOUT), *_offer(context, None)], controls)
    shown = [*_messages(tuning), *_offer(context, tuning), blocks.table("Settings", tuning.rows)]
    chart = [blocks.chart(trials_chart(tuning)), blocks.text(_LEGEND, "muted")] if tuning.trials else []
    return Panel(shown, controls, aside=chart)


def pointer(context: Context) -> Json:
    """A line for the Sweep panel that gives the measured answer if there is one, and leads to this panel."""
    link = {"panel": "trials", "options": {}}
    if (tuning := _latest(context)) and tuning.trials:
        return blocks.text(
            f"{tuning.message.headline}.", "good" if tuning.flags else "plain", link, "Timed runs"
        )
    return blocks.text(
        "This panel counts kernels. Only real runs show what is faster.", "muted", link, "Timed runs"
    )


def _tuning(context: Context, budget: float, path: str) -> Tuning | None:
    opened = context.opened
    if opened.job and (work := context.pressed()):
        opened.kept.pop("tuning", None)  # after a cancellation, the saved runs are shown instead
        opened.kept["tuning"] = tune(
            opened.job, budget=budget, fresh=work == "fresh", progress=context.progress
        )
    elif path:
        return open_tuning(path)
    return _latest(context)


def _latest(context: Context) -> Tuning | None:
    """Returns the tuning that this page has run, or else the one that was saved for the open model."""
    if isinstance(tuning := context.opened.kept.get("tuning"), Tuning):
        return tuning
    return Tuning(record) if (record := saved_tuning(context.opened.model)) else None


def _messages(tuning: Tuning) -> Iterator[Json]:
    use = None if tuning.flags in (None, FUSION_OFF_SETTING.flags) else {"settings": {"flags": tuning.flags}}
    yield blocks.message(tuning.message, "good" if tuning.flags else "plain", use, "Show its kernels")
    yield from (blocks.message(each, "warning") for each in tuning.messages if each.kind == "warning")


def _offer(context: Context, tuning: Tuning | None) -> Iterator[Json]:
    if not (job := context.opened.job):
        if not tuning:
            yield blocks.text(
                "To tune from this page, start it with --script and your job's command. "
                f"Or run this, adding {ADD_SCRIPT}:",
                "muted",
            )
            yield blocks.code("fusion-explorer tune")
    elif not tuning or not tuning.trials:
        about = f"This runs {job.name} some twenty times, in a sandbox. Keep the machine idle meanwhile."
        yield blocks.text(about, "muted", context.button("tune"), "Tune")
    else:
        yield blocks.text(f"Try what is left for {job.name}.", "muted", context.button("tune"), "Go on")
        yield blocks.text("Drop these runs, and time again.", "muted", context.button("fresh"), "Start again")
