"""The user's own models, kept so that the page can return to them after it has shown another."""

import secrets
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

from explorer.examples import gallery
from explorer.examples.sources import EXAMPLE_PREFIX, open_source
from explorer.fusion.settings import Settings
from explorer.graph import ExplorerError, Model
from explorer.graph.progress import Progress
from explorer.widgets.session import Session
from explorer.widgets.views.blocks import Json
from explorer.widgets.views.viewer import Viewer

OWN_PREFIX = "own:"
_MOST_MODELS = 5
"""A real model can take gigabytes, so only the latest few are kept."""


class Shelved(NamedTuple):
    name: str
    load: Callable[[], tuple[Model, Settings]]
    """Gives the model and the settings that it was opened with. After a reload they are read from a file."""


class Shelf:
    """A *source* names a model to the page: `example:NAME`, or `own:KEY` for a model on the shelf."""

    def __init__(self, models: Mapping[str, Shelved] | None = None, source: str = "") -> None:
        self.models = dict(models or {})
        self.source = source
        """The source of the model on show."""

    def add(self, session: Session) -> None:
        """Notes that the session's model, which has just been opened, is now on show."""
        model, settings = session.viewer.opened.model, session.viewer.opened.settings
        if model.lesson and model.name in gallery():
            self.source = EXAMPLE_PREFIX + model.name
            return
        self.source = OWN_PREFIX + secrets.token_hex(4)
        self.models[self.source] = Shelved(model.name, lambda: (model, settings))
        self.models = dict(list(self.models.items())[-_MOST_MODELS:])

    def restored(self, session: Session, source: str, settings: Json | None, progress: Progress) -> Session:
        """A session on that model, under these settings or else under those that it was opened with."""
        opened, opening = session.viewer.opened, session.opening
        if source != self.source:
            model, own_settings = self._load(source, progress)
            opened, opening = replace(opened, model=model, settings=own_settings, kept={}), opening + 1
        wanted = opened.settings.changed(**settings) if settings else opened.settings
        viewer = Viewer(opened.fuse(wanted, progress), opened)
        return replace(session, viewer=viewer, serial=session.serial + 1, opening=opening)

    def view(self) -> Json:
        """Models of one name, such as two uploads, are told apart by a number."""
        listed, names = [], []
        for source, (name, _) in self.models.items():
            names.append(name)
            listed.append((source, name if names.count(name) == 1 else f"{name} ({names.count(name)})"))
        return {"source": self.source, "ownModels": listed}

    def _load(self, source: str, progress: Progress) -> tuple[Model, Settings]:
        if source.startswith(EXAMPLE_PREFIX):
            model = open_source([source], progress)
            return model, Settings.for_model(model)
        if source not in self.models:
            raise ExplorerError(
                f"The page keeps only your last {_MOST_MODELS} models. Open that model's files again."
            )
        return self.models[source].load()
