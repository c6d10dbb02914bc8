"""The one way in which a job is run: in the sandbox, with our hooks in each of its Python processes."""

from __future__ import annotations

import json
import logging
import os
import re
import shlex
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import Any

from explorer.graph import ExplorerError
from explorer.live.failures import Failure, Witness
from explorer.live.installation import INSIDE, Installation
from explorer.live.job import Job
from explorer.live.process import Exit, OnLine, OnTick, run_process
from explorer.live.sandbox import UNPROTECTED, Launch, way_for

DEFAULT_TIMEOUT = 600.0
FLAGS_VARIABLE = "MS_DEV_GRAPH_KERNEL_FLAGS"

_EVENT = re.compile(r"fusion-explorer: (\w+) (\{.*\})$")
_FLAGS_IN_FORCE = re.compile(r'graph_kernel_flags = "(.*?)"(?:, all flags: |$)')
_SECONDS_FOR_THE_BACKGROUND = 30
"""How long a launcher's background processes get to import MindSpore after the launcher has exited."""

_LOAD_HOOKS = """\
import importlib.util, sys
if "fusion_explorer_hooks" not in sys.modules:
    spec = importlib.util.spec_from_file_location("fusion_explorer_hooks", {hooks!r})
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[spec.name])
    sys.modules[spec.name].start({settings!r})
"""
_RUN_THE_USERS_TOO = 'sys.modules["fusion_explorer_hooks"].run_hidden_sitecustomize({folder!r})\n'


class Answer(Enum):
    """What happens to a process that has reported an event."""

    GO_ON = auto()
    HOLD = auto()
    """It waits where it is, while the job's other processes run on."""
    STOP = auto()
    """The whole job ends."""


OnEvent = Callable[[str, str, dict[str, Any]], Answer]
"""Gets the name of the process's stream, the event and its facts. `inside/hooks/` sends them."""


@dataclass(frozen=True)
class Ending:
    exit: Exit
    failure: Failure | None
    path_prefixes: tuple[str, ...]
    """Our scratch folders, which stand in front of the user's file names in what the job wrote."""


@contextmanager
def exchange_folder() -> Iterator[Path]:
    """Makes the folder that `run_job` needs, and removes it afterwards."""
    with tempfile.TemporaryDirectory(prefix="fusion-job-") as folder:
        yield Path(folder).resolve()


def run_job(
    job: Job,
    folder: Path,
    *,
    on_line: OnLine = lambda *_: None,
    on_event: OnEvent = lambda *_: Answer.GO_ON,
    on_tick: OnTick = lambda _: None,
    flags: str | None = None,
    variables: Mapping[str, str] = {},
    timeout: float = DEFAULT_TIMEOUT,
    **settings: object,
) -> Ending:
    """Runs the job until it ends or a callback stops it. The job cannot override `flags` or `variables`.

    `folder` is the only place where the job's writes are real. Several runs may share it, one after another.
    `settings` are for `inside/hooks/`.
    """
    require_time_limit(timeout)
    exchange = Path(tempfile.mkdtemp(prefix="run-", dir=folder))
    # To older releases an empty variable is an unset one.
    pinned = {**variables, **({} if flags is None else {FLAGS_VARIABLE: flags or " "})}
    launch = _prepare(job, folder, exchange, pinned, {"fusion": flags is not None, **settings})
    witness, exited_at = Witness(job), 0.0

    def read(stream: str, line: str) -> bool | None:
        if found := _EVENT.match(line):
            facts = json.loads(found[2])
            witness.note_event(stream, found[1], facts)
            answer = on_event(stream, found[1], facts | {"folder": exchange / "dumps" / stream})
            if answer is Answer.GO_ON:
                _let_go_on(exchange / "answers" / stream)
            return answer is Answer.STOP
        if flags is not None and "graph_kernel_flags = " in line and witness.is_compiling(stream):
            _check_flags(job, flags, line)
        witness.note_line(stream, line)
        return on_line(stream, line)

    def waits_for_others(status: int) -> bool:
        nonlocal exited_at
        exited_at = exited_at or time.monotonic()
        is_early = time.monotonic() - exited_at < _SECONDS_FOR_THE_BACKGROUND
        return witness.is_mindspore_running() or (is_early and not status and not witness.has_seen_work)

    if job.is_users and not job.is_network_only and way_for(launch.folder) != UNPROTECTED:
        _announce_sandbox(job)
    ended = run_process(
        launch,
        read,
        timeout=timeout,
        on_tick=on_tick,
        pipes=exchange / "pipes",
        waits_for_others=waits_for_others,
        orphaned=(folder,),
    )
    prefixes = filter(None, [ended.copy_prefix, f"{exchange}/" if job.files else ""])
    return Ending(ended, witness.failure(ended), tuple(prefixes))


def require_time_limit(timeout: object) -> None:
    if not isinstance(timeout, int | float) or not timeout > 0:
        raise ExplorerError(f"The time limit must be a positive number of seconds, not {timeout!r}.")


def _prepare(
    job: Job, folder: Path, exchange: Path, pinned: Mapping[str, str], settings: dict[str, object]
) -> Launch:
    """Writes the files through which our hooks get into the job's Python processes."""
    for name in ("answers", "bin", "pipes", "ranks", "site"):
        (exchange / name).mkdir()
    for name, content in job.files.items():
        (exchange / name).write_bytes(content)
    environment = {**os.environ, **job.variables, **pinned}
    settings |= {
        "exchange": str(exchange),
        "files": [str(exchange / name) for name in job.files],
        "pinned": {name: pinned[name] for name in pinned.keys() - {"PATH", "LD_LIBRARY_PATH"}},
        "given_flags": environment.get(FLAGS_VARIABLE),
    }
    loader = _LOAD_HOOKS.format(hooks=str(INSIDE / "hooks" / "__init__.py"), settings=settings)
    site = exchange / "site"
    (site / "sitecustomize.py").write_text(loader + _RUN_THE_USERS_TOO.format(folder=str(site)), "utf-8")
    searched = {"PYTHONPATH": [site]}
    if job.chosen_python:
        searched["PATH"] = [exchange / "bin", Path(job.chosen_python).parent]
        for name in ("python", "python3"):
            (exchange / "bin" / name).write_text(f'#!/bin/sh\nexec {shlex.quote(job.chosen_python)} "$@"\n')
            (exchange / "bin" / name).chmod(0o755)
    for name, first in searched.items():
        environment[name] = os.pathsep.join(filter(None, [*map(str, first), environment.get(name)]))
    # A shell script may replace PYTHONPATH. A file among the installed packages gets the hooks in anyway.
    mindspore = None if job.is_one_script else Installation.find(job.python)
    added = (
        {str(mindspore.folder.with_name("fusion_explorer.pth")): f"import sys; exec({loader!a})\n"}
        if mindspore
        else {}
    )
    return Launch(job.command, environment, Path.cwd() if job.is_users else folder, [folder], added)


def _let_go_on(answers: Path) -> None:
    with suppress(OSError), os.fdopen(os.open(answers, os.O_WRONLY | os.O_NONBLOCK), "wb") as pipe:
        pipe.write(b"\n")


def _check_flags(job: Job, asked: str, line: str) -> None:
    if (found := _FLAGS_IN_FORCE.search(line)) and found[1].split() != asked.split():
        raise ExplorerError(
            f'The flags "{asked}" were asked for, but MindSpore compiles with "{found[1]}". '
            f"{job.name} sets {FLAGS_VARIABLE} where that cannot be overruled. Remove that line.",
            code="job-failed",
        )


_announced: list[tuple[str, ...]] = []


def _announce_sandbox(job: Job) -> None:
    """Says it once for a series of runs of one job."""
    if _announced != [job.command]:
        _announced[:] = [job.command]
        logging.getLogger("explorer").warning(
            "Whatever %s writes goes to a scratch folder; your files stay as they are.", job.name
        )
