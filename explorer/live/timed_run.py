"""One run of a job on its real device, in which its compiles and its steps are timed."""

from __future__ import annotations

import math
import os
import re
import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from explorer.live.failures import Failure
from explorer.live.job import Job
from explorer.live.process import STDOUT, OnTick
from explorer.live.running import DEFAULT_TIMEOUT, Answer, require_time_limit, run_job

_NUMBER = r"(\d+\.?\d*(?:[eE][+-]?\d{1,2})?)"
_PRINTED_STEP = re.compile(rf"fusion-explorer step_seconds={_NUMBER}(?![\w.])")
_PRINTED_COMPILE = re.compile(rf"\[PROF\]compile_graph costs {_NUMBER} msec")
JIT_LEVEL = "jit_level"
"""It counts as overruled where a job asks for O2, since fusion under our flags runs only at O1."""
STEP_SECONDS = 1.0
"""How long a run's warm steps are timed by default."""
_SPELL_PATIENCE, _LEAST_SPELL_TIMEOUT = 10, 30
"""A spell may take this multiple of the one before, or these seconds. Else the job has left its loop."""


class Sampling(NamedTuple):
    """Asks for a seeded run, in which the values of the first steps are recorded."""

    steps: int = 4
    """A timed run has at least four steps. Some faults of an optimizer show only from the third."""
    nudge: float = 0
    """The relative size of a random change to the weights before the first step."""


class Profiled(NamedTuple):
    """What MindSpore's CPU profiler wrote of some steps."""

    folder: Path
    seconds: float
    """How long those steps took, with the time between the launches."""


@dataclass(frozen=True)
class TimedRun:
    steps: tuple[float, ...]
    """The time of each warm step, or the one time that the job printed."""
    compile_seconds: float | None
    total_seconds: float
    """From the start of the job until it was stopped or ended."""
    kernels: int | None
    """The number of kernel files in the cache. DVM writes none."""
    failure: str | None
    values: Path | None = None
    """The record of the first steps' values, for `ValueCheck`. It lies in the run's folder."""
    overruled: frozenset[str] = frozenset()
    """The variables that the job sets itself. Where they are ours too, this run had our values."""
    process: int | None = None
    """The id of the process that makes the steps."""
    profiled: Profiled | None = None

    @property
    def step_seconds(self) -> float | None:
        return statistics.median(self.steps) if self.steps else None


class Spells(NamedTuple):
    """Asks for the job to be kept once its steps are timed, so that more can be timed later."""

    seconds: float
    """How long each further spell of steps lasts."""
    pause: Callable[[TimedRun], bool]
    """Gets each spell, and the job stands still until it returns. True asks for a further spell."""
    profiles: bool = False
    """Whether to profile the first further spell."""


def time_job(
    job: Job,
    folder: Path,
    *,
    flags: str | None,
    variables: Mapping[str, str] = {},
    device: str | None = None,
    seconds: float = STEP_SECONDS,
    values: Sampling | None = None,
    spells: Spells | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    on_tick: OnTick = lambda _: None,
) -> TimedRun:
    """Runs the job until enough steps are timed. Runs that share `folder` share their compiled kernels.

    With `values` and no `seconds`, the job is stopped as soon as the values have been recorded.
    `device`, such as "GPU", takes the place of the job's own. With `spells`, the time limit starts anew after
    each pause. A distributed job is not paused, and neither is one that prints its own step time.
    """
    require_time_limit(timeout)
    (cache := folder / "kernels").mkdir(parents=True, exist_ok=True)
    clock = _Clock(cache, spells, timeout, bool(values and not seconds), overruled=set(job.variables))
    # The log stays off, since it would slow every step. With this option MindSpore also prints its flags.
    runtime_options = filter(None, [os.environ.get("MS_DEV_RUNTIME_CONF"), "compile_statistics:True"])
    ending = run_job(
        job,
        folder,
        on_line=clock.read,
        on_event=clock.answer,
        on_tick=partial(clock.tick, on_tick),
        flags=flags,
        variables={
            "MS_DEV_RUNTIME_CONF": ",".join(runtime_options),
            "MS_COMPILER_CACHE_ENABLE": "0",
            "MS_COMPILER_CACHE_PATH": str(cache),
            "PYTHONUNBUFFERED": "1",
            **({"PYTHONHASHSEED": os.environ.get("PYTHONHASHSEED", "0")} if values else {}),
            **variables,
        },
        timeout=math.inf,
        device=device,
        lowers_o2=flags is not None,
        steps={
            "call": job.step and list(job.step),
            "seconds": seconds,
            "spell": spells and spells.seconds,
            "profile": spells and spells.profiles,
        },
        values=values and {"call": job.step and list(job.step), **values._asdict()},
    )
    return clock.result(ending.failure)


@dataclass
class _Clock:
    cache: Path
    spells: Spells | None
    timeout: float
    wants_only_values: bool
    started: float = field(default_factory=time.monotonic)
    """The start of the job, or of its latest spell."""
    is_distributed: bool = False
    processes: dict[str, int] = field(default_factory=dict)
    profiled: Profiled | None = None
    values: Path | None = None
    overruled: set[str] = field(default_factory=set)
    steps: list[float] = field(default_factory=list)
    printed_steps: list[float] = field(default_factory=list)
    compiles: dict[str, float] = field(default_factory=dict)
    """The sum for each process. The ranks of a job compile side by side, so the slowest counts."""
    printed_compiles: float = 0
    """MindSpore's own timer, which misses `jit` but sees the compiles that our hooks miss."""

    def tick(self, on_tick: OnTick, elapsed: float) -> bool | None:
        if time.monotonic() - self.started >= self.timeout:
            raise TimeoutError
        return on_tick(elapsed)

    def result(self, failure: Failure | None = None) -> TimedRun:
        return TimedRun(
            steps=tuple(self.printed_steps[-1:] or self.steps),
            compile_seconds=max([self.printed_compiles, *self.compiles.values()]) or None,
            total_seconds=time.monotonic() - self.started,
            kernels=len({file.name for file in self.cache.rglob("Fused_*.info")}) or None,
            failure=str(failure) if failure else None,
            values=self.values,
            overruled=frozenset(self.overruled),
            process=next(map(self.processes.get, self.compiles), None),
            profiled=self.profiled,
        )

    def read(self, stream: str, line: str) -> None:
        if found := _PRINTED_STEP.search(line):
            self.printed_steps.append(float(found[1]))
        elif stream == STDOUT and len(self.compiles) < 2 and (found := _PRINTED_COMPILE.search(line)):
            self.printed_compiles += float(found[1]) / 1000

    def answer(self, stream: str, event: str, facts: dict[str, Any]) -> Answer:
        if event == "joined":
            self.processes[stream] = facts["process"]
            self.is_distributed |= bool(facts.get("size"))
        elif event == "compiling":
            self.compiles.setdefault(stream, 0)
            self.overruled.update(facts.get("overruled", ()), [JIT_LEVEL] * facts.get("asks_for_o2", False))
        elif event == "compiled":
            self.compiles[stream] += facts["seconds"]
        elif event == "values":
            self.values = Path(facts["file"])
            return Answer.STOP if self.wants_only_values else Answer.GO_ON
        elif event == "timed" and facts["seconds"] and not self.wants_only_values:
            self.steps = facts["seconds"]
            if profile := facts["profile"]:
                self.profiled = Profiled(Path(profile["folder"]), profile["seconds"])
            return Answer.STOP if facts["is_enough"] and not self._pause() else Answer.GO_ON
        return Answer.GO_ON

    def _pause(self) -> bool:
        """Returns True once a further spell is asked for."""
        if not self.spells or self.is_distributed or len(self.compiles) > 1:
            return False
        if not self.spells.pause(run := self.result()):
            return False
        self.timeout = min(self.timeout, max(_SPELL_PATIENCE * run.total_seconds, _LEAST_SPELL_TIMEOUT))
        self.steps, self.started = [], time.monotonic()
        return True
