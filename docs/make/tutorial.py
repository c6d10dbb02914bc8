"""Runs the tutorial in a real notebook kernel, and writes its outputs and pictures into the manual.

    python -m docs.make.tutorial PYTHON

PYTHON has both MindSpore and the explorer. It takes some minutes, and the machine should be idle.
Afterwards, check that the tutorial's prose still fits its output.
"""

import os
import sys
import tempfile
from pathlib import Path

import nbformat
from jupyter_client import KernelManager
from jupyter_client.kernelspec import KernelSpec
from nbclient import NotebookClient

from docs.make.pages import DOCS, IMAGES, ROOT, examples, with_outputs

PAGE = DOCS / "tutorial.md"


def cells():
    return [example["code"] for example in examples(PAGE) if example["language"] == "python"]


def run_cells(python, sources, folder):
    """Returns what each cell printed. The cache starts empty, so that no earlier tuning is reused."""
    manager = KernelManager(client_class="jupyter_client.AsyncKernelClient")
    manager._kernel_spec = KernelSpec(argv=[python, "-m", "ipykernel_launcher", "-f", "{connection_file}"])
    private = {"IPYTHONDIR": folder / "ipython", "XDG_CACHE_HOME": folder / "cache", "PYTHONPATH": ROOT}
    manager.start_kernel(cwd=folder, env=os.environ | {name: str(path) for name, path in private.items()})
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source) for source in sources])
    client = NotebookClient(notebook, km=manager)
    try:
        client.execute()
    finally:
        client.kc.stop_channels()
        manager.shutdown_kernel()
    return {
        cell.source: "".join(output.text for output in cell.outputs if output.get("name") == "stdout")
        for cell in notebook.cells
    }


def photograph(report):
    """The report has the same Overview as the widget, and needs no kernel."""
    from tests.browser.harness import Explorer, chromium, watched_page

    with chromium() as browser, watched_page(browser, height=560) as page:
        page.goto(report.as_uri())
        Explorer(page)
        page.screenshot(path=IMAGES / "tutorial-overview.png")


def main(python):
    saving = "run.report('report.html'); print(result.chart); assert result.speedup, result"
    with tempfile.TemporaryDirectory() as folder:
        outputs = run_cells(python, [*cells(), saving], Path(folder))
        photograph(Path(folder) / "report.html")
    chart = outputs[saving].replace('style="', 'style="background:white;', 1)  # legible on a dark page too
    (IMAGES / "tutorial-runs.svg").write_text(chart, "utf-8")
    PAGE.write_text(with_outputs(PAGE.read_text("utf-8"), outputs), "utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
