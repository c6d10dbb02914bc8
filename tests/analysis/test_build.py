import json
import runpy

import numpy as np
import pytest
from click.testing import CliRunner

import explorer as fx
from explorer.analysis.build import build, builds, cached_build
from explorer.cli import main
from explorer.graph import GraphBuilder
from explorer.live.back_end import Request
from explorer.live.installation import INSIDE
from explorer.live.kernel_cache import Built
from explorer.live.kernel_values import value_error
from tests.analysis.tuning import fake_compiler, roots, run_of
from tests.recordings import DATA, mindspore_python, run_folder


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def compiled(monkeypatch, cache):
    """The compiler fails on Abs, and takes a second for each op."""
    return fake_compiler(
        monkeypatch,
        cache,
        lambda types: (
            Built(failure="no Abs") if "Abs" in types else Built(len(types), 1e-6, was_checked=True)
        ),
    )


def with_abs():
    g = GraphBuilder("abs")
    value = g.input("x", (8,))
    for name in ("Exp", "Neg", "Exp", "Abs", "Sqrt", "Neg"):
        value = g.op(name, value)
    return g.build(value, cluster=False)


def test_equal_kernels_are_built_once_and_then_come_from_the_cache(compiled):
    run = run_of(roots(6), limit=2)
    assert cached_build(run) is None
    [kernel] = build(run, None).to_json()["kernels"]
    assert (kernel["uses"], kernel["compile_seconds"], kernel["failure"]) == (3, 2, None)
    assert build(run, None).to_json() == cached_build(run).to_json()
    assert compiled == [["Sqrt", "Sqrt"]]


@pytest.mark.parametrize(
    "damage", [b"", b"\xff{", b"[]", b"{}", b'{"compile_seconds": "9"}', b'{"other": 1}']
)
def test_a_damaged_entry_is_built_again(compiled, cache, damage):
    build(run_of(roots(2)), None)
    next(cache.rglob("*.json")).write_bytes(damage)
    assert build(run_of(roots(2)), None).builds
    assert len(compiled) == 2


def test_an_overrun_is_tried_again_only_with_more_time(compiled):
    run = run_of(roots(6))
    assert [builds(run, None, timeout=seconds) for seconds in (5, 4, 6)] == [False, False, True]
    assert len(compiled) == 2


def test_the_narrowest_fix_keeps_out_the_op_that_fails_and_keeps_the_other_flags(compiled):
    found = build(run_of(with_abs(), flags="--cpu_type=x"), None)
    assert [kernel.failure for kernel in found.failures] == ["no Abs"]
    assert found.fixes[0].flags == "--cpu_type=x --disable_cluster_ops=Abs --opt_level=2"
    assert found.fixes[0].after.launches == 3


def test_a_kernel_that_overruns_is_cut_up(compiled):
    found = build(run_of(roots(20)), None, timeout=10)
    assert found.failures[0].failure == "still compiling after 10 s"
    assert found.fixes[0].flags == "--composite_op_limit_size=9 --opt_level=2"


def test_where_nothing_can_be_known_it_says_so_without_mindspore():
    result = CliRunner().invoke(main, ["build", "--json", str(run_folder("mlp.gpu.2.10"))])
    printed = json.loads(result.stdout)
    assert (result.exit_code, printed["builds"], printed["fixes"]) == (0, None, [])
    assert "cannot be known" in printed["text"]
    assert {kernel["builds"] for kernel in printed["kernels"]} == {None}


@pytest.mark.mindspore
def test_akg_names_the_kernel_that_fails_and_a_flag_that_builds(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fx.capture(DATA / "half_dense.py", python=mindspore_python(), out="run")
    result = CliRunner().invoke(main, ["build", "run", "--json", "--python", mindspore_python()])
    printed = json.loads(result.stdout)
    failed = [kernel for kernel in printed["kernels"] if kernel["failure"]]
    assert (result.exit_code, len(failed), len(printed["kernels"])) == (1, 3, 5)
    assert all(
        each["source"].endswith("half_dense.py:14") and "StringImm" in each["failure"] for each in failed
    )
    assert all(0 < each["run_seconds"] < each["compile_seconds"] for each in printed["kernels"][3:])
    assert printed["fixes"][0]["flags"] == "--disable_cluster_ops=Cast --opt_level=2"


@pytest.mark.mindspore
def test_dvm_refuses_an_op_that_it_has_no_code_for():
    g = GraphBuilder("matmul")
    x = g.input("x", (128, 128), "float16")
    model = g.build(g.op("MatMulExt", g.op("Exp", g.op("Neg", x)), x, shape=(128, 128)), cluster=False)
    found = fx.build(
        model, python=mindspore_python(), target="ascend-dvm", flags="--enable_cluster_ops=MatMulExt"
    )
    assert [kernel.failure for kernel in found.kernels] == ["unsupported fused op: MatMulExt", None]
    assert ([fix.flags for fix in found.fixes], found.kernels[1].built) == (
        ["--opt_level=2"],
        Built(is_dry_run=True),
    )


def test_a_kernel_is_timed_on_tensors_laid_out_as_in_the_pool():
    pooled = runpy.run_path(str(INSIDE / "build_kernels.py"))["pooled"]
    wanted = [([32, 32], "float32"), ([3], "int32"), ([1], "bool"), ([300], "float16"), ([1], "float32")]
    arrays = list(pooled([{"shape": shape, "data_type": dtype} for shape, dtype in wanted]))
    first = arrays[0].ctypes.data
    assert first % 512 == 0
    assert [each.ctypes.data - first for each in arrays] == [0, 4096, 4608, 5120, 6144]
    assert [(list(each.shape), each.dtype.name) for each in arrays] == wanted
    assert all(each.all() for each in arrays)  # a zero could be divided by


def test_a_kernel_with_wrong_values_fails_and_gets_flags_that_avoid_it(monkeypatch, cache):
    def built_from(types):
        return Built(1, 1e-6, was_checked=True, value_error=0.23 if "Abs" in types else 0.0)

    fake_compiler(monkeypatch, cache, built_from)
    found = build(run_of(with_abs()), None)
    assert found.headline == "MindSpore 2.10.0 computes wrong values in 1 of 1 distinct kernel."
    assert "off by 23%" in found.failures[0].failure
    assert found.fixes[0].words == "keep Abs out of clusters"


@pytest.mark.parametrize(("shift", "expected"), [(1e-6, 0), (0.5, pytest.approx(0.5)), (np.nan, np.inf)])
def test_a_kernels_outputs_are_compared_with_a_plain_evaluation(tmp_path, shift, expected):
    run = run_of(roots(2))
    description = Request.of(run.kernels[0], run).describe()
    [[given]], [made] = description["input_desc"], description["output_desc"]
    values = np.full(given["shape"], 16, np.float32)
    tensors = {
        f"before {given['tensor_name']}": values,
        f"after {made['tensor_name']}": values / 8 * (1 + shift),
    }
    np.savez(tmp_path / "values.npz", **tensors)
    assert value_error(description, tmp_path / "values.npz") == expected
