"""The sweep of a 2,419-op cluster against MindSpore's own split pass: python -m benchmarks.sweep"""

import time

from benchmarks.real_pass import DATA, real_split_seconds
from explorer.analysis.sweep import sweep
from explorer.analysis.sweep.workers import worker_count
from explorer.fusion.pipeline import fuse
from explorer.fusion.settings import Settings
from explorer.readers import load

MAX_LIMIT = 200
MOST_PASSES = 2.0


def main() -> None:
    real = real_split_seconds("forces-long")
    model = load(DATA / "split" / "forces-long.cpu.ir.gz")
    started = time.perf_counter()
    swept = sweep(fuse(model, Settings.of("cpu")), max_limit=MAX_LIMIT)
    ours = time.perf_counter() - started
    passes = ours / real
    print(f"One real split pass at limit {swept.limit}: {real:.1f} s")
    print(f"Limits 1 to {MAX_LIMIT}, {len(swept.plateaus)} plateaus, {worker_count()} cores: {ours:.1f} s")
    verdict = "met" if passes <= MOST_PASSES else "MISSED"
    print(f"The sweep takes {passes:.2f} real passes; target at most {MOST_PASSES:g}: {verdict}")


if __name__ == "__main__":
    main()
