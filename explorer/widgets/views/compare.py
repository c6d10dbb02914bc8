"""The Compare panel: this run (A) beside the same model under other settings, or another input (B)."""

from collections.abc import Sequence
from itertools import islice

from explorer.analysis.diff import Diff, diff
from explorer.analysis.diff.changes import messages
from explorer.analysis.diff.result import SUMMARY_COLUMNS
from explorer.analysis.summary import remarks
from explorer.examples.sources import open_source
from explorer.fusion.candidates import settled
from explorer.fusion.flags import LIMIT
from explorer.fusion.pipeline import fuse
from explorer.fusion.settings import Settings
from explorer.fusion.targets import RELEASES, TARGETS
from explorer.graph import ExplorerError
from explorer.widgets.views import blocks
from explorer.widgets.views.blocks import Json, Panel
from explorer.widgets.views.changed import GENERATOR, flags_by_name, pasted_flags, target_conflict
from explorer.widgets.views.context import Context
from explorer.widgets.views.ops import place_of

_FIRST_GUESS = 50
_MOST_CHANGES = 100
_STARTS = (
    "A is the run at the top of the page. B starts as A with a lower limit; change it in the fields above."
)
_FOLLOWS = "A is the run at the top of the page. B follows A in everything that you have not changed here."
_OWN_SETTINGS = "A is the run at the top of the page. B has the settings that its input shows."
_CONTROLS = ("target", "release", "limit", "flags")
_OWN = "own"
"""The option that holds what the user has changed in B: any of target, release and single flags by name."""


def panel(context: Context) -> Panel:
    path = context.option("input", "").strip()
    control = blocks.control("input", "B: input", path, hint="path of another run")
    return _other_input(path, control, context) if path else _other_settings(control, context)


def _other_input(path: str, control: Json, context: Context) -> Panel:
    """The input is read anew each time, since the user may have captured it again."""
    back = blocks.text(_OWN_SETTINGS, "muted", {"options": {"input": ""}}, "Compare settings instead")
    try:
        model = open_source([path], context.progress)
        settings = settled(model, Settings.for_model(model), context.progress)
        found = diff(context.fusion, fuse(model, settings, progress=context.progress))
    except ExplorerError as error:
        return Panel([blocks.error(error), back], [control])
    return Panel(
        _summary_blocks(found, [blocks.text(found.sides[1], "muted"), back]),
        [control],
        aside=_change_blocks(found, context),
    )


def _other_settings(control: Json, context: Context) -> Panel:
    fusion, own = context.fusion, _own_changes(context)
    other = _with_changes(fusion.settings, _first_guess(context) if own is None else own)
    found = context.kept(("diff", other), lambda: diff(fusion, context.opened.fuse(other, context.progress)))
    swap = {"settings": other.to_json(), "options": {_OWN: _changes(other, fusion.settings)}}
    about_b = [
        blocks.text(found.sides[1], "muted", swap, "Swap A and B"),
        blocks.text(_FOLLOWS if own is not None else _STARTS, "muted"),
    ]
    is_set = any(context.options.get(name) is not None for name in _CONTROLS)
    return Panel(
        [*_conflict_blocks(own or {}, other), *_summary_blocks(found, about_b)],
        [
            blocks.control("target", "B: target", other.target.name, list(TARGETS)),
            blocks.control("release", "release", other.release.name, list(RELEASES)),
            blocks.control("limit", "limit", other[LIMIT]),
            blocks.control("flags", "flags", other.flags.text, hint="none"),
            control | {"label": "or input"},
        ],
        aside=_change_blocks(found, context),
        options=dict.fromkeys(_CONTROLS) | {_OWN: own} if is_set else None,
    )


def _summary_blocks(found: Diff, about_b: list[Json]) -> list[Json]:
    own_remarks = remarks(found.a)
    counts = [dict(zip(SUMMARY_COLUMNS, row, strict=True)) for row in found.summary_rows()]
    return [
        *(blocks.text(f"B: {each}", "warning") for each in remarks(found.b) if each not in own_remarks),
        blocks.text(found.headline, "lead"),
        blocks.text(found.sides[0], "muted"),
        *about_b,
        blocks.table("Counts", counts),
        *(blocks.text(note, "muted") for note in found.notes),
        blocks.fold("As Markdown, for a pull request", [blocks.code(found.to_markdown())]),
    ]


def _change_blocks(found: Diff, context: Context) -> list[Json]:
    told = messages(found.changes)
    shown = [
        blocks.message(message, link=_link(change.ops_in_a, context), action="Open")
        for change, message in islice(told.items(), _MOST_CHANGES)
    ]
    title = "What differs" + (
        f" (the first {_MOST_CHANGES} of {len(told):,})" if len(told) > len(shown) else ""
    )
    return [*_first_difference(found, context), *([blocks.heading(title), *shown] if shown else [])]


def _first_guess(context: Context) -> Json:
    """Until the user changes something, B has a lower limit, so that there is a difference to see."""
    largest = max((len(kernel.area.ops) for kernel in context.fusion.kernels), default=1)
    settings = context.fusion.settings
    return _changes(settings, settings.with_limit(min(_FIRST_GUESS, max(1, largest // 2))))


def _own_changes(context: Context) -> Json | None:
    """What the user has changed in B, with the control that was just set. None if nothing ever was."""
    settings, own = context.fusion.settings, context.options.get(_OWN)
    typed = {name: value for name in _CONTROLS if (value := context.options.get(name)) is not None}
    if not typed:
        return own
    other = _with_changes(settings, own or {})
    if "flags" in typed:
        other = other.with_flags(pasted_flags(typed["flags"]))
    if "limit" in typed:
        limit = settings.flags.given.get(LIMIT) if typed["limit"] == "" else context.option("limit", 0)
        other = other.with_flag(LIMIT, limit)
    flags = {name: flag for name, flag in _changes(settings, other).items() if name not in _CONTROLS}
    chosen = {
        name: value for name in ("target", "release") if (value := typed.get(name, (own or {}).get(name)))
    }
    return flags | {name: value for name, value in chosen.items() if value != settings.to_json()[name]}


def _changes(old: Settings, new: Settings) -> Json:
    """What turns the old settings into the new. A flag that is to be removed has an empty text."""
    before, after = (
        {"target": each.target.name, "release": each.release.name, **flags_by_name(each)}
        for each in (old, new)
    )
    return {name: after.get(name, "") for name in before | after if before.get(name) != after.get(name)}


def _with_changes(settings: Settings, changes: Json) -> Settings:
    flags = flags_by_name(settings) | {name: flag for name, flag in changes.items() if name not in _CONTROLS}
    text = " ".join(filter(None, flags.values()))
    return settings.changed(changes.get("target"), changes.get("release"), text)


def _conflict_blocks(own: Json, other: Settings) -> list[Json]:
    conflict = target_conflict(own.get("target", other.target.name), other)
    link = {"options": {_OWN: own | {f"--{GENERATOR}": ""}}}
    return [blocks.text(conflict, "warning", link, "Remove that flag from B")] if conflict else []


def _first_difference(found: Diff, context: Context) -> list[Json]:
    if found.first is None:
        return [blocks.text(line) for line in found.story]
    title, *sides = found.story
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
