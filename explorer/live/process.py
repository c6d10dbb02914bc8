"""Run a user's program under a time limit, read what it prints, and leave none of its processes behind."""

from __future__ import annotations

import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import IO, Literal

from explorer.live import guard
from explorer.readers import limits

Stream = Literal["stdout", "stderr"]
_Lines = queue.Queue[tuple[Stream, str] | None]
"""None marks the end of one stream."""

_TICK_SECONDS = 0.2
_QUEUED_LINES = 1000


@dataclass(frozen=True)
class Outcome:
    ending: Literal["exited", "stopped", "timed out"]
    status: int | None
    """The exit status, if the program ended by itself."""
    seconds: float


def run_process(
    command: Sequence[str],
    on_line: Callable[[Stream, str], bool | None],
    *,
    timeout: float,
    env: Mapping[str, str] | None = None,
    on_tick: Callable[[float], bool | None] | None = None,
) -> Outcome:
    """Run until the program exits, `on_line` or `on_tick` returns True, or the time is up.

    Lines come without their line end. `on_tick` gets the seconds so far, a few times a second.
    However this returns or raises, and even if this process is killed, the program and its descendants end.
    """
    started = time.monotonic()
    with _ends_on_termination(), _guarded(command, env) as (process, lines):
        open_streams, next_tick = 2, 0.0
        while open_streams:
            seconds = time.monotonic() - started
            if seconds >= timeout:
                return Outcome("timed out", None, seconds)
            if on_tick and seconds >= next_tick:
                next_tick = seconds + _TICK_SECONDS
                if on_tick(seconds):
                    return Outcome("stopped", None, seconds)
            with suppress(queue.Empty):
                if (item := lines.get(timeout=_TICK_SECONDS)) is None:
                    open_streams -= 1
                elif on_line(*item):
                    return Outcome("stopped", None, time.monotonic() - started)
        status = process.wait()
        status = guard.SIGNALLED - status if status - guard.SIGNALLED in signal.valid_signals() else status
        return Outcome("exited", status, time.monotonic() - started)


@contextmanager
def _guarded(
    command: Sequence[str], env: Mapping[str, str] | None
) -> Iterator[tuple[subprocess.Popen[bytes], _Lines]]:
    lines: _Lines = queue.Queue(_QUEUED_LINES)
    is_abandoned = threading.Event()

    def pump(stream: Stream, source: IO[bytes]) -> None:
        with source:
            read = iter(partial(source.readline, limits.LINE_CHARACTERS), b"")
            for item in chain(
                ((stream, line.decode(errors="replace").rstrip("\r\n")) for line in read), [None]
            ):
                while not is_abandoned.is_set():
                    with suppress(queue.Full):
                        lines.put(item, timeout=_TICK_SECONDS)
                        break

    pipe = subprocess.PIPE
    guarded = [sys.executable, "-P", guard.__file__, *command]
    process = subprocess.Popen(guarded, stdin=pipe, stdout=pipe, stderr=pipe, env=env, start_new_session=True)
    assert process.stdin
    try:
        for stream, source in (("stdout", process.stdout), ("stderr", process.stderr)):
            threading.Thread(target=pump, args=(stream, source), daemon=True).start()
        yield process, lines
    finally:
        is_abandoned.set()
        with suppress(BrokenPipeError), process.stdin:
            process.stdin.write(b"\n")  # closing is not enough if a fork of this process has the pipe too
        process.wait()


@contextmanager
def _ends_on_termination() -> Iterator[None]:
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
