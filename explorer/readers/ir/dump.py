"""An `.ir` dump as a graph."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, NamedTuple

from explorer.graph import Graph, InputError, Op, Tensor
from explorer.graph.graph import FUSED, PLUMBING, UniqueNames
from explorer.readers import limits
from explorer.readers.ir.listing import Listing, Node, Subgraph
from explorer.readers.ir.syntax import closing_bracket, leaves, parse_attrs, parse_constant, split_items
from explorer.readers.ir.tensor_types import (
    Value,
    argument_symbols,
    parameter_value,
    passed_on,
    read_formats,
    result_value,
    signature,
    with_symbols,
)

_HEAD = re.compile(r"(?:(%\d+)\(.*?\) = )?(call @[^\s(]+|%\w+\[.*?\]|[^\s(]+)\(")
_PARAMETER = re.compile(r"(%para\d+)_?(.*?) ?: <(.*?)>(?: |$)(.*)")
_ROUTING = PLUMBING - {"UpdateState"}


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
    needs_device_types: bool = False
    types: dict[str, str] = field(default_factory=dict)
    """As printed where each value is defined."""
    outer_symbols: dict[str, str] = field(default_factory=dict)
    """A body has its own names for the dimensions of the tensors that it shares with its caller."""
    ops: list[Op] = field(default_factory=list)
    constants: dict[str, Tensor] = field(default_factory=dict)


def build_graph(listing: Listing, names: UniqueNames, *, is_body: bool = False) -> Graph:
    """The dump's main graph, with a body for each call of a fused subgraph. DVM dumps a body on its own."""
    builder = _Builder(listing, names)
    try:
        return builder.main_graph(is_body)
    except ValueError as error:
        raise InputError(str(error), listing.file, builder.line) from None


class _Builder:
    def __init__(self, listing: Listing, names: UniqueNames) -> None:
        self.line = 0
        self._listing = listing
        self._names = names
        self._inputs: list[Tensor] = []
        self._nodes_built = 0
        nodes = (node for subgraph in listing.subgraphs.values() for node in subgraph.nodes)
        self._has_symbols = any("S:[" in line for node in nodes for line in node.types[1:2])

    def main_graph(self, is_body: bool) -> Graph:
        scope = _Scope({})
        for line, text in self._listing.parameters:
            self.line = line
            if not (match := _PARAMETER.fullmatch(text)):
                raise ValueError("the parameter has no type")
            reference, name, inferred, rest = match.groups()
            scope.types[reference] = inferred
            value = parameter_value(name or reference[1:], inferred, rest)
            value = scope.values[reference] = with_symbols(value, {}) if self._has_symbols else value
            self._inputs += leaves(value)
        subgraph = self._listing.subgraphs[self._listing.entry]
        result = self._run(subgraph, scope, is_body=is_body)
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
            self._take_captured(node, statement, scope)
            arguments = [_argument(text, scope) for text in statement.arguments]
            _check_types(node, statement, scope)
            to_go = len(subgraph.nodes) - 1 - position
            if statement.result is None and not to_go and len(arguments) == 1:
                return arguments[0]
            if statement.result != f"%{position}":
                raise ValueError(f"node %{position} should be here; lines are missing or out of order")
            if is_body and to_go == 1 and statement.callee == "MakeTuple":
                value: Value = arguments
            elif (body := self._fused_body(node, statement.callee)) is None:
                value = self._add_op(node, statement, arguments, scope)
            elif is_body:
                raise ValueError("a fused node is nested in another, which the splitter never sees")
            else:
                value = self._add_fused(node, statement, body, arguments, scope)
            scope.values[statement.result] = value
        raise ValueError(f"@{subgraph.name} does not end with a Return")

    def _take_captured(self, node: Node, statement: _Statement, scope: _Scope) -> None:
        """A branch reads its parent's values as `$(@parent:name)`. They are inputs, typed where used."""
        for slot, text in enumerate(statement.arguments):
            if text.startswith("$(@") and text not in scope.values:
                types = signature(node.types)[0]
                if len(types) != len(statement.arguments):
                    raise ValueError(f"the type of {text[:80]} is missing")
                scope.values[text] = parameter_value(text.rpartition(":")[2].rstrip(")"), types[slot], "")
                self._inputs += leaves(scope.values[text])

    def _fused_body(self, node: Node, callee: str) -> Subgraph | None:
        if not callee.startswith("call @"):
            return None
        subgraph = self._listing.subgraphs.get(callee.removeprefix("call @"))
        if subgraph is None:
            raise ValueError(f"the dump does not list the subgraph of {callee}")
        if "graph_kernel" in subgraph.attrs:
            return subgraph
        if f"/{FUSED}_" in (node.name or ""):
            raise ValueError(f"@{subgraph.name} is fused, but its 'graph_kernel' line is missing")
        return None

    def _add_op(self, node: Node, statement: _Statement, arguments: list[Value], scope: _Scope) -> Value:
        op_type = statement.callee.removeprefix("PrimFunc_")
        if op_type.startswith("%"):  # the callee is a value, as after a Switch
            arguments = [_argument(op_type.partition("[")[0], scope), *arguments]
        if op_type.startswith(("call @", "%")):
            op_type = "Call"
        name = self._name(node)
        if self._has_symbols:
            _learn_symbols(node, arguments, scope)
        if scope.needs_device_types and op_type not in PLUMBING and not node.has_device_types:
            raise ValueError("the line with this op's device types is missing")
        if op_type == "TupleGetItem":
            arguments = _picked(arguments)
        if op_type in _ROUTING and arguments:
            value = passed_on(name, node.types, arguments if op_type == "MakeTuple" else arguments[0])
        else:
            value = result_value(name, node.types)
        if self._has_symbols:
            value = with_symbols(value, scope.outer_symbols)
        outputs = tuple(leaves(value)) or (Tensor(name, (), "tuple"),)
        attrs, node_attrs = _attrs(statement.tail)
        inputs, formats = tuple(leaves(arguments)), read_formats(node.types)
        op = Op(name, op_type, inputs, outputs, attrs, node_attrs, tuple(node.stack), read_formats=formats)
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
        inner = _Scope(
            dict(zip(map(_reference, subgraph.parameters), arguments, strict=True)), node.has_device_types
        )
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
        if piece := subgraph.attrs.get("node_name"):
            node_attrs = {**node_attrs, "node_name": piece}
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
    if text in scope.values:
        return scope.values[text]
    if text in scope.constants:
        return scope.constants[text]
    constant = parse_constant(text)
    if constant.value is not None or not constant.shape:  # tensors printed as [...] may differ
        scope.constants[text] = constant
    return constant


def _check_types(node: Node, statement: _Statement, scope: _Scope) -> None:
    """Each use of a value repeats its type, which shows up a dump that was damaged or pieced together."""
    argument_types, result_type = signature(node.types)
    if len(argument_types) == len(statement.arguments):
        for argument, printed in zip(statement.arguments, argument_types, strict=True):
            if (defined := scope.types.get(_reference(argument), printed)) != printed:
                raise ValueError(f"{argument} is defined as <{defined[:80]}>, but used as <{printed[:80]}>")
    elif not any('"' in argument for argument in statement.arguments):  # quotes in text are not escaped
        raise ValueError(
            f"the node has {len(statement.arguments)} arguments, but {len(argument_types)} types"
        )
    if statement.result:
        scope.types[statement.result] = result_type


def _reference(text: str) -> str:
    """A parameter is known by its number: under control flow, its uses bear another name than it does."""
    return text.partition("_")[0]


def _learn_symbols(node: Node, arguments: list[Value], scope: _Scope) -> None:
    for argument, symbols in zip(arguments, argument_symbols(node.types), strict=False):
        if isinstance(argument, Tensor) and argument.symbols and len(argument.symbols) == len(symbols):
            for inner, outer, dim in zip(symbols, argument.symbols, argument.shape, strict=True):
                if dim < 0 and not inner.isdigit():
                    scope.outer_symbols.setdefault(inner, outer)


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
