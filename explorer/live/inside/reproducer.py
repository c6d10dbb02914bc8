"""Runs a few ops on random inputs, with MindSpore's graph kernel fusion off and on, and compares the results.

It needs only MindSpore and NumPy, and exits with status 1 if fusion changes the results. For each case it
prints relative errors: `difference` between the two runs, and each run's error against higher precision.
"""

import inspect
import json
import os
import sys

import mindspore as ms
import numpy as np
from mindspore import nn, ops  # noqa: F401

DEVICE, FLAGS, TOLERANCE, STEPS, CASES = "CPU", "--opt_level=2", 1e-3, 4, []
OFF = "--opt_level=0"
RANGES = [(0.1, 1), (-1, 1), (-100, 100)]


def primitive(name, **attributes):
    kind = getattr(ops.operations, name, None) or getattr(ops.auto_generate, name)
    taken = inspect.signature(kind.__init__).parameters
    return kind(**{key: value for key, value in attributes.items() if key in taken})


class Data:
    """Makes the same tensors for every run. With `wide`, that dtype replaces all floating-point dtypes."""

    def __init__(self, wide=None):
        self.wide = wide

    def dtype(self, name):
        return getattr(ms, self.wide if self.wide and "float" in name else name.replace("bool", "bool_"))

    def tensor(self, values, dtype):
        rounded = np.asarray(values).astype(dtype.replace("bfloat16", "float32"))
        return ms.Tensor(rounded, self.dtype(dtype))

    def random(self, shape, dtype, seed, bounds=RANGES[0]):
        generator = np.random.default_rng(seed)
        values = generator.uniform(*bounds, shape) if "float" in dtype else generator.integers(2, size=shape)
        return self.tensor(values, dtype)


def results(case, flags, data):
    """Returns the outputs and the Parameters after each step, for each range of inputs."""
    os.environ["MS_DEV_GRAPH_KERNEL_FLAGS"] = flags
    cell, found = case(data), []
    for bounds in RANGES:
        inputs = [data.random(*each, seed, bounds) for seed, each in enumerate(case.INPUTS)]
        tensors = (each for _ in range(STEPS) for each in (*cell(*inputs), *cell.get_parameters()))
        found.append([as_array(each) for each in tensors])
    return found


def as_array(tensor):
    return (tensor.float() if tensor.dtype == ms.bfloat16 else tensor).asnumpy().astype(np.float64)


def error(found, expected):
    worst = 0.0
    for ours, theirs in zip(found, expected):
        if ours.shape != theirs.shape:
            return np.inf
        finite = np.isfinite(theirs)
        distance = np.linalg.norm(ours[finite] - theirs[finite]) / (np.linalg.norm(theirs[finite]) or 1)
        worst = max(worst, float(np.nan_to_num(distance, nan=np.inf, posinf=np.inf)))
    return worst


def differs(case):
    def report(**facts):
        print(json.dumps({"case": case.__name__, **facts}), flush=True)

    try:
        off = results(case, OFF, Data())
    except Exception as cause:
        report(stage="it does not run with fusion off", cause=str(cause)[:300])
        return False
    report(stage="running with fusion on")
    on = results(case, FLAGS, Data())
    wrong = [number for number in range(len(RANGES)) if error(on[number], off[number]) > TOLERANCE]
    shown = wrong[0] if wrong else 0
    report(stage="compared", inputs_between=RANGES[shown], difference=error(on[shown], off[shown]))
    if wrong and case.WIDE:
        try:
            exact = results(case, OFF, Data(case.WIDE))[shown]
            report(stage=f"against {case.WIDE}", on=error(on[shown], exact), off=error(off[shown], exact))
        except Exception:
            report(stage=f"it does not run in {case.WIDE}")
    return bool(wrong)


if __name__ == "__main__":
    ms.set_context(mode=ms.GRAPH_MODE, device_target=DEVICE, jit_config={"jit_level": "O1"})
    ms.set_context(enable_graph_kernel=True)
    print("MindSpore", ms.__version__, "on", DEVICE, "with", FLAGS)
    sys.exit(1 if sum(map(differs, CASES)) else 0)
