import csv
import io

import pygraphviz
import pytest
from playwright.sync_api import expect

import explorer as fx
from tests.browser.harness import Explorer, watched_page
from tests.hostile import HOSTILE_NAMES, hostile_model

pytestmark = pytest.mark.browser


def test_the_report_needs_no_kernel_and_no_network(browser, tmp_path):
    run = fx.fuse(fx.example("forces"))
    run.report(tmp_path / "report.html")
    with watched_page(browser, offline=True) as page:
        page.goto((tmp_path / "report.html").as_uri())
        report = Explorer(page)
        expect(report.headline).to_contain_text(f"{len(run.kernels)} kernels")
        expect(report.side).to_contain_text("Leave it as it is")
        report.root.locator(".fx-message .fx-quote button").first.click()
        report.is_on("source")
        expect(report.root.locator(".fx-line.fx-marked")).to_be_in_viewport()
        report.tab("Counts")
        expect(report.side).to_contain_text("Boundaries")
        report.side.locator("tr[data-step]").first.click()
        trim = run.size_limits.iloc[0]
        expect(report.position).to_contain_text(f"step {trim.step:,} of")
        expect(report.story).to_contain_text(trim.reason)
        report.tab("Fusion JSON")
        assert '"op_desc"' in report.download("Download")
        report.type("find an op", "Div")
        report.is_on("model")
        report.press("Fit")
        expect(report.root.locator(".fx-kernel")).to_have_count(len(run.kernels))
        expect(report.error).to_be_hidden()


def test_the_button_saves_the_report_of_the_run_on_show(explorer, browser, tmp_path):
    explorer.field("limit").fill("2")  # without Enter
    (tmp_path / "saved.html").write_text(explorer.download("Report"))
    expect(explorer.field("flags")).to_have_value("--composite_op_limit_size=2")
    with watched_page(browser) as page:
        page.goto((tmp_path / "saved.html").as_uri())
        expect(Explorer(page).headline).to_have_text(explorer.headline.text_content())


def test_hostile_names_stay_text(browser, tmp_path):
    fx.fuse(hostile_model()).report(tmp_path / "report.html")
    with watched_page(browser) as page:
        page.goto((tmp_path / "report.html").as_uri())
        report = Explorer(page)
        report.tab("Steps")
        for index, name in enumerate(HOSTILE_NAMES):
            report.root.locator(f'.fx-op[data-node="{index}"]').click()
            expect(report.details.locator("h3")).to_have_text(name)
        assert len(pygraphviz.AGraph(string=report.download("DOT")).nodes()) == len(HOSTILE_NAMES) + 1
        cells = [cell for row in csv.reader(io.StringIO(report.download("CSV"))) for cell in row]
        assert "'=1+1" in cells
        assert not any(cell.startswith("=") for cell in cells)
        assert page.evaluate("window.struck") is None
        expect(report.root.locator("script, img")).to_have_count(0)
