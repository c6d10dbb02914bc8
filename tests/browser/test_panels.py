import json
import re

import pytest
from playwright.sync_api import expect

import explorer as fx
from explorer.analysis.why import boundaries, paying_fixes
from tests.recordings import DATA

pytestmark = pytest.mark.browser


def test_in_the_whole_graph_an_op_shows_its_facts_and_a_kernel_opens_its_cluster(explorer):
    explorer.example("bert-layer")
    explorer.is_on("overview")
    explorer.tab("Whole graph")
    expect(explorer.side).to_contain_text("Softmax")
    explorer.press("Fit")
    explorer.root.locator(".fx-op", has_text="Softmax").click()
    expect(explorer.side.locator(".fx-selection .fx-facts")).to_contain_text("float32[2, 4, 16, 16]")
    kernel = explorer.root.locator(".fx-kernel").first
    number = kernel.locator(".fx-badge").text_content().removeprefix("cluster ")
    kernel.click()
    expect(explorer.position).to_have_text("result")
    expect(explorer.field("cluster")).to_have_value(str(int(number) - 1))


def test_two_clicks_ask_why_and_the_fix_fuses_them(explorer):
    explorer.example("unlisted-op")
    explorer.node("Add-op0").click()
    expect(explorer.field("op A")).to_have_value("Add-op0")
    explorer.node("Log-op0").click()
    answer = fx.fuse(fx.example("unlisted-op")).why("Add-op0", "Log-op0")
    expect(explorer.side).to_contain_text(answer.headline)
    explorer.type("op B", "Softmax")
    expect(explorer.side.locator(".fx-code", has_text="--enable_expand_ops=Softmax").first).to_be_visible()
    explorer.press("Apply")
    expect(explorer.field("flags")).to_have_value(re.compile("Softmax"))
    fixed = fx.fuse(fx.example("unlisted-op"), flags=explorer.field("flags").input_value())
    assert fixed.why("Add-op0", "Softmax").fused
    expect(explorer.side).to_contain_text(fixed.why("Add-op0", "Softmax").headline)


def test_boundaries_with_a_fix_are_marked_and_their_group_stays_open(explorer):
    fusion = fx.fuse("example:profiled").fusion
    fixes = paying_fixes(fusion)
    fixable = sum((each.producer, each.consumer) in fixes for each in boundaries(fusion))
    explorer.example("profiled")
    explorer.tab("Why not?")
    group = explorer.side.locator(".fx-fold", has_text="with a fix").first
    group.locator("summary").click()
    group.locator("tr", has_text="✓").first.click()
    expect(explorer.side.locator(".fx-message.fx-good").first).to_contain_text("A fix that saves")
    explorer.press("All boundaries")
    expect(group.locator("tr", has_text="✓").first).to_be_visible()

    explorer.type("op A", "AdamWeightDecay")
    expect(explorer.side).to_contain_text("This answer holds for each of them")
    explorer.press("All boundaries")
    explorer.field("only boundaries with a fix").check()
    expect(explorer.side.locator(".fx-later tbody tr")).to_have_count(fixable)
    expect(explorer.side.locator("tbody tr", has_text="✓")).to_have_count(fixable)
    explorer.press("Apply")
    expect(explorer.changed).to_contain_text(f"→ {min(fix.after.launches for fix in fixes.values())}")


def test_a_boundary_leads_to_its_answer_and_on_to_the_step(explorer):
    explorer.example("size-limit")
    explorer.tab("Why not?")
    explorer.side.locator("tbody tr").first.click()
    explorer.press("Open cluster 1 at step")
    expect(explorer.story.locator(".fx-trimmed")).to_be_visible()
    explorer.tab("Why not?")
    explorer.type("op A", "Sqtr-op0")
    expect(explorer.side.locator(".fx-bad")).to_contain_text("Sqrt-op0")


def test_the_tune_panel_recommends_and_its_chart_sets_the_limit(explorer, tmp_path):
    explorer.example("forces")
    explorer.tab("Tune")
    advice = fx.sweep(fx.example("forces")).recommend()
    expect(explorer.side).to_contain_text(advice.advice)
    current = explorer.side.locator("tr[aria-current]")
    expect(current).to_contain_text("200")
    expect(explorer.side.locator(".fx-lead")).to_be_in_viewport()
    measured = tmp_path / "measured.json"
    times = {"compile_seconds": 12.5, "total_seconds": 14.0, "step_seconds": 0.0006, "real_kernels": 17}
    measured.write_text(json.dumps({"format": 1, "measurements": [{"limit": 50, **times}]}))
    explorer.type("measured", measured)
    expect(explorer.side).to_contain_text("12.5 s")
    plateau = explorer.root.locator(".fx-plateau").nth(20)
    limit = plateau.get_attribute("data-limit")
    plateau.dispatch_event("click")
    expect(explorer.field("limit")).to_have_value(limit)
    expect(explorer.side).to_contain_text(f"The limit of {limit} binds")
    expect(explorer.side.locator(".fx-code pre").first).to_contain_text(f"--composite_op_limit_size={limit}")
    expect(explorer.side).to_contain_text(advice.advice)


def test_a_long_sweep_shows_progress_and_can_be_cancelled(explorer):
    explorer.tab("Tune")
    explorer.open(DATA / "split/forces-long.cpu.ir.gz")
    explorer.is_on("overview")
    explorer.root.get_by_role("tab", name="Tune").click()
    expect(explorer.root.locator(".fx-working progress[value]")).to_be_visible()
    explorer.press("Cancel")
    expect(explorer.side.locator(".fx-scroll")).to_have_text("Cancelled. Try again")
    explorer.tab("Steps")
    explorer.press("Last")
    expect(explorer.story).to_contain_text("2,419 ops in")
    expect(explorer.error).to_be_hidden()


def test_compare_sets_two_runs_side_by_side(explorer):
    explorer.tab("Compare")
    limit, flags = explorer.side.get_by_label("limit"), explorer.side.get_by_label("flags")
    limit.fill("3")
    limit.press("Enter")
    expect(flags).to_have_value("--composite_op_limit_size=3")
    flags.fill("--composite_op_limit_size=4")
    flags.press("Enter")
    expect(limit).to_have_value("4")
    explorer.field("B: target").select_option("gpu")
    model = fx.example("layer-norm")
    expect(explorer.side).to_contain_text(fx.diff(fx.fuse(model), fx.fuse(model, "gpu", limit=4)).headline)
    explorer.press("Swap A and B")
    expect(explorer.field("target")).to_have_value("gpu")
    expect(explorer.field("B: target")).to_have_value("cpu")
    explorer.field("release").first.select_option("2.10")
    expect(explorer.side.get_by_label("release")).to_have_value("2.10")
    expect(explorer.field("B: target")).to_have_value("cpu")

    explorer.type("flags", "--kernel_generator=DVM")
    explorer.field("B: target").select_option("ascend-akg")
    flags.fill("--kernel_generator=DVM")
    flags.press("Enter")
    expect(explorer.side.locator(".fx-warning").first).to_contain_text("ascend-akg conflicts with the flag")
    explorer.press("Remove that flag")
    expect(explorer.field("B: target")).to_have_value("ascend-akg")
    explorer.field("target").select_option("ascend-akg")
    expect(explorer.error).to_contain_text("conflicts with the flag --kernel_generator=DVM")


def test_an_op_is_followed_from_its_expansion_to_its_kernel(explorer):
    explorer.example("bert-layer")
    explorer.type("find an op", "Tanh")
    explorer.tab("split")
    explorer.tab("Op")
    explorer.details.locator("tr", has_text="graph_kernel_expander").click()
    explorer.is_on("expand")
    expect(explorer.side.locator(".fx-lead")).to_contain_text("GeLU-op0 is expanded into")
    expect(explorer.root.locator(".fx-tag")).to_be_in_viewport()
    explorer.page.keyboard.press("End")
    expect(explorer.side).to_contain_text("These steps are predicted")
    for stage in ("cluster", "simplify"):
        explorer.tab(stage)
        expect(explorer.selected).to_contain_text("Tanh")
        expect(explorer.selected).to_be_in_viewport()
    explorer.side.locator("summary", has_text="Tanh").click()
    explorer.side.locator("tr", has_text="Kernel 10.").click()
    explorer.is_on("kernels")
    expect(explorer.side.locator(".fx-piece.fx-marked")).to_contain_text('"Tanh"')
