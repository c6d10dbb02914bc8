import random
from itertools import pairwise

import networkx as nx
import pytest

from explorer.fusion.cluster.detours import DetourFinder
from explorer.graph import GraphBuilder


def graph_of(g, *outputs):
    return g.build(*outputs, cluster=False).graphs[0].latest


@pytest.mark.parametrize("seed", range(5))
def test_a_detour_is_found_exactly_where_there_is_one(seed):
    rng, g = random.Random(seed), GraphBuilder()
    values = [g.input("x", (4,))]
    for _ in range(300):
        values.append(rng.choice(values[-4:]) + rng.choice(values[-rng.choice([4, 300]) :]))
    graph = graph_of(g, *values[1:])
    edges = nx.DiGraph((each, node) for node, producers in enumerate(graph.producers) for each in producers)
    finder = DetourFinder(graph)
    for first, last in list(edges.edges):
        edges.remove_edge(first, last)
        way = finder.detour(first, last)
        assert bool(way) == nx.has_path(edges, first, last)
        assert all(edges.has_edge(*step) for step in pairwise([first, *way]))
        assert not way or nx.has_path(edges, way[-1], last)
        edges.add_edge(first, last)


def test_a_long_way_is_not_walked_to_its_end():
    g = GraphBuilder()
    start = value = -g.input("x", (4,))
    for _ in range(1000):
        value = -value
    graph = graph_of(g, start + value)
    assert 0 < len(DetourFinder(graph).detour(0, len(graph.ops) - 1)) < 100
