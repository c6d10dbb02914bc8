"""The one-sweep cluster pass, against the plain collect-and-prune form that MindSpore runs."""

import random

import pytest

from explorer.fusion.cluster.grouping import Cut, form_groups
from explorer.fusion.editing import needed_ops
from explorer.graph import Graph, Op, Tensor


def graph_of(producers):
    tensors = [Tensor(f"t{number}", ()) for number in range(len(producers))]
    ops = [
        Op(f"op{n}", "Op", tuple(tensors[p] for p in reads), (tensors[n],))
        for n, reads in enumerate(producers)
    ]
    read = {p for reads in producers for p in reads}
    outputs = tuple(tensor for number, tensor in enumerate(tensors) if number not in read)
    return Graph("random", (), needed_ops(ops, outputs), outputs)


def collect_and_prune(graph, eligible):
    groups = {number: [number] for number in range(len(graph.ops))}
    home = list(groups)

    def inputs(group):
        return sorted({home[p] for member in groups[group] for p in graph.producers[member]} - {group})

    def walk(starts, follows):
        found, pending = {}, list(starts)
        while pending:
            if (node := pending.pop()) not in found:
                found[node] = None
                pending += inputs(node) if follows(node) else ()
        return list(found)

    for seed in reversed(home.copy()):
        if len(groups[home[seed]]) > 1 or not eligible[seed]:
            continue
        order = [n for n in walk([seed], lambda n: eligible[n] and len(groups[n]) == 1) if eligible[n]]
        left = set(order)
        for candidate in reversed(order):
            if candidate in left:
                behind = walk(set(inputs(candidate)) - left, lambda n, left=left: n not in left)
                left -= set(walk(left.intersection(behind), left.__contains__))
        members = sorted(member for group in left for member in groups.pop(group))
        groups[members[0]] = members
        for member in members:
            home[member] = members[0]
    return sorted(groups.values())


@pytest.mark.parametrize("seed", range(12))
def test_random_graphs(seed):
    rng = random.Random(seed)
    for _ in range(25):
        reach, share = rng.choice([2, 6, 40]), rng.choice([0.4, 0.7, 0.9])
        producers = [
            [
                n - 1 - min(n - 1, int(rng.expovariate(1 / reach)))
                for _ in range(rng.randint(0, 3) if n else 0)
            ]
            for n in range(rng.randint(5, 150))
        ]
        graph = graph_of(producers)
        eligible = [rng.random() < share for _ in graph.ops]
        assert form_groups(graph, eligible).members == collect_and_prune(graph, eligible)


def test_a_circle_drops_the_upstream_side():
    groups = form_groups(graph_of([[], [0], [1], [1, 2]]), [True, True, False, True])
    assert groups == ([[0, 1], [2], [3]], [Cut(seed=3, dropped=1, through=2)])
