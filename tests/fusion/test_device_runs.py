"""Whole runs of each device's own pipeline, predicted from the dump before expansion."""

import pytest

from explorer.readers import load
from tests.fusion.front_graphs import assert_predicted
from tests.recordings import RUNS, run_folder


@pytest.mark.parametrize("run", RUNS)
def test_a_run_is_exact_and_is_predicted_kernel_for_kernel(run):
    assert_predicted(load(run_folder(run)))
