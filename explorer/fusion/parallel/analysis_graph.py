"""The simplified graph in which parallel fusion looks for branches."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from explorer.fusion.editing import execution_order
from explorer.graph import MONAD, Graph, Op, Tensor

_BRIDGED = frozenset({"Reshape", "ExpandDims", "Squeeze", "TupleGetItem"})

Edges = Mapping[Op, tuple[Op, ...]]
_Editable = dict[Op, dict[Op, None]]


@dataclass(frozen=True, eq=False, repr=False)
class AnalysisGraph:
    """Vertices are the keys of `producers` and `users`, in MindSpore's order: Return comes first."""

    producers: Edges
    """Each vertex's producers. A removed shape-only op without producers stays here, and ends a walk."""
    users: Edges
    bridged: tuple[Op, ...]
    """The model's shape-only ops, which were replaced by edges."""
    cuts: tuple[tuple[Op, Op], ...]
    """The (producer, user) edges that the search ignores, though the dependence is real."""

    def __repr__(self) -> str:
        return f"<AnalysisGraph: {len(self.users)} vertices, {len(self.cuts)} cuts>"


def analyse(graph: Graph) -> AnalysisGraph:
    reads = _wiring(graph)
    producers: _Editable = {}
    users: _Editable = {}
    for op, sources in reversed(reads.items()):
        for vertex in (op, *sources):
            producers.setdefault(vertex, {})
            users.setdefault(vertex, {})
        for source in sources:
            producers[op][source] = users[source][op] = None
    bridged = set(_bridge(producers, users))
    cuts = _side_feeds(producers, users)
    for tail, head in cuts:
        del users[tail][head], producers[head][tail]
    return AnalysisGraph(
        _frozen(producers), _frozen(users), tuple(op for op in graph.ops if op in bridged), cuts
    )


def _wiring(graph: Graph) -> dict[Op, list[Op]]:
    """The ops that each op reads, producers first, with the nodes that our graphs only imply.

    Those are Return, the tuples of the outputs and of what an UpdateState or Depend waits for, and the
    TupleGetItems of a kernel with several outputs.
    """
    source: dict[Tensor, Tensor] = {}
    kernel_outputs: set[Tensor] = set()
    ops: list[Op] = []
    originals: dict[Op, Op] = {}

    def implied(op_type: str, name: str, inputs: Iterable[Tensor]) -> Tensor:
        ops.append(Op(name, op_type, tuple(inputs), (Tensor(name, (), MONAD),)))
        return ops[-1].output

    for op in graph.ops:
        inputs = [source.get(tensor, tensor) for tensor in op.inputs]
        if op.type == "TupleGetItem" and op.inputs and op.inputs[0] in kernel_outputs:
            source.update(dict.fromkeys(op.outputs, inputs[0]))
            continue
        if op.type == "UpdateState" and len(inputs) > 2:
            inputs[1:] = [implied("MakeTuple", f"{op.name}/attached", inputs[1:])]
        if op.type == "Depend" and len(op.outputs) == 1 < len(kernel_outputs.intersection(op.inputs[1:])):
            inputs[1:] = [implied("MakeTuple", f"{op.name}/attached", inputs[1:])]
        ops.append(replace(op, inputs=tuple(inputs)))
        originals[ops[-1]] = op
        if op.body is not None:
            kernel_outputs.update(op.outputs)
            if len(op.outputs) > 1:
                source.update({each: implied("TupleGetItem", each.name, [each]) for each in op.outputs})
    results = [source.get(tensor, tensor) for tensor in graph.outputs]
    made_by = {tensor: op for op in ops for tensor in op.outputs}
    if len({made_by.get(tensor, tensor) for tensor in results}) > 1:
        results = [implied("MakeTuple", "outputs", results)]
        made_by[results[0]] = ops[-1]
    returned = implied("Return", "Return", results)
    whole = Graph(graph.name, graph.inputs, tuple(ops), (returned,))
    return {
        originals.get(op, op): [originals.get(made_by[t], made_by[t]) for t in op.inputs if t in made_by]
        for op in execution_order(whole)
    }


def _bridge(producers: _Editable, users: _Editable) -> list[Op]:
    bridged = [op for op in users if op.type in _BRIDGED]
    for op in bridged:
        for producer in producers[op]:
            users[producer].pop(op, None)
            for user in users[op]:
                producers[user].pop(op, None)
                users[producer][user] = producers[user][producer] = None
    for op in bridged:
        del producers[op], users[op]
    return bridged


def _side_feeds(producers: _Editable, users: _Editable) -> tuple[tuple[Op, Op], ...]:
    """The last edge of each unforked chain that starts from nothing, such as the load of a weight."""
    cuts = []
    for start in (op for op, sources in producers.items() if not sources):
        for user in users[start]:
            tail, head = start, user
            while len(producers[head]) == len(users[head]) == 1:
                tail, head = head, next(iter(users[head]))
            cuts.append((tail, head))
    return tuple(cuts)


def _frozen(edges: _Editable) -> Edges:
    return {op: tuple(others) for op, others in edges.items()}
