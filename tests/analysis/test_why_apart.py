"""Parting fused ops, and what a kernel computes in which dtype."""

from dataclasses import replace

import pytest

import explorer as fx
from explorer.graph import CompiledGraph
from tests.recordings import run_folder


def mixed(*, cluster=False):
    g = fx.GraphBuilder()
    wide = g.op("Cast", g.op("Exp", g.input("x", (8, 8), "float16")), dtype="float32")
    return g.build(g.op("Log", g.op("Abs", g.op("Sqrt", wide))), cluster=cluster)


@pytest.mark.parametrize("cluster", [False, True])
@pytest.mark.parametrize("target", ["cpu", "gpu", "ascend-dvm"])
@pytest.mark.parametrize("pair", [("Exp", "Log"), ("Sqrt", "Abs")])
def test_every_fix_parts_the_two_and_the_cheapest_is_first(target, pair, cluster):
    run = fx.fuse(mixed(cluster=cluster), target)
    answer = run.why(*pair, apart=True)
    assert answer.fused and len(answer.fixes[0].changed) == 1
    assert not any(run.rerun(flags=fix.flags).why(*pair).fused for fix in answer.fixes)
    assert answer.fixes[0].after.launches == 2


@pytest.mark.parametrize("name", ["simple.ascend.2.10", "mlp.cpu.2.10", "mlp.gpu.2.10"])
def test_on_real_runs(name):
    run = fx.fuse(fx.load(run_folder(name)))
    kernel = max(run.fusion.kernels, key=lambda kernel: len(kernel.body.ops))
    pair = kernel.body.ops[0].name, kernel.body.ops[-1].name
    fixes = run.why(*pair, apart=True).fixes
    assert fixes and not any(run.rerun(flags=fix.flags).why(*pair).fused for fix in fixes)


def test_a_flag_of_ones_own_is_taken_back():
    g = fx.GraphBuilder()
    run = fx.fuse(g.build(g.op("Cos", -g.input("x", (8,))), cluster=False), flags="--enable_cluster_ops=Cos")
    assert "--opt_level=2" in [fix.flags for fix in run.why("Neg", "Cos", apart=True).fixes]


def test_ops_that_are_apart_need_no_fix_and_one_op_cannot_be_parted():
    run = fx.fuse(mixed(), limit=1)
    answer = run.why("Exp", "Cast", apart=True)
    assert (answer.fused, answer.fixes, answer.advice) == (False, (), "They are apart already.")
    with pytest.raises(fx.ExplorerError, match="name two"):
        run.why("Exp", apart=True)


def test_each_op_has_its_dtype():
    kernel = fx.fuse(mixed()).why("Exp", "Log", apart=True).to_json()["kernel"]
    assert [op["dtype"] for op in kernel["ops"]] == ["float16", "float16 → float32", *["float32"] * 3]
    assert (kernel["casts_added"], kernel["casts_removed"]) == ((), ())


def test_casts_that_widen_a_sum_are_added():
    g = fx.GraphBuilder()
    model = g.build(g.op("ReduceSum", g.op("Exp", g.input("x", (8, 8), "float16")), axis=0), cluster=False)
    contents = fx.fuse(model, "gpu").why("Exp", "ReduceSum", apart=True).contents
    assert [op.note for op in contents.ops if op.type == "Cast"] == ["added by fusion"] * len(
        contents.casts_added
    )
    assert contents.casts_added[0].endswith("float16 → float32")
    assert [(op.dtype, op.note) for op in contents.ops if op.type == "ReduceSum"] == [
        ("float32", "written in float16")
    ]


def test_an_op_that_a_moved_cast_narrows_says_how_it_was_written():
    g = fx.GraphBuilder()
    wide = g.op("Cast", g.op("Exp", g.input("x", (8, 8), "float16")), dtype="float32")
    contents = fx.fuse(g.build(-wide, cluster=False)).why("Exp", "Neg", apart=True).contents
    assert [(op.dtype, op.note) for op in contents.ops if op.type == "Neg"] == [
        ("float16", "written in float32")
    ]


def test_casts_that_the_splitters_input_lacks_were_removed():
    def graph(*dtypes, cluster):
        g = fx.GraphBuilder()
        value = g.op("Exp", g.input("x", (8, 8)))
        for dtype in dtypes:
            value = g.op("Cast", value, dtype=dtype)
        return g.build(g.op("Log", value), cluster=cluster).graphs[0].latest

    both = CompiledGraph(graph("float16", "float32", cluster=False), graph(cluster=True))
    contents = fx.fuse(fx.Model("both", (both,))).why("Exp", "Log", apart=True).contents
    assert [cast.rpartition(", ")[2] for cast in contents.casts_removed] == [
        "float32 → float16",
        "float16 → float32",
    ]


def test_casts_of_a_real_run_and_without_its_earlier_dump():
    model = fx.load(run_folder("normbf.ascend.2.10"))
    (added,) = fx.fuse(model).why("sqrt", "div", apart=True).contents.casts_added
    assert added.endswith("float32 → bfloat16")
    late = replace(model, graphs=(CompiledGraph(clustered=model.graphs[0].clustered),))
    answer = fx.fuse(late).why("sqrt", "div", apart=True)
    assert answer.contents.casts_added is None and "stage0" in str(answer)


def test_a_kernel_tells_its_ops_its_lines_and_where_it_ends():
    run = fx.fuse(fx.load(run_folder("simple.ascend.2.10")))
    answer = run.why("GraphKernel_Exp_ReduceSum_split-op0")
    assert [op.type for op in answer.contents.ops] == ["Exp", "ReduceSum"]
    assert "device_nets.py:39" in answer.headline and answer.reason.code == "class"
    between = run.why("GraphKernel_Exp_ReduceSum_split-op0", "GraphKernel_Div_split-op0")
    assert (between.fused, between.reason) == (False, answer.reason)
