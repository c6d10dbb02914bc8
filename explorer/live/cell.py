"""Makes a job of a live Cell or function, so that it is compiled outside the user's process."""

from __future__ import annotations

import hashlib
import json
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from explorer.graph import ExplorerError
from explorer.live.installation import INSIDE, interpreter
from explorer.live.job import Command, Job
from explorer.readers.text import AnyPath

Target = Command | Job | Callable[..., Any]
"""Whatever can be captured: a script, a command, or a live Cell or function."""

_CONTEXT = ("mode", "device_target", "graph_kernel_flags", "max_call_depth", "jit_syntax_level")
"""The parts of the user's context that shape the graph."""


def job_of(target: Target, args: Sequence[Any] = (), python: AnyPath | None = None) -> Job:
    """`args` are the inputs of a Cell or function, or else the arguments of a script."""
    if not callable(target):
        return Job.of(target, args, python)
    if not (mindspore := sys.modules.get("mindspore")):
        raise ExplorerError(f"{target!r} is no MindSpore Cell or function: MindSpore has not been imported.")
    if isinstance(target, type):
        raise ExplorerError(
            f"Give an instance of {target.__name__}, such as {target.__name__}(), not the class."
        )
    from explorer.live.cell_pickle import pickled  # dill is slow to import

    settings = {
        "context": {key: mindspore.get_context(key) for key in _CONTEXT},
        "seed": mindspore.get_seed(),
        "path": [str(Path(folder).absolute()) for folder in sys.path],
    }
    files = {"settings.json": json.dumps(settings).encode(), **pickled(mindspore, target, tuple(args))}
    name = getattr(target, "__name__", None) or type(target).__name__
    return Job(name, (interpreter(python), str(INSIDE / "run_cell.py")), files=files, is_network_only=True)


def arguments(target: Target, positional: Sequence[Any], args: Sequence[str]) -> Sequence[Any]:
    """Reads both forms of a call in the API: `f(cell, x, y)` and `f(script, ["--size", "3"])`."""
    if callable(target) or not positional:
        return positional or args
    if len(positional) > 1:
        raise ExplorerError(f"Give the script's arguments as one list, such as {list(positional)}.")
    return positional[0]  # type: ignore[no-any-return]


def fingerprint(job: Job) -> str:
    """Returns a text that changes with the Cell, its inputs, the environment and the user's modules."""
    digest = hashlib.sha256(repr((job.command, sorted(os.environ.items()))).encode())
    for content in job.files.values():
        digest.update(content)
    for module in list(sys.modules.values()):
        file = getattr(module, "__dict__", {}).get("__file__")
        if (
            file
            and not file.startswith((sys.prefix, sys.base_prefix, str(INSIDE.parents[1])))
            and Path(file).exists()
        ):
            digest.update(repr((file, Path(file).stat().st_mtime_ns)).encode())
    return digest.hexdigest()
