"""The state behind a page: the run on show, and the ways to get to another."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from explorer.examples import gallery
from explorer.examples.sources import EXAMPLE_PREFIX, open_source
from explorer.fusion.pipeline import Fusion, fuse
from explorer.fusion.settings import Settings
from explorer.graph import ExplorerError
from explorer.graph.progress import Progress
from explorer.widgets.views.blocks import Json
from explorer.widgets.views.viewer import Viewer, run_view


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


class Uploads:
    """A private folder that holds one upload until it is read. Websocket messages bring it in pieces."""

    def __init__(self) -> None:
        self._scratch = TemporaryDirectory(prefix="fusion-explorer-")
        self.folder = Path(self._scratch.name) / "upload"

    def clear(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def append(self, name: str, piece: bytes | memoryview) -> None:
        """`name` is relative to the upload, and may hold folders."""
        path = (self.folder / name).resolve()
        if self.folder.resolve() not in path.parents:
            raise ExplorerError(f"Cannot upload {name!r}: it is not a plain file name.")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("ab") as file:
                file.write(piece)
        except OSError as error:
            raise ExplorerError(f"Cannot store {name!r}: {error.strerror}.") from error

    def entries(self) -> list[Path]:
        return sorted(self.folder.glob("*"))

    def as_user_knows(self, message: str) -> str:
        """The message without the private folder's path."""
        return message.replace(f"{self.folder}/", "").replace(f"{self.folder}\\", "")
