"""Hand-worked cases for the rules that no recording covers."""

import pytest

import explorer as fx
from explorer.fusion.pipeline import fuse
from explorer.fusion.settings import Settings
from explorer.fusion.split import reasons
from explorer.fusion.split.op_classes import BROADCAST, ELEMWISE, OPAQUE
from explorer.fusion.split.size_limit import Offer, check_dvm_size, check_size, count_io

TILE = (1, 1, 16, 16)


@pytest.fixture
def g():
    return fx.GraphBuilder()


def split(model, target="cpu", release="2.7", flags="", custom=()):
    return fuse(model, Settings.of(target, release, flags), custom).splits[0]


def groups(result):
    return sorted(sorted(area.ops) for area in result.areas)


def refusals(result, pattern):
    """By the area that each is on."""
    steps = [step for step in result.steps if step.pattern == pattern]
    passed_over = {step.area: step.refusal for step in steps if step.refusal}
    return passed_over | {v.area: v.refusal for step in steps for v in step.verdicts if v.refusal}


def chain(g, length, name="x"):
    value = g.input(name, (4, 4))
    for _ in range(length):
        value = g.op("Abs", value)
    return value


def test_the_limit_is_inclusive_and_keeps_the_order_when_all_fit():
    offers = (Offer(1, 3), Offer(2, 1))
    assert check_size(2, offers, 6).kept == offers
    over = check_size(2, offers, 5)
    assert (over.kept, over.dropped, over.next_limit) == ((Offer(2, 1),), (Offer(1, 3),), 6)


@pytest.mark.parametrize(
    ("held", "sizes", "limit", "budget", "kept"),
    [
        (1, [93], 200, 94, 1),  # 94 ops, and 96 less two for IO
        (1, [94], 200, 94, 0),
        (1, [95], 200, 94, 0),
        (1, [95, 50], 200, 96, 1),
        (46, [50], 200, 94, 0),  # at the cap, the IO count applies ...
        (46, [50, 60], 200, 96, 1),  # ... and over it, the same 50 get in
        (1, [7], 10, 8, 1),
        (1, [8], 10, 8, 0),
        (1, [1], 2, 0, 0),
    ],
)
def test_the_dvm_budget(held, sizes, limit, budget, kept):
    check = check_dvm_size(held, [Offer(*offer) for offer in enumerate(sizes)], limit, io_count=2)
    assert (check.budget, len(check.kept)) == (budget, kept)
    assert check.gained_by_overflowing == (held + sum(sizes) > min(limit, 96))


def test_the_io_count_is_of_the_ends_of_the_listed_ops(g):
    fork = g.op("Abs", g.input("x", (4,)))
    graph = g.build(-fork + g.op("Exp", fork)).graphs[0].clustered.ops[0].body
    assert [count_io(graph, ops) for ops in ([0], [0, 1], [0, 1, 2], [1, 2], [0, 1, 2, 3])] == [2, 2, 3, 4, 2]


@pytest.mark.parametrize(("release", "sizes"), [("2.3", [94, 94, 12]), ("2.7", [200])])
def test_only_release_2_3_caps_dvm_at_96_less_the_io_count(g, release, sizes):
    result = split(g.build(chain(g, 200)), "ascend-dvm", release)
    assert ([len(area.ops) for area in result.areas], result.next_limit) == (sizes, None)


@pytest.mark.parametrize(("limit", "sizes"), [(0, [1] * 5), (1, [1] * 5), (2, [2, 2, 1]), (-1, [5])])
def test_limits_at_the_edges(g, limit, sizes):
    result = split(g.build(chain(g, 5)), flags=f"--composite_op_limit_size={limit}")
    assert [len(area.ops) for area in result.areas] == sizes


def test_2_3_has_an_injective_edge_into_a_broadcast_op_and_an_opaque_tensor_move(g):
    model = g.build(g.op("TensorMove", g.op("BroadcastTo", -g.input("x", (4, 1)), shape=(4, 4))))
    old, new = split(model, release="2.3"), split(model)
    assert (old.broadcast_edges, old.start[2].op_class) == (set(), OPAQUE)
    assert (new.broadcast_edges, new.start[2].op_class) == ({(0, 1)}, ELEMWISE)


@pytest.mark.parametrize(
    ("first", "second", "op_class"),
    [(-1, -1, BROADCAST), ("n", "n", ELEMWISE), ("n", "m", BROADCAST), ("n", -1, BROADCAST)],
)
def test_unknown_dimensions_are_equal_only_by_name(g, first, second, op_class):
    result = split(g.build(-g.input("x", (first, 4)) + g.input("y", (second, 4))))
    assert result.start[1].op_class == op_class
    assert ("elemwise_broadcast_fwd_depth" in [s.pattern for s in result.steps if s.changes]) == (
        op_class == ELEMWISE
    )


def test_a_dynamic_value_times_itself_or_a_scalar_is_injective(g):
    x = -g.input("x", (-1, 4))
    model = g.build(x * x, x * 2)
    assert split(model).broadcast_edges == set()
    assert refusals(split(model), "elemwise_broadcast_fwd_width")[0] == reasons.VolumeDiffers(None, 2, None)
    assert groups(split(model, "gpu-dynamic")) == [[0, 1, 2]]


def test_a_virtual_node_may_close_a_cycle_which_is_flagged():
    result = split(fx.example("cyclic-assign"))
    assert [step.defect for step in result.steps if step.defect] == [reasons.CyclicAreas()]
    assert groups(result) == [[0, 2, 3], [1]]
    assert result.result.reaches(1, 3)
    assert result.result.reaches(3, 1)


def test_a_virtual_node_without_producers_matches_except_in_2_10(g):
    model = g.build(g.op("Assign", g.input("w", (4,)), g.input("x", (4,))))
    assert split(model, "ascend-dvm").steps[0].size.kept == ()
    assert split(model, "ascend-dvm", "2.10").steps[0].size is None


def test_2_10_leaves_a_transpose_out_of_an_assign():
    model = fx.example("assign-transposed")
    assert groups(split(model, "ascend-dvm", "2.10")) == [[0], [1], [2, 3]]
    assert groups(split(model, "ascend-dvm", "2.7")) == [[0, 1], [2, 3]]


def test_reduce_bwd_needs_the_attribute_and_an_injective_edge(g):
    x = g.input("x", (4, 4))
    marked = g.op("ReduceSum", x, axis=1, keep_dims=True, reduce_output_fuse=True)
    result = split(g.build(-marked, x / marked, -g.op("ReduceMax", x, axis=1)), "ascend-akg")
    assert groups(result) == [[0, 1], [2], [3], [4]]
    found = refusals(result, "reduce_bwd")
    assert (found[2], found[3]) == (reasons.BroadcastEdge(), reasons.LacksAttribute("reduce_output_fuse"))


@pytest.mark.parametrize(
    ("before", "source", "target", "shape", "refusal"),
    [
        ("MatMul", "FracZ", "NHWC", TILE, None),
        ("Abs", "FRACTAL_NZ", "NCHW", TILE, None),
        ("Cast", "DefaultFormat", "FRACTAL_NZ", TILE, None),
        ("Abs", "DefaultFormat", "FRACTAL_NZ", TILE, reasons.WrongOp("Abs", ("Cast",))),
        ("Abs", "FracZ", "NCHW", TILE, reasons.WrongFormats("FracZ", "NCHW")),
        ("Transpose", "FRACTAL_NZ", "NCHW", TILE, reasons.TooHeavy(OPAQUE, BROADCAST)),
        ("Abs", "FRACTAL_NZ", "NCHW", (10, 16), reasons.NeedsPadding()),
    ],
)
def test_transdata(g, before, source, target, shape, refusal):
    made = g.op(before, g.input("x", TILE), shape=TILE)
    result = split(
        g.build(g.op("TransData", made, shape=shape, src_format=source, dst_format=target)), "ascend-akg"
    )
    assert len(result.areas) == (2 if refusal else 1)
    assert refusal is None or refusal in refusals(result, "transdata").values()


def test_elemany_takes_light_producers_only(g):
    x = g.input("x", (4, 4))
    result = split(g.build(g.op("ElemAny", -x), g.op("ElemAny", x @ x)), "ascend-dvm")
    assert groups(result) == [[0, 1], [2], [3]]
    assert refusals(result, "elemany_addn")[2] == reasons.TooHeavy(OPAQUE, BROADCAST)


@pytest.mark.parametrize(
    ("release", "flags", "expected"),
    [
        ("2.7", "", [[0, 1, 2]]),
        ("2.7", "--enable_allreduce_prologue_fusion=false", [[0], [1, 2]]),
        ("2.7", "--enable_allreduce_epilogue_fusion=off", [[0, 1], [2]]),
        ("2.3", "", [[0], [1], [2]]),
    ],
)
def test_allreduce_and_its_flags(g, release, flags, expected):
    x = g.input("x", (4, 4))
    assert groups(split(g.build(-g.op("AllReduce", x @ x)), "ascend-dvm", release, flags)) == expected


def test_allreduce_does_not_take_a_matmul_that_others_read(g):
    x = g.input("x", (4, 4))
    product = x @ x
    result = split(g.build(g.op("AllReduce", product), g.op("Transpose", product, perm=(1, 0))), "ascend-dvm")
    assert refusals(result, "allreduce_fwd")[0] == reasons.UserCount(2)


@pytest.mark.parametrize(
    ("group_type", "broadcasts", "release", "fused"),
    [(2, False, "2.7", True), (0, False, "2.7", False), (2, True, "2.7", False), (2, True, "2.10", True)],
)
def test_grouped_matmul(g, group_type, broadcasts, release, fused):
    product = g.op("GroupedMatmul", g.input("x", (4, 4)), shape=(4, 4), group_type=group_type)
    item = g.op("TupleGetItem", product, g.constant(0, "int64"))
    result = split(g.build(item + g.input("b", (4,) if broadcasts else (4, 4))), "ascend-dvm", release)
    assert groups(result) == ([[0, 1, 2]] if fused else [[0, 1], [2]])


@pytest.mark.parametrize(("release", "count"), [("2.7", 1), ("2.10", 2)])
def test_2_10_keeps_a_broadcast_with_a_reshape_out_of_a_matmul(g, release, count):
    x = g.input("x", (4, 4))
    model = g.build(g.op("Reshape", x @ x, shape=(2, 8)) + g.input("b", (8,)))
    assert len(split(model, "ascend-dvm", release).areas) == count


def test_a_matmul_takes_five_results():
    result = split(fx.example("many-results"), "ascend-dvm")
    assert groups(result) == [[0, 1, 2, 3, 4, 5], [6]]
    assert reasons.TooManyResults(5, 1, 5) in [v.refusal for step in result.steps for v in step.verdicts]


def test_a_pattern_of_ones_own_gets_the_circle_test_and_the_limit():
    epilogue = fx.Pattern(
        "epilogue",
        direction="backward",
        visits=lambda area: area.dominant == "Exp" or "it is no Exp",
        takes=lambda area, user: user.dominant == "Add",
    )
    found = refusals(split(fx.example("circle"), custom=[epilogue]), "epilogue")
    assert found == {1: reasons.Declined("this pattern does not take it"), 2: reasons.Circle((0, 1, 2))}
    anything = fx.Pattern(
        "anything", visits=lambda area: True, takes=lambda area, other: True, before="reshape"
    )
    result = split(fx.example("heavy-op"), flags="--composite_op_limit_size=2", custom=[anything])
    assert (groups(result), result.patterns[1].name) == ([[0, 1], [2]], "anything")


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"name": "reshape"}, "already"), ({"before": "reshap"}, "reshape"), ({"visits": print}, "must answer")],
)
def test_a_faulty_pattern_of_ones_own_is_named(options, cause):
    pattern = fx.Pattern(**{"name": "mine", "visits": bool, "takes": max} | options)
    with pytest.raises(fx.ExplorerError, match=cause):
        split(fx.example("chain"), custom=[pattern])
