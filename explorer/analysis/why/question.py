"""Why were these not fused?"""

from collections.abc import Iterator, Sequence
from functools import partial

from explorer.analysis.why.answer import Answer, Attempt, Remedy
from explorer.analysis.why.explainer import Explainer, explainer_of
from explorer.analysis.why.fixes import find_fixes
from explorer.analysis.why.names import Named, find_op
from explorer.analysis.why.placement import Edge
from explorer.analysis.why.reasons import Cause, NoNeighbour, NoPath
from explorer.fusion.pipeline import Fusion
from explorer.fusion.reason import counted
from explorer.graph import Op

_SHOWN_EDGES = 12


def why(fusion: Fusion, a: str, b: str | None = None) -> Answer:
    """Whether two ops are in one kernel, and why; or whether one op is fused with anything."""
    explainer = explainer_of(fusion)
    first = find_op(fusion, a)
    second = first if b is None else find_op(fusion, b)
    if first != second and first.ops == second.ops and (cause := explainer.merged(first.ops)):
        return _answer(explainer, first.ops, True, f"{a} and {b} are fused", cause, [], ())
    if first.ops != second.ops:
        ops = explainer.placement.closest_pair(first.ops, second.ops)
    elif inner := _cuts_among(explainer, first.ops):
        ops = inner[0].producer, inner[0].consumer
    else:
        ops = first.ops[0], first.ops[0]
    notes = tuple(dict.fromkeys(_notes(explainer, (first, second) if b else (first,), ops)))
    return _about_one(explainer, ops[0], notes) if ops[0] is ops[1] else _about_two(explainer, *ops, notes)


def _about_two(explainer: Explainer, first: Op, second: Op, notes: tuple[str, ...]) -> Answer:
    placement = explainer.placement
    fused = placement.kernel(first, second) is not None
    route = [] if fused else placement.route(first, second)
    cause = explainer.pair(first, second)
    cuts = [edge for edge in route if placement.is_cut(edge)]
    if len(cuts) == 1:
        attempts = _tries(explainer, cuts[0], cause)
    else:
        attempts = [] if isinstance(cause.rule, NoPath) else _cut_edges(explainer, cuts)
    verdict = f"{placement.cite(first)} and {placement.cite(second)} are {'fused' if fused else 'not fused'}"
    return _answer(explainer, (first, second), fused, verdict, cause, attempts, notes)


def _about_one(explainer: Explainer, op: Op, notes: tuple[str, ...]) -> Answer:
    placement = explainer.placement
    split, edges = placement.places[op].split, placement.around(op)
    cuts = _by_bytes([edge for edge in edges if placement.is_cut(edge)])
    kernel = placement.kernel(op, op)
    if split and kernel and len(kernel.ops) > 1:
        mates = (end for edge in edges if not placement.is_cut(edge) for end in edge[:2] if end is not op)
        mate = next(mates, None) or next(
            split.graph.ops[n] for n in kernel.ops if split.graph.ops[n] is not op
        )
        cause = explainer.within(split).fused(op, mate)
        verdict = f"{placement.cite(op)} is fused with {placement.cite(mate)}"
        return _answer(explainer, (op,), True, verdict, cause, _cut_edges(explainer, cuts), notes)
    cuts.sort(key=lambda edge: placement.cluster(edge.producer, edge.consumer) is None)
    if outside := explainer.outsider(op):
        cause, cuts = outside, []
    else:
        cause = explainer.edge(cuts.pop(0)) if cuts else Cause(NoNeighbour(), str(NoNeighbour()), (op,))
    verdict = f"{placement.cite(op)} is not fused with anything"
    return _answer(explainer, (op,), False, verdict, cause, _cut_edges(explainer, cuts), notes)


def _answer(
    explainer: Explainer,
    ops: tuple[Op, ...],
    fused: bool,
    verdict: str,
    cause: Cause,
    attempts: list[Attempt],
    notes: tuple[str, ...],
) -> Answer:
    because = explainer.placement.after(ops[-1], cause.text, "it" if len(ops) == 1 else "the latter")
    search = Remedy if fused else partial(find_fixes, explainer, *ops)
    names = tuple(op.name for op in ops)
    return Answer(cause, names, fused, f"{verdict}: {because}.", tuple(attempts), notes, search)


def _notes(explainer: Explainer, named: Sequence[Named], ops: Sequence[Op]) -> Iterator[str]:
    for name, meant in named:
        if len(meant) > 1:
            chosen = " and ".join(explainer.placement.label(op) for op in dict.fromkeys(ops) if op in meant)
            kernels = explainer.placement.count_kernels(meant)
            spread = f", in {counted(kernels, 'kernel')}" if kernels and len(named) == 1 else ""
            yield f"{name} stands for {len(meant):,} ops{spread}; this answer is about {chosen}."


def _by_bytes(edges: list[Edge]) -> list[Edge]:
    return sorted(edges, key=lambda edge: -(edge.tensor.nbytes or 0))


def _cuts_among(explainer: Explainer, ops: Sequence[Op]) -> list[Edge]:
    inside = set(ops)
    edges = (edge for op in ops for edge in explainer.placement.inputs.get(op, ()) if edge.producer in inside)
    return _by_bytes(list(filter(explainer.placement.is_cut, edges)))


def _cut_edges(explainer: Explainer, edges: Sequence[Edge]) -> list[Attempt]:
    label = explainer.placement.label
    shown = edges[:_SHOWN_EDGES]
    return [Attempt(explainer.edge(edge), " → ".join(map(label, edge[:2]))) for edge in shown]


def _tries(explainer: Explainer, edge: Edge, decisive: Cause) -> list[Attempt]:
    """What else was tried on one edge."""
    if split := explainer.placement.cluster(edge.producer, edge.consumer):
        tries = explainer.within(split).attempts(edge.producer, edge.consumer)
    else:
        ends = ((explainer.placement.label(op), explainer.outsider(op)) for op in edge[:2])
        tries = [(title, cause) for title, cause in ends if cause]
    told = decisive.rule, decisive.step
    return [Attempt(cause, title) for title, cause in tries if (cause.rule, cause.step) != told]
