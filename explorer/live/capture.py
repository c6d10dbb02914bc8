"""Run a user's script with MindSpore's dump and log switched on, and load what it leaves."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from explorer.fusion.flags import require_flag_string
from explorer.fusion.reason import counted
from explorer.graph import ExplorerError, InputError, Model
from explorer.graph.errors import look_up, user_path
from explorer.graph.progress import Progress, silent
from explorer.live.installation import Installation
from explorer.live.script import DEFAULT_TIMEOUT, FLAGS_VARIABLE, Ending, Script, require_time_limit
from explorer.live.stand_ins import DEVICES, needs_stand_ins, stand_in_environment
from explorer.live.watcher import Watcher
from explorer.readers.runs.dump_series import LAST_BEFORE_THE_SPLITTER
from explorer.readers.runs.loading import load
from explorer.readers.stored.capture_record import RECORD_NAME, CaptureRecord
from explorer.readers.text import AnyPath

_KEPT_DUMPS = (
    "validate",  # the front end's last graph, which still has each op's true source line
    "stage0_preprocess",
    *LAST_BEFORE_THE_SPLITTER,
    "graph_kernel_splitter",
    "parallel_fusion",
    "stage6_build_0",  # the last before AKG builds the kernels
    "postprocess_7_",  # add_attr, the last with AKG
    "convert_call_to_prim",
)


class NothingFusedError(ExplorerError):
    """The script ran to its end with fusion off."""


@dataclass(frozen=True)
class Captured:
    model: Model
    builds: bool | None
    """Whether the real back end generated the code of its kernels. None if it was not asked to."""
    failure: str | None
    """How the script ended after the split, if badly."""


def capture(
    script: AnyPath,
    args: Sequence[str] = (),
    *,
    python: AnyPath | None = None,
    out: AnyPath | None = None,
    flags: str | None = None,
    device: str | None = None,
    finish: bool = False,
    all_passes: bool = False,
    timeout: float = DEFAULT_TIMEOUT,
    progress: Progress = silent,
) -> Captured:
    """Run the script in the current directory, through the fusion of its first graph that has clusters.

    `python` is an interpreter that has MindSpore. `out` is a new or empty folder to keep for `load`.
    `flags` and `device` take the place of the script's own. With `finish` the script runs to its end, and
    every graph that it compiles is loaded. `timeout` is in seconds.
    """
    program = Script.of(script, args, python)
    require_time_limit(timeout)
    if flags is not None:
        require_flag_string(flags)
    device = device.lower() if isinstance(device, str) else device
    device_name = None if device is None else look_up("device", device, DEVICES)
    mindspore = Installation.require(python) if device else Installation.find(python)
    stand_ins = {}
    if device and mindspore and needs_stand_ins(device, mindspore):
        progress(f"Preparing stand-ins for {device_name}", None)
        stand_ins = stand_in_environment(device, mindspore)
    with _output_folder(out) as folder:
        with (folder / "run.log").open("wb") as log:
            watcher = Watcher(log, finish=finish, builds_at_once=bool(stand_ins))

            def tick(seconds: float) -> bool:
                progress(f"{watcher.activity} ({seconds:.0f} s)", None)
                return watcher.is_stalled()

            variables = _switches(folder, all_passes) | stand_ins
            ending = program.run(
                watcher.read,
                tick,
                flags=flags,
                variables=variables,
                timeout=timeout,
                device=device_name,
                stand_ins=bool(stand_ins),
            )
            if ending.outcome.status == 0:
                watcher.drop_abandoned_split()
            if not (watcher.graphs or watcher.abandoned) or (ending.failure and not watcher.has_clusters):
                raise _no_graph(program, ending, device_name if stand_ins else None)
            if ending.outcome.status != 0:
                watcher.drop_unfinished(folder / "ir")
        model = load(folder, progress=progress)
        if device and model.target and not model.target.startswith(device):
            raise ExplorerError(
                f"{program.path.name} was compiled for {model.target}, not for {device_name}. It chooses the "
                "device where that cannot be overruled, such as in a process that it starts."
            )
        in_force = os.environ.get(FLAGS_VARIABLE) if flags is None else flags
        record = CaptureRecord(
            script=program.path.name,
            mindspore=mindspore.version if mindspore else None,
            target=model.target,
            flags=in_force if model.flags is None else model.flags,
            note=_note(program, ending, watcher, device_name if stand_ins else None),
            stand_ins=bool(stand_ins),
        )
        record.write(folder)
        is_real_back_end = not stand_ins or model.target == "ascend-dvm"
        builds = watcher.is_compiled if is_real_back_end and (watcher.is_compiled or ending.failure) else None
        return Captured(record.applied_to(model), builds, ending.failure)


def _switches(folder: Path, all_passes: bool) -> dict[str, str]:
    # Up to 2.7.0 the fusion passes log under a module of their own. A name that a release lacks is ignored.
    return {
        "MS_DEV_SAVE_GRAPHS": "2",
        "MS_DEV_SAVE_GRAPHS_PATH": str(folder / "ir"),
        "MS_DEV_DUMP_IR_PASSES": "validate,graph_kernel" if all_passes else ",".join(_KEPT_DUMPS),
        "MS_DEV_DUMP_IR_FORMAT": "2",  # with names and source lines
        "MS_SUBMODULE_LOG_v": "{RUNTIME_FRAMEWORK:0,GRAPH_KERNEL:0,ME:1}",
        "GLOG_logtostderr": "1",
        "MS_COMPILER_CACHE_ENABLE": "0",  # a cached graph is not compiled again
        "MS_COMPILER_CACHE_PATH": str(folder),  # where the kernel JSON goes
    }


def _no_graph(program: Script, ending: Ending, stood_in_for: str | None) -> ExplorerError:
    if stood_in_for and "CPU" in (ending.failure or ""):
        return ExplorerError(
            f"{ending.failure}\nWithout the device, its graphs are compiled for "
            f"{stood_in_for} but all else runs on the CPU: an op that it runs eagerly needs a CPU kernel."
        )
    if ending.failure:
        return ExplorerError(ending.failure)
    return NothingFusedError(
        f"{program.path.name} ran, but compiled nothing with fusion on. It must call a network in graph "
        "mode or under @jit, after set_context(mode=GRAPH_MODE, jit_config={'jit_level': 'O1'}). "
        "On CPU and GPU, also set enable_graph_kernel=True, or give --flags=--opt_level=2."
    )


def _note(program: Script, ending: Ending, watcher: Watcher, stood_in_for: str | None) -> str | None:
    notes = []
    if stood_in_for:
        notes.append(
            f"Compiled for {stood_in_for} on stand-ins for its libraries: the kernels are MindSpore's own, "
            "but nothing was computed."
        )
    if ending.sets_flags:
        notes.append(
            f"{program.path.name} sets {FLAGS_VARIABLE} itself: to use other flags, change them there."
        )
    if watcher.abandoned:
        notes.append(
            f"MindSpore raised an error while splitting {counted(watcher.abandoned, 'graph')}, and the "
            "script went on. The kernels shown there are the explorer's own."
        )
    if ending.failure:
        notes.append(f"Graphs after the first {watcher.graphs} may be missing. {ending.failure}")
    return " ".join(notes) or None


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
        for name in ("ir", "akg_kernel_meta", "kernel_meta"):
            shutil.rmtree(folder / name, ignore_errors=True)
        for name in ("run.log", "kernel_build_tmp.key", RECORD_NAME):
            (folder / name).unlink(missing_ok=True)
        if not existed and not any(folder.iterdir()):
            folder.rmdir()
        raise
