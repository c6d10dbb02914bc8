"""Rules of one device or release, on graphs small enough to work by hand."""

import pytest

from explorer.analysis.search.admission import admissions
from explorer.examples import find_example
from explorer.fusion.pipeline import fuse
from explorer.fusion.settings import Settings
from tests.fusion.front_graphs import clusters, predicted, start

DVM = "ascend-dvm"


def kernels(model, release, flags=""):
    run = fuse(model, Settings.of(DVM, release, flags))
    return sorted(sorted(op.type for op in kernel.body.ops) for kernel in run.kernels)


@pytest.mark.parametrize(
    ("release", "expected"),
    [
        ("2.3", [["Exp"], ["MatMul"]]),
        ("2.4", [["Exp", "MatMul"]]),
        ("2.5", [["Exp"], ["MatMul"]]),
    ],
)
def test_a_product_of_one_column_is_joined_only_in_2_4(release, expected):
    g, x = start((1024, 64), "float16")
    assert kernels(g.build(g.op("Exp", x @ g.input("v", (64, 1), "float16"))), release) == expected


@pytest.mark.parametrize(("release", "count"), [("2.6", 2), ("2.7", 1)])
def test_a_broadcast_joins_a_batched_product_from_2_7(release, count):
    g, x = start((2, 64, 64), "float16")
    product = g.op("BatchMatMul", x, x)
    assert len(kernels(g.build(product + g.input("bias", (64,), "float16")), release)) == count


@pytest.mark.parametrize(
    ("release", "expected"), [("2.7", [["Exp", "Reshape", "Neg"]]), ("2.8", [["Exp"], ["Neg"]])]
)
def test_dvm_clusters_a_reshape_only_after_a_product_from_2_8(release, expected):
    g, x = start()
    output = -g.op("Reshape", g.op("Exp", x), shape=(16, 8))
    assert clusters(predicted(output, "--fusion_ops_level=2", DVM, release).graph) == expected


@pytest.mark.parametrize(("release", "rows", "count"), [("2.8", 512, 1), ("2.9", 512, 0), ("2.9", 513, 1)])
def test_dvm_leaves_out_a_small_batched_product_from_2_9(release, rows, count):
    g, x = start((2, rows, 32), "float16")
    output = g.op("BatchMatMul", x, g.input("w", (2, 32, 32), "float16"))
    assert len(clusters(predicted(output, "--fusion_ops_level=1", DVM, release).graph)) == count


def test_a_product_takes_in_the_transpose_before_it():
    g, x = start((16, 8), "float16")
    output = g.op("Transpose", x, perm=(1, 0)) @ g.input("w", (16, 4), "float16")
    [product] = predicted(output, target=DVM).graph.ops
    assert (product.type, product.attrs["transpose_a"], product.inputs[0].name) == ("MatMul", True, "x")


@pytest.mark.parametrize("release", ["2.3", "2.5", "2.10"])
def test_bfloat16_is_widened_once_and_narrowed_at_the_end(release):
    g, x = start(dtype="bfloat16")
    [node] = predicted(g.op("Exp", x) * x, target=DVM, release=release).graph.ops
    assert [(op.type, op.output.dtype) for op in node.body.ops] == [
        ("Cast", "float32"),
        ("Exp", "float32"),
        ("Mul", "float32"),
        ("Cast", "bfloat16"),
    ]


def test_a_product_keeps_its_bias_in_float32():
    g, x = start((1024, 16), "float16")
    bias = g.op("Cast", g.input("bias", (8,)), dtype="float16")
    output = x @ g.input("w", (16, 8), "float16") + bias
    graph = predicted(output, "--fusion_ops_level=1", DVM).graph
    assert clusters(graph) == [["Cast", "MatMul"]]
    again = g.op("MatMul", x, g.input("v", (16, 8), "float16"), bias)
    assert clusters(predicted(again, "--fusion_ops_level=1", DVM).graph) == [["MatMul"]]


def test_no_flag_clusters_a_product_on_a_gpu():
    g, x = start()
    graph = predicted(x @ g.input("w", (16, 4)), "--enable_cluster_ops=MatMul", "gpu").graph
    assert clusters(graph) == []
    assert admissions(graph.ops[0], graph, Settings.of("gpu")) == []


@pytest.mark.parametrize(("flags", "ops"), [("--disable_cluster_ops=Exp", 4), ("--opt_level=0", 0)])
def test_flags_take_ops_out_of_a_built_cluster(flags, ops):
    run = fuse(find_example("softmax").model(), Settings.of(flags=flags))
    assert (run.fidelity, sum(len(split.graph.ops) for split in run.splits)) == ("predicted", ops)


def test_a_flag_about_other_ops_leaves_a_built_cluster_exact():
    assert (
        fuse(find_example("softmax").model(), Settings.of(flags="--disable_cluster_ops=Tanh")).fidelity
        == "exact"
    )
