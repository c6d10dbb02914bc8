"""The areas of a cluster at one moment, with the edges and the reach table that follow from them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from explorer.fusion.split.area import Mode
from explorer.fusion.split.op_classes import OpClass
from explorer.graph import Graph


class AreaState(NamedTuple):
    id: int
    ops: tuple[int, ...]
    """The numbers of its ops, the dominant first. Recompute can put an op there twice."""
    op_class: OpClass
    mode: Mode
    copies: frozenset[int] = frozenset()
    """Those of its ops that it computes again, although their home is another area."""
    stitches: tuple[int, ...] = ()
    """The ops at whose results the kernel's stages are stitched together."""


@dataclass(frozen=True, eq=False)
class Snapshot:
    graph: Graph
    areas: Mapping[int, AreaState]

    @cached_property
    def home(self) -> Mapping[int, int]:
        """The area of each op. A copy does not move an op's home."""
        held = {op: area.id for area in self.areas.values() for op in area.copies}
        return held | {
            op: area.id for area in self.areas.values() for op in area.ops if op not in area.copies
        }

    @cached_property
    def holders(self) -> Mapping[int, tuple[AreaState, ...]]:
        """The areas that compute each op."""
        holders: dict[int, tuple[AreaState, ...]] = {}
        for area in self.areas.values():
            alone = (area,)
            holders.update((op, holders[op] + alone if op in holders else alone) for op in set(area.ops))
        return holders

    @cached_property
    def users(self) -> Mapping[int, frozenset[int]]:
        """For each area, the areas that read from it."""
        users: dict[int, set[int]] = {area: set() for area in self.areas}
        for area in self.areas.values():
            read = {producer for op in area.ops for producer in self.graph.producers[op]}
            for producer in read.difference(area.ops):
                users[self.home[producer]].add(area.id)
        return {area: frozenset(found) for area, found in users.items()}

    @cached_property
    def order(self) -> tuple[int, ...]:
        """The areas with producers first, as far as cycles allow."""
        if len(self.areas) == 1:
            return tuple(self.areas)
        finished: list[int] = []
        seen: set[int] = set()
        stack = [(area, False) for area in self.areas]
        while stack:
            area, is_done = stack.pop()
            if is_done:
                finished.append(area)
            elif area not in seen:
                seen.add(area)
                stack.append((area, True))
                stack.extend((user, False) for user in sorted(self.users[area]))
        return tuple(reversed(finished))

    @cached_property
    def reach(self) -> Mapping[int, int]:
        """The reach table: bit b of row a is set if a path leads from area a to area b, or a is b."""
        rows = {area: 1 << area for area in self.areas}
        changed = True
        while changed:  # one round does it, unless the areas are cyclic
            changed = False
            for area in reversed(self.order):
                row = rows[area]
                for user in self.users[area]:
                    row |= rows[user]
                changed |= row != rows[area]
                rows[area] = row
        return rows

    def reaches(self, source: int, target: int) -> bool:
        return bool(self.reach[source] >> target & 1)

    def body(self, area: AreaState, name: str) -> Graph:
        """The area as a graph of its own. What it only copies is not among its outputs."""
        graph = self.graph.subgraph(area.ops, name)
        if not self._has_copies:
            return graph
        own = [tensor for op in sorted(set(area.ops) - area.copies) for tensor in self.graph.ops[op].outputs]
        outputs = [tensor for tensor in own if tensor in self._stored]
        # Every reader may have come by a copy since. MindSpore's splitter still reports the original.
        return Graph(name, graph.inputs, graph.ops, tuple(outputs or own[-1:] or graph.outputs))

    @cached_property
    def _has_copies(self) -> bool:
        return any(area.copies for area in self.areas.values())

    @cached_property
    def _stored(self) -> frozenset[object]:
        """The tensors that some area reads from memory, and the cluster's outputs."""
        inputs = (self.graph.subgraph(area.ops, "").inputs for area in self.areas.values())
        return frozenset(self.graph.outputs).union(*inputs)
