import os
import re
import shutil

import pytest

from explorer.graph import ExplorerError, InputError
from explorer.readers import load
from tests.readers.samples import BERT_RUN, SPLITTER_INPUT, clusters, contents, dump_text, text_of, write
from tests.recordings import DATA


def in_one_process(dump):
    return re.sub(r" : 0x\w+", " : 0x5500", dump)


def write_series(folder, network, number):
    for serial, (stem, source) in enumerate(
        [
            ("stage0_preprocess_0_getitem_tuple", "1-before-expand.ir"),
            ("stage0_preprocess_7_graph_kernel_cse", "1-before-expand.ir"),
            ("stage3_split_1_shape_ops_splitter", "2-after-cluster.ir"),
            ("stage3_split_4_graph_kernel_splitter", "3-after-split.ir"),
        ],
        4 * number,
    ):
        text = text_of(DATA / "whole-graph" / network / source).replace(
            "kernel_graph0", f"kernel_graph{number}"
        )
        write(folder / f"{serial:04}_{stem}_{serial:04}.ir", in_one_process(text))


def test_a_whole_run():
    model = load(BERT_RUN)
    assert (model.name, model.target, model.flags, model.notes) == ("bert-layer", "cpu", None, ())
    assert model.recorded.keys() == {node.name for node in clusters(model)}
    assert model.target_info["system"] == "linux"


def test_unrelated_files_change_nothing(tmp_path):
    run = shutil.copytree(BERT_RUN, tmp_path / "mon modèle")
    for name, content in {
        "weights.ckpt": bytes(range(256)) * 50,
        "config.json": '{"lr": 0.1}',
        "coverage.info": "TN:",
        "train.log": "epoch 1",
        "empty": "",
        "ir/actor_set/final_actor_set_kernel_graph_0.ir": "[Device tensor stores]",
        "venv/pyvenv.cfg": "",
        f"venv/{SPLITTER_INPUT}": dump_text(),
    }.items():
        write(run / name, content)
    (run / "loop").symlink_to(run)
    (run / "dangling").symlink_to(run / "nothing")
    model = load(run, run / "run.log.gz")
    assert (contents(model), model.notes) == (contents(load(BERT_RUN)), ())


def test_each_graph_is_paired_with_its_dump_before_expansion(tmp_path):
    for number, network in enumerate(["mlp", "conv-block", "mlp"]):
        write_series(tmp_path, network, number)
    model = load(tmp_path)
    assert [(g.unfused.name, g.clustered.name) for g in model.graphs] == [
        (f"kernel_graph{n}",) * 2 for n in range(3)
    ]
    names = [op.name for compiled in model.graphs for op in compiled.clustered.leaves()]
    assert len(names) == len(set(names))
    assert all(op.stack for node in clusters(model) for op in node.body.ops)


def test_renamed_dumps_are_paired_by_content():
    (compiled,) = load(DATA / "whole-graph" / "mlp").graphs
    assert (len(compiled.unfused.ops), len(compiled.clustered.fused_nodes)) == (19, 3)


def test_several_runs_in_one_folder_are_refused():
    with pytest.raises(InputError, match="box-loss"):
        load(DATA / "full-run")


def test_the_newest_of_two_runs_in_one_dump_folder_is_used(tmp_path):
    os.utime(write(tmp_path / SPLITTER_INPUT.replace("0001", "0999"), dump_text("gating.cpu")), (0, 0))
    newest = write(tmp_path / SPLITTER_INPUT, dump_text())
    model = load(tmp_path)
    assert (contents(model), len(model.notes)) == (contents(load(newest)), 1)


def test_a_damaged_dump_of_one_graph_fails_the_folder(tmp_path):
    write_series(tmp_path, "mlp", 0)
    damaged = write(tmp_path / SPLITTER_INPUT, "")
    with pytest.raises(InputError) as refusal:
        load(tmp_path)
    assert refusal.value.file == damaged


@pytest.mark.parametrize("name", ["missing", ".", "notes.txt", "a\0b"])
def test_what_is_not_a_model_is_refused(name, tmp_path):
    write(tmp_path / "notes.txt", "hello")
    with pytest.raises(InputError):
        load(tmp_path / name)


@pytest.mark.parametrize("paths", [(), ("",), (None,)])
def test_a_path_is_needed(paths):
    with pytest.raises(ExplorerError):
        load(*paths)


def test_progress_is_reported():
    fractions = []
    load(BERT_RUN, progress=lambda _, fraction: fractions.append(fraction))
    assert max(fraction or 0 for fraction in fractions) == 1


def test_the_last_dump_before_the_splitter_is_preferred(tmp_path):
    write(tmp_path / SPLITTER_INPUT, in_one_process(dump_text("gating.cpu")))
    last = write(tmp_path / "0019_stage3_split_2_symbol_engine_builder_0002.ir", in_one_process(dump_text()))
    assert contents(load(tmp_path)) == contents(load(last))
