"""The Why not? panel as Python gives it to the page."""

import json
import shlex

from click.testing import CliRunner

import explorer as fx
from explorer.cli import main
from explorer.widgets.views.viewer import Viewer


def blocks(example, kind, **options):
    viewer = Viewer(fx.fuse(fx.example(example)).fusion)
    view = viewer.answer("panel", {"name": "why", "options": options})
    return [block for block in view["blocks"] if block["kind"] == kind]


def test_many_boundaries_are_grouped_by_cause():
    folds = blocks("bert-layer", "fold", fixes=True)
    assert folds[0]["title"].startswith("MatMul is left out of fusion")
    rows = sum(len(fold["blocks"][0]["rows"]) for fold in folds)
    assert len(folds) < rows == len(fx.fuse(fx.example("bert-layer")).boundaries)


def test_fused_ops_get_flags_that_part_them_and_a_command_that_asks_the_same():
    pair = {"a": "Sub", "b": "ops.exp"}
    assert blocks("softmax", "later", **pair)
    steps = [block["help"][0] for block in blocks("softmax", "message", fixes=True, **pair)]
    offered = [step["link"]["settings"]["flags"] for step in steps]
    how, command = blocks("softmax", "fold", fixes=True, **pair)[0]["blocks"]
    assert "--confirm with your script" in how["text"]
    *words, a, b = shlex.split(command["text"].replace(" example:softmax", ""))[1:]
    answer = json.loads(CliRunner().invoke(main, [*words, "--json", "example:softmax", a, b]).stdout)
    assert offered and [fix["flags"] for fix in answer["fixes"]] == offered


def test_a_kernel_shows_its_ops_with_their_dtypes():
    (table,) = blocks("bert-layer", "table", a="2.1")
    assert [row[1] for row in table["rows"]] == ["float32"] * 2


def test_a_fix_that_is_known_to_fail_stands_out():
    shown = blocks("bert-layer", "message", a="up-Dense/MatMul-op0", b="up-Dense/BiasAdd-op0", fixes=True)
    (step,) = (block["help"][0] for block in shown if block["tone"] == "bad")
    assert "hung the compiler" in step["text"] and step["link"] is None
