"""A job with a planted fault, which needs no MindSpore: its one output depends on which ops are fused."""

import itertools
import json

import numpy as np

from explorer.analysis.bisect.reproducer import Alone, Reproducer
from explorer.graph import GraphBuilder
from explorer.live.capture import Captured
from explorer.live.job import Job
from explorer.live.timed_run import TimedRun
from tests.analysis.tuning import run_of

WRONG_ALONE = Alone(0.02, 0.7, "float32", error_on=0.7, error_off=1e-4)


def turning(dtype="float16", order=(1, 0)):
    g = GraphBuilder("turning")
    x, y = (g.input(name, (8,) * len(order), dtype) for name in ("secret_x", "secret_y"))
    return g.build(g.op("Exp", g.op("Transpose", x * y, perm=order) + 0.5), cluster=False)


def recorded(folder, number, output):
    file = folder / f"values-{number}.npz"
    folder.mkdir(parents=True, exist_ok=True)
    entries = [["output", "Net", 0, 1, "float32", int(np.isnan(output))]]
    np.savez(file, np.array([output]), entries=json.dumps(entries))
    return TimedRun((0.1,), 1.0, 2.0, None, None, file)


def plant(monkeypatch, model, op_type, output, alone=WRONG_ALONE, drift=0.0):
    """The job's output is `output` while `op_type` is fused, and else 1. Each run adds `drift` to it."""
    numbers = itertools.count()

    def time_job(job, folder, *, flags, **_):
        number, kernels = next(numbers), run_of(model, flags=flags).kernels
        is_fused = any(op.type == op_type for kernel in kernels for op in kernel.body.ops)
        return recorded(folder, number, (output if is_fused else 1.0) + number * drift)

    monkeypatch.setattr(
        "explorer.analysis.bisect.bisecting.capture", lambda *_, **__: Captured(model, True, None)
    )
    monkeypatch.setattr("explorer.analysis.bisect.judges.time_job", time_job)
    monkeypatch.setattr(Reproducer, "try_each", lambda self, *_: dict.fromkeys(self.parts, alone))
    return Job("train.py", ("python", "train.py"))
