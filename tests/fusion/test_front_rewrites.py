"""Expansion of builder graphs, and the rewrites inside a cluster."""

import pytest

from explorer.fusion.cluster.recipes import RECIPES
from explorer.fusion.decisions import Merged, ReshapeCopied
from explorer.fusion.simplify.arithmetic_simplify import identities
from explorer.fusion.targets import RELEASES
from explorer.graph import Value
from explorer.graph.data import table
from tests.fusion.front_graphs import clusters, predicted, start


def test_parts_are_named_under_the_op_and_keep_its_line():
    g, x = start()
    y = g.op("Softmax", x)
    [node] = predicted(y, target="gpu").graph.fused_nodes
    assert [op.name for op in node.body.ops] == [
        f"Softmax-op0/{name}-op0" for name in ("ReduceMax", "Sub", "Exp", "ReduceSum", "RealDiv")
    ]
    assert {(op.source.text, op.node_attrs["expand_from"]) for op in node.body.ops} == {
        ('y = g.op("Softmax", x)', "Softmax")
    }
    assert (node.inputs, node.outputs) == ((x.tensor,), (y.tensor,))


@pytest.mark.parametrize(
    ("op_type", "dtype", "target", "release", "count"),
    [
        ("GeLU", "float32", "cpu", "2.7", 9),
        ("GeLU", "float32", "ascend-dvm", "2.7", 8),
        ("GeLU", "float16", "ascend-akg", "2.7", 10),
        ("Sigmoid", "float16", "gpu", "2.7", 6),
        ("Sigmoid", "float16", "gpu", "2.3", 4),
        ("SiLU", "float32", "ascend-dvm", "2.7", 4),
        ("Squeeze", "float32", "gpu", "2.7", 1),
        ("Identity", "float32", "gpu", "2.7", 1),
    ],
)
def test_recipes_by_target_and_release(op_type, dtype, target, release, count):
    g, x = start((8, 1), dtype)
    [ops] = clusters(predicted(g.op(op_type, x), "--opt_level=1", target, release).graph)
    assert len(ops) == count


def test_layer_norm_joins_its_neighbours_and_drops_unread_results():
    g, x = start()
    y = g.op("LayerNorm", -x, g.input("gamma", (16,)), g.input("beta", (16,)))
    graph = predicted(g.op("Exp", y), target="gpu").graph
    assert [(len(node.body.ops), len(node.outputs)) for node in graph.ops] == [(13, 1)]


def test_our_recipes_are_among_mindspores():
    assert RECIPES.keys() <= {name for release in RELEASES.values() for name in release.data["recipes"]}


def test_every_identity_can_be_read():
    names = tuple(table("fusion/simplify/identities"))
    assert sum(map(len, identities(names).values())) == len(names)


def total(x: Value, axis):
    return x.builder.op("ReduceSum", x, axis=axis)


@pytest.mark.parametrize(
    ("write", "flags", "ops"),
    [
        (lambda x: x - 2, "", ["Add"]),
        (lambda x: x - 2, "--disable_simplify_exprs=1.3", ["Sub"]),
        (lambda x: x - 2, "--opt_level=1", ["Sub"]),
        (lambda x: 2 * -x, "", ["Mul"]),
        (lambda x: x * 1, "", ["Reshape"]),
        (lambda x: x + -x, "", ["BroadcastTo"]),
        (lambda x: 1 / x**2, "", ["Mul", "Reciprocal"]),
        (lambda x: total(-x, 0), "", ["ReduceSum", "Neg"]),
        (lambda x: total(total(x, 0), 0), "", ["ReduceSum"]),
        (lambda x: x * 2 * 3, "", ["Mul", "Mul"]),
        (lambda x: x * 2 * 3, "--exact_precision_mode=false", ["Mul"]),
        (lambda x: (lambda neg: neg * 2 + neg * x)(-x), "", ["Neg", "Mul", "Mul", "Add"]),
    ],
)
def test_simplification(write, flags, ops):
    assert clusters(predicted(write(start()[1]), flags).graph) == [ops]


def test_duplicates_merge_and_readers_outside_follow():
    g, x = start()
    y = -x
    first, second = g.op("Exp", y), g.op("Exp", y)
    prepared = predicted((g.op("Cos", first), g.op("Sin", second)))
    node, cos, sin = prepared.graph.ops
    assert cos.inputs == sin.inputs == node.outputs
    assert [(d.op.name, d.into.name) for d in prepared.decisions if isinstance(d, Merged)] == [
        ("Exp-op1", "Exp-op0")
    ]


def test_half_precision_sums_are_widened():
    assert clusters(predicted(total(start(dtype="float16")[1], 0)).graph) == [["Cast", "ReduceSum", "Cast"]]


def test_casts_move_so_that_blind_ops_work_in_half_precision():
    g, x = start()
    assert clusters(predicted(g.op("Cast", -x, dtype="float16")).graph) == [["Cast", "Neg"]]
    g, x = start(dtype="float16")
    assert clusters(predicted(-g.op("Cast", x, dtype="float32")).graph) == [["Neg", "Cast"]]


def test_reshapes_around_elementwise_ops_cancel():
    g, x = start()
    y = g.op("Reshape", g.op("Exp", g.op("Reshape", x, shape=(2, 4, 16))), shape=(8, 16))
    [node] = predicted(y).graph.ops
    assert [(op.name, op.output.shape) for op in node.body.ops] == [("Exp-op0", (8, 16))]


def test_each_reader_gets_its_own_reshape():
    g, x = start()
    flat = g.op("Reshape", x, shape=(4, 32))
    prepared = predicted((total(flat, 0), total(flat, 1), flat))
    assert sorted(*clusters(prepared.graph)) == ["ReduceSum"] * 2 + ["Reshape"] * 3
    assert [d.copies for d in prepared.decisions if isinstance(d, ReshapeCopied)] == [
        ("Reshape-op0#2", "Reshape-op0#3")
    ]
