"""Goal: the smallest change of flags that parts two fused ops."""

from collections.abc import Callable, Iterator
from itertools import islice

from explorer.analysis.search.edits import SetFlag, SetLimit, TogglePattern, exclusions
from explorer.analysis.search.limits import lower_limits
from explorer.analysis.search.proposal import Proposal, Remedy
from explorer.analysis.search.trials import Trial, Trials
from explorer.fusion.pipeline import Fusion
from explorer.fusion.reason import counted
from explorer.fusion.settings import Settings
from explorer.fusion.split.cpp.catalog import pattern_names
from explorer.graph import Op
from explorer.graph.naming import written_type

_MOST_PROPOSALS = 3
_SINGLE_STEPS = 12
_MOST_PATTERNS = 6
_MOST_TYPES = 6
_GPU_SWITCHES = ("enable_stitch_fusion", "enable_recompute_fusion", "enable_horizontal_fusion")

Sides = Callable[[Trial], tuple[set[Op], set[Op]]]
"""Gives the two groups of ops that are to be parted, as they are in a trial."""


def part(fusion: Fusion, sides: Sides, pair: tuple[Op, Op]) -> Remedy:
    """Finds flags under which the two sides share no kernel. `pair` is two of their ops that do now."""
    trials = Trials(fusion)

    def parts_them(settings: Settings) -> bool:
        if settings.flags.text in trials.tried or settings == fusion.settings:
            return False
        ours, theirs = sides(trial := trials.at(settings))
        are_distinct = bool(ours and theirs) and ours.isdisjoint(theirs)
        return are_distinct and not trial.explainer.placement.share_a_kernel(ours, theirs)

    found = [
        Proposal.of(trials.own, trials.at(settings), pair)
        for ways in _ways(trials.own, *pair)
        for settings in islice(filter(parts_them, ways), 1)
    ]
    if not found:
        return Remedy(advice=f"No flag parts them: {counted(len(trials.tried), 'other setting')} tried.")
    found.sort(key=lambda each: (not each.is_buildable, len(each.changed), each.after))
    return Remedy(tuple(found[:_MOST_PROPOSALS]))


def _ways(own: Trial, first: Op, second: Op) -> Iterator[Iterator[Settings]]:
    """Yields one series of settings for each way to part the ops. The mildest of a series comes first."""
    settings, placement = own.settings, own.explainer.placement
    route = (op for edge in placement.route(first, second) for op in edge[:2])
    by_type = {written_type(op): op for op in (first, second, *route)}
    if own.fusion.model.graphs[placement.places[first].graph].unfused:
        for op in islice(by_type.values(), _MOST_TYPES):
            yield (edit.applied_to(settings) for edit in exclusions(op))
    if settings.target.name == "gpu":
        yield from (iter([SetFlag(f, False).applied_to(settings)]) for f in _GPU_SWITCHES if settings[f])
    if first is not second:
        yield _fewer_patterns(own, first, second)
        yield _lower_limits(own, first, second)


def _fewer_patterns(own: Trial, first: Op, second: Op) -> Iterator[Settings]:
    """Switches off the pattern that joined the ops, then also the one that takes its place, and so on."""
    settings, placement = own.settings, own.explainer.placement
    split = placement.cluster(first, second)
    assert split is not None
    for _ in range(_MOST_PATTERNS):
        index = own.explainer.resplits.index(split, settings)
        step = index.joins.step(*(placement.places[op].number for op in (first, second)))
        if step is None or (name := index.split.steps[step].pattern) not in pattern_names(settings):
            return
        settings = TogglePattern(name, on=False).applied_to(settings)
        yield settings


def _lower_limits(own: Trial, first: Op, second: Op) -> Iterator[Settings]:
    """Yields the limits that part the ops in their own cluster, which is quicker to try than the model."""
    placement, resplits = own.explainer.placement, own.explainer.resplits
    split, numbers = placement.cluster(first, second), [placement.places[op].number for op in (first, second)]
    assert split is not None
    kernel = resplits.outcome(split, own.settings).grouping.kernel(*numbers)
    for limit in lower_limits(min(len(kernel.ops), own.settings.limit) if kernel else 0, _SINGLE_STEPS):
        settings = SetLimit(limit).applied_to(own.settings)
        if not resplits.outcome(split, settings).grouping.kernel(*numbers):
            yield settings
