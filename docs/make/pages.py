"""The manual's pages, their code blocks, and the folder in which those run."""

import re
import shutil
import tempfile
from contextlib import chdir, contextmanager
from pathlib import Path

DOCS = Path(__file__).parents[1]
ROOT = DOCS.parent
IMAGES = DOCS / "images"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]

EXAMPLE = re.compile(
    r"^(?:<!-- (?P<needs>[^>\n]*) -->\n)?```(?P<language>python|sh|yaml)\n(?P<code>.*?)^```\n"
    r"(?:\n```text\n(?P<output>.*?)^```\n)?",
    re.MULTILINE | re.DOTALL,
)
"""A block of code. A comment above it says what it needs, and a text block right below it is its output."""


def examples(page):
    return list(EXAMPLE.finditer(page.read_text("utf-8")))


def with_outputs(text, outputs):
    """Returns a page's text with new output blocks. `outputs` maps a block's code to what it printed."""

    def replaced(example):
        if example["output"] is None or example["code"] not in outputs:
            return example[0]
        return f"{text[example.start() : example.start('output')]}{outputs[example['code']]}```\n"

    return EXAMPLE.sub(replaced, text)


@contextmanager
def in_workspace():
    """Works in a new folder that has the files which the manual names."""
    with tempfile.TemporaryDirectory() as name, chdir(name):
        shutil.copytree(ROOT / "tests" / "data" / "full-run" / "bert-layer", "my-run")
        for folder in map(Path, (".", "base", "head")):
            folder.mkdir(exist_ok=True)
            shutil.copy(Path(__file__).with_name("train.py"), folder)
        yield Path(name)
