"""Our prediction of the splitter's input, against what the real compiler made."""

import json
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

import explorer.examples
from explorer.fusion.cluster.explain import CircleCut, why_apart
from explorer.fusion.cluster.refusals import RecordedOutside
from explorer.fusion.decisions import Expanded
from explorer.fusion.pipeline import fuse
from explorer.fusion.prepare import prepare
from explorer.fusion.settings import Settings
from explorer.readers import load
from tests.fusion.front_graphs import structure, why_unfused, without_later_dumps
from tests.recordings import DATA, SPLIT_CASES

GALLERY = Path(explorer.examples.__file__).parent / "recorded"
RUNS = [
    *sorted((DATA / "front").glob("*/")),
    *(GALLERY / name for name in ("forces", "bert-layer", "bert-train")),
]


def settings_of(folder):
    flags = folder / "flags.txt"
    return Settings.of(flags=flags.read_text().strip() if flags.exists() else "")


@pytest.mark.parametrize("folder", RUNS, ids=lambda folder: folder.name)
def test_every_cluster_is_predicted_op_for_op(folder):
    model = load(folder)
    [ours] = prepare(without_later_dumps(model), settings_of(folder))
    assert not ours.exact
    assert Counter(map(structure, ours.graph.fused_nodes)) == Counter(
        map(structure, model.graphs[0].clustered.fused_nodes)
    )
    names = [op.name for op in (*ours.graph.fused_nodes, *ours.graph.leaves())]
    assert len(set(names)) == len(names)


def test_the_recording_of_recipes_covers_most_of_them():
    folder = DATA / "front" / "recipes"
    [ours] = prepare(without_later_dumps(load(folder)), settings_of(folder))
    assert len({each.op.type for each in ours.decisions if isinstance(each, Expanded)}) >= 40


@pytest.mark.parametrize("folder", RUNS, ids=lambda folder: folder.name)
def test_the_rules_explain_every_op_and_cut_of_a_real_graph(folder):
    graph, settings = load(folder).graphs[0].clustered, settings_of(folder)
    for number, node in enumerate(graph.ops):
        if node.body is None:
            assert not isinstance(why_unfused(node, graph, settings), RecordedOutside)
            continue
        for producer in (graph.ops[each] for each in graph.producers[number]):
            source = (
                graph.ops[graph.producer[producer.inputs[0]]] if producer.type == "TupleGetItem" else producer
            )
            if source.body is not None:
                assert isinstance(why_apart(graph, source, node, settings), CircleCut)


@pytest.mark.parametrize(
    ("example", "flags"),
    [
        ("mlp", "--enable_expand_ops=LayerNorm,Softmax"),
        ("conv-block", "--enable_expand_ops=ReduceMean,Sigmoid"),
        ("train-step", ""),
    ],
)
def test_whole_graph_examples(example, flags):
    folder = DATA / "whole-graph" / example
    [ours] = prepare(load(folder / "1-before-expand.ir"), Settings.of(flags=flags))
    real = load(folder / "2-after-cluster.ir").graphs[0].latest

    def contents(graph):
        return {node.name: Counter(op.type for op in node.body.ops) for node in graph.fused_nodes}

    switched_off = f"{flags} --opt_level=1 --disable_pass=split.shape_ops_splitter"
    [before_rewrites] = prepare(load(folder / "1-before-expand.ir"), Settings.of(flags=switched_off))
    assert contents(ours.graph).keys() == contents(real).keys()
    assert contents(before_rewrites.graph) == contents(real)


@pytest.mark.parametrize("answer", sorted((DATA / "predict").glob("*.json")), ids=lambda path: path.stem)
def test_kernels_from_the_graph_before_expansion(answer):
    run = fuse(load(answer.with_suffix(".ir.gz")), Settings.of())
    ours = [
        sorted(split.graph.ops[number].type for number in area.ops)
        for split in run.splits
        for area in split.areas
        if area.mode == "composite"
    ]
    assert sorted(ours) == sorted(json.loads(answer.read_text())["kernels"])


@pytest.mark.parametrize("case", SPLIT_CASES)
def test_a_dump_with_its_own_settings_stays_untouched(case):
    stated = json.loads((DATA / "split" / f"{case}.json").read_text())
    model = load(DATA / "split" / f"{case}.ir.gz")
    for known in (model, replace(model, flags=stated["flags"])):
        [prepared] = prepare(known, Settings.of(stated["target"], flags=stated["flags"]))
        assert prepared.exact
        assert prepared.graph is model.graphs[0].clustered


@pytest.mark.parametrize(
    ("flags", "exact"),
    [
        ("--composite_op_limit_size=3 --disable_fusion_pattern=reduce", True),
        ("--enable_cluster_ops=Add --fusion_ops_level=2 --opt_level=3", True),
        ("--enable_expand_ops=Softmax", False),
        ("--disable_cluster_ops=Reshape", False),
        ("--opt_level=1", False),
    ],
)
def test_only_flags_that_change_these_stages_lose_exactness(flags, exact):
    assert prepare(load(GALLERY / "bert-layer"), Settings.of(flags=flags))[0].exact == exact


def test_ops_admitted_to_the_splitters_input_give_the_clusters_of_a_fresh_run():
    model = load(GALLERY / "bert-layer")
    later_only = replace(model, graphs=(replace(model.graphs[0], unfused=None),))
    settings = Settings.of(flags="--enable_expand_ops=Softmax,ReduceMean")
    [amended], [fresh] = prepare(later_only, settings), prepare(model, settings)

    def contents(graph):
        return sorted(
            sorted(op.type for op in node.body.ops if op.type != "Reshape") for node in graph.fused_nodes
        )

    assert (amended.exact, amended.notes) == (False, ())
    assert contents(amended.graph) == contents(fresh.graph)


def test_flags_that_need_the_earlier_dump_get_a_note():
    model = load(DATA / "split" / "bert-layer.cpu.ir.gz")
    [prepared] = prepare(model, Settings.of(flags="--disable_cluster_ops=Mul"))
    assert prepared.graph is model.graphs[0].clustered
    assert len(prepared.notes) == 1
