"""`bisect`, with planted faults in place of real runs, and once on a real fault."""

import ast
import json
import math
import subprocess
from dataclasses import replace

import pytest
from click.testing import CliRunner

import explorer as fx
from explorer.analysis.bisect.cases import CaseWriter
from explorer.analysis.search.edits import Exclude, SwitchPass
from explorer.analysis.search.goals.restore import restore, suspects
from explorer.analysis.search.trials import Trials
from explorer.cli import main
from explorer.graph import ExplorerError, GraphBuilder
from tests.analysis.planted import Alone, plant, turning
from tests.analysis.tuning import run_of, stand_in_script
from tests.recordings import DATA, mindspore_python

TYPES = ("Exp", "Neg", "Abs", "Sqrt", "Log", "Tanh", "Rsqrt", "Reciprocal")


def many_types(flags=None):
    """Each op type has a kernel of its own."""
    g = GraphBuilder("many")
    outputs = [g.op(name, g.input(f"x{name}", (8,)) + g.input(f"y{name}", (8,))) for name in (*TYPES, "Sin")]
    return run_of(g.build(*outputs, cluster=False), flags=flags)


def search(fusion, is_wrong):
    tried = set()

    def works(trial, left):
        tried.add(trial.settings.flags.text)
        return not is_wrong(trial.fusion)

    return restore(Trials(fusion), works), len(tried)


def fuses(*types):
    return lambda fusion: any(op.type in types for kernel in fusion.kernels for op in kernel.body.ops)


@pytest.mark.parametrize("culprit", TYPES)
def test_the_runs_grow_with_the_logarithm_of_the_suspects(culprit):
    edits, runs = search(many_types(), fuses(culprit))
    assert edits == (Exclude(culprit, "cluster"),)
    assert runs <= math.ceil(math.log2(len(suspects(many_types())[0]))) + 1


def test_two_culprits_are_both_found():
    edits, _ = search(many_types(), fuses("Neg", "Tanh"))
    assert {edit.op_type for edit in edits} == {"Neg", "Tanh"}


def test_an_op_that_the_flags_force_is_suspected_first():
    assert search(many_types("--enable_cluster_ops=Sin"), fuses("Sin")) == ((Exclude("Sin", "cluster"),), 1)


def test_a_pass_is_blamed_before_the_ops_that_it_rewrites():
    g = GraphBuilder("square")
    square = g.op("Pow", g.op("Exp", g.input("x", (8,))) + 1.0, 2.0)
    edits, _ = search(run_of(g.build(square, cluster=False)), fuses("Mul"))
    assert edits == (SwitchPass("highlevelopt1.arithmetic_simplify", on=False),)


def test_a_fault_outside_the_captured_graph_ends_the_search_early():
    edits, runs = search(many_types(), lambda fusion: True)
    assert edits == ()
    assert runs <= 6


def test_a_nan_is_traced_to_its_kernel_with_flags_and_a_script(monkeypatch, tmp_path):
    job = plant(monkeypatch, turning(), "Transpose", math.nan)
    (tmp_path / "reproducer.py").write_text("mine")
    found = fx.bisect(job, out=tmp_path).to_json()
    assert (found["differs"], found["flags"]) == (True, "--disable_cluster_ops=Transpose --opt_level=2")
    assert [each["ops"] for each in found["culprits"]] == [["Transpose"]]
    assert "NaN" in found["findings"][0]["notes"][0]
    assert (tmp_path / "reproducer.py").read_text() == "mine"
    assert found["reproducer"] == str(tmp_path / "reproducer_2.py")
    assert "primitive('Transpose')" in ast.unparse(ast.parse((tmp_path / "reproducer_2.py").read_text()))


def test_a_kernel_that_is_more_accurate_than_the_plain_ops_is_no_fault(monkeypatch):
    nearer = Alone(0.02, 0.5, "float32", error_on=1e-4, error_off=0.5)
    found = fx.bisect(plant(monkeypatch, turning(), "Transpose", 2.0, nearer))
    assert (found.differs, found.culprits, found.flags) == (False, (), "--opt_level=2")
    assert "The fused result is nearer to a run in float32" in repr(found)


def test_a_healthy_job_takes_three_runs(monkeypatch):
    found = fx.bisect(plant(monkeypatch, turning(), "Transpose", 1.001))
    assert (found.differs, found.runs, found.script) == (False, 3, None)


def test_a_job_that_cannot_repeat_itself_is_told_so(monkeypatch):
    with pytest.raises(ExplorerError, match="does not repeat itself"):
        fx.bisect(plant(monkeypatch, turning(), "Transpose", 1.0, drift=1.0))


@pytest.mark.parametrize(("failure", "timeout"), [("exit 3", 60), ("sleep 60", 1)])
def test_a_check_judges_by_its_exit_status_and_a_hang_counts_as_wrong(monkeypatch, failure, timeout):
    monkeypatch.setattr("explorer.live.running._SECONDS_FOR_THE_BACKGROUND", 0)
    job = plant(monkeypatch, turning(), "Transpose", 1.0)
    check = f'case "$MS_DEV_GRAPH_KERNEL_FLAGS" in *Transpose*|*level=0*) ;; *) {failure};; esac'
    found = fx.bisect(job, check=check, timeout=timeout)
    assert (found.differs, found.fix.words) == (True, "keep Transpose out of clusters")


def test_a_check_that_also_fails_with_fusion_off_blames_nothing(tmp_path):
    result = CliRunner().invoke(main, ["bisect", "--check", "false", str(stand_in_script(tmp_path))])
    assert result.exit_code == 2
    assert "also fails with fusion off" in result.stderr


def test_the_reproducer_holds_no_name_and_no_tensor_of_the_users():
    graph = turning().graphs[0].unfused
    table = replace(graph.inputs[1], is_constant=True, value=(31337.0,) * 64)
    ops = tuple(
        replace(op, inputs=tuple(table if t is graph.inputs[1] else t for t in op.inputs)) for op in graph.ops
    )
    source = CaseWriter("Case1", replace(graph, ops=ops)).source
    assert "secret" not in source
    assert "31337" not in source
    assert "INPUTS = [((8, 8), 'float16'), ((8, 8), 'float16')]" in source


@pytest.mark.parametrize(
    ("dtype", "order", "warns"),
    [("float16", (1, 0), True), ("float32", (1, 0), False), ("float16", (1, 0, 2), False)],
)
def test_advise_warns_of_a_transpose_that_akg_gets_wrong(monkeypatch, tmp_path, dtype, order, warns):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    advice = fx.advise(turning(dtype, order))
    assert ("known-wrong" in [each.code for each in advice.findings]) is warns
    assert ("--disable_cluster_ops=Transpose" in advice.flags) is warns


@pytest.mark.mindspore
def test_the_real_fault_of_a_float16_transpose(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = DATA / "jobs" / "half_transpose.py"
    result = CliRunner().invoke(main, ["bisect", "--json", "--python", str(mindspore_python()), str(script)])
    found = json.loads(result.stdout)
    assert (result.exit_code, found["differs"]) == (1, True)
    assert [(each["ops"], each["sources"]) for each in found["culprits"]] == [
        (["Transpose"], [f"{script}:8"])
    ]
    assert found["runs"] <= 12
    shown = subprocess.run(
        [mindspore_python(), found["reproducer"]], capture_output=True, timeout=300, check=False
    )
    assert (shown.returncode, b'"stage": "against float32"' in shown.stdout) == (1, True)
