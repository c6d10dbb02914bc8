import json

import pytest

from explorer.graph import InputError
from explorer.readers import load
from explorer.readers.kernel_json.composite import read_composite
from explorer.readers.runs.kernel_files import find_kernel_files
from explorer.readers.text import parse_json
from tests.readers.samples import BERT_RUN, SAMPLES, clusters, write
from tests.recordings import DATA, public_folder


def test_a_kernel_is_a_fused_node():
    node = read_composite(parse_json(next(BERT_RUN.rglob("Fused_Add_Reshape_split*")).read_text()))
    add, reshape = node.body.ops
    assert (node.name, node.body.name) == (
        "Fused_Add_Reshape_split_15062828451990776152",
        "Add_Reshape_split",
    )
    assert (add.inputs, reshape.inputs[0], reshape.outputs) == (node.inputs, add.output, node.outputs)
    assert (reshape.name, reshape.inputs[1].value) == ("Default/att-Attention/Reshape-op3", (2, 16, 4, 16))


def test_floats_keep_their_digits():
    assert parse_json("[0.10000000149011612, 1.0e-5]")[1].token == "1.0e-5"


def test_an_operand_from_nowhere_is_refused():
    obj = json.loads(SAMPLES["kernel"])
    del obj["op_desc"][0]
    with pytest.raises(InputError, match="output_0_0"):
        read_composite(obj)


def kernel_files(path):
    with find_kernel_files(path) as files:
        return files


def test_a_folder_of_kernels_gives_the_target():
    model = load(BERT_RUN / "akg_kernel_meta")
    assert (len(clusters(model)), model.target, model.target_info["arch"]) == (10, "cpu", "x86_64")
    assert len(kernel_files(BERT_RUN)) == 10


def test_a_damaged_kernel_is_not_left_out_in_silence(tmp_path):
    write(tmp_path / "Fused_a.info", SAMPLES["kernel"])
    damaged = write(tmp_path / "Fused_b.info", "")
    for read in (load, kernel_files):
        with pytest.raises(InputError) as refusal:
            read(tmp_path)
        assert refusal.value.file == damaged


def test_every_public_kernel_loads_with_names_of_its_own():
    folder = public_folder()
    model = load(folder)
    names = [op.name for compiled in model.graphs for op in compiled.latest.leaves()]
    assert len(clusters(model)) >= len(list((folder / "akg-info").glob("*.info")))
    assert len(names) == len(set(names))


def test_the_gpu_split_dump_gives_clusters_and_areas():
    model = load(DATA / "graph_kernel_split_mode.txt")
    areas = model.recorded["Fused_sample1"].areas
    assert (model.target, len(clusters(model))) == ("gpu", 3)
    assert [(area.ops, area.mode) for area in areas[:3]] == [
        ((4,), "composite"),
        ((5,), "composite"),
        ((0, 1, 2, 3, 7), "composite"),
    ]


def gpu_record(obj, ending):
    return f"********** main graph: {obj['op']} **********\ninput json:\n{json.dumps(obj)}\n{ending}\n"


def test_areas_from_the_repository_have_only_op_lines(tmp_path):
    obj = json.loads(next(BERT_RUN.rglob("Fused_Add_Reshape_split*")).read_text())
    ending = """(use repository result)
-------- subgraph 0, mode: basic --------
output_0_1[2, 16, 4, 16] = Reshape.float32(output_0_0[32, 64]) id:1
-------- subgraph 1, mode: composite --------
output_0_0[32, 64] = Add.float32(input_0[32, 64], input_1[64]) id:2"""
    (split,) = load(write(tmp_path / "split", gpu_record(obj, ending))).recorded.values()
    assert [(area.ops, area.mode) for area in split.areas] == [((1,), "basic"), ((0,), "composite")]


def test_a_gpu_record_is_attached_to_the_same_cluster_in_an_ir_dump(tmp_path):
    record = write(tmp_path / "split", gpu_record(json.loads(SAMPLES["kernel"]), "Graph unchanged."))
    model = load(BERT_RUN / "ir", record)
    ((name, split),) = model.recorded.items()
    (node,) = (node for node in clusters(model) if node.name == name)
    assert "GeLU" in name
    assert [(area.ops, area.mode) for area in split.areas] == [(tuple(range(len(node.body.ops))), None)]
