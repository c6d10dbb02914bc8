"""Takes a job from its capture to a result: plans the candidates, finds earlier runs, and starts the race."""

from __future__ import annotations

import json
import math
import os
import re
from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import NamedTuple

from explorer.analysis.advise import Sizes, Survey
from explorer.analysis.advise.finding import percent
from explorer.analysis.export import check_writable, write_file
from explorer.analysis.search.launch_times import LaunchTimes, StepProfile
from explorer.analysis.search.paste import flags_to_paste, reminders
from explorer.analysis.search.saved_tunings import model_digest, save_tuning, saved_tuning
from explorer.analysis.sweep.slow_kernels import SlowKernels, is_on_akg_for_cpu
from explorer.analysis.tune.candidates import Candidates
from explorer.analysis.tune.clock import JobClock
from explorer.analysis.tune.jobs import Budget
from explorer.analysis.tune.race import Race
from explorer.analysis.tune.result import Tuning, open_tuning
from explorer.fusion.pipeline import Fusion, fuse
from explorer.fusion.settings import Settings
from explorer.graph import ExplorerError, Help, InputError
from explorer.graph.errors import user_path
from explorer.graph.progress import Progress, silent
from explorer.live.akg import cores
from explorer.live.capture import Captured, capture
from explorer.live.failures import JobError
from explorer.live.graphs_met import NothingFusedError
from explorer.live.installation import Installation
from explorer.live.job import Job
from explorer.live.kernel_cache import digest, machine
from explorer.live.process import ends_on_termination
from explorer.live.running import exchange_folder
from explorer.live.stand_ins import DEVICES, needs_stand_ins
from explorer.live.values import dtype_of
from explorer.readers.stored.tunings import FUSION_OFF_SETTING, OWN_SETTING, Candidate, Setting, TuningRecord
from explorer.readers.text import AnyPath

DEFAULT_BUDGET = 600.0
_SEARCH_SHARE = 0.05
"""The share of the budget in which the candidates are searched for."""
_MISSING_DEVICE = re.compile(r"Unsupported device target (Ascend|GPU)")
_TIMING_VARIABLES = ("OMP_", "GOMP_", "KMP_", "MS_", "CUDA_VISIBLE", "ASCEND_RT_VISIBLE")


class _Capture(NamedTuple):
    captured: Captured
    device: str | None
    """The device that was forced on the job, if any."""
    fuses_itself: bool
    """False if the script runs with fusion off, so that the capture had to switch it on."""


@dataclass(frozen=True)
class _Search:
    """Chooses the candidates of a race, by kernel times where the first runs have been profiled."""

    record: TuningRecord
    start: Fusion
    candidates: Candidates
    profiles: Mapping[Setting, StepProfile]

    def choose(self, base: Setting) -> None:
        fused = self.profiles.get(base)
        unfused = self.profiles.get(FUSION_OFF_SETTING if self.record.own_flags else OWN_SETTING)
        times = LaunchTimes(self.start, fused, unfused) if fused and unfused else None
        self.record.candidates, self.record.searched = self.candidates.best(times), self.candidates.searched
        if fused:
            self.record.reach = _reach(
                fuse(replace(self.start.model, profile=fused.profile), self.start.settings)
            )

    def combined(self, flag_strings: Iterable[str]) -> Candidate | None:
        return self.candidates.combined(flag_strings)


def tune(
    job: Job,
    *,
    budget: float = DEFAULT_BUDGET,
    device: str | None = None,
    trials: AnyPath | None = None,
    fresh: bool = False,
    progress: Progress = silent,
) -> Tuning:
    """Tunes the job for at most `budget` seconds. If the user stops it, the result so far is returned.

    The runs are saved in the cache, and also in the file `trials` if one is named. Unless `fresh` is set,
    runs that were saved for the same job are not made again. If the job's device is not here, the result
    is a plan without times, which is written to `trials` or to a new file.
    """
    if isinstance(budget, bool) or not isinstance(budget, int | float) or not 0 < budget < math.inf:
        raise ExplorerError(f"The budget must be a positive number of seconds, not {budget!r}.")
    file = None if trials is None else user_path(trials)
    given = _read_or_reserve(file) if file else None
    remaining = Budget(budget)
    progress = remaining.reporting(progress)
    captured, device, fuses_itself = _capture(job, device and str(device).lower(), remaining, progress)
    model, job = captured.model, replace(job, step=captured.step)
    start = fuse(model, Settings.for_model(model), progress=progress)
    candidates = Candidates(start, _SEARCH_SHARE * budget, progress)
    mindspore = Installation.find(job.python)
    version = mindspore.version if mindspore else start.settings.release.name
    identity = _identity(job, start, version, fuses_itself)
    record = (
        None
        if fresh
        else _continued(given or saved_tuning(model, version), identity, file if given else None)
    )
    if record is None or not record.runs:
        record = TuningRecord(
            job=job.name,
            identity=identity,
            device=start.settings.target.device,  # type: ignore[arg-type]
            own_flags=flags_to_paste(start.settings) if fuses_itself else None,
            candidates=_planned(record, start) or [candidates.own],
            searched=record.searched if record else 0,
            reach=_reach(start),
            notes=reminders(start),
            slow_compile=_slow_compile(start) if fuses_itself else None,
        )

    def save() -> None:
        if record.runs:
            save_tuning(record, model, version)
        if file:
            write_file(file, json.dumps(Tuning(record).to_json()), overwrite=True)

    reused_runs = len(record.runs)
    if device and mindspore and needs_stand_ins(device, mindspore):
        file = file or _unused(Path(job.name).stem)
        _Search(record, start, candidates, {}).choose(OWN_SETTING)
    else:
        record.ending = "stopped"
        with exchange_folder() as folder:
            forced = device and DEVICES[device]
            clock = JobClock(job, record, folder, remaining, progress, dtype=dtype_of(model), device=forced)
            try:
                with ends_on_termination(), closing(clock):
                    Race(record, clock, _Search(record, start, candidates, clock.profiles), save).run()
            except (KeyboardInterrupt, SystemExit):
                if not record.runs:
                    raise
    save()
    return Tuning(record, file, reused_runs)


def _capture(job: Job, device: str | None, budget: Budget, progress: Progress) -> _Capture:
    def captured(flags: str | None) -> Captured:
        timeout = max(budget.seconds_left, 1e-3)
        return capture(job, flags=flags, device=device, timeout=timeout, progress=progress)

    try:
        try:
            return _Capture(captured(None), device, fuses_itself=True)
        except NothingFusedError:
            return _Capture(captured("--opt_level=2"), device, fuses_itself=False)
    except JobError as error:
        if budget.seconds_left <= 0:
            raise ExplorerError(
                f"The budget of {budget.seconds:g} s ran out before {job.name} had compiled its step.",
                help=[Help("Give a larger --budget. It should hold at least fifteen starts of the job.")],
            ) from None
        if device or not (missing := _MISSING_DEVICE.search(str(error))):
            raise
        return _capture(job, missing[1].lower(), budget, progress)


def _read_or_reserve(file: Path) -> TuningRecord | None:
    """Reads the file if it exists, so that one which holds anything else is never overwritten."""
    check_writable(file, overwrite=True)
    return open_tuning(file).record if file.exists() else None


def _continued(record: TuningRecord | None, identity: str, file: Path | None) -> TuningRecord | None:
    """Returns the record if this job can go on from it. A plan is made for another machine, and so fits."""
    if record is None or not record.runs or record.identity == identity:
        return record
    if file:
        raise InputError(
            "its runs were made with another job, other settings or another machine",
            file,
            help=[Help("Name a new file, or add --fresh to replace these runs.")],
        )
    return None


def _planned(plan: TuningRecord | None, start: Fusion) -> list[Candidate]:
    """Returns the candidates of a plan, if they start from the flags that the job has here."""
    fits = plan and (plan.device, plan.candidates[0].flags) == (
        start.settings.target.device,
        flags_to_paste(start.settings),
    )
    return plan.candidates if plan and fits else []


def _identity(job: Job, start: Fusion, version: str, fuses_itself: bool) -> str:
    variables = {
        name: value
        for name, value in {**os.environ, **job.variables}.items()
        if name.startswith(_TIMING_VARIABLES)
    }
    here = [machine(), cores(), version, variables, str(Path.cwd())]
    return digest([job.command, model_digest(start.model), fuses_itself, *here])


def _reach(start: Fusion) -> str:
    shares = Survey(start, Sizes()).shares
    if time := shares.get("time"):
        return f"By its profile, fusion can affect {percent(time.reach)} of the kernels' time in this step."
    parts = " and ".join(f"{percent(share.reach)} of the {measure}" for measure, share in shares.items())
    return f"By count, fusion can affect {parts or 'none'} in this step."


def _slow_compile(start: Fusion) -> str | None:
    return SlowKernels(start, start.splits).warning if is_on_akg_for_cpu(start) else None


def _unused(stem: str) -> Path:
    paths = (Path(f"{stem}-tuning{f'-{number}' * (number > 1)}.json") for number in count(1))
    return next(path for path in paths if not os.path.lexists(path))
