"""The state behind a page: the run on show, and the ways to get to another."""

import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

from explorer.examples import gallery
from explorer.examples.sources import EXAMPLE_PREFIX
from explorer.fusion.candidates import settled
from explorer.fusion.pipeline import Fusion
from explorer.fusion.settings import Settings
from explorer.graph import ExplorerError, Help, Message, Model
from explorer.graph.progress import Progress
from explorer.readers import load
from explorer.widgets.views.blocks import Json
from explorer.widgets.views.viewer import Viewer

_UPLOADED = "uploaded files"


@dataclass(frozen=True)
class Session:
    """The run on show. A change makes a new session, so a request that fails leaves the page as it was."""

    viewer: Viewer
    serial: int = 0
    """Counts the runs."""
    opening: int = 0
    """Counts the models, so that the page can tell a new model from new settings."""

    @property
    def fusion(self) -> Fusion:
        return self.viewer.fusion

    def with_model(self, model: Model, progress: Progress, **origin: str) -> "Session":
        """Returns a session on another model. It keeps the user's own patterns and interpreter.

        If the kernels depend on a target or release that neither the model nor `origin` gives, it raises
        `UnsettledError`.
        """
        settings = settled(
            model, Settings.for_model(model, origin.get("target"), origin.get("release")), progress
        )
        opened = replace(self.viewer.opened, model=model, settings=settings, kept={})
        return Session(
            Viewer(opened.fuse(opened.settings, progress), opened), self.serial + 1, self.opening + 1
        )

    def configured(self, changes: Mapping[str, Any], progress: Progress) -> "Session":
        """Returns a session on the same model with another target, release, flags or limit."""
        if not isinstance(changes.get("limit", 0), int):
            raise ExplorerError("The limit must be a whole number; a negative one means no limit.")
        opened = self.viewer.opened
        changed = opened.fuse(self.fusion.settings.changed(**changes), progress)
        return Session(Viewer(changed, opened), self.serial + 1, self.opening)

    def view(self) -> Json:
        examples = [
            (each.group, each.name, each.lesson, EXAMPLE_PREFIX + each.name) for each in gallery().values()
        ]
        counts = {"serial": self.serial, "opening": self.opening}
        return (
            self.viewer.run_view() | counts | {"examples": examples, "tab": _first_panel(self.fusion.model)}
        )


def _first_panel(model: Model) -> str:
    """A real model opens on the overview, and a lesson on its steps, unless it is about another panel."""
    example = gallery().get(model.name)
    if example and model.lesson == example.lesson and example.tab != "steps":
        return example.tab
    return "steps" if model.is_built else "overview"


class Uploads:
    """A private folder that holds the latest upload until it is read. It arrives in pieces."""

    def __init__(self) -> None:
        self._scratch = TemporaryDirectory(prefix="fusion-explorer-")
        self._folder = Path(self._scratch.name).resolve() / "none" / _UPLOADED

    def begin(self) -> str:
        """Deletes any earlier upload, starts a new one, and returns its id."""
        shutil.rmtree(self._folder.parent, ignore_errors=True)
        self._folder = Path(mkdtemp(dir=self._scratch.name)).resolve() / _UPLOADED
        return self._folder.parent.name

    def is_latest(self, upload: str) -> bool:
        return upload == self._folder.parent.name

    def append(self, name: str, piece: bytes | memoryview, modified: float) -> None:
        """Adds a piece to the file `name`, which may include folders.

        The file gets its original time, `modified` in ms, since the reader finds the newest run by it.
        """
        path = (self._folder / name).resolve()
        if self._folder not in path.parents:
            raise ExplorerError(f"Cannot upload {name!r}: it is not a plain file name.")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("ab") as file:
                file.write(piece)
            os.utime(path, (modified / 1000, modified / 1000))
        except OSError as error:
            raise ExplorerError(f"Cannot store {name!r}: {error.strerror}.") from error

    def read(self, progress: Progress) -> Model:
        """Loads the upload and deletes it. Several files are read as a folder, which skips unknown ones."""
        folder = self._folder
        entries = list(folder.glob("*"))
        try:
            if not entries:
                raise ExplorerError("There is no file in what was dropped.")
            model = load(entries[0] if len(entries) == 1 else folder, progress=progress)
        finally:
            shutil.rmtree(folder, ignore_errors=True)
        return replace(model, paths=(), notes=tuple(map(self.as_user_knows, model.notes)))

    def without_folder(self, message: Message) -> Message:
        """The message with each uploaded file under the name that the user knows it by."""
        known = self.as_user_knows
        steps = tuple(Help(known(text), known(paste)) for text, paste in message.help)
        return replace(
            message, headline=known(message.headline), notes=tuple(map(known, message.notes)), help=steps
        )

    def as_user_knows(self, message: str) -> str:
        """The message without the private folder's path."""
        return message.replace(f"{self._folder}{os.sep}", "").replace(str(self._folder), _UPLOADED)
