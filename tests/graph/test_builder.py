import networkx as nx
import pytest

import explorer as fx


def ops_of(model):
    return list(model.graphs[0].latest.leaves())


@pytest.mark.parametrize(
    ("op", "shapes", "attrs", "expected"),
    [
        ("Add", [(4, 1, 8), (3, 1)], {}, (4, 3, 8)),
        ("Add", [(-1, 8), (1, 8)], {}, (-1, 8)),
        ("Add", [(-1, 8), (5, 8)], {}, (5, 8)),
        ("ReduceSum", [(2, 3, 4)], {"axis": (0, -1)}, (3,)),
        ("ReduceMax", [(2, 3, 4)], {"axis": 1, "keep_dims": True}, (2, 1, 4)),
        ("ReduceSum", [(2, 3)], {}, ()),
        ("Reshape", [(2, 3, 4)], {"shape": (-1, 4)}, (6, 4)),
        ("Transpose", [(2, 3, 4)], {"perm": (2, 0, 1)}, (4, 2, 3)),
        ("MatMul", [(2, 3), (5, 3)], {"transpose_b": True}, (2, 5)),
        ("BatchMatMul", [(7, 3, 2), (3, 5)], {"transpose_a": True}, (7, 2, 5)),
        ("BroadcastTo", [(3, 1)], {"shape": (2, 3, 4)}, (2, 3, 4)),
        ("Tile", [(3, 1)], {"multiples": (2, 1, 4)}, (2, 3, 4)),
        ("StridedSlice", [(10, 6)], {"begin": (1,), "end": (8,), "strides": (3,)}, (3, 6)),
        ("Slice", [(10, 6)], {"begin": (2, 1), "size": (-1, 2)}, (8, 2)),
        ("Concat", [(2, 3), (2, 5)], {"axis": 1}, (2, 8)),
        ("Gather", [(9, 4), (2, 3)], {"axis": 0}, (2, 3, 4)),
        ("ExpandDims", [(2, 3)], {"axis": -1}, (2, 3, 1)),
        ("Squeeze", [(1, 3, 1)], {}, (3,)),
        ("Conv2D", [(1, 3, 9, 9), (8, 3, 3, 3)], {"stride": 2}, (1, 8, 4, 4)),
        ("MyOwnOp", [(2, 3)], {"shape": (7,)}, (7,)),
    ],
)
def test_shapes_are_inferred(op, shapes, attrs, expected):
    g = fx.GraphBuilder()
    assert g.op(op, *(g.input(f"x{i}", shape) for i, shape in enumerate(shapes)), **attrs).shape == expected


def test_dtypes_are_inferred_and_numbers_follow_them():
    g = fx.GraphBuilder()
    half = g.op("Cast", g.input("x", (4,)), dtype="float16")
    chosen = g.op("Select", half > 0, 1 / half, 0)
    assert [(op.type, [t.dtype for t in op.inputs], op.output.dtype) for op in ops_of(g.build(chosen))] == [
        ("Cast", ["float32"], "float16"),
        ("Greater", ["float16", "float16"], "bool"),
        ("RealDiv", ["float16", "float16"], "float16"),
        ("Select", ["bool", "float16", "float16"], "float16"),
    ]


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda g, x: x + g.input("y", (5,)), "do not broadcast"),
        (lambda g, x: x + g.input("y", (4,), "int32"), "add a Cast"),
        (lambda g, x: g.op("Reshape", x, shape=(5, -1)), "does not fit"),
        (lambda g, x: g.op("Reshape", x), "needs shape="),
        (lambda g, x: g.op("ReduceSum", x, axis=2), "axis 2"),
        (lambda g, x: g.op("Add", x), "takes 2 operands"),
        (lambda g, x: g.op("Reduce_Sum", x), "Did you mean ReduceSum"),
        (lambda g, x: g.op("Reshape", x, (12,)), "by keyword"),
        (lambda g, x: g.op(x), "type comes first"),
        (lambda g, x: g.op("ReduceSum", x, axis="last"), "whole numbers"),
        (lambda g, x: g.input("y", "batch"), "as a tuple"),
        (lambda g, x: g.input("y", 3), "as a tuple"),
        (lambda g, x: g.input("y", (2.5,)), "whole numbers"),
        (lambda g, x: g.input("y", (4, -3)), "has -3"),
        (lambda g, x: g.input(3, (1,)), "must be a string"),
        (lambda g, x: g.input("x", (1,)), "already in use"),
        (lambda g, x: g.input("y", (1,), "float"), "Unknown dtype"),
        (lambda g, x: x + fx.GraphBuilder().input("y", (4,)), "another GraphBuilder"),
        (lambda g, x: g.build(x), "no ops"),
        (lambda g, x: g.build(...), "Your turn"),
        (lambda g, x: g.op("ReduceSum", x, keepdims=True), "no keepdims=. Did you mean keep_dims="),
        (lambda g, x: g.op("ReduceSum", x, axes=1), "Did you mean axis="),
        (lambda g, x: g.op("ReduceSum", x, dim=1, shape=(3,)), "Did you mean axis="),
        (lambda g, x: g.op("Transpose", x, axes=(1, 0)), "Did you mean perm="),
        (lambda g, x: g.op("MatMul", x, x, trans_b=True), "Did you mean transpose_b="),
        (lambda g, x: g.op("Tanh", x, axis=1), "It has no attributes"),
        (lambda g, x: g.op("ReduceSum", x, keep_dims="no"), "True or False"),
        (lambda g, x: g.op("Exp", x, x, x), "takes 1 operand, not 3"),
        (lambda g, x: g.op("Add", x, x, x), "takes 2 operands, not 3"),
        (lambda g, x: g.op("ReduceSum", x, 1), "give axis= by keyword"),
        (lambda g, x: g.op("Softmax", x, axis=2), "axis 2"),
        (lambda g, x: g.op("Concat", x, x, axis="last"), "whole number"),
        (lambda g, x: g.op("Slice", x, begin=(0,), size=(1,)), "each axis"),
        (lambda g, x: g.op("StridedSlice", x, begin=(0,), end=(2,), strides=(0,)), "no stride of 0"),
        (lambda g, x: g.op("StridedSlice", x, begin=(0,), end=(1,), shrink_axis_mask=1), "give shape="),
        (lambda g, x: g.input("n", (4,), "int32") * 0.5, "would become 0"),
    ],
)
def test_a_mistake_names_its_cause(make, cause):
    g = fx.GraphBuilder()
    with pytest.raises(fx.ExplorerError, match=cause):
        make(g, g.input("x", (3, 4)))


def test_attributes_that_change_a_shape_are_heeded():
    g = fx.GraphBuilder()
    image, kernel, ids = g.input("x", (1, 3, 8, 8)), g.input("w", (4, 3, 3, 3)), g.input("i", (1, 5), "int32")
    assert g.op("Conv2D", image, kernel, pad_mode="same", stride=2).shape == (1, 4, 4, 4)
    assert g.op("Conv2D", image, kernel, pad_mode="pad", pad=1).shape == (1, 4, 8, 8)
    assert g.op("OneHot", ids, depth=7, axis=0).shape == (7, 1, 5)
    assert g.op("Gather", image, ids, axis=1, batch_dims=1).shape == (1, 5, 8, 8)


def test_a_networkx_op_is_checked_too():
    graph = nx.DiGraph([("x", "sum")])
    graph.add_node("x", type="Input", shape=(8, 4))
    graph.add_node("sum", type="ReduceSum", attrs={"axes": 0})
    with pytest.raises(fx.ExplorerError, match="Did you mean axis="):
        fx.Model.from_networkx(graph)


def test_a_build_keeps_what_its_outputs_need_with_the_lines_that_made_it():
    g = fx.GraphBuilder()
    x = g.input("x", (4,))
    g.op("Log", x)
    (op,) = ops_of(g.build(g.op("Exp", x)))
    assert (op.name, op.source.file) == ("Exp-op0", "test_builder.py")
    assert 'g.op("Exp", x)' in op.source.text


@pytest.mark.parametrize(
    ("name", "cluster"), [("layer-norm", True), ("assign", True), ("unlisted-op", False)]
)
def test_a_model_survives_networkx(name, cluster):
    model = fx.example(name)
    again = fx.Model.from_networkx(model.to_networkx(), cluster=cluster)
    assert fx.fuse(again).areas.names.tolist() == fx.fuse(model).areas.names.tolist()
    assert fx.fuse(again).kernels.bytes.tolist() == fx.fuse(model).kernels.bytes.tolist()
    assert nx.utils.edges_equal(again.to_networkx().edges, model.to_networkx().edges, directed=True)


def test_a_plain_digraph_has_its_shapes_inferred():
    graph = nx.DiGraph([("x", "e"), ("e", "sum")])
    graph.add_node("x", type="Input", shape=(8, 4))
    graph.add_node("e", type="Exp")
    graph.add_node("sum", type="ReduceSum", attrs={"axis": 0})
    model = fx.Model.from_networkx(graph)
    assert [op.output.shape for op in ops_of(model)] == [(8, 4), (4,)]
    assert fx.fuse(model).areas.names.tolist() == [["sum", "e"]]


@pytest.mark.parametrize(("edges", "cause"), [([(1, 2), (2, 1)], "no cycle"), ([(1, 2)], "no 'type'")])
def test_a_bad_networkx_graph_is_refused(edges, cause):
    with pytest.raises(fx.ExplorerError, match=cause):
        fx.Model.from_networkx(nx.DiGraph(edges))
