"""Times whole runs of a script on the real compiler, under several flag strings."""

from __future__ import annotations

import os
import re
import statistics
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from explorer.fusion.flags import with_flag
from explorer.fusion.settings import Settings
from explorer.graph.progress import Progress, silent
from explorer.live.process import Stream
from explorer.live.script import DEFAULT_TIMEOUT, EVENT, Script
from explorer.readers.stored.measurements import OWN, Measurement

_NUMBER = r"(\d+\.?\d*(?:[eE][+-]?\d{1,2})?)"
_STEP = re.compile(rf"fusion-explorer step_seconds={_NUMBER}(?![\w.])")
_COMPILED = re.compile(rf"\[PROF\]compile_graph costs {_NUMBER} msec")
_TIMED = re.compile(rf"{EVENT}(compiled|step) {_NUMBER}$")


def at_limit(settings: Settings, limit: int) -> Measurement:
    """What to measure for one limit."""
    # The variable replaces the script's whole string, whose level may be all that switches fusion on.
    flags = with_flag(settings.with_limit(limit).flags.text, "opt_level", settings["opt_level"])
    return Measurement(limit, flags=with_flag(flags, "path", None))  # a flag file would hide the limit


def measure(
    script: Script,
    wanted: Sequence[Measurement],
    *,
    repeat: int = 1,
    timeout: float = DEFAULT_TIMEOUT,
    progress: Progress = silent,
) -> list[Measurement]:
    """Fill in the times. A script that fails or overruns is a result, not an error.

    The settings take turns, so that a machine that slows down or speeds up treats all alike. Each compiles
    once, from an empty kernel cache, which its later runs reuse.
    """
    runs: list[list[Measurement]] = [[] for _ in wanted]
    with tempfile.TemporaryDirectory(prefix="fusion-measure-") as scratch:
        for turn in range(repeat * len(wanted)):
            number = turn % len(wanted)
            if not any(run.failure for run in runs[number]):
                (cache := Path(scratch, str(number))).mkdir(exist_ok=True)
                share = turn / (repeat * len(wanted))
                runs[number].append(_run(script, wanted[number], cache, timeout, progress, share))
    results = list(map(_together, runs))
    if own := next((each for each in results if each.setting == OWN), None):
        return [each if each is own else replace(each, verdict=verdict(each, own)) for each in results]
    return results


def verdict(tried: Measurement, own: Measurement) -> str | None:
    """A difference inside the spread of either is none."""
    if not tried.step_seconds or not own.step_seconds:
        return None
    if tried.step_spread is None or own.step_spread is None:
        return "too few runs to compare"
    if abs(tried.step_seconds - own.step_seconds) <= max(tried.step_spread, own.step_spread):
        return "no difference"
    change = tried.step_seconds / own.step_seconds - 1
    return f"{'slower' if change > 0 else 'faster'}: step {change:+.0%}"


def _together(runs: Sequence[Measurement]) -> Measurement:
    steps = [run.step_seconds for run in runs if run.step_seconds is not None]
    return replace(
        runs[0],
        step_seconds=statistics.median(steps) if steps else None,
        step_spread=max(steps) - min(steps) if len(steps) > 1 else None,
        failure=runs[-1].failure,
        runs=len(runs),
    )


def _run(
    script: Script, wanted: Measurement, cache: Path, timeout: float, progress: Progress, share: float
) -> Measurement:
    output = _Output()
    subject = f"limit {wanted.limit}" if wanted.setting is None else wanted.flags or wanted.setting
    # The log stays off, since it would slow every step. With this variable MindSpore also prints its flags.
    runtime_options = filter(None, [os.environ.get("MS_DEV_RUNTIME_CONF"), "compile_statistics:True"])
    ending = script.run(
        output.read,
        lambda seconds: progress(f"Measuring {subject} ({seconds:.0f} s)", share),
        flags=None if wanted.setting == OWN else wanted.flags,
        variables={
            "MS_DEV_RUNTIME_CONF": ",".join(runtime_options),
            "MS_COMPILER_CACHE_ENABLE": "0",
            "MS_COMPILER_CACHE_PATH": str(cache),
            "PYTHONUNBUFFERED": "1",
        },
        timeout=timeout,
        steps=True,
    )
    step = output.last("printed step") or output.last("step")
    failure = ending.failure
    if (
        failure and step is None
    ):  # it may have ended in mid-compile, and part of a time would pass for the whole
        return replace(wanted, failure=failure)
    return replace(
        wanted,
        compile_seconds=max(output.total("timer"), output.total("compiled")) or None,
        total_seconds=None if failure else ending.outcome.seconds,
        step_seconds=step,
        real_kernels=len({file.name for file in cache.rglob("Fused_*.info")}) or None,  # DVM writes none
        failure=failure,
    )


@dataclass
class _Output:
    """The times that a script has printed: its own, MindSpore's `timer`, which misses `jit`, and ours."""

    seconds: dict[str, list[float]] = field(default_factory=dict)

    def read(self, stream: Stream, line: str) -> None:
        if found := _STEP.search(line):
            self.seconds.setdefault("printed step", []).append(float(found[1]))
        elif stream == "stdout" and (found := _COMPILED.search(line)):
            self.seconds.setdefault("timer", []).append(float(found[1]) / 1000)
        elif found := _TIMED.match(line):
            self.seconds.setdefault(found[1], []).append(float(found[2]))

    def last(self, kind: str) -> float | None:
        return self.seconds[kind][-1] if kind in self.seconds else None

    def total(self, kind: str) -> float:
        return sum(self.seconds.get(kind, ()))
