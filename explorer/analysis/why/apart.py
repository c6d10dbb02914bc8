"""Finds the smallest change of flags that parts two fused ops. Each is tried by running again."""

from collections.abc import Callable, Iterator
from itertools import islice

from explorer.analysis.causes.explainer import Explainer
from explorer.analysis.causes.split_index import with_value
from explorer.analysis.why.effects import describe_fix
from explorer.analysis.why.names import Named
from explorer.analysis.why.remedy import Remedy
from explorer.fusion.reason import counted
from explorer.fusion.settings import Settings
from explorer.fusion.split.cpp.catalog import pattern_names
from explorer.graph import Op
from explorer.graph.naming import written_type

_MOST_FIXES = 3
_MOST_LIMITS = 12
_MOST_PATTERNS = 6
_MOST_TYPES = 6
_GPU_SWITCHES = ("enable_stitch_fusion", "enable_recompute_fusion", "enable_horizontal_fusion")


def find_parting(own: Explainer, first: Named, second: Named, pair: tuple[Op, Op]) -> Remedy:
    """No op of the one may share a kernel with an op of the other. `pair` is two that do now."""
    tried: set[str] = set()

    def parts_them(settings: Settings) -> bool:
        if settings.flags.text in tried or settings == own.fusion.settings:
            return False
        tried.add(settings.flags.text)
        run = own.rerun(settings)
        ours, theirs = (each.follow(own, run) for each in (first, second))
        return (
            bool(ours and theirs)
            and ours.isdisjoint(theirs)
            and not run.placement.share_a_kernel(ours, theirs)
        )

    fixes = [
        describe_fix(own, settings, pair, apart=True) for settings in _candidates(own, *pair, parts_them)
    ]
    if not fixes:
        return Remedy(advice=f"No flag parts them: {counted(len(tried), 'other setting')} tried.")
    fixes.sort(key=lambda fix: (fix.known_to_fail, len(fix.changed), fix.after))
    return Remedy(tuple(fixes[:_MOST_FIXES]))


def _candidates(
    own: Explainer, first: Op, second: Op, works: Callable[[Settings], bool]
) -> Iterator[Settings]:
    """Those that work: every change of a list or a switch, and the mildest of patterns and of limits."""
    settings = own.fusion.settings
    route = (op for edge in own.placement.route(first, second) for op in edge[:2])
    by_type = {written_type(op): op for op in (first, second, *route)}
    if own.fusion.model.graphs[own.placement.places[first].graph].unfused:
        for op in islice(by_type.values(), _MOST_TYPES):
            yield from islice(filter(works, left_out(settings, op)), 1)
    if settings.target.name == "gpu":
        yield from filter(
            works, (with_value(settings, flag, False) for flag in _GPU_SWITCHES if settings[flag])
        )
    if first is second:
        return
    yield from islice(filter(works, _fewer_patterns(own, first, second)), 1)
    yield from islice(filter(works, map(settings.with_limit, _lower_limits(own, first, second))), 1)


def left_out(settings: Settings, op: Op) -> Iterator[Settings]:
    """Ways to keep the op, or the one that it is a part of, out of the clusters."""
    name = written_type(op)
    for kind in ("expand", "cluster") if "expand_from" in op.node_attrs else ("cluster",):
        for flag in (f"enable_{kind}_ops_only", f"enable_{kind}_ops"):
            if name in settings[flag]:
                yield settings.with_flag(flag, tuple(each for each in settings[flag] if each != name))
        settings = settings.with_flag(f"disable_{kind}_ops", (*settings[f"disable_{kind}_ops"], name))
        yield settings


def _fewer_patterns(own: Explainer, first: Op, second: Op) -> Iterator[Settings]:
    """Without the pattern that joined them; then also without the one that takes its place, and so on."""
    settings, split = own.fusion.settings, own.placement.cluster(first, second)
    assert split is not None
    for _ in range(_MOST_PATTERNS):
        index = own.trials.index(split, settings)
        step = index.joins.step(*(own.placement.places[op].number for op in (first, second)))
        if step is None or (name := index.split.steps[step].pattern) not in pattern_names(settings):
            return
        if only := settings["enable_fusion_pattern_only"]:
            settings = settings.with_flag(
                "enable_fusion_pattern_only", tuple(p for p in only if p not in name)
            )
        else:
            settings = settings.with_flag(
                "disable_fusion_pattern", (*settings["disable_fusion_pattern"], name)
            )
        yield settings


def _lower_limits(own: Explainer, first: Op, second: Op) -> Iterator[int]:
    """Each is one below the size that their kernel had at the last; after a few, they are halved."""
    split, settings = own.placement.cluster(first, second), own.fusion.settings
    assert split is not None
    numbers, count = [own.placement.places[op].number for op in (first, second)], 0
    while settings.limit > 1:
        kernel = own.trials.outcome(split, settings).grouping.kernel(*numbers)
        size, count = min(len(kernel.ops), settings.limit) if kernel else settings.limit, count + 1
        settings = settings.with_limit(max(size - 1 if count <= _MOST_LIMITS else size // 2, 1))
        if not own.trials.outcome(split, settings).grouping.kernel(*numbers):
            yield settings.limit
