"""The manual's code runs, its generated parts are current, and its links lead somewhere."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from docs.make import reference, tutorial
from docs.make.outputs import SERVER, TESTS, commands, run_page
from docs.make.pages import DOCS, PAGES, ROOT, examples, in_workspace, with_outputs
from explorer.live.installation import cache_folder

SHORT_BUDGET = "25"
"""A whole tuning takes minutes, so here it runs out of time."""


def each_page(pages):
    return pytest.mark.parametrize("page", list(pages), ids=lambda page: page.name)


def shell_lines(page, needs=None):
    blocks = (each for each in examples(page) if each["language"] != "python" and each["needs"] == needs)
    return [line for block in blocks for line in commands(block)]


@pytest.fixture
def python_with_mindspore():
    if not (pythons := os.environ.get("FUSION_EXPLORER_BESIDE_MINDSPORE")):
        pytest.skip("set FUSION_EXPLORER_BESIDE_MINDSPORE to a Python that has MindSpore and the explorer")
    return Path(pythons.split(os.pathsep)[0])


@each_page(page for page in PAGES if any(not each["needs"] for each in examples(page)))
def test_blocks_run_and_print_what_is_quoted(page):
    text = page.read_text("utf-8")
    assert text == with_outputs(text, run_page(page)), "run: python -m docs.make.outputs"


@pytest.mark.browser
@pytest.mark.parametrize("line", [line for page in PAGES for line in shell_lines(page) if SERVER.match(line)])
def test_servers_start(line):
    from tests.browser.harness import served

    words = shlex.split(SERVER.sub("", line)) or ["app"]
    with in_workspace() as folder, served(*words, cwd=folder) as (_, address):
        assert address.startswith("http://127.0.0.1:")


def test_the_test_commands_name_real_tests():
    lines = [line for line in shell_lines(ROOT / "README.md") if line.startswith(TESTS)]
    [listing] = [word[1:] for line in lines for word in line.split() if word.startswith("@")]
    assert [name for name in (ROOT / listing).read_text().split() if not (ROOT / name).exists()] == []


@pytest.mark.mindspore
@each_page(page for page in PAGES if shell_lines(page, "needs MindSpore"))
def test_commands_run_with_mindspore(page, python_with_mindspore):
    with in_workspace() as folder:
        (folder / "envs").mkdir()
        (folder / "envs" / "mindspore").symlink_to(python_with_mindspore.parents[1])
        variables = {
            "HOME": folder,
            "XDG_CACHE_HOME": cache_folder().parent,
            "PATH": f"{python_with_mindspore.parent}{os.pathsep}{os.environ['PATH']}",
            "PYTHONPATH": ROOT,
            "GITHUB_STEP_SUMMARY": folder / "summary.md",
        }
        environment = os.environ | {name: str(value) for name, value in variables.items()}
        for line in shell_lines(page, "needs MindSpore"):
            line = line.replace("--budget 600", f"--budget {SHORT_BUDGET}")
            done = subprocess.run(["bash", "-c", line], env=environment, capture_output=True, text=True)
            assert done.returncode == 0, f"{line}\n{done.stdout}\n{done.stderr}"


@pytest.mark.mindspore
def test_the_tutorial_runs_and_prints_what_is_quoted(python_with_mindspore, tmp_path):
    """The tuning's output differs from run to run, so it is not compared."""
    cells = [cell.replace("budget=900", f"budget={SHORT_BUDGET}") for cell in tutorial.cells()]
    outputs = tutorial.run_cells(str(python_with_mindspore), cells, tmp_path)
    [tuned] = [cell for cell in cells if "fx.tune" in cell]
    assert "result [" in outputs[tuned]
    before_tuning = {cell: outputs[cell] for cell in cells[: cells.index(tuned)]}
    text = tutorial.PAGE.read_text("utf-8")
    assert text == with_outputs(text, before_tuning), "run: python -m docs.make.tutorial PYTHON"


@each_page(PAGES)
def test_every_block_is_an_example_or_plain_text(page):
    languages = re.findall(r"^ *```(\w*)", page.read_text("utf-8"), re.MULTILINE)[::2]
    assert [each for each in languages if each != "text"] == [each["language"] for each in examples(page)]
    assert {each["needs"] for each in examples(page)} <= {None, "needs MindSpore"}
    needy_python = [each for each in examples(page) if each["needs"] and each["language"] == "python"]
    assert page == tutorial.PAGE or not needy_python


@pytest.mark.parametrize("name", reference.GENERATED)
def test_the_reference_is_current(name):
    written = (DOCS / "reference" / name).read_text("utf-8")
    assert written == reference.text_of(name), "run: python -m docs.make.reference"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@each_page(PAGES)
def test_links_lead_to_files_and_headings(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_the_readme_links_to_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT).as_posix()})" not in readme] == []
