"""The tables of Ascend and GPU profiles, and those without times. `data/README.md` gives their origin."""

import os
import shutil

import pytest

import explorer as fx
from explorer.graph import InputError
from tests.readers.samples import PROFILED, write
from tests.recordings import DATA, run_folder, unpacked

TABLES = DATA / "tables"
UNNAMED = TABLES / "op_summary_dvm_unnamed.csv"
FUSION_OFF = TABLES / "cpu_op_detail_info_fusion_off.csv"
SIMPLE = "simple.ascend.2.10"


def shares(*paths):
    return fx.advise(fx.fuse(fx.load(*paths))).to_json()["shares"]


def test_kernel_details_joins_the_launchs_name_and_the_devices():
    run = fx.fuse(fx.load(run_folder(SIMPLE), TABLES / "kernel_details.csv"))
    assert list(run.kernels["seconds"]) == pytest.approx([25e-6, 9.5e-6, 5.5e-6])
    assert (run.profile["basis"], run.profile["matched_share"]) == ("this run", pytest.approx(0.8))


@pytest.mark.parametrize(
    ("name", "share", "lines"),
    [
        (UNNAMED.name, 0.8, ["4 launches of DVM kernels without names", "ascend-dvm, release and flags not"]),
        ("gpu_op_detail_info_0.csv", 450 / 920, ["1 kernel of 2 ops", "GPU, release and flags not known"]),
        ("aicore_intermediate_0_detail.csv", 0.3, ["Ascend, release and flags not", "an older MindSpore"]),
    ],
)
def test_a_profile_alone_shows_its_device_and_its_share(name, share, lines):
    run = fx.fuse(TABLES / name)
    assert run.profile["fused_share"] == pytest.approx(share)
    assert [line for line in lines if line not in f"{run!r} {run.notes}"] == []


def test_a_gpus_ops_are_told_apart_by_their_full_names():
    timings = fx.load(TABLES / "gpu_op_detail_info_0.csv").profile.timings
    assert [each.seconds for each in timings if "MatMul" in each.name] == pytest.approx([280e-6, 190e-6])


@pytest.mark.parametrize("table", [UNNAMED, FUSION_OFF, TABLES / "gpu_op_detail_info_0.csv"])
def test_a_profile_that_does_not_fit_leaves_the_verdict_as_it_was(table):
    assert shares(run_folder(SIMPLE), table) == shares(run_folder(SIMPLE))


def test_a_profile_with_fusion_off_shows_what_fusion_could_gain():
    run = fx.fuse(fx.load(unpacked(PROFILED), FUSION_OFF))
    assert (run.profile["basis"], run.profile["matched_share"]) == ("fusion off", 1)
    plain = {op.type for graph in run.fusion.final_graphs for op in graph.ops if not op.body}
    rows = [
        (each.name.rpartition("/")[2].partition("-")[0], each.seconds) for each in run.model.profile.timings
    ]
    surely_joined = sum(seconds for op_type, seconds in rows if op_type not in plain)
    at_most = sum(seconds for op_type, seconds in rows if op_type not in ("MatMul", "AdamWeightDecay"))
    time = fx.advise(run).to_json()["shares"]["time"]
    share = time["fused"] / (time["fused"] + time["fusible"] + time["fixed"])
    assert 0.1 < surely_joined / run.profile["seconds"] <= share + 1e-9 < at_most / run.profile["seconds"]
    assert run.kernels["seconds"].isna().all()


def test_a_profile_with_fusion_off_needs_the_ops_before_fusion():
    splitter_input = next(unpacked(PROFILED).rglob("*shape_ops_splitter*"))
    assert "time" not in shares(splitter_input, FUSION_OFF)


def test_the_slices_of_one_rank_are_added_up_once(tmp_path):
    header, *rows = UNNAMED.read_text().splitlines(keepends=True)
    for rank, copies in ((0, 1), (1, 5)):
        top = tmp_path / f"host_{rank}_ascend_ms"
        write(top / f"profiler_info_{rank}.json", "{}")
        for name, part in (
            ("0_20250101120000", rows[:2]),
            ("0_20250101130000", rows[:2]),
            ("1_20250101130000", rows[2:]),
        ):
            file = top / "PROF_1" / "mindstudio_profiler_output" / f"op_summary_slice_{name}.csv"
            os.utime(write(file, "".join([header, *part * copies])), (rank, rank))
    assert fx.load(tmp_path).profile.timings == fx.load(UNNAMED).profile.timings


def test_the_devices_times_win_over_the_hosts(tmp_path):
    shutil.copy(TABLES / "gpu_op_detail_info_0.csv", tmp_path)
    shutil.copy(FUSION_OFF, tmp_path / "cpu_op_detail_info_0.csv")
    assert fx.load(tmp_path).profile.file.endswith("gpu_op_detail_info_0.csv")


def test_how_long_memory_was_held_is_no_kernels_time(tmp_path):
    header = (
        "Name,Size(KB),Allocation Time(us),Release Time(us),Active Release Time(us),Duration(us),Stream Ptr"
    )
    table = write(tmp_path / "operator_memory.csv", f"{header}\nDefault/Add-op0,4,1,9,9,8,0\n")
    with pytest.raises(InputError, match=r"how long memory was held.*kernel_details"):
        fx.load(table)
    assert fx.load(run_folder(SIMPLE), tmp_path).profile is None


@pytest.mark.parametrize("slash", "/_")
def test_a_statistics_dump_names_the_kernel_that_gives_nan(slash, tmp_path):
    run = fx.fuse(
        write(tmp_path / "statistic.csv", (TABLES / "statistic.csv").read_text().replace("/", slash))
    )
    assert (list(run.kernels["kernel"]), run.profile) == (["Default/GraphKernel_Log_Mul_fusion-op0"], None)
    assert "is a statistics dump" in run.notes[0]
    assert "GraphKernel_Log_Mul_fusion-op0 is the first that gives NaN" in run.notes[1]


def test_an_execution_order_lists_the_kernels_in_order(tmp_path):
    run = fx.fuse(TABLES / "execute_order.csv")
    assert list(run.kernels["types"]) == ["Mul Add", "Sub Log Mul", "Mul Add"]
    assert "is an execution order" in run.notes[0]
    names = "\n".join(["NodeExecutionOrder-FullNameWithScope", "Default/Softmax-op0", *run.kernels["kernel"]])
    assert list(fx.fuse(write(tmp_path / "order.csv", names)).kernels["kernel"]) == list(
        run.kernels["kernel"]
    )


@pytest.mark.parametrize(
    "flags", ["--enable_cluster_ops=MatMul,Conv2D,BatchMatMul", "--disable_cluster_ops=MatMul,BatchMatMul"]
)
def test_flags_that_change_no_kernel_leave_the_shares_as_they_are(flags):
    usual, flagged = (
        fx.fuse(fx.example("bert-train"), target="ascend-dvm", flags=each) for each in ("", flags)
    )
    assert list(flagged.kernels["types"]) == list(usual.kernels["types"])
    assert fx.advise(flagged).to_json()["shares"] == fx.advise(usual).to_json()["shares"]
