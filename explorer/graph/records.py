"""What the real compiler and its profiler said of a model."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

from explorer.graph.graph import Graph, Op, renumbering

Shows = Literal["split", "graph", "bodies", "labels", "names", "clusters"]
"""How much the input shows of the compiler's result, from most to least.

split: the splitter's input and its output.
graph: its output alone, from which we have rejoined the clusters.
bodies: each kernel's ops, but no edge between kernels.
labels: the edges between kernels, but of their ops only the types.
names: the kernels' names alone.
clusters: the clusters' ops, without shapes, and no kernel.
"""


@dataclass(frozen=True, eq=False)
class RecordedKernel:
    """A kernel that the compiler made."""

    name: str
    """The kernel's full name in the dump after the splitter."""
    ops: tuple[Op, ...]
    """Its ops, which all come from one cluster of the splitter's input."""
    copies: frozenset[Op] = frozenset()
    """Those of its ops that belong to another kernel, and that it computes a second time."""


@dataclass(frozen=True, eq=False)
class Result:
    """What the compiler made of one graph."""

    file: str
    shows: Shows
    kernels: tuple[RecordedKernel, ...]
    final_names: Mapping[str, str]
    """For each kernel and plain op after the splitter, its name in the latest file, in that file's order.

    Parallel fusion gives several kernels one name.
    """
    packs: tuple[int, ...] | None = None
    """The number of kernels in each parallel launch, where a dump is late enough to tell."""
    added: tuple[str, ...] = ()
    """The names of kernels that passes after the splitter made of other ops."""
    target: str | None = None
    """The target, if the file shows which one wrote it."""

    def renamed(self, later: Iterable[str]) -> Result:
        """Returns the result with the names that a later file, such as a profile, has for its nodes."""
        new = renumbering(self.final_names.values(), later)
        return replace(self, final_names={first: new.get(n, n) for first, n in self.final_names.items()})


class PassDump(NamedTuple):
    """A graph as a pass left it."""

    name: str
    stage: int
    file: str
    graph: Graph


class Timing(NamedTuple):
    """All that a profile has of one kernel or plain op."""

    name: str
    seconds: float
    calls: int

    @property
    def is_fused(self) -> bool:
        return self.is_unnamed_kernel or self.name.rpartition("/")[2].startswith(("GraphKernel_", "Fused_"))

    @property
    def is_unnamed_kernel(self) -> bool:
        """The row stands for any of DVM's kernels, under the name of the program that runs them all."""
        return self.name.rpartition("/")[2].startswith(("vmain_mix_aiv", "vmain_mix_aic"))


@dataclass(frozen=True)
class Profile:
    """The rows of a profile, or of a table that lists kernels without times, such as an execution order."""

    file: str
    timings: tuple[Timing, ...]
    """The longest first. Without times, they are in the file's order."""
    targets: tuple[str, ...] = ()
    """The targets that can have written it, if not all can."""
    title: str = "a profile"
    """What the table is, as a sentence would say it."""
    with_nan: tuple[str, ...] = ()
    """The kernels and ops whose results hold NaN, according to a statistics dump."""

    @cached_property
    def seconds(self) -> float:
        return sum(timing.seconds for timing in self.timings)

    @property
    def has_times(self) -> bool:
        return self.seconds > 0

    @cached_property
    def fused_share(self) -> float:
        return sum(timing.seconds for timing in self.timings if timing.is_fused) / self.seconds
