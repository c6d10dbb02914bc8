import nbformat
import psutil
import pytest
from playwright.sync_api import expect

from tests.browser.harness import Explorer, run_notebook, served, watched_page
from tests.recordings import DATA

pytestmark = pytest.mark.browser

CELLS = ["import explorer as fx\nwidget = fx.explore(fx.example('gelu'))\nwidget", "'idle'"]


def write_notebook(path):
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    cells = [nbformat.v4.new_code_cell(source) for source in CELLS]
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}), path)


def in_kernel(page, code):
    """The value of a Python expression in the notebook's kernel, as text."""
    request = "{code: '', user_expressions: {value: code}}"
    kernel = "window.jupyterapp.shell.currentWidget.sessionContext.session.kernel"
    reply = page.evaluate(f"code => {kernel}.requestExecute({request}).done.then(m => m.content)", code)
    return reply["user_expressions"]["value"]["data"]["text/plain"]


def test_the_widget_works_in_jupyterlab_and_keeps_the_readers_files(browser, tmp_path):
    course = tmp_path / "course"
    course.mkdir()
    write_notebook(course / "1-tour.ipynb")
    with (
        served("lab", "--dir", course, cwd=tmp_path) as (server, address),
        watched_page(browser, 1100) as page,
    ):
        page.goto(address)
        run_notebook(page)
        explorer = Explorer(page)
        before = explorer.position.text_content()
        explorer.press("Next")
        expect(explorer.position).not_to_have_text(before)
        page.keyboard.press("End")
        expect(explorer.position).to_have_text("result")
        explorer.node("Tanh-op0").click()
        expect(explorer.details).to_contain_text("float32[32, 256]")
        explorer.type("limit", 3)
        expect(explorer.headline).not_to_contain_text("1 kernel,")
        assert in_kernel(page, "widget.run.flags") == "'--composite_op_limit_size=3'"
        in_kernel(page, "setattr(widget, 'step', 2)")
        expect(explorer.position).to_contain_text("step 2 of")
        explorer.upload(DATA / "split/se-conv.cpu.ir.gz")
        expect(explorer.root).to_contain_text("Assumed target cpu")
        page.evaluate(
            "window.jupyterapp.commands.execute('apputils:change-theme', {theme: 'JupyterLab Dark'})"
        )
        expect(explorer.root).to_have_css("color-scheme", "dark")
        family = psutil.Process(server.pid).children(recursive=True)
    assert server.returncode == 0
    assert [process for process in family if process.is_running() and process.status() != "zombie"] == []
    assert len(list(course.glob("*.ipynb"))) > 1
    assert nbformat.read(course / "1-tour.ipynb", 4).cells[0].source == CELLS[0]


def test_the_app_page_wants_its_token(browser, app_address):
    with watched_page(browser) as page:
        answer = page.request.get(app_address.partition("?")[0], max_redirects=0)
        assert answer.status in (302, 403)
        assert app_address.startswith("http://127.0.0.1:")
