"""A model cut down for trials. A large one repeats itself, so a few stretches stand for the whole."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import count

from explorer.graph import CompiledGraph, Graph, Model, Op

WHOLE_UP_TO = 6_000
"""Ops."""
_STRETCHES, _STRETCH = 8, 400
_GOLDEN = 0.618


def trial_model(model: Model) -> tuple[Model, bool]:
    """Only what a prediction starts from; and whether that is the whole of it."""
    starts = [each.unfused or each.latest for each in model.graphs]
    size = sum(len(op.body.ops) if op.body else 1 for graph in starts for op in graph.ops)
    if size > WHOLE_UP_TO:
        places, kept = count(), set(_places(size))
        starts = [_excerpt(graph, lambda: next(places) in kept) for graph in starts]
    graphs = tuple(
        CompiledGraph(unfused=start) if each.unfused else CompiledGraph(clustered=start)
        for each, start in zip(model.graphs, starts, strict=True)
    )
    return replace(model, graphs=graphs, recorded={}, profile=None), size <= WHOLE_UP_TO


def _places(size: int) -> Iterator[int]:
    """The spacing is uneven, lest every stretch fall on the same part of a layer."""
    period = size // _STRETCHES
    for number in range(_STRETCHES):
        first = number * period + int(number * _GOLDEN % 1 * (period - _STRETCH))
        yield from range(first, first + _STRETCH)


def _excerpt(graph: Graph, keeps_next: Callable[[], bool]) -> Graph:
    kept = tuple(_kept(graph, keeps_next))
    made = dict.fromkeys(tensor for op in kept for tensor in op.outputs)
    read = dict.fromkeys(tensor for op in kept for tensor in op.inputs if not tensor.is_constant)
    inside = {op.name for op in kept}
    needed = {t for op in graph.ops if op.name not in inside for t in op.inputs}.union(graph.outputs)
    outputs = tuple(tensor for tensor in made if tensor in needed or tensor not in read)
    return Graph(graph.name, tuple(tensor for tensor in read if tensor not in made), kept, outputs)


def _kept(graph: Graph, keeps_next: Callable[[], bool]) -> Iterator[Op]:
    for op in graph.ops:
        numbers = [number for number in range(len(op.body.ops) if op.body else 1) if keeps_next()]
        if op.body and 0 < len(numbers) < len(op.body.ops):
            yield op.body.subgraph(numbers, op.body.name).as_node(op.name)
        elif numbers:
            yield op
