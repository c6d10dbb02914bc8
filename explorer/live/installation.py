"""The MindSpore that a user's interpreter has, and the cache of what we make for it."""

from __future__ import annotations

import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from explorer.graph import ExplorerError
from explorer.graph.errors import user_path
from explorer.readers.text import AnyPath

INSIDE = Path(__file__).with_name("inside")
"""What runs in MindSpore's process. It imports nothing of ours, and suits any Python from 3.7."""

_LOCATE = 'import importlib.util; print("found", importlib.util.find_spec("mindspore").origin)'


@dataclass(frozen=True)
class Installation:
    python: str
    folder: Path
    version: str

    @classmethod
    def find(cls, python: AnyPath | None) -> Installation | None:
        """Locates the interpreter's MindSpore without importing it, which would take seconds."""
        executable = interpreter(python)
        # In the user's folder, a file such as json.py would be imported in place of the library's.
        located = subprocess.run(
            [executable, "-B", "-c", _LOCATE],
            cwd=INSIDE,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
        for line in located.stdout.splitlines():
            if line.startswith("found /"):
                return cls.at(executable, Path(line.removeprefix("found ")).parent)
        return None

    @classmethod
    def at(cls, python: str, folder: Path) -> Installation:
        version = re.search(r"""__version__ = ['"](.+)['"]""", (folder / "version.py").read_text("utf-8"))
        return cls(python, folder, version[1] if version else "unknown")

    @classmethod
    def require(cls, python: AnyPath | None) -> Installation:
        if found := cls.find(python):
            return found
        raise not_installed(interpreter(python))


def interpreter(python: AnyPath | None) -> str:
    """Returns the interpreter's absolute path. A virtual environment's link is not followed."""
    executable = shutil.which(user_path(python) if python else sys.executable)
    if executable is None:
        raise ExplorerError(f"There is no Python at {python}. Give the interpreter that has MindSpore.")
    return str(Path(executable).absolute())


def not_installed(python: str) -> ExplorerError:
    return ExplorerError(
        f"MindSpore is not installed for {python}. Give --python the interpreter of an environment that "
        "has it, or make one with: pip install mindspore decorator",
        code="job-failed",
    )


def cache_folder() -> Path:
    """Returns the folder for files that the explorer can make again at any time."""
    return platformdirs.user_cache_path("fusion-explorer")
