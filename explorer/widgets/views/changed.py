"""Settings that the user changes on the page: how they are read, and how they differ from the model's own."""

import re
from collections.abc import Iterator

from explorer.analysis.cost import size_text
from explorer.analysis.search.paste import line_to_paste, reminders
from explorer.analysis.totals import totals_of
from explorer.fusion.flags import LIMIT
from explorer.fusion.settings import Settings
from explorer.widgets.views.blocks import Json
from explorer.widgets.views.context import Context

GENERATOR = "kernel_generator"
_ASSIGNMENT = re.compile(
    r"""(export\s+)?(MS_DEV_GRAPH_KERNEL_FLAGS|graph_kernel_flags|--flags|--try)\s*=\s*"""
)
_QUOTES = "\"'`“”‘’"


def pasted_flags(text: str) -> str:
    """The flags in a text that was copied from a shell, a script or this page, without name and quotes."""
    words = (word.strip(_QUOTES) for word in _ASSIGNMENT.sub("", text).strip().rstrip(",;").split())
    return " ".join(filter(None, words))


def flags_by_name(settings: Settings) -> dict[str, str]:
    """Each flag as it is written, under its `--name`. As in MindSpore, the first of a name wins."""
    written: dict[str, str] = {}
    for token in settings.flags.text.split():
        written.setdefault(token.partition("=")[0], token)
    return written


def target_conflict(asked: str, settings: Settings) -> str | None:
    """Says so if the flags have overruled the target that the user asked for."""
    if asked == settings.target.name:
        return None
    flag = flags_by_name(settings)[f"--{GENERATOR}"]
    return f"The target {asked} conflicts with the flag {flag}, which selects {settings.target.name}."


def change_view(context: Context) -> Json | None:
    """How the run on show differs from the model as it was opened, or None if it does not."""
    opened, settings = context.opened, context.fusion.settings
    differences = list(_differences(opened.settings, settings))
    if "totals as opened" not in opened.kept:
        first = opened.fuse(opened.settings, context.progress) if differences else context.fusion
        opened.kept["totals as opened"] = totals_of(first)
    if not differences:
        return None
    old, new = opened.kept["totals as opened"], totals_of(context.fusion)
    figures = [("kernels", f"{old.kernels:,}", f"{new.kernels:,}")]
    if new.is_whole_step:
        figures = [
            ("launches", f"{old.launches:,}", f"{new.launches:,}"),
            ("bytes moved", size_text(old.bytes), size_text(new.bytes)),
        ]
    line = line_to_paste(settings)
    return {
        "settings": differences,
        "was": opened.settings.to_json() | {"limit": opened.settings[LIMIT]},
        "figures": figures,
        "reminders": reminders(context.fusion),
        "line": line if line != line_to_paste(opened.settings) else None,
    }


def _differences(old: Settings, new: Settings) -> Iterator[str]:
    before, after = old.to_json(), new.to_json()
    for name in ("target", "release"):
        if before[name] != after[name]:
            yield f"{name} {before[name]} → {after[name]}"
    old_flags, new_flags = flags_by_name(old), flags_by_name(new)
    if old[LIMIT] != new[LIMIT]:
        yield f"limit {old[LIMIT]} → {new[LIMIT]}"
    for name in old_flags:
        if name != f"--{LIMIT}" and new_flags.get(name, old_flags[name]) != old_flags[name]:
            yield f"{old_flags[name]} → {new_flags[name]}"
    for verb, ours, theirs in ("added", new_flags, old_flags), ("removed", old_flags, new_flags):
        names = [name for name in ours if name not in theirs]
        if flags := [ours[name] for name in names if name != f"--{LIMIT}" or old[LIMIT] == new[LIMIT]]:
            yield f"{verb} {' '.join(flags)}"
