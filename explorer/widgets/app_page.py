"""The app page: a notebook of one cell, which Voila serves."""

import json
import os
import pickle
import shutil
import sys
from pathlib import Path
from typing import Any

from explorer.fusion.pipeline import fuse
from explorer.fusion.settings import Settings
from explorer.graph import Model

TEMPLATE = _KERNEL = "fusion-explorer"
_START = "start.pickle"
_CELL = "from explorer.widgets.app_page import show\nshow()"


def write_app(folder: Path, model: Model, settings: Settings) -> Path:
    """Fill a private folder with what Voila needs, and return the notebook. JUPYTER_PATH must name it."""
    shutil.copytree(Path(__file__).with_name("app"), folder, dirs_exist_ok=True)
    # Pickled, so that a large input is read once and not again for every browser tab.
    (folder / _START).write_bytes(pickle.dumps((model, settings, Path.cwd())))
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
    from explorer.widgets.explorer import Explorer  # the command that writes the app does without widgets

    model, settings, directory = pickle.loads((Path.cwd().parent / _START).read_bytes())
    os.chdir(directory)
    return Explorer(fuse(model, settings), lambda fusion: fusion, _fills_window=True)
