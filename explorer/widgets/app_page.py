"""The app page: a notebook of one cell, which Voila serves.

Each load of the page gets a new kernel. So a page keeps its state in a file, which its address names.
"""

import json
import os
import pickle
import secrets
import shutil
import sys
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import parse_qs

from explorer.fusion.settings import Settings
from explorer.graph import Model
from explorer.graph.progress import silent
from explorer.live.job import Job
from explorer.widgets.views.context import Opened

TEMPLATE = _KERNEL = "fusion-explorer"
_START = "start"
_CELL = "from explorer.widgets.app_page import show\nshow()"


class _View(NamedTuple):
    """All that a reload needs to show the page as it was."""

    model_file: str
    settings: Settings
    traits: dict[str, Any]
    directory: Path
    python: str | None
    job: Job | None
    source: str = ""
    own_models: tuple[tuple[str, str, str], ...] = ()
    """The source, the name and the file of each model on the page's shelf."""


def write_app(
    folder: Path,
    model: Model,
    settings: Settings,
    python: str | None = None,
    *,
    job: Job | None = None,
    welcomes: bool = False,
) -> Path:
    """Fill a private folder with what Voila needs, and return the notebook. JUPYTER_PATH must name it."""
    shutil.copytree(Path(__file__).with_name("app"), folder, dirs_exist_ok=True)
    # Pickled, so that a large input is read once and not again for every browser tab.
    _store(folder / f"{_START}.model", (model, settings))
    traits = {"tab": "welcome"} if welcomes else {}
    _store(folder / f"{_START}.view", _View(f"{_START}.model", settings, traits, Path.cwd(), python, job))
    kernel = folder / "kernels" / _KERNEL
    kernel.mkdir(parents=True)
    launch = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    spec = {"name": _KERNEL, "display_name": "Fusion Explorer", "language": "python"}
    (kernel / "kernel.json").write_text(json.dumps({"argv": launch, **spec}))
    cell: dict[str, Any] = {
        "cell_type": "code",
        "id": "app",
        "source": _CELL,
        "metadata": {},
        "outputs": [],
        "execution_count": None,
    }
    metadata = {"kernelspec": spec, "title": "Fusion Explorer"}
    notebook = folder / "page" / "Fusion Explorer.ipynb"
    notebook.parent.mkdir()
    notebook.write_text(
        json.dumps({"nbformat": 4, "nbformat_minor": 5, "metadata": metadata, "cells": [cell]})
    )
    return notebook


def show() -> Any:
    """Builds the app's widget on the view that the address names, and saves that view after each change.

    This is the one cell of the app's notebook. Its kernel starts in the notebook's folder.
    """
    from explorer.widgets.explorer import SHARED, Explorer  # the command that writes the app needs no widgets
    from explorer.widgets.shelf import Shelf, Shelved

    folder, bookmark = Path.cwd().parent, secrets.token_hex(8)
    views = {path.stem: path for path in folder.glob("*.view")}
    wanted = parse_qs(os.environ.get("QUERY_STRING", "")).get("view", [_START])[0]
    view: _View = pickle.loads(views.get(wanted, views[_START]).read_bytes())
    os.chdir(view.directory)
    model, settings = _load(folder / view.model_file)
    first = Opened(model, settings, python=view.python, job=view.job)
    files = {source: file for source, _, file in view.own_models}
    shelved = {source: Shelved(name, partial(_load, folder / file)) for source, name, file in view.own_models}
    shelf, fusion = Shelf(shelved, view.source), first.fuse(view.settings, silent)
    widget = Explorer(fusion, lambda run: run, first, _bookmark=bookmark, shelf=shelf, **view.traits)
    files[shelf.source] = view.model_file

    def keep(_: object = None) -> None:
        with widget._lock:  # so that the session and the shelf are of one moment
            session, channel = widget._session, widget._channel
            model_file = files.setdefault(shelf.source, f"{bookmark}-{session.opening}.model")
            if not (folder / model_file).exists():
                _store(folder / model_file, (session.fusion.model, session.viewer.opened.settings))
            traits = {name: getattr(channel, name) for name in (*SHARED, "options")}
            own = tuple((source, each.name, files[source]) for source, each in shelf.models.items())
            now = view._replace(model_file=model_file, settings=session.fusion.settings, traits=traits)
            _store(folder / f"{bookmark}.view", now._replace(source=shelf.source, own_models=own))

    widget._channel.observe(keep, ["run", "options", *SHARED])
    keep()
    return widget


def _load(path: Path) -> tuple[Model, Settings]:
    model, settings = pickle.loads(path.read_bytes())
    return model, settings


def _store(path: Path, value: object) -> None:
    """Writes the file whole or not at all, since a reload can end the kernel at any moment."""
    unfinished = path.with_suffix(".partial")
    unfinished.write_bytes(pickle.dumps(value))
    unfinished.replace(path)
