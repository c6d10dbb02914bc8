"""Groups a run's ops, kernels and boundaries by the source lines that made them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any

from explorer.analysis.cost import Weigh, bytes_moved, is_launched
from explorer.analysis.times import times_of
from explorer.analysis.why import Boundary
from explorer.fusion.kernel import Kernel
from explorer.fusion.pipeline import Fusion
from explorer.graph import Frame, Op
from explorer.graph.graph import PLUMBING, distinct_lines


@dataclass(eq=False)
class SourceLine:
    frame: Frame
    ops: list[Op] = field(default_factory=list)
    kernels: list[list[Kernel]] = field(default_factory=list)
    """Each is a kernel with its repeats in other layers."""
    plain: list[Op] = field(default_factory=list)
    boundaries: list[Boundary] = field(default_factory=list)
    """Where a value that this line makes goes through memory, the largest first."""

    @property
    def uncertain_ops(self) -> list[Op]:
        """The ops that are listed here, but may come from another line."""
        return [op for op in self.ops if op.stack_is_approximate]


def source_lines(fusion: Fusion, rows: Iterable[Boundary], shown: Collection[Op]) -> list[SourceLine]:
    """Returns the lines of the ops in `shown`, by file and number. The user's own files come first."""
    lines: dict[tuple[str, int], SourceLine] = {}
    line_of: dict[Op, SourceLine] = {}
    for op in (op for prepared in fusion.prepared for op in prepared.graph.leaves() if op in shown):
        if op.type not in PLUMBING and (source := op.source):
            line = line_of[op] = lines.get(source[:2]) or lines.setdefault(source[:2], SourceLine(source))
            line.frame = line.frame if line.frame.text else source
            line.ops.append(op)
    repeats: dict[Hashable, list[Kernel]] = {}
    for kernel in fusion.kernels:
        if own := frozenset(line_of[op] for op in kernel.body.ops if op in line_of):
            uses = repeats.setdefault((own, tuple(sorted(op.type for op in kernel.body.ops))), [])
            for line in () if uses else own:
                line.kernels.append(uses)
            uses.append(kernel)
    for op in (op for graph in fusion.final_graphs for op in graph.ops if op in line_of and is_launched(op)):
        line_of[op].plain.append(op)
    for row in rows:
        if row.producer in line_of:
            line_of[row.producer].boundaries.append(row)
    weights: dict[str, int] = {}
    for line in lines.values():
        weights[line.frame.file] = weights.get(line.frame.file, 0) + len(line.ops)
    return sorted(
        lines.values(), key=lambda each: (each.frame.distance, -weights[each.frame.file], each.frame)
    )


@dataclass(eq=False)
class LineCost:
    frame: Frame
    op: Op
    launches: int = 0
    bytes: int = 0
    time_share: float = 0

    def to_json(self) -> dict[str, Any]:
        source = {"source": str(self.frame), "source_is_uncertain": self.frame.is_uncertain}
        return source | {"launches": self.launches, "bytes": self.bytes}


def costliest_lines(fusion: Fusion, fixed: Collection[Op], weigh: Weigh) -> list[LineCost]:
    """Ranks the source lines by the launches that fusion can affect, which are those not in `fixed`.

    A kernel counts for the line that most of its ops come from. An op whose line is uncertain adds nothing
    to a certain line, and the uncertain lines come last.
    """
    times = times_of(fusion)
    shares = {node: times.share(spent) for node, spent in node_seconds(fusion).items()} if times else {}
    lines: dict[Frame, LineCost] = {}
    for node in (
        op for graph in fusion.final_graphs for op in graph.ops if is_launched(op) and op not in fixed
    ):
        sources = [(source, op) for op in (node.body.ops if node.body else (node,)) if (source := op.source)]
        votes = Counter(source for source, _ in sources)
        if sources:
            source, op = min(
                sources, key=lambda each: (each[0].distance, each[0].is_uncertain, -votes[each[0]])
            )
            line = lines.get(source) or lines.setdefault(source, LineCost(source, op))
            line.launches, line.bytes = line.launches + 1, line.bytes + bytes_moved(node, weigh)
            line.time_share += shares.get(node, 0)
    return sorted(
        (lines[frame] for frame in distinct_lines(lines)),
        key=lambda line: (line.frame.is_uncertain, -line.time_share, -line.bytes, -line.launches),
    )


def node_seconds(fusion: Fusion) -> dict[Op, float]:
    """Returns the profile's time for each kernel node and plain op of the graphs after the split."""
    times = times_of(fusion)
    return (
        {kernel.node: spent for kernel, spent in (times.kernels or times.before_fusion).items()}
        | dict(times.plain_ops)
        if times
        else {}
    )
