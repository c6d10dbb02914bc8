"""The values that a run of a job computed in its first steps, and how far two such runs lie apart.

An error is relative, and is taken over a whole tensor: the norm of the difference, over the norm of the
reference. A Parameter is judged by how it has changed since the start, since a wrong update is tiny beside
the weight itself.
"""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import median_low
from typing import Any, NamedTuple

import numpy as np

from explorer.graph import Model
from explorer.graph.evaluate import Array
from explorer.graph.message import error_text


class Precision(NamedTuple):
    epsilon: float
    output_tolerance: float
    update_tolerance: float
    """It is wider, because gradients are sums whose terms largely cancel."""


PRECISIONS = {
    "bfloat16": Precision(2**-7, 1e-1, 3e-1),
    "float16": Precision(2**-10, 2e-2, 1e-1),
    "float32": Precision(2**-23, 1e-3, 1e-2),
    "float64": Precision(2**-52, 1e-8, 1e-7),
}
"""The coarsest dtype comes first."""
HALF_DTYPES = ("bfloat16", "float16")
NOISE_FACTOR = 8
"""An error counts only if it is this many times the error between two runs of the reference."""
_FLOOR = 1e-2
"""The tolerance also applies to this share of the typical size of a tensor's peers."""
_ROUNDINGS = 4
"""A stored weight may be off by this many units of its last place, however small its update is."""


def coarsest_dtype(dtypes: Iterable[str]) -> str:
    present = set(dtypes)
    return next((dtype for dtype in PRECISIONS if dtype in present), "float32")


def dtype_of(model: Model) -> str:
    """Returns the coarsest floating-point dtype that the model computes in. It sets the tolerance."""
    ops = (op for graph in model.graphs for op in graph.latest.leaves())
    return coarsest_dtype(tensor.dtype for op in ops for tensor in op.outputs)


class Place(NamedTuple):
    """Names one tensor at one step. Step 0 is the state before the first step."""

    kind: str
    """`input`, `output` or `parameter`."""
    name: str
    """The Parameter's name, or the name of the graph that has this input or output."""
    number: int
    step: int

    def __str__(self) -> str:
        if self.kind == "parameter":
            return f"the update of {self.name}" if self.step else f"the initial value of {self.name}"
        return f"{self.kind} {self.number + 1} of {self.name}"


class Sample(NamedTuple):
    """The elements that were kept of one tensor."""

    elements: Array
    dtype: str
    not_finite: int
    """How many elements of the whole tensor are NaN or infinite."""


Values = Mapping[Place, Sample]


def read_values(file: Path) -> Values:
    """Reads what `inside/hooks/values.py` wrote, in the order in which it was recorded."""
    with np.load(file) as stored:
        entries = enumerate(json.loads(stored["entries"].item()))
        return {Place(*entry[:4]): Sample(stored[f"arr_{n}"], *entry[4:]) for n, entry in entries}


@dataclass(frozen=True)
class Difference:
    place: Place
    error: float
    """It is infinite where only one run has NaN or infinity, or where the shapes differ."""
    allowed: float
    has_other_shape: bool = False

    def __str__(self) -> str:
        subject = f"{self.place} in step {self.place.step}" if self.place.step else str(self.place)
        if self.has_other_shape:
            return f"{subject} has another shape"
        if math.isinf(self.error):
            return f"{subject} is NaN or infinite in only one of the runs"
        error, allowed = error_text(self.error), error_text(self.allowed)
        return f"{subject} is off by {error}, where rounding explains {allowed}"

    def to_json(self) -> dict[str, Any]:
        error = self.error if math.isfinite(self.error) else None
        return {"tensor": str(self.place), "step": self.place.step, "error": error, "allowed": self.allowed}


@dataclass(frozen=True)
class Comparison:
    differences: tuple[Difference, ...] = ()
    """The tensors that differ by more than rounding and noise, by step and then by falling error."""
    tensors: int = 0
    steps: int = 0
    obstacle: str | None = None
    """A sentence on why the runs cannot be compared."""

    @property
    def agree(self) -> bool | None:
        return None if self.obstacle else not self.differences

    @property
    def text(self) -> str:
        if self.differences:
            return f"The values differ: {self.differences[0]}."
        return self.obstacle or "The values agree."


def compare(values: Values, reference: Values, dtype: str, repeat: Values | None = None) -> Comparison:
    """Compares a run with the reference. `repeat` is a second run of the reference, which gives the noise."""
    dtype = coarsest_dtype([dtype, *(sample.dtype for sample in reference.values())])
    precision = PRECISIONS[dtype]
    if repeat is not None and (unsteady := _unsteady(repeat, reference, dtype)):
        return Comparison(
            obstacle=f"The job does not repeat itself, even with its random seeds fixed: {unsteady} "
            "differs between two runs under the same flags."
        )
    errors, noise = dict(_errors(values, reference, dtype)), dict(_errors(repeat or {}, reference, dtype))
    if not errors:
        return Comparison(obstacle="The job's steps gave no tensor to compare.")
    differences = []
    for place, error in errors.items():
        tolerance = precision.output_tolerance if place.kind == "output" else precision.update_tolerance
        so_far = max(noise.get(place._replace(step=step), 0) for step in range(place.step + 1))
        if error > (allowed := max(tolerance, NOISE_FACTOR * so_far)):
            has_other_shape = values[place].elements.shape != reference[place].elements.shape
            differences.append(Difference(place, error, allowed, has_other_shape))
    differences.sort(key=lambda each: (each.place.step, -each.error))
    return Comparison(tuple(differences), len({place[:3] for place in errors}), max(p.step for p in errors))


def _unsteady(repeat: Values, reference: Values, dtype: str) -> Place | None:
    """Finds a tensor which shows that two like runs did not start alike, or drew other random numbers."""
    allowed = 5 * PRECISIONS[dtype].output_tolerance
    outputs = (place for place, each in reference.items() if place.kind == "output" and "float" in each.dtype)
    for place in filter(None, [*(place for place in reference if not place.step), next(outputs, None)]):
        if place in repeat and _error(repeat[place], reference[place], dtype) > allowed:
            return place
    return None


def _errors(values: Values, reference: Values, dtype: str) -> Iterator[tuple[Place, float]]:
    floors, idle = _floors(reference, dtype)
    for place, expected in reference.items():
        if place.step and place in values:
            start = place._replace(step=0)
            has_start = place.kind == "parameter" and start in values and start in reference
            starts = (values[start].elements, reference[start].elements) if has_start else None
            floor = math.inf if (place.name, place.step) in idle else floors.get(place, 0)
            yield place, _error(values[place], expected, dtype, starts, floor)


def _floors(reference: Values, dtype: str) -> tuple[dict[Place, float], set[tuple[str, int]]]:
    """Returns each tensor's floor, and the name and step of each weight whose gradient lies below its floor.

    A gradient that is zero in theory is all rounding, so it is judged by the size of its peers: the other
    outputs of its graph, the other weights, or the same state of the optimizer for other weights. MindSpore
    names such a state after its weight, as in `moment1.dense.bias`. Adam scales even that rounding up to a
    whole update, so nothing can be learnt from the weight itself.
    """
    names = {place.name for place in reference if place.kind == "parameter"}
    families: dict[tuple[str, str, int], dict[Place, float]] = {}
    for place, sample in reference.items():
        if place.step and sample.elements.dtype.kind == "f" and sample.elements.size > 1:
            start = reference.get(place._replace(step=0)) if place.kind == "parameter" else None
            is_update = start is not None and start.elements.shape == sample.elements.shape
            with np.errstate(all="ignore"):
                change = sample.elements.astype(np.float64) - (start.elements if start and is_update else 0)
            prefix, _, weight = place.name.partition(".")
            family = place.name if place.kind == "output" else prefix if weight in names else ""
            size = _norm(change[np.isfinite(change)]) / math.sqrt(change.size)
            families.setdefault((place.kind, family, place.step), {})[place] = size
    floors, idle = dict[Place, float](), set[tuple[str, int]]()
    for (kind, family, step), sizes in families.items():
        floor = (
            _FLOOR * PRECISIONS[dtype].update_tolerance * median_low([*filter(None, sizes.values())] or [0])
        )
        floors |= dict.fromkeys(sizes, floor)
        if kind == "parameter" and family:
            idle |= {(place.name.partition(".")[2], step) for place, size in sizes.items() if size < floor}
    return floors, idle


def _error(
    found: Sample, expected: Sample, dtype: str, starts: tuple[Array, Array] | None = None, floor: float = 0
) -> float:
    """`starts` are a Parameter's initial values in both runs. Each element may be off by `floor`."""
    if found.elements.shape != expected.elements.shape or found.not_finite > expected.not_finite:
        return math.inf
    if expected.elements.dtype.kind != "f":
        # Rounding may tip a single comparison or argmax that was nearly a tie.
        size, unequal = expected.elements.size, np.count_nonzero(found.elements != expected.elements)
        return max(int(unequal) - (size > 1), 0) / max(size, 1)
    # A fused kernel may compute half precision in float32, and so avoid an overflow.
    if found.not_finite < expected.not_finite and dtype not in HALF_DTYPES:
        return math.inf
    kept = np.isfinite(expected.elements)
    ours, theirs = (each.elements[kept].astype(np.float64) for each in (found, expected))
    slack = floor * math.sqrt(theirs.size or 1)
    if starts and all(each.shape == kept.shape and np.isfinite(each).all() for each in starts):
        slack += _ROUNDINGS * PRECISIONS[coarsest_dtype([expected.dtype])].epsilon * _norm(theirs)
        ours, theirs = ours - starts[0][kept], theirs - starts[1][kept]
    distance = max(_norm(ours - theirs) - slack, 0)
    if not math.isfinite(distance):
        return math.inf
    return distance and distance / (_norm(theirs) or _norm(ours))


def _norm(elements: Array) -> float:
    return float(np.linalg.norm(elements))
