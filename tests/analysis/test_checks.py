"""A real run checks us. The differences here are made by changing what the run says of itself."""

import json
import shutil
from dataclasses import replace

import pytest
from click.testing import CliRunner

import explorer as fx
from explorer.cli import main
from explorer.fusion import reconciler
from tests.readers.samples import of_run, write
from tests.recordings import run_facts, run_folder

SIMPLE = "simple.ascend.2.10"


def printed(*words):
    result = CliRunner().invoke(main, [*map(str, words), "--json"], catch_exceptions=False)
    return result.exit_code, json.loads(result.stdout)


def changed_run(tmp_path, pattern, old, new, name=SIMPLE):
    folder = shutil.copytree(run_folder(name), tmp_path / name)
    for file in folder.rglob(pattern):
        write(file, file.read_text().replace(old, new))
    return folder


@pytest.fixture
def misled(tmp_path):
    """The log gives a limit that the compiler did not have."""
    return changed_run(tmp_path, "run.log", 'limit_size":200', 'limit_size":3')


def test_a_run_that_agrees_is_exact_and_has_its_names():
    status, found = printed("split", run_folder(SIMPLE))
    assert (status, found["fidelity"], found["notes"]) == (0, "exact", [])
    assert [area["kernel"] for area in found["clusters"][0]["areas"]] == run_facts(SIMPLE)["names"]


def test_on_a_difference_the_compilers_kernels_are_shown(misled):
    run = fx.fuse(misled)
    assert (run.fidelity, sorted(run.kernels["kernel"])) == ("recorded", sorted(run_facts(SIMPLE)["names"]))
    assert "differs from MindSpore in 1 cluster" in run.notes[0] and run.decisions.empty
    together, apart = (
        run.why("Mul", "Neg"),
        run.why("GraphKernel_Exp_ReduceSum_split", "GraphKernel_Div_split"),
    )
    assert (together.fused, apart.fused, apart.reason.code, apart.fixes) == (True, False, "recorded", ())


def test_the_gpus_copies_are_among_the_compilers_kernels():
    name = "block16.gpu.2.10"
    run = fx.fuse(
        replace(fx.load(run_folder(name)), flags="--composite_op_limit_size=1 --disable_pass=x", target="cpu")
    )
    kernels = sorted(sorted(op.type for op in kernel.body.ops) for kernel in run.fusion.kernels)
    assert (run.fidelity, kernels) == ("recorded", run_facts(name)["kernels"])


def test_other_settings_are_then_not_called_exact(misled):
    run = fx.fuse(misled, limit=2)
    assert run.fidelity == "predicted" and "Under the run's own settings" in run.notes[0]
    assert fx.fuse(run_folder(SIMPLE), limit=2).fidelity == "exact"


def test_the_runs_own_settings_are_split_once_for_all_trials(misled, monkeypatch):
    model, calls, real = fx.load(misled), [], reconciler.split_cluster
    monkeypatch.setattr(reconciler, "split_cluster", lambda *arguments: calls.append(1) or real(*arguments))
    assert {fx.fuse(model, limit=limit).fidelity for limit in (1, 2, 4)} == {"predicted"} and len(calls) == 1


def test_flags_that_the_input_lacks_can_be_given():
    dumps = [of_run(name, "chain.ascend.2.10") for name in ("*shrink_only*", "*_kernel_splitter*")]
    assert fx.fuse(fx.load(*dumps), "ascend-dvm", flags="--dump_as_text").fidelity == "exact"


def test_a_result_of_another_graph_or_half_written_is_not_used(tmp_path):
    folder = changed_run(tmp_path, "*_kernel_splitter*", "-op", "-op9")
    for _ in range(2):
        run = fx.fuse(folder)
        assert (run.fidelity, run.notes[0][:7], run.kernels["kernel"].count()) == ("exact", "Skipped", 0)
        write(next(folder.rglob("*_kernel_splitter*")), of_run("*_kernel_splitter*").read_text()[:4096])


def test_a_prediction_is_first_tried_on_the_runs_own_flags(tmp_path):
    flags = "--disable_cluster_ops=Mul"
    assert fx.fuse(run_folder(SIMPLE), flags=flags).notes == []
    run = fx.fuse(changed_run(tmp_path, "*stage0*", "PrimFunc_Exp(", "PrimFunc_Log("), flags=flags)
    assert run.fidelity == "predicted"
    assert "gives 2 of its 3 kernels. It misses Exp ReduceSum (perhaps device_nets.py:39)" in run.notes[0]


@pytest.mark.parametrize(
    ("dumps", "first"),
    [
        ("00[12]*", "graph_kernel_expander"),
        ("00[0-9][0-9]_stage[23]*", "reorder_ops"),
        ("00[0-9][0-9]_stage3*", "extend_output_for_update_state"),
    ],
)
def test_verify_names_the_first_pass_that_differs(dumps, first, tmp_path):
    status, found = printed(
        "verify",
        changed_run(tmp_path, dumps, "PrimFunc_Neg(", "PrimFunc_Abs(") / "ir",
        "--target",
        "ascend-dvm",
        "--release",
        "2.10",
    )
    assert (status, found["first_pass"], [each["kind"] for each in found["divergences"]]) == (
        1,
        first,
        ["pass"],
    )
    assert "Abs" in found["divergences"][0]["compiler"] and "Neg" in found["divergences"][0]["explorer"]


def test_verify_needs_no_log():
    dumps = run_folder(SIMPLE) / "ir", "--target", "ascend-dvm", "--release", "2.10"
    (agrees, same), (differs, other) = printed("verify", *dumps), printed("verify", *dumps, "--limit", 3)
    assert (agrees, same["first_pass"], same["passes"]) == (0, None, 16)
    assert (differs, other["first_pass"], other["divergences"][0]["kind"]) == (
        1,
        "graph_kernel_splitter",
        "kernels",
    )


def test_why_and_sweep_on_a_replay_are_predictions():
    dump = of_run("*_kernel_splitter*")
    asked = ("split", dump), ("why", dump, "Mul", "Neg"), ("sweep", dump)
    assert [printed(*each)[1]["fidelity"] for each in asked] == ["recorded", "predicted", "predicted"]


def test_packs_are_checked_too(tmp_path):
    name = "mlp-parallel.gpu.2.10"
    folder = changed_run(
        tmp_path, "run.log", '"enable_parallel_fusion":true', '"enable_parallel_fusion":false', name
    )
    split, (status, verified) = printed("split", folder)[1], printed("verify", folder)
    assert (
        split["packs"] == run_facts(name)["packs"]
        and "but our parallel fusion makes no pack" in split["notes"][0]
    )
    assert (status, verified["first_pass"]) == (1, "parallel_fusion")
