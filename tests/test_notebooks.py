"""The course runs as it is committed, and again with its solutions filled in.

An exercise is a code cell with one line `NAME = ...`. The next cell folds away the code to replace that line.
"""

import ast
import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import explorer as fx

FOLDER = Path(__file__).parent.parent / "notebooks"
NOTEBOOKS = sorted(FOLDER.glob("*.ipynb"))
BLANK = re.compile(r"^\w+ = \.\.\..*$", re.MULTILINE)
SOLUTION = re.compile(r"<details>.*?```python\n(.*?)\n```.*</details>", re.DOTALL)

pytestmark = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def read(path):
    return nbformat.read(path, as_version=4)


def sources(path, *, solved):
    cells = read(path).cells
    for number, cell in enumerate(cells):
        if cell.cell_type != "code":
            continue
        if solved and (blank := BLANK.search(cell.source)):
            yield cell.source.replace(blank[0], SOLUTION.fullmatch(cells[number + 1].source)[1])
        else:
            yield cell.source


def marks(cells):
    pages = (output.get("data", {}).get("text/html", "") for cell in cells for output in cell.outputs)
    return [mark for page in pages for mark in re.findall(r'data-check="(\w+)"', page)]


def test_blank_exercises_prompt_and_solutions_are_right(path, tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(tmp_path / "jupyter"))  # a user's own python3 must not win
    blank, solved = (list(sources(path, solved=solved)) for solved in (False, True))
    cells = map(nbformat.v4.new_code_cell, [*blank, "%reset -f", *solved])  # one kernel, to start it once
    notebook = nbformat.v4.new_notebook(cells=list(cells))
    NotebookClient(notebook, kernel_name="python3", resources={"metadata": {"path": tmp_path}}).execute()

    exercises = sum(bool(BLANK.search(source)) for source in blank)
    assert exercises >= 2
    assert marks(notebook.cells[: len(blank)]) == ["blank"] * exercises
    assert marks(notebook.cells[len(blank) :]) == ["right"] * exercises
    assert [each for cell in notebook.cells for each in cell.outputs if each.get("name") == "stderr"] == []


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
    for node in (node for source in sources(path, solved=True) for node in ast.walk(ast.parse(source))):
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
    names = [each.name for each in NOTEBOOKS]
    assert links <= set(names)
    assert names[(names.index(path.name) + 1) % len(names)] in links
