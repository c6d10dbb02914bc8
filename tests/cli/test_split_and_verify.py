import gzip
import json
import socket

import pytest
from click.testing import CliRunner

from explorer.cli import main
from tests.recordings import DATA

CASE = DATA / "split" / "bert-train.cpu.limit5"
DUMP, LOG = f"{CASE}.ir.gz", f"{CASE}.log.gz"


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def as_json(*arguments, status=0):
    result = run(*arguments, "--json")
    assert result.exit_code == status, result.output
    document = json.loads(result.stdout)
    assert document["format"] == 1
    return document


def test_split_gives_the_recorded_areas_by_position():
    case = json.loads(CASE.with_name(f"{CASE.name}.json").read_text())
    clusters = as_json("split", DUMP, "--target", case["target"], "--flags", case["flags"])["clusters"]
    assert {c["name"]: sorted((a["mode"], sorted(a["ops"])) for a in c["areas"]) for c in clusters} == {
        name: sorted((a["mode"], sorted(int(op[7:]) for op in a["ops"])) for a in areas)
        for name, areas in case["graphs"].items()
    }
    names = [op["name"] for cluster in clusters for op in cluster["ops"]]
    assert len(names) == len(set(names))


def test_the_limit_wins_over_the_flags_and_the_flags_over_the_log():
    assert "--composite_op_limit_size=5" in as_json("split", DUMP, LOG)["flags"]
    document = as_json("split", DUMP, LOG, "--flags", "--composite_op_limit_size=9", "--limit", 2)
    assert max(len(area["ops"]) for cluster in document["clusters"] for area in cluster["areas"]) == 2


def test_split_says_what_it_assumed_and_tells_the_steps():
    output = run("split", DUMP, "--steps").output
    assert "Assumed default flags" in output
    assert "elemwise_broadcast_fwd_depth: Area" in output


@pytest.mark.parametrize(
    "paths", [(DUMP, LOG), (DATA / "full-run/box-loss",), (DATA / "graph_kernel_split_mode.txt",)]
)
def test_verify_agrees_with_real_runs(paths):
    document = as_json("verify", *paths)
    assert (document["divergences"], document["clusters"] > 0, document["matches"] > 0) == ([], True, True)


def test_verify_shows_the_first_decision_that_differs(tmp_path):
    lines = gzip.decompress((DATA / "split/mixed.cpu.log.gz").read_bytes()).decode().splitlines(keepends=True)
    first, second = [number for number, line in enumerate(lines) if " matches " in line][:2]
    del lines[first]
    (tmp_path / "run.log").write_text("".join(lines))
    (divergence,) = as_json("verify", DATA / "split/mixed.cpu.ir.gz", tmp_path / "run.log", status=1)[
        "divergences"
    ]
    assert (divergence["kind"], divergence["line"]) == ("match", second)
    assert "area 1 (ops 1) matches area 0" in divergence["explorer"]


def test_verify_names_assumed_flags_as_the_likely_cause(tmp_path):
    lines = gzip.decompress((DATA / "split/forces.cpu.limit50.log.gz").read_bytes()).decode().splitlines(True)
    (tmp_path / "run.log").write_text("".join(line for line in lines if "all flags" not in line))
    paths = DATA / "split/forces.cpu.limit50.ir.gz", tmp_path / "run.log"
    result = run("verify", *paths)
    assert (result.exit_code, "flags were assumed" in result.output) == (1, True)
    assert run("verify", *paths, "--limit", 50).exit_code == 0


def test_verify_asks_for_the_dump_where_a_log_has_unknown_dimensions(tmp_path):
    log = gzip.decompress((DATA / "split/mixed.cpu.log.gz").read_bytes()).decode()
    (tmp_path / "run.log").write_text(log.replace("[8,", "[-1,"))
    assert "unknown dimensions" in as_json("verify", tmp_path / "run.log", status=1)["likely_cause"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["split", "no/such/file"], "no/such/file"),
        (["split", "example:sofmax"], "softmax"),
        (["split", DATA / "parallel-cost.json"], "parallel-cost.json"),
        (["verify", DUMP], "nothing to verify against"),
        (["draw", "example:chain", "-o", "step.png"], ".svg or .dot"),
        (["report", "example:chain", "-o", DUMP], "already exists"),
        (["app", "no/such/file"], "no/such/file"),
    ],
)
def test_bad_input_gets_one_message_and_status_2(arguments, cause):
    result = run(*arguments)
    assert (result.exit_code, result.stdout, cause in result.stderr) == (2, "", True)


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = run("app", "--port", taken.getsockname()[1])
    assert (result.exit_code, "in use" in result.stderr) == (2, True)


def test_terminal_codes_in_a_name_are_spelled_out(tmp_path):
    source = next((DATA / "full-run/box-loss/akg_kernel_meta").glob("Fused_Sub_split*"))
    (tmp_path / "k.info").write_text(source.read_text().replace('"Sub"', '"[red]\\u001b[2JSub"'))
    output = run("split", tmp_path / "k.info").output
    assert ("\x1b" in output, "[red]\\x1b[2JSub" in output) == (False, True)


def test_report_draw_and_examples(tmp_path):
    assert as_json("report", "example:softmax", "-o", tmp_path / "r.html")["out"] == str(tmp_path / "r.html")
    assert run("draw", "example:softmax", "--step", 12, "-o", tmp_path / "s.svg").exit_code == 0
    assert "visited" in (tmp_path / "s.svg").read_text()
    assert "bert-layer" in run("examples").output
    assert all(command in run("--help").output for command in ("capture", "measure", "inspect", "lab"))


def test_an_example_does_not_go_with_other_paths():
    result = run("split", "example:softmax", DUMP)
    assert result.exit_code == 2 and "alone" in result.output
