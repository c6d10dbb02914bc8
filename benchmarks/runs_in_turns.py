"""Times a script under several flag strings, on a machine whose speed changes from second to second.

On a shared host a step's time can double between two runs. So the compiled processes are all kept, and each
in turn is woken for a moment. A script takes part as `timed_networks.py --on-request` does.
"""

import os
import signal
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Hashable, Mapping, Sequence
from contextlib import ExitStack, suppress
from typing import NamedTuple

TURNS = 25
Flags = str | Mapping[str, str]
"""A flag string, or all the environment variables to set."""


class WholeRun(NamedTuple):
    compile_seconds: float
    """The quickest of its compiles, each from an empty kernel cache."""
    total_seconds: float
    """From the start of the process to its first result, likewise."""
    steps: list[float]
    """One for each turn, as if the machine had been at its usual speed throughout."""

    @property
    def step_seconds(self) -> float:
        return statistics.median(self.steps)


class Process:
    """It is compiled at once, and then sleeps between its turns, lest its threads spin."""

    def __init__(self, command: Sequence[str], flags: Flags, timeout: float, stack: ExitStack) -> None:
        scratch, started = stack.enter_context(tempfile.TemporaryDirectory()), time.perf_counter()
        given = {"MS_DEV_GRAPH_KERNEL_FLAGS": flags} if isinstance(flags, str) else flags
        variables = {"MS_COMPILER_CACHE_PATH": scratch, **given}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self._child = stack.enter_context(
            subprocess.Popen(
                command, cwd=scratch, env=os.environ | variables, start_new_session=True, **pipes
            )
        )
        stack.callback(self.end)
        (timer := threading.Timer(timeout, self.end)).start()
        try:
            self.compile_seconds = self._answer()
        finally:
            timer.cancel()
        self.total_seconds = time.perf_counter() - started

    def step(self) -> float | None:
        """Returns None if the process has died."""
        self._send(signal.SIGCONT)
        with suppress(BrokenPipeError):
            os.write(self._child.stdin.fileno(), b"\n")
        return self._answer()

    def end(self) -> None:
        self._send(signal.SIGKILL)

    def _answer(self) -> float | None:
        line = next((line for line in self._child.stdout if line.startswith(b"seconds ")), None)
        self._send(signal.SIGSTOP)
        return line and float(line.split()[1])

    def _send(self, number: int) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self._child.pid, number)


def _levelled(turns: Sequence[Mapping[Hashable, float]]) -> list[dict[Hashable, float]]:
    """A slow spell stretches all steps of a turn alike. Plain medians of two equal runs differed by 20%."""
    levels = [statistics.geometric_mean(turn.values()) for turn in turns]
    usual = statistics.median(levels)
    return [
        {key: step * usual / level for key, step in turn.items()}
        for turn, level in zip(turns, levels, strict=True)
    ]


def in_turns(
    command: Sequence[str],
    flags: Mapping[Hashable, Flags],
    timeout: float,
    compiles: int = 2,
    turns: int = TURNS,
) -> dict[Hashable, WholeRun]:
    """Without those that failed, or gave no result in time."""
    with ExitStack() as stack:
        started = {key: [Process(command, text, timeout, stack)] for key, text in flags.items()}
        built = {key: each for key, each in started.items() if each[0].compile_seconds}
        for key in [*built] * (compiles - 1):
            if (again := Process(command, flags[key], timeout, stack)).compile_seconds:
                built[key].append(again)
        spells = [{key: each[0].step() for key, each in built.items()} for _ in range(turns)]
    spells = _levelled(spells) if built else []
    return {
        key: WholeRun(
            min(process.compile_seconds for process in each),
            min(process.total_seconds for process in each),
            [turn[key] for turn in spells],
        )
        for key, each in built.items()
    }
