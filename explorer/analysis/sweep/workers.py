"""Runs splits in other processes.

`multiprocessing` will not do: a fork is unsafe among a Jupyter kernel's threads, and a spawn runs the user's
script again. These workers are plain interpreters that talk pickle, and end when their input closes.
"""

from __future__ import annotations

import gc
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from queue import SimpleQueue
from typing import Any, TypeVar

Job = TypeVar("Job")
Answer = TypeVar("Answer")

_MOST_WORKERS = 4
"""Each holds its own copy of the clusters."""
_PROGRAM = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"


class WorkerError(Exception):
    """The work cannot be done elsewhere. Doing it here either succeeds or shows the real fault."""


def worker_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MOST_WORKERS)


@contextmanager
def workers(work: Callable[[Job], Answer], count: int) -> Iterator[Callable[[Job], Future[Answer]]]:
    """Gives a function that hands in a job. However the block is left, no worker outlives it."""
    idle: SimpleQueue[_Worker] = SimpleQueue()

    def run(job: Job) -> Answer:
        worker = idle.get()
        try:
            answer: Answer = worker.ask(job)
        finally:
            idle.put(worker)
        return answer

    with ExitStack() as stack:
        try:
            setup = pickle.dumps(work)
            started = [stack.enter_context(_Worker(setup)) for _ in range(count)]
        except (pickle.PicklingError, TypeError, AttributeError, OSError) as error:
            raise WorkerError from error
        threads = stack.enter_context(ThreadPoolExecutor(count))
        for worker in started:
            idle.put(worker)
            stack.callback(worker.process.kill)  # first, to free the threads that wait for an answer
        yield lambda job: threads.submit(run, job)


class _Worker:
    def __init__(self, setup: bytes) -> None:
        self._unsent = setup
        self.process = subprocess.Popen(
            [sys.executable, "-c", _PROGRAM, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )

    def ask(self, job: object) -> Any:
        assert self.process.stdin and self.process.stdout
        message, self._unsent = self._unsent + pickle.dumps(job), b""
        try:
            self.process.stdin.write(message)
            self.process.stdin.flush()
            return pickle.load(self.process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            raise WorkerError from error

    def __enter__(self) -> _Worker:
        return self

    def __exit__(self, *raised: object) -> None:
        self.process.kill()
        with suppress(BrokenPipeError), self.process:  # closes the pipes, and waits
            pass


def serve() -> None:
    """A worker's life: read the function, then answer jobs."""
    requests, answers = sys.stdin.buffer, sys.stdout.buffer
    work = pickle.load(requests)
    gc.freeze()  # the clusters stay to the end: spare the collector from walking them again and again
    with suppress(EOFError):
        while True:
            pickle.dump(work(pickle.load(requests)), answers)
            answers.flush()
