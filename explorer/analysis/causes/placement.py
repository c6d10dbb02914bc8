"""Where each op of a run ended up, and the data that flows between ops."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from explorer.analysis.cost import is_launched
from explorer.fusion.pipeline import Fusion
from explorer.fusion.reason import listed
from explorer.fusion.split.snapshot import AreaState
from explorer.fusion.split.trace import Split
from explorer.graph import MONAD, Graph, Op, Tensor
from explorer.graph.graph import PLUMBING, distinct_lines
from explorer.graph.naming import labeller

_BARRIERS = ("Depend", "Load")
"""The ops that pass a value on, but that no cluster reaches across. Tuples are no barrier."""


class Place(NamedTuple):
    graph: int
    split: Split | None
    """The split of the op's cluster, or None for an op outside all clusters."""
    number: int
    """The op's number in its cluster, or else in the whole graph."""


class Edge(NamedTuple):
    producer: Op
    consumer: Op
    tensor: Tensor
    via: Op | None
    """A Depend or Load that the value passes on its way."""


class Grouping:
    """The final areas that compute each op of one cluster. Recompute puts an op in several."""

    def __init__(self, areas: Collection[AreaState]) -> None:
        self.areas: dict[int, Sequence[AreaState]] = {}
        """The areas that compute each op. The one that holds the original comes before those with copies."""
        for area in areas:
            alone = (area,)
            for number in dict.fromkeys(area.ops):
                held = self.areas.get(number, ())
                self.areas[number] = (
                    ((*held, area) if number in area.copies else (area, *held)) if held else alone
                )

    def shared(self, first: int, second: int) -> AreaState | None:
        """An area that holds both, a kernel if there is one."""
        both = [a for a in self.areas.get(first, ()) if any(a is b for b in self.areas.get(second, ()))]
        return max(both, key=lambda area: area.mode == "composite", default=None)

    def kernel(self, first: int, second: int) -> AreaState | None:
        area = self.shared(first, second)
        return area if area and area.mode == "composite" else None


class Placement:
    def __init__(self, fusion: Fusion) -> None:
        self.graphs = [prepared.graph for prepared in fusion.prepared]
        self.groupings = {split: Grouping(split.areas) for split in fusion.splits}
        self.places: dict[Op, Place] = {}
        self._nodes: dict[Split, Op] = {}
        splits = iter(fusion.splits)
        for index, graph in enumerate(self.graphs):
            for number, node in enumerate(graph.ops):
                if node.body is None:
                    self.places[node] = Place(index, None, number)
                else:
                    split = next(splits)
                    self._nodes[split] = node
                    self.places.update({op: Place(index, split, n) for n, op in enumerate(node.body.ops)})

    def areas(self, op: Op) -> Sequence[AreaState]:
        _, split, number = self.places[op]
        return self.groupings[split].areas.get(number, ()) if split else ()

    def node(self, op: Op) -> Op:
        """What stands for the op in the whole graph: its cluster, or itself."""
        split = self.places[op].split
        return self._nodes[split] if split else op

    def cluster(self, first: Op, second: Op) -> Split | None:
        """The cluster that holds both."""
        split = self.places[first].split
        return split if split is self.places[second].split else None

    def kernel(self, first: Op, second: Op) -> AreaState | None:
        """The kernel that computes both."""
        split = self.cluster(first, second)
        numbers = self.places[first].number, self.places[second].number
        return self.groupings[split].kernel(*numbers) if split else None

    def count_kernels(self, ops: Collection[Op]) -> int:
        return len(self._kernels(ops))

    def count_launches(self, ops: Collection[Op]) -> int:
        return self.count_kernels(ops) + sum(is_launched(op) and not self.kernel(op, op) for op in ops)

    def share_a_kernel(self, firsts: Iterable[Op], seconds: Iterable[Op]) -> bool:
        return not self._kernels(firsts).isdisjoint(self._kernels(seconds))

    def sharing(self, firsts: Iterable[Op], seconds: Iterable[Op]) -> tuple[Op, Op] | None:
        """Two different ops, one of each set, that are in one kernel."""
        held = {kernel: op for op in seconds for kernel in self._kernels([op])}
        pairs = ((op, held[kernel]) for op in firsts for kernel in self._kernels([op]) if kernel in held)
        return next((pair for pair in pairs if pair[0] is not pair[1]), None)

    def mates(self, op: Op) -> list[Op]:
        """Returns the other ops in the op's kernel, the nearest first."""
        _, split, number = self.places[op]
        kernel = self.kernel(op, op)
        others = sorted(set(kernel.ops) - {number}, key=lambda n: (abs(n - number), n)) if kernel else ()
        return [split.graph.ops[each] for each in others] if split else []

    def _kernels(self, ops: Iterable[Op]) -> set[tuple[Split | None, int]]:
        return {
            (self.places[op].split, area.id)
            for op in ops
            for area in self.areas(op)
            if area.mode == "composite"
        }

    def is_plumbing(self, op: Op) -> bool:
        return op.type in PLUMBING and self.places[op].split is None

    def edges(self) -> Iterator[Edge]:
        """Yields every edge of the model. Unlike `inputs`, it keeps nothing in memory."""
        return (edge for graph in self.graphs for _, edges in self._inputs_in(graph) for edge in edges)

    @cached_property
    def inputs(self) -> Mapping[Op, list[Edge]]:
        """For each op that computes something, the ops whose results it reads."""
        inputs: dict[Op, list[Edge]] = {}
        for graph in self.graphs:
            inputs.update(self._inputs_in(graph))
        return inputs

    @cached_property
    def outputs(self) -> Mapping[Op, list[Edge]]:
        outputs: dict[Op, list[Edge]] = {op: [] for op in self.inputs}
        for edge in chain.from_iterable(self.inputs.values()):
            outputs[edge.producer].append(edge)
        return outputs

    def around(self, op: Op) -> list[Edge]:
        return [*self.inputs.get(op, ()), *self.outputs.get(op, ())]

    def _inputs_in(self, graph: Graph) -> Iterator[tuple[Op, list[Edge]]]:
        sources: dict[Tensor, tuple[Op, Tensor, Op | None]] = {}
        for op in graph.leaves():
            if self.is_plumbing(op):
                for given, passed in zip(op.inputs, op.outputs, strict=False):
                    if given in sources and passed.dtype != MONAD:
                        producer, tensor, via = sources[given]
                        sources[passed] = producer, tensor, via or (op if op.type in _BARRIERS else None)
                continue
            read = [sources[tensor] for tensor in dict.fromkeys(op.inputs) if tensor in sources]
            yield op, [Edge(producer, op, tensor, via) for producer, tensor, via in read]
            for tensor in op.outputs:
                if tensor.dtype != MONAD:
                    sources[tensor] = op, tensor, None

    def is_cut(self, edge: Edge) -> bool:
        return self.kernel(edge.producer, edge.consumer) is None

    def links(self, firsts: Sequence[Op], seconds: Sequence[Op]) -> list[tuple[Op, Op, Edge]]:
        """The edges between two sets of ops, either way, each with its end in the first and the second."""
        others = set(seconds)
        return [
            (op, other, edge)
            for op in firsts
            for edge in self.around(op)
            if (other := edge.consumer if edge.producer is op else edge.producer) in others
        ]

    def closest_pair(self, firsts: Sequence[Op], seconds: Sequence[Op]) -> tuple[Op, Op]:
        """The two ops that stand for a question about two sets of them.

        That is the costliest edge between the sets, of those whose ends have not been fused with the other
        set at all. Failing that it is a fused pair, or else the ends of the shortest way.
        """
        links = self.links(firsts, seconds)
        settled = {op for link in links if not self.is_cut(link[2]) for op in link[:2]}
        if apart := [link for link in links if settled.isdisjoint(link[:2])]:
            return max(apart, key=lambda link: link[2].tensor.nbytes or 0)[:2]
        if links:
            return next(link[:2] for link in links if not self.is_cut(link[2]))
        if len(firsts) + len(seconds) > 2 and (route := self._shortest_path(firsts, seconds, directed=False)):
            return _end(route[0], firsts), _end(route[-1], seconds)
        return firsts[0], next((op for op in seconds if op is not firsts[0]), seconds[0])

    def route(self, first: Op, second: Op) -> list[Edge]:
        """The edges that would have to be fused: a single cut if there is one, else the flow of data."""
        if direct := [edge for edge in self.around(first) if second in (edge.producer, edge.consumer)]:
            return direct[:1]
        any_way = self._shortest_path([first], [second], directed=False)
        if sum(map(self.is_cut, any_way)) <= 1:
            return any_way
        return self._shortest_path([first], [second]) or self._shortest_path([second], [first]) or any_way

    def _shortest_path(
        self, starts: Collection[Op], ends: Collection[Op], *, directed: bool = True
    ) -> list[Edge]:
        """The path that leaves a kernel least often, from a start to an end. Empty if there is none."""
        goal = set(ends).difference(starts)
        came: dict[Op, Edge | None] = {}
        queue: deque[tuple[Op, Edge | None]] = deque((op, None) for op in starts)
        while queue:
            op, arrival = queue.popleft()
            if op in came:
                continue
            came[op] = arrival
            if op in goal:
                return _trail(op, came)
            for edge in self.outputs.get(op, ()) if directed else self.around(op):
                other = edge.consumer if edge.producer is op else edge.producer
                if other not in came:
                    (queue.appendleft if self.kernel(op, other) else queue.append)((other, edge))
        return []

    def label(self, op: Op) -> str:
        """Returns the shortest unique ending of the op's name, which a user can type back in."""
        return self._labeller(op)

    def cite(self, op: Op) -> str:
        return cited(self.label(op), op)

    def after(self, op: Op, text: str, pronoun: str = "it") -> str:
        """Replaces the op's name at the start of the text by a pronoun, for use right after a mention."""
        names = (
            name for name in (self.cite(op), self.label(op), op.short_name) if text.startswith(f"{name} ")
        )
        return next((pronoun + text.removeprefix(name) for name in names), text)

    @cached_property
    def _labeller(self) -> Callable[[Op], str]:
        return labeller(self.places)


def cited(label: str, op: Op | None = None) -> str:
    """The label with the op's source line."""
    if op is None or (source := op.source) is None:
        return label
    return f"{label} ({source.short})"


def source_lines(ops: Iterable[Op]) -> str:
    """Lists the ops' source lines, as in `model.py:12, 14 and loss.py:3`."""
    files: dict[str, set[int]] = {}
    for source in sorted(distinct_lines(op.source for op in ops), key=lambda each: each.is_uncertain):
        files.setdefault(source.short.rpartition(":")[0], set()).add(source.line)
    return listed([f"{file}:{', '.join(map(str, sorted(lines)))}" for file, lines in files.items()])


def _trail(op: Op, came: Mapping[Op, Edge | None]) -> list[Edge]:
    edges = []
    while edge := came[op]:
        edges.append(edge)
        op = edge.producer if edge.consumer is op else edge.consumer
    return edges[::-1]


def _end(edge: Edge, among: Collection[Op]) -> Op:
    return edge.producer if edge.producer in among else edge.consumer
