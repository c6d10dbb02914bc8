"""Kernels and clusters of which a file gives little more than the names."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from explorer.fusion.editing import fused_node
from explorer.graph import Graph, InputError, Op, Tensor
from explorer.graph.graph import FUSED, OUTLINE, UniqueNames
from explorer.graph.progress import Progress
from explorer.graph.records import Profile
from explorer.graph.tensor import UNKNOWN_RANK
from explorer.readers import limits
from explorer.readers.text import read_lines

CLUSTER_LIST_START = "Source nodes of "

_LISTED_NODE = re.compile(r"(\S+) = @[^\s:]+:([^\s{]+)\{\[0\]: ValueNode<(\w+)> (\w+)(.*)\}")
_LISTED_OPERAND = re.compile(r", \[\d+\]: (?!ValueNode<)([^\s,]+)")


def label_of(name: str) -> str:
    """`Exp_Neg_split`, of `Default/GraphKernel_Exp_Neg_split-op0` or of `Fused_Exp_Neg_split_123456789`."""
    return re.sub(r"^(GraphKernel|Fused)_|_\d{6,}(_kernel\d*)?$|-op\d+(#\d+)?$", "", name.rpartition("/")[2])


def types_in(label: str) -> list[str]:
    """Returns the op types that the label of a cluster or kernel lists."""
    return [word for word in label.split("_") if word[:1].isupper()] or [label]


def is_primitive_kernel(op: Op) -> bool:
    """In its last passes, Ascend's pipeline turns each call of a fused graph into a primitive."""
    is_fused = op.body is None and any(each.startswith(f"{FUSED}_") for each in (op.type, op.short_name))
    return is_fused and not op.type.endswith("_packet")


def with_bodies(graph: Graph, known: Mapping[str, Op], names: UniqueNames) -> tuple[Graph, bool]:
    """A fused node for each such primitive, and whether `known` had the real body of every one."""
    fitted = {op: _fitted(op, known.get(op.name)) for op in graph.ops if is_primitive_kernel(op)}
    ops = (fitted[op] or outline(op, names) if op in fitted else op for op in graph.ops)
    return replace(graph, ops=tuple(ops)), all(fitted.values())


def _fitted(node: Op, kernel: Op | None) -> Op | None:
    if kernel is None or kernel.body is None:
        return None
    own, theirs = (*kernel.inputs, *kernel.outputs), (*node.inputs, *node.outputs)
    if [tensor.shape for tensor in own] != [tensor.shape for tensor in theirs]:
        return None
    shared = dict(zip(own, theirs, strict=True))

    def joined(tensors: Sequence[Tensor]) -> tuple[Tensor, ...]:
        return tuple(shared.get(tensor, tensor) for tensor in tensors)

    ops = [replace(op, inputs=joined(op.inputs), outputs=joined(op.outputs)) for op in kernel.body.ops]
    return replace(fused_node(node.name, kernel.body.name, ops, node.outputs), node_attrs=kernel.node_attrs)


def outline(node: Op, names: UniqueNames) -> Op:
    """The ops that a kernel's name lists. How they are wired is not known, so they stand in a row."""
    label = label_of(node.name)
    types = types_in(label)
    if len(types) > limits.CLUSTER_OPS:
        raise InputError(f"a kernel's name lists more ops than the limit of {limits.CLUSTER_OPS:,}")
    ops: list[Op] = []
    for number, op_type in enumerate(types):
        name = names.claim(f"{node.name}/{op_type}-op{number}")
        results = node.outputs if number == len(types) - 1 else ()
        outputs = (
            results if len(results) == 1 else (_unknown(name), *results)
        )  # which is its own is not known
        ops.append(
            Op(name, op_type, (ops[-1].output,) if ops else node.inputs, outputs, {}, OUTLINE, node.stack)
        )
    return fused_node(node.name, label, ops, node.outputs)


def profiled_graph(profile: Profile) -> Graph:
    """A node for each name in the profile, and no edge."""
    names, ops = UniqueNames(timing.name for timing in profile.timings), []
    for timing in profile.timings:
        op = Op(timing.name, label_of(timing.name), (), (_unknown(timing.name),))
        ops.append(outline(op, names) if timing.is_fused else op)
    return loose_graph(ops)


def loose_graph(ops: Sequence[Op]) -> Graph:
    """Of nodes whose surroundings are not known."""
    inputs = tuple(dict.fromkeys(tensor for op in ops for tensor in op.inputs))
    return Graph("kernels", inputs, tuple(ops), tuple(tensor for op in ops for tensor in op.outputs))


def read_cluster_list(file: Path, names: UniqueNames, progress: Progress) -> list[Op]:
    """`graph_kernel_cluster_*.txt`: the nodes that each cluster was made of, without their shapes."""
    clusters: list[Op] = []
    title, ops, made = "", list[Op](), dict[str, Tensor]()
    for number, line in read_lines(file, limits.DUMP_BYTES, progress):
        if line.startswith(CLUSTER_LIST_START) and not title:
            title = line.removeprefix(CLUSTER_LIST_START).partition(" ")[0]
        elif set(line) == {"="} and ops:
            if sum(len(types_in(op.type)) for op in ops) < len(types_in(label_of(title))):
                raise InputError(f"lines are missing: {title} names more ops than are listed", file, number)
            read = {tensor for op in ops for tensor in op.inputs}
            outputs = [op.output for op in ops if op.output not in read]
            clusters.append(fused_node(names.claim(title), label_of(title), ops, outputs))
            title, ops, made = "", [], {}
        elif title and not line.startswith(CLUSTER_LIST_START):
            if len(ops) >= limits.CLUSTER_OPS:
                raise InputError(f"the cluster has more ops than the limit of {limits.CLUSTER_OPS:,}", file)
            if node := _LISTED_NODE.match(line if line.endswith("}") else line + "}"):  # a matrix goes on
                if node[2] in made:
                    raise InputError("this node is listed twice, or after one that reads it", file, number)
                ops.append(_listed_op(node, made, names))
            elif not re.fullmatch(r"[][\d\s.e+-]+(\).*)?", line):
                raise InputError("this line should list a node of the cluster", file, number)
        else:
            raise InputError("lines are missing: a cluster has no start or no end", file, number)
    if title:
        raise InputError(f"the file is cut short: {title} has no end", file)
    return clusters


def _listed_op(node: re.Match[str], made: dict[str, Tensor], names: UniqueNames) -> Op:
    name, identity, kind, callee, operands = node.groups()
    inputs = tuple(made.setdefault(each, _unknown(each)) for each in _LISTED_OPERAND.findall(operands))
    made[identity] = _unknown(name)
    op_type = callee.removeprefix("PrimFunc_") if kind == "Primitive" else label_of(name)
    return Op(names.claim(name), op_type, inputs, (made[identity],), {}, OUTLINE)


def _unknown(name: str) -> Tensor:
    return Tensor(name, UNKNOWN_RANK, "unknown")
