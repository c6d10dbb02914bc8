import threading

import pytest

from explorer.examples.device import buffer_fusion, kernel_build
from explorer.graph import ExplorerError
from explorer.kernels.tbe import BuildProcess, SimulatedCompiler, TbeGraph, TbeOptions, form_scopes
from explorer.kernels.tbe.outcomes import Compiled, Failed, LoneOp
from tests.kernels.tbe_graphs import Net


@pytest.fixture(autouse=True)
def no_tune_dump(monkeypatch):
    monkeypatch.delenv("ENABLE_TUNE_DUMP", raising=False)


def scopes(model=kernel_build, **options):
    return form_scopes(TbeGraph(model().graphs[0].latest, TbeOptions(**options)))


def codes(builds):
    return [each.outcome.code for each in builds]


def test_a_first_build_and_a_second():
    process = BuildProcess()
    first = process.build(scopes())
    assert codes(first.scopes) == ["compiled", "duplicate", "compiled", "refused"]
    assert [scope.is_fused for scope in first.scopes] == [True, True, True, False]
    assert (first.is_simulated, first.warnings, first.fatal) == (True, (), [])
    assert process.restarted().build(scopes()).counts == {"cache-hit": 3, "refused": 1}
    assert process.build(scopes(device_id=1)).counts == first.counts


@pytest.mark.parametrize(
    ("tune_mode", "tune_dump", "code"),
    [
        ("NO_TUNE", "true", "cache-hit"),
        ("RL", "FALSE", "cache-hit"),
        ("RL", "True", "compiled"),
        ("GA", "", "compiled"),
    ],
)
def test_tuning_passes_the_cache_by(tune_mode, tune_dump, code):
    fusion = scopes(tune_mode=tune_mode)
    process = BuildProcess(cache=[fusion.kernel(1).name], tune_dump=tune_dump)
    assert process.build(fusion).scopes[0].outcome.code == code


def test_tune_dump_is_read_from_the_environment(monkeypatch):
    monkeypatch.setenv("ENABLE_TUNE_DUMP", "1")
    with pytest.raises(ExplorerError):
        BuildProcess()


def test_a_failed_scope_is_built_op_by_op_and_not_retried():
    process = BuildProcess(SimulatedCompiler(fail=["te_fusion_conv2d_relu_*"]))
    failed, twin, *_ = process.build(scopes()).scopes
    assert (failed.outcome.code, codes(failed.op_builds)) == ("failed", ["compiled", "compiled"])
    assert (twin.outcome.loads, codes(twin.op_builds)) == (False, ["duplicate", "duplicate"])
    assert process.build(scopes()).scopes[0].outcome.code == "duplicate"
    assert process.restarted().build(scopes()).scopes[0].outcome.code == "failed"


def test_a_failed_single_op_is_fatal():
    build = BuildProcess(SimulatedCompiler(fail=["Sqrt_*"])).build(scopes())
    assert [each.kernel.request["op_info"]["Type"] for each in build.fatal] == ["Sqrt"]


def test_the_older_layout_has_no_duplicates_and_retries():
    process = BuildProcess(SimulatedCompiler(fail=["te_fusion_*tanh*"]))
    assert codes(process.build(scopes(layout="v0.5")).scopes) == ["compiled", "compiled", "failed"]
    assert codes(process.build(scopes(layout="v0.5")).scopes) == ["cache-hit", "cache-hit", "failed"]


def test_a_compiler_of_ones_own_runs_on_several_workers():
    both_running = threading.Barrier(2, timeout=30)

    def compiler(kernel):
        if kernel.name.startswith("te_fusion"):
            both_running.wait()
        if "tanh" in kernel.name:
            raise MemoryError("buffer too small")
        return not kernel.name.startswith("Mul")

    build = BuildProcess(compiler).build(scopes())
    assert build.scopes[0].outcome == Compiled(is_simulated=False)
    assert build.scopes[2].outcome == Failed("buffer too small", is_simulated=False)
    assert codes(build.scopes[3].op_builds) == ["failed", "compiled"]


def test_only_the_older_layout_fuses_a_scope_of_one_op():
    assert BuildProcess().build(scopes(buffer_fusion)).scopes[1].unused_because == LoneOp("Conv2D-op1")
    assert BuildProcess().build(scopes(buffer_fusion, layout="v0.5")).scopes[1].is_fused


def test_differently_wired_scopes_that_share_a_name_are_warned_of():
    g = Net()
    left, right = (g.conv(g.image(name), "Conv2DBackpropInput") for name in "ab")
    other = g.op("Square", g.image("c"))
    build = BuildProcess().build(form_scopes(g.view(g.op("Abs", left - other), g.op("Abs", other - right))))
    assert codes(build.scopes) == ["compiled", "duplicate"]
    assert [warning.name for warning in build.warnings] == [build.scopes[0].kernel.name]
