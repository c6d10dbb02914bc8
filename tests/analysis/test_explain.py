import json
import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

import explorer as fx
from explorer.analysis.explain import stories
from explorer.cli import main

PACKAGE = Path(fx.__file__).parent
CODE = re.compile(
    r'(?:\bcode(?:: ClassVar\[str\])? ?= ?|\bFinding\(\s*|\bMessage\(\s*"[a-z ]+",\s*)"([a-z-]+)"'
)
RUNNABLE = [each for each in stories().values() if each.example and " app " not in each.example]


def run(*words):
    result = CliRunner().invoke(main, words)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_every_code_that_a_message_can_have_is_in_codes_toml():
    files = (path for path in PACKAGE.rglob("*.py") if not path.is_relative_to(PACKAGE / "kernels"))
    assert {code for path in files for code in CODE.findall(path.read_text("utf-8"))} - set(
        stories()
    ) == set()


@pytest.mark.parametrize("story", RUNNABLE, ids=lambda story: story.code)
def test_an_example_runs_as_printed_and_shows_its_code(story):
    assert f'"{story.code}"' in run(*shlex.split(story.example)[1:], "--json")


def test_the_command_and_the_function_tell_one_story():
    told = json.loads(run("explain", "[size-limit]", "--json"))
    assert (told["code"], told["title"]) == ("size-limit", fx.explain("size-limit").title)
    assert told["text"] in run("explain", "size-limit")
    assert [each["code"] for each in json.loads(run("explain", "--json"))["codes"]] == list(fx.explain().code)
    with pytest.raises(fx.ExplorerError, match="Nearest: size-limit"):
        fx.explain("sizelimit")


@pytest.mark.parametrize("target", ["cpu", "gpu", "ascend-dvm"])
@pytest.mark.parametrize("op", ["AllReduce", "AllGather", "ReduceScatter", "Send", "InnerCommAllReduce"])
def test_a_collective_is_a_boundary_with_its_own_reason(op, target):
    g = fx.GraphBuilder()
    sent = g.op(op, g.op("Exp", g.input("x", (8, 8))), shape=(8, 8))
    run = fx.fuse(g.build(-sent, cluster=False), target)
    assert list(run.boundaries["code"]) == ["collective", "collective"]
    assert "other ranks" in run.why(op, "Neg").reason.text


def test_a_note_on_a_run_is_a_message_with_a_code():
    run = fx.fuse(fx.example("gelu"), flags="--composite_op_limit=4")
    assert "warning [unknown-flag]: --composite_op_limit is ignored" in repr(run)
