"""The smaller rewrites that a cluster's body goes through before it is split."""

from collections.abc import Hashable
from dataclasses import replace

from explorer.fusion.decisions import Merged, ReshapeCopied, Rewritten
from explorer.fusion.editing import integers
from explorer.fusion.simplify.conditions import listed_axes
from explorer.fusion.simplify.editor import Draft
from explorer.graph import Op, Tensor
from explorer.graph.tensor import UNKNOWN_RANK

_REDUCTIONS = ("ReduceSum", "ReduceMax", "ReduceMin")
_DTYPE_BLIND = {
    **dict.fromkeys(
        ("TransData", "Transpose", "ExpandDims", "Reshape", "Squeeze", "Tile", "Neg", "ReLU"), (0,)
    ),
    **dict.fromkeys(("Maximum", "Minimum"), (0, 1)),
    "Select": (1, 2),
}
"""Ops that give the same result before or after a Cast, with the positions of their data."""
_LABELS = frozenset(
    {"IsFeatureMapOutput", "IsFeatureMapInputList", "pri_format", "input_names", "output_names"}
    | {"in_strategy", "out_strategy"}
)
"""Attributes that do not tell two ops apart."""


def normalise_axes(draft: Draft) -> None:
    for op in draft.ops:
        if op.type in _REDUCTIONS and len(op.inputs) > 1 and op.inputs[0].shape != UNKNOWN_RANK:
            axes = tuple(listed_axes(op) or range(max(len(op.inputs[0].shape), 1)))
            if axes != op.inputs[1].value:
                draft.put(replace(op, inputs=(op.inputs[0], integers(sorted(axes)), *op.inputs[2:])))


def narrow_casts(draft: Draft) -> None:
    """Move a Cast across an op that is blind to dtype, so that the op works in float16."""
    moved = True
    while moved:
        moved = False
        for stale in draft.ops:
            op = draft.producer(stale.output)
            moved |= op is not None and (_cast_down_earlier(draft, op) or _cast_up_later(draft, op))


def _casts(op: Op | None, source: str, result: str) -> bool:
    return op is not None and op.type == "Cast" and (op.inputs[0].dtype, op.output.dtype) == (source, result)


def _cast(draft: Draft, origin: Op, tensor: Tensor, dtype: str) -> Tensor:
    return draft.add(origin, "Cast", [tensor], replace(tensor, dtype=dtype), dst_type=dtype)


def _cast_down_earlier(draft: Draft, cast: Op) -> bool:
    blind = draft.producer(cast.inputs[0]) if _casts(cast, "float32", "float16") else None
    if blind is None or blind.type not in _DTYPE_BLIND or draft.reads[blind.output] > 1:
        return False
    data = _DTYPE_BLIND[blind.type]
    inputs = [_cast(draft, cast, t, "float16") if slot in data else t for slot, t in enumerate(blind.inputs)]
    draft.put(replace(blind, inputs=tuple(inputs), outputs=cast.outputs))
    draft.log.append(Rewritten(cast, f"the Cast to float16 moves before {blind.type}"))
    return True


def _cast_up_later(draft: Draft, blind: Op) -> bool:
    casts = {slot: draft.producer(blind.inputs[slot]) for slot in _DTYPE_BLIND.get(blind.type, ())}
    movable = {
        s: op
        for s, op in casts.items()
        if op and _casts(op, "float16", "float32") and draft.reads[op.output] == 1
    }
    if not casts or len(movable) < len(casts):
        return False
    inputs = tuple(movable[slot].inputs[0] if slot in movable else t for slot, t in enumerate(blind.inputs))
    narrow = replace(blind.output, dtype="float16")
    draft.put(replace(blind, inputs=inputs, outputs=(narrow,)))
    draft.put(replace(movable[min(movable)], inputs=(narrow,), outputs=blind.outputs))
    draft.log.append(Rewritten(blind, "the Cast to float32 moves after it"))
    return True


def widen_sums(draft: Draft) -> None:
    """Add up float16 values in float32."""
    sums = [op for op in draft.ops if op.type == "ReduceSum" and op.inputs[0].dtype == "float16"]
    widened = {}
    for op in sums:
        wide = widened[op.output] = replace(op.output, dtype="float32")
        inputs = (_cast(draft, op, op.inputs[0], "float32"), *op.inputs[1:])
        draft.put(replace(op, inputs=inputs, outputs=(wide,)))
        name = draft.claim(f"{op.name}/Cast-op1")
        draft.put(replace(op, name=name, type="Cast", inputs=(wide,), attrs={"dst_type": "float16"}))
        draft.log.append(Rewritten(op, "a float16 sum is computed in float32"))
    casts_in = {op.name for op in sums}
    for op in draft.ops if sums else ():
        is_own = op.name.rpartition("/")[0] in casts_in
        if _casts(op, "float16", "float32") and op.inputs[0] in widened and not is_own:
            draft.substitute(op.output, widened[op.inputs[0]])


def merge_duplicates(draft: Draft) -> None:
    first: dict[Hashable, Op] = {}
    for stale in draft.ops:
        op = draft.producer(stale.output)
        if op is None or len(op.outputs) > 1 or op.type == "Assign":
            continue
        operands = tuple([(t.dtype, t.shape, t.value) if _is_spelled_out(t) else t for t in op.inputs])
        attrs = sorted((name, str(value)) for name, value in op.attrs.items() if name not in _LABELS)
        key = (
            op.type,
            operands,
            op.output.dtype,
            op.output.format,
            () if op.type == "Cast" else tuple(attrs),
        )
        if (earlier := first.setdefault(key, op)) is not op:
            draft.log.append(Merged(op, earlier))
            draft.substitute(op.output, earlier.output)


def _is_spelled_out(tensor: Tensor) -> bool:
    return tensor.is_constant and tensor.value is not None


def copy_reshapes(draft: Draft) -> None:
    """Give each reader of a Reshape its own, so that a shared Reshape does not hold areas apart."""
    ops, outputs = draft.ops, set(draft.outputs)
    readers: dict[Tensor, dict[Tensor, None]] = {op.output: {} for op in ops if op.type == "Reshape"}
    if not readers:
        return
    for op in ops:
        for tensor in op.inputs:
            if tensor in readers:
                readers[tensor][op.output] = None
    for op in reversed(ops):
        if op.type == "Reshape":
            extra = list(readers[op.output])[op.output not in outputs :]
            copies = [_copy_for(draft, op, reader) for reader in extra]
            if op.inputs[0] in readers:
                readers[op.inputs[0]].update(dict.fromkeys(copies))
            if copies:
                draft.log.append(ReshapeCopied(op, tuple(copy.name for copy in copies)))


def _copy_for(draft: Draft, reshape: Op, reader_output: Tensor) -> Tensor:
    name = draft.claim(reshape.name)
    copy = replace(reshape.output, name=name)
    draft.put(replace(reshape, name=name, outputs=(copy,)))
    reader = draft.producer(reader_output)
    assert reader is not None
    inputs = [copy if tensor is reshape.output else tensor for tensor in reader.inputs]
    draft.put(replace(reader, inputs=tuple(inputs)))
    return copy
