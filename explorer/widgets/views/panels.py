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
    trials,
    tune,
    values,
    welcome,
    why,
)
from explorer.widgets.views.blocks import Panel
from explorer.widgets.views.context import Context

TABS = {"overview": "Overview", "steps": "Steps", "why": "Why not?", "tune": "Tune", "kernels": "Kernels"}
"""The title of each tab. A tab opens on the panel that has the same name."""
_OLDER = "older releases:"


class Entry(NamedTuple):
    tab: str
    name: str
    title: str
    present: Callable[[Context], Panel] | None
    """Makes the panel. It is None for the splitter's steps, which the page replays itself."""
    reads: tuple[Literal["cluster", "selected"], ...] = ()
    """The parts of the page's shared state that are added to this panel's options."""
    builds_on: str | None = None
    """Another panel, whose options are added to this panel's."""
    in_report: bool = False
    """Whether a report includes this panel. It holds only the view with no option set."""
    note: str = ""
    """A label in the row of panels, shown once before the first panel that has it."""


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
    Entry("tune", "trials", "Timed runs", trials.panel),
    Entry("tune", "compare", "Compare", compare.panel),
    Entry("kernels", "kernels", "Each kernel", kernels.panel, reads=("selected",)),
    Entry("kernels", "values", "Values", values.panel),
    Entry("kernels", "scopes", "TBE scopes", scopes.panel, note=_OLDER),
    Entry("kernels", "build", "TBE build", build.panel, builds_on="scopes", note=_OLDER),
    Entry("kernels", "select", "GPU selection", select.panel, note=_OLDER),
    Entry("welcome", "welcome", "Welcome", welcome.panel),  # under no tab: the product's name leads to it
)
PANELS = {entry.name: entry for entry in _ENTRIES}
