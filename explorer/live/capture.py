"""Run a user's script with MindSpore's dump and log switched on, and load what it leaves."""

from __future__ import annotations

import os
import re
import shutil
import sys
import tempfile
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from explorer.fusion.flags import require_flag_string
from explorer.graph import ExplorerError, InputError, Model
from explorer.graph.errors import user_path
from explorer.graph.progress import Progress, silent
from explorer.live.process import Outcome, Stream, run_process
from explorer.readers.capture_record import RECORD_NAME, CaptureRecord
from explorer.readers.debug_log import CLUSTER_START, LATE_PASS_END, MESSAGE, SPLIT_PASS_END
from explorer.readers.dump_series import LAST_BEFORE_THE_SPLITTER, pass_of
from explorer.readers.loading import load
from explorer.readers.text import AnyPath

DEFAULT_TIMEOUT = 600.0

_FLAGS_VARIABLE = "MS_DEV_GRAPH_KERNEL_FLAGS"
_LOG_LEVELS = "{RUNTIME_FRAMEWORK:0,ME:1}"
_CHATTER = re.compile(r"\[(?:DEBUG|INFO)\] (?![^]]*(?:graph_kernel|graph_fusion))")
"""At these levels the runtime logs every launch of every kernel."""
_SPLITS_TWICE = re.compile(r'"enable_dynamic_shape_fusion":true.*"kernel_generator":"AKG_V2"')
_PRINT_VERSION = """
from importlib.metadata import distributions
for name in ("mindspore", "mindspore-gpu", "mindspore-ascend", "mindspore-dev"):
    for found in distributions(name=name):
        print(found.version)
"""


def capture(
    script: AnyPath,
    args: Sequence[str] = (),
    *,
    python: AnyPath | None = None,
    out: AnyPath | None = None,
    flags: str | None = None,
    finish: bool = False,
    timeout: float = DEFAULT_TIMEOUT,
    progress: Progress | None = None,
) -> Model:
    """Run the script in the current directory, up to the first split of a graph that has clusters.

    `python` is an interpreter that has MindSpore. `out` is a new or empty folder to keep for `load`.
    `flags` take the place of the script's own. With `finish` the script runs to its end, and every graph
    that it compiles is loaded. `timeout` is in seconds.
    """
    progress = progress or silent
    command = script_command(script, args, python)
    if flags is not None:
        require_flag_string(flags)
    if not isinstance(timeout, int | float) or not timeout > 0:
        raise ExplorerError(f"The time limit must be a positive number of seconds, not {timeout!r}.")
    with _output_folder(out) as folder:
        environment = os.environ | _switches(folder, flags)
        with (folder / "run.log").open("wb") as log:
            watcher = _Watcher(log, finish)
            outcome = run_process(
                command,
                watcher.read,
                timeout=timeout,
                env=environment,
                on_tick=lambda seconds: progress(f"{watcher.activity} ({seconds:.0f} s)", None),
            )
            if not watcher.graphs or (outcome.status != 0 and not watcher.has_clusters):
                raise script_failure(command, outcome, watcher.last_lines) or _nothing_compiled(command)
            if outcome.status != 0:
                log.truncate(watcher.complete_bytes)
                _drop_unfinished_dumps(folder, watcher.graphs)
        failure = script_failure(command, outcome, watcher.last_lines)
        note = f"Graphs after the first {watcher.graphs} may be missing. {failure}" if failure else None
        model = load(folder, progress=progress)
        version = _mindspore_version(command[0])
        in_force = environment.get(_FLAGS_VARIABLE) if model.flags is None else model.flags
        record = CaptureRecord(Path(script).name, version, model.target, in_force, note)
        record.write(folder)
        return record.applied_to(model)


def script_command(script: AnyPath, args: Sequence[str], python: AnyPath | None) -> list[str]:
    """The command that runs the script, with paths that hold in any working directory."""
    path = user_path(script)
    if not path.is_file():
        raise InputError("there is no such script", script)
    if isinstance(args, str):
        raise ExplorerError(f"Give the script's arguments as a list, such as {args.split()}.")
    executable = shutil.which(user_path(python) if python else sys.executable)
    if executable is None:
        raise ExplorerError(f"There is no Python at {python}. Give the interpreter that has MindSpore.")
    return [str(Path(executable).absolute()), str(path.absolute()), *map(str, args)]


def script_failure(
    command: Sequence[str], outcome: Outcome, last_lines: Sequence[str]
) -> ExplorerError | None:
    """What went wrong, if anything, and what to do. `last_lines` are from the script's stderr."""
    python, name = command[0], Path(command[1]).name
    if outcome.ending == "timed out":
        return ExplorerError(
            f"{name} was stopped at the time limit, {outcome.seconds:.0f} s. Raise --timeout."
        )
    if not outcome.status:
        return None
    if any("No module named 'mindspore'" in line for line in last_lines):
        return ExplorerError(
            f"MindSpore is not installed for {python}. Give --python the interpreter of an environment that "
            "has it, or make one with: pip install mindspore decorator"
        )
    how = (
        f"failed with exit status {outcome.status}"
        if outcome.status > 0
        else f"died of signal {-outcome.status}"
    )
    tail = "".join(f"\n  {line}" for line in last_lines)
    return ExplorerError(
        f"{name} {how}. Check that it runs by itself.{' It ended with:' if tail else ''}{tail}"
    )


class _Watcher:
    """Saves the script's stderr and follows how far the compiler has come."""

    def __init__(self, log: BinaryIO, finish: bool) -> None:
        self.activity = "Starting the script"
        self.graphs = 0
        """How many have been split."""
        self.has_clusters = False
        self.complete_bytes = 0
        """The log's length at the end of the last split."""
        self.last_lines: deque[str] = deque(maxlen=25)
        self._log, self._finish = log, finish
        self._clusters = 0
        self._has_device_line = False
        self._last_pass = SPLIT_PASS_END

    def read(self, stream: Stream, line: str) -> bool:
        """True when the script has run far enough."""
        if stream == "stdout":
            return False
        message = MESSAGE.search(line)
        if message and _CHATTER.match(line, message.start()):
            if self._has_device_line or "device name:" not in line:
                return False
            self._has_device_line = True
        self._log.write(f"{line}\n".encode())
        if line.strip() and (not message or message[0].startswith(("[ERROR", "[CRITICAL"))):
            self.last_lines.append(line[:300])
        elif CLUSTER_START in line:
            self._clusters += 1
            self.activity = f"Splitting cluster {self._clusters}"
        elif "stage0_preprocess" in line:
            self.activity = f"Compiling graph {self.graphs + 1}"
        elif "all flags: " in line:
            self._last_pass = LATE_PASS_END if _SPLITS_TWICE.search(line) else SPLIT_PASS_END
        elif self._last_pass.search(line):
            self.graphs += 1
            self.has_clusters = self._clusters > 0
            self.complete_bytes = self._log.tell()
            self.activity = f"Graph {self.graphs} is split; the script goes on"
            self.last_lines.clear()
        return self.has_clusters and not self._finish


def _switches(folder: Path, flags: str | None) -> dict[str, str]:
    switches = {
        "MS_DEV_SAVE_GRAPHS": "2",
        "MS_DEV_SAVE_GRAPHS_PATH": str(folder / "ir"),
        "MS_DEV_DUMP_IR_PASSES": ",".join(("stage0_preprocess", *LAST_BEFORE_THE_SPLITTER)),
        "MS_DEV_DUMP_IR_FORMAT": "2",  # with names and source lines
        "MS_SUBMODULE_LOG_v": _LOG_LEVELS,
        "GLOG_logtostderr": "1",
        "MS_COMPILER_CACHE_ENABLE": "0",  # a cached graph is not compiled again
        "MS_COMPILER_CACHE_PATH": str(folder),  # where the kernel JSON goes
    }
    return switches if flags is None else switches | {_FLAGS_VARIABLE: flags}


@contextmanager
def _output_folder(out: AnyPath | None) -> Iterator[Path]:
    """A failed capture leaves nothing, so that the same command can be tried again."""
    if out is None:
        with tempfile.TemporaryDirectory(prefix="fusion-capture-") as scratch:
            yield Path(scratch)
        return
    folder = user_path(out).resolve()
    try:
        existed = folder.exists()
        if existed and (not folder.is_dir() or any(folder.iterdir())):
            raise InputError("already exists and is not an empty folder; choose another for --out", out)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "run.log").touch()
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror}", out) from None
    try:
        yield folder
    except BaseException:
        for name in ("ir", "akg_kernel_meta"):
            shutil.rmtree(folder / name, ignore_errors=True)
        for name in ("run.log", "kernel_build_tmp.key", RECORD_NAME):
            (folder / name).unlink(missing_ok=True)
        if not existed and not any(folder.iterdir()):
            folder.rmdir()
        raise


def _drop_unfinished_dumps(folder: Path, graphs: int) -> None:
    """The script was ended at some moment after that many splits, perhaps while it wrote a dump."""
    dumps = [(file, made_by) for file in (folder / "ir").rglob("*.ir") if (made_by := pass_of(file))]
    for file, made_by in sorted(dumps, key=lambda dump: (len(dump[0].name.partition("_")[0]), dump[0].name)):
        if made_by.name == "shape_ops_splitter":
            graphs -= 1
        if graphs < 0 or (graphs == 0 and not made_by.is_splitter_input):
            graphs = -1
            file.unlink()


def _nothing_compiled(command: Sequence[str]) -> ExplorerError:
    return ExplorerError(
        f"{Path(command[1]).name} ran, but compiled nothing with fusion on. It must call a network in graph "
        "mode or under @jit, after set_context(mode=GRAPH_MODE, jit_config={'jit_level': 'O1'}). "
        "On CPU, also set enable_graph_kernel=True, or have --opt_level=2 among the flags."
    )


def _mindspore_version(python: str) -> str | None:
    printed: list[str] = []
    run_process([python, "-c", _PRINT_VERSION], lambda _, line: printed.append(line), timeout=30)
    return next((line for line in printed if re.fullmatch(r"\d+\.\d+\S*", line)), None)
