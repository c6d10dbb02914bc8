"""The course runs with its exercises left blank, and every solution passes its check.

An exercise is a code cell with one line `NAME = ...`. The next cell folds away the code to replace that line.
"""

import ast
import re
import symtable
from collections import Counter
from pathlib import Path

import nbformat
import pytest
from jupyter_client import KernelManager
from nbclient import NotebookClient

import explorer as fx

FOLDER = Path(__file__).parent.parent / "notebooks"
WITH_MINDSPORE = FOLDER / "9-your-own-cell.ipynb"
"""`live/test_live_cells.py` runs it."""
NOTEBOOKS = sorted(set(FOLDER.glob("*.ipynb")) - {WITH_MINDSPORE})
BLANK = re.compile(r"^\w+ = \.\.\..*$", re.MULTILINE)
SOLUTION = re.compile(r"<details>.*?```python\n(.*?)\n```.*</details>", re.DOTALL)

pytestmark = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def read(path):
    return nbformat.read(path, as_version=4)


def sources(path):
    """Each exercise comes solved and then blank, so that the cells after it find it unanswered."""
    cells = read(path).cells
    for number, cell in enumerate(cells):
        if cell.cell_type != "code":
            continue
        if blank := BLANK.search(cell.source):
            yield cell.source.replace(blank[0], SOLUTION.fullmatch(cells[number + 1].source)[1])
        yield cell.source


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    """One for all the notebooks, since starting it and importing take longer than most of them."""
    folder = tmp_path_factory.mktemp("course")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("IPYTHONDIR", str(folder / "ipython"))
        patch.setenv("JUPYTER_DATA_DIR", str(folder / "jupyter"))  # a user's own python3 must not win
        manager = KernelManager(kernel_name="python3", client_class="jupyter_client.AsyncKernelClient")
        manager.start_kernel(cwd=folder)
    yield manager
    manager.shutdown_kernel()


def test_solutions_are_right_and_blank_exercises_prompt(path, kernel):
    cells = map(nbformat.v4.new_code_cell, ["%reset -f", *sources(path)])
    notebook = nbformat.v4.new_notebook(cells=list(cells))
    client = NotebookClient(notebook, km=kernel)
    client.execute()
    client.kc.stop_channels()
    assert_solved_and_prompted(notebook)
    assert [each for cell in notebook.cells for each in cell.outputs if each.get("name") == "stderr"] == []


def assert_solved_and_prompted(notebook):
    outputs = [output for cell in notebook.cells for output in cell.outputs]
    html = "".join(output.get("data", {}).get("text/html", "") for output in outputs)
    exercises = sum(bool(BLANK.search(cell.source)) for cell in notebook.cells)
    assert exercises >= 2
    assert re.findall(r'data-check="(\w+)"', html)[: 2 * exercises] == ["right", "blank"] * exercises


def test_no_cell_reads_a_name_that_two_cells_bind(path):
    """So a cell means the same whenever it is run again."""
    binders, outside = Counter(), set()
    for source in (cell.source for cell in read(path).cells if cell.cell_type == "code"):
        table = symtable.symtable(source, "cell", "exec")
        bound = {each.get_name() for each in table.get_symbols() if each.is_assigned() or each.is_imported()}
        binders.update(bound)
        scopes = (table, *table.get_children())
        outside |= {
            each.get_name() for scope in scopes for each in scope.get_symbols() if each.is_global()
        } - bound
    assert [name for name in outside if binders[name] > 1] == []


def test_it_is_committed_clean(path):
    notebook = read(path)
    nbformat.validate(notebook)
    assert notebook.metadata.kernelspec.name == "python3"
    assert "widgets" not in notebook.metadata
    for cell in notebook.cells:
        assert not cell.get("outputs")
        assert cell.get("execution_count") is None
        assert re.fullmatch(r"[a-z]+(-[a-z]+)*", cell.id), "give the cell a name, not a random id"


def test_it_uses_only_the_public_api(path):
    for node in (node for source in sources(path) for node in ast.walk(ast.parse(source))):
        match node:
            case ast.Import(names=names):
                assert [(each.name, each.asname) for each in names] == [("explorer", "fx")]
            case ast.ImportFrom(module=module):
                assert not module.startswith("explorer")
            case ast.Attribute(value=ast.Name(id="fx"), attr=name):
                assert name in fx.__all__
            case ast.Attribute(attr=name):
                assert not name.startswith("_")


def test_its_links_lead_on(path):
    links = {link for cell in read(path).cells for link in re.findall(r"\]\((.+?)\)", cell.source)}
    names = [each.name for each in (*NOTEBOOKS, WITH_MINDSPORE)]
    assert links <= {each.name for each in FOLDER.iterdir()}
    assert names[(names.index(path.name) + 1) % len(names)] in links
