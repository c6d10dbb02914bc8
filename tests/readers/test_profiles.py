import csv
import io

import pytest

import explorer as fx
from explorer.analysis.times import times_of
from explorer.graph import InputError
from tests.readers.samples import ASCEND_PROFILE, PROFILED, of_run, text_of, write
from tests.recordings import run_folder, unpacked


@pytest.fixture(scope="module")
def folder():
    return unpacked(PROFILED)


@pytest.fixture(scope="module")
def table(folder):
    return next(folder.rglob("cpu_op_detail_info_0.csv"))


def rows_of(text):
    return list(csv.reader(io.StringIO(text)))


def saved(rows, delimiter=",", **options):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, **options).writerows(rows)
    return text.getvalue()


def test_all_of_a_real_profile_is_laid_over_its_run(folder, table):
    run, rows = fx.fuse(folder), list(csv.DictReader(table.read_text().splitlines()))
    seconds = {row["full_op_name"]: float(row["op_total_time(ms)"]) / 1000 for row in rows}
    fused = {name: time for name, time in seconds.items() if "GraphKernel_" in name}
    assert (run.profile["matched_share"], run.profile["unmatched"]) == (1, [])
    assert run.profile["fused_share"] == pytest.approx(sum(fused.values()) / sum(seconds.values()))
    assert dict(zip(run.kernels["kernel"], run.kernels["seconds"], strict=True)) == pytest.approx(fused)
    assert (run.model.target, run.notes) == ("cpu", ["In the profile, fused kernels take 31% of the time."])


def test_renumbered_ops_get_their_own_times(folder):
    """The weights of a Dense take ten times as long to update as its bias."""
    plain = times_of(fx.fuse(folder).fusion).plain_ops
    updates = [(len(op.inputs[0].shape), seconds) for op, seconds in plain.items() if "Adam" in op.type]
    assert len(updates) == 12 and all((rank == 2) == (seconds > 1e-4) for rank, seconds in updates)


def test_boundaries_are_ranked_by_time(folder):
    seconds = fx.fuse(folder).boundaries["seconds"].dropna()
    assert len(seconds) > 50 and seconds.is_monotonic_decreasing


def test_other_settings_keep_the_times_of_the_kernels_that_stay(folder):
    run = fx.fuse(folder)
    limited = run.rerun(limit=2)
    assert 0 < limited.kernels["seconds"].count() < len(run.kernels)
    assert limited.profile == run.profile | {"basis": "other settings"}


def test_times_of_other_settings_decide_nothing(folder):
    run = fx.fuse(folder)
    assert "time" in fx.advise(run.rerun(limit=199)).to_json()["shares"]
    limited = run.rerun(limit=2)
    assert "time" not in fx.advise(limited).to_json()["shares"]
    assert "seconds" not in limited.boundaries
    assert any("taken under the run's own settings" in note for note in limited.notes)


def test_the_splitters_input_is_enough_to_match_it(folder, table):
    assert fx.fuse(fx.load(next(folder.rglob("*shape_ops_splitter*")), table)).profile["matched_share"] == 1


def test_a_profile_alone_gives_the_share_and_the_kernels(folder, table):
    alone, whole = fx.fuse(table), fx.fuse(folder)
    assert (alone.fidelity, alone.profile["fused_share"]) == ("recorded", whole.profile["fused_share"])
    assert set(alone.kernels["kernel"]) == set(whole.kernels["kernel"])


@pytest.mark.parametrize(
    "header",
    [
        "Step Id,Name,Type,Start Time(us),Duration(us)",
        "Task ID,Op Name,OP Type,Task Start Time(us),Task Duration(us)",
    ],
)
def test_ascends_tables_are_summed_by_name_and_the_rest_is_listed(header, tmp_path):
    table = write(tmp_path / "table", header + "\n" + ASCEND_PROFILE.partition("\n")[2])
    run = fx.fuse(fx.load(run_folder("simple.ascend.2.10"), table))
    assert list(run.kernels["seconds"]) == pytest.approx([25e-6, 9.5e-6, 5.5e-6])
    assert (run.profile["fused_share"], run.profile["matched_share"]) == pytest.approx((0.8, 0.8))
    assert [each["name"] for each in run.profile["unmatched"]] == ["aclnnInplaceZero_ZerosLike"]
    assert "aclnnInplaceZero" in run.notes[-1]


def test_compiled_names_are_matched_too(tmp_path):
    name = fx.fuse(of_run("*shape_ops_splitter*")).kernels["name"][0]
    table = write(tmp_path / "table", f"Name,Type,Duration(us)\n{name}_kernel0,Fused,4\n")
    assert fx.fuse(fx.load(of_run("*shape_ops_splitter*"), table)).kernels["seconds"][0] == pytest.approx(
        4e-6
    )


SPREADSHEETS = {
    "semicolons and decimal commas": lambda rows: saved(
        [[c.replace(".", ",") for c in row] for row in rows], ";"
    ),
    "quoted decimal commas": lambda rows: saved([[c.replace(".", ",") for c in row] for row in rows]),
    "tabs in UTF-16": lambda rows: saved(rows, "\t").encode("utf-16"),
    "all quoted": lambda rows: saved(rows, quoting=csv.QUOTE_ALL),
    "a title, empty rows and a total": lambda rows: saved(
        [["My run"], [], *rows, [""] * 10, ["Total", *[""] * 4, "18.5"]]
    ),
    "a pivot table's sums": lambda rows: saved(
        [
            *rows,
            *(["", "", "", name, "", "18.5", *[""] * 4] for name in ("Grand Total", "Host Total", "总计")),
        ]
    ),
    "columns moved and added": lambda rows: saved([["", *row[::-1], "x"] for row in rows]),
    "headers retyped": lambda rows: saved(
        [[c.replace("_", " ").title().replace("(", "（") for c in rows[0]], *rows[1:]]
    ),
    "two tables joined": lambda rows: saved([*rows[:9], rows[0], *rows[9:]]),
    "sorted": lambda rows: saved([rows[0], *sorted(rows[1:])]),
    "scientific": lambda rows: saved([rows[0], *([*r[:5], f"{float(r[5]):.6E}", *r[6:]] for r in rows[1:])]),
}


@pytest.mark.parametrize("form", SPREADSHEETS)
def test_a_spreadsheet_changes_nothing(form, table, tmp_path):
    changed = write(tmp_path / "table.csv", SPREADSHEETS[form](rows_of(text_of(table))))
    assert fx.load(changed).profile.timings == fx.load(table).profile.timings


@pytest.mark.parametrize(
    ("times", "total"),
    [(["1,234.5", "2"], 1236.5), (["1.234,5", "2"], 1236.5), (["1,234", "0,5"], 1.734), (["1.234"], 1.234)],
)
def test_the_whole_column_decides_the_decimal_mark(times, total, tmp_path):
    rows = [["Name", "Type", "Duration(us)"], *(["a", "Add", time] for time in times)]
    assert fx.load(write(tmp_path / "table", saved(rows, ";"))).profile.seconds == pytest.approx(total * 1e-6)


@pytest.mark.parametrize(
    ("times", "line"),
    [(["7", "1,234"], 3), (["7", "1.555"], 3), (["1.5", "1,5"], 3), (["####"], 2), (["-1"], 2), (["nan"], 2)],
)
def test_a_time_that_is_unclear_is_refused_at_its_line(times, line, tmp_path):
    rows = [["Name", "Type", "Duration(us)"], *(["a", "Add", time] for time in times)]
    with pytest.raises(InputError) as refusal:
        fx.load(write(tmp_path / "table", saved(rows, ";")))
    assert refusal.value.line == line


def test_the_totals_by_type_point_to_the_right_table(folder):
    with pytest.raises(InputError, match="op_detail_info"):
        fx.load(next(folder.rglob("cpu_op_type_info_0.csv")))
