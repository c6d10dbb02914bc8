"""The panels, in the order of their tabs. The page, the report and `tab=` all follow this list."""

from collections.abc import Callable
from typing import NamedTuple

from explorer.widgets.views import build, compare, model, parallel, scopes, select, tune, why
from explorer.widgets.views.blocks import Panel
from explorer.widgets.views.context import Context


class Entry(NamedTuple):
    name: str
    title: str
    present: Callable[[Context], Panel] | None
    """None for the splitter's steps, which the page replays itself."""
    builds_on: str | None = None
    """A panel whose options this one is given too."""
    in_report: bool = False
    is_live: bool = True


_ENTRIES = (
    Entry("summary", "Summary", model.summary, in_report=True, is_live=False),
    Entry("steps", "Steps", None, in_report=True),
    Entry("model", "Model", model.panel, in_report=True),
    Entry("why", "Why not?", why.panel),
    Entry("tune", "Tune", tune.panel),
    Entry("compare", "Compare", compare.panel),
    Entry("parallel", "Parallel", parallel.panel),
    Entry("scopes", "TBE scopes", scopes.panel),
    Entry("build", "TBE build", build.panel, builds_on="scopes"),
    Entry("select", "GPU selection", select.panel),
)
PANELS = {entry.name: entry for entry in _ENTRIES}
