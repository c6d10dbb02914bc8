"""Adds zeroing kernels for sums that several thread blocks add into one buffer."""

from dataclasses import dataclass, replace
from itertools import takewhile
from math import prod
from typing import ClassVar

from explorer.fusion.compilation import Compilation
from explorer.fusion.decisions import Step
from explorer.fusion.editing import integers, needed_ops, rebound
from explorer.fusion.editor import derived
from explorer.fusion.kernel import Kernel, ZeroingKernel
from explorer.fusion.passes import Pass
from explorer.fusion.reason import Reason
from explorer.fusion.split.gpu.nodes import whole_numbers
from explorer.fusion.split.gpu.reductions import ATOMIC_ROW
from explorer.fusion.stages import EARLY, stage_of
from explorer.graph import Graph, Op, Tensor

_ASCEND_CORES = 32


@dataclass(frozen=True, slots=True)
class AtomicClean(Reason):
    code: ClassVar[str] = "atomic-clean"
    op: Op
    cause: str

    def __str__(self) -> str:
        return (
            f"{self.op.short_name} {self.cause}, so it adds atomically, and one more kernel zeroes its result"
        )


def atomic_clean(compilation: Compilation) -> None:
    """Adds a kernel that zeroes the result of each sum that is done with atomic adds."""
    target, graph = compilation.settings.target, compilation.graph
    why_atomic = _on_gpu if target.device == "GPU" else _on_ascend
    # An unmarked cluster of gpu-dynamic is the input of the second split, which comes after this pass.
    stages = (EARLY,) if target.name == "gpu-dynamic" else (EARLY, None)
    buffers: dict[Tensor, tuple[Tensor, Tensor]] = {}
    """For each sum, its buffer and the output that says that the buffer is complete."""
    ops: list[Op] = []

    def read(tensor: Tensor) -> Tensor:
        if tensor not in buffers:
            return tensor
        name = compilation.namer.claim(f"{tensor.name}/Depend-op0")
        ops.append(Op(name, "Depend", buffers[tensor], (replace(tensor, name=name),)))
        return ops[-1].output

    for op in graph.ops:
        if not buffers.keys().isdisjoint(op.inputs):
            inputs = tuple(map(read, op.inputs))
            op = (
                rebound(op, dict(zip(op.inputs, inputs, strict=True)))
                if op.body
                else replace(op, inputs=inputs)
            )
        if (
            op.body
            and stage_of(op.body) in stages
            and (total := _only_sum(op.body))
            and (cause := why_atomic(total))
        ):
            zeroing = _zeroing_kernel(total, compilation.kernels[op.name])
            compilation.kernels[zeroing.name] = zeroing
            adding = _adding_into(op.body, total, zeroing.node.output).as_node(op.name)
            buffers[total.output] = zeroing.node.output, adding.outputs[op.outputs.index(total.output)]
            compilation.steps.append(Step(AtomicClean(total, cause), (op,), (zeroing.node, adding)))
            ops += zeroing.node, adding
        else:
            ops.append(op)
    if buffers:
        results = {tensor: read(tensor) for tensor in graph.outputs}
        compilation.rebuild(ops, results=results)


def _only_sum(body: Graph) -> Op | None:
    """Returns the kernel's one final ReduceSum, unless it needs the result of another ReduceSum."""
    sums = [op for op in body.ops if op.type == "ReduceSum"]
    last = [op for op in sums if op.output in body.outputs and op.output not in body.readers]
    if len(last) != 1:
        return None
    if len(sums) > 1 and not set(sums).isdisjoint(needed_ops(body.ops, last[0].inputs)):
        return None
    return last[0]


def _axes(total: Op) -> set[int]:
    rank, operands = len(total.inputs[0].shape), total.operands
    given = whole_numbers(operands[1].value if len(operands) > 1 else total.attrs.get("axis"))
    return {axis % rank for axis in given or range(rank)} if rank else set()


def _on_gpu(total: Op) -> str | None:
    shape, axes = total.inputs[0].shape, _axes(total)
    if len(shape) - 1 not in axes:
        return "keeps its last axis"
    if (size := prod(shape[axis] for axis in axes)) < 0:
        return "sums over an unknown dimension"
    return f"sums {size:,} elements at a time" if size >= ATOMIC_ROW else None


def _on_ascend(total: Op) -> str | None:
    shape, axes = total.inputs[0].shape, _axes(total)
    rows = prod(shape[axis] for axis in takewhile(lambda axis: axis not in axes, range(len(shape))))
    is_wanted = total.inputs[0].dtype == "float32" and rows < _ASCEND_CORES
    return f"has too few rows for {_ASCEND_CORES} cores" if is_wanted else None


def _zeroing_kernel(total: Op, owner: Kernel) -> ZeroingKernel:
    like, ops = total.output, []

    def emit(op_type: str, inputs: tuple[Tensor, ...], result: Tensor, **attrs: str) -> Tensor:
        name = f"{total.name}/{op_type}-op0"
        ops.append(
            replace(derived(total, op_type, inputs, replace(result, name=name), attrs, name), node_attrs={})
        )
        return ops[-1].output

    is_half = like.dtype == "float16"
    zero = Tensor("0", (1,), "float32" if is_half else like.dtype, is_constant=True, value=0.0)
    if is_half:
        zero = emit("Cast", (zero,), Tensor("", (1,), like.dtype), dst_type="float32")
    buffer = emit("BroadcastTo", (zero, replace(integers(like.shape or (1,)), is_sequence=False)), like)
    label = "_".join([*(op.type for op in ops), "inplace_assign_builder"])
    return ZeroingKernel.before(owner, Graph(label, (), tuple(ops), (buffer,)))


def _adding_into(body: Graph, total: Op, buffer: Tensor) -> Graph:
    name = f"{total.name}/Assign-op0"
    done = replace(total.output, name=name)
    assign = replace(
        derived(total, "Assign", (buffer, total.output), done, {"side_effect_mem": True}, name), node_attrs={}
    )
    atomic = replace(total, attrs={**total.attrs, "enable_atomic_add": True})
    ops = (*(atomic if op is total else op for op in body.ops), assign)
    outputs = tuple(done if tensor is total.output else tensor for tensor in body.outputs)
    return Graph(body.name, (*body.inputs, buffer), ops, outputs)


PASS = Pass(atomic_clean, "afterwards", level=2, only_on=("GPU", "ascend-akg"))
