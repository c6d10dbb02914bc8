"""The names that people type."""

from dataclasses import replace
from functools import cache

import pytest

import explorer as fx
from explorer.analysis.why import find_op, find_ops
from explorer.graph import CompiledGraph
from explorer.graph.naming import op_named
from explorer.kernels.composite import composite_json
from tests.recordings import run_folder


@cache
def fusion(name):
    return fx.fuse(fx.load(run_folder(name)) if "." in name else fx.example(name)).fusion


def types(source, name):
    return sorted(op.type for op in find_op(fusion(source), name).ops)


@pytest.mark.parametrize("name", ["softmax", "nn.Softmax", "ops.softmax()", "mindspore.ops.softmax", "Softm"])
def test_a_type_as_python_spells_it(name):
    assert types("bert-layer", name) == ["Softmax"]


@pytest.mark.parametrize("name", ["exp", "ops.exp", "mint.exp"])
def test_a_written_op_beats_the_parts_and_scopes_of_expanded_ones(name):
    (op,) = find_op(fusion("simple.ascend.2.10"), name).ops
    assert (op.type, op.node_attrs.get("expand_from")) == ("Exp", None)


def test_the_scope_of_an_expansion_is_no_match():
    assert find_ops(fusion("bert-layer"), "exp") == []
    assert len(find_ops(fusion("bert-layer"), "expand_BiasAdd")) == 4


def test_underscores_and_variants_of_a_type():
    assert types("mlp.ascend.2.10", "layer_norm") == ["LayerNorm"]
    assert types("mlp.ascend.2.10", "mean") == ["RealDiv", "ReduceSum"]


def test_an_expanded_op_is_found_without_the_earlier_dump():
    model = fusion("simple.ascend.2.10").model
    late = replace(model, graphs=(CompiledGraph(clustered=model.graphs[0].clustered),))
    found = find_op(fx.fuse(late).fusion, "sigmoid")
    assert sorted(op.type for op in found.ops) == types("simple.ascend.2.10", "sigmoid")
    assert len(found.ops) == 4


@pytest.mark.parametrize("name", ["up", "self.up", "up-Dense"])
def test_a_cell_has_the_ops_that_lost_its_scope_too(name):
    assert {"MatMul", "Add"} <= set(types("bert-layer", name))


def test_a_cell_by_its_path():
    assert find_op(fusion("bert-layer"), "att.q").name == "q-Dense"


@pytest.mark.parametrize(
    ("name", "count"), [("nn.Dense", 6), ("bias_add", 6), ("Norm", 2), ("ops.matmul", 6)]
)
def test_each_choice_of_an_ambiguous_name_can_be_typed_back(name, count):
    found = find_ops(fusion("bert-layer"), name)
    assert len(found) == count
    assert [find_op(fusion("bert-layer"), each.name).ops for each in found] == [each.ops for each in found]
    with pytest.raises(fx.ExplorerError, match=f"fits {count} .*{found[0].name}"):
        find_op(fusion("bert-layer"), name)


def test_a_part_of_only_one_name_means_that_op():
    assert len(find_ops(fusion("mlp.cpu.2.10"), "BiasAdd")) == 2
    assert find_op(fusion("mlp.cpu.2.10"), "BiasAdd").ops[0].name.endswith("expand_BiasAdd/Add-op0")


def test_long_choices_are_listed_briefly():
    g = fx.GraphBuilder()
    x = g.input("x", (8,))
    ops = [g.op("Exp", x, name=f"{number}-Layer/{'inner-Block/' * 10}Exp-op0") for number in range(12)]
    with pytest.raises(fx.ExplorerError, match=r"fits 12 ops: .* and 10 more"):
        fx.fuse(g.build(*ops)).why("exp", "0-Layer")


def test_the_unfused_model_is_searched_alike():
    ops = fusion("bert-layer").model.graphs[0].unfused.ops
    assert [op_named(ops, name).type for name in ("nn.Softmax", "gelu")] == ["Softmax", "GeLU"]


@pytest.mark.parametrize(
    "name",
    [
        "GraphKernel_Exp_ReduceSum_split-op0",
        "Default/GraphKernel_Exp_ReduceSum_split-op0",
        "Kernel::KernelLaunch::Default/GraphKernel_Exp_ReduceSum_split-op0/Launch",
        "Fused_Exp_ReduceSum_split_1234567890123",
    ],
)
def test_a_kernel_by_any_of_its_names(name):
    assert types("simple.ascend.2.10", name) == ["Exp", "ReduceSum"]


@pytest.mark.parametrize("source", ["bert-layer", "forces"])
def test_every_kernel_is_found_by_its_file_and_by_our_names(source):
    run = fusion(source)
    for kernel in run.kernels:
        for name in (composite_json(kernel, run).name + ".info", kernel.name, kernel.short_name):
            assert kernel.body.ops in [each.ops for each in find_ops(run, name)]


def test_an_unknown_kernel_gets_the_nearest():
    with pytest.raises(fx.ExplorerError, match=r"No kernel .*GraphKernel_Exp_ReduceSum_split"):
        find_op(fusion("simple.ascend.2.10"), "GraphKernel_Exp_ReduceMax_split-op0")
