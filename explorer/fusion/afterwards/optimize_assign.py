"""A value that a kernel assigns to a parameter need not be stored a second time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_
from typing import ClassVar

from explorer.fusion.compilation import Compilation
from explorer.fusion.decisions import Step
from explorer.fusion.editing import NO_EFFECTS, rebound
from explorer.fusion.passes import Pass
from explorer.fusion.reason import Reason
from explorer.graph import Graph, Op, Tensor


@dataclass(frozen=True, slots=True)
class ReadFromParameter(Reason):
    code: ClassVar[str] = "read-from-parameter"
    producer: Op
    parameter: Tensor

    def __str__(self) -> str:
        return (
            f"the result of {self.producer.short_name} is assigned to a parameter, so it is read from there"
        )


def optimize_assign(compilation: Compilation) -> None:
    """Lets the readers of a value that a kernel also assigns read the parameter instead."""
    graph = compilation.graph
    assigns = {op.inputs[1]: op for node in graph.fused_nodes if node.body for op in _assigns(node.body)}
    for tensor in _returned(graph) if assigns else ():
        assigns.pop(tensor, None)
    if not assigns:
        return
    bits = {value: 1 << number for number, value in enumerate(assigns)}
    after: dict[Tensor, int] = {}
    """For each tensor, the values whose kernel it needs by way of another of its outputs."""
    parameters: dict[Tensor, Tensor] = {}
    ops: list[Op] = []

    def emit(op_type: str, inputs: tuple[Tensor, ...], like: Tensor) -> Tensor:
        name = compilation.namer.claim(f"{inputs[1].name}/{op_type}-op0")
        ops.append(Op(name, op_type, inputs, (replace(like, name=name, is_constant=False),)))
        return ops[-1].output

    def read(value: Tensor, is_ordered: bool) -> Tensor:
        if is_ordered:
            return parameters[value]
        state = emit("UpdateState", (NO_EFFECTS, assigns[value].output), NO_EFFECTS)
        return emit("Load", (parameters[value], state), value)

    for op in graph.ops:
        behind = reduce(or_, [after.get(tensor, 0) for tensor in op.inputs], 0)
        if not parameters.keys().isdisjoint(op.inputs):
            op = rebound(op, {t: read(t, bool(behind & bits[t])) for t in op.inputs if t in parameters})
        own = 0
        for assign in _assigns(op.body) if op.body else ():
            if op.body and (value := assign.inputs[1]) in bits:
                parameters[value], own = assign.inputs[0], own | bits[value]
                producer = op.body.ops[op.body.producer[value]]
                compilation.steps.append(Step(ReadFromParameter(producer, assign.inputs[0]), (op,)))
        after.update((tensor, behind | own & ~bits.get(tensor, 0)) for tensor in op.outputs)
        ops.append(op)
    compilation.rebuild(ops)


def _assigns(body: Graph) -> Iterator[Op]:
    """Yields each Assign that writes one of the kernel's outputs into one of the kernel's inputs."""
    for op in body.ops if len(body.outputs) > 1 else ():
        if (
            op.type == "Assign"
            and {op.output, op.inputs[1]} <= set(body.outputs)
            and op.inputs[0] in body.inputs
        ):
            yield op


def _returned(graph: Graph) -> Iterator[Tensor]:
    """Yields the graph's results, and the tensors that reach them through tuples and Depends."""
    pending, seen = list(graph.outputs), set()
    while pending:
        yield (tensor := pending.pop())
        if tensor in graph.producer and (op := graph.ops[graph.producer[tensor]]) not in seen:
            seen.add(op)
            if op.type in ("MakeTuple", "Depend"):
                pending += op.inputs[: len(op.outputs)]
                yield from op.inputs[len(op.outputs) :]


PASS = Pass(optimize_assign, "afterwards", level=2)
