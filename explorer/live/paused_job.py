"""Keeps jobs alive between short spells of steps, so that several can be timed side by side.

A shared machine changes its speed from second to second, and two whole runs of one job can differ by half.
Jobs that take turns every tenth of a second meet the same changes, and agree within a few percent.
"""

from __future__ import annotations

import queue
import random
import statistics
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from explorer.live.timed_run import Spells, TimedRun

_SPELL_SECONDS, _TICK_SECONDS = 0.1, 0.2
_FEWEST_SPELLS = 8
"""A job that ends after fewer spells would spend nearly all its time on starting again."""
_CONTAINER_MEMORY = (
    ("memory.max", "memory.current"),
    ("memory/memory.limit_in_bytes", "memory/memory.usage_in_bytes"),
)
"""The files with a container's limit and its use, in the two versions of control groups."""

Tick = Callable[[float], None]
"""Gets the seconds of the wait so far, a few times a second. It ends the wait by raising."""


class CannotPauseError(Exception):
    """The job ends too soon, fails later on, or needs too much memory to be timed beside others."""


class PausedJob:
    """Starts `run`, which is `time_job` with all its arguments but `spells` and `on_tick`, in a thread."""

    first: TimedRun
    """The run up to its first pause. `await_first` sets it."""

    def __init__(self, run: Callable[..., TimedRun], *, profiles: bool = False) -> None:
        self.is_paused, self.spells = False, 0
        self._is_closed = False
        self._orders = queue.SimpleQueue[bool]()
        self._results = queue.SimpleQueue[tuple[TimedRun, bool] | BaseException]()
        spells = Spells(_SPELL_SECONDS, self._pause, profiles)
        self._thread = threading.Thread(target=self._run, args=(run, spells), daemon=True)
        self._thread.start()

    def await_first(self, on_tick: Tick) -> TimedRun:
        self.first = self._await(on_tick)
        return self.first

    def spell(self, on_tick: Tick) -> TimedRun:
        """Wakes the job for some steps. If it ends meanwhile, `is_paused` is False afterwards."""
        assert self.is_paused
        self.is_paused, self.spells = False, self.spells + 1
        self._orders.put(True)
        return self._await(on_tick)

    def fits_into_memory(self, copies: int) -> bool:
        """Whether the free memory would hold so many more jobs like this one, with its data loaders."""
        try:
            process = psutil.Process(self.first.process)
            needed = sum(each.memory_full_info().uss for each in (process, *process.children(recursive=True)))
        except psutil.Error:
            return False
        return bool(max(copies, 1) * needed < _free_memory())

    @staticmethod
    def close_all(jobs: Sequence[PausedJob]) -> None:
        for job in jobs:
            job._is_closed, job.is_paused = True, False
            job._orders.put(False)
        for job in jobs:
            job._thread.join()

    def _await(self, on_tick: Tick) -> TimedRun:
        started = time.monotonic()
        while True:
            on_tick(time.monotonic() - started)
            with suppress(queue.Empty):
                result = self._results.get(timeout=_TICK_SECONDS)
                break
        if isinstance(result, BaseException):
            raise result
        run, self.is_paused = result
        return run

    def _run(self, run: Callable[..., TimedRun], spells: Spells) -> None:
        try:
            self._results.put((run(spells=spells, on_tick=lambda _: self._is_closed), False))
        except BaseException as error:
            self._results.put(error)

    def _pause(self, run: TimedRun) -> bool:
        self._results.put((run, True))
        return self._orders.get()


def time_in_turns(
    jobs: Sequence[PausedJob], turns: int, seconds: float, restart: Callable[[int], PausedJob], on_tick: Tick
) -> list[float]:
    """Returns each job's mean step. `restart` gets the place of a job that has ended, and starts it anew.

    A median would hide threads that spin for half the time, since few steps are made meanwhile.
    There are fewer turns if they would take over `seconds`, or three times as long as with short steps.
    """
    jobs, timed = list(jobs), list[dict[int, float]]()
    seconds_left = min(seconds, 3 * turns * len(jobs) * _SPELL_SECONDS)
    while not timed or (len(timed) < turns and seconds_left > 0):
        turn: dict[int, float] = {}
        for place in random.sample(range(len(jobs)), len(jobs)):
            run = jobs[place].spell(on_tick)
            if not jobs[place].is_paused:
                if run.failure or jobs[place].spells < _FEWEST_SPELLS:
                    raise CannotPauseError
                if len(timed) >= _FEWEST_SPELLS:
                    return _means(timed)
                jobs[place] = restart(place)
                run = jobs[place].spell(on_tick)
            if not jobs[place].is_paused:
                raise CannotPauseError
            turn[place] = statistics.fmean(run.steps)
            seconds_left -= run.total_seconds
        timed.append(turn)
    return _means(timed)


def _means(turns: Sequence[dict[int, float]]) -> list[float]:
    """Spells are about equally long, so the harmonic mean is the whole time over the number of steps."""
    return [statistics.harmonic_mean([turn[place] for turn in turns]) for place in sorted(turns[0])]


def _free_memory() -> int:
    """psutil reports the whole machine, of which a container may use only a part."""
    free = [psutil.virtual_memory().available]
    for names in _CONTAINER_MEMORY:
        with suppress(OSError, ValueError):
            limit, used = (int(Path("/sys/fs/cgroup", name).read_text()) for name in names)
            free.append(limit - used)
    return int(min(free))
