"""A cluster's body while it is being rewritten."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from explorer.fusion.decisions import Rewritten, Step
from explorer.fusion.editing import integers, post_order, rebound
from explorer.graph import Graph, Op, Tensor

CAST_FORM = "cast_form"
"""Marks which pass wrote a Cast. Casts of different passes differ in operands, and never merge."""


class BodyEditor:
    """Keeps each op's producers and number of readers up to date, so that an edit costs only its own size."""

    def __init__(self, name: str, body: Graph, claim: Callable[[str], str], steps: list[Step]) -> None:
        self.title, self.first_outputs, self.steps = body.name, body.outputs, steps
        self.name, self._body = name, body
        self.claim = claim
        self._producer = {tensor: op for op in body.ops for tensor in op.outputs}
        self._stand_ins: dict[Tensor, Tensor] = {}
        self._order: Sequence[Op] | None = body.ops
        self.reads = Counter(tensor for op in body.ops for tensor in op.inputs)
        self.reads.update(body.outputs)

    def current(self, tensor: Tensor) -> Tensor:
        """The tensor that now holds this one's value."""
        chain = []
        while tensor in self._stand_ins:
            chain.append(tensor)
            tensor = self._stand_ins[tensor]
        for each in chain:
            self._stand_ins[each] = tensor
        return tensor

    def producer(self, tensor: Tensor) -> Op | None:
        """The op that makes the tensor now, with its inputs brought up to date."""
        op = self._producer.get(self.current(tensor) if tensor in self._stand_ins else tensor)
        if op is not None and not self._stand_ins.keys().isdisjoint(op.inputs):
            op = rebound(op, {each: self.current(each) for each in op.inputs})
            self._producer.update(dict.fromkeys(op.outputs, op))
        return op

    @property
    def outputs(self) -> list[Tensor]:
        """The tensors that now hold the body's outputs. Two of them may be the same."""
        return [self.current(tensor) for tensor in self.first_outputs]

    @property
    def ops(self) -> Sequence[Op]:
        if self._order is None:
            self._order = post_order(self.first_outputs, self.producer)
        return self._order

    def add(self, origin: Op, op_type: str, inputs: Sequence[Tensor], like: Tensor, **attrs: Any) -> Tensor:
        """Adds an op that is named after `origin`, with a result of the shape and dtype of `like`."""
        name = self.claim(f"{origin.name}/{op_type}-op0")
        output = replace(like, name=name, is_constant=False, value=None, is_weight=False)
        self.put(derived(origin, op_type, inputs, output, attrs, name))
        return output

    def cast(self, origin: Op, tensor: Tensor, dtype: str) -> Tensor:
        attrs = {**(origin.attrs if origin.type == "Cast" else {}), "dst_type": dtype}
        return self.add(origin, "Cast", [tensor], replace(tensor, dtype=dtype), **attrs)

    def converted(self, origin: Op, tensor: Tensor, dtype: str) -> Tensor:
        """The value in that dtype, with a Cast only where one is needed."""
        if tensor.dtype == dtype:
            return tensor
        if tensor.is_constant:
            return replace(tensor, dtype=dtype)
        return self.cast(origin, tensor, dtype)

    def compute_in(self, dtype: str, op: Op) -> Tensor:
        """Makes the op compute in this dtype, and casts its result back for its readers."""
        if dtype == op.output.dtype:
            self.put(op)
            return op.output
        result = replace(op.output, dtype=dtype)
        self.put(replace(op, outputs=(result,)))
        name = self.claim(f"{op.name}/Cast-op1")
        self.put(derived(op, "Cast", (result,), op.output, {"dst_type": op.output.dtype}, name))
        return result

    def put(self, op: Op) -> None:
        """Add the op, in the place of any that made its output before."""
        old = self._producer.get(op.output)
        self._producer.update(dict.fromkeys(op.outputs, op))
        self.reads.update(map(self.current, op.inputs))
        self._release(old.inputs if old else ())

    def substitute(self, tensor: Tensor, stand_in: Tensor) -> None:
        """Let every reader of `tensor` read `stand_in`."""
        stand_in = self.current(stand_in)
        self.reads[stand_in] += self.reads.pop(tensor, 0)
        self._stand_ins[tensor] = stand_in
        self._release(self._producer.pop(tensor).inputs)

    def note(self, op: Op, rule: str, absorbed: Sequence[Op] = ()) -> None:
        """Record a rewrite of the op, once it is made."""
        made = self.producer(op.output)
        self.steps.append(
            Step(Rewritten(op, rule, tuple(absorbed)), (op, *absorbed), (made,) if made else ())
        )

    def finish(self) -> tuple[list[Op], list[Tensor]]:
        """Returns the edited ops, and the tensor that now stands for each output."""
        ops, outputs = list(self.ops), self.outputs
        made = {tensor for op in ops for tensor in op.outputs}
        for slot, (original, value) in enumerate(zip(self.first_outputs, outputs, strict=True)):
            if value not in made:  # simplified to a constant or an input, which a kernel cannot hand out
                origin = self._body.ops[self._body.producer[original]]
                op_type = "BroadcastTo" if value.is_constant else "Reshape"
                name = self.claim(f"{origin.name}/{op_type}-op0")
                ops.append(derived(origin, op_type, (value, integers(original.shape)), original, {}, name))
                outputs[slot] = original
        return ops, outputs

    def _release(self, inputs: Sequence[Tensor]) -> None:
        self._order = None
        pending = list(inputs)
        while pending:
            tensor = self.current(pending.pop())
            self.reads[tensor] -= 1
            op = self._producer.get(tensor)
            if not self.reads[tensor] and op is not None and len(op.outputs) == 1:
                pending += self._producer.pop(tensor).inputs


def derived(
    origin: Op, op_type: str, inputs: Sequence[Tensor], output: Tensor, attrs: Mapping[str, Any], name: str
) -> Op:
    return replace(origin, name=name, type=op_type, inputs=tuple(inputs), outputs=(output,), attrs=attrs)


def with_cast_form(op: Op, form: str) -> Op:
    """Marks the op so that the Casts made from it get this `CAST_FORM`."""
    return replace(op, node_attrs={**op.node_attrs, CAST_FORM: form})
