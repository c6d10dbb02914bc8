"""Whatever the graph and the settings, the stages hand over a well-formed graph."""

import random
from contextlib import suppress

import pytest

from explorer.fusion.targets import RELEASES, TARGETS
from explorer.graph import ExplorerError
from tests.fusion.front_graphs import predicted, start

UNARY = [
    "Neg",
    "Exp",
    "Log",
    "Sqrt",
    "Rsqrt",
    "Abs",
    "Cos",
    "ReLU",
    "Sigmoid",
    "Softmax",
    "Square",
    "OnesLike",
]
BINARY = ["Add", "Sub", "Mul", "RealDiv", "Pow", "Maximum", "AddN"]
FLAGS = ["", "--fusion_ops_level=2 --exact_precision_mode=false", "--opt_level=1 --fusion_ops_level=1"]


def random_outputs(rng):
    g, x = start((4, 8))
    values = [x, g.input("row", (8,))]
    steps = [
        lambda v: g.op(rng.choice(UNARY), v),
        lambda v: g.op(rng.choice(BINARY), v, rng.choice(values[-6:])),
        lambda v: g.op(rng.choice(BINARY[:-1]), v, rng.choice([0, 1, 2, -1])),
        lambda v: g.op("Reshape", v, shape=rng.choice([(4, 8), (32,), (8, 4), (-1,)])),
        lambda v: g.op("Transpose", v, perm=(1, 0)),
        lambda v: g.op("ReduceSum", v, axis=-1, keep_dims=rng.random() < 0.5),
        lambda v: g.op("Cast", v, dtype=rng.choice(["float16", "float32"])),
        lambda v: rng.choice(g.results("LayerNorm", v, values[1], values[1])),
    ]
    while len(values) < 50:
        with suppress(ExplorerError):  # the operands do not suit the op
            values.append(rng.choices(steps, [5, 5, 3, 4, 1, 1, 2, 1])[0](rng.choice(values[-4:])))
    return (values[-1], *rng.sample(values[2:], 5))


def assert_well_formed(graph):
    known = set(graph.inputs)
    for op in graph.ops:
        assert all(tensor in known or tensor.is_constant for tensor in op.inputs)
        assert known.isdisjoint(op.outputs)
        known.update(op.outputs)
        if op.body is not None:
            assert (op.body.inputs, op.body.outputs) == (op.inputs, op.outputs)
            assert set(op.outputs) <= op.body.producer.keys()
            assert_well_formed(op.body)
    assert known.issuperset(graph.outputs)


@pytest.mark.parametrize("target", TARGETS)
def test_random_graphs(target):
    rng = random.Random(target)
    for _ in range(60):
        outputs = random_outputs(rng)
        graph = predicted(outputs, rng.choice(FLAGS), target, rng.choice(list(RELEASES))).graph
        assert_well_formed(graph)
        assert {t.type_text for t in graph.outputs} == {value.tensor.type_text for value in outputs}
        names = [op.name for op in (*graph.fused_nodes, *graph.leaves())]
        assert len(set(names)) == len(names)
