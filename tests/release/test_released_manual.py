"""A program that follows the manual of a release keeps working. Whatever no manual shows may change."""

import json
import re
import shlex
import shutil
from operator import attrgetter
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

import explorer as fx
from explorer.cli import main

HERE = Path(__file__).parent
RUN = HERE.parent / "data" / "full-run" / "bert-layer"
MANUALS = "".join(file.read_text(encoding="utf-8") for file in sorted(HERE.glob("manual-*.md")))
PROGRAMS = re.findall(r"^## (\S+)\n\n```python\n(.*?)^```", MANUALS, re.MULTILINE | re.DOTALL)
COMMANDS = re.findall(r"^(?:fusion-explorer|python3 run\.py) (.*?)(?: > .*)?$", MANUALS, re.MULTILINE)
STAND_INS = {
    "model.py:52": "nets.py:18",
    "model.py:60": "nets.py:18",
    "sqrt": "_Muls/Mul-op0",
    "GraphKernel_Exp_ReduceSum_split-op0": "2.1",
    "my-run/ir/graph_build_0_0242.ir": "my-run",
    "kernel_details.csv": "my-run/ir",
}
"""What the manual's made-up names stand for in the recorded run."""

JSON_KEYS = {
    "split my-run": """
        format target release flags assumed fidelity notes clusters.name clusters.trims clusters.ops.name
        clusters.ops.type clusters.ops.dtype clusters.ops.source clusters.areas.id clusters.areas.mode
        clusters.areas.class clusters.areas.ops clusters.areas.kernel""",
    "verify my-run --limit 2": """
        clusters matches passes first_pass unrecorded likely_cause divergences.cluster divergences.kind
        divergences.pass_name divergences.compiler divergences.explorer divergences.file divergences.line
        divergences.step""",
    "why example:bert-layer ReduceMean-op1 att-Attention/Add-op2": """
        format target release flags assumed fidelity notes fused reason.code reason.text headline cluster
        step attempts kernel advice obstacle fixes.flags fixes.before.launches fixes.after.bytes
        fixes.kernels_before fixes.kernels_after fixes.largest_before fixes.largest_after fixes.worse
        fixes.forces_op fixes.known_to_fail fixes.warnings fixes.confirmed""",
    "boundaries my-run": """
        boundaries.producer boundaries.consumer boundaries.bytes boundaries.code boundaries.text
        boundaries.source boundaries.cluster boundaries.step""",
    "advise my-run": """
        findings.code findings.text findings.sources findings.ops findings.launches findings.bytes
        findings.time_share flags before.launches after.bytes plan.text plan.changes plan.line plan.commands
        plan.notes shares.launches.fused shares.bytes.fusible shares.bytes.fixed lines.source""",
    "sweep example:size-limit": """
        plateaus.from plateaus.to plateaus.areas plateaus.kernels plateaus.trims plateaus.distinct_kernels
        plateaus.largest_kernel plateaus.most_inputs plateaus.most_outputs plateaus.boundary_bytes
        plateaus.boundary_tensors plateaus.unsized_tensors plateaus.kernels_gained plateaus.capped binds
        stop recommendation measurements""",
    "diff example:size-limit --to-limit 200": "a b changes first_difference",
    "kernels example:softmax --out out": """
        kernels.name kernels.file kernels.input_bytes kernels.output_bytes problems""",
    "inspect my-run/akg_kernel_meta": """
        kernels.name kernels.name_matches kernels.input_bytes fusions_without_result""",
    "report example:chain -o report.html": "out",
    "draw example:chain -o chain.dot": "out",
}
"""From the manual's tables of keys. A dot leads into an object, or into the objects of a list."""

TABS = """overview cells source model counts expand cluster simplify afterwards steps
    parallel why tune compare kernels scopes build select"""


@pytest.fixture(autouse=True)
def in_a_folder_with_a_run(tmp_path, monkeypatch):
    shutil.copytree(RUN, tmp_path / "my-run")
    monkeypatch.chdir(tmp_path)


def has_key(value, path):
    if isinstance(value, list):
        return any(has_key(item, path) for item in value)
    key, _, rest = path.partition(".")
    return isinstance(value, dict) and key in value and (not rest or has_key(value[key], rest))


@pytest.mark.parametrize(("page", "code"), PROGRAMS, ids=[page for page, _ in PROGRAMS])
def test_python_runs(page, code):
    names = {}
    exec(compile(code, page, "exec"), names)
    assert "fx" in names


@pytest.mark.parametrize("line", COMMANDS)
def test_commands_run(line):
    """Those that would start MindSpore or a server are only parsed."""
    name, *words = [STAND_INS.get(word, word) for word in shlex.split(line, comments=True)]
    if name == "app" or "--python" in words:
        Path("train.py").touch()
        assert main.get_command(click.Context(main), name).make_context(name, words).params
    else:
        result = CliRunner().invoke(main, [name, *words], catch_exceptions=False)
        assert result.exit_code == 0, result.output


@pytest.mark.parametrize("line", JSON_KEYS)
def test_json_keys_stay(line):
    printed = json.loads(CliRunner().invoke(main, [*line.split(), "--json"], catch_exceptions=False).stdout)
    assert [path for path in JSON_KEYS[line].split() if not has_key(printed, path)] == []


def test_the_members_in_the_manuals_tables_work():
    run = fx.fuse(fx.example("size-limit"))
    attrgetter("model", "target", "release", "flags", "fidelity", "notes", "profile")(run)
    assert {"names"} <= set(run.areas) and {"name", "bytes", "kernel"} <= set(run.kernels)
    assert {"step", "pattern", "area", "neighbour", "verdict", "code", "reason"} <= set(run.decisions)
    assert {"held", "kept", "dropped", "total", "budget"} <= set(run.size_limits)
    assert {"producer", "consumer", "bytes", "code", "text", "source", "readers"} <= set(run.boundaries)
    assert run.explain(step=1, cluster=1) and len(run.reach_table(step=1, cluster=1))
    assert "<svg" in run.draw(step=1, cluster=1).svg and run.draw().dot
    assert run.kernel_json("Neg-op0")["op_desc"]
    whole = run.rerun("cpu", flags="", limit=200, release="2.10", patterns=[])
    parted = whole.why(*run.boundaries.loc[0, ["producer", "consumer"]], apart=True)
    assert parted.contents and parted.fixes[0].flags and (parted.advice, parted.obstacle) == (None, None)
    assert fx.sweep(run, cluster=1).recommend(budget=3, max_kernel=30, up_to=400)
    assert fx.Model.from_networkx(run.model.to_networkx()) and "softmax" in set(fx.gallery()["name"])
    run.report("report.html", overwrite=False)
    assert fx.load("my-run").name == "my-run" and Path("report.html").exists()
    for result in (run.parallel(), run.selection(), run.tbe(), run.tbe().build()):
        attrgetter("table", "decisions", "notes")(result)


@pytest.mark.parametrize("tab", TABS.split())
def test_each_tab_opens(tab):
    assert fx.explore(fx.example("softmax"), tab=tab).tab == tab


def test_the_widgets_position_can_be_read_and_set():
    widget = fx.explore(fx.example("softmax"), cluster=1, step=2, predict=True)
    assert (widget.cluster, widget.step, widget.predict, widget.selected) == (1, 2, True, "")
    widget.step, widget.selected = -1, "Exp-op0"
    assert (widget.step, widget.selected, len(widget.run.kernels)) == (-1, "Exp-op0", 4)
