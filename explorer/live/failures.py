"""Works out from a job's output whether it failed, and puts the cause in a few lines."""

from __future__ import annotations

import re
from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import psutil

from explorer.graph import ExplorerError, Frame, Help, Message
from explorer.live.installation import INSIDE, not_installed
from explorer.live.job import Job
from explorer.live.process import STDERR, STDOUT, Exit
from explorer.readers.log.debug_log import MESSAGE

_LAST_LINES, _LONGEST_LINE = 25, 300
_NOISE = "_check_version.py"
"""MindSpore's complaints about CANN's Python packages, which fusion does not need."""
_CRASHED_FRAME = re.compile(r'  File "(.+)", line (\d+) in ')
_NOT_THE_USERS = rf"^<|/lib/python[\d.]+/|^{re.escape(str(INSIDE))}"
_DENIED = ("Permission denied", "Read-only file system")
_DENIED_NOTE = (
    "This system allows no copy-on-write layer, so the job ran in a scratch copy of its folder and could "
    "not write anywhere else. Give it output paths that are relative, or that stand on its command line."
)


@dataclass(frozen=True)
class Failure:
    message: Message

    def __str__(self) -> str:
        message = self.message
        places = [f"{frame.short}: {frame.text}" for frame in message.sources]
        details = [*places, *"\n".join(message.notes).splitlines(), *(each.text for each in message.help)]
        return "\n  ".join([message.headline, *details])

    def error(self, *notes: str) -> ExplorerError:
        error = JobError(self.message.headline)
        error.message = replace(self.message, notes=(*self.message.notes, *notes))
        return error


class JobError(ExplorerError):
    """The user's job failed. Its text keeps the lines of the cause apart."""

    def __str__(self) -> str:
        return str(Failure(self.message))


class Witness:
    """Follows the lines and the events of all the job's processes."""

    def __init__(self, job: Job) -> None:
        self.has_seen_work = False
        """Whether a process has compiled something, or has raised an error after it imported MindSpore."""
        self._job = job
        self._last_lines: dict[str, deque[str]] = defaultdict(lambda: deque(maxlen=_LAST_LINES))
        self._users_of_mindspore: dict[str, int] = {}
        self._crash_sources: dict[str, list[Frame]] = {}
        """The call stack that Python prints when a process crashes, innermost call first."""
        self._compiling: set[str] = set()
        self._raised: dict[str, dict[str, Any]] = {}

    def note_line(self, stream: str, line: str) -> None:
        if (frame := _CRASHED_FRAME.match(line)) and stream in self._crash_sources:
            self._crash_sources[stream].append(Frame(frame[1], int(frame[2])))
        elif line.startswith("Fatal Python error:"):
            self._crash_sources[stream] = []
        elif stream in self._crash_sources:
            return
        elif "Run graph kernel pass" in line:
            self._last_lines[stream].clear()
        elif stream != STDOUT and _may_explain_a_failure(line):
            self._last_lines[stream].append(line[:_LONGEST_LINE])

    def note_event(self, stream: str, event: str, facts: dict[str, Any]) -> None:
        if event == "joined" and "mindspore" in facts:
            self._users_of_mindspore[stream] = facts["process"]
        elif event == "compiling":
            self._compiling.add(stream)
        elif event in ("compiled", "compile_failed"):
            self._compiling.discard(stream)
        elif event == "raised":
            self._raised[stream] = facts
        self.has_seen_work |= event != "joined" and stream in self._users_of_mindspore

    def is_compiling(self, stream: str) -> bool:
        """The job's own standard error carries no events, so any of its lines may be from a compile."""
        return stream in self._compiling or stream in (STDOUT, STDERR)

    def is_mindspore_running(self) -> bool:
        return any(map(psutil.pid_exists, self._users_of_mindspore.values()))

    def failure(self, ended: Exit) -> Failure | None:
        name, status = self._job.name, ended.status
        if ended.how == "timed out":
            headline = f"{name} was stopped at the time limit, {ended.seconds:.0f} s."
            return Failure(Message("error", "job-failed", headline, help=(Help("Raise --timeout."),)))
        # A launcher may hide the error of the process that matters, or add one of its own afterwards.
        raised = [facts for stream, facts in self._raised.items() if stream in self._users_of_mindspore]
        raised += self._raised.values() if status or not self._users_of_mindspore else []
        crashed = [*self._crash_sources, *self._compiling] if ended.how == "exited" else []
        if not (status or raised or crashed):
            return None
        streams = [*crashed, *reversed(self._users_of_mindspore), STDERR]
        lines: Iterable[str] = (
            raised[0]["cause"] if raised else next(filter(None, map(self._last_lines.get, streams)), [])
        )
        cause = "\n".join(line[:_LONGEST_LINE] for line in lines)
        if "No module named 'mindspore'" in cause:
            return Failure(not_installed(self._job.python).message)
        if raised or not status:
            headline = f"{name} failed." if raised else f"{name} crashed inside MindSpore."
        else:
            headline = (
                f"{name} failed with exit status {status}."
                if status > 0
                else f"{name} died of signal {-status}."
            )
        is_denied = ended.copy_prefix and any(sign in cause for sign in _DENIED)
        sources = [Frame(*place) for place in raised[0]["sources"]] if raised else self._users_lines()
        notes = tuple(filter(None, [cause, _DENIED_NOTE if is_denied else ""]))
        return Failure(Message("error", "job-failed", headline, tuple(sources), notes))

    def _users_lines(self) -> list[Frame]:
        frames = (frame for stack in self._crash_sources.values() for frame in stack)
        return [frame for frame in frames if not re.search(_NOT_THE_USERS, frame.file)][:1]


def _may_explain_a_failure(line: str) -> bool:
    if message := MESSAGE.search(line):
        return message[0].startswith(("[ERROR", "[CRITICAL")) and _NOISE not in line
    return bool(line.strip())
