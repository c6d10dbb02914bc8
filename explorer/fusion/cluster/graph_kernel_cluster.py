"""The cluster pass."""

from collections.abc import Iterator, Sequence

from explorer.fusion.cluster.eligibility import Eligibility
from explorer.fusion.cluster.grouping import form_groups
from explorer.fusion.compilation import Compilation
from explorer.fusion.decisions import CircleAvoided, Clustered, OutputDropped, Step
from explorer.fusion.editing import clears_memory, fused_node, needed_ops, rebound
from explorer.fusion.passes import Pass
from explorer.graph import Op, Tensor

_READ_THROUGH_AN_ITEM = "ApplyMomentum"
"""This op's recipe has an extra result, so the op gets a TupleGetItem, which joins the cluster."""


def graph_kernel_cluster(compilation: Compilation) -> None:
    """Gathers expanded ops and listed basic ops into clusters, as large as they can be without a circle."""
    graph, steps = compilation.graph, compilation.steps
    rules = Eligibility(graph, compilation.settings)
    refusals = {
        op: rules.cluster_refusal(op) for op in graph.ops if op.body is None and compilation.is_new(op)
    }
    steps += (Step(refusal, (op,)) for op, refusal in refusals.items() if refusal)
    eligible = [
        not clears_memory(op) if op.body else op in refusals and refusals[op] is None for op in graph.ops
    ]
    groups = form_groups(graph, eligible)
    for cut in groups.cuts:
        seed, dropped, through = (graph.ops[number] for number in cut)
        steps.append(Step(CircleAvoided(seed, dropped, through), (dropped, seed)))

    ops: list[Op] = []
    for numbers in groups.members:
        members = [graph.ops[number] for number in numbers]
        working = tuple([graph.ops[number] for number in numbers if eligible[number]])
        is_lone = len(working) == 1 and (working[0].body is not None or working[0].type == "Assign")
        if is_lone or not any(map(compilation.is_new, working)):
            ops += members
        else:
            title = "_".join([*(op.type if op.body is None else op.body.name for op in working), "fusion"])
            name = compilation.namer.for_cluster(title)
            members = [rebound(op, compilation.held_back) for op in members]
            node, items = _fuse(name, title, members, graph.subgraph(numbers, title).outputs)
            steps.append(Step(Clustered(name, working), working, (node,)))
            steps += _lost_updates(members, node)
            ops += [node, *items]
    compilation.rebuild(ops)


def _lost_updates(members: Sequence[Op], node: Op) -> Iterator[Step]:
    updates = (leaf for op in members if op.body for leaf in op.body.ops if leaf.type == "Assign")
    for update in updates:
        if node.body and update.output not in node.body.producer:
            yield Step(
                OutputDropped(update, "nothing waits for it, so MindSpore loses this update"), (update,)
            )


def _fuse(name: str, title: str, members: Sequence[Op], outputs: Sequence[Tensor]) -> tuple[Op, list[Op]]:
    """The fused node, and the TupleGetItems that ops outside still read it through."""
    opened = {tensor for op in members if op.body is not None for tensor in op.outputs}
    items = [op for op in members if op.type == "TupleGetItem" and op.inputs[0] in opened]
    aliases = {item.output: item.inputs[0] for item in items}
    leaves = [
        leaf for op in members if op.output not in aliases for leaf in (op.body.ops if op.body else (op,))
    ]
    leaves = [rebound(leaf, aliases) for leaf in leaves]
    results = [aliases.get(tensor, tensor) for tensor in outputs]
    # An update that nothing waits for is lost, as in MindSpore, unless its whole node is read from outside.
    leaving = set(outputs)
    read_whole = [op.body for op in members if op.body and not leaving.isdisjoint(op.outputs)]
    read_whole = [body for body in read_whole if body.name != _READ_THROUGH_AN_ITEM]
    results += [op.output for body in read_whole for op in body.ops if op.type == "Assign"]
    reads = (tensor for op in members for tensor in op.inputs)
    return fused_node(name, title, needed_ops(leaves, results), results, reads), items


PASS = Pass(graph_kernel_cluster, "cluster")
