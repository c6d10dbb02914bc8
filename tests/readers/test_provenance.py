"""Recovered source lines, against those that our own stages carry through the same rewrites."""

from collections import Counter
from dataclasses import replace

import pytest

from explorer.fusion.prepare import prepare
from explorer.fusion.settings import Settings
from explorer.readers import load
from explorer.readers.runs.provenance import recover_sources
from tests.fusion.front_graphs import predicted, start, structure, without_later_dumps
from tests.fusion.test_front_recordings import RUNS, settings_of
from tests.recordings import run_folder


def stripped(graph, keep=()):
    def bare(node):
        ops = tuple(
            op if op.type in keep else replace(op, stack=(), stack_is_approximate=False)
            for op in node.body.ops
        )
        return replace(node, body=replace(node.body, ops=ops))

    return replace(graph, ops=tuple(op if op.body is None else bare(op) for op in graph.ops))


def tally(folder, settings=None):
    """How the real splitter's input fares when all lines in its clusters are erased and recovered."""
    model = load(folder)
    real = recover_sources(stripped(model.graphs[0].clustered), model.graphs[0].unfused)
    [truth] = prepare(without_later_dumps(model), settings or settings_of(folder))
    twins = {}
    for node in truth.graph.fused_nodes:
        twins.setdefault(structure(node), []).append(node)
    counts = Counter()
    for node in real.fused_nodes:
        for number, op in enumerate(node.body.ops):
            lines = {twin.body.ops[number].source for twin in twins[structure(node)]}
            if op.source and op.source in lines:
                counts["right"] += 1
            elif op.stack_is_approximate or not op.stack:
                counts["never had one" if None in lines else "missed"] += 1
            else:
                counts["wrong"] += 1
    return counts


@pytest.mark.parametrize("folder", RUNS, ids=lambda folder: folder.name)
def test_recorded_runs(folder):
    counts = tally(folder)
    assert counts["wrong"] <= 0.01 * counts["right"]
    assert counts["missed"] <= 0.2 * counts["right"]


@pytest.mark.parametrize("name", ["acts.ascend.2.10", "block16.ascend.2.10", "block16.ascend.2.7.1"])
def test_lines_survive_the_recipes_of_dvm(name):
    counts = tally(run_folder(name), Settings.for_model(load(run_folder(name))))
    assert counts["wrong"] + counts["missed"] <= 0.1 * counts["right"]


def test_lines_survive_expansion_and_simplification():
    g, x = start()
    shifted = x - 2
    gated = g.op("GeLU", shifted)
    result = -gated * 3
    truth = predicted(result).graph
    recovered = recover_sources(stripped(truth), g.build(result, cluster=False).graphs[0].unfused)
    assert [(op.stack, op.stack_is_approximate, op.outputs) for op in recovered.leaves()] == [
        (op.stack, False, op.outputs) for op in truth.leaves()
    ]


def test_without_the_earlier_graph_the_nearest_line_is_borrowed():
    g, x = start()
    first = g.op("Exp", x)
    last = g.op("Log", g.op("Abs", g.op("Tanh", first)))
    exp, tanh, absolute, log = recover_sources(
        stripped(predicted(last).graph, keep=("Exp", "Log")), None
    ).leaves()
    assert exp.stack != log.stack
    assert (tanh.stack, absolute.stack) == (exp.stack, log.stack)
    assert [op.stack_is_approximate for op in (exp, tanh, absolute, log)] == [False, True, True, False]
