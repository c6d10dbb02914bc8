import re

import pytest

import explorer as fx
from explorer.api import exercise
from explorer.fusion.reason import Reason
from explorer.graph.data import table

HINTS = table("api/hints")["towards"]


@pytest.fixture(scope="module")
def softmax():
    return fx.fuse(fx.example("softmax"))


def step_of(run, code):
    return run.decisions.query("code == @code")["step"].iloc[0]


def statuses(question, *guesses):
    return [question(guess).status for guess in guesses]


def test_only_a_right_answer_is_true(softmax):
    assert [bool(fx.check(softmax).kernels(guess)) for guess in (4, 3, ...)] == [True, False, False]


@pytest.mark.parametrize(
    ("source", "settings"),
    [(..., {}), (None, {"limit": ...}), (None, {"patterns": ...}), (None, {"patterns": [...]})],
)
def test_a_blank_source_or_setting_leaves_every_question_open(softmax, source, settings):
    check = fx.check(source or softmax, **settings)
    found = [
        check.kernels(4),
        check.fused("Sub", "Exp", True),
        check.reason("Sub", "Exp", "fused"),
        check.merges(1, []),
        check.reaches(0, []),
        check.goal(max_kernels=9),
    ]
    assert {each.status for each in found} == {"blank"}


def test_settings_apply_to_a_model_and_to_a_run(softmax):
    assert fx.check(softmax, limit=1).kernels(5)
    assert fx.check(softmax.model, limit=1).kernels(5)


def test_an_answer_of_the_wrong_type_is_wrong_and_raises_nothing(softmax):
    check = fx.check(softmax)
    assert set(statuses(check.kernels, "4", 4.5, None, [4])) == {"wrong"}
    assert not fx.check(fx.example("gelu")).kernels(True)
    assert set(statuses(lambda guess: check.fused("Sub", "Exp", guess), "no", 1)) == {"wrong"}
    assert not check.reason("Sub", "Exp", 3)
    assert set(statuses(lambda guess: check.merges(1, guess), "", 0, ["Exp"], [[0]])) == {"wrong"}
    assert set(statuses(lambda guess: check.reaches(4, guess), "", None)) == {"wrong"}


def test_where_the_limit_binds_a_wrong_count_is_told_of_it():
    check = fx.check(fx.example("size-limit"))
    assert all("limit of 4 ops" in check.kernels(guess).text for guess in (1, 5))


def test_distinct_kernels_are_counted_by_hash():
    check = fx.check(fx.example("gelu"), limit=1)
    assert statuses(lambda guess: check.kernels(guess, distinct=True), 8, 9) == ["right", "wrong"]
    assert check.kernels(9)


def test_fused(softmax):
    check = fx.check(softmax)
    assert statuses(lambda guess: check.fused("Sub", "Exp", guess), True, False) == ["right", "wrong"]
    assert check.fused("Exp", "RealDiv", False).text == softmax.why("Exp", "RealDiv").headline
    assert check.fused("Exp", "RealDiv", True).text == HINTS["circle"]


def test_reason(softmax):
    check = fx.check(softmax)
    assert check.reason("Exp", "RealDiv", " Circle")
    assert check.reason("Exp", "RealDiv", "volume") == exercise.Feedback("wrong", HINTS["circle"])


def test_merges_counts_a_trimmed_area_as_left_out():
    run = fx.fuse(fx.example("size-limit"))
    step, check = step_of(run, "size-limit"), fx.check(run)
    assert statuses(lambda guess: check.merges(step, guess), [4], [], [2], [2, 4], [99]) == [
        "right",
        *["wrong"] * 4,
    ]
    assert "= 6 ops" in check.merges(step, [2, 4]).text


def test_merges_on_an_area_that_is_passed_over(softmax):
    step = step_of(softmax, "producer-count")
    assert fx.check(softmax).merges(step, [])
    assert fx.check(softmax).merges(step, [2]).text == HINTS["producer-count"]


def test_verdicts_are_drawn_only_after_a_right_answer(softmax):
    step, check = step_of(softmax, "fits"), fx.check(softmax)
    for guess in ..., [], [0]:
        dot = check.merges(step, guess).picture.dot
        assert re.findall(r"area (\d): [A-Z]+\"", dot) == list("01234")
    assert check.merges(step, [1]).picture == softmax.draw(step)


def test_reaches(softmax):
    check = fx.check(softmax)
    found = statuses(lambda guess: check.reaches(0, guess), [2, 3, 4], [0, 2, 3, 4], [2], [1, 2, 3, 4])
    assert found == ["right", "right", "wrong", "wrong"]
    assert check.reaches(0, [1, 2, 3, 4], step=1)
    with pytest.raises(fx.ExplorerError):
        check.reaches(1, [])


def test_every_part_of_a_goal_must_hold(softmax):
    met = {"fused": ("Sub", "Exp"), "apart": ("Exp", "RealDiv"), "max_kernels": 4, "max_ops": 2}
    missed = {"fused": met["apart"], "apart": met["fused"], "max_kernels": 3, "max_ops": 1}
    assert fx.check(softmax).goal(**met)
    for key, value in missed.items():
        assert fx.check(softmax).goal(**met | {key: value}).status == "wrong"
    with pytest.raises(fx.ExplorerError):
        fx.check(softmax).goal()


def test_names_stay_text():
    g = fx.GraphBuilder()
    model = g.build(-g.op("Exp", g.input("x", (4,)), name="<script>"))
    html = fx.check(model).fused("<script>", "Neg", True)._repr_html_()
    assert "&lt;script&gt;" in html
    assert "<script>" not in html


def test_each_hint_is_for_a_real_code_and_does_not_name_it():
    codes, kinds = set(), [Reason]
    while kinds:
        codes.add(getattr(kinds[-1], "code", None))
        kinds += kinds.pop().__subclasses__()
    assert set(HINTS) <= codes
    assert [code for code, hint in HINTS.items() if code in hint.lower()] == []


def test_the_hint_for_a_fused_pair_names_the_pattern_that_joined_it():
    run = fx.fuse(fx.example("gpu-recompute"))
    assert run.why("Sub", "Cast").reason.evidence["pattern"] == "recompute"
    assert "pattern recompute." in fx.check(run).fused("Sub", "Cast", False).text


def centred(mean):
    g = fx.GraphBuilder()
    x = g.input("x", (4, 8))
    return g.build(x - mean(g, x))


@pytest.mark.parametrize(
    ("mean", "words"),
    [
        (lambda g, x: g.op("ReduceSum", x, axis=-1, keep_dims=True) / 8, "Right"),
        (lambda g, x: g.op("Reshape", g.op("ReduceSum", x * 0.125, axis=1), shape=(4, 1)), "Right"),
        (lambda g, x: g.op("ReduceSum", x, axis=0, keep_dims=True) / 4, "something else"),
        (lambda g, x: g.op("BroadcastTo", x, shape=(2, 4, 8)), "shape (2, 4, 8)"),
        (lambda g, x: g.input("mean", (4, 1)), "mean (float32[4, 1]) is not one"),
        (lambda g, x: g.op("Erfinv", x, shape=x.shape), "cannot work out what Erfinv"),
    ],
)
def test_a_goal_checks_what_a_graph_computes(mean, words):
    wanted = centred(lambda g, x: g.op("ReduceMean", x, axis=1, keep_dims=True))
    assert words in repr(fx.check(centred(mean)).goal(computes=wanted))


def test_the_widget_opens_where_the_readers_pattern_fires(softmax):
    def pattern(takes):
        return fx.Pattern("mine", visits=lambda area: area.dominant == "ReduceSum", takes=takes)

    widget = fx.check(softmax, patterns=[pattern(lambda area, producer: True)]).watch()
    taken = widget.run.decisions.query("pattern == 'mine' and verdict == 'taken'")
    assert widget.step == taken["step"].min()
    assert fx.check(softmax, patterns=[pattern(lambda area, producer: False)]).watch().status == "wrong"
    assert fx.check(softmax, patterns=[pattern(...)]).watch().status == "blank"
