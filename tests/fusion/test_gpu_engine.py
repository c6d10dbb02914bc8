"""What holds for every split on GPU, and the splitter's dealings with the rest of the program."""

from dataclasses import replace

import pytest

from explorer.examples import find_example
from explorer.fusion.kernel import kernel_of
from explorer.fusion.pipeline import fuse
from explorer.fusion.settings import Settings
from explorer.fusion.split.custom import CustomPattern
from explorer.fusion.split.gpu.engine import split_on_gpu
from explorer.fusion.split.gpu.reasons import FlagOff
from explorer.fusion.split.reasons import Circle
from explorer.fusion.split.trace import Copy
from explorer.graph import MONAD, ExplorerError, Graph, GraphBuilder, Tensor
from tests.gpu_oracle import cluster, random_case

GPU = Settings.of("gpu")


def changes_of(split):
    return [change for step in split.steps for change in step.changes]


def ops_of(split):
    return [sorted(area.ops) for area in split.areas]


@pytest.mark.parametrize("seed", range(150))
def test_the_record_is_whole(seed):
    graph, settings = random_case(seed)
    split = split_on_gpu("case", graph, settings)
    assert tuple(split.before(len(split.steps)).areas.values()) == split.areas
    assert {step.pattern for step in split.steps} <= {
        info.name for info in split.patterns if not info.disabled
    }
    bodies = [kernel_of(split, area).body for area in split.areas]
    stored = {tensor for body in bodies for tensor in body.outputs}
    assert all(body.outputs and len(set(body.ops)) == len(body.ops) for body in bodies)
    assert {tensor for body in bodies for tensor in body.inputs}.union(graph.outputs) <= stored.union(
        graph.inputs
    )


@pytest.mark.parametrize("seed", range(40))
def test_no_limit_below_the_next_changes_a_decision(seed):
    graph, settings = random_case(seed)
    splits = [split_on_gpu("case", graph, settings.with_limit(limit)) for limit in range(1, 14)]
    for limit, split in enumerate(splits, 1):
        for higher in splits[limit : split.next_limit and split.next_limit - 1]:
            assert changes_of(higher) == changes_of(split)


def test_the_limit_decides_a_copy():
    model = find_example("gpu-lost-copy").model()
    split = fuse(model, Settings.for_model(model, limit=2)).splits[0]
    assert ops_of(split) == [[0], [0, 1], [2]]
    assert [split.steps[number].pattern for number in split.trims] == ["recompute"]
    assert split.next_limit == 3


@pytest.mark.parametrize(("limit", "sizes"), [(0, [1] * 10), (1, [1] * 10), (3, [3, 3, 3, 1]), (-1, [10])])
def test_a_chain_is_cut_at_the_limit(limit, sizes):
    g = GraphBuilder()
    x = g.input("x", (8,))
    for _ in range(10):
        x = -x
    assert [len(area.ops) for area in split_on_gpu("c", cluster(g, x), GPU.with_limit(limit)).areas] == sizes


def test_an_area_that_holds_an_op_and_its_copy_computes_it_once():
    for seed in range(400):
        split = split_on_gpu("case", *random_case(seed))
        for area in split.areas:
            twice = {op for op in area.ops if area.ops.count(op) > 1} - area.copies
            if twice:
                assert {split.result.home[op] for op in twice} == {area.id}
                assert len(kernel_of(split, area).body.ops) == len(set(area.ops))
                return
    pytest.fail("no graph had such an area")


def test_a_copy_is_no_output_and_spares_its_original_being_one():
    model = find_example("gpu-recompute").model()
    fusion = fuse(model, Settings.for_model(model))
    assert [[t.name for t in kernel.body.outputs] for kernel in fusion.kernels] == [
        ["ReduceSum-op0"],
        ["Sub-op0"],
    ]
    assert [area.copies for area in fusion.splits[0].areas] == [set(), {0}]
    without = fuse(model, Settings.for_model(model, flags="--enable_recompute_fusion=false")).splits[0]
    assert not any(isinstance(change, Copy) for change in changes_of(without))


def test_flags_switch_patterns_off():
    split = split_on_gpu("case", random_case(0)[0], Settings.of("gpu", flags="--opt_level=1"))
    assert [info.disabled for info in split.patterns if info.disabled] == [
        FlagOff("reduce_stitch", "enable_stitch_fusion"),
        *(
            FlagOff(f"horizontal_{rule}", "enable_horizontal_fusion")
            for rule in ("broadcast", "reduce", "opaque")
        ),
        FlagOff("recompute", "enable_recompute_fusion"),
    ]


def test_a_circle_names_its_path():
    g = GraphBuilder()
    e = g.op("Exp", g.input("x", (8, 8)))
    split = split_on_gpu("c", cluster(g, e + g.op("CumSum", e, axis=0)), GPU)
    assert Circle((0, 1, 2)) in [verdict.refusal for step in split.steps for verdict in step.verdicts]


def test_a_pattern_of_ones_own():
    g = GraphBuilder()
    graph = cluster(g, g.op("CumSum", g.op("CumSum", -g.input("x", (8, 8)), axis=0), axis=1))
    own = CustomPattern(
        "scan", visits=lambda a: a.dominant == "CumSum", takes=lambda a, n: n.dominant == "Neg"
    )
    assert ops_of(split_on_gpu("c", graph, GPU, [own])) == [[0, 1], [2]]
    own.name = "recompute"
    with pytest.raises(ExplorerError, match="recompute"):
        split_on_gpu("c", graph, GPU, [own])


@pytest.mark.parametrize(
    ("operand", "attrs", "areas"),
    [(1, {}, 1), ((-1,), {}, 1), (None, {"axis": -1}, 1), (None, {"axis": (0,)}, 2), ((-2,), {}, 2)],
)
def test_axes_in_every_form_and_monads(operand, attrs, areas):
    g = GraphBuilder()
    graph = cluster(g, -g.op("ReduceSum", g.input("x", (8, 8)), axis=1))
    total, neg = graph.ops
    axes = () if operand is None else (Tensor("axis", (), "int64", is_constant=True, value=operand),)
    total = replace(total, inputs=(total.inputs[0], *axes), attrs=attrs)
    neg = replace(neg, inputs=(*neg.inputs, Tensor("u", (), MONAD)))
    assert len(split_on_gpu("c", replace(graph, ops=(total, neg)), GPU).areas) == areas


@pytest.mark.parametrize("seed", range(40))
def test_unknown_dimensions_lose_no_op(seed):
    graph, settings = random_case(seed)
    tensors = [*graph.inputs, *(op.output for op in graph.ops)]
    vague = {t: replace(t, shape=(-2,) if n % 7 == 0 else (-1, *t.shape[1:])) for n, t in enumerate(tensors)}

    def swapped(items):
        return tuple(vague.get(tensor, tensor) for tensor in items)

    ops = tuple(replace(op, inputs=swapped(op.inputs), outputs=swapped(op.outputs)) for op in graph.ops)
    split = split_on_gpu("c", Graph("c", swapped(graph.inputs), ops, swapped(graph.outputs)), settings)
    assert split.result.home.keys() == set(range(len(ops)))


def test_reconverging_paths_are_not_enumerated():
    g = GraphBuilder()
    x = g.input("x", (8, 8))
    for step in range(100):
        x = g.op("ReduceSum", x, axis=-1) if step == 19 else x * x
    assert ops_of(split_on_gpu("c", cluster(g, x), GPU)) == [list(range(100))]


def test_a_large_family_is_merged_without_a_verdict_on_every_pair():
    g = GraphBuilder()
    x = y = g.input("x", (8, 8))
    for _ in range(100):
        y = g.op("CumSum", y * x, axis=0)
    graph = cluster(g, y, *(-x for _ in range(70)))
    split = split_on_gpu("c", graph, Settings.of("gpu", flags="--enable_horizontal_fusion"))
    assert [len(area.ops) for area in split.areas if len(area.ops) > 1] == [64, 8]
    assert sum(verdict.side == "sibling" for step in split.steps for verdict in step.verdicts) < 1000
