"""The first screen, the list of models, changed settings, and the browser's Back button."""

import re

import pytest
from playwright.sync_api import expect

import explorer as fx
from tests.readers.samples import of_run
from tests.readers.test_evidence import STAGE_0
from tests.recordings import DATA

pytestmark = pytest.mark.browser


def test_the_first_screen_gives_a_real_verdict_and_three_ways_on(explorer):
    explorer.press("Fusion Explorer")
    explorer.is_on("welcome")
    expect(explorer.side).to_contain_text("Fusion matters here")
    expect(explorer.side.locator(".fx-gains")).to_contain_text(
        f"{fx.fuse('example:profiled').totals.launches} →"
    )
    expect(explorer.headline).to_be_hidden()
    explorer.press("Bring your model")
    expect(explorer.field("path")).to_be_focused()
    explorer.press("Open…")
    explorer.press("Ask why")
    expect(explorer.side.get_by_role("button", name="Apply").first).to_be_visible()
    explorer.page.go_back()
    explorer.is_on("welcome")
    explorer.press("Learn how fusion works")
    expect(explorer.details).to_contain_text("Each op starts in an area of its own")


def test_back_and_forward_go_through_panels_settings_and_models(explorer):
    page = explorer.page
    explorer.upload(DATA / "split/se-conv.cpu.ir.gz")
    explorer.is_on("overview")
    explorer.tab("Steps")
    explorer.press("Last")
    explorer.type("limit", 3)
    expect(explorer.changed).to_contain_text("limit 200 → 3")
    explorer.example("gelu")

    page.go_back()
    expect(explorer.root).to_have_attribute("data-model", "se-conv.cpu")
    expect(explorer.changed).to_contain_text("limit 200 → 3")
    page.go_back()
    expect(explorer.field("limit")).to_have_value("200")
    expect(explorer.position).to_have_text("result")
    page.go_back()
    explorer.is_on("overview")
    page.go_forward()
    explorer.is_on("steps")

    explorer.example("chain")
    explorer.field("example").select_option(index=explorer.root.locator("option[value^='own:']").count())
    expect(explorer.root).to_have_attribute("data-model", "se-conv.cpu")


def test_pasted_flags_lose_their_quotes_and_a_copy_button_can_be_used_again(explorer):
    explorer.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    explorer.type("flags", '"--composite_op_limit_size=2"')
    expect(explorer.field("limit")).to_have_value("2")
    expect(explorer.field("limit")).to_have_class(re.compile("fx-differs"))
    explorer.press("Copy")
    button = explorer.changed.locator(".fx-copy")
    expect(button).to_have_text("Copied")
    expect(button).to_have_text("Copy")
    explorer.press("Undo")
    expect(explorer.field("limit")).to_have_value("200")
    explorer.type("flags", explorer.page.evaluate("navigator.clipboard.readText()"))
    expect(explorer.field("limit")).to_have_value("2")


def test_a_dump_that_fits_two_targets_opens_once_the_user_has_chosen(explorer):
    explorer.upload(of_run(STAGE_0, "acts.ascend.2.10"))
    expect(explorer.root).to_contain_text("does not show its target")
    expect(explorer.headline).to_be_hidden()
    explorer.press("ascend-dvm (")
    expect(explorer.headline).to_contain_text("predicted")
    expect(explorer.field("target")).to_have_value("ascend-dvm")
    expect(explorer.error).to_be_hidden()
    expect(explorer.changed).to_have_count(0)


def test_an_error_comes_in_parts_and_its_code_explains_itself(explorer):
    explorer.open("example:layr-norm")
    expect(explorer.error.locator(".fx-help")).to_contain_text("layer-norm")
    explorer.press("[unknown-name]")
    expect(explorer.error.get_by_text(fx.explain("unknown-name").text)).to_be_visible()
    explorer.press("Open…")
