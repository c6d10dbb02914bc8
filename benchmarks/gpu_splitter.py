"""Our GPU splitter beside MindSpore's, and how ours grows with the size of a cluster."""

import time
from collections.abc import Callable

from benchmarks.real_pass import mindspore_python
from explorer.fusion.settings import Settings
from explorer.fusion.split.gpu.engine import split_on_gpu
from explorer.fusion.split.trace import Split
from explorer.graph import Graph, GraphBuilder, Value
from tests.gpu_oracle import as_answer, ask_mindspore, cluster

TARGET = 5
OPS = 3000
SETTINGS = Settings.of("gpu")


def chain(ops: int) -> Graph:
    g = GraphBuilder()
    x = g.input("x", (64, 256))
    for _ in range(ops):
        x = g.op("Tanh", x)
    return cluster(g, x)


def blocks(ops: int) -> Graph:
    """LayerNorm and Softmax, 15 ops a block."""
    g = GraphBuilder()
    x, gamma, beta = g.input("x", (64, 256)), g.input("gamma", (256,)), g.input("beta", (256,))
    for _ in range(ops // 15):
        centred = x - _rows(g, "ReduceSum", x) * (1 / 256)
        x = centred * g.op("Rsqrt", _rows(g, "ReduceSum", centred * centred) + 1e-5) * gamma + beta
        x = _softmax(g, x)
    return cluster(g, x)


def heads(ops: int) -> Graph:
    """Casts to recompute and Reshapes to guard, on a residual path that joins all blocks. 10 ops a block."""
    g = GraphBuilder()
    x = g.input("x", (64, 256), "float16")
    for _ in range(ops // 10):
        weights = _softmax(g, g.op("Cast", g.op("Reshape", x, shape=(64, 8, 32)), dtype="float32"))
        x = x + g.op("Reshape", g.op("Cast", weights, dtype="float16"), shape=(64, 256))
    return cluster(g, x)


def squarings(count: int) -> Graph:
    g = GraphBuilder()
    x = _rows(g, "ReduceSum", g.input("x", (64, 256)))
    for _ in range(count):
        x = x * x
    return cluster(g, x)


def _rows(g: GraphBuilder, op_type: str, x: Value) -> Value:
    return g.op(op_type, x, axis=-1, keep_dims=True)


def _softmax(g: GraphBuilder, x: Value) -> Value:
    e = g.op("Exp", x - _rows(g, "ReduceMax", x))
    return e / _rows(g, "ReduceSum", e)


def timed(graph: Graph) -> tuple[float, Split]:
    start = time.process_time()
    split = split_on_gpu(graph.name, graph, SETTINGS)
    return time.process_time() - start, split


def main() -> None:
    makers: list[Callable[[int], Graph]] = [chain, blocks, heads]
    graphs = {f"{make.__name__}, {OPS:,} ops": make(OPS) for make in makers} | {"20 squarings": squarings(20)}
    answers = ask_mindspore(mindspore_python(), [(graph, SETTINGS) for graph in graphs.values()], timeout=600)
    timed(chain(10))  # reads the op table
    print(f"CPU time of one split at default flags. Target: {TARGET} times as fast as MindSpore.")
    for (name, graph), answer in zip(graphs.items(), answers, strict=True):
        seconds, split = timed(graph)
        agreement = "same areas" if as_answer(split) == answer["areas"] else "DIFFERENT AREAS"
        ratio = answer["seconds"] / seconds
        print(
            f"  {name:18} {seconds:7.3f} s, MindSpore {answer['seconds']:6.2f} s: {ratio:6.1f}x, {agreement}"
        )

    print("Growth. Linear growth multiplies the time as it does the size.")
    for make, small, large in ((squarings, 20, 40), *((make, OPS, 4 * OPS) for make in makers)):
        before, (after, split) = timed(make(small))[0], timed(make(large))
        steps = len(split.steps) / len(split.graph.ops)
        sizes = f"{make.__name__}, {small:,} to {large:,}"
        print(f"  {sizes:24} {after / before:4.1f}x, {after:.3f} s, {steps:.1f} steps an op")


if __name__ == "__main__":
    main()
