"""`measure`: whole runs of a script, set beside the sweep of its model."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from explorer.analysis.sweep.result import Sweep
from explorer.analysis.sweep.sweeping import sweep
from explorer.fusion.flags import require_flag_string
from explorer.fusion.pipeline import fuse
from explorer.fusion.settings import Settings
from explorer.graph import ExplorerError
from explorer.graph.errors import is_whole
from explorer.graph.progress import Progress, silent
from explorer.live.capture import capture
from explorer.live.graphs_met import NothingFusedError
from explorer.live.job import Command, Job
from explorer.live.measure import at_limit, measure
from explorer.live.running import DEFAULT_TIMEOUT
from explorer.readers.stored.measurements import FUSION_OFF, OWN, TRIED, Measurement
from explorer.readers.text import AnyPath

REPEAT = 3
"""Runs of each setting when flags are tried."""


def measure_script(
    script: Command | Job,
    args: Sequence[str] = (),
    *,
    limits: Iterable[int] = (),
    tries: Sequence[str] = (),
    repeat: int | None = None,
    python: AnyPath | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    progress: Progress = silent,
) -> Sweep:
    """The script is first captured once, for its graph and for the flags that it sets itself."""
    from explorer.live.values import dtype_of  # NumPy is slow to import

    numbers, tries = _checked(limits, tries, repeat)
    job = Job.of(script, args, python)
    own: str | None = None
    try:
        captured = capture(job, timeout=timeout, progress=progress)
        own = captured.model.flags or ""
    except NothingFusedError:  # the flags to try may be what switches fusion on
        if not tries:
            raise
        captured = capture(job, flags="", timeout=timeout, progress=progress)
    model = captured.model
    settings = Settings.for_model(model)
    wanted = [at_limit(settings, limit) for limit in numbers]
    if tries:
        others = [(FUSION_OFF, "--opt_level=0")] * (own is not None) + [(TRIED, flags) for flags in tries]
        wanted += [
            Measurement(max(settings.with_flags(flags or "").limit, 1), flags=flags, setting=setting)
            for setting, flags in [(OWN, own), *others]
        ]
    fusion = fuse(model, settings, progress=progress)
    beyond = numbers[-1] if numbers and numbers[-1] > 2 * settings.limit else None
    swept = sweep(fusion, max_limit=beyond, progress=progress)
    repeat = repeat or (REPEAT if tries else 1)
    times = measure(
        replace(job, step=captured.step),
        wanted,
        dtype=dtype_of(model),
        repeat=repeat,
        timeout=timeout,
        progress=progress,
    )
    return swept.with_measurements(times)


def _checked(limits: Iterable[int], tries: Sequence[str], repeat: int | None) -> tuple[list[int], list[str]]:
    numbers = list(limits) if isinstance(limits, Iterable) else [0]
    if not all(is_whole(limit) and limit >= 1 for limit in numbers):
        raise ExplorerError("Give the limits to measure as whole numbers from 1 up, such as [20, 50, 200].")
    tries = [tries] if isinstance(tries, str) else list(tries)
    for flags in tries:
        require_flag_string(flags)
    if not numbers and not tries:
        raise ExplorerError(
            'Say what to measure: some limits (--limits 20,50,200), or flags (--try "FLAGS").'
        )
    if repeat is not None and (not is_whole(repeat) or repeat < 1):
        raise ExplorerError(f"The number of runs must be a whole number from 1 up, not {repeat!r}.")
    return sorted(set(map(int, numbers))), list(dict.fromkeys(tries))
