"""The app page: a notebook of one cell, which Voila serves.

Each load of the page gets a new kernel. So a page keeps its state in a file, which its address names.
"""

import json
import os
import pickle
import secrets
import shutil
import sys
import threading
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import parse_qs

from explorer.fusion.settings import Settings
from explorer.graph import Model
from explorer.graph.progress import silent
from explorer.widgets.views.context import Opened

TEMPLATE = _KERNEL = "fusion-explorer"
_START = "start"
_CELL = "from explorer.widgets.app_page import show\nshow()"


class _View(NamedTuple):
    model_file: str
    settings: Settings
    traits: dict[str, Any]
    directory: Path
    python: str | None


def write_app(folder: Path, model: Model, settings: Settings, python: str | None = None) -> Path:
    """Fill a private folder with what Voila needs, and return the notebook. JUPYTER_PATH must name it."""
    shutil.copytree(Path(__file__).with_name("app"), folder, dirs_exist_ok=True)
    # Pickled, so that a large input is read once and not again for every browser tab.
    _store(folder / f"{_START}.model", (model, settings))
    _store(folder / f"{_START}.view", _View(f"{_START}.model", settings, {}, Path.cwd(), python))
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
    """Runs in the page's kernel, which starts in the notebook's folder."""
    from explorer.widgets.explorer import SHARED, Explorer  # the command that writes the app needs no widgets

    folder, bookmark = Path.cwd().parent, secrets.token_hex(8)
    views = {path.stem: path for path in folder.glob("*.view")}
    wanted = parse_qs(os.environ.get("QUERY_STRING", "")).get("view", [_START])[0]
    view: _View = pickle.loads(views.get(wanted, views[_START]).read_bytes())
    os.chdir(view.directory)
    model, settings = pickle.loads((folder / view.model_file).read_bytes())
    first = Opened(model, settings, python=view.python)
    widget = Explorer(
        first.fuse(view.settings, silent), lambda run: run, first, _bookmark=bookmark, **view.traits
    )
    lock = threading.Lock()

    def keep(_: object = None) -> None:
        with lock:
            session, channel = widget._session, widget._channel
            model_file = f"{bookmark}-{session.opening}.model" if session.opening else view.model_file
            if not (folder / model_file).exists():
                _store(folder / model_file, (session.fusion.model, session.viewer.opened.settings))
            traits = {name: getattr(channel, name) for name in (*SHARED, "options")}
            _store(
                folder / f"{bookmark}.view",
                _View(model_file, session.fusion.settings, traits, view.directory, view.python),
            )

    widget._channel.observe(keep, ["run", "options", *SHARED])
    keep()
    return widget


def _store(path: Path, value: object) -> None:
    """Whole or not at all, since a reload ends the kernel at any moment."""
    partial = path.with_suffix(".partial")
    partial.write_bytes(pickle.dumps(value))
    partial.replace(path)
