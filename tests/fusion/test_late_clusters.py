"""The second cluster pass, of dynamic-shape fusion on CPU and GPU."""

import pytest

import explorer as fx
from explorer.fusion.pipeline import fuse
from explorer.fusion.settings import Settings
from explorer.readers import load
from tests.recordings import run_facts, run_folder


def dump(run, name):
    return next(run_folder(run).rglob(f"*{name}*.ir"))


def test_a_cpus_run_shows_the_kernels_under_the_compilers_names():
    run = fx.fuse(run_folder("dyn.cpu.2.10"))
    assert run.fidelity == "exact" and not any("more kernel" in note for note in run.notes)
    assert sorted(run.kernels["kernel"]) == sorted(run_facts("dyn.cpu.2.10")["names"])
    assert run.rerun(limit=1).kernels["types"].tolist() == ["Mul Add", "ReduceSum", "Exp ReduceSum"]
    assert run.rerun(flags="--opt_level=2").kernels.empty


def test_why_tells_what_is_fused_and_what_the_pass_does_not_take():
    run = fx.fuse(run_folder("dyn.cpu.2.10"))
    assert run.why("Mul", "Add").fused
    assert run.why("Add", "Sigmoid").reason.code == "not-listed-for-dynamic-shapes"


@pytest.mark.parametrize("start", ["stage0_preprocess_7", "shape_ops_splitter"])
@pytest.mark.parametrize(
    ("run", "target"),
    [("dynmix.cpu.2.10", "cpu"), ("dynmix.gpu.2.10", "gpu"), ("dynmix.gpu.2.10", "gpu-dynamic")],
)
def test_static_and_dynamic_kernels_are_predicted_from_either_dump(run, target, start):
    facts = run_facts(run)
    fusion = fuse(load(dump(run, start)), Settings.of(target, "2.10", facts["flags"]))
    ours = [kernel.label for kernel in fusion.parallel().kernels.values()]
    assert fusion.fidelity == "predicted"
    assert sorted(ours) == sorted(name.partition("_")[2].rpartition("-op")[0] for name in facts["names"])
