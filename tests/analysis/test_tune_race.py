"""The race and its statistics, on a simulated clock."""

import itertools
import json
import random

import pytest

from explorer.analysis.tune import open_tuning
from explorer.analysis.tune.speedup import speedup_between
from explorer.drawing.trials_chart import trials_chart
from explorer.graph import ExplorerError, InputError
from explorer.readers.stored.tunings import OWN_SETTING, Candidate, Setting, Speedup
from tests.analysis.simulated import (
    OFF,
    OWN,
    PASSIVE,
    A,
    B,
    C,
    SideBySideClock,
    SimulatedClock,
    new_record,
    raced,
    scatter,
    slow_spells,
)


def test_the_interval_of_four_runs_each_spans_all_their_ratios():
    assert speedup_between(([4, 5, 6, 8], [1, 2, 2, 4])) == Speedup(2.75, 1, 8)


@pytest.mark.parametrize("turns", [4, 7, 10])
def test_the_interval_holds_the_true_speedup_in_95_of_100_cases(turns):
    noise = scatter(turns, 0.3)
    found = (
        speedup_between(([1.5 * noise() for _ in range(turns)], [noise() for _ in range(turns)]))
        for _ in range(1000)
    )
    assert 950 <= sum(each.low <= 1.5 <= each.high for each in found) < 995


def drifting(seed):
    steps, noise = itertools.count(), scatter(seed, 0.01)
    return lambda: (1 + 0.03 * next(steps)) * noise()


def heavy_tail(seed):
    generator = random.Random(seed)
    return lambda: generator.paretovariate(2)


@pytest.mark.parametrize("noise", [lambda seed: scatter(seed, 0.2), slow_spells, drifting, heavy_tail])
def test_where_nothing_helps_a_speedup_is_claimed_in_under_5_of_100_tunings(noise):
    assert sum(bool(raced(SimulatedClock(noise=noise(seed))).flags) for seed in range(400)) < 20


def test_a_gain_beyond_the_noise_is_nearly_always_found():
    found = [raced(SimulatedClock({B: 0.8}, noise=scatter(seed, 0.05))).flags for seed in range(100)]
    assert found.count(B) >= 95


def test_runs_of_different_groups_are_never_compared():
    slow, fast = ([22, 22, 22, 22], [20, 20, 20, 20]), ([11, 11, 11, 11], [10, 10, 10, 10])
    assert speedup_between(slow, fast) == Speedup(1.1, 1.1, 1.1)


def test_the_interval_of_two_groups_holds_the_true_speedup_in_95_of_100_cases():
    noise = scatter(0, 0.1)

    def group(level):
        return [1.5 * level * noise() for _ in range(4)], [level * noise() for _ in range(4)]

    found = (speedup_between(group(1), group(3)) for _ in range(1000))
    assert 950 <= sum(each.low <= 1.5 <= each.high for each in found) < 995


def on_a_restless_machine(seed, steps=()):
    return SideBySideClock(steps, noise=scatter(seed, 0.4), own_noise=scatter(seed + 1000, 0.03))


def test_side_by_side_a_gain_far_below_the_machines_swings_is_found():
    found = [raced(on_a_restless_machine(seed, {B: 0.88})).flags for seed in range(50)]
    assert found.count(B) >= 48


def test_side_by_side_a_speedup_is_claimed_in_under_5_of_100_tunings_where_nothing_helps():
    assert sum(bool(raced(on_a_restless_machine(seed)).flags) for seed in range(200)) < 10


def test_a_long_label_in_the_chart_keeps_its_thread_setting():
    record = new_record()
    record.candidates[1] = Candidate(A, "expand " + "Softmax, " * 20, 99, 1000)
    assert f"Softmax, …, with {PASSIVE}<" in trials_chart(raced(SimulatedClock({}, {PASSIVE: 0.5}), record))


def test_the_table_is_not_distorted_by_the_machines_speed_in_each_group():
    tuning = raced(SideBySideClock({A: 0.5, B: 0.7}, noise=scatter(0, 0.5)))
    steps = {each.setting: each.step_seconds for each in tuning.trials}
    assert [steps[Setting(flags)] / steps[OWN_SETTING] for flags in (A, B)] == pytest.approx([0.5, 0.7])
    assert (tuning.flags, tuning.extra_compile_seconds, tuning.record.winner.turns) == (A, 3, 4)


@pytest.mark.parametrize("groups", range(6))
def test_a_job_that_stops_bearing_pauses_is_finished_in_whole_runs(groups):
    tuning = raced(SideBySideClock({A: 0.5}, most_groups=groups))
    assert (tuning.flags, tuning.speedup) == (A, Speedup(2, 2, 2))


def test_a_finished_race_side_by_side_is_not_run_again():
    record = raced(SideBySideClock({A: 0.5})).record
    assert (raced(clock := SideBySideClock({A: 0.5}), record).flags, clock.made) == (A, [])


def test_the_threads_are_tried_first_and_the_flags_on_top_of_them():
    clock = SimulatedClock({A: 0.5}, {PASSIVE: 0.2})
    tuning = raced(clock)
    assert (tuning.flags, tuning.environment) == (A, {"OMP_WAIT_POLICY": "passive"})
    assert tuning.speedup == Speedup(10, 10, 10)
    assert (tuning.extra_compile_seconds, tuning.steps_to_pay) == (3, 4)
    assert tuning.message.help[0].paste == f"export MS_DEV_GRAPH_KERNEL_FLAGS='{A}'\nexport {PASSIVE}"
    assert {setting for setting, stage in clock.made if stage != "first run"} == {
        Setting(A, PASSIVE),
        OWN_SETTING,
    }


def test_a_thread_setting_alone_keeps_the_flags_and_the_compile_time():
    tuning = raced(SimulatedClock({A: 0.995}, {PASSIVE: 0.5}))
    assert (tuning.flags, tuning.extra_compile_seconds, tuning.steps_to_pay) == (OWN, 0, 0)


def test_threads_are_left_alone_on_other_devices():
    clock = SimulatedClock({}, {PASSIVE: 0.2})
    assert raced(clock, new_record("Ascend")).flags is None
    assert not any(setting.threads for setting, _ in clock.made)


def test_fusion_off_is_a_valid_answer():
    tuning = raced(SimulatedClock({OFF: 0.5}))
    assert (tuning.flags, tuning.environment) == (OFF, {})
    assert tuning.message.headline.startswith("Switching fusion off")


def test_a_lucky_first_run_does_not_count_towards_the_speedup():
    noise = itertools.chain([1, 1, 1, 1, 0.1], itertools.repeat(1))
    tuning = raced(SimulatedClock(noise=lambda: next(noise)))
    assert (tuning.flags, tuning.speedup, tuning.message.code) == (None, None, "nothing-faster")
    assert tuning.record.reach in tuning.message.notes


def test_finding_nothing_on_a_noisy_machine_comes_with_a_warning():
    noise = itertools.cycle([1, 2, 1, 1, 2])
    assert "2.0 times as fast unnoticed" in raced(SimulatedClock(noise=lambda: next(noise))).message.text
    assert "unnoticed" not in raced(SimulatedClock()).message.text


def test_settings_that_fail_or_change_the_values_are_reported_and_never_win():
    tuning = raced(SimulatedClock({A: 0.1, B: 0.1, C: 0.7}, fails=[A], agree={B: False}))
    assert tuning.flags == C
    trials = {each["flags"]: each for each in tuning.to_json()["trials"]}
    assert (trials[A]["step_seconds"], bool(trials[A]["failure"]), trials[B]["values_agree"]) == (
        None,
        True,
        False,
    )
    assert [each.code for each in tuning.messages] == ["trial-failed", "trial-differs", "tuned"]


def test_if_the_scripts_own_values_are_wrong_the_fastest_right_setting_is_named():
    tuning = raced(SimulatedClock({OFF: 3, A: 2.5, B: 2}, agree={OWN: False, C: False}))
    assert tuning.flags is None
    assert tuning.messages[0].help[0].paste == f"export MS_DEV_GRAPH_KERNEL_FLAGS='{B}'"


def test_the_next_best_is_confirmed_if_the_best_fails_late():
    assert raced(SimulatedClock({A: 0.1, C: 0.7}, fails=[(A, "confirmation")])).flags == C


def test_no_new_kernels_are_offered_if_the_values_cannot_be_compared():
    clock = SimulatedClock({A: 0.1}, {PASSIVE: 0.5}, agree=dict.fromkeys((OWN, A, B, C)))
    tuning = raced(clock)
    assert (tuning.flags, tuning.messages[0].code) == (OWN, "values-not-compared")


def test_a_job_that_fails_under_its_own_setting_is_an_error():
    with pytest.raises(ExplorerError, match="crashed while"):
        raced(SimulatedClock(fails=[OWN]))


def test_flags_that_each_gain_are_also_tried_together():
    asked, both = [], Candidate(f"--enable_expand_ops=Softmax,LayerNorm {OWN}", "expand both", 90, 900)
    clock = SimulatedClock({A: 0.8, B: 0.9, both.flags: 0.6})
    assert raced(clock, combine=lambda flags: asked.extend(flags) or both).flags == both.flags
    assert asked == [B, A]


def test_a_short_budget_drops_candidates_to_leave_time_for_the_confirmation():
    tuning = raced(SimulatedClock({C: 0.1}, {PASSIVE: 0.5}, budget=130))
    assert (tuning.flags, tuning.record.ending) == (OWN, "finished")


def test_an_unfinished_tuning_claims_nothing_and_goes_on_without_repeating_a_run():
    record, made = new_record(), []
    first = raced(clock := SimulatedClock({A: 0.5}, budget=50), record)
    assert (first.flags, first.message.code, first.best_so_far.flags) == (None, "not-confirmed", A)
    for _ in range(5):
        made += clock.made
        last = raced(clock := SimulatedClock({A: 0.5}, budget=50), record)
    assert (last.flags, clock.made) == (A, [])
    first_runs = [setting for setting, stage in made if stage == "first run"]
    assert len(first_runs) == len(set(first_runs))


def test_a_confirmation_that_was_cut_short_is_finished_before_anything_else_is_tried():
    record = raced(SimulatedClock({C: 0.1}, {PASSIVE: 0.5}, budget=110)).record
    assert (record.ending, record.runs[-1].stage) == ("out of time", "confirmation")
    assert raced(clock := SimulatedClock({C: 0.1}, {PASSIVE: 0.5}), record).flags == OWN
    assert {stage for _, stage in clock.made} == {"confirmation"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_json_opens_as_the_same_result(tmp_path, encoding):
    tuning = raced(SimulatedClock({A: 0.5}, fails=[B], noise=scatter(0, 0.05)))
    (file := tmp_path / "tuning.json").write_text(json.dumps(tuning.to_json()), encoding)
    assert open_tuning(file).record == tuning.record


@pytest.mark.parametrize(
    "damage",
    [
        lambda record: record["runs"][2]["setting"].update(threads="LD_PRELOAD=library.so"),
        lambda record: record.update(runs=[]),
        lambda record: record.update(candidates=[]),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, damage):
    content = raced(SimulatedClock({A: 0.5})).to_json()
    damage(content["record"])
    (file := tmp_path / "tuning.json").write_text(json.dumps(content))
    with pytest.raises(InputError, match="not what `fusion-explorer tune --json` prints"):
        open_tuning(file)
