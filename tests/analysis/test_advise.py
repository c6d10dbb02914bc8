"""Findings and plans, on small graphs and on real runs."""

import json
import shlex
from dataclasses import replace

import pytest
from click.testing import CliRunner

import explorer as fx
from explorer.analysis import advise as advising
from explorer.analysis.advise import excerpt
from explorer.analysis.cost import Cost, run_cost
from explorer.analysis.search.hazards import forceable, hazard
from explorer.cli import main
from explorer.fusion.settings import Settings
from explorer.graph.data import table
from explorer.graph.records import Profile, Timing
from explorer.live.back_end import requests_of
from explorer.live.capture import capture
from explorer.live.kernel_cache import Built, KernelCache
from tests.recordings import DATA, mindspore_python, run_folder

SIZE = 8 * 8 * 4


@pytest.fixture(autouse=True)
def no_kernel_was_built(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


def chain(*types, shape=(8, 8), dtype="float32", copies=1):
    """Binary ops take the input as their second operand."""
    g, results = fx.GraphBuilder(), []
    for copy in range(copies):
        value = x = g.input(f"x{copy or ''}", shape, dtype)
        for name in types:
            value = g.op(name, value, x) if name in ("Div", "MatMul", "Mul") else g.op(name, value)
        results.append(value)
    return g.build(*results, cluster=False)


def codes(advice):
    return [finding.code for finding in advice.findings]


def finding(advice, code):
    return next(each for each in advice.findings if each.code == code)


def test_a_cause_is_told_once_and_the_plan_removes_it():
    advice = fx.advise(chain("Exp", "Div", "Neg", "Div", "Abs"))
    assert codes(advice) == ["share", "not-listed", "limit-idle"]
    assert finding(advice, "not-listed").text.startswith("Div is not clustered on this target: 2 ops")
    assert advice.flags == "--enable_cluster_ops=Div --opt_level=2"
    assert (advice.before, advice.after) == (Cost(5, 12 * SIZE), Cost(1, 2 * SIZE))


def test_an_op_that_slowed_real_steps_is_left_out_with_its_trial():
    g = fx.GraphBuilder()
    x = g.input("x", (8, 8))
    model = g.build(g.op("Neg", g.op("ReluGrad", g.op("Exp", x), x)), cluster=False)
    advice = fx.advise(model)
    assert advice.after == advice.before
    assert len(fx.fuse(model, flags="--enable_expand_ops=ReluGrad").kernels) == 1
    assert "ReluGrad" in finding(advice, "does-not-pay").text
    assert "--enable_expand_ops=ReluGrad is left out: three convolutional networks took" in repr(advice)


def test_two_flags_that_only_pay_together_are_found():
    model = chain("Sin", "Cos")
    alone = [fx.fuse(model, flags=f"--enable_cluster_ops={name}").fusion for name in ("Sin", "Cos")]
    assert [run_cost(each).launches for each in alone] == [2, 2]
    plan = fx.advise(model).to_json()
    assert plan["after"]["launches"] == 1
    assert [(each["flag"], each["saves"]["launches"]) for each in plan["plan"]["changes"]] == [
        ("--enable_cluster_ops=Cos", 1),
        ("--enable_cluster_ops=Sin", 1),
    ]


@pytest.mark.parametrize("model", [chain("Exp", "Neg"), chain("Div"), chain("Exp", "MatMul", "Neg")])
def test_it_is_left_as_it_is_where_nothing_safe_pays(model):
    advice = fx.advise(model, flags="--dump_as_text")
    assert (advice.flags, advice.after) == ("--dump_as_text", advice.before)
    assert "Leave it as it is" in repr(advice) and advice.to_json()["plan"]["line"] is None


def test_ops_that_do_not_pay_are_one_line():
    advice = fx.advise(chain("Exp", "Softmax", "Neg"))
    assert codes(advice) == ["share", "does-not-pay", "limit-idle"]
    assert "Softmax (1)" in finding(advice, "does-not-pay").text and advice.flags == ""


def test_ops_that_no_flag_fuses_are_one_line():
    advice = fx.advise(chain("Exp", "MatMul", "Neg", "MatMul"))
    assert codes(advice) == ["share", "limit-idle", "library-ops"]
    assert "MatMul (2)" in finding(advice, "library-ops").text
    assert advice.to_json()["shares"]["launches"] == {"fused": 2, "fusible": 0, "fixed": 2, "unknown": 0}


def test_the_users_flags_stay_and_what_they_keep_out_stays_out():
    own = "--enable_cluster_ops=Cos --disable_cluster_ops=Sin,Abs --composite_op_limit_size=50"
    advice = fx.advise(chain("Exp", "Div", "Cos", "Sin", "Neg", "Abs"), flags=own)
    assert advice.flags == own.replace("Cos", "Cos,Div") + " --opt_level=2"
    assert any(each.text.startswith("Your flags keep Abs out") for each in advice.findings)
    assert "Div" not in fx.advise(chain("Exp", "Div"), flags="--enable_cluster_ops_only=Exp").flags


@pytest.mark.parametrize("model", [chain("Exp", "Div", dtype="float16"), chain("Exp", "Div", shape=(-1, 8))])
def test_an_op_is_forced_only_as_it_was_tried(model):
    assert fx.advise(model).flags == ""


def test_a_hazard_of_the_users_is_named_and_taken_out():
    advice = fx.advise(chain("Exp", "MatMul", "Neg"), flags="--enable_cluster_ops=MatMul --cpu_type=x")
    assert (codes(advice)[0], advice.flags) == ("hazard", "--cpu_type=x --opt_level=2")


def test_a_hazard_that_the_model_does_not_meet_is_left_alone():
    advice = fx.advise(chain("Exp", "Neg"), flags="--enable_cluster_ops=MatMul")
    assert "hazard" not in codes(advice) and advice.flags == "--enable_cluster_ops=MatMul"


def test_no_op_that_a_plan_may_force_is_a_hazard():
    for entry in table("analysis/search/forceable")["built"]:
        settings = Settings.of(entry["target"], entry["release"])
        assert not [edit for edit in forceable(settings) if hazard(edit, settings)]


def test_fusion_that_is_off_is_switched_on():
    advice = fx.advise(chain("Exp", "Div", "Neg"), flags="--opt_level=0")
    assert (codes(advice)[0], advice.flags) == ("fusion-off", "--enable_cluster_ops=Div --opt_level=2")
    assert (advice.before.launches, advice.after.launches) == (3, 1)


def test_fusion_that_does_nothing_says_why():
    assert codes(fx.advise(chain("Sin", "Cos"))) == ["nothing-fused", "share", "not-listed", "not-listed"]


def test_a_misspelt_flag_is_a_finding():
    advice = fx.advise(chain("Exp", "Neg"), flags="--enable_cluster_op=Div")
    assert "did you mean --enable_cluster_ops?" in finding(advice, "unknown-flag").text


def test_a_limit_that_binds_is_told_and_not_changed():
    advice = fx.advise(chain(*["Exp", "Abs"] * 4), limit=3)
    assert finding(advice, "limit-binds").text.startswith(
        "The size limit of 3 binds in 1 cluster: 2 boundaries"
    )
    assert advice.flags == "--composite_op_limit_size=3"


def doubling(between):
    """Each step reads its value twice, so the inlined expression doubles."""
    g = fx.GraphBuilder()
    value = g.input("x", (8,))
    for step in range(16):
        value = g.op(between if step == 7 else "Sqrt", g.op("Log", value) + value)
    return g.build(value, cluster=False)


def test_a_slow_compile_is_told_and_never_planned():
    assert "slow-compile" in codes(fx.advise(doubling("Sqrt")))
    advice = fx.advise(doubling("Sin"))
    assert "slow-compile" not in codes(advice) and advice.flags == ""


@pytest.mark.parametrize(
    ("built", "code", "plan"),
    [
        (Built(failure="no such cast"), "build-fails", "First make it build"),
        (Built(25), "slow-compile", "By counts alone"),
    ],
)
def test_what_an_earlier_build_learnt_comes_first(built, code, plan):
    run = fx.fuse(chain("Exp", "Neg", "Div"), release="2.10")
    (request,) = requests_of(run.fusion)
    KernelCache("2.10.0").put(request.key, built)
    advice = fx.advise(run)
    assert codes(advice)[0] == code and f"[plan]: {plan}" in repr(advice)


def test_a_profile_ranks_by_time_and_gives_the_share():
    g = fx.GraphBuilder()
    large, small = g.op("Sin", -g.input("x", (64, 64))), g.op("Cos", -g.input("y", (8, 8)))
    model = g.build(large, g.op("MatMul", small, small), cluster=False)
    assert [each.title[:3] for each in fx.advise(model).findings[1:3]] == ["Sin", "Cos"]
    timings = (
        Timing("MatMul-op0", 90, 1),
        Timing("Cos-op0", 6, 1),
        Timing("GraphKernel_Neg", 3, 1),
        Timing("Sin-op0", 1, 1),
    )
    advice = fx.advise(replace(model, profile=Profile("profile.csv", timings)))
    assert advice.findings[0].title == "Fusion matters little here: it can affect 10% of the time"
    assert [each.title[:3] for each in advice.findings[1:3]] == ["Cos", "Sin"]
    assert advice.to_json()["profile"]["fused_share"] == pytest.approx(0.03)


@pytest.mark.parametrize("sizes", [4, "4", "x=4", "x = 4, 8", "x=(4,8)", "x=4x8", {"x": (4, 8)}, [4]])
def test_example_sizes_weigh_dynamic_shapes(sizes):
    model = chain("Exp", "Neg", shape=(-1, 8))
    unsized, sized = fx.advise(model), fx.advise(model, sizes=sizes)
    assert (unsized.before, "unknown-sizes" in codes(unsized)) == (Cost(2, 0), True)
    assert (sized.before, "unknown-sizes" in codes(sized)) == (Cost(2, 4 * 4 * 8 * 4), False)


def test_example_sizes_follow_reshapes_and_reductions():
    g = fx.GraphBuilder()
    x = g.input("x", (-1, -1, 8))
    flat, summed = g.op("Reshape", x, shape=(-1, 8)), g.op("ReduceSum", x, axis=2)
    model = g.build(flat, summed, cluster=False)
    graph = model.graphs[0].unfused
    weigh = advising.Sizes.of("x=3,5", model).weigher([graph])
    assert [weigh(tensor) for tensor in graph.outputs] == [3 * 5 * 8 * 4, 3 * 5 * 4]


@pytest.mark.parametrize(
    ("sizes", "cause"),
    [
        ("y=4", "Unknown input"),
        ("x=4,9", "does not fit"),
        ("0", "from 1 up"),
        ("four", "as in"),
        (2.5, "whole"),
    ],
)
def test_wrong_sizes_are_refused_with_the_cause(sizes, cause):
    with pytest.raises(fx.ExplorerError, match=cause):
        fx.advise(chain("Exp", shape=(-1, 8)), sizes=sizes)


def test_a_large_model_is_searched_on_an_excerpt_and_counted_whole(monkeypatch):
    monkeypatch.setattr(excerpt, "WHOLE_UP_TO", 100)
    monkeypatch.setattr(excerpt, "_STRETCH", 6)
    model = chain("Exp", "Div", "Neg", copies=80)
    assert len(excerpt.trial_model(model)[0].graphs[0].unfused.ops) == 48
    advice = fx.advise(model)
    assert (advice.before.launches, advice.after.launches) == (240, 80)
    assert "estimated from an excerpt" in repr(advice)


def test_the_search_reports_progress_and_can_be_stopped():
    def stop(activity, fraction):
        if activity == "Trying flags" and fraction:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        advising.advise(fx.fuse(chain("Exp", "Div")).fusion, progress=stop)


@pytest.mark.parametrize("name", ["mlp.cpu.2.10", "encoder.gpu.2.10", "train16.ascend.2.10"])
def test_on_a_real_run_the_plan_is_what_its_flags_give(name):
    result = CliRunner().invoke(main, ["advise", str(run_folder(name)), "--json"], catch_exceptions=False)
    said, run = json.loads(result.stdout), fx.fuse(run_folder(name))
    assert 3 <= len(said["findings"]) <= 10 and any(each["sources"] for each in said["findings"])
    assert Cost(**said["before"]) == run_cost(run.fusion)
    assert Cost(**said["after"]) == run_cost(run.rerun(flags=said["flags"]).fusion)
    assert said["after"]["launches"] < said["before"]["launches"]
    assert said["after"]["bytes"] <= said["before"]["bytes"]
    threads = ["OMP_WAIT_POLICY=passive"] * (".cpu." in name)
    assert shlex.split(said["plan"]["line"]) == [
        "export",
        f"MS_DEV_GRAPH_KERNEL_FLAGS={said['flags']}",
        *threads,
    ]
    for command in said["plan"]["commands"]:
        _, verb, *words = [*shlex.split(command), __file__]
        given = main.get_command(None, verb).make_context(verb, words).params.values()
        assert said["flags"] in given or (said["flags"],) in given


def test_a_final_graph_alone_gets_findings_and_no_plan():
    advice = fx.advise(next((run_folder("simple.ascend.2.10") / "ir").glob("graph_build_*.ir")))
    assert advice.findings[0].title == "Fused kernels take 100% of the launches"
    assert "No plan can be made" in repr(advice)


def test_kernels_without_their_graph_give_no_share_and_no_word_on_the_limit():
    advice = fx.advise(next((run_folder("simple.ascend.2.10") / "graph_kernel_dump").glob("dvm_kernel_*")))
    assert [each.title for each in advice.findings] == ["How much fusion matters cannot be told"]


def test_flags_stay_text_in_the_shell_and_in_html():
    advice = fx.advise(chain("Exp", "Div"), flags="--cpu_type=$(x)'<b>")
    assert shlex.split(advice.to_json()["plan"]["line"])[1].endswith(advice.flags)
    assert "<b>'" not in advice._repr_html_() and "&lt;b&gt;" in advice._repr_html_()


def test_the_command_prints_findings_lines_and_the_plan():
    text = CliRunner().invoke(main, ["advise", "example:bert-train"], catch_exceptions=False).stdout
    assert "RsqrtGrad is not expanded on this target" in text and "--> nets.py:" in text
    assert "export MS_DEV_GRAPH_KERNEL_FLAGS=" in text and "fusion-explorer measure --try=" in text


@pytest.mark.mindspore
def test_the_real_compiler_builds_a_plan_with_its_launches(monkeypatch):
    monkeypatch.undo()  # the stand-ins are in the cache
    advice, script = fx.advise(run_folder("train16.ascend.2.10")), DATA / "recorder" / "device_nets.py"
    real = capture(script, ["train16"], python=mindspore_python(), flags=advice.flags, device="ascend")
    assert real.builds and run_cost(fx.fuse(real.model).fusion).launches == advice.after.launches
    assert advice.after.launches < advice.before.launches
