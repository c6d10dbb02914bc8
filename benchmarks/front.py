"""How the stages before the splitter, the recovery of source lines and `boundaries` grow with a model."""

import time
from collections.abc import Callable
from dataclasses import replace

from explorer.analysis.why import boundaries
from explorer.fusion.pipeline import fuse
from explorer.fusion.prepare import prepare
from explorer.fusion.settings import Settings
from explorer.graph import CompiledGraph, Graph, GraphBuilder, Model
from explorer.readers.runs.provenance import recover_sources

SIZES = (10_000, 100_000)
TARGET = 2
"""The time per op may grow by at most this factor from the small size to the large."""


def chain(ops: int) -> Model:
    """One cluster."""
    g = GraphBuilder()
    x = g.input("x", (8, 16))
    for step in range(ops // 5):
        flat = g.op("Tanh", g.op("Reshape", x - (step + 1), shape=(128,)))
        x = g.op("Reshape", flat, shape=(8, 16)) * x
    return g.build(x, cluster=False)


def residual(ops: int) -> Model:
    """A circle cut in every block."""
    g = GraphBuilder()
    x, w = g.input("x", (16, 16)), g.input("w", (16, 16))
    for _ in range(ops // 4):
        x = x + g.op("ReLU", (x * 0.5) @ w)
    return g.build(x, cluster=False)


def training(ops: int) -> Model:
    """Each backward op reads a forward op that lies far behind it, and each update a backward op."""
    g = GraphBuilder()
    x, w = g.input("x", (16, 16)), g.input("w", (16, 16))
    saved, updates = [], []
    for _ in range(ops // 6):
        x = g.op("Tanh", x @ w)
        saved.append(x)
    for activation in reversed(saved):
        gradient = x * activation
        updates.append(w - gradient * 0.1)
        x = gradient @ w
    return g.build(x, *updates, cluster=False)


def _without_lines(graph: Graph) -> Graph:
    nodes = [
        op
        if op.body is None
        else replace(op, body=replace(op.body, ops=tuple(replace(o, stack=()) for o in op.body.ops)))
        for op in graph.ops
    ]
    return replace(graph, ops=tuple(nodes))


def _seconds(make: Callable[[int], Model], ops: int) -> tuple[float, float, float]:
    model = make(ops)
    start = time.process_time()
    [prepared] = prepare(model, Settings.of())
    predicting = time.process_time() - start
    bare = _without_lines(prepared.graph)
    start = time.process_time()
    recover_sources(bare, model.graphs[0].unfused)
    recovering = time.process_time() - start
    fusion = fuse(Model(model.name, (CompiledGraph(clustered=prepared.graph),)), Settings.of())
    start = time.process_time()
    boundaries(fusion)
    return predicting, recovering, time.process_time() - start


def main() -> None:
    print(f"Growth of the time per op from {SIZES[0]:,} to {SIZES[1]:,} ops (target: at most {TARGET}x)")
    for make in (chain, residual, training):
        small, large = (_seconds(make, ops) for ops in SIZES)
        for job, before, after in zip(("predict", "recover lines", "boundaries"), small, large, strict=True):
            growth = after / before * SIZES[0] / SIZES[1]
            print(f"{make.__name__:10}{job:15}{before:6.2f} s {after:6.2f} s {growth:5.1f}x", flush=True)


if __name__ == "__main__":
    main()
