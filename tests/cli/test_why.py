import json

import pytest
from click.testing import CliRunner

from explorer.cli import main
from tests.recordings import DATA


def run(*words):
    return CliRunner().invoke(main, list(map(str, words)))


def as_json(*words):
    result = run(*words, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def test_a_fix_from_the_json_can_be_passed_back():
    dump = DATA / "split" / "forces.cpu.ir.gz"
    rows = as_json("boundaries", dump)["boundaries"]
    pair = next((row["producer"], row["consumer"]) for row in rows if row["code"] == "size-limit")
    answer = as_json("why", dump, *pair)
    assert (answer["format"], answer["fused"], answer["reason"]["code"]) == (1, False, "size-limit")
    again = as_json("why", dump, *pair, "--flags", answer["fixes"][0]["flags"])
    assert (again["fused"], again["fixes"]) == (True, [])


def test_the_text_has_the_reason_and_the_fix():
    words = "why", "example:size-limit", "Neg", "Add"
    answer, text = as_json(*words), run(*words).stdout
    assert answer["reason"]["text"] in text
    assert answer["fixes"][0]["flags"] in text


@pytest.mark.parametrize("ops", [["Softmax"], ["Softmax", "Tanh"]])
def test_several_paths_are_told_from_the_ops(ops):
    dump, log = (DATA / "split" / f"bert-layer.cpu.{kind}.gz" for kind in ("ir", "log"))
    assert len(as_json("why", dump, log, *ops)["ops"]) == len(ops)


@pytest.mark.parametrize("ops", [[], ["Sofmax-op0"], ["Mul", "Softmax"], ["nets.py:9999"], [""]])
def test_bad_names_end_with_a_message(ops):
    result = run("why", "example:bert-layer", *ops)
    assert (result.exit_code, result.stdout) == (2, "")
    assert "error" in result.stderr.lower()


def test_boundaries_shows_the_largest():
    rows = as_json("boundaries", "example:bert-layer")["boundaries"]
    assert as_json("boundaries", "example:bert-layer", "--top", 3)["boundaries"] == rows[:3]
    assert rows[0]["text"] in run("boundaries", "example:bert-layer").stdout


def test_apart_gives_the_dtypes_and_flags_that_can_be_passed_back():
    words = "why", "example:softmax", "Sub", "Exp"
    answer = as_json(*words, "--apart")
    assert not as_json(*words, "--flags", answer["fixes"][0]["flags"])["fused"]
    text = run(*words, "--apart").stdout
    assert "float32" in text and "To part them" in text and answer["fixes"][0]["line"] in text
