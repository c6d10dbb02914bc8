"""Why were these not fused? Or, how are they parted?"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from explorer.analysis.causes.explainer import Explainer, explainer_of
from explorer.analysis.causes.placement import Edge, source_lines
from explorer.analysis.causes.reasons import Cause, NoNeighbour, NoPath
from explorer.analysis.rewrites import offers_for
from explorer.analysis.search.goals.join import join
from explorer.analysis.search.goals.part import part
from explorer.analysis.search.proposal import Remedy
from explorer.analysis.search.trials import Trial
from explorer.analysis.why.answer import Answer, Attempt
from explorer.analysis.why.contents import Contents, contents_of
from explorer.analysis.why.kernel_names import kernel_title
from explorer.analysis.why.names import Named, find_op, find_ops
from explorer.fusion.pipeline import Fusion
from explorer.fusion.reason import counted
from explorer.fusion.recorded import Recorded
from explorer.graph import ExplorerError, Op

_SHOWN_EDGES = 12


def why(fusion: Fusion, a: str, b: str | None = None, *, apart: bool = False) -> Answer:
    """Whether two ops are in one kernel, and why; or whether one op is fused with anything.

    With `apart`, the fixes are those that part the two.
    """
    explainer = explainer_of(fusion)
    if b is None and not apart and (shared := _shared_answer(explainer, a)):
        return _without_blind_fixes(shared, fusion)
    first = find_op(fusion, a)
    second = first if b is None else find_op(fusion, b)
    if apart and first == second:
        raise ExplorerError("To part ops, name two of them.")
    if first != second and first.ops == second.ops and (cause := explainer.merged(first.ops)):
        answer = _answer(explainer, first.ops, True, f"{a} and {b} are fused", cause, [])
    elif first.kind == "kernel" and first == second:
        return _without_blind_fixes(_about_kernel(explainer, first), fusion)
    elif first.ops != second.ops:
        answer = _about_sets(explainer, first, second, apart)
    else:
        answer = _about_named(explainer, first)
    notes = _notes(explainer, (first, second) if b else (first,), answer.subjects)
    answer = replace(answer, notes=(*answer.notes, *dict.fromkeys(notes)))
    return _without_blind_fixes(_parting(explainer, answer, first, second) if apart else answer, fusion)


def _shared_answer(explainer: Explainer, name: str) -> Answer | None:
    """Where a name fits several ops that all get the same answer, returns that answer.

    Ops in clusters must also come from one line, if their lines are sure, since their neighbours matter.
    """
    found = find_ops(explainer.fusion, name)
    if len(found) < 2 or not all(each.kind == "op" and each.ops for each in found):
        return None

    def essence(answer: Answer) -> tuple[object, ...]:
        op = answer.subjects[0]
        has_sure_line = op.source is not None and not op.source.is_uncertain
        line = op.source if has_sure_line and explainer.placement.places[op].split else None
        return answer.fused, answer.reason.code, line, [each.type for each in (op, *answer.reason.blame)]

    answer = _about_named(explainer, found[0])
    if any(essence(_about_named(explainer, each)) != essence(answer) for each in found[1:]):
        return None
    note = f"{name.strip()} fits {len(found):,} ops. This answer holds for each of them."
    return replace(answer, notes=(note,))


def _about_named(explainer: Explainer, named: Named) -> Answer:
    """An expanded op, a line or a Cell is several ops. If they are cut apart, that cut is the question."""
    if inner := _cuts_among(explainer, named.ops):
        return _about_two(explainer, inner[0].producer, inner[0].consumer)
    return _about_one(explainer, named.ops[0])


def _parting(explainer: Explainer, answer: Answer, first: Named, second: Named) -> Answer:
    if not answer.fused:
        return replace(answer, apart=True, _search=lambda: Remedy(advice="They are apart already."))

    def sides(trial: Trial) -> tuple[set[Op], set[Op]]:
        return first.follow(explainer, trial.explainer), second.follow(explainer, trial.explainer)

    search = partial(part, explainer.fusion, sides, (answer.subjects[0], answer.subjects[-1]))
    return replace(answer, apart=True, contents=_contents(explainer, answer.subjects), _search=search)


def _without_blind_fixes(answer: Answer, fusion: Fusion) -> Answer:
    """Skips the search for fixes where the run itself cannot be replayed, as no trial could be trusted."""
    is_blind = fusion.model.is_outline or isinstance(answer.reason.rule, Recorded)
    if is_blind and answer.fused == answer.apart:
        return replace(
            answer,
            _search=lambda: Remedy(
                advice="No flags can be tried here, since the run itself cannot be replayed."
            ),
        )
    return answer


def _about_sets(explainer: Explainer, first: Named, second: Named, apart: bool) -> Answer:
    """Between lines, Cells or kernels, a cut edge is the question. An expanded op is fused if a part is."""
    placement = explainer.placement
    links = sorted(placement.links(first.ops, second.ops), key=lambda link: -(link[2].tensor.nbytes or 0))
    cut = [link for link in links if placement.is_cut(link[2])]
    pair, sharing = placement.closest_pair(first.ops, second.ops), placement.sharing(first.ops, second.ops)
    if sharing and not placement.kernel(*pair) and (apart or not links):
        pair = sharing
    elif cut and placement.kernel(*pair) and not apart and first.kind != "op" != second.kind:
        pair = cut[0][:2]
    answer = _about_one(explainer, pair[0]) if pair[0] is pair[1] else _about_two(explainer, *pair)
    if not 0 < len(cut) < len(links):
        return answer
    count = f"of {len(links):,} edges between them, {len(cut):,} {'is' if len(cut) == 1 else 'are'} cut"
    edge = next(link[2] for link in links if placement.is_cut(link[2]) == answer.fused)
    verdict = f"are not: {explainer.edge(edge)}" if answer.fused else "are fused"
    other = f"{' and '.join(map(placement.label, edge[:2]))} {verdict}"
    explanation = count, answer.headline.removesuffix("."), other
    return replace(
        answer, verdict=f"{first.name} and {second.name} are partly fused", explanation=explanation
    )


def _about_two(explainer: Explainer, first: Op, second: Op) -> Answer:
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
    return _answer(explainer, (first, second), fused, verdict, cause, attempts)


def _about_one(explainer: Explainer, op: Op) -> Answer:
    placement = explainer.placement
    split, edges = placement.places[op].split, placement.around(op)
    cuts = _by_bytes([edge for edge in edges if placement.is_cut(edge)])
    if split and (mates := placement.mates(op)):
        neighbours = (
            end for edge in edges if not placement.is_cut(edge) for end in edge[:2] if end is not op
        )
        mate = next(neighbours, mates[0])
        cause = explainer.within(split).fused(op, mate)
        verdict = f"{placement.cite(op)} is fused with {placement.cite(mate)}"
        return _answer(explainer, (op,), True, verdict, cause, _cut_edges(explainer, cuts))
    cuts.sort(key=lambda edge: placement.cluster(edge.producer, edge.consumer) is None)
    if outside := explainer.outsider(op):
        cause, cuts = outside, []
    else:
        alone = explainer.unknown or Cause(NoNeighbour(), str(NoNeighbour()), (op,))
        cause = explainer.edge(cuts.pop(0)) if cuts else alone
    verdict = f"{placement.cite(op)} is not fused with anything"
    return _answer(explainer, (op,), False, verdict, cause, _cut_edges(explainer, cuts))


def _about_kernel(explainer: Explainer, kernel: Named) -> Answer:
    """What is in it, and why it ends where it does: at its largest result, or else at its largest input."""
    placement, inside = explainer.placement, set(kernel.ops)
    edges = (edge for op in kernel.ops for edge in placement.around(op) if placement.is_cut(edge))
    cuts = sorted(_by_bytes(list(dict.fromkeys(edges))), key=lambda edge: edge.producer not in inside)
    answer = _about_one(explainer, kernel.ops[-1])
    lines = source_lines(kernel.ops)
    holds = f"The kernel {kernel.name} has {counted(len(kernel.ops), 'op')}{lines and f', from {lines}'}"
    if cuts:
        ends = " feeds ".join(map(placement.cite, cuts[0][:2]))
        verb = "ends" if cuts[0].producer in inside else "begins"
        cause = explainer.edge(cuts[0])
        because = f"it {verb} where {ends}: {cause}"
    elif explainer.unknown and explainer.fusion.model.is_loose:
        cause, because = explainer.unknown, f"as to why it ends there, {explainer.unknown}"
    else:
        cause, because = answer.reason, "no other op feeds it or reads it, so nothing could join it"
    answer = replace(answer, reason=cause, verdict=holds, explanation=(because,))
    attempts = tuple(_cut_edges(explainer, cuts))
    return replace(answer, attempts=attempts, contents=_contents(explainer, kernel.ops))


def _answer(
    explainer: Explainer,
    ops: tuple[Op, ...],
    fused: bool,
    verdict: str,
    cause: Cause,
    attempts: list[Attempt],
) -> Answer:
    because = explainer.placement.after(ops[-1], cause.text, "it" if len(ops) == 1 else "the latter")
    search = Remedy if fused else partial(join, explainer.fusion, *ops)
    rewrites = list if fused else partial(offers_for, explainer.fusion, (*ops, *cause.blame))
    return Answer(
        cause, ops, fused, verdict, (because,), tuple(attempts), _search=search, _find_rewrites=rewrites
    )


def _contents(explainer: Explainer, ops: Sequence[Op]) -> Contents:
    """Of the kernel that holds all these."""
    kernel = next(each for each in explainer.fusion.kernels if set(ops) <= set(each.body.ops))
    return contents_of(explainer, kernel, kernel_title(explainer.fusion, kernel))


def _notes(explainer: Explainer, named: Sequence[Named], ops: Sequence[Op]) -> Iterator[str]:
    for name, meant, *_ in named:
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
