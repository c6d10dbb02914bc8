"""`fx.bisect`."""

from collections.abc import Sequence
from typing import Any

from explorer.analysis import bisect as bisecting
from explorer.graph.errors import require_writable_folder
from explorer.live.cell import Target, arguments, job_of
from explorer.live.job import Command
from explorer.live.running import DEFAULT_TIMEOUT
from explorer.readers.text import AnyPath
from explorer.widgets.progress_bar import progress_bar


def bisect(
    script: Target,
    *inputs: Any,
    args: Sequence[str] = (),
    flags: str | None = None,
    check: Command | None = None,
    steps: int = bisecting.STEPS,
    out: AnyPath | None = None,
    python: AnyPath | None = None,
    timeout: float = DEFAULT_TIMEOUT,
) -> bisecting.Bisection:
    """Finds the fused kernel that changes a job's values, and the flags that restore them.

    Give a live Cell or function and then its inputs, or a script or command and a list of its arguments.
    The first `steps` are run with fusion off and on. With `check`, that command is run instead, and its exit
    status is the verdict. The result's `.script` is the source of a reproducer, which is saved if `out`
    names a folder. `timeout` is in seconds, for each run.
    """
    job = job_of(script, arguments(script, inputs, args), python)
    if out is not None:
        require_writable_folder(out)
    with progress_bar() as progress:
        found = bisecting.bisect(
            job, flags=flags, check=check, steps=steps, timeout=timeout, progress=progress
        )
    return found if out is None else found.saved(out)
