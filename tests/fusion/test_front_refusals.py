"""Each reason for which an op stays outside the clusters, and the flags that would let it in."""

from dataclasses import replace

import pytest

from explorer.analysis.search.admission import admissions
from explorer.fusion.cluster import refusals as r
from explorer.fusion.cluster.explain import (
    CircleCut,
    NotRevisited,
    Separated,
    Unconnected,
    ops_between,
    why_apart,
)
from explorer.fusion.prepare import front_key, prepare
from explorer.fusion.settings import Settings
from explorer.graph import Graph, Op, Tensor
from tests.fusion.front_graphs import clusters, named, predicted, start, why_unfused


def refusal(output, flags="", target="cpu", release="2.7"):
    graph = predicted(output, flags, target, release).graph
    op = graph.ops[graph.producer[output.tensor]]
    reason = why_unfused(op, graph, Settings.of(target, release, flags))
    assert op.type in str(reason)
    return op, reason


def unary(op_type, shape=(8, 16), dtype="float32", /, **attrs):
    g, x = start(shape, dtype)
    return g.op(op_type, x, **attrs)


@pytest.mark.parametrize(
    ("op_type", "flags", "target", "evidence"),
    [
        ("Softmax", "", "cpu", ("expand", "absent", None)),
        ("Cos", "", "cpu", ("cluster", "absent", None)),
        ("ReduceSum", "--fusion_ops_level=0", "cpu", ("cluster", "level", 1)),
        ("Softmax", "--fusion_ops_level=0", "gpu", ("expand", "level", 1)),
        ("Exp", "--disable_cluster_ops=Exp --enable_cluster_ops=Exp", "cpu", ("cluster", "disabled", 0)),
        ("GeLU", "--enable_expand_ops_only=ReLU", "cpu", ("expand", "only", 0)),
        ("OnesLike", "", "gpu-dynamic", ("expand", "opt-in", 0)),
    ],
)
def test_not_listed_and_every_offered_change_admits_it(op_type, flags, target, evidence):
    output = unary(op_type)
    op, reason = refusal(output, flags, target)
    assert reason == r.NotListed(op, *evidence)
    offers = admissions(op, predicted(output, flags, target).graph, Settings.of(target, flags=flags))
    assert offers[0].stage == reason.list
    for offer in offers:
        assert clusters(predicted(output, offer.settings.flags.text, target).graph)


def test_offers_keep_the_names_already_given_and_warn_of_forced_ops():
    graph = predicted(unary("Cos")).graph
    [offer] = admissions(graph.ops[0], graph, Settings.of(flags="--enable_cluster_ops=Sin"))
    assert (offer.settings.flags.text, offer.unusual) == ("--enable_cluster_ops=Sin,Cos", ("Cos",))


def test_a_level_is_offered_beside_the_name():
    graph = predicted(unary("ReduceSum"), target="ascend-akg").graph
    offers = admissions(graph.ops[0], graph, Settings.of("ascend-akg"))
    assert [(offer.settings.flags.text, offer.unusual) for offer in offers] == [
        ("--enable_cluster_ops=ReduceSum", ()),
        ("--fusion_ops_level=1", ()),
    ]


@pytest.mark.parametrize(
    ("flags", "release", "flag"),
    [
        ("--opt_level=0", "2.7", "opt_level"),
        ("--disable_pass=cluster.graph_kernel_cluster", "2.7", "disable_pass"),
        ("--disable_pass=1.5", "2.7", "disable_pass"),
        ("--disable_pass=1.4", "2.10", "disable_pass"),
    ],
)
def test_pass_off(flags, release, flag):
    op, reason = refusal(unary("Exp"), flags, release=release)
    assert reason == r.PassOff(op, "cluster.graph_kernel_cluster", flag)
    offer = admissions(op, Graph("g", (), (op,), op.outputs), Settings.of("cpu", release, flags))[0]
    assert offer.settings.flags.text == ""


@pytest.mark.parametrize("attrs", [{"primitive_target": "GPU"}, {"skip": True}, {"inplace_group": 0}])
def test_kept_basic(attrs):
    op, reason = refusal(unary("Exp", **attrs))
    assert reason == r.KeptBasic(op, *attrs)


def test_plumbing():
    op, reason = refusal(unary("Load"))
    assert reason == r.Plumbing(op)


@pytest.mark.parametrize("op_type", ["Exp", "GeLU"])
def test_dynamic_shapes_need_dvm(op_type):
    op, reason = refusal(unary(op_type, (-1, 16)))
    assert reason == r.DynamicShape(op, op.inputs[0])
    assert clusters(predicted(unary(op_type, (-1, 16)), target="ascend-dvm").graph)


def test_complex_data():
    op, reason = refusal(unary("Exp", (4,), "complex64"))
    assert reason == r.ComplexData(op, "complex64")


def test_empty_output_counts_after_release_2_3():
    op, reason = refusal(unary("Exp", (0, 4)))
    assert reason == r.EmptyOutput(op, op.output)
    assert clusters(predicted(unary("Exp", (0, 4)), release="2.3").graph) == [["Exp"]]


def test_variable_operand():
    g, x = start()
    op, reason = refusal(g.op("Transpose", x, g.input("order", (2,), "int64"), shape=(16, 8)))
    assert reason == r.VariableOperand(op, 1)


def test_in_place_write_to_a_view():
    g, x = start()
    view = g.op("TransposeView", x, shape=x.shape)
    _, reason = refusal(g.op("AssignAdd", view, x, side_effect_mem=True))
    assert (type(reason), reason.view.type) == (r.WritesThroughView, "TransposeView")


def test_input_from_the_host():
    g, x = start()
    fallen = g.op("Cos", x, kernel_backoff_with_failure_info="no kernel")
    _, reason = refusal(g.op("Exp", fallen), target="ascend-dvm")
    assert (type(reason), reason.producer.type) == (r.HostInput, "Cos")


def test_lone_assign():
    g, x = start()
    op, reason = refusal(g.op("Assign", x, g.input("y", x.shape)), target="gpu")
    assert reason == r.LoneAssign(op)


def test_an_op_that_the_dump_has_outside_against_the_rules():
    graph = predicted(unary("Cos")).graph
    assert why_unfused(graph.ops[0], graph, Settings.of("gpu")) == r.RecordedOutside(graph.ops[0], "cluster")


@pytest.mark.parametrize(
    ("output", "flags", "target", "kind"),
    [
        (unary("Tile", multiples=(1, 2)), "", "cpu", r.RecipeDeclined),
        (unary("Softmax"), "--enable_expand_ops=Softmax", "ascend-akg", r.RecipeDeclined),
        (unary("ReduceMean", ()), "", "gpu", r.RecipeDeclined),
        (unary("Cos"), "--enable_expand_ops=Cos", "cpu", r.NoRecipe),
        (
            unary("BatchNormStats", shape=(4,)),
            "--enable_expand_ops=BatchNormStats",
            "ascend-dvm",
            r.RecipeNotModelled,
        ),
    ],
)
def test_recipe_refusals(output, flags, target, kind):
    assert type(refusal(output, flags, target)[1]) is kind
    assert len(predicted(output, flags, target).notes) == (kind is r.RecipeNotModelled)


def binary(op_type, left, right, dtype="float32", right_dtype=None, right_format="DefaultFormat", **attrs):
    g, x = start(left, dtype)
    return g.op(op_type, x, g.input("y", right, right_dtype or dtype, format=right_format), **attrs)


def sum_of(count):
    g, x = start()
    return g.op("AddN", *[x] * count)


def sliced(shape, strides):
    return unary("StridedSlice", shape, begin=(0,) * len(shape), end=(2,) * len(shape), strides=strides)


@pytest.mark.parametrize(
    ("refused", "accepted", "test"),
    [
        (unary("Exp", (4,), "int32"), unary("Neg", (4,), "int32"), "dtype"),
        (unary("Cast", dtype="int64"), unary("Cast", dtype="int32"), "dtype"),
        (unary("GeLU", (4,), "float64"), unary("GeLU", (4,), "float16"), "dtype"),
        (unary("LogicalNot", (4,), "bool"), binary("Less", (4,), (4,), "int32"), "dtype"),
        (
            binary("Add", (4,), (4,), right_dtype="float16", shape=(4,)),
            binary("Add", (4,), (4,)),
            "mixed-dtypes",
        ),
        (
            binary("Add", (4,), (4,), right_format="FRACTAL_NZ"),
            binary("Add", (4,), (4,), right_format="NHWC"),
            "format",
        ),
        (unary("Exp", (-2,)), unary("Exp", (-1,)), "rank"),
        (sum_of(11), sum_of(10), "inputs"),
        (sliced((4, 4), (1, 2)), sliced((4, 4), (1, 1)), "attribute"),
        (sliced((4, 4, 4, 4), (1,) * 4), sliced((2, 4, 4, 4), (1,) * 4), "shape"),
        (
            binary("MatMul", (512, 8), (8, 512), "float16"),
            binary("MatMul", (513, 8), (8, 4), "float16"),
            "shape",
        ),
        (binary("MatMul", (513, 8), (8, 4)), binary("MatMul", (513, 8), (8, 4), "bfloat16"), "dtype"),
    ],
)
def test_dvm(refused, accepted, test):
    flags = "--enable_cluster_ops=MatMul,StridedSlice"
    _, reason = refusal(refused, flags, "ascend-dvm")
    assert (type(reason), reason.test) == (r.DvmRefuses, test)
    assert clusters(predicted(accepted, flags, "ascend-dvm").graph)


def test_circle_names_the_op_in_the_way():
    g, x = start()
    e = g.op("Exp", x)
    graph = predicted(e + g.op("Cos", g.op("Sin", e))).graph
    first, last = graph.fused_nodes
    path = (named(graph, "Sin-op0"), named(graph, "Cos-op0"))
    assert why_apart(graph, last, first, Settings.of()) == CircleCut(first, last, path, path[0])
    assert ops_between(graph, first, last) == path


def test_other_ways_of_being_apart():
    g, x = start()
    graph = predicted((g.op("Exp", g.op("Cos", -x)), g.op("Abs", x))).graph
    neg, cos, exp, other = graph.ops
    assert why_apart(graph, neg, exp, Settings.of()) == Separated(neg, exp, (cos,), cos)
    assert why_apart(graph, neg, other, Settings.of()) == Unconnected(neg, other)
    assert why_apart(graph, neg, cos, Settings.of()) == r.NotListed(cos, "cluster", "absent")


def test_neighbouring_clusters_with_nothing_between():
    x, y, z = (Tensor(name, (4,)) for name in "xyz")
    nodes = [
        Graph(n, (i,), (Op(n, "Exp", (i,), (o,)),), (o,)).as_node(n) for n, i, o in (("a", x, y), ("b", y, z))
    ]
    assert why_apart(Graph("g", (x,), tuple(nodes), (z,)), *nodes, Settings.of()) == NotRevisited(*nodes)


def test_front_key_ignores_the_splitters_flags():
    assert front_key(Settings.of(flags="--composite_op_limit_size=3")) == front_key(Settings.of())
    assert front_key(Settings.of(flags="--enable_cluster_ops=Div")) != front_key(Settings.of())


def test_names_are_unique_across_graphs():
    graphs = [start()[0] for _ in range(2)]
    models = [
        g.build(g.op("Abs", g.input("y", (4,)), name=f"abs{n}"), cluster=False) for n, g in enumerate(graphs)
    ]
    model = replace(models[0], graphs=models[0].graphs + models[1].graphs)
    assert [each.graph.ops[0].name for each in prepare(model, Settings.of())] == [
        "Default/GraphKernel_Abs_fusion-op0",
        "Default/GraphKernel_Abs_fusion-op1",
    ]
