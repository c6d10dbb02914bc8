"""All that the page shows comes from one state, whatever the user does in whatever order."""

import re
import signal

import psutil
import pytest
from playwright.sync_api import expect

import explorer as fx
from tests.browser.harness import Explorer, served, watched_page
from tests.recordings import DATA, run_folder

pytestmark = pytest.mark.browser

# The upload of a file named slow.* waits until `release` is called.
HOLD_SLOW_FILES = """() => {
    const [slice, { promise, resolve }] = [File.prototype.slice, Promise.withResolvers()];
    window.release = resolve;
    File.prototype.slice = function (...range) {
        const piece = slice.apply(this, range);
        if (!this.name.startsWith("slow")) return piece;
        window.isHeld = true;
        return { arrayBuffer: () => promise.then(() => piece.arrayBuffer()) };
    };
}"""


def drop(page, path):
    """As the system's file manager would."""
    data = {"items": [], "files": [str(path)], "dragOperationsMask": 1}
    browser = page.context.new_cdp_session(page)
    for kind in ("dragEnter", "dragOver", "drop"):
        browser.send("Input.dispatchDragEvent", {"type": kind, "x": 300, "y": 400, "data": data})


def test_the_latest_request_wins_and_nothing_is_carried_into_the_next_model(explorer, tmp_path):
    page, slow = explorer.page, tmp_path / "slow.ir.gz"
    slow.write_bytes((DATA / "split/se-conv.cpu.ir.gz").read_bytes())
    for override, name in (
        (lambda: explorer.field("example").select_option("example:gelu"), "gelu"),
        (lambda: explorer.upload(DATA / "split/mixed.ascend-dvm.ir.gz"), "mixed.ascend-dvm"),
    ):
        page.evaluate(f"window.isHeld = false; ({HOLD_SLOW_FILES})()")
        explorer.upload(slow)
        page.wait_for_function("window.isHeld")
        override()
        expect(explorer.root).to_have_attribute("data-model", name)
        page.evaluate("window.release()")
        explorer.type("limit", 3)  # it waits for all that came before
        expect(explorer.field("flags")).to_have_value(re.compile("limit_size=3"))
        expect(explorer.root).to_have_attribute("data-model", name)
        expect(explorer.error).to_be_hidden()

    explorer.example("layer-norm")
    explorer.type("find an op", "Mul")
    expect(explorer.root.locator(".fx-found")).to_have_text("1 of 5")
    explorer.press("Play")
    explorer.example("softmax")
    expect(explorer.root.locator(".fx-play")).to_have_text("Play")
    expect(explorer.root.locator(".fx-found")).to_be_empty()


def test_a_dropped_folder_and_all_its_files_open_as_the_folder_does(explorer):
    folder = run_folder("block16.ascend.2.10")
    run = fx.fuse(folder)
    drop(explorer.page, folder)
    expect(explorer.root).to_have_attribute("data-model", run.model.name)
    expect(explorer.headline).to_contain_text(f"{run.totals}, {run.fidelity}")
    headline = explorer.headline.text_content()
    explorer.upload(*(path for path in folder.rglob("*") if path.is_file()))
    expect(explorer.root).to_have_attribute("data-model", "uploaded files")
    expect(explorer.headline).to_have_text(headline)


def test_a_reload_keeps_all_and_a_stopped_server_is_reported(browser, tmp_path):
    with served("app", cwd=tmp_path) as (server, address), watched_page(browser) as page:
        page.goto(address)
        explorer = Explorer(page)
        explorer.upload(DATA / "split/se-conv.cpu.ir.gz")
        explorer.is_on("overview")
        explorer.example("kernel-build")
        explorer.node("Tanh-op0").click()
        failed = explorer.side.get_by_role("cell", name="failed", exact=True)
        expect(failed).to_be_visible()
        explorer.type("limit", 2)
        expect(explorer.field("flags")).to_have_value(re.compile("limit_size=2"))
        explorer.tab("split")
        explorer.press("Next")
        explorer.tab("Fusion JSON")
        position = explorer.position.text_content()
        kernels = [
            each for each in psutil.Process(server.pid).children(True) if "ipykernel" in str(each.cmdline())
        ]

        page.reload()
        expect(explorer.position).to_have_text(position)
        expect(explorer.field("limit")).to_have_value("2")
        assert len(kernels) == 1
        kernels[0].wait(60)
        explorer.tab("TBE build")
        expect(failed).to_be_visible()
        explorer.field("example").select_option(label="se-conv.cpu")
        expect(explorer.root).to_have_attribute("data-model", "se-conv.cpu")
        page.go_back()
        expect(failed).to_be_visible()

        explorer.tab("split")
        expect(explorer.details.locator(".fx-file")).to_be_visible()
        server.send_signal(signal.SIGINT)
        expect(explorer.root.locator(".fx-loss")).to_contain_text("fusion-explorer app")
        explorer.field("JSON format").select_option("v1.3")
        expect(explorer.details).to_contain_text("connection to it is lost")
        expect(explorer.details.locator(".fx-file")).to_have_count(0)
        explorer.settle()
        server.wait(60)


def test_the_keys_work_from_the_start_and_after_every_kind_of_click(explorer):
    press, position = explorer.page.keyboard.press, explorer.position

    def steps_on():
        explorer.settle()
        press("Home")
        explorer.settle()
        before = position.text_content()
        press("ArrowRight")
        expect(position).not_to_have_text(before)

    explorer.page.evaluate("document.activeElement.blur()")  # as when the page has just loaded
    steps_on()
    explorer.story.locator("tr.fx-linked").first.click()
    steps_on()
    explorer.open("example:chain")
    expect(explorer.root).to_have_attribute("data-model", "chain")
    steps_on()
    explorer.field("example").click()
    press("Escape")
    explorer.example("gelu")
    steps_on()
    expect(explorer.root).to_have_attribute("data-model", "gelu")
    explorer.press("Zoom in")
    press("Space")
    expect(explorer.root.locator(".fx-play")).to_have_text("Pause")


def test_the_keyboard_alone_gets_from_tab_to_tab_and_asks_why(explorer):
    press = explorer.page.keyboard.press

    def tab_to(control):
        for _ in range(40):
            press("Tab")
            if control.evaluate("control => control === document.activeElement"):
                return
        pytest.fail(f"Tab does not reach {control}")

    why = explorer.root.get_by_role("tab", name="Why not?")
    explorer.root.focus()
    tab_to(why)
    press("Space")
    explorer.is_on("why")
    expect(why).to_be_focused()
    tab_to(explorer.root.locator(".fx-canvas"))
    for key in ("ArrowDown", "Enter", "ArrowDown", "Enter"):
        press(key)
    expect(explorer.field("op A")).to_have_value("ReduceSum-op0")
    expect(explorer.field("op B")).to_have_value("Mul-op0")
