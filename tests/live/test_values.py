"""Which differences between two runs count, and which are rounding or noise."""

import numpy as np
import pytest

from explorer.live.values import Place, Sample, compare

WEIGHT = np.linspace(1, 2, 8)


def sample(elements, dtype="float32"):
    elements = np.asarray(elements, dtype)
    return Sample(elements, dtype, int(np.count_nonzero(~np.isfinite(elements))))


def run(loss=1.0, update=1e-3, data=0.5, dtype="float32"):
    return {
        Place("parameter", "w", 0, 0): sample(WEIGHT),
        Place("input", "Net", 0, 0): sample([data]),
        Place("output", "Net", 0, 1): sample([loss], dtype),
        Place("parameter", "w", 0, 1): sample(WEIGHT + update),
    }


@pytest.mark.parametrize(("dtype", "agree"), [("float32", False), ("float16", True)])
def test_the_tolerance_follows_the_coarsest_dtype_that_the_model_computes_in(dtype, agree):
    assert compare(run(loss=1.01), run(), dtype).agree is agree


def test_a_wrong_update_counts_although_the_weight_hardly_differs():
    [difference] = compare(run(update=1.5e-3), run(), "float32").differences
    assert str(difference) == "the update of w in step 1 is off by 50%, where rounding explains 1%"


def test_an_update_in_the_last_place_of_a_weight_is_rounding():
    assert compare(run(update=2e-7), run(update=0), "float32").agree


def test_an_update_that_rounding_alone_changes_as_much_does_not_count():
    assert compare(run(update=1.5e-3), run(), "float32", repeat=run(update=0.8e-3)).agree


@pytest.mark.parametrize(("gradient", "agree"), [(1e-9, True), (1e-2, False)])
def test_a_gradient_that_is_zero_in_theory_is_judged_by_its_peers(gradient, agree):
    def adam(of_key):
        updates = {"value": 0.01, "key": 0.01 * bool(of_key), "moment1.value": 1.0, "moment1.key": of_key}
        return {
            Place("parameter", name, 0, step): sample(np.full(8, update * step))
            for name, update in updates.items()
            for step in (0, 1)
        }

    assert compare(adam(gradient), adam(0), "float32", repeat=adam(0)).agree is agree


def test_nan_counts_whatever_the_noise():
    [difference] = compare(run(update=np.nan), run(), "float32", repeat=run(update=1.0)).differences
    assert difference.to_json()["error"] is None
    assert "NaN" in str(difference)


def test_fusion_may_avoid_an_overflow_of_half_precision_only():
    assert compare(run(dtype="float16"), run(loss=np.inf, dtype="float16"), "float16").agree
    assert compare(run(), run(loss=np.inf), "float32").agree is False


@pytest.mark.parametrize(("repeat", "named"), [(run(data=0.7), "input 1"), (run(loss=1.2), "output 1")])
def test_a_job_that_does_not_repeat_itself_gets_no_verdict(repeat, named):
    comparison = compare(run(loss=9), run(), "float32", repeat)
    assert comparison.agree is None
    assert f"{named} of Net differs between two runs" in comparison.text


@pytest.mark.parametrize(("labels", "agree"), [([0, 1, 2, 0], True), ([0, 1, 0, 0], False)])
def test_rounding_may_tip_one_label(labels, agree):
    place = Place("output", "Net", 0, 1)
    found, expected = ({place: sample(each, "int32")} for each in (labels, [0, 1, 2, 3]))
    assert compare(found, expected, "float32").agree is agree
