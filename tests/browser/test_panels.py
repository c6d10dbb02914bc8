import json
import re

import pytest
from playwright.sync_api import expect

import explorer as fx
from tests.recordings import DATA

pytestmark = pytest.mark.browser


def test_a_kernel_in_the_model_view_opens_its_cluster(explorer):
    explorer.example("bert-layer")
    explorer.tab("Model")
    expect(explorer.side).to_contain_text("Softmax")
    explorer.press("Fit")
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
    expect(explorer.side.locator(".fx-code").first).to_contain_text("--enable_expand_ops=Softmax")
    explorer.press("Apply")
    expect(explorer.field("flags")).to_have_value(re.compile("Softmax"))
    fixed = fx.fuse(fx.example("unlisted-op"), flags=explorer.field("flags").input_value())
    assert fixed.why("Add-op0", "Softmax").fused
    expect(explorer.side).to_contain_text(fixed.why("Add-op0", "Softmax").headline)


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
    expect(explorer.side).to_contain_text(advice.line)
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


def test_a_long_sweep_shows_progress_and_can_be_cancelled(explorer):
    explorer.tab("Tune")
    explorer.open(DATA / "split/forces-long.cpu.ir.gz")
    expect(explorer.field("cluster")).to_contain_text("2,419 ops")
    explorer.root.get_by_role("tab", name="Tune").click()
    expect(explorer.root.locator(".fx-working progress[value]")).to_be_visible()
    explorer.press("Cancel")
    expect(explorer.side.locator(".fx-blocks")).to_have_text("Cancelled. Try again")
    explorer.tab("Steps")
    explorer.press("Last")
    expect(explorer.story).to_contain_text("2,419 ops in")
    expect(explorer.error).to_be_hidden()


def test_compare_sets_two_runs_side_by_side(explorer):
    explorer.tab("Compare")
    explorer.field("B: target").select_option("gpu")
    model = fx.example("layer-norm")
    expect(explorer.side).to_contain_text(fx.diff(fx.fuse(model), fx.fuse(model, "gpu")).headline)
    explorer.press("Swap A and B")
    expect(explorer.field("target")).to_have_value("gpu")
    expect(explorer.field("B: target")).to_have_value("cpu")
