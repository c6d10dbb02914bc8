"""Times the real compiler at a few limits, to set beside the sweep's counts."""

from __future__ import annotations

import os
import re
import tempfile
from collections import deque
from collections.abc import Iterable, Sequence
from pathlib import Path

from explorer.analysis.sweep import Measurement, Sweep, sweep
from explorer.fusion.flags import with_flag
from explorer.fusion.pipeline import fuse
from explorer.fusion.settings import Settings
from explorer.graph import ExplorerError
from explorer.graph.errors import is_whole
from explorer.graph.progress import Progress, silent
from explorer.live.capture import DEFAULT_TIMEOUT, capture, script_command, script_failure
from explorer.live.process import Stream, run_process
from explorer.readers.text import AnyPath

_NUMBER = r"(\d+\.?\d*(?:[eE][+-]?\d{1,2})?)"
_STEP = re.compile(rf"fusion-explorer step_seconds={_NUMBER}(?![\w.])")
_COMPILED = re.compile(rf"\[PROF\]compile_graph costs {_NUMBER} msec")


def measure(
    script: AnyPath,
    limits: Iterable[int],
    args: Sequence[str] = (),
    *,
    python: AnyPath | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    progress: Progress = silent,
) -> Sweep:
    """Run the script to its end at each limit, and return the sweep of its model with the measurements.

    It is first captured once, for its graph and for the flags that it sets itself. `timeout` is in seconds,
    for each run. The script may print `fusion-explorer step_seconds=NUMBER`; the last such line counts.
    """
    wanted = _checked(limits)
    model = capture(script, args, python=python, timeout=timeout, progress=progress)
    fusion = fuse(model, Settings.for_model(model), progress=progress)
    beyond = wanted[-1] if wanted[-1] > 2 * fusion.settings.limit else None
    swept = sweep(fusion, max_limit=beyond, progress=progress)
    command = script_command(script, args, python)
    return swept.with_measurements(
        measure_limit(command, fusion.settings, limit, timeout=timeout, progress=progress) for limit in wanted
    )


def measure_limit(
    command: Sequence[str],
    settings: Settings,
    limit: int,
    *,
    timeout: float = DEFAULT_TIMEOUT,
    progress: Progress = silent,
) -> Measurement:
    """One run with an empty kernel cache. A script that fails or overruns is a result, not an error."""
    output = _Output()
    with tempfile.TemporaryDirectory(prefix="fusion-measure-") as cache:
        outcome = run_process(
            command,
            output.read,
            timeout=timeout,
            env=os.environ | _switches(settings.with_limit(limit), cache),
            on_tick=lambda seconds: progress(f"Measuring limit {limit} ({seconds:.0f} s)", None),
        )
        kernels = len({file.name for file in Path(cache).rglob("Fused_*.info")}) or None  # DVM writes none
    compile_seconds = sum(output.compiles) if output.compiles else None
    if not (failure := script_failure(command, outcome, output.last_lines)):
        return Measurement(limit, compile_seconds, outcome.seconds, output.step, kernels)
    if output.step is None:  # it may have ended in mid-compile, and part of a time would pass for the whole
        return Measurement(limit, failure=str(failure))
    return Measurement(limit, compile_seconds, None, output.step, kernels, str(failure))


def _checked(limits: Iterable[int]) -> list[int]:
    given = list(limits) if isinstance(limits, Iterable) else []
    if not given or not all(is_whole(limit) and limit >= 1 for limit in given):
        raise ExplorerError("Give the limits to measure as whole numbers from 1 up, such as [20, 50, 200].")
    return sorted(set(map(int, given)))


def _switches(settings: Settings, cache: str) -> dict[str, str]:
    """The log stays off, since it would slow every step. The compile statistics cost one line a step."""
    # The variable replaces the script's whole string, whose level may be all that switches fusion on.
    flags = with_flag(settings.flags.text, "opt_level", settings["opt_level"])
    runtime_options = filter(None, [os.environ.get("MS_DEV_RUNTIME_CONF"), "compile_statistics:True"])
    return {
        "MS_DEV_GRAPH_KERNEL_FLAGS": with_flag(flags, "path", None),  # a flag file would hide the limit
        "MS_DEV_RUNTIME_CONF": ",".join(runtime_options),
        "MS_COMPILER_CACHE_ENABLE": "0",
        "MS_COMPILER_CACHE_PATH": cache,
        "PYTHONUNBUFFERED": "1",
    }


class _Output:
    """What a running script has printed that matters."""

    def __init__(self) -> None:
        self.compiles: list[float] = []
        self.step: float | None = None
        self.last_lines: deque[str] = deque(maxlen=3)

    def read(self, stream: Stream, line: str) -> None:
        if found := _STEP.search(line):
            self.step = float(found[1])
        elif stream == "stdout" and (found := _COMPILED.search(line)):
            self.compiles.append(float(found[1]) / 1000)
        elif stream == "stderr" and line.strip():
            self.last_lines.append(line[:300])
