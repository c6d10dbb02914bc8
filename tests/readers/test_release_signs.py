"""Which release an input is taken for, and what the user is told."""

import re
from pathlib import Path

import pytest

from explorer.fusion.pipeline import fuse
from explorer.fusion.settings import Settings
from explorer.readers import load
from explorer.readers.runs.release_signs import of_version
from tests.recordings import RUNS, run_folder


def log_of(run):
    return Path(run_folder(run), "run.log").read_text()


def read_log(text, tmp_path):
    (tmp_path / "run.log").write_text(text)
    return load(tmp_path / "run.log")


@pytest.mark.parametrize("run", [run for run in RUNS if run.startswith("chain.")])
def test_a_run_is_taken_for_its_own_release(run):
    assert load(run_folder(run)).release == ".".join(run.split(".")[2:4])


@pytest.mark.parametrize(
    ("run", "releases"),
    [("2.5", "2.4 2.5"), ("2.6", "2.6"), ("2.7.0", "2.7 2.8 2.9 2.10"), ("2.10", "2.7 2.8 2.9 2.10")],
)
def test_dumps_alone_narrow_it_down_and_a_guess_is_noted(run, releases):
    model = load(Path(run_folder(f"chain.ascend.{run}"), "ir"))
    assert model.possible_releases == tuple(releases.split())
    assert any(f"{model.release} is assumed" in note for note in model.notes) == (" " in releases)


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
    dating = of_version(version)
    assert dating.release == release
    assert note in dating.note if note else dating.note is None
