"""The Parallel, TBE scopes, TBE build and GPU selection tabs, and TBE JSON on the Steps tab."""

import json

import pytest
from playwright.sync_api import expect

import explorer as fx

pytestmark = pytest.mark.browser


def column(explorer, title, number):
    table = explorer.side.locator(".fx-table").filter(has=explorer.page.get_by_role("heading", name=title))
    return table.locator(f"td:nth-child({number})")


def badge(explorer, op):
    return explorer.node(op).locator(".fx-badge")


def test_parallel_fusion_is_switched_on_and_stepped_through(explorer):
    explorer.example("parallel-heads")
    expect(column(explorer, "Launches", 1)).to_have_text(["1"])
    assert len(json.loads(explorer.download("Download"))["parallel_fusion"]["sub_graph"]) == 4
    explorer.root.locator(".fx-node", has_text="Add Log").click()
    expect(explorer.side.locator(".fx-warning")).to_contain_text("1.12")

    explorer.type("max_num_for_fuse", 2)
    expect(column(explorer, "Launches", 1)).to_have_text(["1", "2"])
    explorer.press("Group 1")
    expect(column(explorer, "Branches", 1)).to_have_count(4)
    explorer.press("Next")
    explorer.press("Next")
    expect(column(explorer, "Candidates", 5)).to_have_text(["✓ taken", "✓ taken", "✕ refused", ""])

    explorer.type("flags", "")
    explorer.press("Switch it on")
    expect(explorer.field("flags")).to_have_value("--enable_parallel_fusion")


def test_scopes_are_stepped_through_and_give_their_json(explorer):
    tbe = fx.fuse(fx.example("buffer-fusion")).tbe()
    explorer.example("buffer-fusion")
    expect(badge(explorer, "ReLU-op0")).to_have_text("scope 5")
    explorer.press("MatmulEltwise")
    expect(badge(explorer, "ReLU-op0")).to_have_text("scope 2")
    expect(badge(explorer, "Sub-op0")).to_have_text("scope 3")
    explorer.press("CircleCheck")
    expect(badge(explorer, "Sub-op0")).to_have_text("")

    explorer.press("Result")
    explorer.node("Exp-op0").click()
    expect(explorer.side.locator(".fx-marked")).to_contain_text('"name": "Exp-op0"')
    assert json.loads(explorer.download("Download")) == tbe.json(4)
    explorer.field("JSON of").select_option("select-format")
    expect(explorer.side.locator(".fx-file")).to_contain_text("Exp_")
    assert json.loads(explorer.download("Download")) == tbe.json("Exp-op0", "select-format")

    explorer.type("fusion types", "Exp-op0=OPAQUE")
    expect(column(explorer, "Scopes", 1)).to_have_count(3)
    explorer.tab("TBE build")
    expect(column(explorer, "Scopes", 1)).to_have_count(3)


def test_a_click_fails_a_kernel_and_the_second_build_hits_the_cache(explorer, tmp_path):
    explorer.example("kernel-build")
    outcomes = column(explorer, "Scopes", 3)
    expect(outcomes).to_have_text(["compiled", "duplicate", "compiled", "✕ refused"])
    explorer.node("Tanh-op0").click()
    expect(outcomes).to_have_text(["compiled", "duplicate", "failed", "✕ refused"])
    explorer.press("Second result")
    expect(outcomes).to_have_text(["cache-hit", "cache-hit", "failed", "✕ refused"])
    explorer.field("tune mode").select_option("RL")
    expect(outcomes.first).to_have_text("compiled")
    explorer.field("ENABLE_TUNE_DUMP").select_option("false")
    expect(outcomes.first).to_have_text("cache-hit")

    lost = fx.fuse(fx.example("kernel-build")).tbe().kernel(3)
    (tmp_path / f"{lost.name}.info").write_text(lost.info_text)
    explorer.type("kernel_meta", tmp_path)
    expect(column(explorer, "left no result", 2)).to_have_text([lost.name])

    explorer.press("First build")
    expect(column(explorer, "share a name", 3).first).to_have_text('"tanh"')


def test_the_build_stays_on_its_result_when_the_scopes_change(explorer):
    explorer.example("buffer-fusion")
    explorer.tab("TBE build")
    explorer.press("First build")
    explorer.press("Result")
    expect(column(explorer, "Scopes", 1)).to_have_count(4)
    explorer.tab("TBE scopes")
    explorer.type("fusion types", "Exp-op0=OPAQUE")
    explorer.tab("TBE build")
    expect(column(explorer, "Scopes", 1)).to_have_count(3)
    expect(explorer.side.locator(".fx-chip[aria-current]")).to_have_text("Result")


def test_selection_shows_the_rows_tried_and_the_error(explorer):
    explorer.example("kernel-selection")
    expect(explorer.side).to_contain_text("v0.5")
    expect(badge(explorer, "Sub-op0")).to_have_text("AKG")
    explorer.node("Sqrt-op0").click()
    expect(explorer.position).to_have_text("step 3 of 7")
    expect(column(explorer, "Supported types", 2)).to_have_text(["float32"])
    expect(explorer.side.locator(".fx-code")).to_contain_text("Select GPU kernel op[Sqrt] fail!")
    explorer.press("First")
    expect(column(explorer, "Device info", 1)).to_have_text(["x", "weight"])


def test_an_area_is_shown_as_tbe_json_or_refused(explorer):
    explorer.example("parallel-heads")
    explorer.tab("split")
    explorer.press("Last")
    explorer.tab("Fusion JSON")
    explorer.node("Exp-op0").click()
    for layout, has_soc_info in (("v1.3", True), ("v0.5", False)):
        explorer.field("JSON format").select_option(layout)
        expect(explorer.details.locator(".fx-piece", has_text="SocInfo")).to_have_count(int(has_soc_info))
        expect(explorer.details.locator(".fx-file")).to_contain_text("te_fusion_exp_mul_")
        expect(explorer.details.locator(".fx-marked")).to_contain_text('"func_name": "exp"')
    explorer.node("ReduceSum-op0").click()
    expect(explorer.details.locator(".fx-bad")).to_contain_text("Mul-op0")


def test_an_empty_panel_opens_a_model_that_fills_it(explorer):
    explorer.example("bert-layer")
    explorer.tab("TBE build")
    explorer.press("Open kernel-build")
    expect(explorer.root).to_have_attribute("data-model", "kernel-build")
    explorer.is_on("build")
    expect(explorer.side).to_contain_text("A simulated build of 4 scopes")
