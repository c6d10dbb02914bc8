"""Finds which op of run B is which op of run A.

Names do not tell, because MindSpore numbers its ops afresh in every compile. Line numbers do not tell
either, because an edit shifts all lines below it. So an op is described by its type, its result, its
constants and the *text* of its source line, and the match spreads from op to op along the flow of data.
It starts at the model's inputs, weights and results, and at ops that are the only one of their
description in their Cell. The ops that are left over are tried again with ever looser descriptions.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from explorer.analysis.diff.flow import Flow, Link
from explorer.fusion.pipeline import Fusion
from explorer.graph import Graph, Model, Op
from explorer.graph.naming import type_family, written_type

Describe = Callable[[Op, Flow], Hashable]
View = Callable[["Side", Op], Sequence[Link]]
"""Gives the ops that count as an op's neighbours."""
_Pair = tuple[Op, Op]
_Groups = Iterator[tuple[list[Op], list[Op]]]


class Side(NamedTuple):
    """One of the two runs, and which of its ops the other run has too."""

    name: str
    """`A` or `B`."""
    fusion: Fusion
    flow: Flow
    numbers: dict[Op, int]
    """An op and its counterpart have the same number. An op with no counterpart is absent.

    Where only one run expands an op, all the parts have the number of the whole op.
    """

    def unmatched(self) -> list[Op]:
        return [op for op in self.flow.links if op not in self.numbers]


def match(a: Fusion, b: Fusion, *, by_name: bool) -> tuple[Side, Side]:
    """`by_name` says that both runs start from the same graphs, so that equal names mean the same op."""
    matcher = _Matcher(Side("A", a, Flow(a), {}), Side("B", b, Flow(b), {}))
    if by_name:
        matcher.pair_by_name()
        matcher.spread(_family, _by_direction, break_ties=True)
    else:
        for describe in (_line_and_operands, _line):
            matcher.spread(describe)
            matcher.start_anywhere(describe)
        matcher.spread(_operands, break_ties=True)
        matcher.spread(_operands, _past_unmatched)
        matcher.spread(_family, _by_direction, break_ties=True)
        matcher.spread(_type, _past_unmatched)
    return matcher.a, matcher.b


def have_same_settings(a: Fusion, b: Fusion) -> bool:
    """Whether the runs have the same target, release, patterns and values of all flags."""
    left, right = ((run.settings.target, run.settings.release, run.settings.values) for run in (a, b))
    return left == right and a.custom == b.custom


def have_same_graphs(a: Model, b: Model) -> bool:
    """Whether both models have the same ops, under the same names, connected in the same way."""
    left, right = ([g for each in model.graphs for g in (each.unfused, each.clustered)] for model in (a, b))
    return a is b or (len(left) == len(right) and all(map(_is_same_graph, left, right)))


def _is_same_graph(a: Graph | None, b: Graph | None) -> bool:
    if a is None or b is None:
        return a is b
    left, right = list(a.leaves()), list(b.leaves())
    return len(left) == len(right) and all(
        _wiring(ours) == _wiring(theirs) for ours, theirs in zip(left, right, strict=True)
    )


def _wiring(op: Op) -> Hashable:
    return op.name, op.type, *[tensor.name for tensor in op.inputs if not tensor.is_constant]


def _line_text(op: Op) -> str:
    source = None if op.stack_is_approximate else op.source
    return source.text.strip() if source else ""


def _operands(op: Op, flow: Flow) -> Hashable:
    results = [(tensor.shape, tensor.dtype) for tensor in op.outputs]
    constants = [repr(tensor.value) for tensor in op.inputs if tensor.is_constant]
    return op.type, written_type(op), flow.input_names.get(op), *results, *constants


def _line_and_operands(op: Op, flow: Flow) -> Hashable:
    return _line_text(op), _operands(op, flow)


def _line(op: Op, flow: Flow) -> Hashable:
    """Still fits after a change of shapes or dtypes. An op with no line gets None, which fits nothing."""
    text = _line_text(op)
    return (text, op.type, written_type(op)) if text else None


def _family(op: Op, flow: Flow) -> Hashable:
    """Still fits on another device, which may have MatMul for MatMulExt, or the parts of an expanded op."""
    return type_family(written_type(op))


def _type(op: Op, flow: Flow) -> Hashable:
    """Fits the Mul that an expanded Square leaves to a Mul that the user wrote."""
    return op.type


def _by_slot(side: Side, op: Op) -> Sequence[Link]:
    return side.flow.links[op]


def _by_direction(side: Side, op: Op) -> Sequence[Link]:
    """Forgets the operand slots, and keeps only whether a neighbour is a producer or a reader."""
    return list(dict.fromkeys((slot >= 0, other) for slot, other in side.flow.links[op]))


def _past_unmatched(side: Side, op: Op) -> Sequence[Link]:
    """Also has the ops just beyond an unmatched neighbour, such as a Reshape that only this run has."""
    near = [(way, other) for way, other in _by_direction(side, op) if other not in side.numbers]
    far = [link for way, other in near for link in _by_direction(side, other) if link[0] == way]
    return list(dict.fromkeys(near + far))


class _Matcher:
    def __init__(self, a: Side, b: Side) -> None:
        self.a, self.b = a, b
        self._pairs: list[_Pair] = []
        self._describe = cache(lambda describe, op, flow: describe(op, flow))

    def pair_by_name(self) -> None:
        named = {op.name: op for op in self.b.flow.links}
        for op in self.a.flow.links:
            if op.name in named:
                self._pair(op, named[op.name])

    def spread(self, describe: Describe, view: View = _by_slot, *, break_ties: bool = False) -> None:
        """Pairs the ops that have the same description and the same place beside a matched op.

        With `break_ties`, a second round also pairs several such ops, in the order of their graphs.
        """
        a, b = self.a, self.b
        for in_order in (False, True) if break_ties else (False,):
            frontier = {a.numbers.get(op) for op in a.flow.neighbours(a.unmatched())}
            starts = [pair for pair in self._pairs if a.numbers[pair[0]] in frontier]
            starts += self._pair_among(a.flow.ends, b.flow.ends, describe, in_order)
            self._spread_from(starts, describe, view, in_order=in_order)

    def start_anywhere(self, describe: Describe) -> None:
        """Pairs ops of the same description wherever they are, the surest first, and spreads from each.

        The Cell only helps to choose, because MindSpore often gives a repeated Cell the scope of the first.
        """
        rounds: list[tuple[bool, Callable[[int, int], bool]]] = [
            (False, lambda ours, theirs: ours == theirs == 1),
            (True, lambda ours, theirs: ours == theirs),
            (False, lambda ours, theirs: True),
        ]
        for by_cell, is_sure in rounds:
            left, right = (
                [(op.name.rpartition("/")[0] if by_cell else "", op) for op in side.unmatched()]
                for side in (self.a, self.b)
            )
            for ours, theirs in list(self._groups(left, right, describe)):
                if is_sure(len(ours), len(theirs)):
                    for pair in self._pair_in_order(ours, theirs):
                        self._spread_from([pair], describe)

    def _spread_from(
        self, starts: Iterable[_Pair], describe: Describe, view: View = _by_slot, *, in_order: bool = False
    ) -> None:
        queue = deque(starts)
        while queue:
            ours, theirs = queue.popleft()
            queue.extend(self._pair_among(view(self.a, ours), view(self.b, theirs), describe, in_order))

    def _pair_among(
        self, left: Sequence[Link], right: Sequence[Link], describe: Describe, in_order: bool
    ) -> Iterator[_Pair]:
        for ours, theirs in self._groups(left, right, describe):
            if in_order or len(ours) == len(theirs) == 1:
                yield from self._pair_in_order(ours, theirs)

    def _groups(self, left: Sequence[Link], right: Sequence[Link], describe: Describe) -> _Groups:
        """Yields the unmatched ops of A and of B that have the same label and description."""
        ours = self._grouped(self.a, left, describe)
        theirs = self._grouped(self.b, right, describe) if ours else {}
        return ((ops, theirs[key]) for key, ops in ours.items() if key in theirs)

    def _grouped(self, side: Side, links: Sequence[Link], describe: Describe) -> dict[Hashable, list[Op]]:
        groups: dict[Hashable, list[Op]] = {}
        for label, op in links:
            if op not in side.numbers and (description := self._describe(describe, op, side.flow)):
                groups.setdefault((label, description), []).append(op)
        return groups

    def _pair_in_order(self, ours: Sequence[Op], theirs: Sequence[Op]) -> Iterator[_Pair]:
        """Skips the ops that are matched by the time their turn comes."""
        left = (op for op in ours if op not in self.a.numbers)
        right = (op for op in theirs if op not in self.b.numbers)
        for pair in zip(left, right, strict=False):
            yield from self._pair(*pair)

    def _pair(self, ours: Op, theirs: Op) -> list[_Pair]:
        """Returns the new pairs. They are several if just one of the two is a part of an expanded op."""
        left, right = [ours], [theirs]
        if _is_part_of(ours, theirs):
            left = self.a.flow.expansion(ours, self.a.numbers)
        elif _is_part_of(theirs, ours):
            right = self.b.flow.expansion(theirs, self.b.numbers)
        number, pairs = len(self._pairs), [(one, other) for one in left for other in right]
        for one, other in pairs:
            self.a.numbers[one] = self.b.numbers[other] = number
        self._pairs += pairs
        return pairs


def _is_part_of(part: Op, whole: Op) -> bool:
    if "expand_from" not in part.node_attrs or "expand_from" in whole.node_attrs:
        return False
    return type_family(written_type(part)) == type_family(whole.type)
