import json
import os
import subprocess
import sys
import textwrap
import time

import nbformat
import psutil
import pytest
from nbformat.v4 import new_code_cell, new_notebook

from explorer import capture
from explorer.graph import ExplorerError, InputError
from explorer.live import capture as capturing
from explorer.live.process import run_process
from explorer.live.sandbox import Launch
from explorer.readers import load
from tests.readers.samples import OWN_DATA, SPLITTER_INPUT, clusters, contents, dump_text, log_text, write
from tests.recordings import mindspore_python

RECORDED_FLAGS = "--composite_op_limit_size=1"
FAKE_COMPILER = f"""
import os, pathlib, subprocess, sys, time
HEADER = "[INFO] RUNTIME_FRAMEWORK(1,2,python):0 [graph_fusion/graph_kernel_pass_manager.cc:1] RunPass] "
DUMPS = pathlib.Path(os.environ.get("MS_DEV_SAVE_GRAPHS_PATH", ""))

def split():
    DUMPS.mkdir()
    (DUMPS / "{SPLITTER_INPUT}").write_text(pathlib.Path("dump").read_text())
    if UNFINISHED:
        (DUMPS / "0040_stage0_preprocess_0_cse_0040.ir").write_text("# IR entry: @kernel_graph1")
    sys.stderr.write(pathlib.Path("log").read_text())
    print(HEADER + "Run graph kernel pass stage3_split_4_graph_kernel_splitter in 5 us", file=sys.stderr)

def start_workers():
    command = [sys.executable, "-c", "import time; time.sleep(60)"]
    for alone in (False, True):
        subprocess.Popen([*command, __file__], start_new_session=alone)

def build():
    print(HEADER + "graph kernel pass stage6_build_5_graph_kernel_build is enabled.", file=sys.stderr)
    time.sleep(60)

UNFINISHED = True
"""


@pytest.fixture
def script(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "dump", dump_text("bert-layer.cpu.limit1"))
    write(tmp_path / "log", log_text("bert-layer.cpu.limit1"))
    return lambda body: write(tmp_path / "train.py", FAKE_COMPILER + textwrap.dedent(body))


def survivors(folder):
    """Returns the processes whose command line names a file in the folder."""
    listed = psutil.process_iter(["cmdline"])
    return [p for p in listed if any(word.startswith(f"{folder}/") for word in p.info["cmdline"] or ())]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


def test_it_stops_at_the_first_split_and_leaves_a_folder_that_loads_alike(script, tmp_path):
    model = capture(script("start_workers(); split(); build()"), out="run", timeout=30)
    assert (model.name, model.flags, len(model.recorded)) == ("train", "--composite_op_limit_size=1", 13)
    assert (contents(model), model.notes) == (contents(load("run")), ())
    record = json.loads((tmp_path / "run" / "capture.json").read_text())
    assert (record["format"], record["flags"]) == (1, model.flags)
    assert survivors(tmp_path) == []
    (tmp_path / "run" / "run.log").unlink()
    assert (load("run").target, load("run").flags) == (model.target, model.flags)


def test_with_finish_the_script_runs_to_its_end_with_its_arguments_and_flags(script, tmp_path):
    body = """
    UNFINISHED = False
    split()
    sys.exit(f"{sys.argv[1:]} {os.environ['MS_DEV_GRAPH_KERNEL_FLAGS']}")
    """
    model = capture(script(body), ["--size", "a b"], flags=RECORDED_FLAGS, finish=True)
    assert model.notes[0].endswith(f"['--size', 'a b'] {RECORDED_FLAGS}")


@pytest.mark.parametrize("after", ["", "begin(); split()"])
def test_a_split_that_raises_is_left_out_if_the_script_goes_on(after, script):
    body = f"""
    def begin():
        for name in ("stage0_preprocess_0_cse", "stage3_split_4_graph_kernel_splitter"):
            print(HEADER + f"graph kernel pass {{name}} is enabled.", file=sys.stderr)

    UNFINISHED = False
    begin()
    log = pathlib.Path("log").read_text()
    print(log[: log.rindex("\\n", 0, log.index("Split node completed"))], file=sys.stderr)
    {after or f'DUMPS.mkdir(); (DUMPS / "{SPLITTER_INPUT}").write_text(pathlib.Path("dump").read_text())'}
    """
    model = capture(script(body), finish=True, out="run")
    assert (len(clusters(model)), len(model.recorded)) == (13, 13 if after else 0)
    assert "raised an error while splitting 1 graph" in model.notes[0]
    assert load("run").notes == model.notes


def test_a_failure_after_the_split_is_a_note(script):
    model = capture(script("split(); raise SystemExit('no kernel compiler')"), finish=True, out="run")
    assert len(clusters(model)) == 13
    assert "no kernel compiler" in model.notes[0]
    assert load("run").notes == model.notes


@pytest.mark.parametrize(
    ("body", "clue"),
    [
        ("raise ModuleNotFoundError(\"No module named 'mindspore'\")", "--python"),
        ("raise KeyError('learning_rate')", "learning_rate"),
        ("print('done')", "jit_level"),
    ],
)
def test_a_failure_says_what_to_do_and_leaves_no_folder(body, clue, script, tmp_path):
    with pytest.raises(ExplorerError, match=clue):
        capture(script(body), out="run")
    assert not (tmp_path / "run").exists()


def test_the_time_limit_ends_every_process(script, tmp_path):
    with pytest.raises(ExplorerError, match="--timeout"):
        capture(script("start_workers(); time.sleep(60)"), timeout=0.5)
    assert survivors(tmp_path) == []


def test_ctrl_c_ends_every_process(script, tmp_path):
    def interrupt(activity, fraction):
        if len(survivors(tmp_path)) == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        capturing.capture(script("start_workers(); time.sleep(60)"), progress=interrupt)
    assert survivors(tmp_path) == []


def test_killing_the_explorer_ends_every_process_and_removes_the_scratch_folders(script, tmp_path):
    script("start_workers(); time.sleep(60)")
    (temporary := tmp_path / "tmp").mkdir()
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "TMPDIR": str(temporary)}
    explorer = subprocess.Popen([sys.executable, "-m", "explorer", "capture", "train.py"], env=environment)
    assert wait_until(lambda: len(survivors(tmp_path)) == 3)
    explorer.kill()
    explorer.wait()
    assert wait_until(lambda: not survivors(tmp_path) and not any(temporary.iterdir()))


@pytest.mark.parametrize(
    "launcher",
    [
        "python train.py",
        "python -m train",
        "SIZE=3 python -u train.py",
        "bash run.sh",
        "run.sh",
        "./background",
        "train.ipynb",
    ],
)
def test_any_command_that_starts_the_job_is_captured(launcher, script, tmp_path):
    path = script("split(); build()")
    write(tmp_path / "run.sh", 'cd "$(dirname "$0")"\npython train.py\n')
    write(tmp_path / "background", "#!/bin/sh\n(sleep 0.3; python train.py) &\n")
    cells = [
        new_code_cell("!pip install nothing\n%matplotlib inline"),
        new_code_cell("%%time\n" + path.read_text()),
    ]
    nbformat.write(new_notebook(cells=cells), tmp_path / "train.ipynb")
    assert len(capture(launcher.split(), python=sys.executable, timeout=30).recorded) == 13
    assert survivors(tmp_path) == []


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("no-such-launcher train.py", "no command or script named 'no-such-launcher'"),
        ("other.py", "no such script"),
    ],
)
def test_a_command_that_is_not_found_is_named(command, cause, script):
    with pytest.raises(ExplorerError, match=cause):
        capture(command)


def test_an_error_that_a_launcher_hides_is_reported_with_the_users_line(script, tmp_path):
    write(tmp_path / "broken.py", "rates = {}\nrates['learning_rate']\n")
    write(tmp_path / "run.sh", "python broken.py > log 2>&1\nexit 0\n")
    with pytest.raises(ExplorerError) as raised:
        capture("run.sh", python=sys.executable)
    message = raised.value.message
    assert ([frame.short for frame in message.sources], message.notes) == (
        ["broken.py:2"],
        ("KeyError: 'learning_rate'",),
    )


def test_the_environments_own_sitecustomize_still_runs(script, tmp_path, monkeypatch):
    write(tmp_path / "site" / "sitecustomize.py", "import sys; sys.greeting = 'hello'")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    with pytest.raises(ExplorerError, match="hello"):
        capture(script("sys.exit(sys.greeting)"))


def test_other_flags_in_the_log_stop_it(script):
    with pytest.raises(ExplorerError, match=f'"--opt_level=3" were asked for.*with "{RECORDED_FLAGS}"'):
        capture(script("split(); build()"), flags="--opt_level=3")


def test_dumps_after_the_splitter_are_kept_unless_one_may_be_half_written(script, tmp_path):
    body = """
    UNFINISHED = False
    split()
    passes = "stage3_split_4_graph_kernel_splitter", "stage5_combine_2_parallel_fusion"
    for number, name in enumerate(passes):
        (DUMPS / f"005{number}_{name}_005{number}.ir").write_text(pathlib.Path("dump").read_text())
    print(HEADER + f"Run graph kernel pass {name} in 5 us", file=sys.stderr, flush=True)
    os.abort()
    """
    capturing.capture(script(body), out="run")
    kept = sorted(file.name for file in (tmp_path / "run" / "ir").iterdir())
    assert kept == [SPLITTER_INPUT, "0050_stage3_split_4_graph_kernel_splitter_0050.ir"]


def test_children_that_outlive_the_script_are_ended(script, tmp_path):
    path = script("start_workers(); print('out'); sys.exit('err')")
    lines = []
    launch = Launch([sys.executable, str(path)], os.environ, tmp_path)
    ended = run_process(launch, lambda *line: lines.append(line), timeout=30)
    assert (ended.how, ended.status, sorted(lines)) == ("exited", 1, [("stderr", "err"), ("stdout", "out")])
    assert survivors(tmp_path) == []


def test_a_folder_with_files_is_not_touched(script, tmp_path):
    kept = write(tmp_path / "run" / "run.log", "mine")
    with pytest.raises(InputError):
        capture(script("split()"), out="run")
    assert kept.read_text() == "mine"


@pytest.mark.parametrize(
    "wrong", [{"python": "no-such-python"}, {"timeout": 0}, {"args": "--size 3"}, {"device": "tpu"}]
)
def test_bad_arguments_are_refused(wrong, script):
    with pytest.raises(ExplorerError):
        capture(script("split()"), **wrong)


REAL_SCRIPT = """
import numpy as np
import mindspore as ms
from mindspore import nn, ops

ms.set_context(mode=ms.GRAPH_MODE, device_target="CPU", jit_config={"jit_level": "O1"})
ms.set_context(enable_graph_kernel=True, graph_kernel_flags="--composite_op_limit_size=7")

class Net(nn.Cell):
    def __init__(self):
        super().__init__()
        self.weight = ms.Parameter(np.ones((4, 4), np.float32))

    def construct(self, x):
        y = ops.exp(x) * self.weight + x
        if y.sum() > 0:
            return ops.tanh(y) * y
        return y * y - x

Net()(ms.Tensor(np.ones((4, 4), np.float32)))
"""


@pytest.mark.mindspore
def test_every_branch_of_a_step_is_kept_by_the_real_compiler(tmp_path, monkeypatch):
    python = mindspore_python()
    monkeypatch.chdir(tmp_path)
    model = capture(write(tmp_path / "net.py", REAL_SCRIPT), python=python, out="run")
    assert (model.target, model.release, model.flags) == ("cpu", "2.10", "--composite_op_limit_size=7")
    assert [bool(g.unfused and g.clustered) for g in model.graphs] == [True] * 4
    assert model.recorded.keys() == {node.name for node in clusters(model)}
    assert (contents(load("run")), model.notes) == (contents(model), ())
    assert model.target_info["system"] == "linux"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["net.py", "run"]


def test_the_variable_in_force_is_kept_where_the_log_has_no_flags(script, tmp_path, monkeypatch):
    lines = (tmp_path / "log").read_text().splitlines(keepends=True)
    write(tmp_path / "log", "".join(line for line in lines if "all flags" not in line))
    monkeypatch.setenv("MS_DEV_GRAPH_KERNEL_FLAGS", "--opt_level=2")
    assert capture(script("split(); build()"), timeout=30).flags == "--opt_level=2"


def test_with_dynamic_shape_fusion_it_waits_for_the_second_split(script):
    body = f"""
        import gzip, shutil
        run = pathlib.Path({str(OWN_DATA / "second-split")!r})
        shutil.copytree(run, DUMPS, ignore=shutil.ignore_patterns("run.log.gz"))
        sys.stderr.write(gzip.decompress((run / "run.log.gz").read_bytes()).decode())
        time.sleep(60)
    """
    assert len(capture(script(body), timeout=30).recorded) == 3


@pytest.mark.parametrize("option", [{"flags": ["--opt_level=2"]}, {"timeout": None}])
def test_options_of_the_wrong_type_are_refused(script, option):
    with pytest.raises(ExplorerError):
        capture(script("split()"), **option)
