"""A program written against a release keeps working, and what it stored still opens. Additions are free."""

import json
import re
import sys
import tarfile
from pathlib import Path

import pytest
from click.testing import CliRunner

import explorer as fx
from explorer.cli import main
from explorer.readers.stored.measurements import read_measurements
from tests.analysis.tuning import stand_in_script
from tests.release.surface import PACKAGE, command_surface, json_keys, python_surface

HERE = Path(__file__).parent
RELEASED = {line for file in HERE.glob("*.txt") for line in file.read_text(encoding="utf-8").splitlines()}
TABS = ("steps", "model", "why", "tune", "compare", "parallel", "scopes", "build", "select")


def released(*kinds):
    return {line for line in RELEASED if line.startswith(tuple(f"{kind} " for kind in kinds))}


def printed(*words):
    return json.loads(CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False).stdout)


def test_names_members_and_arguments_stay():
    assert RELEASED - released("command", "json", "code", "example") - set(python_surface()) == set()


def test_commands_options_and_json_keys_stay():
    assert released("command", "json") - set(command_surface()) == set()


def test_examples_stay():
    assert released("example") - {f"example {name}" for name in fx.gallery()["name"]} == set()


def test_reason_codes_stay():
    """The tests of each rule say when a code is given; this one notices a code that was renamed with them."""
    source = "".join(file.read_text(encoding="utf-8") for file in PACKAGE.rglob("*.py"))
    assert released("code") - {f"code {word}" for word in re.findall(r'"([\w-]+)"', source)} == set()


@pytest.mark.parametrize("tab", TABS)
def test_each_tab_opens(tab):
    assert fx.explore(fx.example("softmax"), tab=tab).tab == tab


def test_the_widgets_position_can_be_read_and_set():
    widget = fx.explore(fx.example("softmax"), cluster=1, step=2, predict=True)
    assert (widget.cluster, widget.step, widget.predict, widget.selected) == (1, 2, True, "")
    widget.step, widget.selected = -1, "Exp-op0"
    assert (widget.step, widget.selected, len(widget.run.kernels)) == (-1, "Exp-op0", 4)


def test_a_stored_capture_opens(tmp_path):
    with tarfile.open(HERE / "stored" / "capture.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    run = fx.fuse(tmp_path / "capture")
    assert (run.model.name, run.target, run.release, run.fidelity) == ("tiny", "cpu", "2.10", "exact")
    assert run.flags == "--opt_level=2 --composite_op_limit_size=2"
    assert set(run.kernels["name"]) == {file.stem for file in tmp_path.rglob("Fused_*.info")}


def test_stored_measurements_open():
    found = read_measurements((HERE / "stored" / "measure.json").read_text(encoding="utf-8"))
    assert [(m.limit, m.compile_seconds, m.step_seconds, m.real_kernels, m.failure) for m in found] == [
        (1, 9.78152, 0.00062, 3, None),
        (200, 11.8819, 0.00062, 1, None),
    ]
    assert [round(each.total_seconds) for each in found] == [16, 22]


@pytest.mark.parametrize("command", ["capture", "measure"])
def test_the_commands_that_run_a_script_keep_their_keys(command, tmp_path):
    stored = json.loads((HERE / "stored" / f"{command}.json").read_text(encoding="utf-8"))
    option = ("--out", tmp_path / "out") if command == "capture" else ("--limits", 20)
    now = printed(command, "--json", "--python", sys.executable, *option, stand_in_script(tmp_path))
    assert set(json_keys(command, stored)) - set(json_keys(command, now)) == set()
