import re

import pytest

import explorer as fx
from explorer.graph import MONAD, Frame, InputError
from explorer.readers import load
from explorer.readers.ir.syntax import parse_attrs, parse_constant
from tests.readers.samples import OWN_DATA, SPLITTER_INPUT, clusters, dump_text, text_of, write
from tests.recordings import DATA

TRAIN_STEP = DATA / "whole-graph" / "train-step"


def ops_of(path):
    return {op.name: op for op in load(path).graphs[0].latest.leaves()}


def test_an_op_has_its_device_type_attributes_and_call_lines():
    ops = ops_of(DATA / "split" / "mixed.cpu.ir.gz")
    assert ops["Expand/_MatMulExt/MatMul-op1"].output.dtype == "float32"  # inferred as float16
    cast = ops["Default/Cast-op9"]
    assert (cast.attrs["dst_type"], cast.attrs["input_names"]) == (42, ("x", "dst_type"))
    assert cast.node_attrs == {"checkpoint": True, "is_dynamic_len": False}
    assert [frame.line for frame in cast.stack] == [106, 467, 619]
    assert cast.stack[-1] == Frame(cast.stack[-1].file, 619, "return cast_op(input, dtype)")


def test_bodies_share_their_boundary_with_the_main_graph():
    graph = load(TRAIN_STEP / "2-after-cluster.ir").graphs[0].clustered
    for node in graph.fused_nodes:
        assert (node.inputs, node.outputs) == (node.body.inputs, node.body.outputs)
        assert all(tensor in node.body.producer for tensor in node.outputs)
        assert node.body.ops[-1].type != "MakeTuple"
    assert all(producer < number for number, made_by in enumerate(graph.producers) for producer in made_by)


def test_tuple_get_item_reads_only_the_item_that_it_picks():
    graph = load(TRAIN_STEP / "2-after-cluster.ir").graphs[0].clustered
    item, index = graph.ops[16].inputs
    assert (item, index.value) == (graph.ops[15].outputs[1], 1)
    assert graph.ops[17].output.dtype == MONAD


def test_a_constant_argument_is_an_input_of_the_body():
    node = clusters(load(OWN_DATA / "matrix-constant.ir.gz"))[0]
    assert [(t.is_constant, t.value) for t in node.body.inputs[1:]] == [
        (False, (1, 2, 3, 4)),
        (False, float("inf")),
    ]


def test_a_branch_names_its_parameter_in_two_ways():
    graph = load(OWN_DATA / "branch.ir.gz").graphs[0].clustered
    assert graph.fused_nodes[0].inputs == graph.inputs


def test_a_branch_reads_its_parents_values_as_inputs():
    graph = load(OWN_DATA / "captured-values.ir.gz").graphs[0].unfused
    step = next(op for op in graph.ops if op.type == "AssignAdd").inputs[0]
    assert (step.type_text, step in graph.inputs) == ("int32[1]", True)


def test_unknown_ranks_text_and_tuples_of_sizes():
    ops = ops_of(OWN_DATA / "dynamic-rank.ir.gz")
    (printed,) = (op for op in ops.values() if op.type == "Print")
    assert [(t.value, t.shape) for t in printed.operands] == [("a, (b", ()), (None, (-2,))]
    ops = ops_of(OWN_DATA / "shape-tuples.ir.gz")
    assert [t.dtype for t in ops["Default/Shape-op0"].outputs] == ["int64", "int64"]
    assert ops["Default/Reshape-op2"].output.shape == (-1, -1)


def test_unknown_dimensions_keep_their_names():
    body = clusters(load(OWN_DATA / "symbols.ir.gz"))[0].body
    assert [tensor.symbols for tensor in body.inputs] == [("s1", "4"), ("s2", "s3")]
    assert [op.output.symbols for op in body.ops[:3]] == [("s13", "4"), ("s14", "4"), ("s14", "4")]


def test_a_dimension_that_a_body_takes_over_keeps_the_callers_name(tmp_path):
    text = text_of(OWN_DATA / "symbols.ir.gz").replace("s13<", "s10<")  # the body's name for s1
    assert clusters(load(write(tmp_path / "dump", text)))[0].body.ops[0].output.symbols == ("s1", "4")


def test_a_device_layout_keeps_the_shape_that_the_user_wrote(tmp_path):
    text = dump_text().replace(
        "Float16xDefaultFormat[const vector]{32, 32}", "Float16xFRACTAL_NZ[const vector]{2, 2, 16, 16}"
    )
    output = ops_of(write(tmp_path / "dump", text))["Default/Cast-op10"].output
    assert (output.format, output.shape, output.logical_shape) == ("FRACTAL_NZ", (2, 2, 16, 16), (32, 32))


def test_a_subgraph_that_is_not_fused_stays_a_plain_call(tmp_path):
    model = load(
        write(
            tmp_path / "dump",
            re.sub("graph_kernel: .*", "", dump_text().replace("GraphKernel_", ""), count=1),
        )
    )
    assert (
        [op.type for op in model.graphs[0].latest.ops].count("Call")
        == len(clusters(model))
        == len(model.notes)
        == 1
    )


@pytest.mark.parametrize(
    ("text", "shape", "dtype", "value"),
    [
        ("I64(-1)", (), "int64", -1),
        ("Bool(0)", (), "bool", False),
        ("(I64(4), I64(-1))", (2,), "int64", (4, -1)),
        ("()", (0,), "int64", ()),
        ("Tensor(shape=[], dtype=Float32, value=1e-05)", (), "float32", 1e-5),
        ("Tensor(shape=[2], dtype=Bool, value=[ True False])", (2,), "bool", (True, False)),
        ("Tensor(shape=[8, 8], dtype=Float16, value=[...])", (8, 8), "float16", None),
    ],
)
def test_constants(text, shape, dtype, value):
    constant = parse_constant(text)
    assert (constant.shape, constant.dtype, constant.value) == (shape, dtype, value)


def test_attributes_keep_their_order_and_commas_in_text():
    attrs = parse_attrs('z: "a, }", dst_type: F16, names: null, pad: ((0, 1), (2))')
    assert list(attrs.items()) == [
        ("z", "a, }"),
        ("dst_type", "float16"),
        ("names", None),
        ("pad", ((0, 1), (2,))),
    ]


def test_the_stage_follows_from_the_content():
    before, after = (
        load(TRAIN_STEP / name).graphs[0] for name in ("1-before-expand.ir", "2-after-cluster.ir")
    )
    assert (before.clustered, after.unfused) == (None, None)


def test_a_dump_from_the_wrong_pass_is_refused_under_any_name(tmp_path):
    with pytest.raises(InputError, match=r"wrong pass.*shape_ops_splitter"):
        load(write(tmp_path / "dump", text_of(OWN_DATA / "front-end.ir.gz")))


def test_the_refusal_names_the_right_file_beside_it(tmp_path):
    write(tmp_path / SPLITTER_INPUT, dump_text())
    with pytest.raises(InputError, match=SPLITTER_INPUT):
        load(write(tmp_path / "0007_stage1_cluster_3_graph_kernel_expander_0331.ir", dump_text()))


def test_a_use_that_disagrees_with_its_definition_is_refused_at_its_line(tmp_path):
    lines = dump_text().splitlines()
    number = next(i for i, line in enumerate(lines) if "PrimFunc_MatMul(%1, %3)" in line)
    lines[number] = lines[number].replace("(%1, %3)", "(%3, %1)")
    with pytest.raises(InputError) as refusal:
        load(write(tmp_path / "dump", "\n".join(lines)))
    assert (refusal.value.file, refusal.value.line) == (tmp_path / "dump", number + 1)


def test_a_quoted_line_is_without_the_remark_that_mindspore_adds():
    ops = (op for graph in fx.example("forces").graphs for op in graph.unfused.leaves())
    quoted = {frame.text for op in ops for frame in op.stack if frame[:2] == ("nets.py", 87)}
    assert quoted == {"t0, t1 = t1, 2.0 * x * t1 - t0"}
