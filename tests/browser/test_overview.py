import pytest
from playwright.sync_api import expect

from tests.recordings import run_folder

pytestmark = pytest.mark.browser


def test_from_a_finding_to_its_line_the_graph_why_not_and_back(explorer):
    explorer.example("bert-train")
    explorer.is_on("overview")
    expect(explorer.root.locator(".fx-finding", has_text="better left out")).to_contain_text("Softmax")
    quote = explorer.root.locator(".fx-finding", has_text="RsqrtGrad is not expanded").locator(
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
    explorer.press("Source")
    explorer.is_on("source")
    expect(marked).to_contain_text(text)


def test_the_plan_can_be_previewed_and_is_then_settled(explorer):
    explorer.example("bert-train")
    after = explorer.root.locator(".fx-gains b").first.text_content()
    explorer.press("Preview")
    expect(explorer.headline).to_contain_text(f"→ {after} launches")
    expect(explorer.side).to_contain_text("Leave it as it is")


def test_cells_fold_and_example_sizes_give_bytes(explorer):
    explorer.example("bert-train")
    explorer.tab("By Cell")
    rows = explorer.root.locator(".fx-tree > details > summary")
    expect(rows.locator("b")).to_have_text(["forward", "backward", "optimizer"])
    rows.first.locator("b").click()
    expect(explorer.root.locator(".fx-tree > details").first.locator(".fx-cell-row:visible")).to_have_count(1)
    explorer.open(run_folder("dyn.ascend.2.10"))
    expect(explorer.root.locator(".fx-problem", has_text="Some shapes are dynamic")).to_be_visible()
    explorer.type("example sizes", "a0=4,65")
    expect(explorer.side.locator(".fx-bad")).to_be_visible()
    explorer.type("example sizes", "1000")
    expect(explorer.root.locator(".fx-shares")).to_contain_text("788 kB")
