"""The reason for each difference between two runs, and the source lines that it comes from."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property

from explorer.analysis.causes.explainer import explainer_of
from explorer.analysis.causes.reasons import Cause, NoKernel
from explorer.analysis.diff.kernels import Regrouping
from explorer.analysis.diff.matching import Side, have_same_settings
from explorer.fusion.kernel import Kernel
from explorer.fusion.split.trace import Split
from explorer.graph import Frame, Op
from explorer.graph.naming import written_type


class Blame:
    """Runs with equal settings differ only through an edit, so their differences get the edit's lines.

    Otherwise a difference gets the lines of the ops between which one of the runs ends a kernel.
    """

    def __init__(self, a: Side, b: Side) -> None:
        self._a, self._b = a, b
        self._is_edit = have_same_settings(a.fusion, b.fusion)
        self._edits_at_cluster = cache(self._find_edits_at_cluster)

    def explain(self, found: Regrouping) -> tuple[Cause | None, tuple[Frame, ...]]:
        """Returns why the run with the smaller pieces keeps the ops apart, and the lines to look at."""
        own, other = found.own.side, found.other.side
        if found.kind in ("added", "lost", "changed"):
            cause = None if found.kernel else explainer_of(own.fusion).outsider(found.ops[0])
            extra, lacking = found.unmatched_ops
            lines = _lines(extra) or _lines(lacking)
        else:
            cause, ends = _why_apart(other, found.counterpart_ops)
            in_b = ends if other is self._b else found.own.counterparts(ends, other)
            lines = _lines(in_b or ends or found.ops)
        return cause, (self._is_edit and self._edited_lines(found)) or lines

    def _edited_lines(self, found: Regrouping) -> tuple[Frame, ...]:
        """The lines of the nearest unmatched ops: in the kernels, beside them, or in their clusters."""
        own, other = found.own.side, found.other.side
        groups = [(own, found.ops), *((other, found.other.ops[kernel]) for kernel in found.counterparts)]
        inside = [(side, op) for side, ops in groups for op in ops if op not in side.numbers]
        beside = [
            (side, op) for side, ops in groups for op in side.flow.neighbours(ops) if op not in side.numbers
        ]
        kernels: list[tuple[Side, Kernel | None]] = [(own, found.kernel)]
        kernels += [(other, kernel) for kernel in found.counterparts]
        if lines := self._lines_of_edits(inside) or self._lines_of_edits(beside):
            return lines
        clusters = dict.fromkeys((side.name, kernel.split) for side, kernel in kernels if kernel)
        if lines := self._lines_of_edits([each for key in clusters for each in self._edits_at_cluster(*key)]):
            return lines
        # One more use of a tensor adds a term to the sum of its gradients, and that sum has no line.
        only_sums = bool(inside) and all(written_type(op) == "AddN" for _, op in inside)
        return self._all_edited_lines if only_sums and len(self._all_edited_lines) == 1 else ()

    @cached_property
    def _all_edited_lines(self) -> tuple[Frame, ...]:
        return self._lines_of_edits([(side, op) for side in (self._a, self._b) for op in side.unmatched()])

    def _lines_of_edits(self, edits: Sequence[tuple[Side, Op]]) -> tuple[Frame, ...]:
        """B's lines are those that the user has now, so A's serve only where ops were just removed."""
        sure = [(side, op) for side, op in edits if not op.stack_is_approximate]
        return _lines(op for side, op in sure if side is self._b) or _lines(op for _, op in sure)

    def _find_edits_at_cluster(self, side_name: str, cluster: Split) -> list[tuple[Side, Op]]:
        side = self._a if side_name == self._a.name else self._b
        ops = [op for op in cluster.graph.ops if op in side.flow.links]
        return [(side, op) for op in (*ops, *side.flow.neighbours(ops)) if op not in side.numbers]


def _why_apart(side: Side, ops: Sequence[Op]) -> tuple[Cause | None, list[Op]]:
    """Explains a cut between these ops of one run, and returns the ops at that cut.

    A cut at an op that only this run has comes first, and then the cut that passes the most bytes.
    """
    explainer = explainer_of(side.fusion)
    placement = explainer.placement
    new = _new_ops_between(side, ops)
    edges = (edge for op in (*ops, *new) for edge in placement.inputs[op])
    members = {*ops, *new}
    if cuts := [edge for edge in edges if edge.producer in members and placement.is_cut(edge)]:
        edge = max(cuts, key=lambda edge: (edge.producer in new, edge.tensor.nbytes or 0))
        return explainer.edge(edge), [edge.producer, edge.consumer]
    cause = explainer.outsider(*ops)
    if cause is None and len(ops) == 1 and [len(area.ops) for area in placement.areas(ops[0])] == [1]:
        text = f"{placement.label(ops[0])} is joined by no other op, and alone it stays a plain operator"
        cause = Cause(NoKernel(), text)
    return cause, list(ops)


def _new_ops_between(side: Side, ops: Sequence[Op]) -> dict[Op, None]:
    """The unmatched ops through which data flows from some of these ops to others."""

    def reached(step: Callable[[Op], Iterable[Op]]) -> dict[Op, None]:
        found: dict[Op, None] = {}
        waiting = list(ops)
        while waiting:
            for op in step(waiting.pop()):
                if op not in side.numbers and op not in found:
                    found[op] = None
                    waiting.append(op)
        return found

    upstream = reached(side.flow.producers)
    return {op: None for op in reached(side.flow.readers) if op in upstream}


def _lines(ops: Iterable[Op]) -> tuple[Frame, ...]:
    """The lines of these ops, that with the most ops first. Only the surest kind of line is kept.

    A line of the user's beats one inside a library, and an op's own line beats one taken from a neighbour.
    """
    ranked = [((source.distance, op.stack_is_approximate), source) for op in ops if (source := op.source)]
    best = min((rank for rank, _ in ranked), default=None)
    return tuple(line for line, _ in Counter(line for rank, line in ranked if rank == best).most_common())
