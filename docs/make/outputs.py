"""Renews the quoted output of the blocks that need no MindSpore: python -m docs.make.outputs"""

import io
import os
import re
import shlex
from contextlib import redirect_stdout
from unittest.mock import patch

from click.testing import CliRunner

from docs.make.pages import PAGES, examples, in_workspace, with_outputs
from explorer.cli import main

SERVER = re.compile(r"(?:fusion-explorer|python3 run\.py)(?= app| lab|$)")
TESTS = "python3 run.py test"


def commands(example):
    """Returns the shell commands of a block. Of a workflow, they are the steps that run the explorer."""
    if example["language"] == "yaml":
        return re.findall(r"- run: (.*fusion-explorer .*)", example["code"])
    return [line.partition(" # ")[0].strip() for line in example["code"].replace("\\\n", "").splitlines()]


def run_command(line):
    words = shlex.split(re.fullmatch(r"(?:fusion-explorer|python3 run\.py) (.*)", line)[1])
    result = CliRunner().invoke(main, words, catch_exceptions=False)
    assert result.exit_code == 0, f"{line}\n{result.output}"
    return result.stdout


def run_page(page):
    """Runs the blocks in order, but for servers and the test suite, and returns what each block printed."""
    outputs, names = {}, {}
    with in_workspace() as folder, patch.dict(os.environ, XDG_CACHE_HOME=str(folder / "cache")):
        for example in examples(page):
            if example["needs"]:
                continue
            with redirect_stdout(io.StringIO()) as printed:
                if example["language"] == "python":
                    exec(compile(example["code"], page.name, "exec"), names)
                else:
                    lines = (each for each in commands(example) if not SERVER.match(each))
                    printed.writelines(run_command(each) for each in lines if not each.startswith(TESTS))
            outputs[example["code"]] = printed.getvalue()
    return outputs


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(with_outputs(page.read_text("utf-8"), run_page(page)), "utf-8")
