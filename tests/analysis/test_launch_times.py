"""Kernel times from profiles, and how they rank the candidates of a tuning."""

import pytest

import explorer as fx
from explorer.analysis.search.launch_times import LaunchTimes, StepProfile, launches_of
from explorer.analysis.tune.candidates import Candidates
from explorer.graph import GraphBuilder
from explorer.graph.progress import silent
from explorer.graph.records import Profile, Timing
from tests.analysis.tuning import run_of


def two_chains():
    g = GraphBuilder("two chains")
    x = g.input("x", (64, 64))
    value = g.op("Sigmoid", g.op("Mul", g.op("Sqrt", x), x))
    return run_of(g.build(g.op("Exp", g.op("Neg", value)), cluster=False))


def profile(slowdown=1, between=0, **microseconds):
    timings = [
        Timing(f"Default/{kind}-op0", slowdown * 1e-6 * each, 1) for kind, each in microseconds.items()
    ]
    whole = Profile("profile.csv", tuple(timings))
    return StepProfile(whole, whole.seconds + 1e-6 * between * len(timings))


def times(run, first, second, slowdown=1, between=0):
    kernels = {f"GraphKernel_{k.label}": time for k, time in zip(run.kernels, (first, second), strict=True)}
    unfused = profile(between=between, Sqrt=10, Mul=10, Sigmoid=10, Neg=10, Exp=10)
    return LaunchTimes(run, profile(slowdown, Sigmoid=10, **kernels), unfused)


def test_a_launch_costs_its_time_at_one_speed_of_the_machine_and_the_gap_before_it():
    run = two_chains()
    known = times(run, 15, 200, slowdown=3, between=7)
    assert [1e6 * known.seconds(each) for each in launches_of(run)] == pytest.approx([22, 207, 17])


@pytest.mark.parametrize("slow", [0, 1])
def test_the_first_candidate_takes_apart_the_kernel_that_is_slower_than_its_ops(slow):
    run = two_chains()
    known = times(run, *[(5000, 12), (12, 5000)][slow])
    best = run_of(run.model, flags=Candidates(run, 60, silent).best(known)[1].flags)
    assert run.kernels[slow].label not in [kernel.label for kernel in best.kernels]
    assert sum(map(known.seconds, launches_of(best))) < 0.5 * sum(map(known.seconds, launches_of(run)))


def test_the_kernels_of_a_real_profile_are_found_by_their_kind():
    run = run_of(model := fx.example("profiled"))
    recorded = StepProfile(model.profile, model.profile.seconds)
    known, steps = LaunchTimes(run, recorded, recorded), model.profile.timings[0].calls
    assert sum(map(known.seconds, launches_of(run))) == pytest.approx(model.profile.seconds / steps, rel=0.1)
