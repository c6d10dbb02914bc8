import json
import re
from dataclasses import replace

import pytest
from click.testing import CliRunner

import explorer as fx
from explorer.analysis.search.estimate import Subject
from explorer.analysis.sweep.measuring import with_saved_timings
from explorer.cli import main
from explorer.live.kernel_cache import Built
from explorer.live.overheads import Overheads
from explorer.widgets.views.context import Opened
from explorer.widgets.views.viewer import Viewer
from tests.analysis.tuning import chain, doubling, fake_compiler, roots, run_of, scalings
from tests.recordings import mindspore_python


def slow_above(most):
    return lambda types: Built(0.3 + 0.03 * len(types) if len(types) <= most else 1000, 1e-6 * len(types))


def test_a_large_kernel_that_compiles_quickly_is_kept(monkeypatch, tmp_path):
    compiled = fake_compiler(monkeypatch, tmp_path, slow_above(60))
    swept = fx.sweep(roots(60), measure=True)
    advice = swept.recommend()
    assert (advice.limit, advice.is_current) == (200, True)
    call, run, launch = 100e-6, 60e-6, 100e-6 * 2 / 3  # of two tensors, where the measured one has three
    assert (advice.timing.compile_seconds, advice.timing.step_seconds) == pytest.approx(
        (4.1, call + run + launch)
    )
    assert len(compiled) == 2  # of 60 plateaus: the quickest to compile, and the fastest
    assert swept.table["step_seconds"].notna().all()


def test_the_current_limit_does_not_lose_on_a_guess(monkeypatch, tmp_path):
    def guessed_slower_if_longer(kernel, usual=Subject.of):
        return replace(usual(kernel), run_guess=len(kernel.body.ops) ** 4)

    fake_compiler(monkeypatch, tmp_path, slow_above(60))
    monkeypatch.setattr(Subject, "of", guessed_slower_if_longer)
    advice = fx.sweep(roots(60), measure=True).recommend()
    assert (advice.limit, advice.timing.basis) == (200, "built")


def test_an_unbuilt_kernel_is_guessed_slower_for_its_logarithms():
    roots_guess, logs_guess = (
        Subject.of(run_of(chain(6, op=op)).kernels[0]).run_guess for op in ("Sqrt", "Log")
    )
    assert logs_guess > 3 * roots_guess


def test_a_launch_costs_by_its_tensors_and_on_large_ones_by_its_threads():
    overheads = Overheads(2, 0, 0, small_launch_seconds=6e-6, large_launch_seconds=26e-6)
    costs = [overheads.launch_seconds(elements, tensors) for elements in (64, 2**20) for tensors in (3, 30)]
    assert costs == pytest.approx([6e-6, 60e-6, 26e-6, 80e-6])


def test_a_low_limit_is_raised_as_far_as_the_budget_allows(monkeypatch, tmp_path):
    fake_compiler(monkeypatch, tmp_path, slow_above(60))
    assert fx.sweep(roots(60), limit=4, measure=True).recommend().limit == 60
    assert fx.sweep(roots(60), limit=4, measure=True, budget=1.5).recommend().limit == 30


def test_a_compile_that_overruns_is_stopped_and_named(monkeypatch, tmp_path):
    fake_compiler(monkeypatch, tmp_path, slow_above(25))
    advice = fx.sweep(roots(60), measure=True).recommend()
    assert (advice.timing.basis, advice.timing.failure) == ("built", None)
    assert 15 <= advice.limit <= 25
    assert re.search(
        r"At 200: still compiling after 2\.\d+ s\. There the cause is Fused_chain \(Sqrt×60; from",
        advice.advice,
    )


@pytest.mark.parametrize("seconds", [30, 1000])
@pytest.mark.parametrize("model", [roots, scalings], ids=["found later", "found at once"])
def test_kernels_that_are_slow_without_a_sign_give_way_to_smaller_ones(model, seconds, monkeypatch, tmp_path):
    fake_compiler(monkeypatch, tmp_path, lambda types: Built(0.4 if len(types) <= 8 else seconds, 1e-6))
    advice = fx.sweep(model(60), measure=True).recommend()
    assert (advice.timing.basis, advice.timing.failure) == ("built", None)
    assert 7 <= advice.limit <= 8


def test_kernels_that_cannot_win_are_not_built(monkeypatch, tmp_path):
    compiled = fake_compiler(monkeypatch, tmp_path, lambda types: Built(0.3 + 2 ** len(types) / 1000, 1e-6))
    assert fx.sweep(doubling(40), measure=True).recommend().limit == 10
    assert max(map(len, compiled)) == 10


def test_if_nothing_builds_it_says_so(monkeypatch, tmp_path):
    fake_compiler(monkeypatch, tmp_path, lambda types: Built(failure="no Sqrt"))
    advice = fx.sweep(roots(4), measure=True).recommend()
    assert advice.is_current
    assert "no Sqrt" in advice.advice
    assert "fusion-explorer build" in advice.rule_text


def test_other_targets_are_refused_with_the_way_out():
    with pytest.raises(fx.ExplorerError, match="measure --limits"):
        fx.sweep(roots(4), target="gpu", measure=True)


def test_times_are_saved_for_that_model_and_those_flags_alone(monkeypatch, tmp_path):
    fake_compiler(monkeypatch, tmp_path, slow_above(60))
    timings = fx.sweep(roots(6), measure=True).timings
    assert with_saved_timings(fx.sweep(roots(6), limit=50)).timings == timings
    assert with_saved_timings(fx.sweep(roots(7))).timings == ()
    next(tmp_path.rglob("sweep-*.json")).write_text('[{"limit": "x"}]')
    assert with_saved_timings(fx.sweep(roots(6))).timings == ()


@pytest.mark.parametrize("python", [None, "python"])
def test_the_page_starts_the_compiler_only_by_a_click_and_with_an_interpreter(python, monkeypatch, tmp_path):
    compiled = fake_compiler(monkeypatch, tmp_path, slow_above(60))
    fusion = run_of(roots(6))
    viewer = Viewer(fusion, Opened(fusion.model, fusion.settings, python=python))

    def blocks(options):
        return viewer.answer("panel", {"name": "tune", "options": options})["blocks"]

    shown = blocks({"compile": "measure guessed"})
    buttons = [block["link"]["options"] for block in shown if block.get("action") == "Measure"]
    assert (compiled, len(buttons)) == ([], bool(python))
    assert any("sweep --measure" in block.get("text", "") for block in shown) != bool(python)
    for options in buttons:
        assert "step" in blocks(options)[-1]["columns"]
        assert compiled


@pytest.mark.mindspore
def test_the_real_compiler_times_a_sweep(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    arguments = ["sweep", "example:size-limit", "--json", "--measure", "--python", mindspore_python()]
    printed = json.loads(CliRunner().invoke(main, arguments, catch_exceptions=False).stdout)
    advice = printed["recommendation"]
    [chosen] = [
        each
        for each in printed["plateaus"]
        if each["compile_seconds"] == advice["compile_seconds"] and each["kernels"] == advice["kernels"]
    ][:1]
    assert chosen["basis"] == "built"
    assert all(
        0 < each["step_seconds"] < each["compile_seconds"]
        for each in printed["plateaus"]
        if not each["failure"]
    )
