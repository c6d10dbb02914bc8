"""Equal clusters are split once, and a changed setting redoes only what it touches."""

import gc
import weakref
from dataclasses import replace

import pytest

from explorer.analysis.why import boundaries
from explorer.fusion.flags import LIMIT
from explorer.fusion.forms import Forms
from explorer.fusion.graph_kernel_splitter import at_many_limits, split_cluster, split_quickly
from explorer.fusion.pipeline import fuse
from explorer.fusion.prepare import prepare
from explorer.fusion.reuse import LATER_FLAGS, SPLITTER_FLAGS
from explorer.fusion.settings import Settings
from explorer.fusion.split.trace import SplitResult
from explorer.fusion.targets import TARGETS
from explorer.graph import CompiledGraph, GraphBuilder, Model
from explorer.readers import load
from tests.recordings import run_folder


def layer(name, shape=(4, 8), scale=2.0, axis=1, keeps_exp=False):
    g = GraphBuilder()
    exp = g.op("Exp", g.input(name, shape) * scale)
    total = g.op("ReduceSum", exp, axis=axis, keep_dims=True)
    graph = g.build(exp / total, *[exp] * keeps_exp).graphs[0].latest.ops[0].body
    return replace(graph, ops=tuple(replace(op, name=f"{name}/{op.name}") for op in graph.ops))


def test_bodies_are_equal_but_for_their_names():
    forms = Forms()
    assert forms.of(layer("a")) == forms.of(layer("b"))
    others = (layer("a", (4, 9)), layer("a", scale=3.0), layer("a", axis=0), layer("a", keeps_exp=True))
    assert len({forms.of(body) for body in (layer("a"), *others)}) == 5


def test_equal_clusters_share_a_result_and_each_tells_its_own_steps():
    model = Model.of_clusters("layers", [layer(name).as_node(name) for name in "ab"])
    first, _ = fuse(model, Settings.of("cpu")).splits
    _, second = fuse(model, Settings.of("cpu").with_limit(50)).splits
    assert second.areas is first.areas
    assert {step.size.limit for step in second.steps if step.size} == {50}


def test_one_record_explains_equal_clusters_each_by_its_own_ops():
    model = Model.of_clusters("layers", [layer(name).as_node(name) for name in "ab"])
    rows = boundaries(fuse(model, Settings.of("cpu").with_limit(1)))
    first, second = (
        [f"{row.step} {row.reason.text} {row.reason.blame}" for row in rows if row.cluster == name]
        for name in "ab"
    )
    assert first and all("a/" in text for text in first)
    assert second == [text.replace("a/", "b/") for text in first]


@pytest.mark.parametrize("run", ["encoder.gpu.2.10", "block16.ascend.2.5", "mlp.cpu.2.10"])
def test_what_is_reused_is_what_a_fresh_split_gives(run):
    model = load(run_folder(run))
    for limit in (200, 9, 14, 8, 3, 4, 0, 12):
        fusion = fuse(model, Settings.for_model(model, limit=limit))
        for split in fusion.real_run.replayed:
            fresh = split_cluster(split.graph.as_node(split.name), fusion.settings)
            assert (split.areas, split.trims, split.next_limit) == (
                fresh.areas,
                fresh.trims,
                fresh.next_limit,
            )
            assert len(split.steps) == len(fresh.steps)


def test_a_flag_of_the_splitter_does_not_form_the_clusters_anew():
    model = load(run_folder("mlp.gpu.2.10"))
    own = Settings.for_model(model).with_flag("disable_cluster_ops", ("Mul",))
    first = fuse(model, own).prepared
    assert fuse(model, own.with_limit(3).with_flag("enable_stitch_fusion", True)).prepared is first
    assert fuse(model, own.with_flag("disable_cluster_ops", ("Add",))).prepared is not first


@pytest.mark.parametrize("target", TARGETS)
def test_the_lists_of_who_reads_which_flag_are_true(target, monkeypatch):
    model = load(run_folder("mlp.gpu.2.10"))
    early = replace(model, graphs=(CompiledGraph(model.graphs[0].unfused),))
    settings, read, get = Settings.of(target, "2.10", "--opt_level=3"), set(), Settings.__getitem__
    prepare(early, settings)  # the list of passes is made once, and has the later ones too
    monkeypatch.setattr(Settings, "__getitem__", lambda self, flag: read.add(flag) or get(self, flag))
    [prepared] = prepare(early, settings)
    assert read.isdisjoint(LATER_FLAGS)
    read.clear()
    for node in prepared.graph.fused_nodes:
        split_cluster(node, settings)
    assert LIMIT in read and read <= {LIMIT, *SPLITTER_FLAGS}


def test_what_is_kept_does_not_keep_the_model_alive():
    model = load(run_folder("mlp.gpu.2.10"))
    fuse(model, Settings.for_model(model, flags="--disable_cluster_ops=Mul"))
    graph = weakref.ref(model.graphs[0].latest)
    del model
    gc.collect()
    assert graph() is None


@pytest.mark.parametrize("run", ["block16.ascend.2.5", "encoder.ascend.2.10", "mlp.cpu.2.10"])
def test_a_split_without_steps_ends_as_a_recorded_one_does(run):
    model = load(run_folder(run))
    settings = Settings.for_model(model)
    for node in model.graphs[0].latest.fused_nodes:
        at = at_many_limits(node, settings, ())
        for limit in (5, 1, 200, 2, 11):
            limited = settings.with_limit(limit)
            whole = SplitResult.of(split_cluster(node, limited))
            assert SplitResult.of(at(limit)) == SplitResult.of(split_quickly(node, limited)) == whole
