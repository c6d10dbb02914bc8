"""Common subexpression elimination after the split. All that it still finds are Reshapes."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace

from explorer.fusion.compilation import Compilation
from explorer.fusion.decisions import Merged, Step
from explorer.fusion.editing import rebound
from explorer.fusion.passes import Pass
from explorer.graph import Op, Tensor


def graph_kernel_cse(compilation: Compilation) -> None:
    """Merges the copies of a Reshape that ended up in one kernel, or outside all."""
    stand_ins: dict[Tensor, Tensor] = {}
    ops = list(_without_repeats(compilation.graph.ops, stand_ins, compilation.steps))
    if compilation.steps:
        compilation.rebuild(ops, stand_ins)


def _without_repeats(ops: Iterable[Op], stand_ins: dict[Tensor, Tensor], steps: list[Step]) -> Iterator[Op]:
    first: dict[Hashable, Op] = {}
    for stale in ops:
        op = rebound(stale, stand_ins) if stand_ins else stale
        if op.body is not None and sum([each.type == "Reshape" for each in op.body.ops]) > 1:
            inside: dict[Tensor, Tensor] = {}
            kept = tuple(_without_repeats(op.body.ops, inside, steps))
            outputs = tuple(dict.fromkeys(inside.get(tensor, tensor) for tensor in op.outputs))
            stand_ins.update((tensor, inside[tensor]) for tensor in op.outputs if tensor in inside)
            op = replace(op.body, ops=kept, outputs=outputs).as_node(op.name) if inside else op
        elif op.type == "Reshape":
            key = (*(t for t in op.inputs[1:] if not t.is_constant), op.inputs[0], op.output.shape)
            if (earlier := first.setdefault(key, op)) is not op:
                stand_ins[op.output] = earlier.output
                steps.append(Step(Merged(op, earlier), (op,), (earlier,)))
                continue
        yield op


PASS = Pass(graph_kernel_cse, "afterwards")
