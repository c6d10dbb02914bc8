import math
import shlex

import pytest

from explorer.analysis.sweep import sweep
from explorer.graph import ExplorerError
from tests.analysis.tuning import chain, run_of


@pytest.fixture(scope="module")
def long_chain():
    """Cut into pieces of L ops it moves bytes in proportion to 60 / L, rounded up."""
    return sweep(run_of(chain(60), flags="--opt_level=2 --composite_op_limit_size=40 --dump_as_text"))


def test_the_knee_is_where_an_op_stops_paying_for_itself(long_chain):
    cost = {limit: (math.ceil(60 / limit) - 2) / (60 - 2) + limit / 200 for limit in range(1, 41)}
    advice = long_chain.recommend()
    assert (advice.limit, advice.is_current) == (min(cost, key=cost.get), False)
    assert advice.counts == long_chain.at(advice.limit).counts


def test_the_line_to_paste_keeps_the_other_flags(long_chain):
    flags = "--opt_level=2 --composite_op_limit_size=15 --dump_as_text"
    advice = long_chain.recommend()
    assert advice.flags == flags
    assert shlex.split(advice.line) == ["export", f"MS_DEV_GRAPH_KERNEL_FLAGS={flags}"]


@pytest.mark.parametrize(
    ("rule", "limit"),
    [
        ({"size_weight": 0}, 30),
        ({"size_weight": 0, "up_to": 80}, 60),
        ({"size_weight": 10}, 5),
        ({"max_kernel": 7}, 7),
        ({"up_to": 6}, 6),
    ],
)
def test_the_rule_is_adjustable(long_chain, rule, limit):
    assert long_chain.recommend(**rule).limit == limit


def test_taking_the_advice_does_not_lower_the_advice(long_chain):
    limit = long_chain.recommend().limit
    again = sweep(run_of(chain(60), limit=limit)).recommend()
    assert (again.limit, again.is_current) == (limit, True)


def test_it_goes_above_the_current_limit_only_when_asked():
    swept = sweep(run_of(chain(60), limit=3))
    assert (swept.recommend().limit, swept.recommend(up_to=6).limit) == (3, 6)


def test_a_limit_that_does_not_bind_stays_unless_a_kernel_is_large():
    small, large = sweep(run_of(chain(15))), sweep(run_of(chain(60)))
    assert (small.binds, small.recommend().limit, small.recommend(max_kernel=5).limit) == (False, 200, 5)
    assert (large.binds, large.recommend().limit) == (False, 15)


def test_with_unknown_sizes_it_counts_tensors():
    assert sweep(run_of(chain(60, shape=("n",)), "gpu-dynamic", limit=40)).recommend().limit == 15


@pytest.mark.parametrize(
    "rule",
    [{"size_weight": -1}, {"size_weight": math.nan}, {"size_weight": "1"}, {"max_kernel": 0}, {"up_to": 1.5}],
)
def test_a_bad_rule_is_refused(long_chain, rule):
    with pytest.raises(ExplorerError):
        long_chain.recommend(**rule)


def test_advice_that_adds_kernels_warns_of_the_step_time(long_chain):
    assert "measure" in long_chain.recommend().advice
    assert "measure" not in long_chain.recommend(size_weight=0).advice
