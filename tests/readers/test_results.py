"""The compiler's results as input: dumps after the splitter, final graphs, and `graph_kernel_dump`."""

import re
from dataclasses import replace

import pytest

import explorer as fx
from explorer.graph import InputError
from explorer.graph.graph import renumbering
from tests.readers.samples import FAULTS, of_run, text_of, write
from tests.recordings import DATA, run_facts, run_folder

SIMPLE = [["Mul", "Add", "Neg", "Exp", "Add", "Div", "ReduceSum"], ["Exp", "ReduceSum"], ["Div"]]


def kernel_types(run):
    return sorted(sorted(op.type for op in kernel.body.ops) for kernel in run.fusion.kernels)


def test_a_final_graph_gives_the_kernels_that_it_prints_as_primitives():
    run = fx.fuse(FAULTS / "dvm_final_graph.ir")
    assert (run.fidelity, run.target) == ("recorded", "ascend-dvm")
    assert run.kernels[["kernel", "types"]].to_numpy().tolist() == [
        ["Default/GraphKernel_Exp_ReduceSum_split-op0", "Exp ReduceSum"],
        ["Default/GraphKernel_Log_Neg_split-op0", "Log Neg"],
    ]
    assert "dvm_kernel_" in run.notes[0]


def test_why_tells_what_a_final_graph_shows_and_invents_nothing():
    run = fx.fuse(FAULTS / "dvm_final_graph.ir")
    together, apart = run.why("Log"), run.why("ReduceSum", "Log")
    assert (together.fused, "Neg" in together.headline, together.fixes) == (True, True, ())
    assert (apart.fused, apart.reason.code, apart.fixes) == (False, "recorded", ())
    assert run.rerun(limit=1, flags="--enable_cluster_ops=Log").kernels.equals(run.kernels)
    for ask in (lambda: run.kernel_json("Log"), lambda: fx.sweep(run)):
        with pytest.raises(fx.ExplorerError, match="shape_ops_splitter"):
            ask()


@pytest.mark.parametrize(
    "pattern", ["graph_build*", "dvm_kernel*", "*convert_call_to_prim*", "*_kernel_splitter*"]
)
def test_each_kind_of_result_is_known_by_its_content(pattern, tmp_path):
    run = fx.fuse(write(tmp_path / "attachment", text_of(of_run(pattern))), "ascend-dvm")
    assert (run.fidelity, list(run.kernels["kernel"])) == (
        "recorded",
        run_facts("simple.ascend.2.10")["names"],
    )
    assert [types.split() for types in run.kernels["types"]] == SIMPLE


def test_a_dvm_dump_has_dtypes_and_lines_but_no_edges():
    run = fx.fuse(of_run("dvm_kernel*"))
    assert set(run.kernels["source"]) == {"device_nets.py:39"}
    assert run.kernel_json("Neg")["output_desc"][0]["data_type"] == "float32"
    assert (
        run.why("GraphKernel_Exp_ReduceSum_split-op0", "GraphKernel_Div_split-op0").reason.code == "recorded"
    )


def test_the_machine_code_in_a_dvm_dump_is_passed_over(tmp_path):
    code = "[dvm kernel] GraphKernel_Div_split GraphKernel_Div_split-op0\nvgraph() {\n  %0(a) = Load\n}\n"
    text = text_of(of_run("dvm_kernel*")).replace("\n[func graph]", f"\n{code}[func graph]") + code
    assert len(fx.fuse(write(tmp_path / "dump", text)).kernels) == 3
    with pytest.raises(InputError, match="machine code"):
        fx.load(write(tmp_path / "dump", code))


@pytest.mark.parametrize("name", ["simple.ascend.2.10", "block16.ascend.2.10"])
def test_a_final_graph_with_its_dvm_dump_can_be_replayed(name):
    run = fx.fuse(fx.load(of_run("graph_build*", name), of_run("dvm_kernel*", name), of_run("run.log", name)))
    whole = fx.fuse(run_folder(name))
    assert (run.fidelity, run.fusion.real_run.misses) == ("recorded", ())
    assert kernel_types(run.rerun(limit=3)) == kernel_types(whole.rerun(limit=3))


@pytest.mark.parametrize(
    "name", ["normbf.ascend.2.10", "block16.ascend.2.10", "block16.gpu.2.10", "mlp.cpu.2.10"]
)
def test_rejoined_kernels_split_as_the_real_clusters_did(name):
    run = fx.fuse(fx.load(of_run("*_kernel_splitter*", name), of_run("run.log", name)))
    assert (run.fidelity, kernel_types(run)) == ("recorded", run_facts(name)["kernels"])
    assert len(run.fusion.splits) == len(fx.fuse(run_folder(name)).fusion.splits)
    assert any("gives the recorded ones" in note for note in run.notes)
    assert run.rerun(limit=2).fidelity == "predicted"


def test_the_reason_from_a_replay_is_that_of_the_real_run():
    pair = "GraphKernel_Exp_ReduceSum_split-op0", "GraphKernel_Div_split-op0"
    runs = fx.fuse(of_run("*_kernel_splitter*"), "ascend-dvm"), fx.fuse(run_folder("simple.ascend.2.10"))
    replayed, real = (run.why(*pair) for run in runs)
    assert (replayed.fused, replayed.reason.text) == (False, real.reason.text)
    assert "ReduceSum" in real.ops[0] and "Div" in real.ops[1]


def test_a_replay_that_fails_says_so_and_keeps_the_recorded_kernels():
    name = "clamp.ascend.2.10"
    model = fx.load(of_run("*_kernel_splitter*", name))
    run = fx.fuse(replace(model, target="ascend-dvm", flags="--composite_op_limit_size=1"))
    assert (run.fidelity, kernel_types(run)) == ("recorded", run_facts(name)["kernels"])
    assert any("gives other kernels" in note for note in run.notes)


def test_a_list_of_clusters_claims_no_kernel():
    run = fx.fuse(DATA / "whole-graph" / "mlp" / "cluster-dump.txt")
    assert (run.fidelity, len(run.areas), run.kernels["kernel"].isna().all()) == ("recorded", 2, True)
    assert "before the split" in repr(run)
    assert list(fx.fuse(of_run("graph_kernel_cluster_*.txt")).areas["types"]) == [
        "Mul Add Sigmoid SumExt Exp SumExt Div"
    ]
    with pytest.raises(fx.ExplorerError, match="in one cluster"):
        fx.fuse(of_run("graph_kernel_cluster_*.txt")).why("Mul", "Add")


@pytest.mark.parametrize(
    "name", ["block16.gpu.2.10", "mlp-parallel.gpu.2.10", "train16-parallel.ascend.2.10"]
)
def test_a_folder_gives_the_final_names_and_the_packs(name):
    run, facts = fx.fuse(run_folder(name)), run_facts(name)
    clears_memory = re.compile(r".*GraphKernel_BroadcastTo_inplace_assign_builder-op\d+")
    assert {each for each in facts["names"] if not clears_memory.fullmatch(each)} <= set(
        run.kernels["kernel"]
    )
    assert list(run.model.graphs[0].result.packs or ()) == facts["packs"]


@pytest.mark.parametrize("earlier", ["*shrink_only*", "*stage0_preprocess_7*"])
def test_a_final_graph_names_the_kernels_of_an_earlier_dump(earlier):
    run = fx.fuse(fx.load(of_run(earlier), of_run("graph_build*"), of_run("run.log")))
    assert run.fidelity == ("predicted" if "stage0" in earlier else "exact")
    assert list(run.kernels["kernel"]) == run_facts("simple.ascend.2.10")["names"]


def test_an_op_that_is_on_no_list_is_explained_in_a_final_graph():
    run = fx.fuse(of_run("graph_build*", "block16.ascend.2.10"))
    assert (run.why("MatMulExt-op0").reason.code, run.why("MatMulExt-op0").fixes) == ("not-listed", ())


def test_a_final_graph_without_kernels_says_that_fusion_may_have_been_off(tmp_path):
    run = fx.fuse(write(tmp_path / "graph_build_0_0001.ir", text_of(of_run("*stage0_preprocess_7*"))))
    assert run.kernels.empty and any("fusion was off" in note for note in run.notes)
    assert len(run.rerun("ascend-dvm", flags="--opt_level=2").kernels) == 3


def test_names_are_counted_afresh_along_the_graph():
    earlier = ["a/Sum-op1", "a/Add-op3", "a/Sum-op0", "b/Exp-op7", "b/Exp-op5", "b/Neg-op0", "b/Neg-op1"]
    later = ["a/Sum-op0", "a/Sum-op1", "a/Add-op0", "b/Exp-op5", "b/Exp-op7", "b/Neg-op1"]
    assert renumbering(earlier, later) == {
        "a/Sum-op1": "a/Sum-op0",
        "a/Sum-op0": "a/Sum-op1",
        "a/Add-op3": "a/Add-op0",
        **{name: name for name in ("b/Exp-op5", "b/Exp-op7", "b/Neg-op1")},
    }


def test_all_of_a_folders_files_by_name_equal_the_folder():
    folder = run_folder("simple.ascend.2.10")
    named, whole = fx.fuse(fx.load(*filter(lambda path: path.is_file(), folder.rglob("*")))), fx.fuse(folder)
    assert (named.kernels.equals(whole.kernels), named.fidelity, named.notes) == (True, "exact", whole.notes)
