"""What is counted of a result: for one cluster, and summed over a model."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import repeat
from operator import mul
from typing import NamedTuple

from explorer.fusion.kernel import Kernel, kernel_of
from explorer.fusion.reuse import first_equals
from explorer.fusion.split.trace import Split
from explorer.graph import MONAD, Model
from explorer.kernels.composite import kernel_identity
from explorer.kernels.composite.program import Program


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


class _Launch(NamedTuple):
    """What is counted of one area."""

    moved: list[int | None]
    """The size of each read and write."""
    identity: bytes | None = None
    """Only a kernel has one, and the counts below."""
    ops: int = 0
    inputs: int = 0
    outputs: int = 0


KnownAreas = dict[Hashable, _Launch]
"""Of one cluster. Most of its areas come again at the next limit."""


def tally(split: Split, known: KnownAreas | None = None) -> Tally:
    if known is None or any(
        area.copies for area in split.areas
    ):  # with copies, the others decide its outputs
        known = {}
    layout = [(tuple(sorted(area.ops)), area.mode, area.stitches) for area in split.areas]
    launches = [
        known.get(key) or known.setdefault(key, _launch(kernel_of(split, area)))
        for key, area in zip(layout, split.areas, strict=True)
    ]
    moved = [size for each in launches for size in each.moved]
    identities = [each.identity for each in launches if each.identity]
    counts = Counts(
        areas=len(split.areas),
        kernels=len(identities),
        distinct_kernels=len(set(identities)),
        largest_kernel=max(each.ops for each in launches),
        most_inputs=max(each.inputs for each in launches),
        most_outputs=max(each.outputs for each in launches),
        boundary_bytes=sum(filter(None, moved)),
        boundary_tensors=len(moved),
        unsized_tensors=moved.count(None),
        trims=len(split.trims),
    )
    return Tally(counts, frozenset(identities), _digest(sorted(key[:2] for key in layout)))


def total(tallies: Sequence[Tally], repeats: Sequence[int] | None = None) -> Counts:
    """The counts of several clusters together. `repeats` says for how many each tally stands."""
    if not tallies:
        return Counts()
    columns = dict(zip(Counts._fields, zip(*(each.counts for each in tallies), strict=True), strict=True))
    peaks = {name: max(columns[name]) for name in ("largest_kernel", "most_inputs", "most_outputs")}
    identities = frozenset().union(*(each.identities for each in tallies))
    sums = (sum(map(mul, column, repeats or repeat(1))) for column in columns.values())
    return Counts(*sums)._replace(distinct_kernels=len(identities), **peaks)


def distinct(splits: Iterable[Split], model: Model) -> dict[Split, int]:
    """The first of each set of equal clusters with equal areas, and how many there are."""
    return Counter(first_equals(splits, model).values())


def counts_of(splits: Iterable[Split], model: Model) -> Counts:
    repeats = distinct(splits, model)
    return total(list(map(tally, repeats)), list(repeats.values()))


def _launch(kernel: Kernel) -> _Launch:
    body = kernel.body
    inputs, outputs = ([t.nbytes for t in side if t.dtype != MONAD] for side in (body.inputs, body.outputs))
    if kernel.area.mode == "basic":
        return _Launch(inputs + outputs if any(op.type != "Reshape" for op in body.ops) else [])
    identity = kernel_identity(kernel)
    digest = identity.digest if isinstance(identity, Program) else _digest(identity)
    return _Launch(inputs + outputs, digest, len(body.ops), len(inputs), len(outputs))


def _digest(value: object) -> bytes:
    """Small to keep and to send, and unlike `hash` the same in every process."""
    return hashlib.blake2b(repr(value).encode(), digest_size=16).digest()
