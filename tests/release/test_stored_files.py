"""What users stored with a release opens in every later one."""

import json
import sys
import tarfile
from pathlib import Path

import pytest
from click.testing import CliRunner

import explorer as fx
from explorer.cli import main
from explorer.readers.stored.measurements import read_measurements
from tests.analysis.tuning import stand_in_script

HERE = Path(__file__).parent


def json_keys(path, value):
    """Yields the path of every key, and the type of every value that is not null."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            yield from json_keys(f"{path}.{key}", item)
    elif isinstance(value, list):
        for item in value:
            yield from json_keys(f"{path}[]", item)
    elif value is not None:
        yield f"{path}: {'number' if type(value) in (int, float) else type(value).__name__}"


def printed(*words):
    return json.loads(CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False).stdout)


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
    lost = set(json_keys(command, stored)) - set(json_keys(command, now))
    assert {key for key in lost if "size_weight" not in key} == set()  # CHANGELOG.md has its upgrade step
