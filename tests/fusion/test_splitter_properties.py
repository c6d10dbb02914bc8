"""Seeded random graphs, on every target of the C++ splitter."""

import random

import networkx as nx
import pytest

import explorer as fx
from explorer.fusion.graph_kernel_splitter import at_many_limits, split_cluster, split_quickly
from explorer.fusion.pipeline import fuse
from explorer.fusion.settings import Settings
from explorer.fusion.split.area import Area, link
from explorer.fusion.split.op_classes import ELEMWISE
from explorer.fusion.split.reach import Reach
from explorer.fusion.split.reasons import Circle
from explorer.fusion.split.trace import SplitResult
from explorer.graph import Op, Tensor

SETUPS = [
    ("cpu", "2.7"),
    ("gpu-dynamic", "2.7"),
    ("ascend-akg", "2.7"),
    ("ascend-dvm", "2.3"),
    ("ascend-dvm", "2.7"),
    ("ascend-dvm", "2.10"),
]


def random_model(rng, size=40, hubs=0):
    """`hubs` is the share of reads that go to the first few values, which so get many users."""
    g = fx.GraphBuilder()
    pool = [g.input("a", (8, 8)), g.input("b", (8, 1))]

    def pick():
        if hubs and rng.random() < hubs:
            return rng.choice(pool[2:5] or pool)
        return pool[-min(len(pool), 1 + int(rng.expovariate(0.25)))]

    makers = [
        *[lambda x: g.op(rng.choice(["Exp", "Abs", "Neg"]), x)] * 4,
        *[lambda x: g.op(rng.choice(["Add", "Mul"]), x, pick())] * 8,
        lambda x: g.op("ReduceSum", x, axis=rng.randrange(2), keep_dims=True),
        lambda x: g.op("Transpose", x, perm=(1, 0)),
        lambda x: g.op("Reshape", x, shape=x.shape[::-1]),
        lambda x: g.op("BroadcastTo", x, shape=(8, 8)),
        lambda x: x @ g.input(f"w{len(pool)}", (x.shape[1], 8)),
    ]
    for _ in range(size):
        pool.append(rng.choice(makers)(pick()))
    return g.build(*pool[-3:], *rng.sample(pool[2:], 4))


def area_graph(graph, areas):
    home = {op: area.id for area in areas.values() for op in area.ops}
    result = nx.DiGraph((home[p], home[op]) for op, ps in enumerate(graph.producers) for p in ps)
    result.remove_edges_from(list(nx.selfloop_edges(result)))
    result.add_nodes_from(areas)
    return result


@pytest.mark.parametrize(("target", "release"), SETUPS)
@pytest.mark.parametrize("seed", range(8))
def test_areas_partition_the_ops_within_the_limit_and_reach_is_the_closure(seed, target, release):
    rng = random.Random(f"{seed} {target} {release}")
    limit = rng.choice([2, 5, 9, 200])
    (split,) = fuse(random_model(rng), Settings.of(target, release).with_limit(limit)).splits
    assert dict(split.before(len(split.steps)).areas) == dict(split.result.areas)
    snapshot = None
    for number, step in enumerate([*split.steps, None]):
        if snapshot is None or split.steps[number - 1].changes:
            snapshot = split.before(number)
            ops = sorted(op for area in snapshot.areas.values() for op in area.ops)
            assert ops == list(range(len(split.graph.ops)))
            assert max(len(area.ops) for area in snapshot.areas.values()) <= limit
            graph = area_graph(split.graph, snapshot.areas)
            assert nx.is_directed_acyclic_graph(graph)
            table = {(a, b) for a in snapshot.areas for b in snapshot.areas if snapshot.reaches(a, b)}
            assert table == set(nx.transitive_closure(graph, reflexive=True).edges)
        for verdict in step.verdicts if step else ():
            ends = (verdict.area, step.area) if verdict.side == "producer" else (step.area, verdict.area)
            assert graph.has_edge(*ends)
            if isinstance(verdict.refusal, Circle):
                path = verdict.refusal.path
                assert (len(path) > 2, (path[0], path[-1]), nx.is_path(graph, path)) == (True, ends, True)


@pytest.mark.parametrize(("target", "release"), SETUPS)
@pytest.mark.parametrize("seed", range(6))
def test_the_outcome_is_the_same_with_and_without_steps(seed, target, release):
    model = random_model(random.Random(seed), size=150, hubs=0.3)
    [node] = model.graphs[0].latest.fused_nodes
    at = at_many_limits(node, Settings.of(target, release), ())
    for limit in (0, 2, 3, 7, 30, -1):
        settings = Settings.of(target, release).with_limit(limit)
        recorded = SplitResult.of(split_cluster(node, settings))
        assert SplitResult.of(split_quickly(node, settings)) == SplitResult.of(at(settings.limit)) == recorded


@pytest.mark.parametrize("seed", range(30))
def test_the_ranked_search_agrees_with_networkx_under_any_merges(seed):
    rng = random.Random(seed)
    op = Op("op", "Exp", (), (Tensor("result", ()),))
    areas = [Area(number, op, ELEMWISE, "composite", False) for number in range(40)]
    graph = nx.DiGraph()
    for user in areas[1:]:
        for producer in rng.choices(areas[max(0, user.id - 9) : user.id], k=rng.randint(1, 3)):
            link(producer, user, ELEMWISE)
            graph.add_edge(producer.id, user.id)
    reach = Reach(areas)
    while graph.number_of_edges():
        safe = set(nx.transitive_reduction(graph).edges)
        assert {(a, b) for a, b in graph.edges if reach.detour(areas[a], areas[b]) is None} == safe
        kept, gone = rng.sample(rng.choice(sorted(safe)), 2)
        assert not reach.contract([areas[kept], areas[gone]])
        areas[kept].absorb(areas[gone])
        graph = nx.DiGraph(nx.contracted_nodes(graph, kept, gone, self_loops=False).edges)
        assert all(areas[a].rank < areas[b].rank for a, b in graph.edges)
