"""Recognises equal clusters, such as those of repeated layers, so that work on one serves for all."""

from collections.abc import Hashable, Mapping
from operator import attrgetter
from typing import Any
from weakref import WeakKeyDictionary

from explorer.graph import Graph

_FACTS = attrgetter("shape", "dtype", "format", "symbols", "is_constant", "is_sequence", "value")


class Forms:
    """Gives two bodies one number if they differ only in names and source lines."""

    def __init__(self) -> None:
        self.ops = 0
        """The number of ops in all distinct bodies so far, as a measure of the memory held."""
        self._numbers: dict[Hashable, int] = {}
        self._known: WeakKeyDictionary[Graph, int] = WeakKeyDictionary()
        self._texts: dict[int, tuple[object, str]] = {}

    def of(self, body: Graph) -> int:
        if (number := self._known.get(body)) is None:
            count = len(self._numbers)
            number = self._known[body] = self._numbers.setdefault(self._description(body), count)
            self.ops += len(body.ops) * (number == count)
        return number

    def _description(self, body: Graph) -> Hashable:
        places = {tensor: place for place, tensor in enumerate(dict.fromkeys(body.inputs))}
        parts: list[Hashable] = [len(places), *map(_FACTS, places)]
        for op in body.ops:
            parts += op.type, self._text(op.attrs), self._text(op.node_attrs)
            for tensor in op.inputs:
                if tensor not in places:  # a constant, whose name tells 1 from 1.0 and from True
                    places[tensor] = len(places)
                    parts += tensor.name, _FACTS(tensor)
                parts.append(places[tensor])
            for tensor in op.outputs:
                places[tensor] = len(places)
                parts.append(_FACTS(tensor))
        return *parts, tuple(map(places.get, body.outputs))

    def _text(self, attrs: Mapping[str, Any]) -> str:
        """Returns the attributes as text. It is cached, as the ops of a dump share equal attributes."""
        if (known := self._texts.get(id(attrs))) is None:
            if len(self._texts) > 4096:
                self._texts.clear()
            known = self._texts[id(attrs)] = attrs, repr(attrs)
        return known[1]
