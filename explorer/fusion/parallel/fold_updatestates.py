"""Loosens the single chain of side effects, under which no two optimizer kernels could be packed."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import groupby
from operator import or_
from typing import ClassVar

from explorer.fusion.compilation import Compilation
from explorer.fusion.decisions import Step
from explorer.fusion.editing import rebound
from explorer.fusion.passes import Pass
from explorer.fusion.reason import Reason, counted
from explorer.graph import Graph, Op, Tensor


@dataclass(frozen=True, slots=True)
class DependsDropped(Reason):
    code: ClassVar[str] = "depends-dropped"
    depends: tuple[Op, ...]

    def __str__(self) -> str:
        return f"a kernel is rid of {counted(len(self.depends), 'Depend')} on earlier side effects"


@dataclass(frozen=True, slots=True)
class Folded(Reason):
    code: ClassVar[str] = "updatestates-folded"
    folded: tuple[Op, ...]

    def __str__(self) -> str:
        return f"{len(self.folded):,} UpdateStates in a row become one, which waits for all their kernels"


def fold_updatestates(compilation: Compilation) -> None:
    """Frees kernels from waiting for each other's side effects, so that they can be packed."""
    graph = compilation.graph
    ops = list(_without_depends(graph, compilation.steps))
    from_kernels = {tensor for op in ops if op.body for tensor in op.outputs}
    readers: dict[Tensor, list[str]] = {op.output: [] for op in ops if op.type == "UpdateState"}
    for reader, tensor in ((op.type, t) for op in ops for t in op.inputs if t in readers):
        readers[tensor].append(reader)

    def only_orders_kernels(op: Op) -> bool:
        is_link = readers[op.output] in (["UpdateState"], ["Depend"])
        return is_link and not from_kernels.isdisjoint(op.inputs[1:])

    folded = {}
    for is_foldable, row in groupby((op for op in ops if op.type == "UpdateState"), only_orders_kernels):
        *earlier, last = row
        if is_foldable and earlier:
            awaited = (tensor for op in (last, *earlier) for tensor in op.inputs[1:])
            folded[last] = replace(last, inputs=(earlier[0].inputs[0], *awaited))
            compilation.steps.append(Step(Folded((*earlier, last)), (*earlier, last), (folded[last],)))
    if compilation.steps:
        compilation.rebuild(folded.get(op, op) for op in ops)


def _without_depends(graph: Graph, steps: list[Step]) -> Iterator[Op]:
    """A Depend that only a kernel reads is dropped, unless nothing else would wait for its second input."""
    reads = Counter(tensor for op in graph.ops for tensor in op.inputs)
    bits = {parameter: 1 << number for number, parameter in enumerate(_assigned_parameters(graph))}
    upstream = dict(bits)
    """For each tensor, which of those parameters are read on the way to it."""
    dropped: dict[Tensor, Op] = {}
    for op in graph.ops:
        if op.body and (gone := [dropped[tensor] for tensor in op.inputs if tensor in dropped]):
            op = rebound(op, {each.output: each.inputs[0] for each in gone})
            steps.append(Step(DependsDropped(tuple(gone)), tuple(gone), (op,)))
        if op.type == "Depend" and len(op.inputs) == 2 and (kernel := _only_kernel(op, graph)):
            awaited = op.inputs[1]
            assigned = bits.get(_first_input(kernel, dropped), 0) if _assigns_first_input(kernel) else 0
            if awaited not in graph.producer or (
                reads[awaited] > 1 and not assigned & upstream.get(awaited, 0)
            ):
                reads[awaited] -= 1
                dropped[op.output] = op
                continue
        if bits and (read := reduce(or_, [upstream.get(tensor, 0) for tensor in op.inputs], 0)):
            upstream.update(dict.fromkeys(op.outputs, read))
        yield op


def _only_kernel(depend: Op, graph: Graph) -> Op | None:
    readers: Sequence[int] = graph.readers.get(depend.output, ())
    return graph.ops[readers[0]] if len(readers) == 1 and graph.ops[readers[0]].body else None


def _assigns_first_input(kernel: Op) -> bool:
    """Whether the kernel assigns to its first input, the only one that MindSpore checks for a write."""
    ops = kernel.body.ops if kernel.body and kernel.inputs else ()
    return any(op.type == "Assign" and op.inputs[0] is kernel.inputs[0] for op in ops)


def _first_input(kernel: Op, depends: Mapping[Tensor, Op]) -> Tensor:
    first = kernel.inputs[0]
    return depends[first].inputs[0] if first in depends else first


def _assigned_parameters(graph: Graph) -> set[Tensor]:
    depends = {op.output: op for op in graph.ops if op.type == "Depend"}
    firsts = {_first_input(node, depends) for node in graph.fused_nodes if _assigns_first_input(node)}
    return firsts - graph.producer.keys()


PASS = Pass(fold_updatestates, "parallel", only_on=("GPU", "Ascend"), flag="enable_parallel_fusion")
