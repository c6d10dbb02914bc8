"""Stage 1: the expander and the cluster pass."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from explorer.fusion.cluster.eligibility import Eligibility
from explorer.fusion.cluster.grouping import form_groups
from explorer.fusion.cluster.refusals import NotListed, Refusal
from explorer.fusion.decisions import CircleAvoided, Clustered, Expanded
from explorer.fusion.editing import fused_node, needed_ops, rebound
from explorer.fusion.reason import Reason
from explorer.graph import MONAD, Graph, Op, Tensor
from explorer.graph.graph import PLUMBING, UniqueNames

_WAITING_INPUT = {
    "AssignAdd": 0,
    "ApplyMomentum": 0,
    "AdamApplyOneWithDecayAssign": 1,
    "AdamWeightDecay": 8,
    "Adam": 9,
}


class Namer:
    """Names new nodes so that they are unique in the model."""

    def __init__(self, taken: Iterable[str]) -> None:
        self.claim = UniqueNames(taken).claim
        self._made: Counter[str] = Counter()

    def for_cluster(self, title: str) -> str:
        while True:
            name = f"Default/GraphKernel_{title}-op{self._made[title]}"
            self._made[title] += 1
            if self.claim(name) == name:
                return name


def in_compiler_order(graph: Graph, ops: Iterable[Op]) -> Graph:
    return replace(graph, ops=needed_ops(ops, graph.outputs))


def _is_considered(op: Op, only: Collection[str] | None) -> bool:
    return op.body is None and op.type not in PLUMBING and (only is None or op.type in only)


def expand(
    graph: Graph, rules: Eligibility, only: Collection[str] | None, namer: Namer, log: list[Reason]
) -> Graph:
    """Turn each op that the rules accept into a small fused node. `only` narrows that to some op types."""
    ops = []
    for op in graph.ops:
        parts = rules.expand(op) if _is_considered(op, only) else None
        if isinstance(parts, tuple):
            log.append(Expanded(op, parts))
            ops += _in_place_of(op, parts, namer)
        else:
            if parts is not None and not isinstance(parts, NotListed):
                log.append(parts)
            ops.append(op)
    return in_compiler_order(graph, ops)


def _in_place_of(op: Op, parts: Sequence[Op], namer: Namer) -> list[Op]:
    """The fused node. A kernel takes no monad, so a Depend on one input keeps the order of side effects."""
    waits = []
    for part in parts:
        namer.claim(part.name)
    if op.type in _WAITING_INPUT and op.inputs[-1].dtype == MONAD:
        operand, name = op.inputs[_WAITING_INPUT[op.type]], namer.claim(f"{op.name}/Depend-op0")
        waited = replace(operand, name=name, is_constant=False, value=None, is_weight=False)
        waits = [Op(name, "Depend", (operand, op.inputs[-1]), (waited,))]
        parts = [rebound(part, {operand: waited}) for part in parts]
    effects = [part.output for part in parts if part.type == "Assign" and part.output not in op.outputs]
    return [*waits, fused_node(namer.for_cluster(op.type), op.type, parts, [*effects, *op.outputs])]


def cluster(
    graph: Graph,
    rules: Eligibility,
    only: Collection[str] | None,
    settled: frozenset[Op],
    namer: Namer,
    log: list[Reason],
) -> Graph:
    """Join fused nodes and eligible ops. Clusters in `settled` only change by gaining a newcomer."""
    refusals: dict[Op, Refusal | None] = {
        op: rules.cluster_refusal(op) for op in graph.ops if _is_considered(op, only)
    }
    log += filter(None, refusals.values())
    eligible = [op.body is not None or (op in refusals and refusals[op] is None) for op in graph.ops]
    groups = form_groups(graph, eligible)
    log += (CircleAvoided(*(graph.ops[number] for number in cut)) for cut in groups.cuts)

    ops: list[Op] = []
    for numbers in groups.members:
        members = [graph.ops[number] for number in numbers]
        working = [graph.ops[number] for number in numbers if eligible[number]]
        is_lone = len(working) == 1 and (working[0].body is not None or working[0].type == "Assign")
        if is_lone or settled.issuperset(working):
            ops += members
        else:
            title = "_".join([*(op.type if op.body is None else op.body.name for op in working), "fusion"])
            node, items = _fuse(
                namer.for_cluster(title), title, members, graph.subgraph(numbers, title).outputs
            )
            log.append(Clustered(node.name, tuple(working)))
            ops += [node, *items]
    return in_compiler_order(graph, ops)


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
    results += [op.output for op in leaves if op.type == "Assign" and op.output in opened]
    return fused_node(name, title, needed_ops(leaves, results), results), items
