"""The state behind a page: the run on show, and the ways to get to another."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from explorer.examples import gallery
from explorer.examples.sources import EXAMPLE_PREFIX, open_source
from explorer.fusion.pipeline import Fusion, fuse
from explorer.fusion.settings import Settings
from explorer.graph import ExplorerError
from explorer.graph.progress import Progress
from explorer.widgets.views.blocks import Json
from explorer.widgets.views.overview import run_view
from explorer.widgets.views.viewer import Viewer


@dataclass(frozen=True)
class Session:
    """Immutable, so that a request that fails leaves the page on the session that it had."""

    viewer: Viewer
    opening: int = 0
    """Counts the models opened, so that the page can tell a new model from new settings."""

    @property
    def fusion(self) -> Fusion:
        return self.viewer.fusion

    def opened(self, paths: Sequence[str | Path], progress: Progress) -> "Session":
        model = open_source(paths, progress)
        fusion = fuse(model, Settings.for_model(model), progress=progress)
        return Session(Viewer(fusion), self.opening + 1)

    def configured(self, changes: Mapping[str, Any], progress: Progress) -> "Session":
        """`changes` may hold target, release, flags and limit."""
        if not isinstance(changes.get("limit", 0), int):
            raise ExplorerError("The limit must be a whole number; a negative one means no limit.")
        fusion = self.fusion
        changed = fuse(fusion.model, fusion.settings.changed(**changes), fusion.custom, progress)
        return Session(Viewer(changed, self.viewer.lasting), self.opening)

    def view(self) -> Json:
        example = gallery().get(self.fusion.model.name)
        examples = [
            (each.group, each.name, each.lesson, EXAMPLE_PREFIX + each.name) for each in gallery().values()
        ]
        is_example = example is not None and self.fusion.model.lesson == example.lesson
        return run_view(self.fusion) | {
            "opening": self.opening,
            "examples": examples,
            "tab": example.tab if example and is_example else "steps",
        }
