"""Nothing that matters is hidden or cut, in a low window or a narrow one."""

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser

# The words in code that are drawn on more than one line. A flag may break after "=" or a comma.
BROKEN_WORDS = """app => {
    const walker = document.createTreeWalker(app, NodeFilter.SHOW_TEXT), broken = [];
    for (let node; (node = walker.nextNode()); )
        for (const { 0: word, index } of node.data.matchAll(/--\\w+|(?<=^|[=,])[A-Z]\\w+(?=,|$)/g)) {
            const range = new Range();
            range.setStart(node, index);
            range.setEnd(node, index + word.length);
            if (range.getClientRects().length > 1) broken.push(word);
        }
    return broken;
}"""


@pytest.fixture
def resize(explorer):
    before = explorer.page.viewport_size
    yield lambda width, height: explorer.page.set_viewport_size({"width": width, "height": height})
    explorer.page.set_viewport_size(before)


def test_in_a_low_window_a_panel_opens_on_its_answer(explorer, resize):
    resize(1366, 650)
    expect(explorer.story.locator("tbody")).to_be_in_viewport(ratio=1)
    explorer.example("size-limit")
    explorer.tab("Tune")
    expect(explorer.side.locator(".fx-lead")).to_be_in_viewport(ratio=1)
    assert explorer.side.locator(".fx-scroll").evaluate("pane => pane.scrollTop") == 0


def test_in_a_narrow_window_the_words_come_first_and_no_flag_is_broken(explorer, resize):
    resize(500, 720)
    expect(explorer.story.locator(".fx-lead")).to_be_in_viewport(ratio=1)
    expect(explorer.root.locator(".fx-canvas")).to_be_in_viewport()
    explorer.example("profiled")
    expect(explorer.side.locator(".fx-gains")).to_be_visible()
    for width in (360, 500, 700):
        resize(width, 720)
        assert explorer.root.evaluate(BROKEN_WORDS) == []
    expect(explorer.root.locator(".fx-notes")).to_contain_text("fused kernels take")
    expect(explorer.root.locator(".fx-notes .fx-warning")).to_have_count(0)
    explorer.tab("By Cell")
    expect(explorer.root.locator("button.fx-own").first).to_have_css("text-decoration-line", "underline")


def test_a_long_list_of_cuts_says_how_many_more_there_are(explorer):
    explorer.example("bert-train")
    explorer.tab("Source")
    explorer.field("show").select_option("all")
    explorer.settle()
    marks = explorer.root.locator(".fx-cut-mark")
    counts = [int(text.removeprefix("✂ ")) for text in marks.all_text_contents()]
    marks.nth(counts.index(max(counts))).click()
    cuts = explorer.root.locator(".fx-cuts .fx-message")
    expect(cuts).to_have_count(6)
    more = explorer.root.locator(".fx-cuts > button")
    rest = int(more.text_content().split()[1])
    more.click()
    expect(cuts).to_have_count(6 + rest)
