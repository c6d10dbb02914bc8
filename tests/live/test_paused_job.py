"""Jobs that take short turns. A function stands in for the job, unless a test is marked for MindSpore."""

import os
from dataclasses import replace
from functools import partial

import psutil
import pytest

from explorer.live import paused_job
from explorer.live.job import CompileCall, Job
from explorer.live.paused_job import CannotPauseError, PausedJob, time_in_turns
from explorer.live.running import exchange_folder
from explorer.live.timed_run import TimedRun, time_job
from explorer.readers.profiles.profile import read_profile
from tests.recordings import DATA, mindspore_python


def ignore(*_):
    return None


@pytest.fixture
def start():
    """Starts a job whose spells have these steps. After the last it ends, with `failure` if one is given."""
    jobs = []

    def started(steps, failure=None):
        def run(spells, on_tick):
            for step in [1, *steps]:
                if not spells.pause(TimedRun((step,), None, 0.1, None, None, process=os.getpid())):
                    break
            return TimedRun((), None, 0.1, None, failure)

        jobs.append(job := PausedJob(run))
        job.await_first(ignore)
        return job

    yield started
    PausedJob.close_all(jobs)


def in_turns(jobs, turns, restart=None, seconds=100):
    return time_in_turns(jobs, turns, seconds, restart, ignore)


def test_the_step_is_the_whole_time_over_the_number_of_steps(start):
    # Two spells of 0.1 s: one with 10 steps, and one with a single step.
    assert in_turns([start([0.01, 0.1]), start([0.02, 0.02])], 2) == pytest.approx([0.2 / 11, 0.02])


def test_a_short_time_gives_fewer_turns_but_each_job_the_same_number(start):
    jobs = [start([1] * 20), start([2] * 20)]
    assert in_turns(jobs, 20, seconds=0.5) == [1, 2]
    assert [job.spells for job in jobs] == [3, 3]


def test_a_job_that_ends_early_in_a_group_is_started_again(start):
    old, other = start([3] * 10), start([1] * 30)
    in_turns([old], 9)
    assert in_turns([other, old], 12, restart=lambda place: start([3] * 30)) == pytest.approx([1, 3])
    assert other.spells == 12


def test_a_job_that_ends_late_in_a_group_ends_the_group(start):
    assert in_turns([start([3] * 9), start([1] * 9 + [100] * 9)], 15) == pytest.approx([3, 1])


@pytest.mark.parametrize(("spells", "failure"), [(3, None), (10, "train.py crashed.")])
def test_a_job_that_is_too_short_or_fails_later_cannot_take_turns(start, spells, failure):
    with pytest.raises(CannotPauseError):
        in_turns([start([1] * spells, failure)], 20)


def test_an_error_of_the_run_reaches_the_one_who_waits():
    def run(spells, on_tick):
        raise ValueError("no such script")

    with pytest.raises(ValueError, match="no such script"):
        PausedJob(run).await_first(ignore)


def test_jobs_are_kept_only_while_the_memory_holds_them(start, monkeypatch):
    monkeypatch.setattr(paused_job, "_free_memory", lambda: 4 * psutil.Process().memory_full_info().uss)
    job = start([1])
    assert (job.fits_into_memory(1), job.fits_into_memory(16)) == (True, False)


@pytest.mark.mindspore
@pytest.mark.parametrize(("script", "step"), [("normalizes_first.py", 2), ("eager_with_jit.py", 1)])
def test_a_real_job_pauses_is_profiled_once_and_ends_when_it_is_closed(script, step):
    job = replace(Job.of(DATA / "jobs" / script, (), mindspore_python()), step=CompileCall("Net", step))
    with exchange_folder() as folder:
        run = partial(time_job, job, folder, flags="--opt_level=0", seconds=0.01, timeout=120)
        paused = PausedJob(run, profiles=True)
        try:
            process = paused.await_first(ignore).process
            first, second = paused.spell(ignore), paused.spell(ignore)
            assert paused.is_paused and len(second.steps) >= 1 and second.profiled == first.profiled
            profile = read_profile(list(first.profiled.folder.glob("cpu_op_detail_info_*.csv")), ignore)
        finally:
            PausedJob.close_all([paused])
    assert profile.seconds > 0 and first.profiled.seconds > 0
    assert not psutil.pid_exists(process)
