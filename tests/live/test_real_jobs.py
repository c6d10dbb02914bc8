"""Jobs as people write them, on the real compiler."""

import json
import shutil
import socket
from dataclasses import replace

import pytest

import explorer as fx
from explorer.graph import ExplorerError
from explorer.live.capture import capture
from explorer.live.graphs_met import NothingFusedError
from explorer.live.installation import Installation
from explorer.live.job import CompileCall, Job
from explorer.live.running import Answer, exchange_folder, run_job
from explorer.live.stand_ins import stand_in_environment
from explorer.live.timed_run import time_job
from tests.live.folders import snapshot
from tests.readers.samples import write
from tests.recordings import DATA, mindspore_python

pytestmark = pytest.mark.mindspore


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A project that has been trained before. It must be as it was after every test."""
    folder = shutil.copytree(DATA / "jobs", tmp_path / "project")
    for name in ("ckpt/final.ckpt", "ckpt/last.ckpt", "ckpt/net-1_8.ckpt", "results.csv"):
        write(folder / name, "trained")
    monkeypatch.chdir(folder)
    before = snapshot(folder)
    yield folder
    assert snapshot(folder) == before


def captured(command, **options):
    return capture(command, python=mindspore_python(), timeout=120, **options)


def op_types(model):
    return {op.type for graph in model.graphs for op in graph.unfused.ops}


def test_a_job_with_fusion_off_is_stopped_at_its_first_compile_with_the_line_to_add(project):
    with pytest.raises(NothingFusedError) as raised:
        captured("saves_checkpoints.py", device="ascend")
    assert raised.value.message.headline == "saves_checkpoints.py compiles Net with graph kernel fusion off."
    assert '"jit_level": "O1"' in raised.value.message.help[0].paste


@pytest.mark.parametrize("way", ["overlay", "landlock"])
def test_a_job_with_the_data_sink_runs_to_its_end_on_stand_ins(way, project, monkeypatch):
    monkeypatch.setenv("FUSION_EXPLORER_SANDBOX", way)
    try:
        result = captured("saves_checkpoints.py", device="ascend", flags="--opt_level=2", finish=True)
    except ExplorerError as error:
        if error.message.code != "no-sandbox":
            raise
        pytest.skip(str(error))
    assert (result.failure, result.builds) == (None, True)
    assert "GetNext" in op_types(result.model)
    files = {op.source.file for op in result.model.graphs[0].unfused.ops if op.source}
    assert str(project / "saves_checkpoints.py") in files


def test_the_training_step_is_kept_and_the_graphs_before_it_are_listed(project):
    result = captured("normalizes_first.py", device="ascend", flags="")
    met = [(each["name"], each["trains"], each["kept"]) for each in result.graphs_met]
    assert met == [("normalize", False, False), ("Net", False, False), ("Net", True, True)]
    assert (result.step, len(result.model.graphs)) == (CompileCall("Net", 2), 1)
    assert "ApplyMomentum" in op_types(result.model)
    assert result.model.uses_compile_cache


def test_a_job_that_fails_before_its_step_gives_the_cause_and_no_earlier_graph(project, tmp_path):
    text = (project / "normalizes_first.py").read_text().replace("    step(x)", "    step(x, x)")
    with pytest.raises(ExplorerError, match="failed") as raised:
        captured(write(tmp_path / "train.py", text), device="ascend", flags="")
    assert raised.value.message.code == "job-failed"


def test_a_job_that_trains_op_by_op_is_told_so_without_running_to_its_end(project):
    with pytest.raises(NothingFusedError, match="op by op"):
        captured("eager.py")


def test_a_compiled_helper_is_not_taken_for_the_step_of_a_job_that_trains_op_by_op(project, tmp_path):
    helper = "import mindspore as ms\n@ms.jit(jit_level='O1')\ndef normalize(x):\n    return x * x + x\n"
    steps = (project / "eager.py").read_text().replace("while True", "for _ in range(3)")
    script = write(tmp_path / "train.py", f"{helper}normalize(ms.ops.ones(4))\n{steps}")
    with pytest.raises(NothingFusedError, match="op by op"):
        captured(script, device="ascend")


def test_of_an_eager_step_the_compiled_forward_and_backward_passes_are_kept(project):
    assert {"Tanh", "TanhGrad"} <= op_types(captured("eager_with_jit.py", device="ascend").model)


def test_the_fusions_of_infer_boost_are_named_as_lying_outside(project):
    with pytest.raises(NothingFusedError, match=r"outside graph kernel fusion.*add_rms_norm_fusion"):
        captured("infer_boost.py", device="ascend")


def msrun(workers):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    places = (
        f"--worker_num {workers} --local_worker_num {workers} --master_addr 127.0.0.1 --master_port {port}"
    )
    return f"msrun {places} parallel.py"


def test_one_rank_of_eight_compiles_with_its_own_rank_and_size(project, tmp_path):
    model = captured(msrun(8), device="ascend", flags="", rank=1, out=tmp_path / "out").model
    assert {"AllReduce", "GetNext", "Exp"} <= op_types(model)
    assert (4, 8 * 8) in {op.outputs[0].shape for op in model.graphs[0].unfused.ops if op.type == "Exp"}
    assert "collective" in set(fx.fuse(model).boundaries["code"])
    record = json.loads((tmp_path / "out" / "capture.json").read_text())
    assert (record["rank"], record["rank_size"]) == (1, 8)


def test_a_job_at_o2_is_told_that_the_graph_engine_compiles_it(project):
    with pytest.raises(NothingFusedError, match="Graph Engine"):
        captured("RANK_ID=0 RANK_SIZE=2 python parallel.py", device="ascend")


def test_a_crash_is_reported_with_the_users_line(project, tmp_path):
    script = write(tmp_path / "crashes.py", "import ctypes, mindspore\nctypes.string_at(0)\n")
    with pytest.raises(ExplorerError, match="signal 11") as raised:
        captured(script)
    assert [frame.short for frame in raised.value.message.sources] == ["crashes.py:2"]


def test_all_ranks_are_captured_through_a_shell_script_that_replaces_the_python_path(project, tmp_path):
    launcher = write(tmp_path / "run.sh", f"export PYTHONPATH=.\n{msrun(2)} > log 2>&1 &\n")
    ranks = captured(launcher, device="ascend", flags="", rank="all", out=tmp_path / "out").ranks
    assert {rank: "Exp" in op_types(model) for rank, model in ranks.items()} == {0: False, 1: True}
    assert "Exp" in op_types(fx.load(tmp_path / "out", rank=1))


def test_a_step_under_jit_is_timed(project):
    [measured] = fx.measure("jit_step.py", limits=[200], python=mindspore_python()).measurements
    assert (measured.failure, measured.real_kernels) == (None, 1)
    assert 0 < measured.step_seconds < measured.compile_seconds


@pytest.mark.parametrize(
    ("script", "step"), [("normalizes_first.py", ("Net", 2)), ("eager_with_jit.py", ("Net", 1))]
)
def test_a_job_that_would_train_for_ever_is_stopped_after_enough_steps(script, step, project):
    job = replace(Job.of(script, (), mindspore_python()), step=CompileCall(*step))
    with exchange_folder() as folder:
        run = time_job(job, folder, flags="--opt_level=0", seconds=0.01, timeout=120)
    assert run.failure is None
    assert len(run.steps) >= 3


def test_a_training_job_is_timed_on_the_cpu_and_overwrites_no_checkpoint(project):
    with exchange_folder() as folder:
        run = time_job(Job.of("saves_checkpoints.py", (), mindspore_python()), folder, flags=None)
    assert (run.failure, len(run.steps)) == (None, 3 * 8 - 2)


def test_one_epoch_under_the_data_sink_gives_several_timed_calls(project):
    """Only a device has the sink, so the calls are counted on stand-ins. Their times mean nothing."""
    python, timed = mindspore_python(), []

    def note(stream, event, facts):
        timed.extend(facts["seconds"] if event == "timed" else [])
        return Answer.GO_ON

    with exchange_folder() as folder:
        ending = run_job(
            Job.of("saves_checkpoints.py --epochs 1", (), python),
            folder,
            on_event=note,
            variables=stand_in_environment("ascend", Installation.require(python)),
            device="Ascend",
            stand_ins=True,
            steps={"call": None, "seconds": 1},
        )
    assert (ending.failure, len(timed)) == (None, 8 // 2 - 1)


def test_a_timed_run_notes_the_variables_that_the_job_would_have_overruled(tmp_path):
    source = (DATA / "jobs" / "jit_step.py").read_text()
    script = write(tmp_path / "train.py", f"import os\nos.environ['OMP_NUM_THREADS'] = '8'\n{source}")
    ours = {"OMP_NUM_THREADS": "1", "OMP_WAIT_POLICY": "passive"}
    with exchange_folder() as folder:
        run = time_job(
            Job.of(script, python=mindspore_python()), folder, flags="--opt_level=0", variables=ours
        )
    assert run.overruled == {"OMP_NUM_THREADS"}
