"""Runs a program in the sandbox under a time limit, reads what it prints, and leaves no process behind."""

from __future__ import annotations

import json
import os
import selectors
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from explorer.live import guard
from explorer.live.sandbox import Launch, confine
from explorer.readers import limits

STDOUT, STDERR = "stdout", "stderr"
_STATUS = "status"
_TICK_SECONDS, _POLL_SECONDS = 0.2, 0.02

OnLine = Callable[[str, str], bool | None]
"""Gets the name of a stream and one of its lines, and returns True to stop the program."""
OnTick = Callable[[float], bool | None]
"""Gets the seconds so far, a few times a second, and returns True to stop the program.

If it keeps a time limit of its own, it raises `TimeoutError` when that is reached.
"""


@dataclass(frozen=True)
class Exit:
    how: Literal["exited", "stopped", "timed out"]
    status: int | None
    """The exit status if the program ended by itself. A negative number stands for a signal."""
    seconds: float
    copy_prefix: str = ""
    """What stands in front of the user's paths in the files that the program wrote."""


def run_process(
    launch: Launch,
    on_line: OnLine,
    *,
    timeout: float,
    on_tick: OnTick = lambda _: None,
    pipes: Path | None = None,
    waits_for_others: Callable[[int], bool] = lambda _: False,
    orphaned: tuple[Path, ...] = (),
) -> Exit:
    """Runs the program until it exits, a callback returns True, or the time is up.

    Each named pipe that appears in the folder `pipes` is read as a further stream. After the program has
    exited, its descendants run on for as long as `waits_for_others` returns True for its exit status.
    However this function ends, and even if this process is killed, all of them end too. In that last case
    the folders in `orphaned` are removed.
    """
    started, next_tick, status = time.monotonic(), 0.0, None
    with ends_on_termination(), _guarded(launch, orphaned) as (streams, end_all, prefix):

        def ended(how: Literal["exited", "stopped", "timed out"]) -> Exit:
            return Exit(how, status if how == "exited" else None, time.monotonic() - started, prefix)

        while streams.are_open:
            seconds = time.monotonic() - started
            if seconds >= timeout:
                return ended("timed out")
            if seconds >= next_tick:
                next_tick = seconds + _TICK_SECONDS
                try:
                    if on_tick(seconds):
                        return ended("stopped")
                except TimeoutError:
                    return ended("timed out")
            if pipes:
                streams.add_pipes(pipes)
            for stream, line in streams.read():
                if stream == _STATUS:
                    status = int(line)
                elif on_line(stream, line.replace(prefix, "") if prefix else line):
                    return ended("stopped")
            if status is not None and not waits_for_others(status):
                end_all()
        return ended("exited")


class _Streams:
    """Reads whole lines from several pipes at once."""

    def __init__(self) -> None:
        self._selector = selectors.DefaultSelector()
        self._unfinished: dict[str, bytes] = {}
        self._is_guarded = self.are_open = True

    def add(self, name: str, descriptor: int) -> None:
        self._unfinished[name] = b""
        self._selector.register(descriptor, selectors.EVENT_READ, name)

    def add_pipes(self, folder: Path) -> None:
        for pipe in folder.iterdir():
            if pipe.name not in self._unfinished:
                self.add(pipe.name, os.open(pipe, os.O_RDONLY | os.O_NONBLOCK))

    def read(self) -> Iterator[tuple[str, str]]:
        """The streams count as closed once the guard has ended and nothing is left to read."""
        ready = self._selector.select(_POLL_SECONDS * self._is_guarded)
        self.are_open = self._is_guarded or bool(ready)
        for key, _ in ready:
            chunk = os.read(key.fd, 2**16)
            *lines, rest = (self._unfinished[key.data] + chunk).split(b"\n")
            if rest and (not chunk or len(rest) > limits.LINE_CHARACTERS):
                lines, rest = [*lines, rest], b""
            self._unfinished[key.data] = rest
            if not chunk:
                os.close(self._selector.unregister(key.fd).fd)
                self._is_guarded &= key.data != _STATUS
            yield from ((key.data, line.decode(errors="replace").rstrip("\r")) for line in lines)

    def close(self) -> None:
        for key in self._selector.get_map().values():
            os.close(key.fd)
        self._selector.close()


@contextmanager
def _guarded(
    launch: Launch, orphaned: tuple[Path, ...]
) -> Iterator[tuple[_Streams, Callable[[], None], str]]:
    """Starts the program. Yields its streams, a function that ends it, and the prefix of its paths."""
    with ExitStack() as stack:
        folder = tempfile.TemporaryDirectory(prefix="fusion-scratch-", ignore_cleanup_errors=True)
        scratch = Path(stack.enter_context(folder)).resolve()
        launch = confine(launch, scratch)
        stack.callback((streams := _Streams()).close)
        ends = {}
        for name in (STDOUT, STDERR, _STATUS):
            ours, ends[name] = os.pipe()
            streams.add(name, ours)
        try:
            process = subprocess.Popen(
                [sys.executable, "-P", guard.__file__, str(ends[_STATUS])],
                stdin=subprocess.PIPE,
                stdout=ends[STDOUT],
                stderr=ends[STDERR],
                pass_fds=[ends[_STATUS]],
                start_new_session=True,
            )
        finally:
            for end in ends.values():
                os.close(end)
        orders = process.stdin
        assert orders

        def end_all() -> None:
            if not orders.closed:
                with suppress(BrokenPipeError), orders:
                    orders.write(b"\n")  # closing is not enough if a fork of this process has the pipe too

        stack.callback(process.wait)
        stack.callback(end_all)
        plan = {"command": launch.command, "environment": dict(launch.environment), "folder": launch.folder}
        orders.write(
            json.dumps(plan | {"scratch": scratch, "orphaned": orphaned}, default=str).encode() + b"\n"
        )
        orders.flush()
        yield streams, end_all, launch.copy_prefix


@contextmanager
def ends_on_termination() -> Iterator[None]:
    """Signals that would end this process on the spot raise instead, so that we can tidy up."""
    is_main = threading.current_thread() is threading.main_thread()
    signals = [signal.Signals[name] for name in ("SIGTERM", "SIGHUP") if is_main and hasattr(signal, name)]
    unhandled = [number for number in signals if signal.getsignal(number) == signal.SIG_DFL]
    for number in unhandled:
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        yield
    finally:
        for number in unhandled:
            signal.signal(number, signal.SIG_DFL)
