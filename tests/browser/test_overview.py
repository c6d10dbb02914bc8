import pytest
from playwright.sync_api import expect

import explorer as fx
from tests.recordings import run_folder

pytestmark = pytest.mark.browser


def test_from_a_finding_to_its_line_the_graph_why_not_and_back(explorer):
    explorer.example("bert-train")
    explorer.is_on("overview")
    expect(explorer.root.locator(".fx-message", has_text="better left out")).to_contain_text("Softmax")
    quote = explorer.root.locator(".fx-message", has_text="RsqrtGrad is not expanded").locator(
        ".fx-quote button"
    )
    text = quote.locator("code").text_content()
    quote.click()
    explorer.is_on("source")
    marked = explorer.root.locator(".fx-line.fx-marked")
    expect(marked).to_contain_text(text)
    expect(explorer.selected).to_contain_text("RsqrtGrad")
    marked.locator(".fx-cut-mark").click()
    explorer.press("Why not?")
    explorer.is_on("why")
    explorer.side.locator(".fx-quote button", has_text=text).first.click()
    explorer.is_on("source")
    expect(marked).to_contain_text(text)


def test_a_previewed_plan_stays_on_show_and_one_click_goes_back(explorer):
    explorer.example("bert-train")
    before, after = (
        explorer.headline.text_content(),
        explorer.root.locator(".fx-gains b").first.text_content(),
    )
    line = explorer.side.locator(".fx-code pre").first.text_content()
    explorer.press("Preview")
    expect(explorer.headline).to_contain_text(f"→ {after} launches")
    expect(explorer.side).to_contain_text("You are previewing this plan")
    expect(explorer.side).not_to_contain_text("Leave it as it is")
    expect(explorer.side.locator(".fx-code pre").first).to_have_text(line)
    expect(explorer.changed.locator("pre")).to_have_text(line.removesuffix(" OMP_WAIT_POLICY=passive"))
    expect(explorer.changed).to_contain_text(
        f"launches {fx.fuse('example:bert-train').totals.launches} → {after}"
    )
    explorer.press("Undo")
    expect(explorer.headline).to_have_text(before)
    expect(explorer.changed).to_have_count(0)


def test_cells_fold_and_example_sizes_give_bytes(explorer):
    explorer.example("bert-train")
    explorer.tab("By Cell")
    rows = explorer.root.locator(".fx-tree > details > summary")
    expect(rows.locator("b")).to_have_text(["forward", "backward", "optimizer"])
    rows.first.locator("b").click()
    expect(explorer.root.locator(".fx-tree > details").first.locator(".fx-cell-row:visible")).to_have_count(1)
    explorer.open(run_folder("dyn.ascend.2.10"))
    expect(
        explorer.root.locator(".fx-message.fx-warning", has_text="Some shapes are dynamic")
    ).to_be_visible()
    explorer.type("example sizes", "a0=4,65")
    expect(explorer.side.locator(".fx-bad")).to_be_visible()
    explorer.type("example sizes", "1000")
    expect(explorer.root.locator(".fx-shares")).to_contain_text("788 kB")
