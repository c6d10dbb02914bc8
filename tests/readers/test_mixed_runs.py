"""Files that do not belong together: other runs, reused folders and other ranks."""

import os
import re
import shutil
import time

import pytest

import explorer as fx
from explorer.graph import ExplorerError, InputError
from explorer.readers import load
from tests.readers.samples import OWN_DATA, contents, of_run, text_of, write
from tests.recordings import DATA, run_folder

SIMPLE, BLOCK = "simple.ascend.2.10", "block16.ascend.2.10"
INPUT, STAGE_0, LOG = "*shape_ops_splitter*", "*stage0*_graph_kernel_cse_*", "run.log"
FUSION_OFF = OWN_DATA / "fusion-off.log"


def written(path, minutes_ago):
    """Gives the file, or all files in the folder, that age."""
    for file in [path] if path.is_file() else path.rglob("*"):
        os.utime(file, (time.time() - 60 * minutes_ago,) * 2)
    return path


def copy_of(name, folder, minutes_ago=0):
    shutil.copytree(run_folder(name), folder, dirs_exist_ok=True)
    for file in run_folder(name).rglob("*.*"):
        written(folder / file.relative_to(run_folder(name)), minutes_ago)
    return folder


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ((STAGE_0, "mlp.cpu.2.10"), (LOG, "mlp.ascend.2.10")),
        ((STAGE_0, "mlp.gpu.2.10"), (LOG, "conv.gpu.2.10")),
        ((STAGE_0, "acts.ascend.2.10"), (LOG, "acts16.ascend.2.10")),
        ((STAGE_0, "chain.ascend.2.5"), (LOG, "chain.ascend.2.10")),
        ((STAGE_0, "mlp.ascend.2.10"), (LOG, "clamp.ascend.2.10")),
        ((INPUT, "block16-akg.ascend.2.10"), (LOG, "dyn.cpu.2.10")),
        (("*to_prim*", "chain.ascend.2.10"), (LOG, "mints.ascend.2.10")),
        ((INPUT, "encoder.ascend.2.10"), (LOG, "mlp.ascend.2.10")),
        ((INPUT, "mlp-adam.cpu.2.10"), (LOG, "mlp.cpu.2.10")),
        ((INPUT, "mlp.gpu.2.10"), (LOG, "lamb.gpu.2.10")),
        (("graph_build*", BLOCK), (LOG, SIMPLE)),
        (("graph_build*", SIMPLE), ("dvm_kernel*", BLOCK)),
        ((INPUT, SIMPLE), ("graph_kernel_cluster_*.txt", BLOCK)),
        ((LOG, SIMPLE), ("dvm_kernel*", BLOCK)),
        ((STAGE_0, "chain.ascend.2.9"), (INPUT, "chain.ascend.2.10")),
        ((INPUT, SIMPLE), (INPUT, BLOCK)),
    ],
)
def test_files_of_two_runs_are_refused(first, second):
    with pytest.raises(InputError) as refusal:
        load(of_run(*first), of_run(*second))
    assert refusal.value.message.code == "mixed-runs"


@pytest.mark.parametrize("other", ["graph_kernel_split_mode.txt", "full-run/box-loss/akg_kernel_meta/*.info"])
def test_kernels_of_another_model_do_not_set_the_target(other, tmp_path):
    file = min(DATA.glob(other))
    with pytest.raises(InputError, match="not of the same run"):
        load(of_run(INPUT), file)
    shutil.copy(of_run(INPUT), tmp_path)
    shutil.copy(file, tmp_path)
    assert (load(tmp_path).target, load(tmp_path).target_info) == ("ascend-dvm", None)


@pytest.mark.parametrize(
    "name", [SIMPLE, BLOCK, "dyn.cpu.2.10", "dynmix.cpu.2.10", "conv.gpu.2.10", "plainconv.ascend.2.10"]
)
def test_every_file_of_a_run_goes_with_its_own_log(name):
    whole, log = load(run_folder(name)), of_run(LOG, name)
    patterns = (
        STAGE_0,
        INPUT,
        "*_graph_kernel_splitter_*",
        "*stage7*_7_*",
        "*to_prim*",
        "graph_build*",
        "*.txt",
    )
    for file in (file for pattern in patterns for file in run_folder(name).rglob(pattern)):
        model = load(file, log)
        assert (model.target, model.release, model.flags) == (whole.target, whole.release, whole.flags)


def test_of_two_logs_that_fit_the_newest_is_used_whatever_their_names(tmp_path):
    run = copy_of("chain.ascend.2.10", tmp_path)
    older = text_of(run / LOG).replace("2026-12-25", "2026-12-24").replace('size":200', 'size":50')
    write(run / "run_old.log", older)
    model = load(run)
    assert model.flags == "" and any("Set aside" in note and "run_old.log" in note for note in model.notes)


def test_an_older_log_of_another_model_is_set_aside_but_a_newer_one_is_a_question(tmp_path):
    run = copy_of("mlp.cpu.2.10", tmp_path, minutes_ago=5)
    log = written(write(run / LOG, text_of(of_run(LOG))), minutes_ago=9)
    model = load(run)
    assert (model.target, model.flags) == ("cpu", None) and "Set aside" in model.notes[0]
    written(log, minutes_ago=0)
    with pytest.raises(InputError, match="not of the same run"):
        load(run)


def test_the_log_of_the_same_model_under_a_lower_limit_is_refused(tmp_path):
    run = copy_of(SIMPLE, tmp_path)
    small_areas = re.sub(r".*(-output_\d+){3}.*\n", "", text_of(run / LOG))
    write(run / LOG, small_areas.replace('limit_size":200', 'limit_size":3'))
    with pytest.raises(InputError, match="size limit is 3"):
        load(run)


def test_a_folder_used_twice_gives_the_later_run(tmp_path):
    later = "mlp.cpu.2.10"
    model = load(copy_of(later, copy_of(BLOCK, tmp_path, minutes_ago=9)))
    assert contents(model) == contents(load(run_folder(later)))
    assert len(model.notes) == 1 and "43 dumps of an earlier run" in model.notes[0]


def test_further_graphs_of_an_earlier_run_are_set_aside(tmp_path):
    run = copy_of(SIMPLE, tmp_path)
    stale = text_of(of_run(INPUT, "mlp.cpu.2.10")).replace("kernel_graph0", "kernel_graph1")
    written(write(run / "ir" / "0064_stage3_split_1_shape_ops_splitter_0900.ir", stale), minutes_ago=9)
    assert len(load(run).graphs) == 1


def test_two_runs_whose_times_were_lost_are_a_question(tmp_path):
    with pytest.raises(InputError, match="which came later"):
        load(copy_of("mlp.cpu.2.10", copy_of(BLOCK, tmp_path)))


def test_dumps_are_not_shown_for_a_later_run_that_had_fusion_off(tmp_path):
    run = copy_of("mlp.cpu.2.10", tmp_path, minutes_ago=9)
    write(run / LOG, text_of(FUSION_OFF))
    with pytest.raises(InputError, match="latest run in this folder had fusion off") as refusal:
        load(run)
    assert load(refusal.value.message.help[0].paste).target == "cpu"


def test_the_final_graph_of_a_later_run_with_fusion_off_is_shown(tmp_path):
    run = copy_of("mlp.cpu.2.10", tmp_path, minutes_ago=9)
    write(run / LOG, text_of(FUSION_OFF))
    write(run / "ir" / "graph_build_0_0400.ir", text_of(of_run(STAGE_0, "mlp-adam.cpu.2.10")))
    result = fx.fuse(run)
    assert (len(result.kernels), result.flags) == (0, "--opt_level=0")


def test_of_several_ranks_the_lowest_is_read_and_another_can_be_picked(tmp_path):
    for rank, name in {2: SIMPLE, 10: "clamp.ascend.2.10", 3: "select.ascend.2.10"}.items():
        copy_of(name, tmp_path / f"rank_{rank}")
    model = load(tmp_path)
    assert (model.rank, model.ranks, contents(model)) == (2, (2, 3, 10), contents(load(run_folder(SIMPLE))))
    assert "ranks 3 and 10" in model.notes[0] and "--rank 3" in model.notes[0]
    assert contents(fx.load(tmp_path, rank=10)) == contents(load(tmp_path / "rank_10"))
    with pytest.raises(ExplorerError, match="no rank 1"):
        load(tmp_path, rank=1)


def test_a_ranks_dumps_get_that_ranks_log(tmp_path):
    shutil.copytree(run_folder(SIMPLE) / "ir", tmp_path / "ir" / "rank_0")
    log = text_of(of_run(LOG))
    write(tmp_path / "worker_0.log", log)
    write(tmp_path / "worker_1.log", log.replace("2026-12-25", "2026-12-26").replace('size":200', 'size":50'))
    assert load(tmp_path).flags == load(tmp_path / "ir", *tmp_path.glob("*.log")).flags == "--dump_as_text"
    (tmp_path / "ir" / "rank_0").rename(tmp_path / "ir" / "dumps")
    assert load(tmp_path).flags == "--dump_as_text"
