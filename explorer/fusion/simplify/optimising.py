"""Stage 2 and the start of stage 3: what happens to each cluster between its forming and its split."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from explorer.fusion.cluster.passes import EXTEND_OUTPUTS, passes_on
from explorer.fusion.editing import (
    data_operands,
    fused_node,
    integers,
    needed_ops,
    rebound,
    scalar_value,
)
from explorer.fusion.reason import Reason
from explorer.fusion.settings import Settings
from explorer.fusion.simplify import tidying
from explorer.fusion.simplify.arithmetic_simplify import identities, identity_ids, simplify
from explorer.fusion.simplify.editor import Draft
from explorer.fusion.simplify.transform_op_optimizer import cancel_reshapes
from explorer.fusion.split.op_classes import ELEMWISE, op_classes
from explorer.graph import Graph, Op, Tensor


def optimise(
    graph: Graph, settings: Settings, settled: frozenset[str], claim: Callable[[str], str], log: list[Reason]
) -> Graph:
    """Rewrite the body of each cluster whose name is not in `settled`."""
    elementwise = {name for name, kind in op_classes(settings.release.name).items() if kind == ELEMWISE}
    by_name: Mapping[str, Callable[[Draft], None]] = {
        "highlevelopt1.reorder_ops": tidying.narrow_casts,
        "highlevelopt1.axis_normalizer": tidying.normalise_axes,
        "highlevelopt1.arithmetic_simplify": partial(simplify, rules=identities(identity_ids(settings))),
        "highlevelopt1.raise_reduction_precision": tidying.widen_sums,
        "highlevelopt1.graph_kernel_cse": tidying.merge_duplicates,
        "highlevelopt1.transform_op_optimizer": partial(cancel_reshapes, elementwise=elementwise),
        "split.shape_ops_splitter": tidying.copy_reshapes,
    }
    passes = passes_on(settings)
    rewrites = [by_name[name] for name in passes if name in by_name]
    results = frozenset(graph.outputs)
    aliases: dict[Tensor, Tensor] = {}
    passed_in: dict[Tensor, Tensor] = {}
    ops = []
    for op in graph.ops:
        node = rebound(op, aliases)
        if node.body is not None and node.name not in settled:
            body = _trimmed(node.body, graph, results, EXTEND_OUTPUTS in passes, aliases)
            draft = Draft(body, claim, log)
            for rewrite in rewrites:
                rewrite(draft)
            node = _finished(node.name, body, draft, passed_in)
            now = dict(zip(body.outputs, draft.outputs, strict=True))
            for tensor in op.outputs:
                stand_in = aliases.get(tensor, tensor)
                if now.get(stand_in) in node.outputs and now[stand_in] is not tensor:
                    aliases[tensor] = now[stand_in]
        ops.append(node)
    outputs = tuple(dict.fromkeys(aliases.get(tensor, tensor) for tensor in graph.outputs))
    return Graph(graph.name, (*graph.inputs, *passed_in.values()), needed_ops(ops, outputs), outputs)


def _trimmed(
    body: Graph, graph: Graph, results: frozenset[Tensor], extend: bool, aliases: dict[Tensor, Tensor]
) -> Graph:
    """Drop the outputs that nothing reads. One that only orders side effects yields to a later output."""
    if len(body.outputs) == 1:
        return body

    def is_needed(tensor: Tensor) -> bool:
        readers = (graph.ops[number].type for number in graph.readers.get(tensor, ()))
        is_read = any(not extend or op_type != "UpdateState" for op_type in readers)
        return is_read or tensor in results or body.ops[body.producer[tensor]].type == "Assign"

    outputs = [tensor for tensor in body.outputs if is_needed(tensor)]
    later = {tensor: tensor for tensor in outputs}
    for op in reversed(body.ops):
        for tensor in op.inputs if op.output in later else ():
            later.setdefault(tensor, later[op.output])
    for tensor in body.outputs:
        if tensor in later and later[tensor] is not tensor:
            aliases[tensor] = later[tensor]
        elif tensor not in later and tensor in graph.readers:
            outputs.append(tensor)
    return Graph(body.name, body.inputs, needed_ops(body.ops, outputs), tuple(outputs))


def _finished(name: str, body: Graph, draft: Draft, passed_in: dict[Tensor, Tensor]) -> Op:
    ops, outputs = list(draft.ops), draft.outputs
    made = {tensor for op in ops for tensor in op.outputs}
    for slot, (original, value) in enumerate(zip(body.outputs, outputs, strict=True)):
        if value not in made:  # simplified to a constant or an input, which a kernel cannot hand out
            origin = body.ops[body.producer[original]]
            op_type = "BroadcastTo" if value.is_constant else "Reshape"
            inputs = (value, integers(original.shape))
            copy = draft.claim(f"{origin.name}/{op_type}-op0")
            ops.append(replace(origin, name=copy, type=op_type, inputs=inputs, outputs=(original,), attrs={}))
            outputs[slot] = original
    ops = [_with_constants_passed_in(op, passed_in) for op in ops]
    return fused_node(name, body.name, needed_ops(ops, outputs), outputs)


def _with_constants_passed_in(op: Op, passed_in: dict[Tensor, Tensor]) -> Op:
    """A kernel holds only finite scalars inline; any other constant becomes one of its inputs."""
    large = [t for t in data_operands(op) if t.is_constant and _is_large(t)]
    for tensor in large:
        passed_in.setdefault(tensor, replace(tensor, is_constant=False))
    return rebound(op, {tensor: passed_in[tensor] for tensor in large})


def _is_large(constant: Tensor) -> bool:
    return scalar_value(constant) is None and (constant.elements != 1 or isinstance(constant.value, float))
