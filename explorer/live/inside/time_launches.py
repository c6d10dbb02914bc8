"""Times what MindSpore adds to its kernels on this machine's CPU, and prints `overheads FACTS`.

It runs with a size limit of 1, so each op of a chain is one launch.
"""

import json
import os
import statistics
import time

import mindspore as ms
import numpy
import psutil

SIZES = (1024, 16384)
"""AKG gives the first to one thread, and shares the second among all."""
SHORT, LONG = 2, 32
TURNS, TURN_SECONDS = 5, 0.05


class Chain(ms.nn.Cell):
    def __init__(self, launches):
        super().__init__()
        self.launches = launches

    def construct(self, x, y):
        for _ in range(self.launches):
            x = x * y
        return x


def compile_seconds(chain, x):
    started = time.process_time()
    chain(x, x).asnumpy()
    return time.process_time() - started


def step_seconds(chain, x):
    times, deadline = [], time.perf_counter() + TURN_SECONDS
    while len(times) < 5 or time.perf_counter() < deadline:
        started = time.perf_counter()
        chain(x, x).asnumpy()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def main():
    os.chdir(os.environ["MS_COMPILER_CACHE_PATH"])  # AKG leaves a log in the current folder
    ms.set_context(mode=ms.GRAPH_MODE)
    ms.set_recursion_limit(10_000)
    inputs = [ms.Tensor(numpy.ones(size, numpy.float32)) for size in SIZES]
    runs = [(Chain(launches), x) for x in inputs for launches in (SHORT, LONG)]
    compiles = [compile_seconds(*run) for run in runs]
    # The best of several turns is the one that other work disturbed least.
    steps = list(map(min, zip(*([step_seconds(*run) for run in runs] for _ in range(TURNS)))))
    small, large = (max(long - short, 0) / (LONG - SHORT) for short, long in (steps[:2], steps[2:]))
    server = sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children(recursive=True))
    facts = {
        "start_seconds": server + compiles[0],
        "op_seconds": max(compiles[3] - compiles[2], 0) / (LONG - SHORT),
        "step_seconds": max(steps[0] - SHORT * small, 0),
        "small_launch_seconds": small,
        "large_launch_seconds": max(small, large),
    }
    print("\noverheads", json.dumps(facts), flush=True)


if __name__ == "__main__":
    main()
