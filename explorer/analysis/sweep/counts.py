"""What is counted of a result: for one cluster, and summed over a model."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from explorer.fusion.kernel import Kernel, kernel_of
from explorer.fusion.split.trace import Split
from explorer.graph import MONAD, Tensor
from explorer.kernels.composite import kernel_identity


class Counts(NamedTuple):
    areas: int = 0
    kernels: int = 0
    distinct_kernels: int = 0
    largest_kernel: int = 0
    """In ops."""
    most_inputs: int = 0
    most_outputs: int = 0
    boundary_bytes: int = 0
    """What the areas read and write, each for itself. A Reshape that stays a plain operator moves nothing."""
    boundary_tensors: int = 0
    """How many reads and writes those are."""
    unsized_tensors: int = 0
    """Those of them that have an unknown dimension, and so are missing from the bytes."""
    trims: int = 0


LABELS = {
    "areas": "areas",
    "kernels": "kernels",
    "distinct_kernels": "distinct kernels",
    "largest_kernel": "largest kernel",
    "most_inputs": "most inputs",
    "most_outputs": "most outputs",
    "boundary_bytes": "boundary bytes",
    "trims": "trims",
}
"""The counts that are shown to a reader. The table and the JSON have all."""


@dataclass(frozen=True)
class Plateau:
    """The limits from `first` to `last`, which all give the same areas."""

    first: int
    last: int
    counts: Counts
    kernels_gained: int = 0
    """How many more kernels it has than the plateau below, if the higher limit backfires."""
    capped: bool = False
    """It reaches past DVM's cap, which there trims in the flag's place."""
    is_final: bool = False
    """It also holds for every limit above `last`."""

    def holds(self, limit: int) -> bool:
        """Limits 0 and 1 are alike: neither lets two ops meet."""
        return self.first <= max(limit, 1) and (limit <= self.last or self.is_final)

    @property
    def span(self) -> str:
        if self.is_final:
            return f"{self.first} and up"
        return str(self.first) if self.first == self.last else f"{self.first}–{self.last}"


class Tally(NamedTuple):
    """One split, reduced to what a sweep keeps. Equal tallies mean equal results, in any process."""

    counts: Counts
    identities: frozenset[bytes]
    layout: bytes
    """A digest of which ops are together."""


def tally(split: Split) -> Tally:
    launched = [kernel_of(split, area) for area in split.areas]
    kernels = [each for each in launched if each.area.mode == "composite"]
    moved = [
        tensor.nbytes
        for each in launched
        if _moves_data(each)
        for tensor in _data((*each.body.inputs, *each.body.outputs))
    ]
    identities = frozenset(_digest(kernel_identity(kernel)) for kernel in kernels)
    counts = Counts(
        areas=len(split.areas),
        kernels=len(kernels),
        distinct_kernels=len(identities),
        largest_kernel=max((len(kernel.body.ops) for kernel in kernels), default=0),
        most_inputs=max((len(_data(kernel.body.inputs)) for kernel in kernels), default=0),
        most_outputs=max((len(_data(kernel.body.outputs)) for kernel in kernels), default=0),
        boundary_bytes=sum(filter(None, moved)),
        boundary_tensors=len(moved),
        unsized_tensors=moved.count(None),
        trims=len(split.trims),
    )
    return Tally(counts, identities, _digest(sorted((sorted(area.ops), area.mode) for area in split.areas)))


def total(tallies: Sequence[Tally]) -> Counts:
    """The counts of several clusters together."""
    if not tallies:
        return Counts()
    columns = dict(zip(Counts._fields, zip(*(each.counts for each in tallies), strict=True), strict=True))
    peaks = {name: max(columns[name]) for name in ("largest_kernel", "most_inputs", "most_outputs")}
    distinct = len(frozenset().union(*(each.identities for each in tallies)))
    return Counts(*map(sum, columns.values()))._replace(distinct_kernels=distinct, **peaks)


def _moves_data(launched: Kernel) -> bool:
    return launched.area.mode == "composite" or any(op.type != "Reshape" for op in launched.body.ops)


def _data(tensors: Sequence[Tensor]) -> list[Tensor]:
    return [tensor for tensor in tensors if tensor.dtype != MONAD]


def _digest(value: object) -> bytes:
    """Small to keep and to send, and unlike `hash` the same in every process."""
    return hashlib.blake2b(json.dumps(value, check_circular=False).encode(), digest_size=16).digest()
