import csv
import json
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from explorer.analysis.sweep import read_measurements
from explorer.cli import main
from tests.analysis.tuning import stand_in_script
from tests.recordings import DATA

DUMP = DATA / "split" / "box-loss-grad.cpu.ir.gz"


def invoke(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def printed(*arguments):
    result = invoke(arguments[0], "--json", *arguments[1:])
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def test_sweep_agrees_with_split():
    swept = printed("sweep", DUMP, "--max-limit", 8)
    areas = [
        area for cluster in printed("split", DUMP, "--limit", 8)["clusters"] for area in cluster["areas"]
    ]
    last = swept["plateaus"][-1]
    assert (swept["format"], swept["stop"], last["to"], last["areas"]) == (1, "max-limit", 8, len(areas))
    assert last["distinct_kernels"] <= last["kernels"] == sum(area["mode"] == "composite" for area in areas)


def test_the_rules_options_reach_the_recommendation():
    assert printed("sweep", DUMP, "--max-kernel", 3)["recommendation"]["largest_kernel"] == 3
    raised = printed("sweep", DUMP, "--limit", 2, "--up-to", 50)
    assert raised["recommendation"]["limit"] > 4


def test_sweep_prints_the_line_to_paste_and_first_whether_the_limit_binds():
    arguments = DUMP, "--flags", "--dump_as_text", "--max-kernel", 3
    swept, text = printed("sweep", *arguments), invoke("sweep", *arguments).stdout
    assert text.startswith(swept["findings"][0])
    assert swept["recommendation"]["line"] in text


def test_files_are_written_but_not_overwritten_unasked(tmp_path):
    table, chart = tmp_path / "sweep.csv", tmp_path / "sweep.svg"
    arguments = "sweep", DUMP, "--csv", table, "--chart", chart
    plateaus = printed(*arguments)["plateaus"]
    rows = list(csv.DictReader(table.read_text().splitlines()))
    assert [int(row["kernels"]) for row in rows] == [each["kernels"] for each in plateaus]
    assert ElementTree.parse(chart).getroot().tag.endswith("svg")
    assert (invoke(*arguments).exit_code, invoke(*arguments, "--force").exit_code) == (2, 0)


def test_measure_goes_on_after_a_failure_and_its_json_reads_back(tmp_path, monkeypatch):
    monkeypatch.setenv("FUSION_EXPLORER_SANDBOX", "none")  # the script lists its runs in a file
    script, table = stand_in_script(tmp_path), tmp_path / "times.csv"
    result = invoke("measure", script, "--limits", "13,20", "--json", "--csv", table, "--", "--json")
    assert [(each.limit, each.compile_seconds) for each in read_measurements(result.stdout)] == [
        (13, None),
        (20, 20.5),
    ]
    assert all(line.endswith(" --json") for line in (tmp_path / "flags.txt").read_text().splitlines())
    rows = csv.DictReader(table.read_text().splitlines())
    assert [(row["measured_limit"], row["real_kernels"]) for row in rows if row["measured_limit"]] == [
        ("13", ""),
        ("20", "5"),
    ]


def test_measure_prints_its_times(tmp_path):
    assert "20.5 s" in invoke("measure", stand_in_script(tmp_path), "--limits", 20).stdout


@pytest.mark.parametrize(
    ("arguments", "b"),
    [
        (
            ["--flags", "--dump_as_text", "--to-limit", 5],
            ("cpu", "--dump_as_text --composite_op_limit_size=5"),
        ),
        (
            ["--limit", 9, "--to-flags", "--dump_as_text"],
            ("cpu", "--dump_as_text --composite_op_limit_size=9"),
        ),
        (["--limit", 9, "--to-flags", "--composite_op_limit_size=4"], ("cpu", "--composite_op_limit_size=4")),
        (
            ["--target", "ascend-dvm", "--flags", "--kernel_generator=DVM", "--to-target", "ascend-akg"],
            ("ascend-akg", ""),
        ),
    ],
)
def test_run_b_is_run_a_but_for_the_to_options(arguments, b):
    side = printed("diff", DUMP, *arguments)["b"]
    assert (side["target"], side["flags"]) == b


def test_diff_prints_both_sides_of_the_first_difference():
    first = printed("diff", DUMP, "--to-limit", 20)["first_difference"]
    text = invoke("diff", DUMP, "--to-limit", 20).stdout
    assert first["a"]["text"] in text
    assert first["b"]["text"] in text


@pytest.mark.parametrize(
    "arguments",
    [
        ["diff", DUMP],
        ["sweep", DUMP, "--max-limit", 0],
        ["sweep", DUMP, "--cluster", "nowhere"],
        ["sweep", DUMP, "--budget", "nan"],
        ["sweep", DUMP, "--chart", "chart.png"],
        ["measure", __file__, "--limits", "20,x"],
        ["measure", __file__, "--limits", "0"],
        ["measure", __file__, "--limits", "20", "--timeout", "0"],
        ["measure", "missing.py", "--limits", "20"],
    ],
)
def test_bad_input_exits_with_2(arguments):
    result = invoke(*arguments)
    assert (result.exit_code, result.stdout) == (2, "")
