"""To and from networkx.

A node's `type` is `Input`, `Constant` or an op type. Nodes have `shape`, `dtype` and `format`; an op also has
`attrs`, a constant its `value`, and a result of the graph `is_output`. An edge has the reader's `slot` and,
where the producer has several results, the `item` that it carries.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import networkx as nx

from explorer.graph.builder import inferred_op
from explorer.graph.errors import ExplorerError
from explorer.graph.graph import Graph, Op, UniqueNames
from explorer.graph.tensor import DEFAULT_FORMAT, Tensor

INPUT, CONSTANT = "Input", "Constant"


def to_networkx(name: str, graphs: Sequence[Graph]) -> nx.MultiDiGraph[str]:
    result: nx.MultiDiGraph[str] = nx.MultiDiGraph(name=name)
    names = UniqueNames(op.name for graph in graphs for op in graph.leaves())
    origin: dict[Tensor, tuple[str, int]] = {}
    for graph in graphs:
        for node in graph.ops:
            for op in node.body.ops if node.body else (node,):
                _add_op(result, op, origin, names)
                if node.body:
                    result.nodes[op.name]["cluster"] = node.name
        for tensor in graph.outputs:
            if tensor in origin:
                result.nodes[origin[tensor][0]]["is_output"] = True
    return result


def _add_op(
    graph: nx.MultiDiGraph[str], op: Op, origin: dict[Tensor, tuple[str, int]], names: UniqueNames
) -> None:
    for tensor in op.inputs:
        if tensor not in origin:
            origin[tensor] = names.claim(tensor.name), 0
            kind = {"type": CONSTANT, "value": tensor.value} if tensor.is_constant else {"type": INPUT}
            graph.add_node(origin[tensor][0], **kind, **_describe(tensor))
    graph.add_node(op.name, type=op.type, attrs=dict(op.attrs), **_describe(op.output))
    if len(op.outputs) > 1:
        graph.nodes[op.name]["results"] = [_describe(tensor) for tensor in op.outputs]
    for slot, tensor in enumerate(op.inputs):
        graph.add_edge(origin[tensor][0], op.name, slot=slot, item=origin[tensor][1])
    origin.update({tensor: (op.name, item) for item, tensor in enumerate(op.outputs)})


def _describe(tensor: Tensor) -> dict[str, Any]:
    optional = {"symbols": tensor.symbols, "is_weight": tensor.is_weight}
    always = {"shape": tensor.shape, "dtype": tensor.dtype, "format": tensor.format}
    return always | {key: value for key, value in optional.items() if value}


def from_networkx(source: nx.DiGraph[Any]) -> Graph:
    if not isinstance(source, nx.DiGraph) or not nx.is_directed_acyclic_graph(source):
        raise ExplorerError("Expected a networkx graph that is directed and has no cycle.")
    position = {node: index for index, node in enumerate(source)}
    results: dict[Any, tuple[Tensor, ...]] = {}
    inputs: list[Tensor] = []
    outputs: list[Tensor] = []
    ops = []
    for node in nx.lexicographical_topological_sort(source, key=position.__getitem__):
        data = source.nodes[node]
        if "type" not in data:
            raise ExplorerError(
                f"Node {node!r} has no 'type': give it {INPUT!r} or an op type such as 'Add'."
            )
        if data["type"] in (INPUT, CONSTANT):
            results[node] = (_tensor(str(node), data),)
            inputs += results[node] if data["type"] == INPUT else ()
            continue
        edges = sorted(source.in_edges(node, data=True), key=lambda edge: edge[2].get("slot", 0))
        op = _op(str(node), data, tuple(results[tail][edge.get("item", 0)] for tail, _, edge in edges))
        ops.append(op)
        results[node] = op.outputs
        if data.get("is_output") or not source.out_degree(node):
            outputs += op.outputs
    if not ops:
        raise ExplorerError("The networkx graph has no ops.")
    return Graph(source.name or "graph", tuple(inputs), tuple(ops), tuple(outputs))


def _tensor(name: str, data: dict[str, Any]) -> Tensor:
    is_constant = data.get("type") == CONSTANT
    if "shape" not in data and not is_constant:
        raise ExplorerError(f"Node {name!r} has no 'shape'.")
    return Tensor(
        name,
        tuple(data.get("shape", ())),
        data.get("dtype", "float32"),
        data.get("format", DEFAULT_FORMAT),
        is_constant=is_constant,
        value=data.get("value"),
        is_weight=data.get("is_weight", False),
        symbols=data.get("symbols"),
    )


def _op(name: str, data: dict[str, Any], inputs: tuple[Tensor, ...]) -> Op:
    attrs = data.get("attrs", {})
    if "shape" in data:
        dtype = {"dtype": inputs[0].dtype} if inputs else {}
        outputs = tuple(_tensor(name, dtype | each) for each in data.get("results", [data]))
        return Op(name, data["type"], inputs, outputs, attrs)
    return inferred_op(name, data["type"], inputs, attrs)
