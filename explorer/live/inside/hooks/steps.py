"""Times the job's steps, and tells the explorer once there are enough of them.

Its settings:
    call      the name and occurrence of the compile that makes the step; or null for the costliest graph
    seconds   how long to go on timing once the fewest steps have been seen
    spell     if the job is not stopped then, report its steps again and again after so many seconds; or null
    profile   have MindSpore's CPU profiler record the first of those further spells

A step's time is the time spent in compiled graphs, from one call of the step's graph to the next. So it
includes an optimizer that is compiled apart, and leaves out data loading and logging.
"""

import atexit
import collections
import contextlib
import inspect
import os
import time

from . import channel, compiles
from .wrapping import executors, follow_jit_phase, wrap

GRADIENT = "eager gradient"
_FEWEST, _USUAL, _MOST = 3, 10, 2000
"""Warm steps. The fewest will do once the steps have taken ten times the seconds that were asked for."""
_FEWEST_IN_SPELL = 2
_LARGEST_SINK = 10


class Timer:
    def __init__(self, mindspore, settings):
        self._wait = mindspore._c_expression.PyNativeExecutor_.get_instance().sync
        self._wanted, self._seconds = settings["call"], settings["seconds"]
        self._fewest, self._usual, self._spell = _FEWEST, _USUAL, settings.get("spell")
        self._profiler = _Profiler(mindspore) if settings.get("profile") else None
        self._calls = []
        self._counted, self._spent, self._depth, self._is_reported = -1, 0.0, 0, False
        self._prints_steps = compiles.signs()["prints_steps"]
        self.jit_phase, self.sink_size = None, None

    @contextlib.contextmanager
    def timing(self, phase):
        if self._depth or compiles.state["depth"]:
            yield
            return
        self._wait()
        if self._is_step(phase):
            self._count_step()
        started, self._depth = time.perf_counter(), 1
        try:
            yield
            self._wait()
        finally:
            self._depth = 0
        self._calls.append((phase, time.perf_counter() - started))
        self._spent += self._calls[-1][1] * (self._counted > 0)

    def _is_step(self, phase):
        if compiles.state["compiled_for_eager_gradient"]:
            return phase == GRADIENT
        return self._wanted is not None and compiles.calls.get(phase) == self._wanted

    def _count_step(self):
        self._counted += 1
        warm = self._counted - 1
        needed = 10 * self._seconds if warm < self._usual else self._seconds
        if warm >= self._fewest and (self._spent >= needed or warm >= _MOST) and not self._is_reported:
            self.report(is_enough=not self._prints_steps)
            if self._spell and not self._prints_steps:
                self._begin_spell()

    def _begin_spell(self):
        """The job has stood still, so the step that begins now is a cold one again."""
        self._calls, self._counted, self._spent, self._is_reported = [], 0, 0.0, False
        self._seconds, self._fewest, self._usual = self._spell, _FEWEST_IN_SPELL, 0
        if self._profiler:
            self._profiler.start()

    def report(self, is_enough=False):
        if self._calls and not self._is_reported:
            self._is_reported = True
            profile = self._profiler.stop(sum(each for _, each in self._calls)) if self._profiler else None
            channel.report("timed", seconds=self._step_seconds(), is_enough=is_enough, profile=profile)

    def _step_seconds(self):
        warm_time, seen = collections.Counter(), set()
        for phase, seconds in self._calls:
            warm_time[phase] += seconds * (phase in seen)
            seen.add(phase)
        step = next(filter(self._is_step, +warm_time), None) or warm_time.most_common(1)[0][0]
        if self.sink_size:  # the other graphs belong to the end of an epoch
            return [seconds / self.sink_size for phase, seconds in self._calls if phase == step][1:]
        steps = []
        for phase, seconds in self._calls:
            if phase == step:
                steps.append(0.0)
            if steps:
                steps[-1] += seconds
        # The first step is cold. What follows the last one is no part of it.
        last = [seconds for phase, seconds in self._calls if phase == step][1:][-1:]
        return steps[1:-1] or last


class _Profiler:
    """Records once. It uses the core of `mindspore.Profiler`, whose own start and analysis take seconds."""

    def __init__(self, mindspore):
        self._core, self._profiler = mindspore._c_expression, None
        self._folder = os.path.join(channel.exchange, f"profile-{os.getpid()}")

    def start(self):
        if not os.path.exists(self._folder):
            os.mkdir(self._folder)
            self._profiler = self._core.Profiler.get_instance("CPU")
            self._profiler.init(self._folder)
            self._profiler.step_profiling_enable(True)
            self._profiler.enable_op_time()

    def stop(self, seconds):
        """Returns the folder with the tables, and the `seconds` that the recorded steps took."""
        if not self._profiler:
            return None
        self._profiler.stop()
        self._profiler = None
        return {"folder": self._folder, "seconds": seconds}


def time_them(mindspore, settings):
    core, timer = mindspore._c_expression, Timer(mindspore, settings)

    for executor in executors(mindspore):
        wrap(executor, "__call__", lambda executor, args, phase, *_: timer.timing(phase))
    follow_jit_phase(mindspore, timer)
    wrap(core.PyNativeExecutor_, "grad_jit", lambda *_: timer.timing(timer.jit_phase))
    wrap(core.PyNativeExecutor_, "grad", lambda *_: timer.timing(GRADIENT))
    _sink_in_short_runs(mindspore, timer)
    atexit.register(timer.report)


def _sink_in_short_runs(mindspore, timer):
    """Under the data sink, one call runs `sink_size` steps, by default a whole epoch.

    The same number of steps is run in shorter calls, so that even one epoch has warm calls to time.
    """
    train = mindspore.train.Model._train_dataset_sink_process

    def train_in_short_runs(*args, **kwargs):
        call = inspect.signature(train).bind(*args, **kwargs)
        call.apply_defaults()
        given = call.arguments
        size = given["sink_size"] if given["sink_size"] > 0 else given["train_dataset"].get_dataset_size()
        steps = size * (given["epoch"] - given.get("initial_epoch", 0))
        if mindspore.get_context("mode") == mindspore.GRAPH_MODE:
            timer.sink_size = min(size, _LARGEST_SINK, max(2, steps // (_FEWEST + 2)))
            epochs = steps // timer.sink_size + given.get("initial_epoch", 0)
            given.update(sink_size=timer.sink_size, epoch=epochs)
        return train(*call.args, **call.kwargs)

    mindspore.train.Model._train_dataset_sink_process = train_in_short_runs
