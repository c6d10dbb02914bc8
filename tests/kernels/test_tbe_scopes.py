import random

import networkx as nx
import pytest

from explorer.examples.device import buffer_fusion
from explorer.kernels.tbe import LAYOUTS, BuildProcess, Drop, Match, TbeGraph, form_scopes
from explorer.kernels.tbe.refusals import UnknownShape
from explorer.kernels.tbe.steps import Reassignment
from tests.kernels.tbe_graphs import IMAGE, Net, op_list, training_step


def matches(view):
    return [
        (step.pass_name, " ".join(view.graph.ops[number].type for number in step.members))
        for step in form_scopes(view).steps
        if isinstance(step, Match)
    ]


def test_the_order_is_depth_first_with_the_last_input_first():
    g = Net()
    x = g.image()
    view = g.view(g.op("Abs", x) + g.op("Neg", x))
    assert list(view.order) == [1, 0, 2]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_passes_of_a_training_step(layout):
    assert matches(training_step(layout=layout)) == [
        ("Conv2DBackpropEltwiseEltwise", "Conv2DBackpropInput AddN ReluGradV2"),
        ("ConvBnReduce", "Conv2D BNTrainingReduce"),
        ("BnupdateEltwise", "BNTrainingUpdate ReLUV2"),
    ]


def test_a_backward_convolution_may_feed_either_input_only_in_the_newer_layout():
    g = Net()
    conv, other = g.conv(g.image(), "Conv2DBackpropInput"), g.image("y")
    second = g.op("Abs", other * conv)
    assert matches(g.view(second)) == [("Conv2DBackpropEltwiseEltwise", "Conv2DBackpropInput Mul Abs")]
    assert matches(g.view(second, layout="v0.5")) == []
    beside_a_parameter = g.op("Abs", conv * other)
    assert matches(g.view(beside_a_parameter)) == [("ConvDoubleIn", "Conv2DBackpropInput Mul Abs")]


def test_a_backward_convolution_with_one_follower():
    g = Net()
    y = g.op("Abs", g.conv(g.image(), "Conv2DBackpropInput"))
    assert matches(g.view(y, layout="v0.5")) == [("Conv2DBackpropEltwise", "Conv2DBackpropInput Abs")]
    assert matches(g.view(y)) == [("ConvSingleIn", "Conv2DBackpropInput Abs")]


def test_a_convolution_takes_only_its_first_follower():
    g = Net()
    y = g.chain(g.conv(g.image()), "ReLU", "Abs", "Neg")
    assert matches(g.view(y)) == [("ConvSingleIn", "Conv2D ReLU"), ("Eltwise", "Abs Neg")]


def test_the_newer_layout_wants_a_mask_after_a_batch_norm():
    g = Net()
    residual = g.batch_norm(g.image())[0] + g.image("y")
    assert matches(g.view(g.relu_with_mask(residual)[0])) == [
        ("BnupdateEltwiseEltwise", "BNTrainingUpdate Add ReLUV2")
    ]
    plain = g.op("ReLU", residual)
    assert matches(g.view(plain)) == [("Eltwise", "Add ReLU")]
    older = form_scopes(g.view(plain, layout="v0.5"))
    assert [step.pass_name for step in older.steps] == ["BnupdateEltwise", "BnupdateEltwiseEltwise"]
    assert list(older.scopes) == [2]


def test_a_reduction_takes_three_ops_before_it_and_three_after():
    g = Net()
    before = g.chain(g.input("x", (4, 8)), *["Abs"] * 4)
    y = g.chain(g.op("BiasAddGrad", before), *["Neg"] * 4)
    assert matches(g.view(y)) == [("ReduceEltwise", "Abs Abs Abs BiasAddGrad Neg Neg Neg")]


def test_a_fusion_type_can_be_overridden():
    g = Net()
    y = g.chain(g.op("Square", g.image(), name="net/s"), "Abs")
    assert matches(g.view(y)) == []
    assert matches(g.view(y, fusion_types={"s": "SEGMENT"})) == [("SegmentEltwise", "Square Abs")]


def test_a_second_use_needs_exactly_four_ops():
    g = Net()
    x = g.image()
    shared = g.chain(x, "Abs", "Neg", "Exp")
    assert matches(g.view(g.op("Log", shared), shared)) == [("MultiOutput", "Abs Neg Exp Log")]
    short = g.chain(x, "Neg", "Exp")
    fusion = form_scopes(g.view(g.op("Log", short), short, layout="v0.5"))
    assert fusion.scopes == {1: (0, 1)}
    assert len(op_list(fusion.kernel(1))[-1]["output_desc"]) == 2  # the failed match left its use count


@pytest.mark.parametrize(
    ("links", "layout", "sizes"), [(5, "v1.3", [6]), (6, "v1.3", [6]), (7, "v1.3", [6, 2]), (5, "v0.5", [5])]
)
def test_an_elementwise_chain_holds_six_ops(links, layout, sizes):
    g = Net()
    y = g.chain(g.image() * g.image("y"), *["Abs"] * links)
    assert [len(members) for members in form_scopes(g.view(y, layout=layout)).scopes.values()] == sizes


def test_the_passes_on_matrix_products_run_in_order():
    g = Net()
    x = g.input("x", (16, 16))
    product = g.op("BatchMatMul", g.chain(x @ x, "ReLU", "Abs", "Neg"), x)
    added = g.op("FusedMulAdd", x, product, x, shape=(16, 16))
    y = g.op("ConfusionTransposeD", added @ x, shape=(16, 16))
    assert [name for name, _ in matches(g.view(y))] == [
        "MatmulEltwise",
        "Eltwise",
        "MatmulConfusionTranspose",
        "BatchMatmulFusedMulAdd",
    ]


def test_the_newer_layout_skips_a_graph_with_an_unknown_shape():
    g = Net()
    y = g.chain(g.input("x", (-1, 8)), "Abs", "Neg")
    fusion = form_scopes(g.view(y))
    assert (fusion.scopes, fusion.skipped_because) == ({}, UnknownShape("Abs-op0", (-1, 8)))
    assert form_scopes(g.view(y, layout="v0.5")).kernel(1) == fusion.skipped_because


def test_only_the_older_layout_takes_over_a_matrix_product():
    g = Net()
    x = g.input("x", (16, 16))
    product = x @ x
    results = g.op("Abs", product), g.op("Neg", product)
    assert form_scopes(g.view(*results)).scopes == {1: (0, 2)}
    older = form_scopes(g.view(*results, layout="v0.5"))
    assert older.steps[1].reassignments == (Reassignment(0, "MatMul-op0", 1, (2,)),)
    assert [older.scopes_after(n) for n in range(3)] == [{}, {1: (0, 2)}, {1: (2,), 2: (0, 1)}]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_circle_drops_the_scope(layout):
    g = Net()
    x = g.input("x", (16, 16))
    product = x @ x
    fusion = form_scopes(g.view(product + g.op("Softmax", product), layout=layout))
    circle = fusion.steps[-1].circle
    assert (circle.path, circle.upstream_checks, fusion.scopes) == ((0, 1, 2), layout == "v1.3", {})


def test_a_load_is_exempt_from_the_circle_check():
    g = Net()
    x = g.input("x", (16, 16))
    product = x @ x
    assert form_scopes(g.view(product + g.op("Load", x, product))).scopes == {1: (0, 2)}


def test_fusing_one_scope_can_close_a_circle_for_the_next():
    g = Net()
    left, right = (g.input(f"a{n}", (16, 16)) @ g.input(f"b{n}", (16, 16)) for n in range(2))
    first, second = BuildProcess().build(form_scopes(g.view(left + right, right * left))).scopes
    assert first.is_fused
    assert (second.outcome.code, second.unused_because.code, len(second.op_builds)) == (
        "compiled",
        "circle",
        2,
    )


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("seed", range(10))
def test_a_built_graph_has_no_cycle(layout, seed):
    pick, g = random.Random(seed).choice, Net()
    values = [g.image(), g.image("y")]
    for _ in range(60):
        op_type, arity = pick(
            [("MatMul", 2), ("MatMul", 2), ("Add", 2), ("Mul", 2), ("ReLU", 1), ("Square", 1)]
        )
        values.append(g.op(op_type, *(pick(values[-6:]) for _ in range(arity)), shape=IMAGE))
    view = g.view(*values[-6:], layout=layout)
    fusion = form_scopes(view)
    assert fusion.scopes_after(len(fusion.steps)) == fusion.scopes
    fused = [scope for scope in BuildProcess().build(fusion).scopes if scope.is_fused]
    node = {number: scope.members[0] for scope in fused for number in scope.members}
    edges = [(node.get(a, a), node.get(b, b)) for a, users in enumerate(view.graph.users) for b in users]
    assert nx.is_directed_acyclic_graph(nx.DiGraph([(a, b) for a, b in edges if a != b]))


def test_the_example_shows_several_passes_a_reassignment_and_a_circle():
    *found, last = form_scopes(TbeGraph(buffer_fusion().graphs[0].latest)).steps
    assert len({step.pass_name for step in found}) == 4
    assert any(step.reassignments for step in found)
    assert isinstance(last, Drop)
