"""Compares what one built kernel computed with a plain evaluation of its ops in NumPy."""

from __future__ import annotations

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from explorer.graph import ExplorerError
from explorer.graph.evaluate import Array, evaluate
from explorer.live.values import NOISE_FACTOR, PRECISIONS, coarsest_dtype
from explorer.readers.kernel_json.composite import read_composite


def value_error(description: Mapping[str, Any], file: Path) -> float | None:
    """Returns the kernel's relative error, 0 if rounding explains it, or None if an op cannot be evaluated.

    `file` holds the tensors before and after one call, as `inside/build_kernels.py` saved them. The ops are
    evaluated in float64, and again with each result rounded to its dtype. A kernel may be near to either.
    """
    graph = read_composite(description).body
    assert graph is not None
    with np.load(file) as stored:
        inputs = {tensor.name: stored[f"before {tensor.name}"] for tensor in graph.inputs}
        # An Assign writes into its first operand, and may leave its own output unwritten.
        targets = {op.output: op.inputs[0] for op in graph.ops if op.type == "Assign"}
        results = [stored[f"after {targets.get(tensor, tensor).name}"] for tensor in graph.outputs]
    try:
        exact, rounded = (evaluate(graph, inputs, rounds=rounds) for rounds in (False, True))
    except ExplorerError:
        return None
    dtype = coarsest_dtype(tensor.dtype for op in graph.ops for tensor in (*op.inputs, *op.outputs))
    worst = 0.0
    for result, wide, narrow in zip(results, exact, rounded, strict=True):
        error = min(_error(result, wide), _error(result, narrow))
        if error > max(PRECISIONS[dtype].output_tolerance, NOISE_FACTOR * _error(narrow, wide)):
            worst = max(worst, error)
    return worst


def _error(found: Array, expected: Array) -> float:
    """Skips elements that are undefined for the random inputs, such as the root of a negative number."""
    ours, theirs = (np.asarray(each, np.float64).reshape(-1) for each in (found, expected))
    kept = np.isfinite(theirs)
    with np.errstate(all="ignore"):
        error = float(np.linalg.norm(ours[kept] - theirs[kept]) / (np.linalg.norm(theirs[kept]) or 1))
    return math.inf if math.isnan(error) else error
