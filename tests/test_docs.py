"""The manual's code runs, its commands exist, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import click
import pytest

import explorer as fx
from explorer.cli import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def pages_with(language):
    return pytest.mark.parametrize(
        "page", [p for p in PAGES if blocks(p, language)], ids=lambda page: page.name
    )


@pages_with("python")
def test_python_blocks_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), names)
    assert "fx" in names


def shown_commands():
    text = "".join(block for page in PAGES for block in blocks(page, "sh"))
    lines = re.findall(r"^(?:fusion-explorer|python3 run\.py) (?!test)(\w.*)", text, re.MULTILINE)
    return [shlex.split(line.partition(" > ")[0], comments=True) for line in lines]


@pytest.mark.parametrize("words", shown_commands(), ids=" ".join)
def test_shown_commands_parse(words):
    command = main.get_command(click.Context(main), words[0])
    assert command.make_context(words[0], words[1:]).params


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_api_page_names_all_that_is_public():
    names = {*fx.__all__, *(name for name in dir(fx.Run) if not name.startswith("_"))}
    assert names - set(re.findall(r"\w+", (ROOT / "docs" / "python-api.md").read_text("utf-8"))) == set()
