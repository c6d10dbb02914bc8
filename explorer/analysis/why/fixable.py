"""Which boundaries of a run have a fix that pays, found without a search for each one."""

from collections.abc import Mapping

from explorer.analysis.search.goals.join import join
from explorer.analysis.search.proposal import Proposal
from explorer.analysis.search.trials import Trial, Trials
from explorer.analysis.why.crossings import Boundary, boundaries
from explorer.fusion.pipeline import Fusion
from explorer.fusion.recorded import Recorded
from explorer.graph import Op
from explorer.graph.progress import Progress, silent


def paying_fixes(fusion: Fusion, progress: Progress = silent) -> Mapping[tuple[Op, Op], Proposal]:
    """Returns a fix that pays for each boundary that has one, under the boundary's producer and consumer.

    Boundaries with the same reason, op types and source lines share one search. Each fix is then checked on
    every boundary. So no boundary is marked wrongly, but one that needs other flags can be missed.
    """
    return fusion.model.memo("paying fixes", fusion, lambda: _paying_fixes(fusion, progress), keep=4)


def _paying_fixes(fusion: Fusion, progress: Progress) -> dict[tuple[Op, Op], Proposal]:
    rows = [] if fusion.model.is_outline else boundaries(fusion)
    kinds: dict[tuple[object, ...], list[Boundary]] = {}
    for row in (row for row in rows if not isinstance(row.reason.rule, Recorded)):
        ends = ((op.type, op.source) for op in (row.producer, row.consumer))
        kinds.setdefault((row.reason.code, *ends), []).append(row)
    trials, checked, found = Trials(fusion), set[str](), dict[tuple[Op, Op], Proposal]()
    for done, alike in enumerate(kinds.values()):
        progress("Looking for fixes", done / len(kinds))
        if any((row.producer, row.consumer) in found for row in alike):
            continue
        for fix in join(fusion, alike[0].producer, alike[0].consumer).proposals:
            if fix.pays and fix.flags not in checked:
                checked.add(fix.flags)
                trial = trials.at(fix.settings)
                joined = (row for row in rows if _is_joined(trials.own, trial, row))
                found = {(row.producer, row.consumer): fix for row in joined} | found
    return found


def _is_joined(own: Trial, trial: Trial, row: Boundary) -> bool:
    ends = (trial.follow(own, op) for op in (row.producer, row.consumer))
    return trial.explainer.placement.share_a_kernel(*ends)
