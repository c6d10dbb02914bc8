"""Real servers and a real Chromium that can reach nothing but loopback."""

import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from explorer.widgets.views.panels import PANELS, TABS

PATIENCE = int(os.environ.get("FUSION_EXPLORER_PATIENCE", 90)) * 1000
THROTTLE = float(os.environ.get("FUSION_EXPLORER_THROTTLE", 1))
expect.set_options(timeout=PATIENCE)


def installed(*names):
    """The first of these programs that is on the PATH."""
    for name in names:
        if path := shutil.which(name):
            return path
    stop = pytest.fail if os.environ.get("CI") else pytest.skip
    return stop(f"this test needs {names[0]} on the PATH")


@contextmanager
def chromium():
    arguments = [
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-quic",
        "--disable-gpu",
    ]
    path = installed("chromium", "chromium-browser", "google-chrome")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=path, args=arguments) as browser,
    ):
        yield browser


@contextmanager
def served(*arguments, cwd, command=(sys.executable, "-m", "explorer")):
    """Run `app` or `lab` with Jupyter's settings kept in `cwd`, and give the process and its address."""
    private = {f"JUPYTER{name}_DIR": str(cwd / f".{name}") for name in ("_CONFIG", "_DATA", "_RUNTIME")}
    server = subprocess.Popen(
        [*command, *map(str, arguments), "--no-browser", "--port", "0"],
        cwd=cwd,
        env=os.environ | private | {"IPYTHONDIR": str(cwd / ".ipython")},
        stdout=subprocess.PIPE,
        text=True,
    )
    try:
        addresses = (found[0] for line in server.stdout if (found := re.search(r"http://\S+", line)))
        yield server, next(addresses)
    finally:
        server.send_signal(signal.SIGINT)
        server.communicate(timeout=60)


@contextmanager
def watched_page(browser, height=800, **options):
    """A page that must make no outside request and throw no error."""
    context = browser.new_context(viewport={"width": 1280, "height": height}, **options)
    page = context.new_page()
    page.set_default_timeout(PATIENCE)
    throttle(page, THROTTLE)
    faults = page.faults = []
    is_local = re.compile(r"(blob:|data:|file:|http://127\.0\.0\.1[:/])").match
    page.on("request", lambda request: is_local(request.url) or faults.append(f"requested {request.url}"))
    page.on("pageerror", lambda error: "blob:" in (error.stack or "") and faults.append(error.stack))
    try:
        yield page
    finally:
        page.goto("about:blank")  # leaving the app page stops its kernel
        context.close()
    assert faults == []


def throttle(page, rate):
    """Make the page's scripts that many times as slow."""
    if rate > 1:
        page.context.new_cdp_session(page).send("Emulation.setCPUThrottlingRate", {"rate": rate})


def run_notebook(page):
    """In JupyterLab, once the notebook's kernel is ready."""
    kernel = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"
    page.wait_for_function(f"{kernel}?.status === 'idle' && {kernel}.connectionStatus === 'connected'")
    page.evaluate("window.jupyterapp.commands.execute('notebook:run-all-cells').then(() => null)")


class Explorer:
    """What a user does on the page."""

    def __init__(self, page, index=0):
        self.page = page
        self.root = page.locator(".fx-app").nth(index)
        self.headline = self.root.locator(".fx-headline")
        self.position = self.root.locator(".fx-position")
        self.story = self.root.locator(".fx-story")
        self.side = self.root.locator(".fx-side")
        self.details = self.root.locator(".fx-details")
        self.selected = self.root.locator(".fx-node.fx-selected")
        self.changed = self.root.locator(".fx-changed")
        self.error = self.root.locator(".fx-error")
        self.saved = []
        self.settle()

    def settle(self):
        expect(self.root.locator(".fx-columns:not([aria-busy])")).to_be_visible()
        expect(self.root.locator(".fx-working")).to_have_count(0)

    def field(self, label):
        return self.root.get_by_label(label, exact=True)

    def type(self, label, text):
        self.field(label).first.fill(str(text))
        self.field(label).first.press("Enter")

    def press(self, name):
        self.root.get_by_role("button", name=name).first.click()

    def tab(self, name):
        """A tab, a panel of any tab, or a tab under the stepper."""
        parents = [TABS[each.tab] for each in PANELS.values() if each.title == name != TABS.get(each.tab)]
        wanted = self.root.get_by_role("tab", name=name, exact=True)
        if parents and not wanted.is_visible():
            self.root.get_by_role("tab", name=parents[0], exact=True).click()
        wanted.click()
        self.settle()

    def is_on(self, panel):
        expect(self.root.locator(".fx-columns")).to_have_attribute("data-panel", panel)
        self.settle()

    def node(self, name):
        return self.root.locator(f'.fx-node[data-name="{name}"]')

    def example(self, name):
        self.field("example").select_option(f"example:{name}")
        expect(self.root).to_have_attribute("data-model", name)
        expect(self.root).not_to_have_attribute("data-tab", "welcome")
        self.settle()

    def open(self, path):
        if not self.field("path").is_visible():
            self.press("Open…")
        self.type("path", path)

    def upload(self, *files):
        self.root.locator("input[type=file][multiple]").set_input_files(files)

    def download(self, button):
        with self.page.expect_download() as saved:
            self.press(button)
        self.saved.append(saved.value.suggested_filename)
        return saved.value.path().read_text()
