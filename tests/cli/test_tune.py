"""`tune` from the command to the result. The capture is a recording, and a stand-in makes the timed runs."""

import json
import os
import uuid
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

import explorer as fx
from explorer.analysis.tune import jobs, tuner
from explorer.analysis.tune.candidates import Candidates
from explorer.cli import main
from explorer.graph.progress import silent
from explorer.live.capture import Captured
from explorer.live.graphs_met import NothingFusedError
from explorer.live.installation import Installation
from explorer.live.job import Job
from explorer.live.timed_run import TimedRun
from explorer.widgets.views.context import Opened
from explorer.widgets.views.viewer import Viewer
from tests.analysis.tuning import chain, run_of, stand_in_script

GOOD, DEFAULT = "--enable_expand_ops=Sigmoid --opt_level=2", "--opt_level=2"


def gated(target="cpu"):
    g = fx.GraphBuilder("gated")
    x = g.input("x", (64, 64))
    value = g.op("Exp", g.op("Neg", g.op("Sigmoid", g.op("Mul", g.op("Sqrt", x), x))))
    return replace(g.build(value, cluster=False), target=target, release="2.10")


class FakeJob:
    """Its step takes 2 ms, and 1 ms with Sigmoid expanded. `outputs` changes what some flags compute."""

    def __init__(self, monkeypatch, folder):
        self.runs, self.outputs, self.hangs, self.stop_at, self.fuses = [], {}, None, None, True
        self.sets, self.fastest = frozenset(), GOOD
        self.pauses, self.needs_port, self.paused, self.most_paused = False, False, [], 0
        self.script = folder / "train.py"
        self.script.touch()
        monkeypatch.chdir(folder)
        monkeypatch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
        monkeypatch.setattr(Installation, "find", lambda python: Installation("python", folder, "2.10.0"))
        monkeypatch.setattr(tuner, "capture", self._capture)
        monkeypatch.setattr(jobs, "time_job", self._time)

    def _capture(self, job, *, flags, device, **_):
        if flags is None and not self.fuses:
            raise NothingFusedError("train.py compiles Net with graph kernel fusion off.")
        return Captured(gated(device or "cpu"), None, None)

    def _time(self, job, folder, *, spells, **options):
        if self.needs_port and self.paused:
            return TimedRun((), None, 1, None, "OSError: Address already in use")
        run = replace(self._first_steps(folder, **options), process=os.getpid())
        self.paused.append(run)
        self.most_paused = max(self.most_paused, len(self.paused))
        while self.pauses and not run.failure and spells.pause(replace(run, total_seconds=0.1)):
            continue
        self.paused.remove(run)
        return run

    def _first_steps(self, folder, *, flags, timeout, **_):
        if len(self.runs) == self.stop_at:
            raise KeyboardInterrupt
        flags = flags or (DEFAULT if self.fuses else "--opt_level=0")
        (cache := folder / "kernels").mkdir(exist_ok=True)
        self.runs.append((flags, timeout, {file.name for file in cache.iterdir()}))
        if flags != "--opt_level=0":
            (cache / f"Fused_{flags}").touch()
        if flags == self.hangs:
            return TimedRun((), None, timeout, None, "train.py was stopped at the time limit.")
        entries = json.dumps([["output", "Net", 0, 1, "float32", 0]])
        np.savez(values := folder / f"{uuid.uuid4()}.npz", [self.outputs.get(flags, 1.0)], entries=entries)
        return TimedRun(
            (1e-3 if flags == self.fastest else 2e-3,),
            5 if flags == GOOD else 3,
            6,
            1,
            None,
            values,
            self.sets,
        )

    def tune(self, *options, status=0):
        result = CliRunner().invoke(main, ["tune", "--json", *options, str(self.script)])
        assert result.exit_code == status, result.output
        return json.loads(result.stdout) if result.stdout else result.stderr


@pytest.fixture
def job(monkeypatch, tmp_path):
    return FakeJob(monkeypatch, tmp_path)


def test_the_answer_has_the_flags_the_speedup_and_when_it_pays(job):
    found = job.tune()
    assert (found["flags"], found["environment"]) == (GOOD, {})
    assert found["speedup"] == {"median": 2, "low": 2, "high": 2}
    assert (found["extra_compile_seconds"], found["steps_to_pay"]) == (2, 2000)
    assert all(trial["values_agree"] and not trial["failure"] for trial in found["trials"])


@pytest.fixture
def long_job(job, monkeypatch):
    job.pauses = True
    monkeypatch.setattr("explorer.live.paused_job._free_memory", lambda: 2**50)
    return job


def test_a_long_job_is_started_once_for_each_setting_and_anew_for_the_confirmation(long_job):
    found = long_job.tune()
    assert (found["flags"], found["speedup"]["low"], found["extra_compile_seconds"]) == (GOOD, 2, 2)
    runs = found["record"]["runs"]
    assert all(run["group"] is not None for run in runs if run["stage"] != "first run")
    # Fusion off is started twice, as it makes way for the script's own setting.
    assert len(long_job.runs) == len(found["trials"]) + 1 + 8
    assert long_job.most_paused >= 8 and not long_job.paused


def test_a_job_that_cannot_run_twice_at_once_is_tuned_in_whole_runs_and_no_setting_is_blamed(long_job):
    long_job.needs_port = True
    found = long_job.tune()
    assert found["flags"] == GOOD
    assert not any(run["failure"] or run["group"] for run in found["record"]["runs"])


def test_a_job_that_fills_the_memory_is_never_kept(long_job, monkeypatch):
    monkeypatch.setattr("explorer.live.paused_job._free_memory", lambda: 0)
    assert (long_job.tune()["flags"], long_job.most_paused) == (GOOD, 1)


def test_ctrl_c_ends_every_paused_job(long_job):
    long_job.stop_at = 6
    assert long_job.tune(status=130)["ending"] == "stopped"
    assert long_job.most_paused > 1 and not long_job.paused


def test_a_job_that_sets_the_flags_itself_is_told_to_change_them_there(job):
    job.sets = frozenset({"MS_DEV_GRAPH_KERNEL_FLAGS", "OMP_NUM_THREADS"})
    told = [note for note in job.tune()["messages"][-1]["notes"] if "itself" in note]
    assert [note.split()[2] for note in told] == ["MS_DEV_GRAPH_KERNEL_FLAGS"]


def test_flags_that_change_the_values_are_thrown_out(job):
    job.outputs[GOOD] = 1.5
    found = job.tune()
    assert found["flags"] is None
    assert {each["flags"] for each in found["trials"] if each["values_agree"] is False} == {GOOD}


def test_a_run_that_hangs_has_a_short_time_limit_and_leaves_no_kernel_for_the_others(job):
    job.hangs = GOOD
    assert job.tune()["flags"] is None
    assert [timeout for flags, timeout, _ in job.runs if flags == GOOD] == [3 * 6 + 30]
    assert job.runs[-1][2] and not any(f"Fused_{GOOD}" in kernels for *_, kernels in job.runs)


def test_ctrl_c_gives_the_best_so_far_and_the_same_command_goes_on(job):
    job.stop_at = 5
    stopped = job.tune(status=130)
    assert (stopped["flags"], stopped["ending"], stopped["best_so_far"]["flags"]) == (None, "stopped", GOOD)
    job.stop_at = None
    resumed = job.tune()
    assert resumed["flags"] == GOOD
    assert resumed["record"]["runs"][:5] == stopped["record"]["runs"]
    made = len(job.runs)
    assert (job.tune()["flags"], len(job.runs)) == (GOOD, made)
    assert job.tune("--fresh")["flags"] == GOOD and len(job.runs) > made


@pytest.mark.parametrize(("depth", "is_slow"), [(2, False), (16, True)])
def test_if_the_scripts_own_run_never_ends_a_kernel_that_compiles_slowly_is_named(
    job, monkeypatch, depth, is_slow
):
    g = fx.GraphBuilder("doubling")
    value = g.input("x", (64, 64))
    for _ in range(depth):
        value = g.op("Mul", g.op("Neg", value), value)
    model = replace(g.build(value, cluster=False), target="cpu", release="2.10")
    monkeypatch.setattr(tuner, "capture", lambda *_, **__: Captured(model, None, None))
    job.stop_at = 1
    text = str(fx.tune(job.script).message)
    assert "The first run under the script's own setting had not finished." in text
    assert ("Compiling may be slow" in text, "`fusion-explorer sweep`" in text) == (is_slow, is_slow)


def test_a_script_with_fusion_off_is_offered_fusion(job):
    job.fuses = False
    found = job.tune()
    assert found["flags"] == GOOD
    assert [each["flags"] for each in found["trials"] if each["is_own"]] == ["--opt_level=0"]


def test_without_the_device_a_plan_is_written_and_later_timed_and_opened(job, monkeypatch, tmp_path):
    monkeypatch.setattr(tuner, "needs_stand_ins", lambda *_: True)
    plan = job.tune("--device", "gpu")
    assert (plan["ending"], plan["trials"], plan["file"], job.runs) == (
        "planned",
        [],
        "train-tuning.json",
        [],
    )
    assert str(tmp_path) not in (tmp_path / plan["file"]).read_text()
    monkeypatch.setattr(tuner, "needs_stand_ins", lambda *_: False)
    timed = job.tune("--device", "gpu", "--trials", plan["file"])
    assert {each["flags"] for each in plan["record"]["candidates"]} <= {
        each["flags"] for each in timed["trials"]
    }
    assert fx.tune(trials=plan["file"]).to_json()["trials"] == timed["trials"]
    assert "another job" in job.tune("--trials", plan["file"], status=2)


def test_a_file_with_other_content_is_left_as_it_is(job, tmp_path):
    (file := tmp_path / "notes.json").write_text('{"epochs": 3}')
    assert "not what" in job.tune("--fresh", "--trials", str(file), status=2)
    assert (file.read_text(), job.runs) == ('{"epochs": 3}', [])


@pytest.mark.parametrize("budget", [0, -1, float("nan"), "60", True])
def test_a_bad_budget_is_refused(job, budget):
    with pytest.raises(fx.ExplorerError, match="positive number of seconds"):
        fx.tune(job.script, budget=budget)


def test_advise_leads_with_what_was_measured(job):
    assert not any(finding.is_measured for finding in fx.advise(gated()).findings)
    fx.tune(job.script)
    advice = fx.advise(gated())
    assert (advice.findings[0].code, advice.findings[0].is_measured) == ("tuned", True)
    assert GOOD in advice.findings[0].text
    assert "flags of the measured setting" in advice.messages[-1].text
    assert not any(finding.is_measured for finding in fx.advise(chain(5)).findings)


def test_advise_does_not_say_to_leave_flags_that_the_clock_has_beaten(job, monkeypatch):
    monkeypatch.setattr(tuner, "capture", lambda *_, **__: Captured(chain(3), None, None))
    job.fastest = "--opt_level=0"
    assert fx.tune(job.script).flags == "--opt_level=0"
    assert fx.advise(chain(3)).messages[-1].headline.startswith("Use the measured setting")


def test_the_panel_runs_the_job_once_for_a_click_and_plots_each_run(job):
    fusion = run_of(gated())
    viewer = Viewer(fusion, Opened(fusion.model, fusion.settings, job=Job.of(job.script)))

    def panel(options):
        return viewer.answer("panel", {"name": "trials", "options": options})

    click = panel({})["blocks"][-1]["link"]["options"]
    assert not job.runs
    first, again = panel(click), panel(click)
    assert first["aside"][0]["svg"].count("fx-run") == len(job.runs)
    assert first["blocks"][0]["link"] == again["blocks"][0]["link"] == {"settings": {"flags": GOOD}}


def test_settings_that_give_the_same_kernels_are_one_candidate():
    candidates = Candidates(run_of(gated()), 60, silent)
    best = candidates.best()
    assert [each.flags for each in best[:2]] == [DEFAULT, GOOD]
    kernels = [tuple(each.label for each in run_of(gated(), flags=each.flags).kernels) for each in best]
    assert len(set(kernels)) == len(kernels) < candidates.searched


def test_candidates_keep_out_an_op_that_is_known_to_be_fused_wrongly():
    own, *others = Candidates(run_of(fx.example("bert-train")), 0, silent).best()
    assert "Transpose" not in own.flags
    assert others and all("--disable_cluster_ops=Transpose" in each.flags for each in others)


def test_a_real_process_is_tuned_in_the_sandbox(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    result = CliRunner().invoke(main, ["tune", str(stand_in_script(tmp_path))])
    assert "result [nothing-faster]" in result.stdout
    assert not (tmp_path / "flags.txt").exists()
