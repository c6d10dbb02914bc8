"""The Compare panel: this run (A) beside one with other settings (B)."""

from collections.abc import Sequence

from explorer.analysis.diff import Diff, diff
from explorer.analysis.diff.result import CHANGE_COLUMNS, SUMMARY_COLUMNS
from explorer.analysis.summary import remarks
from explorer.fusion.flags import LIMIT
from explorer.fusion.settings import Settings
from explorer.fusion.targets import RELEASES, TARGETS
from explorer.widgets.views import blocks
from explorer.widgets.views.blocks import Json, Panel
from explorer.widgets.views.context import Context
from explorer.widgets.views.ops import place_of

_FIRST_GUESS = 50


def panel(context: Context) -> Panel:
    fusion, other = context.fusion, _other_settings(context)
    found = context.kept(("diff", other), lambda: diff(fusion, context.opened.fuse(other, context.progress)))
    changes = [dict(zip(CHANGE_COLUMNS, row, strict=True)) for row in found.change_rows()]
    swap = {"settings": other.to_json(), "options": {**fusion.settings.to_json(), "limit": ""}}
    runs = dict(zip("AB", found.compared, strict=True))
    kernels = {(side, kernel.name): kernel for side, run in runs.items() for kernel in run.kernels}
    links = [_link([op.name for op in kernels[c.side, c.kernel].body.ops], context) for c in found.changes]
    own_remarks = remarks(fusion)
    is_set = not context.options.keys().isdisjoint(("target", "release", "limit", "flags"))
    return Panel(
        [
            *(blocks.text(f"B: {each}", "warning") for each in remarks(found.b) if each not in own_remarks),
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
            blocks.control("flags", "flags", other.flags.text, hint="none"),
        ],
        aside=[
            *_first_difference(found, context),
            blocks.table(
                "Kernels that differ",
                [{name: value for name, value in row.items() if name != "kernel"} for row in changes],
                links,
            ),
        ],
        options={"flags": other.flags.text, "limit": ""} if is_set else None,
    )


def _other_settings(context: Context) -> Settings:
    """B starts with a lower limit, so that there is something to see. Its flags alone hold that limit."""
    own = context.fusion.settings
    largest = max((len(kernel.area.ops) for kernel in context.fusion.kernels), default=1)
    guess = own.with_limit(min(_FIRST_GUESS, max(1, largest // 2))).flags.text
    target, release = context.option("target", own.target.name), context.option("release", own.release.name)
    other = own.changed(target, release, context.option("flags", guess))
    return other.with_limit(context.option("limit", 0)) if context.option("limit", "") else other


def _first_difference(found: Diff, context: Context) -> list[Json]:
    title, *sides = found.story
    if found.first is None:
        return [blocks.text(title)]
    told = found.first.a
    if found.compared[0] is context.fusion and told.cluster:
        link = context.step_link(told.cluster, told.step, told.op)
    else:
        link = _link(list(filter(None, (found.first.b.op, told.op))), context)
    return [blocks.heading(title), blocks.text(sides[0], link=link, action="Open"), blocks.text(sides[1])]


def _link(names: Sequence[str], context: Context) -> Json | None:
    """To where this run has the last of these ops, which may be the other run's."""
    place = next(filter(None, (place_of(name, context) for name in reversed(names))), None)
    if place is None:
        return None
    op, split, _ = place
    return context.step_link(split.name, op=op.name) if split else {"panel": "model", "op": op.name}
