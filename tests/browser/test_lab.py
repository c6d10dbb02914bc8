import time
from contextlib import contextmanager

import nbformat
import psutil
import pytest
from playwright.sync_api import expect

from tests.browser.harness import PATIENCE, Explorer, run_notebook, served, throttle, watched_page
from tests.recordings import DATA

pytestmark = pytest.mark.browser

CELLS = ["import explorer as fx\nwidget = fx.explore(fx.example('gelu'))\nwidget", "'idle'"]

KERNEL = "window.jupyterapp.shell.currentWidget.sessionContext.session.kernel"
NOTEBOOK = """(({ widgets, activeCellIndex }) =>
    ({ cells: widgets.map(cell => cell.model.type), active: activeCellIndex }))(
    window.jupyterapp.shell.currentWidget.content)"""

KEEP_PRESSING_END = """app => {
    const press = () => app.dispatchEvent(new KeyboardEvent("keydown", { key: "End" }));
    return setInterval(press, 20);
}"""

# anywidget's time for loading a script runs out, however fast this machine is.
TIME_OUT_AT_ONCE = "() => { AbortSignal.timeout = AbortSignal.timeout.bind(AbortSignal, 0); }"


def write_notebook(path, sources):
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    cells = [nbformat.v4.new_code_cell(source) for source in sources]
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}), path)


def in_kernel(page, code):
    """The value of a Python expression in the notebook's kernel, as text."""
    request = "{code: '', user_expressions: {value: code}}"
    reply = page.evaluate(f"code => {KERNEL}.requestExecute({request}).done.then(m => m.content)", code)
    return reply["user_expressions"]["value"]["data"]["text/plain"]


def expect_in_kernel(page, code, value):
    """The page's messages and a cell's travel apart, so the kernel may hear of a change a moment later."""
    deadline = time.monotonic() + PATIENCE / 1000
    while (found := in_kernel(page, code)) != repr(value):
        assert time.monotonic() < deadline, f"{code} is {found}, not {value!r}"


@contextmanager
def lab(browser, folder, sources, height=1100, slow=False):
    """JupyterLab on a notebook of these cells, all run. Gives the server and the page."""
    (folder / "course").mkdir()
    write_notebook(folder / "course/1-tour.ipynb", sources)
    with (
        served("lab", "--dir", folder / "course", cwd=folder) as (server, address),
        watched_page(browser, height) as page,
    ):
        page.goto(address)
        if slow:
            page.evaluate(TIME_OUT_AT_ONCE)
        run_notebook(page)
        throttle(page, 20 * slow)
        yield server, page


def undo_stays_inside_and_escape_leaves(page, explorer):
    cell = page.locator(".jp-Notebook .cm-content").nth(1)
    cell.click()
    page.keyboard.press("End")
    page.keyboard.type(" # mine")
    for control in (explorer.root.locator(".fx-canvas"), explorer.field("find an op")):
        control.click()
        for _ in range(3):
            page.keyboard.press("Control+z")
        expect(control).to_be_focused()
        expect(cell).to_have_text("'idle' # mine")
    page.keyboard.press("Escape")
    page.keyboard.press("j")  # the notebook's key for the next cell
    page.wait_for_function(f"({NOTEBOOK}).active === 1")


def test_the_widget_works_in_jupyterlab_and_keeps_the_readers_files(browser, tmp_path):
    course = tmp_path / "course"
    with lab(browser, tmp_path, CELLS) as (server, page):
        explorer = Explorer(page)
        before = explorer.position.text_content()
        explorer.press("Next")
        expect(explorer.position).not_to_have_text(before)
        for key in "ddmba":
            page.keyboard.press(key)
        explorer.field("show").press("ArrowDown")
        assert page.evaluate(NOTEBOOK) == {"cells": ["code", "code"], "active": 0}
        expect(explorer.field("show")).to_have_value("2")
        explorer.press("Next")
        page.keyboard.press("End")
        expect(explorer.position).to_have_text("result")
        page.keyboard.press("Control+s")
        page.wait_for_function("!window.jupyterapp.shell.currentWidget.model.dirty")
        explorer.node("Tanh-op0").click()
        expect(explorer.details).to_contain_text("float32[32, 256]")
        expect(explorer.details.locator(".fx-facts")).to_have_css("display", "grid")  # JupyterLab styles a dl
        undo_stays_inside_and_escape_leaves(page, explorer)
        explorer.type("limit", 3)
        expect(explorer.headline).not_to_contain_text("(1 kernel)")
        assert in_kernel(page, "widget.run.flags") == "'--composite_op_limit_size=3'"
        explorer.upload(DATA / "split/se-conv.cpu.ir.gz")
        expect(explorer.root).to_have_attribute("data-model", "se-conv.cpu")
        page.evaluate(
            "window.jupyterapp.commands.execute('apputils:change-theme', {theme: 'JupyterLab Dark'})"
        )
        expect(explorer.root).to_have_css("color-scheme", "dark")
        explorer.root.focus()
        page.keyboard.press("Shift+Enter")
        page.wait_for_function(f"({NOTEBOOK}).active === 1")
        expect(explorer.root).to_have_attribute("data-model", "gelu")
        page.evaluate(f"{KERNEL}.restart()")
        expect(explorer.root.locator(".fx-loss")).to_contain_text("run this cell again")
        saved = page.get_by_text("This is a saved picture. Run the cell")
        expect(saved).to_be_hidden()
        page.evaluate("window.jupyterapp.commands.execute('docmanager:save').then(() => null)")
        page.reload()
        expect(page.get_by_text("model not found")).to_be_attached()
        expect(page.get_by_text("model not found")).to_be_hidden()
        expect(saved).to_be_visible()
        expect(page.get_by_alt_text("The areas of the largest cluster")).to_be_visible()
        family = psutil.Process(server.pid).children(recursive=True)
    assert server.returncode == 0
    assert [process for process in family if process.is_running() and process.status() != "zombie"] == []
    assert len(list(course.glob("*.ipynb"))) > 1
    assert nbformat.read(course / "1-tour.ipynb", 4).cells[0].source == CELLS[0]


def test_python_and_every_view_share_one_position(browser, tmp_path):
    cells = [
        "import explorer as fx\nwidget = fx.explore(fx.example('bert-layer'))\n"
        "def go(cluster, step):\n"
        "    with widget.hold_sync():\n"
        "        widget.cluster, widget.step = cluster, step\n"
        "widget",
        "widget",
    ]
    with lab(browser, tmp_path, cells, height=2400) as (_, page):
        views = [Explorer(page, 0), Explorer(page, 1)]
        views[0].tab("Steps")
        # A position that is held back until the page rests would later undo one set from Python.
        pressing = views[0].root.evaluate(KEEP_PRESSING_END)
        expect_in_kernel(page, "widget.step", -1)
        page.evaluate("clearInterval", pressing)
        expect(views[1].position).to_have_text("result")

        in_kernel(page, "go(2, 3)")
        for view in views:
            expect(view.field("cluster")).to_have_value("1")
            expect(view.position).to_contain_text("step 3 of")
        views[1].tab("Whole graph")
        expect_in_kernel(page, "widget.cluster, widget.step, widget.tab", (2, 3, "model"))


def test_widgets_appear_side_by_side_on_a_machine_too_slow_for_anywidget(browser, tmp_path):
    pair = "ipywidgets.HBox([fx.explore(fx.example('softmax')), fx.explore(fx.example('gelu'))])"
    with lab(browser, tmp_path, ["import explorer as fx, ipywidgets", pair], 1600, slow=True) as (_, page):
        for explorer in (Explorer(page, 0), Explorer(page, 1)):
            expect(explorer.position).to_contain_text("step")
            assert 300 < explorer.root.bounding_box()["width"] < 640


def test_the_app_page_wants_its_token(browser, app_address):
    with watched_page(browser) as page:
        answer = page.request.get(app_address.partition("?")[0], max_redirects=0)
        assert answer.status in (302, 403)
        assert app_address.startswith("http://127.0.0.1:")
