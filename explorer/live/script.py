"""A user's script: how it is started under our settings, and what its output says of how that went."""

from __future__ import annotations

import json
import os
import re
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from explorer.graph import ExplorerError, InputError
from explorer.graph.errors import user_path
from explorer.live.installation import INSIDE, interpreter, not_installed
from explorer.live.process import Outcome, Stream, run_process
from explorer.readers.log.debug_log import MESSAGE
from explorer.readers.text import AnyPath

DEFAULT_TIMEOUT = 600.0
FLAGS_VARIABLE = "MS_DEV_GRAPH_KERNEL_FLAGS"
EVENT = "fusion-explorer: "
"""How the launcher's own lines start."""

_FLAGS_IN_FORCE = re.compile(r'graph_kernel_flags = "(.*?)"(?:, all flags: |$)')
_NOISE = "_check_version.py"
"""Complaints about CANN's Python packages, which fusion does not need."""
_LAST_LINES = 25


@dataclass(frozen=True)
class Ending:
    outcome: Outcome
    failure: str | None
    """What went wrong, and what to do."""
    sets_flags: bool
    """The script assigns the flags' variable, so one set in a shell has no effect on it."""


@dataclass(frozen=True)
class Script:
    python: str
    path: Path
    args: tuple[str, ...]

    @classmethod
    def of(cls, script: AnyPath, args: Sequence[str], python: AnyPath | None) -> Script:
        path = user_path(script)
        if not path.is_file():
            raise InputError("there is no such script", script)
        if isinstance(args, str):
            raise ExplorerError(f"Give the script's arguments as a list, such as {args.split()}.")
        return cls(interpreter(python), path.absolute(), tuple(map(str, args)))

    def run(
        self,
        on_line: Callable[[Stream, str], bool | None],
        on_tick: Callable[[float], bool | None],
        *,
        flags: str | None,
        variables: Mapping[str, str],
        timeout: float,
        **launch: object,
    ) -> Ending:
        """The script cannot override `flags` or `variables`. `launch` is for `inside/launch.py`."""
        require_time_limit(timeout)
        # To older releases an empty variable is an unset one.
        pinned = {**variables, **({} if flags is None else {FLAGS_VARIABLE: flags or " "})}
        last_lines: deque[str] = deque(maxlen=_LAST_LINES)
        raised: list[str] = []
        sets_flags = False

        def read(stream: Stream, line: str) -> bool | None:
            nonlocal sets_flags
            sets_flags |= line == f"{EVENT}sets {FLAGS_VARIABLE}"
            if flags is not None and "graph_kernel_flags = " in line:
                self._check_flags(flags, line)
            if line.startswith(f"{EVENT}raised "):
                raised[:] = json.loads(line.removeprefix(f"{EVENT}raised "))
            elif stream == "stderr" and "Run graph kernel pass" in line:
                last_lines.clear()
            elif stream == "stderr" and _may_explain_a_failure(line):
                last_lines.append(line)
            return on_line(stream, line)

        settings = {"pinned": list(pinned), "fusion": flags is not None, **launch}
        command = [self.python, str(INSIDE / "launch.py"), json.dumps(settings), str(self.path), *self.args]
        outcome = run_process(command, read, timeout=timeout, env=os.environ | pinned, on_tick=on_tick)
        return Ending(outcome, self._failure(outcome, raised or last_lines), sets_flags)

    def _check_flags(self, asked: str, line: str) -> None:
        if (found := _FLAGS_IN_FORCE.search(line)) and found[1].split() != asked.split():
            raise ExplorerError(
                f'The flags "{asked}" were asked for, but MindSpore compiles with "{found[1]}". '
                f"{self.path.name} sets {FLAGS_VARIABLE} where that cannot be overruled, such as in a "
                "process that it starts. Remove that, or give the script that this process runs."
            )

    def _failure(self, outcome: Outcome, last_lines: Sequence[str]) -> str | None:
        name, status = self.path.name, outcome.status
        if outcome.ending == "timed out":
            return f"{name} was stopped at the time limit, {outcome.seconds:.0f} s. Raise --timeout."
        if not status:
            return None
        if any("No module named 'mindspore'" in line for line in last_lines):
            return str(not_installed(self.python))
        how = f"failed with exit status {status}" if status > 0 else f"died of signal {-status}"
        tail = "".join(f"\n  {line[:300]}" for line in last_lines)
        return f"{name} {how}. Check that it runs by itself.{' It ended with:' if tail else ''}{tail}"


def require_time_limit(timeout: object) -> None:
    if not isinstance(timeout, int | float) or not timeout > 0:
        raise ExplorerError(f"The time limit must be a positive number of seconds, not {timeout!r}.")


def _may_explain_a_failure(line: str) -> bool:
    if message := MESSAGE.search(line):
        return message[0].startswith(("[ERROR", "[CRITICAL")) and _NOISE not in line
    return bool(line.strip()) and not line.startswith(EVENT)
