"""Which sign tells that AKG will be slow to compile a kernel: python -m benchmarks.slow_kernels

docs/figures.md sums up its table. It takes about ten minutes, and none once the kernels are in the cache.
"""

import math
import random
from collections.abc import Iterator
from itertools import count, islice, pairwise, product
from pathlib import Path

from benchmarks.real_pass import mindspore_python
from explorer.fusion.kernel import Kernel
from explorer.fusion.pipeline import Fusion, fuse
from explorer.fusion.settings import Settings
from explorer.graph import Graph, GraphBuilder, Model
from explorer.kernels.inlining import inlined_size
from explorer.live.akg import Akg
from explorer.live.back_end import Request
from explorer.live.capture import capture
from explorer.live.installation import Installation

SCRIPT = Path(__file__).with_name("timed_networks.py")
NETWORKS = ("forces", "lorenz", "mixture", "gates")
LIMITS = (5, 12, 20, 35, 50, 70, 100, 140, 200)
NESTED = ("Exp", "Tanh", "Log")
RANDOM_KERNELS = 30
TIMEOUT = 15


def plain_size(body: Graph) -> int:
    """The inlined size, without its weights."""
    sizes: list[int] = []
    for op in body.ops:
        sizes.append(1 + sum(sizes[body.producer[each]] for each in op.inputs if each in body.producer))
    return sum(sizes[number] for number in body.output_ops)


BANDS = {
    "Inlined size": (inlined_size, (1, 2_000, 20_000, math.inf)),
    "The same, without weights": (plain_size, (1, 10**4, 10**5, 10**6, math.inf)),
    "Ops": (lambda body: len(body.ops), (1, 50, 100, 150, 201)),
}


def random_model(seed: int) -> Model:
    """A chain of elementwise ops, some of which also read an earlier result."""
    pick, g = random.Random(seed), GraphBuilder(f"random-{seed}")
    shape, reach, sharing = (
        pick.choice([(32, 32), (16384,)]),
        pick.choice([2, 5, 10]),
        pick.uniform(0.05, 0.6),
    )
    inputs = [g.input(f"x{number}", shape) for number in range(pick.randint(1, 4))]
    values = inputs[:1] * 2
    for _ in range(pick.randint(20, 190)):
        if pick.random() < sharing:
            values.append(g.op(pick.choice(["Add", "Mul"]), values[-1], pick.choice(values[-reach - 1 : -1])))
        elif pick.random() < 0.8:
            other = pick.choice([*inputs, round(pick.uniform(0.1, 2), 3)])
            values.append(g.op(pick.choice(["Add", "Mul"]), values[-1], other))
        else:
            values.append(g.op(pick.choice(["Exp", "Abs", "Sqrt"]), values[-1]))
    return g.build(values[-1])


def nested(op_type: str, depth: int) -> Model:
    g = GraphBuilder(f"{op_type}-{depth}")
    value, other = g.input("x", (32, 256)), g.input("y", (32, 256))
    for _ in range(depth):
        value = g.op(op_type, g.op("Add", g.op("Mul", value, other), other))
    return g.build(value)


def kernels(models: list[Model]) -> Iterator[tuple[Kernel, Fusion]]:
    """The three largest at each limit of each network, then nested functions, and then random ones."""
    for model in models:
        for fusion in (fuse(model, Settings.for_model(model, limit=limit)) for limit in LIMITS):
            yield from (
                (each, fusion) for each in sorted(fusion.kernels, key=lambda each: -len(each.body.ops))[:3]
            )
    for op_type, depth in product(NESTED, range(1, 6)):
        fusion = fuse(nested(op_type, depth), Settings.of(release="2.10"))
        yield fusion.kernels[0], fusion
    runs = (fuse(random_model(seed), Settings.of(release="2.10")) for seed in count())
    yield from islice(
        ((run.kernels[0], run) for run in runs if plain_size(run.kernels[0].body) < 10**7), RANDOM_KERNELS
    )


def main() -> None:
    python = mindspore_python()
    models = [capture(SCRIPT, [network], python=python).model for network in NETWORKS]
    bodies = {Request.of(kernel, fusion): kernel.body for kernel, fusion in kernels(models)}
    results = Akg(Installation.require(python)).build(bodies, TIMEOUT)
    print(
        f"| Sign | From | Kernels | Over {TIMEOUT} s | The slowest of the rest |\n|---|---:|---:|---:|---:|"
    )
    for sign, (size, edges) in BANDS.items():
        for low, high in pairwise(edges):
            band = [results[request] for request, body in bodies.items() if low <= size(body) < high]
            slowest = max((each.compile_seconds for each in band if each.compile_seconds), default=None)
            overruns = sum(bool(each.overran) for each in band)
            print(
                f"| {sign} | {low:,} | {len(band)} | {overruns} | {f'{slowest:.1f} s' if slowest else ''} |"
            )


if __name__ == "__main__":
    main()
