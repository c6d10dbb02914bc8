import math
import shlex

import pytest

from explorer.analysis.sweep import Measurement, sweep
from explorer.graph import ExplorerError
from tests.analysis.tuning import chain, doubling, roots, run_of


@pytest.fixture(scope="module")
def long_chain():
    """Cut into pieces of L ops it moves bytes in proportion to 60 / L, rounded up."""
    return sweep(run_of(roots(60), flags="--opt_level=2 --composite_op_limit_size=40 --cpu_type=x"))


def test_the_line_to_paste_keeps_the_other_flags(long_chain):
    flags = "--opt_level=2 --composite_op_limit_size=15 --cpu_type=x"
    advice = long_chain.recommend(max_kernel=15)
    assert advice.flags == flags
    assert shlex.split(advice.line) == ["export", f"MS_DEV_GRAPH_KERNEL_FLAGS={flags}"]


@pytest.mark.parametrize(
    ("rule", "limit"),
    [
        ({"max_kernel": 7}, 7),
        ({"up_to": 6}, 6),
    ],
)
def test_the_rule_is_adjustable(long_chain, rule, limit):
    assert long_chain.recommend(**rule).limit == limit


def test_taking_the_advice_does_not_lower_the_advice(long_chain):
    limit = long_chain.recommend(max_kernel=15).limit
    again = sweep(run_of(roots(60), limit=limit)).recommend(max_kernel=15)
    assert (again.limit, again.is_current) == (limit, True)


def test_it_goes_above_the_current_limit_only_when_asked():
    swept = sweep(run_of(roots(60), limit=3))
    assert (swept.recommend().limit, swept.recommend(up_to=6).limit) == (3, 6)


def test_a_limit_that_does_not_bind_stays_unless_a_kernel_is_too_large():
    swept = sweep(run_of(roots(15)))
    assert (swept.binds, swept.recommend().limit, swept.recommend(max_kernel=5).limit) == (False, 200, 5)


def test_with_unknown_sizes_it_counts_tensors():
    assert (
        sweep(run_of(chain(60, shape=("n",)), "gpu-dynamic", limit=40)).recommend(max_kernel=15).limit == 15
    )


@pytest.mark.parametrize(
    "rule",
    [
        {"budget": math.nan},
        {"budget": "1"},
        {"max_kernel": 0},
        {"up_to": 1.5},
        {"budget": 0.5},
    ],
)
def test_a_bad_rule_is_refused(long_chain, rule):
    with pytest.raises(ExplorerError):
        long_chain.recommend(**rule)


def test_size_alone_never_lowers_the_limit(long_chain):
    advice, unbound = long_chain.recommend(), sweep(run_of(roots(150)))
    assert (advice.limit, advice.is_current) == (40, True)
    assert "sweep --measure" in advice.advice
    assert unbound.recommend().is_current
    assert "not the lever" in unbound.findings[0]


def test_an_expression_that_explodes_when_inlined_lowers_it_even_where_it_does_not_bind():
    swept = sweep(run_of(doubling(22)))
    advice = swept.recommend()
    assert (swept.binds, advice.limit) == (False, 8)  # up to 10 ops are safe, so three kernels
    assert "Mul×22" in advice.advice
    assert "lever" not in swept.findings[0]


@pytest.mark.parametrize(("op", "deepest"), [("Exp", 3), ("Tanh", 2)])
def test_nested_polynomials_explode_too(op, deepest):
    assert sweep(run_of(chain(12, op=op))).recommend().limit == deepest


def test_the_sign_is_not_used_on_a_back_end_that_it_was_not_tested_on():
    advice = sweep(run_of(doubling(22), "ascend-dvm")).recommend()
    assert advice.is_current
    assert "no sign" in advice.rule_text


RUNS = [
    Measurement(10, compile_seconds=5, step_seconds=4e-3),
    Measurement(20, compile_seconds=10, step_seconds=3e-3),
    Measurement(30, compile_seconds=11, step_seconds=2e-3),
    Measurement(40, failure="it was stopped"),
]


@pytest.mark.parametrize(("rule", "limit"), [({}, 20), ({"budget": 3}, 30), ({"max_kernel": 15}, 10)])
def test_whole_runs_give_the_fastest_step_within_the_budget(long_chain, rule, limit):
    advice = long_chain.with_measurements(RUNS).recommend(**rule)
    assert (advice.limit, advice.timing.basis) == (limit, "whole run")
    assert "At 40: it was stopped" in advice.advice
