"""The MindSpore that a user's interpreter has, and the cache of what we make for it."""

from __future__ import annotations

import json
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from explorer.graph import ExplorerError
from explorer.graph.errors import user_path
from explorer.live.process import run_process
from explorer.readers.text import AnyPath

INSIDE = Path(__file__).with_name("inside")
"""What runs in MindSpore's process. It imports nothing of ours, and suits any Python from 3.7."""

_LOCATE = """
import importlib.util, json, os, runpy
folder = os.path.dirname(importlib.util.find_spec("mindspore").origin)
print("found", json.dumps([folder, runpy.run_path(os.path.join(folder, "version.py"))["__version__"]]))
"""


@dataclass(frozen=True)
class Installation:
    python: str
    folder: Path
    version: str

    @classmethod
    def find(cls, python: AnyPath | None) -> Installation | None:
        """Without importing MindSpore, which takes seconds."""
        executable = interpreter(python)
        printed: list[str] = []
        run_process([executable, "-c", _LOCATE], lambda _, line: printed.append(line), timeout=60)
        for line in printed:
            if line.startswith("found "):
                folder, version = json.loads(line.removeprefix("found "))
                return cls(executable, Path(folder), version)
        return None

    @classmethod
    def require(cls, python: AnyPath | None) -> Installation:
        if found := cls.find(python):
            return found
        raise not_installed(interpreter(python))


def interpreter(python: AnyPath | None) -> str:
    """As a path that holds in any working directory. A virtual environment's link is not followed."""
    executable = shutil.which(user_path(python) if python else sys.executable)
    if executable is None:
        raise ExplorerError(f"There is no Python at {python}. Give the interpreter that has MindSpore.")
    return str(Path(executable).absolute())


def not_installed(python: str) -> ExplorerError:
    return ExplorerError(
        f"MindSpore is not installed for {python}. Give --python the interpreter of an environment that "
        "has it, or make one with: pip install mindspore decorator"
    )


def cache_folder() -> Path:
    """Anything in it can be made again."""
    return platformdirs.user_cache_path("fusion-explorer")
