"""The ops of one run that compute something, and the data that flows between them."""

from __future__ import annotations

from collections import deque
from collections.abc import Collection, Hashable, Iterable

from explorer.fusion.pipeline import Fusion
from explorer.graph import MONAD, Graph, Op, Tensor
from explorer.graph.graph import PLUMBING

Link = tuple[Hashable, Op]
"""An op, after a label that says how it is connected."""


class Flow:
    """Plumbing such as Load and TupleGetItem is looked through, since it differs between compiles."""

    def __init__(self, fusion: Fusion) -> None:
        self.links: dict[Op, list[tuple[int, Op]]] = {}
        """Each op's neighbours: a producer after the slot that it feeds, a reader after -1 minus its slot.

        The ops are in the order of their graphs.
        """
        self.ends: list[Link] = []
        """The ops that read an input or a weight of a graph, and those that give its results."""
        self.input_names: dict[Op, tuple[str, ...]] = {}
        """The inputs and weights that an op reads, if it reads any."""
        for prepared in fusion.prepared:
            self._add(prepared.graph)

    def _add(self, graph: Graph) -> None:
        origins: dict[Tensor, Op | str] = {tensor: tensor.name for tensor in graph.inputs}
        for op in graph.leaves():
            if op.type in PLUMBING:
                for given, passed in zip(op.inputs, op.outputs, strict=False):
                    if given in origins:
                        origins[passed] = origins[given]
                continue
            links = self.links[op] = []
            for slot, tensor in enumerate(op.inputs):
                origin = None if tensor.dtype == MONAD else origins.get(tensor)
                if isinstance(origin, Op):
                    links.append((slot, origin))
                    self.links[origin].append((-1 - slot, op))
                elif origin is not None:
                    self.ends.append((origin, op))
                    self.input_names[op] = (*self.input_names.get(op, ()), origin)
            for tensor in op.outputs:
                origins[tensor] = op
        results = map(origins.get, graph.outputs)
        self.ends += [(position, op) for position, op in enumerate(results) if isinstance(op, Op)]

    def producers(self, op: Op) -> list[Op]:
        return [other for slot, other in self.links[op] if slot >= 0]

    def readers(self, op: Op) -> list[Op]:
        return [other for slot, other in self.links[op] if slot < 0]

    def neighbours(self, ops: Iterable[Op]) -> list[Op]:
        return list(dict.fromkeys(other for op in ops for _, other in self.links[op]))

    def expansion(self, part: Op, excluded: Collection[Op]) -> list[Op]:
        """Returns this part of an expanded op, and the other parts of that op that are not excluded."""
        parts, queue = {part: None}, deque([part])
        while queue:
            for _, op in self.links[queue.popleft()]:
                if op not in parts and op not in excluded and _is_sibling(op, part):
                    parts[op] = None
                    queue.append(op)
        return list(parts)


def _is_sibling(op: Op, part: Op) -> bool:
    if op.node_attrs.get("expand_from") != part.node_attrs["expand_from"]:
        return False
    return op.stack_is_approximate or part.stack_is_approximate or op.source == part.source
