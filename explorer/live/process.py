"""Run a user's program under a time limit, read what it prints, and leave none of its processes behind."""

from __future__ import annotations

import os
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
from typing import IO, Literal

import psutil

from explorer.graph import ExplorerError
from explorer.readers import limits

Stream = Literal["stdout", "stderr"]
_Lines = queue.Queue[tuple[Stream, str] | None]
"""None marks the end of one stream."""

_TICK_SECONDS = 0.2
_DRAIN_SECONDS = 5.0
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
    on_tick: Callable[[float], None] | None = None,
) -> Outcome:
    """Run until the program exits, `on_line` returns True, or the time is up.

    Lines come without their line end. `on_tick` gets the seconds so far, a few times a second.
    However this returns or raises, Ctrl-C included, the program and its descendants are gone.
    """
    started = time.monotonic()
    with _ends_on_termination(), _Tree.start(command, env) as tree:
        open_streams, next_tick, deadline = 2, started, started + timeout
        status = None
        while (open_streams or status is None) and (now := time.monotonic()) < deadline:
            if now >= next_tick:
                next_tick = now + _TICK_SECONDS
                if on_tick:
                    on_tick(now - started)
                if status is None and (status := tree.poll()) is not None:
                    tree.kill()  # a leftover child would hold the pipes open
                    deadline = now + _DRAIN_SECONDS
            with suppress(queue.Empty):
                if (item := tree.lines.get(timeout=0.02)) is None:
                    open_streams -= 1
                elif on_line(*item):
                    return Outcome("stopped", None, time.monotonic() - started)
                if not open_streams:
                    next_tick = now
        return Outcome("timed out" if status is None else "exited", status, time.monotonic() - started)


class _Tree:
    """A process in a group of its own, and every descendant that was seen."""

    def __init__(self, child: subprocess.Popen[bytes]) -> None:
        self.lines: _Lines = queue.Queue(_QUEUED_LINES)
        self._child = child
        self._descendants: set[psutil.Process] = set()
        self._is_killed = False
        self._is_abandoned = False

    @classmethod
    @contextmanager
    def start(cls, command: Sequence[str], env: Mapping[str, str] | None) -> Iterator[_Tree]:
        pipe, nothing = subprocess.PIPE, subprocess.DEVNULL
        try:
            child = subprocess.Popen(
                command, stdin=nothing, stdout=pipe, stderr=pipe, env=env, start_new_session=True
            )
        except OSError as error:
            raise ExplorerError(f"Cannot run {command[0]}: {error.strerror}.") from None
        tree = cls(child)
        try:
            for stream, source in (("stdout", child.stdout), ("stderr", child.stderr)):
                threading.Thread(target=tree._pump, args=(stream, source), daemon=True).start()
            yield tree
        finally:
            tree._is_abandoned = True
            tree.kill()

    def poll(self) -> int | None:
        """Also notes descendants, since one that leaves the group cannot be found once its parent is gone."""
        if self._child.returncode is None:
            with suppress(psutil.Error):
                self._descendants.update(psutil.Process(self._child.pid).children(recursive=True))
        return self._child.poll()

    def kill(self) -> None:
        if self._is_killed:
            return
        self.poll()
        if sys.platform != "win32":
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._child.pid, signal.SIGKILL)
        self._child.kill()
        for process in self._descendants:
            with suppress(psutil.Error):
                process.kill()
        self._child.wait()
        deadline = time.monotonic() + _DRAIN_SECONDS
        while any(map(_is_alive, self._descendants)) and time.monotonic() < deadline:
            time.sleep(0.01)
        self._is_killed = True

    def _pump(self, stream: Stream, source: IO[bytes]) -> None:
        with source:
            for line in iter(partial(source.readline, limits.LINE_CHARACTERS), b""):
                self._hand_over((stream, line.decode(errors="replace").rstrip("\r\n")))
        self._hand_over(None)

    def _hand_over(self, item: tuple[Stream, str] | None) -> None:
        while not self._is_abandoned:
            with suppress(queue.Full):
                return self.lines.put(item, timeout=_TICK_SECONDS)
        return None


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


@contextmanager
def _ends_on_termination() -> Iterator[None]:
    """Signals that would end this process on the spot raise instead, so that the tree is killed first."""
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
