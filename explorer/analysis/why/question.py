"""Why were these not fused?"""

from collections.abc import Iterator, Sequence
from functools import partial

from explorer.analysis.why.answer import Answer, Attempt, Remedy, step_number
from explorer.analysis.why.fixes import find_fixes
from explorer.analysis.why.inquiry import Inquiry, inquiry_into
from explorer.analysis.why.layout import Edge
from explorer.analysis.why.names import Named, find_op
from explorer.analysis.why.reasons import Cause, Finding, NoNeighbour, NoPath
from explorer.fusion.pipeline import Fusion
from explorer.fusion.reason import counted
from explorer.graph import Op

_SHOWN_EDGES = 12


def why(fusion: Fusion, a: str, b: str | None = None) -> Answer:
    """Whether two ops are in one kernel, and why; or whether one op is fused with anything."""
    inquiry = inquiry_into(fusion)
    first = find_op(fusion, a)
    second = first if b is None else find_op(fusion, b)
    if first != second and first.ops == second.ops and (finding := inquiry.merged(first.ops)):
        return _answer(inquiry, first.ops, True, f"{a} and {b} are fused", finding, [], ())
    if first.ops != second.ops:
        ops = inquiry.closest_pair(first.ops, second.ops)
    elif inner := _cuts_among(inquiry, first.ops):
        ops = inner[0].producer, inner[0].consumer
    else:
        ops = first.ops[0], first.ops[0]
    notes = tuple(dict.fromkeys(_notes(inquiry, (first, second) if b else (first,), ops)))
    return _about_one(inquiry, ops[0], notes) if ops[0] is ops[1] else _about_two(inquiry, *ops, notes)


def _about_two(inquiry: Inquiry, first: Op, second: Op, notes: tuple[str, ...]) -> Answer:
    layout = inquiry.layout
    fused = layout.kernel(first, second) is not None
    route = [] if fused else inquiry.route(first, second)
    finding = inquiry.pair(first, second, route)
    cuts = [edge for edge in route if inquiry.is_cut(edge)]
    if len(cuts) == 1:
        attempts = _tries(inquiry, cuts[0], finding)
    else:
        attempts = [] if isinstance(finding.rule, NoPath) else _cut_edges(inquiry, cuts)
    verdict = f"{layout.cite(first)} and {layout.cite(second)} are {'fused' if fused else 'not fused'}"
    return _answer(inquiry, (first, second), fused, verdict, finding, attempts, notes)


def _about_one(inquiry: Inquiry, op: Op, notes: tuple[str, ...]) -> Answer:
    layout = inquiry.layout
    split, edges = layout.places[op].split, layout.around(op)
    cuts = _by_bytes([edge for edge in edges if inquiry.is_cut(edge)])
    kernel = layout.kernel(op, op)
    if split and kernel and len(kernel.ops) > 1:
        mates = (end for edge in edges if not inquiry.is_cut(edge) for end in edge[:2] if end is not op)
        mate = next(mates, None) or next(
            split.graph.ops[n] for n in kernel.ops if split.graph.ops[n] is not op
        )
        finding = inquiry.within(split).fused(op, mate)
        verdict = f"{layout.cite(op)} is fused with {layout.cite(mate)}"
        return _answer(inquiry, (op,), True, verdict, finding, _cut_edges(inquiry, cuts), notes)
    cuts.sort(key=lambda edge: layout.cluster(edge.producer, edge.consumer) is None)
    if outside := inquiry.front.outsider(op):
        finding, cuts = outside, []
    else:
        finding = inquiry.edge(cuts.pop(0)) if cuts else Finding(NoNeighbour(), str(NoNeighbour()), (op,))
    verdict = f"{layout.cite(op)} is not fused with anything"
    return _answer(inquiry, (op,), False, verdict, finding, _cut_edges(inquiry, cuts), notes)


def _answer(
    inquiry: Inquiry,
    ops: tuple[Op, ...],
    fused: bool,
    verdict: str,
    finding: Finding,
    attempts: list[Attempt],
    notes: tuple[str, ...],
) -> Answer:
    because = inquiry.layout.after(ops[-1], finding.text, "it" if len(ops) == 1 else "the latter")
    return Answer(
        ops=tuple(op.name for op in ops),
        fused=fused,
        reason=Cause(finding.rule, finding.text),
        headline=f"{verdict}: {because}.",
        cluster=finding.cluster,
        step=step_number(finding.step),
        blame=tuple(op.name for op in finding.blame),
        attempts=tuple(attempts),
        notes=notes,
        _search=Remedy if fused else partial(find_fixes, inquiry, *ops),
    )


def _notes(inquiry: Inquiry, named: Sequence[Named], ops: Sequence[Op]) -> Iterator[str]:
    for name, meant in named:
        if len(meant) > 1:
            chosen = " and ".join(inquiry.layout.label(op) for op in dict.fromkeys(ops) if op in meant)
            kernels = inquiry.layout.count_kernels(meant)
            spread = f", in {counted(kernels, 'kernel')}" if kernels and len(named) == 1 else ""
            yield f"{name} stands for {len(meant):,} ops{spread}; this answer is about {chosen}."


def _by_bytes(edges: list[Edge]) -> list[Edge]:
    return sorted(edges, key=lambda edge: -(edge.tensor.nbytes or 0))


def _cuts_among(inquiry: Inquiry, ops: Sequence[Op]) -> list[Edge]:
    inside = set(ops)
    edges = (edge for op in ops for edge in inquiry.layout.inputs.get(op, ()) if edge.producer in inside)
    return _by_bytes(list(filter(inquiry.is_cut, edges)))


def _attempt(title: str, finding: Finding) -> Attempt:
    return Attempt(title, Cause(finding.rule, finding.text), finding.cluster, step_number(finding.step))


def _cut_edges(inquiry: Inquiry, edges: Sequence[Edge]) -> list[Attempt]:
    label = inquiry.layout.label
    shown = edges[:_SHOWN_EDGES]
    return [
        _attempt(f"{label(edge.producer)} → {label(edge.consumer)}", inquiry.edge(edge)) for edge in shown
    ]


def _tries(inquiry: Inquiry, edge: Edge, decisive: Finding) -> list[Attempt]:
    """What else was tried on one edge."""
    if split := inquiry.layout.cluster(edge.producer, edge.consumer):
        tries = inquiry.within(split).attempts(edge.producer, edge.consumer)
    else:
        ends = ((inquiry.layout.label(op), inquiry.front.outsider(op)) for op in edge[:2])
        tries = [(title, finding) for title, finding in ends if finding]
    told = decisive.rule, decisive.step
    return [_attempt(title, finding) for title, finding in tries if (finding.rule, finding.step) != told]
