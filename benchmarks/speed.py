"""What a user waits for: the kernel table, a sweep, a report and a picture, on large models.

Each piece of work is done in a fresh process that has only imported the package. Times are CPU times.
Name the parts to run: forces, large, report.
"""

import gc
import os
import resource
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import pandas  # noqa: F401  (imported here, so that it is not timed)

import explorer as fx
from benchmarks.reading import repeated, unpacked
from benchmarks.real_pass import DATA, real_split_seconds
from benchmarks.splitter import chained, forces_long
from explorer.analysis.search.goals.every_limit import worker_count
from explorer.fusion.passes import schedule
from explorer.fusion.settings import Settings
from explorer.graph import Model

FORCES_LONG = DATA / "split" / "forces-long.cpu.ir.gz"
LARGE, ROUNDS = 100_000, 3


def cold(work: Callable[..., Any], *arguments: object) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        return fresh.submit(work, *arguments).result()


def seconds(work: Callable[[], object]) -> float:
    """Of this process and of the workers that it starts."""
    gc.collect()  # else a full collection, which the imports have made due, may or may not fall into it
    before = sum(os.times()[2:4]) + time.process_time()
    work()
    return sum(os.times()[2:4]) + time.process_time() - before


def table(dump: Path) -> tuple[float, float]:
    """The time to read the dump, and then to make the table."""
    load, fuse, models = fx.load, fx.fuse, list[Model]()
    schedule(Settings.of())  # imports the passes
    return seconds(lambda: models.append(load(dump))), seconds(lambda: fuse(models[0], "cpu").kernels)


def sweep(dump: Path, max_limit: int | None) -> tuple[float, float, float]:
    """The time to read the dump, and then to sweep it: in CPU time, and on the clock."""
    load, models = fx.load, list[Model]()
    reading, started = seconds(lambda: models.append(load(dump))), time.perf_counter()
    return (
        reading,
        seconds(lambda: fx.sweep(models[0], target="cpu", max_limit=max_limit)),
        time.perf_counter() - started,
    )


def one_cluster(copies: int) -> Model:
    return Model.of_clusters("chain", [chained(forces_long(), copies).as_node("chain")])


def report(copies: int) -> tuple[float, float]:
    """The time, and the peak of memory in MB."""
    run = fx.fuse(one_cluster(copies), "cpu")
    with tempfile.TemporaryDirectory() as folder:
        spent = seconds(lambda: run.report(Path(folder, "report.html")))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return spent, peak / (2**20 if sys.platform == "darwin" else 2**10)


def draw(copies: int) -> tuple[float, str | None]:
    run = fx.fuse(one_cluster(copies), "cpu")
    return seconds(lambda: run.draw().svg), run.draw().note


def against_the_real_pass(folder: Path) -> None:
    """The best of three rounds for each side: a shared machine's speed changes by half within seconds."""
    reals, tables, sweeps = [], [], []
    for _ in range(ROUNDS):
        real_split_seconds.cache_clear()
        reals.append(real_split_seconds("forces-long"))
        tables.append(cold(table, FORCES_LONG)[1])
        sweeps.append(cold(sweep, FORCES_LONG, 200))
    real, ours, (_, work, waited) = min(reals), min(tables), min(sweeps, key=lambda each: each[2])
    print(f"The real pass on forces-long: {real:.1f} s, and at worst {max(reals):.1f} s")
    print(f"fuse(model).kernels: {ours:.3f} s, {real / ours:.0f} times as fast (target: 100)")
    print(f"Limits 1 to 200: {work:.1f} s of CPU, {work / real:.2f} real passes")
    print(f"  on {worker_count()} cores, {waited:.1f} s of waiting: {waited / real:.2f} passes (target: 0.4)")


def against_reading(folder: Path) -> None:
    for case in ("bert-train.cpu", "forces.cpu"):
        source, dump = DATA / "split" / f"{case}.ir.gz", folder / "graph.ir"
        ops = sum(1 for _ in fx.load(source).graphs[0].latest.leaves())
        dump.write_text(repeated(unpacked(source), round(LARGE / ops)), encoding="utf-8")
        reading, tabling = cold(table, dump)
        print(f"{case} repeated to {LARGE:,} ops is read in {reading:.1f} s")
        print(f"  fuse(model).kernels: {tabling / reading:.2f} readings (target: 0.75)")
        reading, sweeping, _ = cold(sweep, dump, None)
        print(f"  sweep: {sweeping / reading:.2f} readings (target: 1.5)")


def in_one_cluster(folder: Path) -> None:
    copies = round(LARGE / len(forces_long().ops))
    small = statistics.mean(cold(report, copies // 10)[0] for _ in range(ROUNDS))
    large, peak = cold(report, copies)
    tenth = small * copies / 10 / (copies // 10)  # whole copies make a little less than a tenth
    print(f"report on {LARGE:,} ops: {large:.0f} s, {large / tenth:.1f} times a tenth's (target: 15)")
    print(f"  peak memory: {peak:.0f} MB (target: 600)")
    print("draw: {:.1f} s. {}".format(*cold(draw, copies)))


if __name__ == "__main__":
    parts = {"forces": against_the_real_pass, "large": against_reading, "report": in_one_cluster}
    with tempfile.TemporaryDirectory() as scratch:
        for name in sys.argv[1:] or parts:
            parts[name](Path(scratch))
