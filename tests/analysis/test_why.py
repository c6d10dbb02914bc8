"""One small graph for each kind of answer."""

import json

import pytest

from explorer.analysis.causes.reasons import Fused, InTheWay, MovedOut, NoPattern
from explorer.analysis.why import boundaries, boundary_table, find_op, why
from explorer.examples import find_example
from explorer.fusion.pipeline import fuse
from explorer.fusion.reason import Rank, Reason
from explorer.fusion.settings import Settings
from explorer.fusion.split import reasons as rules
from explorer.fusion.split.custom import CustomPattern
from explorer.fusion.split.gpu import reasons as gpu_reasons
from explorer.fusion.split.op_classes import LIGHT, OPAQUE, REDUCE
from explorer.graph import CompiledGraph, ExplorerError, GraphBuilder, Model
from tests.recordings import split_case

LIMIT = "composite_op_limit_size"


def run(model, flags=None, target=None):
    return fuse(model, Settings.for_model(model, target, None, flags))


def example(name, flags=None):
    return run(find_example(name).model(), flags)


def chain(*types, cluster=True, shape=(32, 64)):
    g = GraphBuilder()
    value = g.input("x", shape)
    extras = {"Transpose": {"perm": (1, 0)}, "ReduceSum": {"axis": -1}, "Reshape": {"shape": (64, 32)}}
    for op_type in types:
        value = g.op(op_type, *[value] * (2 if op_type == "Div" else 1), **extras.get(op_type, {}))
    return g.build(value, cluster=cluster)


def working_fixes(fusion, *names):
    """The flags of each fix, after checking that a new run with them fuses the ops."""
    flags = [fix.flags for fix in why(fusion, *names).proposals]
    assert all(why(run(fusion.model, each, fusion.settings.target.name), *names).fused for each in flags)
    assert all("--opt_level=" in each for each in flags)
    had_level = "opt_level" in fusion.settings.flags.given
    return flags if had_level else [each.removesuffix("--opt_level=2").strip() for each in flags]


@pytest.mark.parametrize(
    ("target", "pattern"), [("cpu", "elemwise_broadcast_fwd_depth"), ("gpu", "elemwise_depth")]
)
def test_fused_ops_get_the_step_and_the_pattern(target, pattern):
    fusion = run(chain("Exp", "Neg", "Abs"), target=target)
    answer = why(fusion, "Exp", "Abs")
    assert (answer.fused, answer.reason.rule, answer.fixes, answer.advice) == (
        True,
        Fused(pattern, 3),
        (),
        None,
    )
    split = fusion.splits[0]
    assert [len(split.before(step).areas) for step in (answer.step - 1, answer.step)] == [2, 1]


@pytest.mark.parametrize("target", ["cpu", "gpu"])
def test_the_size_limit_comes_with_its_sums_and_a_modest_fix(target):
    fusion = run(chain("Exp", "Neg", "Abs", "Sqrt", "Log"), f"--opt_level=2 --{LIMIT}=3", target)
    answer = why(fusion, "Abs", "Sqrt")
    assert (answer.reason.code, answer.reason.rule.total, answer.reason.rule.limit) == ("size-limit", 4, 3)
    assert fusion.splits[0].steps[answer.step - 1].size is answer.reason.rule
    assert working_fixes(fusion, "Abs", "Sqrt") == [f"--opt_level=2 --{LIMIT}=4"]
    assert (answer.fixes[0].changed, answer.fixes[0].largest_before, answer.fixes[0].largest_after) == (
        (LIMIT,),
        3,
        4,
    )
    assert working_fixes(fusion, "Exp", "Log") == [f"--opt_level=2 --{LIMIT}=5"]


def test_a_circle_that_the_limit_made_is_blamed_on_the_limit():
    g = GraphBuilder()
    e = g.op("Exp", g.input("x", (8, 8)))
    fusion = run(g.build(e + g.op("Log", g.op("Abs", g.op("Neg", g.op("Sqrt", e))))), f"--{LIMIT}=4")
    answer = why(fusion, "Exp", "Add")
    assert answer.reason.code == "size-limit"
    assert "circle" in [attempt.reason.code for attempt in answer.attempts]
    assert working_fixes(fusion, "Exp", "Add") == [f"--{LIMIT}=6"]


def test_a_real_circle_blames_the_ops_on_its_path():
    answer = why(example("circle"), "Exp", "Add")
    assert (answer.reason.rule, answer.blame) == (rules.Circle((0, 1, 2)), ("Transpose-op0",))
    assert answer.fixes == () and answer.advice


@pytest.mark.parametrize(
    ("types", "rule", "blamed"),
    [
        (("Transpose", "Exp"), rules.TooHeavy(OPAQUE, LIGHT), "Transpose-op0"),
        (("Exp", "Transpose"), rules.TooHeavy(OPAQUE, REDUCE), "Transpose-op0"),
        (("ReduceSum", "Exp"), rules.TooHeavy(REDUCE, LIGHT), "ReduceSum-op0"),
        (("Softmax", "Transpose"), NoPattern(OPAQUE, OPAQUE), "Softmax-op0"),
    ],
)
def test_a_class_rule_blames_the_heavy_op(types, rule, blamed):
    answer = why(run(chain(*types)), *types)
    assert (answer.reason.code, answer.reason.rule, answer.blame) == ("class", rule, (blamed,))


@pytest.mark.parametrize(
    ("name", "pair", "rule"),
    [
        ("needed-output", ("Exp", "Mul"), rules.IsOutput()),
        ("unequal-users", ("Exp", "Mul-op0"), rules.SiblingRefused(2)),
        ("unequal-users", ("Exp", "Mul-op1"), rules.VolumeDiffers(512, 1, 2048)),
        ("broadcast-then-sum", ("Add", "ReduceSum"), rules.BroadcastIntoReduce()),
        ("long-prologue", ("Neg-op2", "ReduceSum"), rules.OverPatternBound(11, 10)),
    ],
)
def test_the_closest_miss_is_the_reason(name, pair, rule):
    assert why(example(name), *pair).reason.rule == rule


def test_a_broadcast_edge_is_the_reason_where_the_producer_went_elsewhere():
    g = GraphBuilder()
    scale = g.op("Exp", g.input("scale", (32, 1)))
    fusion = run(g.build(g.input("x", (32, 64)) * scale, g.op("ReduceSum", scale, axis=0)))
    answer = why(fusion, "Exp", "Mul")
    assert answer.reason.rule == rules.BroadcastEdge()
    assert "ReduceSum-op0" in answer.blame


def test_a_pattern_bound_yields_to_a_lower_limit():
    assert working_fixes(example("long-prologue"), "Neg-op2", "ReduceSum")


def test_a_disabled_pattern_is_the_cause():
    fusion = example("disabled-pattern")
    assert why(fusion, "Exp", "ReduceSum").reason.rule == rules.PatternDisabled(
        "reduce_fwd_depth", "disable_fusion_pattern"
    )
    assert "--disable_fusion_pattern=bwd" in working_fixes(fusion, "Exp", "ReduceSum")


def test_a_disabled_pattern_and_the_limit_are_fixed_together():
    fusion = run(chain("Exp", "ReduceSum"), f"--enable_fusion_pattern_only=reshape --{LIMIT}=1")
    assert why(fusion, "Exp", "ReduceSum").reason.code == "pattern-disabled"
    assert working_fixes(fusion, "Exp", "ReduceSum") == [
        f"--enable_fusion_pattern_only=reshape,reduce_fwd_depth --{LIMIT}=2"
    ]


def test_a_third_op_in_the_way():
    answer = why(run(chain("Exp", "Transpose", "Neg")), "Neg", "Exp")
    assert answer.reason.rule == InTheWay("Transpose-op0", rules.TooHeavy(OPAQUE, REDUCE))
    assert len(answer.attempts) == 2


@pytest.mark.parametrize("cluster", [True, False])
def test_ops_that_only_share_an_input_have_no_path(cluster):
    g = GraphBuilder()
    x = g.input("x", (8, 8))
    model = g.build(g.op("Exp", x), g.op("Log", x), cluster=cluster)
    assert why(run(model), "Exp", "Log").reason.code == "no-path"
    assert why(run(model), "Exp").reason.code == "no-neighbour"
    assert working_fixes(run(model, target="gpu"), "Exp", "Log") == ["--enable_horizontal_fusion"] * cluster


def test_ops_of_different_graphs():
    graphs = (*chain("Exp", "Neg").graphs, *chain("Log", "Abs", cluster=False).graphs)
    answer = why(run(Model("two", graphs)), "Exp", "Log")
    assert (answer.reason.code, answer.fixes) == ("different-graphs", ())


def test_a_basic_area_is_no_kernel():
    answer = why(example("only-reshapes"), "Reshape-op0", "Reshape-op1")
    assert (answer.fused, answer.reason.code) == (False, "basic-mode")


def test_a_pattern_of_ones_own_has_its_say():
    own = CustomPattern("mine", visits=lambda area: True, takes=lambda area, other: "not today")
    fusion = fuse(chain("Transpose", "Exp"), Settings.of(), [own])
    assert why(fusion, "Transpose", "Exp").reason.rule == rules.Declined("not today")


def test_a_new_reason_brings_its_own_rank_wording_and_fix(monkeypatch):
    class Shy(Reason):
        code, rank = "shy", Rank.GUARD

        def __str__(self):
            return "it is shy"

        def explain(self, edge, area):
            return f"{edge.name(area)} is shy"

        def candidate_fixes(self, flags):
            return {"reduce_fuse_depth": 99}

    monkeypatch.setattr(gpu_reasons, "OverReduceDepth", lambda size, bound: Shy())
    answer = why(run(chain(*["Exp", "Log"] * 11, "ReduceSum"), target="gpu"), "Log-op10", "ReduceSum")
    assert (answer.reason.code, answer.reason.text) == ("shy", "Log-op10 is shy")
    assert [fix.flags for fix in answer.fixes] == ["--reduce_fuse_depth=99 --opt_level=2"]


def test_on_gpu_a_trailing_reshape_moves_out():
    answer = why(run(chain("Exp", "Reshape"), target="gpu"), "Exp", "Reshape")
    assert answer.reason.rule == MovedOut("Reshape-op0")


def test_on_gpu_the_reduce_depth_is_a_fix():
    fusion = run(chain(*["Exp", "Log"] * 11, "ReduceSum"), target="gpu")
    assert why(fusion, "Log-op10", "ReduceSum").reason.code == "reduce-depth"
    assert working_fixes(fusion, "Log-op10", "ReduceSum") == ["--reduce_fuse_depth=22"]


def test_on_gpu_a_recomputed_op_is_fused_with_both_readers():
    g = GraphBuilder()
    wide = g.op("Cast", g.input("x", (64, 2048), "float16"), dtype="float32")
    model = g.build(wide - g.op("ReduceSum", wide, axis=-1, keep_dims=True))
    fusion = run(model, target="gpu")
    assert why(fusion, "Cast", "Sub").fused and why(fusion, "Cast", "ReduceSum").fused
    assert [(row.producer.type, row.consumer.type) for row in boundaries(fusion)] == [("ReduceSum", "Sub")]
    without = run(model, "--enable_recompute_fusion=false", "gpu")
    assert why(without, "Cast", "Sub").reason.code == "pattern-disabled"
    assert "" in working_fixes(without, "Cast", "Sub")


@pytest.mark.parametrize(
    ("op", "fix"), [("Softmax", "--enable_expand_ops=Softmax"), ("Div", "--enable_cluster_ops=Div")]
)
def test_an_unlisted_op_is_admitted(op, fix):
    fusion = run(chain("Abs", op, cluster=False))
    for answer in (why(fusion, "Abs", op), why(fusion, op)):
        assert (answer.reason.code, answer.blame) == ("not-listed", (f"{op}-op0",))
        assert [each.flags for each in answer.fixes] == [f"{fix} --opt_level=2"]
    assert working_fixes(fusion, "Abs", op) == [fix]


def test_forcing_an_op_on_the_code_generator_is_marked():
    assert why(run(chain("Abs", "Cos", cluster=False)), "Abs", "Cos").fixes[0].forces_op


def test_lists_and_the_limit_are_fixed_together():
    fusion = run(chain("Abs", "Sigmoid", "Cos", "Log", cluster=False), f"--{LIMIT}=3")
    assert why(fusion, "Abs", "Log").reason.code == "in-the-way"
    assert working_fixes(fusion, "Abs", "Log") == [
        f"--{LIMIT}=7 --enable_expand_ops=Sigmoid --enable_cluster_ops=Cos"
    ]


def test_an_op_that_is_not_eligible():
    answer = why(run(chain("Abs", "Exp", cluster=False, shape=(-1, 8))), "Abs", "Exp")
    assert (answer.reason.code, answer.fixes) == ("dynamic-shape", ())


def test_clusters_cut_apart_by_a_circle():
    g = GraphBuilder()
    e = g.op("Exp", g.input("x", (8, 8)))
    fusion = run(g.build(e * g.op("Cos", e), cluster=False))
    answer = why(fusion, "Exp", "Mul")
    assert (answer.reason.code, answer.blame) == ("cluster-circle", ("Cos-op0",))
    assert working_fixes(fusion, "Exp", "Mul") == ["--enable_cluster_ops=Cos"]


def test_a_fix_that_needs_the_earlier_dump_is_named_but_not_offered():
    flags = "--disable_cluster_ops=Exp"
    clustered = run(chain("Abs", "Exp", cluster=False), flags).prepared[0].graph
    answer = why(run(Model("late", (CompiledGraph(clustered=clustered),), flags=flags)), "Abs", "Exp")
    assert answer.fixes == ()
    assert "stage0" in answer.advice


@pytest.fixture(scope="module")
def bert():
    return example("bert-layer")


def test_a_fix_follows_ops_that_the_compiler_renamed():
    fusion = example("forces")
    row = next(row for row in boundaries(fusion) if row.consumer.type == "Div")
    assert working_fixes(fusion, row.producer.name, row.consumer.name)


def test_an_expanded_op_stands_for_its_parts(bert):
    assert [op.node_attrs["expand_from"] for op in find_op(bert, "GeLU").ops] == ["GeLU"] * 9
    expanded = run(bert.model, "--enable_expand_ops=Softmax")
    assert len(find_op(expanded, "Softmax-op0").ops) == 5


def test_a_whole_last_component_beats_a_substring():
    fusion = run(chain(*["Exp", "Log"] * 12))
    assert [op.name for op in find_op(fusion, "Exp-op1").ops] == ["Exp-op1"]


def test_between_source_lines_the_cut_edge_is_the_question():
    g = GraphBuilder()
    e, total = g.op("Exp", g.input("x", (8, 8))), g.op("ReduceSum", g.input("y", (8, 8)), axis=0)
    fusion = run(g.build(g.op("Abs", e), g.op("Log", total)))
    first, second = (str(find_op(fusion, name).ops[0].source) for name in ("Exp", "Abs"))
    assert [op.type for op in find_op(fusion, first).ops] == ["Exp", "ReduceSum"]
    answer = why(fusion, second, first)
    assert (answer.fused, answer.ops, len(answer.notes)) == (False, ("Log-op0", "ReduceSum-op0"), 2)


@pytest.mark.parametrize(
    ("name", "hint"),
    [("Sofmax", "Softmax-op0"), ("ReduceMean", "ReduceMean-op3"), ("nets.py:24", "nets.py:25")],
)
def test_an_unknown_or_ambiguous_name_lists_the_nearest(bert, name, hint):
    with pytest.raises(ExplorerError, match=hint):
        find_op(bert, name)


def test_one_op_lists_the_edges_at_which_its_kernel_ends():
    answer = why(run(chain("Exp", "Neg", "Transpose")), "Neg")
    assert (answer.fused, [attempt.reason.code for attempt in answer.attempts]) == (True, ["class"])


def test_boundaries_see_through_plumbing_and_count_a_tensor_once_per_kernel():
    g = GraphBuilder()
    x = g.input("x", (8, 8))
    passed = g.op("Depend", g.op("Exp", x), g.op("Log", x), shape=(8, 8))
    rows = boundaries(run(g.build(g.op("Abs", passed) * g.op("Sqrt", passed), cluster=False)))
    assert [(row.producer.type, len(row.readers), row.bytes, row.reason.code) for row in rows] == [
        ("Exp", 2, 256, "plumbing")
    ]
    assert boundary_table(rows)[["producer", "bytes", "code"]].values.tolist() == [
        ["Exp-op0", 256, "plumbing"]
    ]
    assert boundary_table([]).empty


def test_an_answer_shows_itself_and_keeps_names_as_text():
    g = GraphBuilder()
    e = g.op("Exp", g.input("x", (8, 8)), name="<img src=x>")
    answer = why(run(g.build(-e), f"--{LIMIT}=1"), "<img src=x>", "Neg")
    assert "<img" not in answer._repr_html_() and "<details>" in answer._repr_html_()
    assert answer.verdict in str(answer) and answer.fixes[0].flags in repr(answer)
    shown = json.loads(json.dumps(answer.to_json()))
    assert (shown["format"], shown["fused"], shown["reason"]["code"]) == (1, False, "size-limit")
    assert [fix["flags"] for fix in shown["fixes"]] == [f"--{LIMIT}=2 --opt_level=2"]


def test_the_limit_is_not_blamed_for_a_path_that_a_reduction_cuts_anyway():
    fusion = run(chain(*["Exp", "Log"] * 11, "ReduceSum", "Abs"), f"--{LIMIT}=1")
    assert why(fusion, "Log-op10", "ReduceSum").reason.code == "size-limit"
    assert working_fixes(fusion, "Log-op10", "ReduceSum")
    assert why(fusion, "Exp-op0", "Abs").reason.rule == InTheWay(
        "ReduceSum-op0", rules.TooHeavy(REDUCE, LIGHT)
    )


def test_where_admitting_an_op_is_not_enough_the_next_reason_is_given():
    answer = why(example("bert-layer"), "att-Attention/Add-op0", "Softmax")
    assert (answer.fixes, answer.obstacle.flags) == ((), "--enable_expand_ops=Softmax --opt_level=2")
    rerun = why(example("bert-layer", answer.obstacle.flags), "att-Attention/Add-op0", "Softmax")
    assert (rerun.fused, rerun.reason.text) == (False, answer.obstacle.reason.text)
    assert answer.obstacle.flags in answer.advice and rerun.reason.text in answer.advice
    assert answer.to_json()["obstacle"]["code"] == rerun.reason.code == "broadcast-into-reduce"


def test_for_one_op_outside_all_kernels_generating_it_is_a_fix():
    answer = why(example("bert-layer"), "Softmax")
    assert answer.headline.count("Softmax-op0") == 1
    assert [fix.changed for fix in answer.fixes] == [("enable_expand_ops",)]
    for fix in answer.fixes:
        rerun = example("bert-layer", fix.flags)
        generated = {op for kernel in rerun.kernels for op in kernel.body.ops}
        assert {op.name for op in find_op(rerun, "Softmax").ops} <= {op.name for op in generated}
        assert len(rerun.kernels) == fix.kernels_after


def test_an_op_with_no_neighbour_can_still_be_expanded():
    fixes = why(run(chain("Softmax", cluster=False)), "Softmax").fixes
    assert fixes[0].flags == "--enable_expand_ops=Softmax --opt_level=2"


def test_one_op_gets_the_leanest_fix_of_any_neighbour():
    assert why(example("bert-layer"), "ReduceMean-op1").fixes[0].changed == ("enable_expand_ops",)


def test_an_op_that_absorbs_another_is_followed():
    fusion, pair = example("bert-layer"), ("q-Dense/MatMul-op0", "q-Dense/BiasAdd-op0")
    assert working_fixes(fusion, *pair) == ["--enable_cluster_ops=MatMul"]
    assert why(example("bert-layer", "--enable_cluster_ops=MatMul"), *pair).reason.code == "rewritten"
    reshape = next(row.producer for row in boundaries(fusion) if row.consumer.name.endswith(pair[0]))
    assert working_fixes(fusion, reshape.name, pair[0]) == ["--enable_cluster_ops=MatMul"]


def test_a_reshape_stands_for_its_copies_too():
    fusion = example("bert-layer")
    reshape = next(
        row.producer for row in boundaries(fusion) if row.consumer.name.endswith("v-Dense/MatMul-op0")
    )
    assert working_fixes(fusion, reshape.name, "v-Dense/MatMul-op0") == ["--enable_cluster_ops=MatMul"]


def test_a_fix_that_multiplies_the_kernels_says_so():
    model, settings, _ = split_case("forces-long.cpu")
    fusion = fuse(model, settings)
    first = boundaries(fusion)[0]
    (fix, *_) = why(fusion, first.producer.name, first.consumer.name).fixes
    assert fix.kernels_after > 10 * fix.kernels_before
    assert not fix.pays
    assert fix.worse and fix.after.launches > 10 * fix.before.launches
