"""An `.ir` dump as a graph."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, NamedTuple

from explorer.graph import Graph, InputError, Op, Shape, Tensor
from explorer.graph.graph import FUSED, PLUMBING, UniqueNames
from explorer.graph.tensor import DTYPE_BYTES
from explorer.readers import limits
from explorer.readers.ir_listing import Listing, Node, Subgraph
from explorer.readers.ir_syntax import (
    Type,
    TypeTree,
    closing_bracket,
    leaves,
    parse_attrs,
    parse_constant,
    parse_device_types,
    parse_type,
    split_items,
)

Value = Tensor | list["Value"]
"""What a name in the dump stands for. A list is a tuple of the graph."""

_HEAD = re.compile(r"(?:(%\d+)\(.*?\) = )?(call @[^\s(]+|[^\s(]+)\(")
_PARAMETER = re.compile(r"(%para\d+)_?(.*?) ?: <(.*?)>(?: |$)(.*)")
_RESULT = re.compile(r".*\) -> \((.*)\)")


class _Statement(NamedTuple):
    """The first line of a node: `result = callee(arguments) tail`."""

    result: str | None
    callee: str
    arguments: list[str]
    tail: str


@dataclass
class _Scope:
    """One instance of a subgraph, while it is built."""

    values: dict[str, Value]
    ops: list[Op] = field(default_factory=list)
    constants: dict[str, Tensor] = field(default_factory=dict)


def build_graph(listing: Listing, names: UniqueNames) -> Graph:
    """The dump's main graph, with a body for each call of a fused subgraph."""
    builder = _Builder(listing, names)
    try:
        return builder.main_graph()
    except ValueError as error:
        raise InputError(str(error), listing.file, builder.line) from None


class _Builder:
    def __init__(self, listing: Listing, names: UniqueNames) -> None:
        self.line = 0
        self._listing = listing
        self._names = names
        self._inputs: list[Tensor] = []
        self._nodes_built = 0

    def main_graph(self) -> Graph:
        scope = _Scope({})
        for line, text in self._listing.parameters:
            self.line = line
            name, value = _parameter(text)
            scope.values[name] = value
            self._inputs += leaves(value)
        subgraph = self._listing.subgraphs[self._listing.entry]
        result = self._run(subgraph, scope, is_body=False)
        outputs = tuple(dict.fromkeys(leaves(result)))
        return Graph(subgraph.name, tuple(self._inputs), tuple(scope.ops), outputs)

    def _run(self, subgraph: Subgraph, scope: _Scope, *, is_body: bool) -> Value:
        """Add the subgraph's ops to the scope, and return its result."""
        self.line = subgraph.line
        self._nodes_built += len(subgraph.nodes)
        if self._nodes_built > limits.MODEL_OPS:
            raise ValueError(f"the graph has more ops than the limit of {limits.MODEL_OPS:,}")
        for position, node in enumerate(subgraph.nodes):
            self.line = node.line
            statement = _statement(node)
            arguments = [_argument(text, scope) for text in statement.arguments]
            to_go = len(subgraph.nodes) - 1 - position
            if statement.result is None and not to_go and len(arguments) == 1:
                return arguments[0]
            if statement.result != f"%{position}":
                raise ValueError(f"node %{position} should be here; lines are missing or out of order")
            if is_body and to_go == 1 and statement.callee == "MakeTuple":
                value: Value = arguments
            elif (body := self._fused_body(statement.callee)) is None:
                value = self._add_op(node, statement, arguments, scope)
            elif is_body:
                raise ValueError("a fused node is nested in another, which the splitter never sees")
            else:
                value = self._add_fused(node, statement, body, arguments, scope)
            scope.values[statement.result] = value
        raise ValueError(f"@{subgraph.name} does not end with a Return")

    def _fused_body(self, callee: str) -> Subgraph | None:
        if not callee.startswith("call @"):
            return None
        subgraph = self._listing.subgraphs.get(callee.removeprefix("call @"))
        if subgraph is None:
            raise ValueError(f"the dump does not list the subgraph of {callee}")
        return subgraph if "graph_kernel" in subgraph.attrs else None

    def _add_op(self, node: Node, statement: _Statement, arguments: list[Value], scope: _Scope) -> Value:
        op_type = statement.callee.removeprefix("PrimFunc_")
        if op_type.startswith("%"):  # the callee is a value, as after a Switch
            arguments = [_argument(op_type.partition("[")[0], scope), *arguments]
        if op_type.startswith(("call @", "%")):
            op_type = "Call"
        name = self._name(node)
        types = _result_types(node)
        if op_type == "TupleGetItem":
            arguments = _picked(arguments)
        if op_type in PLUMBING and op_type != "UpdateState" and arguments:
            value = _passed_on(arguments if op_type == "MakeTuple" else arguments[0], types, _slots(name))
        else:
            value = _tensors(types, iter(_device_types(node, types)), _slots(name))
        outputs = tuple(leaves(value)) or (Tensor(name, (), "tuple"),)
        attrs, node_attrs = _attrs(statement.tail)
        op = Op(name, op_type, tuple(leaves(arguments)), outputs, attrs, node_attrs, tuple(node.stack))
        scope.ops.append(op)
        return value

    def _add_fused(
        self, node: Node, statement: _Statement, subgraph: Subgraph, arguments: list[Value], scope: _Scope
    ) -> Value:
        name = self._name(node)
        if len(arguments) != len(subgraph.parameters):
            raise ValueError(f"@{subgraph.name} takes {len(subgraph.parameters)} arguments")
        if len(subgraph.nodes) > limits.CLUSTER_OPS:
            raise ValueError(f"the cluster has more ops than the limit of {limits.CLUSTER_OPS:,}")
        arguments = [self._as_input(argument) for argument in arguments]
        inner = _Scope(dict(zip(map(_reference, subgraph.parameters), arguments, strict=True)))
        result = self._run(subgraph, inner, is_body=True)
        self.line = node.line
        made = {tensor for op in inner.ops for tensor in op.outputs}
        inputs, outputs = (
            tuple(leaves(arguments)),
            tuple(dict.fromkeys(t for t in leaves(result) if t in made)),
        )
        if not outputs:
            raise ValueError(f"@{subgraph.name} computes nothing")
        body = Graph(subgraph.attrs["graph_kernel"], inputs, tuple(inner.ops), outputs)
        attrs, node_attrs = _attrs(statement.tail)
        scope.ops.append(Op(name, FUSED, inputs, outputs, attrs, node_attrs, tuple(node.stack), body=body))
        return result

    def _as_input(self, argument: Value) -> Value:
        """A body sees only a parameter where it was passed a constant."""
        if isinstance(argument, list) or not argument.is_constant:
            return argument
        self._inputs.append(replace(argument, is_constant=False))
        return self._inputs[-1]

    def _name(self, node: Node) -> str:
        if not node.name:
            raise ValueError("the node has no 'Fullname with scope' line")
        return self._names.claim(node.name)


def _statement(node: Node) -> _Statement:
    text = " ".join(node.text)
    head = _HEAD.match(text)
    end = closing_bracket(text, head.end() - 1) if head else None
    if head is None or end is None:
        raise ValueError("the node is incomplete: it should read %N(label) = Op(arguments)")
    return _Statement(head[1], head[2], split_items(text[head.end() : end]), text[end + 1 :])


def _argument(text: str, scope: _Scope) -> Value:
    if text.startswith("%"):
        if (value := scope.values.get(_reference(text))) is None:
            raise ValueError(f"{text[:80]} is used, but is not defined before this line")
        return value
    if text in scope.constants:
        return scope.constants[text]
    constant = parse_constant(text)
    if constant.value is not None or not constant.shape:  # tensors printed as [...] may differ
        scope.constants[text] = constant
    return constant


def _reference(text: str) -> str:
    """A parameter is known by its number: under control flow, its uses bear another name than it does."""
    return text.partition("_")[0]


def _parameter(text: str) -> tuple[str, Value]:
    if not (match := _PARAMETER.fullmatch(text)):
        raise ValueError("the parameter has no type")
    reference, name, inferred, rest = match.groups()
    types = parse_type(inferred)
    value = _tensors(types, iter(parse_device_types(rest)), _slots(name or reference[1:]))
    if isinstance(value, Tensor) and ("IsWeight: true" in rest or "has_default" in rest):
        value = replace(value, is_weight=True)
    return reference, value


def _result_types(node: Node) -> TypeTree:
    result = _RESULT.fullmatch(node.types[0]) if node.types else None
    if not result or result[1][:1] + result[1][-1:] != "<>":
        raise ValueError("the line after this node should give its types")
    return parse_type(result[1][1:-1])


def _device_types(node: Node, inferred: TypeTree) -> Sequence[Type]:
    """One for each inferred type, or none. A tuple that the device holds as one tensor has none."""
    types = parse_device_types(node.types[1].rpartition(" -> ")[2]) if len(node.types) > 1 else ()
    return types if len(types) == sum(1 for _ in leaves(inferred)) else ()


def _slots(name: str) -> Iterator[str]:
    yield name
    yield from (f"{name}:{slot}" for slot in range(1, limits.MODEL_OPS))


def _tensors(inferred: TypeTree, device_types: Iterator[Type], names: Iterator[str]) -> Value:
    if isinstance(inferred, list):
        return [_tensors(item, device_types, names) for item in inferred]
    device = next(device_types, inferred)
    if inferred.dtype not in DTYPE_BYTES:
        device = inferred
    dtype = device.dtype if device.dtype in DTYPE_BYTES else inferred.dtype
    logical_shape = None if device.shape == inferred.shape else inferred.shape
    return Tensor(next(names), device.shape, dtype, device.format, logical_shape=logical_shape)


def _passed_on(source: Value, types: TypeTree, names: Iterator[str]) -> Value:
    """The results of an op that only routes values. They have no device types, so take the source's."""
    if isinstance(source, list) and isinstance(types, list) and len(source) == len(types):
        return [_passed_on(item, kind, names) for item, kind in zip(source, types, strict=True)]
    if isinstance(source, Tensor) and isinstance(types, Type) and types.shape == _inferred_shape(source):
        return _tensors(types, iter([Type(source.shape, source.dtype, source.format)]), names)
    return _tensors(types, iter(()), names)


def _inferred_shape(tensor: Tensor) -> Shape:
    return tensor.shape if tensor.logical_shape is None else tensor.logical_shape


def _picked(arguments: list[Value]) -> list[Value]:
    match arguments:
        case [list() as items, Tensor(value=int() as index) as constant]:
            if not -len(items) <= index < len(items):
                raise ValueError(f"TupleGetItem picks item {index} of {len(items)}")
            return [items[index], constant]
    return arguments


@lru_cache(4096)
def _attrs(tail: str) -> tuple[Mapping[str, Any], Mapping[str, Any]]:
    return _attr_group(tail, "primitive_attrs: {"), _attr_group(tail, "cnode_attrs: {")


def _attr_group(tail: str, opening: str) -> Mapping[str, Any]:
    if (start := tail.find(opening)) < 0:
        return {}
    start += len(opening)
    if (end := closing_bracket(tail, start - 1)) is None:
        raise ValueError("the node's attributes are cut short")
    return parse_attrs(tail[start:end])
