"""How the time for TBE requests and their names grows from 1,000 ops to 10,000."""

import time
from collections.abc import Callable

from explorer.graph import Graph, GraphBuilder
from explorer.kernels.tbe import BuildProcess, TbeGraph, TbeKernel, form_scopes, fusion_kernel, op_kernel

SIZES = (1_000, 10_000)
TARGET = 15
REPEATS = 3
_OPS_IN_BLOCK = 5


def network(ops: int) -> Graph:
    """Residual blocks, each of which forms two scopes. No two convolutions are alike."""
    g = GraphBuilder()
    x = g.input("x", (8, 32, 28, 28), "float16", format="NC1HWC0")
    for block in range(ops // _OPS_IN_BLOCK):
        weight = g.input(f"w{block}", (32, 32, 1, 1), "float16", format="FracZ")
        branch = g.op("ReLU", g.op("Conv2D", x, weight, offset_x=block))
        x = g.op("Tanh", g.op("Abs", branch * x))
    return g.build(x, cluster=False).graphs[0].latest


def each_op(view: TbeGraph) -> None:
    assert all(isinstance(op_kernel(view, number), TbeKernel) for number in range(len(view.graph.ops)))


def scopes_and_build(view: TbeGraph) -> None:
    assert all(scope.is_fused for scope in BuildProcess().build(form_scopes(view)).scopes)


def one_scope(view: TbeGraph) -> None:
    # The first op stays outside, or the graph's input would be read twice.
    assert isinstance(fusion_kernel(view, range(1, len(view.graph.ops))), TbeKernel)


def best_seconds(task: Callable[[TbeGraph], None], ops: int) -> float:
    times = []
    for _ in range(REPEATS):
        graph = network(ops)
        start = time.process_time()
        task(TbeGraph(graph))
        times.append(time.process_time() - start)
    return min(times)


def main() -> None:
    for task in (each_op, scopes_and_build, one_scope):
        small, large = (best_seconds(task, ops) for ops in SIZES)
        print(f"{task.__name__:18}{small:6.2f} s {large:6.2f} s {large / small:5.1f}x (target {TARGET}x)")


if __name__ == "__main__":
    main()
