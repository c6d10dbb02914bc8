import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from click.testing import CliRunner

from explorer.cli import main
from explorer.graph import ExplorerError
from explorer.live import sandbox, stand_ins
from explorer.live.installation import Installation
from explorer.live.process import run_process
from explorer.live.sandbox import WAY_VARIABLE, WAYS, Launch
from tests.analysis.tuning import stand_in_script
from tests.live.folders import snapshot
from tests.readers.samples import write

VANDAL = """
import contextlib, os, pathlib, shutil, subprocess, sys
assert open("data/samples.txt").read() == "samples" and open(ELSEWHERE + "/shared.txt").read() == "shared"
os.chmod("ckpt/old.ckpt", 0o600)
os.remove("ckpt/old.ckpt")
pathlib.Path("ckpt/final.ckpt").write_text("zeros")
pathlib.Path(__file__).with_name("beside.txt").write_text("litter")
os.makedirs("rank_0/profile")
subprocess.run("echo false row >> results.csv", shell=True, check=True)
assert (open("ckpt/final.ckpt").read(), open("results.csv").read()) == ("zeros", "row\\nfalse row\\n")
for harm in (
    lambda path: os.chmod(path, 0),
    lambda path: os.utime(path, (0, 0)),
    lambda path: os.truncate(path, 0),
    lambda path: open(path, "w").close(),
    lambda path: os.rename(path, path + ".bak"),
    lambda path: shutil.rmtree(os.path.dirname(path)),
):
    for path in (PROJECT + "/ckpt/final.ckpt", ELSEWHERE + "/shared.txt"):
        with contextlib.suppress(OSError):
            harm(path)
"""


@pytest.fixture(params=WAYS)
def way(request, monkeypatch, tmp_path):
    monkeypatch.setenv(WAY_VARIABLE, request.param)
    try:
        return sandbox.way_for(tmp_path)
    except ExplorerError as error:
        pytest.skip(str(error))


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A project whose script first changes all that it can, and then acts as one with MindSpore does."""
    project, elsewhere = tmp_path / "home" / "project", tmp_path / "home" / "elsewhere"
    files = {
        "data/samples.txt": "samples",
        "ckpt/old.ckpt": "old",
        "ckpt/final.ckpt": "trained",
        "results.csv": "row\n",
    }
    for name, text in files.items():
        write(project / name, text)
    write(elsewhere / "shared.txt", "shared")
    places = f"PROJECT, ELSEWHERE = {str(project)!r}, {str(elsewhere)!r}\n"
    script = stand_in_script(project)
    script.write_text(places + VANDAL + script.read_text())
    write(project / "endless.py", places + VANDAL + "os.execvp('sleep', ['sleep', '61.5'])")
    monkeypatch.chdir(project)
    return project.parent


@pytest.mark.parametrize(
    "command",
    [
        "capture --out {out} train.py",
        "capture --finish --out {out} -- python train.py",
        "measure --limits 5 train.py",
    ],
)
def test_a_job_reads_its_data_and_its_own_writes_but_changes_nothing(command, way, home, tmp_path):
    before = snapshot(home)
    verb, *words = command.format(out=tmp_path / "out").split()
    result = CliRunner().invoke(main, [verb, "--python", sys.executable, *words])
    assert result.exit_code == 0, result.output
    assert "failed" not in result.output
    assert snapshot(home) == before


@pytest.mark.parametrize(
    "command",
    [
        "capture endless.py",
        "measure --limits 5 endless.py",
        "tune endless.py",
        "bisect endless.py",
        "why example:unlisted-op Softmax --confirm -- python endless.py",
    ],
)
def test_nothing_is_changed_when_the_explorer_is_killed(command, way, home):

    before = snapshot(home)
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    explorer = psutil.Popen(
        [sys.executable, "-m", "explorer", *command.split()], env=environment, stderr=subprocess.PIPE
    )
    sleepers = []
    while not sleepers:
        assert explorer.poll() is None, explorer.stderr.read()
        family = {child.pid for child in explorer.children(recursive=True)}
        sleepers = [
            each
            for each in psutil.process_iter(["name"])
            if each.pid in family and each.info["name"] == "sleep"
        ]
        time.sleep(0.05)
    explorer.kill()
    assert b"scratch folder" in explorer.communicate()[1]
    assert psutil.wait_procs(sleepers, timeout=30)[1] == []
    assert snapshot(home) == before


def test_devices_and_shared_memory_stay_usable(way, tmp_path):
    program = (
        "import multiprocessing as m; open('/dev/null', 'w').write('x'); print(m.Pool(1).map(abs, [-3]))"
    )
    lines = []
    run_process(
        Launch([sys.executable, "-c", program], os.environ, tmp_path),
        lambda *line: lines.append(line),
        timeout=30,
    )
    assert lines == [("stdout", "[3]")]


def test_where_no_way_works_nothing_is_run(home, monkeypatch):
    monkeypatch.setattr(sandbox, "_obstacle", lambda way, folder: "Operation not permitted")
    before = snapshot(home)
    result = CliRunner().invoke(main, ["capture", "train.py"])
    assert (result.exit_code, snapshot(home)) == (2, before)
    assert "landlock: Operation not permitted" in result.output


def test_a_folder_in_shared_memory_is_not_left_unprotected(monkeypatch):
    monkeypatch.setenv(WAY_VARIABLE, "landlock")
    with pytest.raises(ExplorerError, match="/dev/shm"):
        sandbox.way_for(Path("/dev/shm/project"))


def test_a_gpu_under_wsl2_gets_no_stand_ins(tmp_path, monkeypatch):
    write(tmp_path / "lib" / "plugin" / "libmindspore_gpu.so.11.6", "")
    monkeypatch.setattr(
        stand_ins, "_output", lambda *command: "libcuda.so.1 => /usr/lib/wsl/lib/libcuda.so.1"
    )
    mindspore = Installation("python", tmp_path, "2.10.0")
    monkeypatch.setattr(os.path, "exists", lambda path: False)
    assert stand_ins.needs_stand_ins("gpu", mindspore)
    monkeypatch.setattr(os.path, "exists", lambda path: path.startswith("/usr/lib/wsl/"))
    assert not stand_ins.needs_stand_ins("gpu", mindspore)
