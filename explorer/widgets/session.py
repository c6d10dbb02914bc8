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
from explorer.fusion.candidates import UnsettledError, settings_or_question
from explorer.fusion.pipeline import Fusion
from explorer.fusion.settings import Settings
from explorer.graph import ExplorerError, Help, Message, Model
from explorer.graph.progress import Progress
from explorer.readers import load
from explorer.readers.archives import is_archive
from explorer.readers.runs.late_profile import is_lone_profile, with_profile
from explorer.widgets.views import blocks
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

    @property
    def question(self) -> UnsettledError | None:
        """Set while the run rests on a guessed target or release that matters. The page shows only this."""
        return settings_or_question(self.fusion.model, self.fusion.settings)[1]

    def with_upload(self, model: Model, progress: Progress) -> "Session":
        """A profile that comes alone joins the user's run that is on show. All else replaces the run."""
        shown = self.fusion.model
        if not is_lone_profile(model) or shown.is_built or shown.lesson or is_lone_profile(shown):
            return self.with_model(model, progress)
        opened = replace(self.viewer.opened, model=with_profile(shown, model), kept={})
        fusion = opened.fuse(self.fusion.settings, progress)
        return Session(Viewer(fusion, opened), self.serial + 1, self.opening + 1)

    def with_model(self, model: Model, progress: Progress) -> "Session":
        """Returns a session on another model. It keeps the user's own patterns and interpreter."""
        settings, _ = settings_or_question(model, Settings.for_model(model), progress)
        opened = replace(self.viewer.opened, model=model, settings=settings, kept={})
        return Session(
            Viewer(opened.fuse(opened.settings, progress), opened), self.serial + 1, self.opening + 1
        )

    def configured(self, changes: Mapping[str, Any], progress: Progress) -> "Session":
        """Returns a session on the same model with another target, release, flags or limit."""
        if not isinstance(changes.get("limit", 0), int):
            raise ExplorerError("The limit must be a whole number; a negative one means no limit.")
        opened = self.viewer.opened
        asked = self.fusion.settings.changed(**changes)
        settings, question = settings_or_question(opened.model, asked, progress)
        if self.question and not question:  # the answer is about the real run, and is no change to try out
            own = opened.settings.changed(settings.target.name, settings.release.name)
            opened = replace(opened, settings=own)
        changed = opened.fuse(settings, progress)
        return Session(Viewer(changed, opened), self.serial + 1, self.opening)

    def view(self) -> Json:
        examples = [
            (each.group, each.name, each.lesson, EXAMPLE_PREFIX + each.name) for each in gallery().values()
        ]
        question = self.question and _question_block(self.question)
        counts: Json = {"serial": self.serial, "opening": self.opening, "question": question}
        counts |= {"remarks": []} if question else {}  # they would be about the guess
        return (
            self.viewer.run_view() | counts | {"examples": examples, "tab": _first_panel(self.fusion.model)}
        )


def _question_block(question: UnsettledError) -> Json:
    """Returns the question with a button for each answer, in place of the options to type."""
    ask = Help("Choose what your model ran on, or open the file together with the run's log.")
    block = blocks.message(replace(question.message, kind="finding", notes=(), help=(ask,)), "warning")
    answers = [{"link": {"settings": each.settings}, "action": each.label} for each in question.answers]
    return {"message": block, "answers": answers}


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
            # An archive is opened only if it is given by name.
            archives = [entry for entry in entries if entry.is_file() and is_archive(entry)]
            model = load(*(entries if len(entries) == 1 else [*archives, folder]), progress=progress)
        finally:
            shutil.rmtree(folder, ignore_errors=True)
        return replace(model, notes=tuple(map(self.as_user_knows, model.notes)), paths=())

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
