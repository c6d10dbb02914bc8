"""Writes the ops that a kernel was made from as the source of a small Cell, for the reproducer.

The source holds op types, shapes, dtypes, axes and single numbers. It holds no name and no tensor of the
user's: inputs, weights and larger constants become random values.
"""

from __future__ import annotations

from collections.abc import Collection
from keyword import iskeyword

from explorer.analysis.causes.lineage import Lineage
from explorer.fusion.kernel import Kernel
from explorer.fusion.pipeline import Fusion
from explorer.graph import Graph, Op, Tensor
from explorer.graph.graph import PLUMBING
from explorer.graph.signatures import CONSTANT_OPERANDS
from explorer.live.values import coarsest_dtype

_TAKE_A_TUPLE = ("AddN", "Concat", "Stack")
_BACK_END_MARKS = (
    *("IsFeatureMap", "side_effect", "input_", "output_names", "dst_type", "is_", "dyn_input"),
    *("left_format", "right_format", "primitive_"),
)
"""The starts of attribute names that no primitive takes as an argument."""
_WIDER = {"bfloat16": "float32", "float16": "float32", "float32": "float64"}
_EXAMPLE_SIZE = 4
"""It stands in for a dimension that is known only at run time."""


def written_parts(fusion: Fusion, kernels: Collection[Kernel]) -> dict[Kernel, Graph]:
    """Returns each kernel's ops and their neighbours as the user wrote them, where they can be traced."""
    origins, parts = Lineage(fusion).origins, {}
    graphs = [each.unfused for each in fusion.model.graphs if each.unfused]
    for kernel in kernels:
        body, cluster = kernel.body, kernel.split.graph
        # With its neighbours it is clustered again. A lone op is not, and clustering may be at fault.
        numbers = (n for own in kernel.area.ops for n in (*cluster.producers[own], *cluster.users[own]))
        around = [cluster.ops[number] for number in set(numbers).difference(kernel.area.ops)]
        ops, last = [*body.ops, *around], [*(body.ops[number] for number in body.output_ops), *around]
        written, ends = ({origins[op] for op in each if op in origins} for each in (ops, last))
        for graph in graphs:
            if part := _leading_to(ends, written, graph):
                parts[kernel] = graph.subgraph(part, kernel.short_name)
    return parts


def _leading_to(ends: set[Op], written: set[Op], graph: Graph) -> set[int]:
    """Follows the data back from `ends`, through the ops in `written` and the plumbing between them.

    That leaves out an op with which the kernel only shares a repeated constant expression.
    """
    found, waiting = set(), [number for number, op in enumerate(graph.ops) if op in ends]
    while waiting:
        op = graph.ops[number := waiting.pop()]
        if number not in found and (op in written or op.type in PLUMBING):
            found.add(number)
            read = op.operands[:1] if op.type == "Depend" else op.operands
            waiting += [graph.producer[tensor] for tensor in read if tensor in graph.producer]
    return found


def dtype_of_part(part: Graph) -> str:
    return coarsest_dtype(tensor.dtype for op in part.ops for tensor in (*op.operands, *op.outputs))


class CaseWriter:
    """`source` is the class. Whatever comes from a dump enters it only through `repr`."""

    def __init__(self, name: str, part: Graph) -> None:
        self._names: dict[Tensor, str] = {}
        self._inputs: list[Tensor] = []
        self._setup: list[str] = []
        body = [line for op in part.ops if (line := self._statement(op))]
        # An op that updates a Parameter returns a dummy once it is fused, so only the Parameter is compared.
        pure = (op for op in part.ops if op.type not in PLUMBING and op.operands == op.inputs)
        made = (tensor for op in pure for tensor in op.outputs)
        returned = [self._names[each] for each in made if each in part.outputs or each not in part.readers]
        returned = returned or [self._member("constant", "data.tensor(0, 'float32')")]
        lines = [
            f"class {name}(nn.Cell):",
            f"    INPUTS = {[(_shape(each), each.dtype) for each in self._inputs]!r}",
            f"    WIDE = {_WIDER.get(dtype_of_part(part))!r}",
            "",
            "    def __init__(self, data):",
            *(f"        {line}" for line in ["super().__init__()", *self._setup]),
            "",
            f"    def construct({', '.join(['self', *(self._names[each] for each in self._inputs)])}):",
            *(f"        {line}" for line in [*body, f"return [{', '.join(returned)}]"]),
        ]
        self.source = "\n".join(lines)

    def _statement(self, op: Op) -> str | None:
        if op.type in PLUMBING:
            for made, read in zip(op.outputs, op.operands, strict=False):
                self._names[made] = self._operand(read, op)
            return None
        operands = [self._operand(tensor, op) for tensor in op.operands]
        if op.type == "Cast":
            call = f"ops.cast({operands[0]}, {self._member('dtype', f'data.dtype({op.output.dtype!r})')})"
        elif op.type == "BroadcastTo":
            call = f"ops.broadcast_to({operands[0]}, {_shape(op.output)!r})"
        else:
            attributes = "".join(
                f", {key}={value!r}"
                for key, value in op.attrs.items()
                if key.isidentifier() and not iskeyword(key) and not key.startswith(_BACK_END_MARKS)
            )
            member = self._member("op", f"primitive({op.type!r}{attributes})")
            arguments = ", ".join(operands)
            call = f"{member}(({arguments},))" if op.type in _TAKE_A_TUPLE else f"{member}({arguments})"
        for tensor in op.outputs:
            self._names[tensor] = f"t{len(self._names)}"
        return f"{', '.join(self._names[tensor] for tensor in op.outputs)} = {call}"

    def _operand(self, tensor: Tensor, reader: Op) -> str:
        if tensor.is_constant and tensor.value is not None:
            # Inside a kernel, the axes and shapes that follow an op's data have become tensors.
            axes = reader.operands[::-1][: len(CONSTANT_OPERANDS.get(reader.type, ()))]
            is_number = not tensor.shape and tensor.dtype in ("int64", "bool")
            is_axis = tensor in axes or (is_number and tensor.dtype != reader.operands[0].dtype)
            if tensor.is_sequence or is_axis:
                return repr(tensor.value)
            if tensor.elements == 1:
                value = repr(tensor.value).replace("inf", "np.inf").replace("nan", "np.nan")
                return self._member("constant", f"data.tensor({value}, {tensor.dtype!r})")
        if tensor not in self._names:
            if tensor.is_weight:
                values = f"data.random({_shape(tensor)!r}, {tensor.dtype!r}, seed={100 + len(self._setup)})"
                self._names[tensor] = self._member("weight", f"ms.Parameter({values})")
            else:
                self._inputs.append(tensor)
                self._names[tensor] = f"x{len(self._inputs)}"
        return self._names[tensor]

    def _member(self, kind: str, value: str) -> str:
        name = f"self.{kind}{len(self._setup) + 1}"
        self._setup.append(f"{name} = {value}")
        return name


def _shape(tensor: Tensor) -> tuple[int, ...]:
    return tuple(_EXAMPLE_SIZE if size < 0 else size for size in tensor.written_shape)
