import subprocess
import sys
from xml.etree import ElementTree

import pandas as pd
import pygraphviz
import pytest

import explorer as fx
from explorer.analysis.export import to_csv
from tests.hostile import HOSTILE_NAMES, hostile_model
from tests.recordings import DATA


@pytest.fixture(scope="module")
def run():
    return fx.fuse(fx.example("size-limit"))


def test_the_public_names_are_few_and_all_there():
    assert len(fx.__all__) <= 22
    assert all(getattr(fx, name) for name in fx.__all__)


def test_the_library_and_the_analysis_commands_do_without_the_widget_stack():
    code = """
import sys, explorer as fx
from explorer.cli import main
fx.fuse(fx.example("softmax"))
for command in ("split", "sweep", "boundaries"):
    main([command, "example:softmax", "--json"], standalone_mode=False)
sys.exit(sorted({"ipywidgets", "anywidget", "IPython", "pandas", "mindspore"} & set(sys.modules)) or None)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_the_tables(run):
    assert run.areas.names.tolist() == [
        ["Neg-op0", "Sqrt-op0", "Abs-op0"],
        ["Add-op0", "Sqrt-op1", "Abs-op1"],
    ]
    assert run.kernels[["area", "ops", "inputs", "outputs", "bytes"]].values.tolist() == [
        [2, 3, 1, 1, 2 * 8192],
        [5, 3, 2, 1, 3 * 8192],
    ]
    trim = run.size_limits.iloc[0]
    assert (trim.held, trim.kept, trim.dropped, trim.total, trim.budget) == (
        1,
        "area 4 (2)",
        "area 2 (3)",
        6,
        4,
    )
    verdicts = run.decisions[run.decisions.step == trim.step]
    assert verdicts[["neighbour", "verdict", "code"]].values.tolist() == [
        [2, "trimmed", "size-limit"],
        [4, "taken", "fits"],
    ]


def test_steps_are_counted_alike_everywhere(run):
    answer = run.why("Neg-op0", "Add-op0")
    assert answer.step in set(run.size_limits.step)
    assert run.boundaries.step.tolist() == [answer.step] == [answer.to_json()["step"]]
    assert "limit" in run.explain(answer.step)


def test_empty_tables_keep_their_columns():
    run = fx.fuse(fx.example("only-reshapes"))
    assert (len(run.kernels), len(run.size_limits)) == (0, 0)
    assert "ops" in run.kernels
    assert "budget" in run.size_limits


def test_the_reach_table_follows_the_step(run):
    assert run.reach_table(1).shape == (6, 6)
    expected = pd.DataFrame([[True, True], [False, True]], index=[2, 5], columns=[2, 5])
    assert run.reach_table().equals(expected)


def test_a_rerun_changes_only_what_it_is_given(run):
    other = run.rerun("ascend-dvm")
    assert (other.target, other.flags, run.target) == ("ascend-dvm", run.flags, "cpu")
    assert len(run.rerun(limit=6).kernels) == 1


def test_a_dump_alone_says_what_was_assumed():
    path = DATA / "split/se-conv.cpu.ir.gz"
    assert "Assumed default flags" in repr(fx.fuse(path))
    assert fx.fuse(path, "cpu", flags="").notes == []


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda run: fx.fuse(run), "run.model"),
        (lambda run: run.rerun("tpu"), "Choose from: cpu"),
        (lambda run: run.rerun(release="1.9"), "2.10"),
        (lambda run: run.rerun(release=2.3), "as a string"),
        (lambda run: run.rerun(["cpu"]), "as a string"),
        (lambda run: fx.explore(run, tab="tuning"), "Choose from: overview, .*steps"),
        (lambda run: fx.explore(run, step=9999), "no step 9999"),
        (lambda run: fx.capture(None), "path"),
        (lambda run: run.report(None), "path"),
        (lambda run: run.tbe(fusion_types=["Exp-op0"]), "op name: type"),
        (lambda run: run.rerun(limit=2.5), "whole number"),
        (lambda run: run.explain(0), "no step 0"),
        (lambda run: run.draw(cluster=2), "no cluster 2"),
        (lambda run: fx.example("sofmax"), "softmax"),
    ],
)
def test_a_mistake_names_its_cause(run, call, cause):
    with pytest.raises(fx.ExplorerError, match=cause):
        call(run)


def test_a_step_draws_as_dot_and_svg(run):
    picture = run.draw(int(run.size_limits.step[0]))
    graph = pygraphviz.AGraph(string=picture.dot)  # its subgraphs are only valid while it lives
    assert sorted(len(box.nodes()) for box in graph.subgraphs()) == [1, 2, 3]
    texts = set(ElementTree.fromstring(picture.svg).itertext())
    assert {"area 2: ELEMWISE, trimmed", "area 4: ELEMWISE, taken", "area 5: ELEMWISE, visited"} <= texts


def test_a_large_cluster_draws_with_its_areas_collapsed():
    run = fx.fuse(fx.example("forces"))
    assert len(pygraphviz.AGraph(string=run.draw().dot).nodes()) == run.areas.cluster.value_counts().max()


def test_without_widgets_a_run_shows_a_picture_and_a_table(run, monkeypatch):
    outputs = []
    monkeypatch.setattr("explorer.widgets.explorer.display", lambda data, **_: outputs.append(data))
    fx.explore(run)._ipython_display_()
    widget, saved = outputs
    assert "application/vnd.jupyter.widget-view+json" in widget
    assert run._repr_html_() in saved["text/html"]
    assert "<img" in saved["text/html"]
    assert "<table" in saved["text/html"]


def test_hostile_names_stay_text():
    run = fx.fuse(hostile_model())
    texts = list(ElementTree.fromstring(run.draw().svg).itertext())
    assert all(any(name[:20] in text for text in texts) for name in HOSTILE_NAMES)
    shown = [run, run.why(*HOSTILE_NAMES[:2]), fx.sweep(run), fx.diff(run, run.rerun(limit=1))]
    assert not any(tag in each._repr_html_() for each in shown for tag in ("<script", "<img src=x"))
    assert ",'=1+1" in to_csv(run.areas)


def test_a_report_overwrites_nothing_unasked(run, tmp_path):
    path = tmp_path / "report.html"
    path.write_text("mine")
    with pytest.raises(fx.ExplorerError, match="already exists"):
        run.report(path)
    assert path.read_text() == "mine"
    run.report(path, overwrite=True)
    assert [file.name for file in tmp_path.iterdir()] == ["report.html"]
    assert path.read_text().startswith("<!doctype html>")
