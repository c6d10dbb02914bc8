"""Capturing a small live Cell, against a bare compile of it: python -m benchmarks.live_cell [TURNS]

Run it with a Python that has both the explorer and MindSpore. The bare compile is a new Python process that
imports MindSpore and compiles the same Cell on the CPU with no dumps, timed until the pass at which a capture
stops. The two take turns, and the medians are compared.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time

import mindspore as ms
import numpy as np
import psutil
from mindspore import nn, ops


class Block(nn.Cell):
    def __init__(self):
        super().__init__()
        self.dense = nn.Dense(64, 64)

    def construct(self, x):
        g = self.dense(x / ops.sqrt((x * x).mean(-1, True) + 1e-6))
        return x + g * ops.tanh(g)


def example():
    return Block(), ms.Tensor(np.ones((32, 64), np.float32))


def bare_seconds():
    program = "from benchmarks.live_cell import *; ms.set_context(mode=0); net, x = example(); net(x)"
    variables = {
        "MS_DEV_GRAPH_KERNEL_FLAGS": "--opt_level=2",
        "MS_SUBMODULE_LOG_v": "{RUNTIME_FRAMEWORK:0,GRAPH_KERNEL:0}",  # only the log shows how far it is
        "PYTHONPATH": os.pathsep.join(sys.path),
    }
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        bare = psutil.Popen(
            [sys.executable, "-c", program], env=os.environ | variables, cwd=folder, stderr=subprocess.PIPE
        )
        next(line for line in bare.stderr if b"graph_kernel_build is enabled" in line)
        seconds = time.perf_counter() - started
        for process in (*bare.children(recursive=True), bare):
            process.kill()
        bare.wait()
    return seconds


def capture_seconds():
    import explorer as fx

    net, x = example()
    times = []
    for _ in ("first", "again"):
        started = time.perf_counter()
        fx.capture(net, x)
        times.append(time.perf_counter() - started)
    return times


def main(turns):
    rows = [(bare_seconds(), *capture_seconds()) for _ in range(turns)]
    bare, first, again = map(statistics.median, zip(*rows, strict=True))
    ratios = sorted(row[1] / row[0] for row in rows)
    print(f"bare compile {bare:.2f} s, capture {first:.2f} s, second capture {again:.3f} s")
    print(f"capture over bare compile: {first / bare:.2f} (turns from {ratios[0]:.2f} to {ratios[-1]:.2f})")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 5)
