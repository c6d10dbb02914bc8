"""The C++ splitter's counterpart: against MindSpore's own pass, and on a cluster ten times as large."""

import resource
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cache

from benchmarks.real_pass import DATA, real_split_seconds
from explorer.fusion.graph_kernel_splitter import split_cluster
from explorer.fusion.settings import Settings
from explorer.graph import Graph, Tensor
from explorer.readers import load


@cache
def forces_long() -> Graph:
    """The cluster of 2,419 ops."""
    nodes = load(DATA / "split" / "forces-long.cpu.ir.gz").graphs[0].latest.fused_nodes
    return max((node.body for node in nodes if node.body), key=lambda body: len(body.ops))


def chained(graph: Graph, times: int) -> Graph:
    """Copies of the graph, each with its most-read input fed by a late result of the one before."""
    joint = max(graph.inputs, key=lambda tensor: len(graph.readers[tensor]))
    feed = next(op.output for op in reversed(graph.ops) if op.output.shape == joint.shape)
    ops, outputs, fed = [], [], joint
    for copy in range(times):
        own: dict[Tensor, Tensor] = {joint: fed}
        for op in graph.ops:
            own.update({tensor: replace(tensor) for tensor in op.outputs})
            inputs, results = (tuple(own.get(t, t) for t in side) for side in (op.inputs, op.outputs))
            ops.append(replace(op, name=f"{op.name}/{copy}", inputs=inputs, outputs=results))
        outputs += [own[tensor] for tensor in graph.outputs]
        fed = own[feed]
    return Graph(graph.name, graph.inputs, tuple(ops), tuple(outputs))


def best_of(runs: int, work: Callable[[], object]) -> float:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def split_seconds(graph: Graph, runs: int) -> float:
    """Each run gets a fresh graph object, so that its indexes are built, and timed, every time."""
    return best_of(runs, lambda: split_cluster(replace(graph).as_node("cluster"), Settings.of("cpu")))


def main() -> None:
    one, ten = forces_long(), chained(forces_long(), 10)
    small, large = split_seconds(one, 5), split_seconds(ten, 3)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(f"{len(one.ops):,} ops, decisions recorded: {small:.3f} s")
    print(f"{len(ten.ops):,} ops: {large:.2f} s, {large / small:.1f} times as long (target: at most 20)")
    print(f"peak memory: {peak:.0f} MB (target: under 1,000)")
    real = real_split_seconds("forces-long")
    print(f"MindSpore's pass: {real:.1f} s, {real / small:.0f} times as long as ours (target: at least 30)")


if __name__ == "__main__":
    main()
