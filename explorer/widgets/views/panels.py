"""The tabs, and the panels in each. The page, the report and `tab=` all follow these lists."""

from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

from explorer.widgets.views import (
    build,
    cells,
    compare,
    kernels,
    model,
    overview,
    parallel,
    scopes,
    select,
    source,
    stages,
    tune,
    welcome,
    why,
)
from explorer.widgets.views.blocks import Panel
from explorer.widgets.views.context import Context

TABS = {"overview": "Overview", "steps": "Steps", "why": "Why not?", "tune": "Tune", "kernels": "Kernels"}
"""Each opens on the panel of its own name."""
_OLDER = "older releases:"


class Entry(NamedTuple):
    tab: str
    name: str
    title: str
    present: Callable[[Context], Panel] | None
    """None for the splitter's steps, which the page replays itself."""
    reads: tuple[Literal["cluster", "selected"], ...] = ()
    """What it is given, among its options, of the state that all panels share."""
    builds_on: str | None = None
    """A panel whose options it is given too."""
    in_report: bool = False
    """A report holds it as it opens, with no option set."""
    note: str = ""
    """Stands before the titles of those that have it."""


_ENTRIES = (
    Entry("overview", "overview", "Findings", overview.panel, in_report=True),
    Entry("overview", "cells", "By Cell", cells.panel, builds_on="overview", in_report=True),
    Entry("overview", "source", "Source", source.panel, in_report=True),
    Entry("overview", "model", "Whole graph", model.panel, in_report=True),
    Entry("overview", "counts", "Counts", model.summary, in_report=True),
    Entry("steps", "expand", "expand", partial(stages.panel, "expand")),
    Entry("steps", "cluster", "cluster", partial(stages.panel, "cluster")),
    Entry("steps", "simplify", "simplify", partial(stages.panel, "simplify")),
    Entry("steps", "steps", "split", None, in_report=True),
    Entry("steps", "afterwards", "afterwards", partial(stages.panel, "afterwards")),
    Entry("steps", "parallel", "parallel", parallel.panel),
    Entry("why", "why", "Why not?", why.panel),
    Entry("tune", "tune", "Sweep", tune.panel, reads=("cluster",)),
    Entry("tune", "compare", "Compare", compare.panel),
    Entry("kernels", "kernels", "Each kernel", kernels.panel, reads=("selected",)),
    Entry("kernels", "scopes", "TBE scopes", scopes.panel, note=_OLDER),
    Entry("kernels", "build", "TBE build", build.panel, builds_on="scopes", note=_OLDER),
    Entry("kernels", "select", "GPU selection", select.panel, note=_OLDER),
    Entry("welcome", "welcome", "Welcome", welcome.panel),  # under no tab: the product's name leads to it
)
PANELS = {entry.name: entry for entry in _ENTRIES}
