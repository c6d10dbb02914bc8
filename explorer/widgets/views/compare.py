"""The Compare panel: this run (A) beside one with other settings (B)."""

from explorer.analysis.diff import Diff, diff
from explorer.analysis.diff.result import CHANGE_COLUMNS, SUMMARY_COLUMNS
from explorer.fusion.flags import LIMIT
from explorer.fusion.pipeline import fuse
from explorer.fusion.settings import Settings
from explorer.fusion.targets import RELEASES, TARGETS
from explorer.widgets.views import blocks
from explorer.widgets.views.blocks import Json, Panel
from explorer.widgets.views.context import Context

_FIRST_GUESS = 50


def panel(context: Context) -> Panel:
    fusion, other = context.fusion, _other_settings(context)
    found = context.kept(
        ("diff", other), lambda: diff(fusion, fuse(fusion.model, other, fusion.custom, context.progress))
    )
    changes = [dict(zip(CHANGE_COLUMNS, row, strict=True)) for row in found.change_rows()]
    links = [context.step_link(each.cluster) if each.side == "A" else None for each in found.changes]
    swap = {"settings": other.to_json(), "options": {**fusion.settings.to_json(), "limit": ""}}
    return Panel(
        [
            blocks.text(found.headline, "lead"),
            blocks.text(found.sides[0], "muted"),
            blocks.text(found.sides[1], "muted", swap, "Swap A and B"),
            blocks.table(
                "Counts", [dict(zip(SUMMARY_COLUMNS, row, strict=True)) for row in found.summary_rows()]
            ),
            *(blocks.text(note, "muted") for note in found.notes),
        ],
        [
            blocks.control("target", "B: target", other.target.name, list(TARGETS)),
            blocks.control("release", "release", other.release.name, list(RELEASES)),
            blocks.control("limit", "limit", other[LIMIT]),
            blocks.control(
                "flags", "flags", context.option("flags", fusion.settings.flags.text), hint="none"
            ),
        ],
        aside=[
            *_first_difference(found, context),
            blocks.table("Kernels that differ", [_without(row, "kernel") for row in changes], links),
        ],
    )


def _other_settings(context: Context) -> Settings:
    """Until the user sets anything, B differs in the limit, so that there is something to see."""
    own = context.fusion.settings
    target, release = context.option("target", own.target.name), context.option("release", own.release.name)
    other = own.changed(target, release, context.option("flags", own.flags.text))
    if context.option("limit", ""):
        return other.with_limit(context.option("limit", 0))
    if context.options.keys().isdisjoint({"target", "release", "flags"}):
        largest = max((len(kernel.area.ops) for kernel in context.fusion.kernels), default=1)
        return other.with_limit(min(_FIRST_GUESS, max(1, largest // 2)))
    return other


def _first_difference(found: Diff, context: Context) -> list[Json]:
    title, *sides = found.story
    if found.first is None:
        return [blocks.text(title)]
    link = context.step_link(found.first.a.cluster, found.first.a.step)
    return [blocks.heading(title), blocks.text(sides[0], link=link, action="Open"), blocks.text(sides[1])]


def _without(row: dict[str, object], column: str) -> dict[str, object]:
    return {name: value for name, value in row.items() if name != column}
