"""Keeps whatever we start from creating, changing or removing the user's files.

The first of these ways that works on this machine is used:

- `overlay`: the command sees all files as usual, and its changes go to a copy-on-write layer.
- `landlock`: the command works in a scratch copy of its folder, and the kernel denies writes elsewhere.
  This needs no namespace, so it works in containers.
- `read-only`: the same scratch copy, with every other mount made read-only.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from explorer.graph import ExplorerError, Help
from explorer.graph.errors import unknown_name
from explorer.live.sandbox.working_copy import WorkingCopy

WAY_VARIABLE = "FUSION_EXPLORER_SANDBOX"
WAYS = ("overlay", "landlock", "read-only")
UNPROTECTED = "none"

_SCRATCH_VARIABLES = (
    "TMPDIR",
    "ASCEND_CACHE_PATH",
    "ASCEND_PROCESS_LOG_PATH",
    "ASCEND_WORK_PATH",
    "CUDA_CACHE_PATH",
    "MPLCONFIGDIR",
)
"""Where writes are denied, these send the devices' toolkits and other libraries to the scratch folder."""


@dataclass(frozen=True)
class Launch:
    """A command with everything that is needed to start it."""

    command: Sequence[str]
    environment: Mapping[str, str]
    folder: Path
    """The working folder."""
    writable: Sequence[Path] = ()
    """Folders of ours in which the command's writes are real."""
    added: Mapping[str, str] = field(default_factory=dict)
    """Text files, by path, that only the command sees. Only an overlay can provide them."""
    copy_prefix: str = ""
    """If the command works in a scratch copy: what it sees in front of each of the user's paths."""


def confine(launch: Launch, scratch: Path) -> Launch:
    """Returns a launch that runs the same command in the sandbox. `scratch` is an empty folder."""
    return _confine(way_for(launch.folder), launch, scratch)


def way_for(folder: Path) -> str:
    """Returns the way in which a command that works in this folder is confined."""
    asked = os.environ.get(WAY_VARIABLE)
    if asked and asked not in (*WAYS, UNPROTECTED):
        raise unknown_name(f"value of {WAY_VARIABLE}", asked, (*WAYS, UNPROTECTED))
    if sys.platform != "linux":
        raise ExplorerError(
            "MindSpore fuses graph kernels only on Linux, and only there can a job be kept from your files.",
            code="no-sandbox",
            help=[Help("Capture the job on Linux, in WSL2 or in a container, and open the result here.")],
        )
    if asked == UNPROTECTED:
        return asked
    obstacles = []
    for way in [asked] if asked else WAYS:
        if not (obstacle := _obstacle(way, folder)):
            return way
        obstacles.append(f"{way}: {obstacle}")
    raise ExplorerError(
        "Nothing was run, because this system offers no way to keep a job from changing your files.",
        code="no-sandbox",
        notes=obstacles,
        help=[
            Help("Allow user namespaces, or use Linux 5.13 or later, which has Landlock."),
            Help("In a copy of the project that you can afford to lose, set:", f"{WAY_VARIABLE}=none"),
        ],
    )


@cache
def _obstacle(way: str, folder: Path) -> str | None:
    """Tries the way on a command that changes a file of ours, and returns why it does not work."""
    if way != "overlay" and folder.is_relative_to("/dev/shm"):
        return "it must leave /dev/shm writable for data loaders, and the job's folder lies there"
    with tempfile.TemporaryDirectory(prefix="fusion-probe-") as name:
        (scratch := Path(name).resolve() / "scratch").mkdir()
        (canary := scratch.with_name("canary")).touch()
        probe = Launch(["/bin/sh", "-c", 'echo changed >> "$0"; exit 0', str(canary)], {}, folder)
        if way == "overlay":
            probe = _confine(way, probe, scratch)
        else:  # these ways do not depend on the folder, so it need not be copied
            probe = replace(probe, command=[*_launcher(way, probe, scratch), *probe.command])
        done = subprocess.run(probe.command, cwd=folder, capture_output=True, text=True, errors="replace")
        if done.returncode:
            return done.stderr.strip().rpartition("\n")[2] or f"it ended with status {done.returncode}"
        return "a write went through" if canary.stat().st_size else None


def _confine(way: str, launch: Launch, scratch: Path) -> Launch:
    if way == UNPROTECTED:
        return launch
    launcher = _launcher(way, launch, scratch)
    if way != "overlay":
        launch = _in_working_copy(launch, scratch)
    return replace(launch, command=[*launcher, *launch.command])


def _launcher(way: str, launch: Launch, scratch: Path) -> list[str]:
    writable = [str(folder.resolve()) for folder in launch.writable]
    if way == "landlock":
        program, plan = "landlock.py", json.dumps([str(scratch), *writable])
    else:
        named = (path if path.is_dir() else path.parent for path in _named_paths(launch).values())
        facts = {
            "scratch": str(scratch),
            "writable": writable,
            "layered": way == "overlay",
            "working": list(map(str, [launch.folder, *named])),
            "added": dict(launch.added),
        }
        program, plan = "mounts.py", json.dumps(facts)
    return [sys.executable, "-I", "-S", str(Path(__file__).with_name(program)), plan]


def _named_paths(launch: Launch) -> dict[str, Path]:
    """Finds the user's paths among the command's words, also after `--option=`."""
    ours = (Path(__file__).parents[2], *launch.writable)
    paths = {}
    for number, word in enumerate(launch.command):
        text = word.partition("=")[2] if word.startswith("-") else word
        path = Path(os.path.normpath(launch.folder / text))
        is_program = number == 0 and path.suffix not in (".sh", ".py")
        if "/" in text and os.path.lexists(path.parent) and not is_program:
            path = path.parent.resolve() / path.name
            if not any(map(path.is_relative_to, (*ours, Path("/dev"), Path("/proc")))):
                paths[text] = path
    return paths


def _in_working_copy(launch: Launch, scratch: Path) -> Launch:
    """Moves the working folder, and the paths that the command names, into a scratch copy."""
    copy, named = WorkingCopy(scratch / "copy"), _named_paths(launch)
    folders = [path if path.is_dir() else path.parent for path in named.values()]
    copy.copy([launch.folder, *folders])

    def moved(word: str) -> str:
        text = word.partition("=")[2] if word.startswith("-") else word
        is_moved = text in named and text.startswith("/")
        return word.removesuffix(text) + str(copy.path_of(named[text])) if is_moved else word

    (temporary := scratch / "tmp").mkdir()
    folder = copy.path_of(launch.folder)
    variables = dict.fromkeys(_SCRATCH_VARIABLES, str(temporary)) | {"PWD": str(folder)}
    return replace(
        launch,
        command=list(map(moved, launch.command)),
        environment={**launch.environment, **variables},
        folder=folder,
        copy_prefix=str(copy.root),
    )
