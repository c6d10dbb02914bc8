"""A very large split keeps its steps packed, and nothing that reads them can tell."""

import pytest

from explorer.analysis.why import boundaries
from explorer.fusion.graph_kernel_splitter import split_cluster
from explorer.fusion.pipeline import fuse
from explorer.fusion.settings import Settings
from explorer.fusion.split import packed_steps
from explorer.fusion.split.cpp import engine
from explorer.readers import load
from tests.recordings import run_folder


def pack_all(monkeypatch):
    monkeypatch.setattr(engine, "PACKED_FROM", 0)
    monkeypatch.setattr(packed_steps, "_PAGE", 7)


@pytest.mark.parametrize("run", ["block16.ascend.2.5", "encoder.ascend.2.10", "mlp.cpu.2.10"])
def test_packed_steps_are_the_same_steps(run, monkeypatch):
    model = load(run_folder(run))
    settings, nodes = Settings.for_model(model, limit=5), model.graphs[0].latest.fused_nodes
    plain = [split_cluster(node, settings).steps for node in nodes]
    pack_all(monkeypatch)
    for node, steps in zip(nodes, plain, strict=True):
        packed = split_cluster(node, settings).steps
        assert isinstance(packed, packed_steps.PackedSteps)
        assert tuple(packed) == steps == tuple(packed[n] for n in range(len(packed)))
        assert (packed[-1], tuple(packed[3:20])) == (steps[-1], steps[3:20])
        with pytest.raises(IndexError):
            packed[len(steps)]


def test_boundaries_are_explained_alike(monkeypatch):
    def explained():
        model = load(run_folder("encoder.ascend.2.10"))
        return [row.to_json() for row in boundaries(fuse(model, Settings.for_model(model, limit=5)))]

    plain = explained()
    pack_all(monkeypatch)
    assert explained() == plain
    assert "size-limit" in {row["code"] for row in plain}
