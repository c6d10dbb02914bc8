"""How composite JSON, kernel identities, parallel fusion and kernel selection scale.

Run with `python -m benchmarks.kernels`.
"""

import gc
import time
from collections.abc import Callable

from explorer.fusion.pipeline import Fusion, fuse
from explorer.fusion.settings import Settings
from explorer.graph import CompiledGraph, Graph, Model, Op, Tensor
from explorer.kernels.composite import composite_json, distinct_kernels
from explorer.kernels.selection import select_kernels

MAX_GROWTH = 15
"""For ten times the ops."""
REPEATS = 3


def ladder(ops: int, kernel_ops: int, width: int, dtype: str = "float32") -> Fusion:
    """Chains of kernels, side by side."""
    source = Tensor("x", (32, 64), dtype)
    ends, nodes = [source] * width, []
    for number in range(ops // kernel_ops):
        read = result = ends[number % width]
        body = []
        for step in range(kernel_ops):
            made = Tensor(f"{number}.{step}", read.shape, dtype)
            body.append(Op(made.name, "Add", (result, read), (made,)))
            result = made
        nodes.append(Graph("Add_fusion", (read,), tuple(body), (result,)).as_node(str(number)))
        ends[number % width] = result
    model = Model("ladder", (CompiledGraph(clustered=Graph("ladder", (source,), tuple(nodes), tuple(ends))),))
    fusion = fuse(model, Settings.of("gpu-dynamic", flags="--enable_parallel_fusion --parallel_ops_level=1"))
    assert fusion.final_graphs  # built here, so that it is not timed
    return fusion


def seconds(work: Callable[[Fusion], object], fusion: Fusion) -> float:
    gc.collect()
    gc.freeze()  # or a full collection charges the whole model to whichever run it happens to strike
    start = time.process_time()
    work(fusion)
    spent = time.process_time() - start
    gc.unfreeze()
    return spent


def all_json(fusion: Fusion) -> object:
    return [composite_json(kernel, fusion).text for kernel in fusion.kernels]


def selection(fusion: Fusion) -> object:
    return select_kernels(fusion.model)


def growth(title: str, work: Callable[[Fusion], object], make: Callable[[int], Fusion], ops: int) -> None:
    small, large = (min(seconds(work, make(size)) for _ in range(REPEATS)) for size in (ops // 10, ops))
    print(f"{title}: {large:.2f} s for {ops:,} ops, {large / small:.1f} times a tenth (target {MAX_GROWTH})")


def main() -> None:
    growth("JSON and names", all_json, lambda ops: ladder(ops, 200, 1), 10_000)
    growth("parallel fusion, 8 branches", Fusion.parallel, lambda ops: ladder(ops, 4, 8), 100_000)
    growth("parallel fusion, no gain", Fusion.parallel, lambda ops: ladder(ops, 4, ops // 8, "bool"), 100_000)
    growth("kernel selection", selection, lambda ops: ladder(ops, 200, 1), 100_000)
    fusion = ladder(20_000, 200, 1)
    first, again, hashed = (seconds(work, fusion) for work in (distinct_kernels, distinct_kernels, all_json))
    each = 1000 / len(fusion.kernels)
    print(f"identity of 200 ops: {first * each:.2f} ms, then {again * each:.2f} ms", end=", ")
    print(f"{hashed / again:.0f} times as fast as the JSON")


if __name__ == "__main__":
    main()
