"""What an answer costs on the 2,419-op cluster of `forces-long`, against our split and MindSpore's.

Each question is the first on a new run, so nothing is reused. One pair is asked for each kind of reason.
"""

import gc
import random
import time
from collections.abc import Callable
from dataclasses import replace

from benchmarks.real_pass import DATA, real_split_seconds
from explorer.analysis.why import boundaries, why
from explorer.fusion.graph_kernel_splitter import split_cluster
from explorer.fusion.pipeline import Fusion, fuse
from explorer.fusion.settings import Settings
from explorer.readers import load

REPEATS = 5


def seconds(work: Callable[[], object]) -> float:
    gc.collect()
    start = time.process_time()
    work()
    return time.process_time() - start


def fresh(fusion: Fusion) -> Fusion:
    """The same run with nothing worked out yet."""
    return replace(fusion)


def questions(fusion: Fusion) -> dict[str, tuple[str, str]]:
    split = max(fusion.splits, key=lambda each: len(each.graph.ops))
    edges = [(row.producer, row.consumer) for row in boundaries(fusion) if row.cluster == split.name]
    rng = random.Random(0)
    kinds = {}
    for place, pairs in (
        ("edge", edges),
        ("far", [tuple(rng.sample(split.graph.ops, 2)) for _ in range(200)]),
    ):
        for a, b in pairs:
            answer = why(fusion, a.name, b.name)
            indirect = any(attempt.reason.code == "circle" for attempt in answer.attempts)
            kinds.setdefault(f"{place}, {answer.reason.code}{', circle' * indirect}", (a.name, b.name))
    return kinds


def main() -> None:
    model = load(DATA / "split" / "forces-long.cpu.ir.gz")
    fusion = fuse(model, Settings.for_model(model))
    node = max(fusion.prepared[0].graph.fused_nodes, key=lambda each: len(each.body.ops if each.body else ()))
    worst_reason = worst_answer = 0.0
    print(f"{'question':<36}{'reason / split':>16}{'with fixes':>14}")
    for kind, pair in questions(fusion).items():
        splits, reasons = [], []
        for _ in range(REPEATS):
            splits.append(seconds(lambda: split_cluster(node, fusion.settings)))
            reasons.append(seconds(lambda pair=pair: why(fresh(fusion), *pair)))
        ratio = min(reasons) / min(splits)
        answer = seconds(lambda pair=pair: why(fresh(fusion), *pair).fixes)
        print(f"{kind:<36}{ratio:>16.2f}{answer:>12.2f} s")
        worst_reason, worst_answer = max(worst_reason, ratio), max(worst_answer, answer)
    print(f"all boundaries: {seconds(lambda: boundaries(fresh(fusion))) / min(splits):.2f} splits")
    print(f"dearest reason: {worst_reason:.2f} splits (target: at most 2)")
    real = real_split_seconds("forces-long")
    print(
        f"dearest reason with fixes: {worst_answer / real:.2f} of MindSpore's {real:.1f} s (target: under 1)"
    )


if __name__ == "__main__":
    main()
