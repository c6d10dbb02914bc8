"""Whole runs of each device's own pipeline, predicted from the dump before expansion."""

from collections import Counter

import pytest

from explorer.fusion.pipeline import fuse
from explorer.fusion.settings import Settings
from explorer.readers import load
from tests.fusion.front_graphs import structure, without_later_dumps
from tests.recordings import RUNS, run_folder


def kernels_of(fusion):
    return Counter(structure(kernel.node) for kernel in fusion.kernels)


def assert_predicted(model):
    """The clusters op for op, and the kernels."""
    settings = Settings.for_model(model)
    real, ours = fuse(model, settings), fuse(without_later_dumps(model), settings)
    assert (real.fidelity, ours.fidelity) == ("exact", "predicted")
    for known, predicted in zip(real.prepared, ours.prepared, strict=True):
        clusters = (Counter(map(structure, each.graph.fused_nodes)) for each in (predicted, known))
        assert next(clusters) == next(clusters)
    assert kernels_of(ours) == kernels_of(real)


@pytest.mark.parametrize("run", RUNS)
def test_a_run_is_exact_and_is_predicted_kernel_for_kernel(run):
    assert_predicted(load(run_folder(run)))
