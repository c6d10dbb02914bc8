"""Which target and release an input is taken for, and when the user is asked."""

import re
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

import explorer as fx
from explorer.cli import main
from explorer.fusion.candidates import UnsettledError
from explorer.fusion.pipeline import fuse
from explorer.fusion.settings import Settings
from explorer.readers import load
from explorer.readers.runs.evidence import of_version
from tests.readers.samples import of_run, text_of, write
from tests.recordings import RUNS, run_facts, run_folder

INPUT, STAGE_0 = "*shape_ops_splitter*", "*stage0*_graph_kernel_cse_*"


def kernel_types(run):
    return sorted(sorted(op.type for op in kernel.body.ops) for kernel in run.fusion.kernels)


def log_of(run):
    return Path(run_folder(run), "run.log").read_text()


def read_log(text, tmp_path):
    (tmp_path / "run.log").write_text(text)
    return load(tmp_path / "run.log")


@pytest.mark.parametrize("run", [run for run in RUNS if run.startswith("chain.")])
def test_a_run_is_taken_for_its_own_release(run):
    assert load(run_folder(run)).release == ".".join(run.split(".")[2:4])


@pytest.mark.parametrize("run", RUNS)
def test_the_splitters_input_alone_gives_the_runs_kernels(run):
    result = fx.fuse(of_run(INPUT, run))
    assert (kernel_types(result), result.fidelity) == (run_facts(run)["kernels"], "exact")
    assert result.fusion.settings.target.device == run_facts(run)["device"]


@pytest.mark.parametrize(
    ("run", "target"),
    [
        ("mlp.cpu.2.10", "cpu"),
        ("mlp.gpu.2.10", "gpu"),
        ("mlp.ascend.2.10", "ascend-dvm"),
        ("block16-akg.ascend.2.10", "ascend-akg"),
        ("acts.ascend.2.10", "ascend-dvm"),
    ],
)
def test_a_dump_that_lost_its_name_shows_its_target_by_its_content(run, target, tmp_path):
    assert load(shutil.copyfile(of_run(INPUT, run), tmp_path / "attachment")).target == target


def test_a_name_that_a_flag_shifted_does_not_outweigh_the_content(tmp_path):
    as_on_gpu = tmp_path / of_run(INPUT, "mlp.gpu.2.10").name
    model = load(shutil.copyfile(of_run(INPUT, "mlp.ascend.2.10"), as_on_gpu))
    assert "ascend-dvm" in {target for target, _ in model.candidates} and model.target != "gpu"


def test_candidates_that_give_different_kernels_are_a_question():
    name = "acts.ascend.2.10"
    with pytest.raises(UnsettledError) as question:
        fx.fuse(of_run(STAGE_0, name))
    answers = [dict(answer.settings) for answer in question.value.answers]
    assert answers == [{"target": "cpu"}, {"target": "ascend-dvm"}]
    outcomes = [kernel_types(fx.fuse(of_run(STAGE_0, name), **answer)) for answer in answers]
    assert run_facts(name)["kernels"] in outcomes
    printed = CliRunner().invoke(main, ["split", str(of_run(STAGE_0, name))])
    assert printed.exit_code == 2 and "--target ascend-dvm" in printed.output


def test_candidates_that_give_the_same_kernels_are_only_noted():
    run = fx.fuse(of_run(INPUT, "chain.ascend.2.10"))
    assert "exact for the assumed flags" in repr(run)
    assert run.notes[0] == "Assumed MindSpore 2.10 and default flags: the input does not say."


def test_the_compilers_own_kernels_settle_the_question(tmp_path):
    name = "simple.ascend.2.10"
    run = fx.fuse(write(tmp_path / "attachment", text_of(of_run("*_graph_kernel_splitter_*", name))))
    assert (kernel_types(run), run.fusion.real_run.misses) == (run_facts(name)["kernels"], ())


def test_a_gpus_log_alone_gives_its_kernels():
    name = "block16.gpu.2.10"
    assert kernel_types(fx.fuse(of_run("run.log", name))) == run_facts(name)["kernels"]


@pytest.mark.parametrize(
    ("run", "releases"), [("2.5", "2.4 2.5"), ("2.6", "2.6"), ("2.7.0", "2.7"), ("2.10", "2.8 2.9 2.10")]
)
def test_dumps_alone_narrow_the_release_down(run, releases):
    model = load(Path(run_folder(f"chain.ascend.{run}"), "ir"))
    assert (model.target, model.possible_releases) == ("ascend-dvm", tuple(releases.split()))


def test_any_release_that_fits_keeps_the_run_exact():
    model = load(Path(run_folder("chain.ascend.2.8"), "ir"))
    assert fuse(model, Settings.for_model(model, "ascend-dvm", "2.8")).fidelity == "exact"


def test_a_log_that_lost_its_source_lines_fits_three_releases(tmp_path):
    model = read_log(re.sub(r"flags\.cc:\d+", "flags.cc:1", log_of("chain.ascend.2.8")), tmp_path)
    assert (model.release, model.possible_releases) == ("2.10", ("2.8", "2.9", "2.10"))


def test_an_unknown_flag_means_a_newer_release(tmp_path):
    model = read_log(log_of("chain.ascend.2.10").replace("all flags: {", 'all flags: {"novel":1,'), tmp_path)
    assert model.release == "2.10"
    assert any("No known release has the flag novel" in note for note in model.notes)


def test_a_log_from_before_the_oldest_release_says_what_differs(tmp_path):
    model = read_log(re.sub(r'"disable_packet_ops":\[\],', "", log_of("chain.ascend.2.5")), tmp_path)
    assert model.release == "2.3"
    assert any("2.2 or older" in note and "no DVM" in note for note in model.notes)


@pytest.mark.parametrize(
    ("version", "release", "note"),
    [
        ("2.3.1", "2.3", None),
        ("2.6.0rc1", "2.6", None),
        ("2.10.0", "2.10", None),
        ("2.11.0", "2.10", "newer"),
        ("3.0.0", "2.10", "newer"),
        ("2.0.0", "2.3", "oldest"),
        (None, None, None),
    ],
)
def test_a_captured_version(version, release, note):
    evidence = of_version(version)
    assert evidence.stated_release == release
    assert note in evidence.notes[0] if note else not evidence.notes
