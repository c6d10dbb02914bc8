import json

import pytest
from click.testing import CliRunner

from explorer.cli import main
from tests.recordings import DATA, public_folder

RUN = DATA / "full-run" / "box-loss"
REAL = sorted(RUN.rglob("*.info"))


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def report(*arguments):
    result = run(*arguments, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def edited(tmp_path, **changes):
    path = tmp_path / "edited.json"
    path.write_text(json.dumps(json.loads(REAL[-1].read_text()) | changes, indent=2))
    return path


def test_a_run_gives_the_files_that_mindspore_wrote(tmp_path):
    assert run("kernels", RUN, "--out", tmp_path / "new").exit_code == 0
    assert sorted(path.name for path in (tmp_path / "new").iterdir()) == [path.name for path in REAL]
    assert [each["name_matches"] for each in report("inspect", tmp_path / "new")["kernels"]] == [True] * 4


def test_nothing_is_written_if_anything_would_be_overwritten(tmp_path):
    taken = tmp_path / REAL[-1].name
    taken.write_text("mine")
    assert run("kernels", RUN, "--out", tmp_path).exit_code == 2
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    assert run("kernels", RUN, "--out", tmp_path, "--force").exit_code == 0
    assert json.loads(taken.read_text())["op"] == taken.stem


@pytest.mark.parametrize("name", ["../../up", "/abs/olute", "a\\b:c\n", "é" * 400])
def test_a_kernels_name_cannot_choose_its_path(tmp_path, name):
    out = tmp_path / "out"
    (kernel,) = report("kernels", edited(tmp_path, op=name), "--out", out)["kernels"]
    assert [str(path) for path in out.iterdir()] == [kernel["file"]]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["edited.json", "out"]


@pytest.mark.parametrize(("flags", "packs"), [("--enable_parallel_fusion", 1), ("", 0)])
def test_packs_are_written_where_the_flags_ask(tmp_path, flags, packs):
    kernels = report("kernels", "example:parallel-heads", "--out", tmp_path, "--flags", flags)["kernels"]
    assert sum("_parallel_" in each["name"] for each in kernels) == packs


@pytest.mark.parametrize("layout", ["v1.3", "v0.5"])
def test_tbe_files_pass_inspection(tmp_path, layout):
    written = report(
        "kernels", "example:layer-norm", "--out", tmp_path, "--format", "tbe", "--layout", layout
    )
    found = report("inspect", tmp_path)
    assert written["kernels"]
    assert {each["name"]: (each["kind"], each["name_matches"]) for each in found["kernels"]} == {
        each["name"]: (f"TBE {layout} fusion", True) for each in written["kernels"]
    }
    assert found["fusions_without_result"] == []


def test_a_layout_without_tbe_is_refused(tmp_path):
    assert run("kernels", RUN, "--out", tmp_path, "--layout", "v0.5").exit_code == 2


def test_a_cache_tells_which_fusions_left_no_result(tmp_path):
    cache = tmp_path / "kernel_meta"
    built, *others = report("kernels", "example:layer-norm", "--out", cache, "--format", "tbe")["kernels"]
    (cache / f"{built['name']}.json").write_text("{}")
    assert report("inspect", cache)["fusions_without_result"] == sorted(each["name"] for each in others)
    assert others[0]["name"] in run("inspect", cache).output


@pytest.mark.parametrize(
    ("changes", "matches"), [({}, True), ({"process": "cuda"}, False), ({"op": "mine"}, None)]
)
def test_a_mismatch_is_no_error(tmp_path, changes, matches):
    (kernel,) = report("inspect", edited(tmp_path, **changes))["kernels"]
    assert (kernel["name_matches"], kernel["input_bytes"], kernel["output_bytes"]) == (matches, [4, 4], [4])


def test_a_broken_kernel_is_bad_input(tmp_path):
    assert run("inspect", edited(tmp_path, output_desc=7)).exit_code == 2


def test_the_public_cache():
    found = report("inspect", public_folder() / "tbe" / "kernel_meta")
    assert all(each["name_matches"] for each in found["kernels"])
    assert found["fusions_without_result"]
