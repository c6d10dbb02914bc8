"""Times the real compiler at a few limits, and reads such times back from JSON."""

from __future__ import annotations

import json
import os
import re
import tempfile
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from explorer.fusion.flags import with_flag
from explorer.fusion.reason import counted
from explorer.fusion.settings import Settings
from explorer.graph import ExplorerError, InputError, Model
from explorer.graph.errors import is_whole
from explorer.graph.progress import Progress, silent
from explorer.live.capture import DEFAULT_TIMEOUT, capture, script_command, script_failure
from explorer.live.process import Stream, run_process
from explorer.readers.text import AnyPath

_NUMBER = r"(\d+\.?\d*(?:[eE][+-]?\d{1,2})?)"
_STEP = re.compile(rf"fusion-explorer step_seconds={_NUMBER}(?![\w.])")
_COMPILED = re.compile(rf"\[PROF\]compile_graph costs {_NUMBER} msec")


@dataclass(frozen=True)
class Measurement:
    """None stands for what was not measured."""

    limit: int
    compile_seconds: float | None = None
    """By MindSpore's own clock, over all the graphs that the script compiled."""
    total_seconds: float | None = None
    """From the start of the script to its end."""
    step_seconds: float | None = None
    """As the script reported it."""
    real_kernels: int | None = None
    """The kernel files that MindSpore wrote: one for each distinct kernel."""
    failure: str | None = None
    """Why the script did not finish."""

    @property
    def text(self) -> str:
        times = {"compile": self.compile_seconds, "total": self.total_seconds, "step": self.step_seconds}
        known = [f"{name} {seconds_text(seconds)}" for name, seconds in times.items() if seconds is not None]
        known += [counted(self.real_kernels, "real kernel")] if self.real_kernels is not None else []
        return f"Measured at limit {self.limit}: " + ", ".join(filter(None, [*known, self.failure]))


TIMES = ("compile_seconds", "total_seconds", "step_seconds")


def seconds_text(seconds: float | None) -> str | None:
    """Three digits, in the unit that suits."""
    if seconds is None:
        return None
    scale, unit = (1, "s") if seconds >= 1 or not seconds else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"


def read_measurements(content: str | bytes, file: str = "The measurements") -> tuple[Measurement, ...]:
    """The measurements in what `measure --json` printed. `file` is only for messages."""
    try:
        document = json.loads(content.removeprefix("\ufeff") if isinstance(content, str) else content)
    except json.JSONDecodeError as error:
        raise InputError(f"not JSON: {error.msg}", file, error.lineno) from None
    except (ValueError, RecursionError):
        raise InputError("not JSON", file) from None
    entries = document.get("measurements") if isinstance(document, dict) else None
    if not isinstance(entries, list) or not entries:
        raise InputError("no measurements here; `fusion-explorer measure --json` prints them", file)
    for number, entry in enumerate(entries, 1):
        if fault := _fault(entry):
            raise InputError(f"measurement {number} has no valid {fault!r}", file)
    return tuple(Measurement(**{name: entry.get(name) for name in _KINDS}) for entry in entries)


_KINDS: dict[str, tuple[type, ...]] = {
    "limit": (int,),
    **dict.fromkeys(TIMES, (int, float, type(None))),
    "real_kernels": (int, type(None)),
    "failure": (str, type(None)),
}


def _fault(entry: Any) -> str | None:
    """The first key that is missing, of the wrong type or out of range."""
    for name, kinds in _KINDS.items():
        value = entry.get(name) if isinstance(entry, dict) else None
        lowest = 1 if name == "limit" else 0
        if type(value) not in kinds or (isinstance(value, int | float) and not lowest <= value < 2**63):
            return name
    return None


def measure(
    script: AnyPath,
    limits: Iterable[int],
    args: Sequence[str] = (),
    *,
    python: AnyPath | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    progress: Progress = silent,
) -> tuple[Model, list[Measurement]]:
    """Capture the script for its graph and its own flags, then run it to its end at each limit."""
    wanted = _checked(limits)
    model = capture(script, args, python=python, timeout=timeout, progress=progress)
    command, settings = script_command(script, args, python), Settings.for_model(model)
    return model, [measure_limit(command, settings, n, timeout=timeout, progress=progress) for n in wanted]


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
