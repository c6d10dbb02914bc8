"""Source lines in a capture of `recorder/repeated_operator.py`, with and without the front end's dump."""

import shutil

import pytest

import explorer as fx
from explorer.analysis.advise.lines import costliest_lines
from explorer.analysis.causes.placement import cited, source_lines
from explorer.graph.graph import PLUMBING
from explorer.readers import load
from tests.recordings import DATA, unpacked
from tests.widgets.test_overview import block

FIRST = [("Mul", 11), ("Add", 11), ("Softmax", 12), ("Mul", 13), ("Add", 13), ("Softmax", 14)]
FIRST += [("Mul", 15), ("Mul", 16), ("Add", 16)]
SECOND = [("Add", 21), ("Mul", 22), ("Add", 22)]


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(unpacked(DATA / "repeated-operator.tar.xz"), tmp_path / "run")


def remove(folder, pattern):
    for file in folder.rglob(pattern):
        file.unlink()


def computing(graph):
    return [op for op in graph.leaves() if op.type not in PLUMBING]


def lines(graph):
    return [(op.type, "?" if op.source.is_uncertain else op.source.line) for op in computing(graph)]


def test_each_compile_gets_the_lines_of_its_own_front_end_dump(folder):
    first, second = load(folder).graphs
    assert lines(first.unfused) == lines(first.clustered) == FIRST
    assert lines(second.unfused) == lines(second.clustered) == SECOND


def test_the_splitters_input_needs_no_dump_of_stage_0(folder):
    remove(folder, "*stage0*")
    assert [lines(each.clustered) for each in load(folder).graphs] == [FIRST, SECOND]


@pytest.mark.parametrize("missing", [["*validate*"], ["*validate*", "*stage0*"]])
def test_without_the_front_ends_dump_no_wrong_line_is_certain(folder, missing):
    for pattern in missing:
        remove(folder, pattern)
    shown = lines(load(folder).graphs[0].clustered)
    assert all(each in (truth, (truth[0], "?")) for each, truth in zip(shown, FIRST, strict=True))
    assert shown[0] == ("Mul", 11)


def test_a_dump_from_before_the_script_was_edited_is_not_used(folder):
    for file in folder.rglob("*validate*"):
        file.write_text(file.read_text().replace("operator.py:1", "operator.py:3"))
    assert lines(load(folder).graphs[0].unfused)[:3] == [("Mul", 11), ("Add", "?"), ("Softmax", "?")]


def test_a_damaged_front_end_dump_costs_only_the_certainty(folder):
    file = min(folder.rglob("*validate*"))
    file.write_text(file.read_text()[:3000])
    model = load(folder)
    assert any(file.name in note and "cut short" in note for note in model.notes)
    assert lines(model.graphs[0].unfused)[1] == ("Add", "?")
    assert lines(model.graphs[1].unfused) == SECOND


def test_an_uncertain_line_is_marked_and_ranked_last(folder):
    remove(folder, "*validate*")
    run = fx.fuse(fx.load(folder))
    ops = computing(run.fusion.model.graphs[0].unfused)
    assert cited("Softmax", ops[2]) == "Softmax (perhaps repeated_operator.py:14)"
    assert source_lines(ops[:3]) == "repeated_operator.py:11 and perhaps repeated_operator.py:14"
    ranked = [line.frame.is_uncertain for line in costliest_lines(run.fusion, (), lambda tensor: 1)]
    assert ranked == sorted(ranked)
    assert set(ranked) == {False, True}
    with pytest.raises(fx.ExplorerError, match=r"uncertain.*_validate_"):
        run.why("repeated_operator.py:12")


def test_the_source_panel_marks_uncertain_tags(folder):
    def plain_tags():
        (file,) = block(load(folder), "source", "source")["files"]
        return {line["number"]: name for line in file["lines"] for name, _ in line["plain"]}

    assert plain_tags() == {12: "Softmax", 14: "Softmax"}
    remove(folder, "*validate*")
    assert plain_tags() == {14: "Softmax ?"}


def test_in_a_training_step_a_line_that_the_front_end_has_lost_is_marked():
    """`recorder/shared_calls.py` has Adds on lines 7, 11, 19 and 7 again, and Exps on lines 12 and 20."""
    [graph] = load(unpacked(DATA / "shared-calls.tar.xz")).graphs
    forward = [(kind, line) for kind, line in lines(graph.unfused) if kind in ("Add", "Exp")]
    assert forward == [("Add", 7), ("Add", 11), ("Exp", "?"), ("Add", "?"), ("Exp", "?"), ("Add", "?")]
