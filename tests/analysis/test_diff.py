import json

from explorer.analysis.diff import diff
from explorer.analysis.diff.kernels import Part
from explorer.examples import find_example
from explorer.graph import GraphBuilder
from tests.analysis.tuning import chain, run_of
from tests.recordings import split_case


def changes(compared):
    return [(each.kind, each.ops, [part.ops for part in each.parts]) for each in compared.changes]


def test_equal_runs_have_no_difference():
    model = chain(6)
    compared = diff(run_of(model, limit=6), run_of(model, limit=200))
    assert (compared.changes, compared.unchanged, compared.first, compared.notes) == ((), 1, None, ())
    assert not compared.summary["change"].any()
    assert compared.table.empty


def test_a_lower_limit_splits_and_a_higher_one_joins():
    model = chain(6)
    whole, cut = run_of(model), run_of(model, limit=4)
    assert changes(diff(whole, cut)) == [("split", 6, [4, 2])]
    assert changes(diff(cut, whole)) == [("joined", 6, [4, 2])]
    assert diff(whole, cut).summary.set_index("count").loc["kernels"].tolist() == [1, 2, 1]


def test_kernels_that_regroup_show_on_both_sides():
    model = chain(6)
    assert changes(diff(run_of(model, limit=3), run_of(model, limit=2))) == [
        ("split", 3, [2, 1]),
        ("split", 3, [2, 1]),
        ("joined", 2, [1, 1]),
    ]


def test_the_first_difference_of_two_limits_is_the_first_trim_from_either_side():
    model, _, _ = split_case("box-loss-grad.cpu")
    wide, narrow = run_of(model), run_of(model, limit=20)
    first = diff(wide, narrow).first
    split = next(split for split in narrow.splits if split.trims)
    assert first.stage == "splitting"
    assert (
        (first.a.cluster, first.a.step) == (first.b.cluster, first.b.step) == (split.name, split.trims[0] + 1)
    )
    back = diff(narrow, wide).first
    assert (back.a, back.b) == (first.b, first.a)


def test_a_disabled_pattern_is_the_other_sides_answer():
    model = chain(3)
    first = diff(run_of(model), run_of(model, flags="--disable_fusion_pattern=elemwise")).first
    assert first.a.pattern == first.b.pattern == "elemwise_broadcast_fwd_depth"
    assert first.a.step is not None
    assert first.b.step is None


def test_a_pattern_that_only_one_target_has():
    g = GraphBuilder()
    model = g.build(g.op("Exp", g.input("x", (8, 8)) @ g.input("w", (8, 8))))
    compared = diff(run_of(model), run_of(model, "ascend-dvm"))
    assert changes(compared) == [("joined", 2, [1, 1])]
    assert (compared.first.a.step, compared.first.b.pattern) == (None, "matmul_depth")


def test_a_lone_op_that_one_target_keeps_plain():
    g = GraphBuilder()
    model = g.build(g.op("Cast", g.input("x", (8,)), dtype="float16"))
    compared = diff(run_of(model), run_of(model, "ascend-akg"))
    assert [(each.kind, each.parts) for each in compared.changes] == [("unfused", (Part("plain", None, 1),))]
    assert (compared.first.stage, compared.first.a.step, compared.first.b.step) == ("splitting", None, None)


def test_a_pattern_that_only_changed_its_name_is_no_difference():
    model, _, _ = split_case("lstm-train.ascend-dvm")
    flags = "--disable_matmul_post_fusion"
    assert (
        diff(run_of(model, "ascend-dvm", "2.7", flags), run_of(model, "ascend-dvm", "2.10", flags)).first
        is None
    )


def test_json_and_html_keep_names_as_text():
    model = chain(4, name="<script>")
    compared = diff(run_of(model), run_of(model, limit=2))
    printed = json.loads(json.dumps(compared.to_json()))
    assert (printed["a"]["kernels"], printed["b"]["kernels"]) == (1, 2)
    assert printed["first_difference"]["b"]["cluster"] == "<script>"
    assert [part["ops"] for part in printed["changes"][0]["parts"]] == [2, 2]
    assert "&lt;script&gt;" in compared._repr_html_()
    assert "<script>" not in compared._repr_html_()


def test_kernels_join_across_clusters_when_a_flag_admits_an_op():
    g = GraphBuilder()
    x = g.input("x", (8,))
    y = g.op("Abs", g.op("Exp", x + x), name="between")
    model = g.build(g.op("Tanh", y * y), cluster=False)
    compared = diff(run_of(model, flags="--disable_cluster_ops=Abs"), run_of(model))
    assert changes(compared) == [("joined", 5, [2, 2, 1])]
    assert compared.changes[0].parts[-1] == Part("plain", None, 1)
    assert compared.first.stage == "clustering"
    assert (compared.first.a.cluster, compared.first.b.cluster) == (None, compared.b.splits[0].name)
    assert compared.first.a.text.startswith("between")


def test_an_exact_run_is_matched_with_a_predicted_one_op_by_op():
    exact = run_of(find_example("bert-layer").model())
    predicted = run_of(find_example("bert-layer").model(), flags="--enable_expand_ops=Softmax")
    compared = diff(exact, predicted)
    assert (exact.fidelity, predicted.fidelity, len(compared.notes)) == ("exact", "predicted", 1)
    assert compared.counts[0].kernels == len(exact.kernels)
    assert compared.unchanged >= len(exact.kernels) - 2
    assert "Softmax" in compared.first.a.text
    assert "Softmax" in compared.first.b.text


def test_an_op_that_is_computed_again_joins_a_kernel_and_splits_none():
    g = GraphBuilder()
    shared = g.op("Exp", g.input("row", (1, 1024)))
    model = g.build(shared, shared * g.input("x", (1024, 1024)))
    compared = diff(run_of(model, "gpu", flags="--enable_recompute_fusion=false"), run_of(model, "gpu"))
    assert (changes(compared), compared.unchanged) == ([("joined", 2, [1, 1])], 1)
