import itertools
import json
from dataclasses import replace

import pytest

from explorer.analysis.sweep import Measurement, read_measurements, sweep
from explorer.analysis.sweep.whole_runs import measure_script
from explorer.fusion.settings import Settings
from explorer.graph import ExplorerError, InputError
from explorer.live.job import Job
from explorer.live.measure import at_limit, measure, verdict
from tests.analysis.planted import recorded
from tests.analysis.tuning import chain, run_of, stand_in_script
from tests.recordings import mindspore_python, split_case


@pytest.fixture
def real_writes(monkeypatch):
    """The stand-in script lists its runs in a file, which the sandbox would hide."""
    monkeypatch.setenv("FUSION_EXPLORER_SANDBOX", "none")


def test_each_limit_runs_with_an_empty_cache_and_the_scripts_own_flags(tmp_path, real_writes):
    measured = measure_script(stand_in_script(tmp_path), ["--epochs", "2"], limits=[20, 5, 20]).measurements
    assert [replace(each, total_seconds=None, flags=None, runs=None) for each in measured] == [
        Measurement(5, compile_seconds=5.5, step_seconds=1e-4 / 5, real_kernels=20),
        Measurement(20, compile_seconds=20.5, step_seconds=1e-4 / 20, real_kernels=5),
    ]
    assert all(each.total_seconds > 0 for each in measured)
    own = split_case("bert-train.cpu.disable")[1].flags.text
    assert (tmp_path / "flags.txt").read_text().splitlines() == [
        f"{own} --composite_op_limit_size={limit} --opt_level=2 --epochs 2" for limit in (5, 20)
    ]


@pytest.mark.parametrize(("limit", "timeout"), [(13, 60), (17, 3)])
def test_a_run_that_fails_or_overruns_gives_no_partial_times(tmp_path, limit, timeout):
    wanted = at_limit(Settings.of(), limit)
    [result] = measure(Job.of(stand_in_script(tmp_path)), [wanted], repeat=2, timeout=timeout)
    assert result.failure
    assert replace(result, failure=None) == replace(wanted, runs=1)


@pytest.mark.parametrize("limits", [[], [0], [2.5], "20", 20])
def test_bad_limits_are_refused_before_anything_runs(tmp_path, limits):
    with pytest.raises(ExplorerError):
        measure_script(stand_in_script(tmp_path), limits=limits)


def test_tried_flags_take_turns_with_the_scripts_own_and_with_fusion_off(tmp_path, real_writes):
    tried = "--composite_op_limit_size=50"
    swept = measure_script(stand_in_script(tmp_path), tries=[tried], repeat=2)
    assert (tmp_path / "flags.txt").read_text().splitlines() == ["", "--opt_level=0", tried] * 2
    assert [(each.setting, each.runs, each.step_spread, each.verdict) for each in swept.measurements] == [
        ("the script's own", 2, 0, None),
        ("fusion off", 2, 0, "no difference"),
        ("tried", 2, 0, "slower: step +300%"),
    ]
    assert swept.measured_limits == [swept.measurements[0]]
    assert read_measurements(json.dumps(swept.to_json())) == swept.measurements


@pytest.mark.parametrize(
    ("step", "spread", "expected"),
    [
        (8, 1, "too noisy to tell: step -20%, but runs of one setting differ by 2 s"),
        (7, 1, "faster: step -30%"),
        (28, 20, "too noisy to tell: step +180%, but runs of one setting differ by 20 s"),
        (7, None, "too few runs to compare"),
    ],
)
def test_a_difference_inside_the_spread_is_not_claimed(step, spread, expected):
    own = Measurement(200, step_seconds=10, step_spread=2)
    assert verdict(Measurement(200, step_seconds=step, step_spread=spread), own) == expected


@pytest.mark.parametrize(("limit", "changed"), [(5, False), (20, True)])
def test_a_limit_that_changes_the_values_is_named(monkeypatch, limit, changed):
    numbers = itertools.count()

    def time_job(job, folder, *, flags, **_):
        return recorded(folder, next(numbers), 3.0 if "limit_size=20" in flags else 1.0)

    monkeypatch.setattr("explorer.live.measure.time_job", time_job)
    [result] = measure(Job("train.py", ("python",)), [at_limit(Settings.of(), limit)])
    assert (
        "other values than with fusion off: output 1 of Net in step 1 is off by 200%" in result.text
    ) is changed


def test_finished_runs_are_kept_when_the_measuring_is_stopped(tmp_path):
    def interrupt(activity, fraction):
        if activity.startswith("Run 2 of 2"):
            raise KeyboardInterrupt

    [kept] = measure_script(stand_in_script(tmp_path), limits=[5, 20], progress=interrupt).measurements
    assert (kept.limit, kept.step_seconds, kept.was_stopped) == (5, 1e-4 / 5, True)


def test_a_first_run_without_a_step_ends_the_measuring(tmp_path, real_writes):
    script = tmp_path / "once.py"
    script.write_text(f"print(file=open({str(tmp_path / 'runs')!r}, 'a'))")
    with pytest.raises(ExplorerError, match="no step could be timed"):
        measure(Job.of(script), [at_limit(Settings.of(), limit) for limit in (5, 20)], repeat=3)
    assert (tmp_path / "runs").read_text() == "\n"


MEASURED = (
    Measurement(2, 1.5, 3.0, 0.001, 1),
    Measurement(4, 2.5, 4.0, None, 1),
    Measurement(5, failure="<b>stopped</b>"),
)


def test_measurements_join_the_rows_of_their_plateaus():
    table = sweep(run_of(chain(4))).with_measurements(MEASURED).table
    rows = table[["from", "measured_limit", "compile_seconds"]].fillna(0).to_numpy().tolist()
    assert rows == [[1, 0, 0], [2, 2, 1.5], [3, 0, 0], [4, 4, 2.5], [4, 5, 0]]


def test_a_measurement_beyond_the_sweep_keeps_a_row():
    table = sweep(run_of(chain(4)), max_limit=2).with_measurements(MEASURED).table
    assert table["measured_limit"].dropna().tolist() == [2, 4, 5]
    assert table["from"].dropna().tolist() == [1, 2]


def test_the_notebook_display_keeps_a_scripts_words_as_text():
    html = sweep(run_of(chain(4))).with_measurements(MEASURED)._repr_html_()
    assert "&lt;b&gt;stopped" in html
    assert "<b>" not in html


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_json_reads_back(encoding):
    printed = json.dumps(sweep(run_of(chain(4))).with_measurements(MEASURED).to_json())
    assert read_measurements(printed.encode(encoding)) == MEASURED


@pytest.mark.parametrize(
    "content",
    [
        b"\xff\xfe\xfd",
        "[" * 100_000,
        "{",
        "[]",
        '{"measurements": []}',
        '{"measurements": [3]}',
        '{"measurements": [{"limit": true}]}',
        '{"measurements": [{"limit": 5, "step_seconds": NaN}]}',
        '{"measurements": [{"limit": 5, "compile_seconds": "9"}]}',
    ],
    ids=lambda content: repr(content[:40]),
)
def test_anything_else_is_refused(content):
    with pytest.raises(InputError):
        read_measurements(content, "times.json")


@pytest.mark.mindspore
def test_the_real_compiler_builds_the_kernels_that_the_sweep_counts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = tmp_path / "net.py"
    script.write_text(
        "import numpy as np, mindspore as ms\n"
        "ms.set_context(mode=ms.GRAPH_MODE, device_target='CPU', graph_kernel_flags="
        "'--opt_level=2 --disable_cluster_ops=Abs')\n"
        "class Net(ms.nn.Cell):\n"
        "    def construct(self, x):\n"
        "        return ms.ops.tanh(ms.ops.abs(ms.ops.exp(x * x + x) * x - x) * x + x)\n"
        "net = Net()\n"
        "for _ in range(20): net(ms.Tensor(np.ones((8, 8), np.float32))).asnumpy()\n"
    )
    swept = measure_script(script, limits=[200], python=mindspore_python())
    measured = swept.measurements
    assert [each.real_kernels for each in measured] == [
        swept.at(limit).counts.distinct_kernels for limit in [200]
    ]
    assert swept.at(200).counts.kernels == 2  # one, had the script's own flags been lost
    assert all(0 < each.step_seconds < each.compile_seconds < each.total_seconds for each in measured)
