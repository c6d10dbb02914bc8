"""The main path on a slow machine, and in Firefox."""

import json

import pytest
from playwright.sync_api import expect
from selenium import webdriver
from selenium.common import StaleElementReferenceException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

import explorer as fx
from tests.browser.harness import PATIENCE, Explorer, installed, throttle, watched_page
from tests.recordings import DATA

pytestmark = pytest.mark.browser


@pytest.fixture
def slow_page(browser, app_address):
    with watched_page(browser) as page:
        page.goto(app_address)
        page.locator(".fx-app").wait_for()  # slowing Voila's own start only costs time
        throttle(page, 4)
        yield page


@pytest.fixture
def firefox():
    """Playwright drives only a Firefox of its own making. This one can reach nothing but loopback."""
    options = webdriver.FirefoxOptions()
    options.binary_location = installed("firefox", "firefox-esr")
    options.add_argument("--headless")
    options.set_preference("network.dns.disabled", True)
    with webdriver.Firefox(options, webdriver.FirefoxService(installed("geckodriver"))) as driver:
        driver.set_window_size(1280, 900)
        yield driver


def test_in_a_chromium_that_is_four_times_as_slow(slow_page):
    explorer = Explorer(slow_page)
    explorer.press("Learn how fusion works")
    explorer.is_on("steps")
    slow_page.keyboard.press("End")
    expect(explorer.story).to_contain_text("11 ops in 4 areas")
    explorer.node("Rsqrt-op0").click()
    expect(explorer.details).to_contain_text("Follow this op")
    explorer.tab("Kernels")
    shown = "\n".join(explorer.side.locator(".fx-piece").all_text_contents())
    assert json.loads(shown)["op"] == fx.fuse(fx.example("layer-norm")).kernel_json("Rsqrt-op0")["op"]

    explorer.type("limit", 2)
    kernels = len(fx.fuse(fx.example("layer-norm"), limit=2).kernels)
    expect(explorer.headline).to_contain_text(f"({kernels} kernels)")
    explorer.tab("Tune")
    expect(explorer.side).to_contain_text("--composite_op_limit_size=2")

    explorer.example("unlisted-op")
    explorer.node("Add-op0").click()
    explorer.type("op B", "Softmax")
    explorer.press("Apply")
    expect(explorer.side.locator(".fx-lead")).to_contain_text("are fused")

    explorer.upload(DATA / "split/se-conv.cpu.ir.gz")
    explorer.is_on("overview")
    expect(explorer.root).to_have_attribute("data-model", "se-conv.cpu")
    expect(explorer.error).to_be_hidden()


def test_in_firefox(firefox, app_address, tmp_path):
    def find(selector, text=""):
        """The first element that shows this text, once the panel is drawn."""

        def shown(_):
            elements = firefox.find_elements(By.CSS_SELECTOR, f".fx-app:not(:has([aria-busy])) {selector}")
            return next((each for each in elements if text in each.text), None)

        wait = WebDriverWait(firefox, PATIENCE / 1000, 0.1, [StaleElementReferenceException])
        return wait.until(shown, f"no {selector} with {text!r}")

    def click_op(name):
        ActionChains(firefox).click(find(f'[data-name="{name}"] .fx-card')).perform()

    firefox.get(app_address)
    find(".fx-way", "Learn how fusion works").click()
    find(".fx-position", "step")
    ActionChains(firefox).send_keys(Keys.END).perform()
    find(".fx-story", "11 ops in 4 areas")
    click_op("Rsqrt-op0")
    find(".fx-details", "Follow this op")
    find("[role=tab]", "Kernels").click()
    find(".fx-piece.fx-marked", '"Rsqrt"')

    run = fx.fuse(fx.example("layer-norm"), limit=2)
    find(".fx-limit").send_keys(Keys.END, Keys.BACKSPACE * 2, Keys.ENTER)
    find(".fx-headline", f"({len(run.kernels)} kernels)")
    find("[role=tab]", "Tune").click()
    find(".fx-code", "--composite_op_limit_size=2")

    Select(find(".fx-source")).select_by_visible_text("unlisted-op")
    find("[data-panel=why]")
    click_op("Add-op0")
    find('[aria-label="op B"]').send_keys("Softmax", Keys.ENTER)
    find("button", "Apply").click()
    find(".fx-lead", "are fused")
    firefox.refresh()
    find(".fx-lead", "are fused")

    find("input[type=file][multiple]").send_keys(str(DATA / "split/se-conv.cpu.ir.gz"))
    find("[data-panel=overview]")

    run.report(tmp_path / "report.html")
    firefox.get((tmp_path / "report.html").as_uri())
    find("[role=tab]", "Steps").click()
    find(".fx-node", "Rsqrt")
