"""The narrowest flags under which every kernel builds. The twin proposes, and the back end decides."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from explorer.analysis.build.result import BuildFix
from explorer.analysis.cost import Cost, run_cost
from explorer.fusion.flags import LIMIT
from explorer.fusion.kernel import Kernel
from explorer.fusion.pipeline import Fusion, fuse
from explorer.fusion.settings import Settings
from explorer.graph.naming import written_type
from explorer.kernels.inlining import is_slow_to_compile
from explorer.live.back_end import BackEnd, Request, requests_of

_MOST_FIXES = 3
_MOST_ROUNDS = 10
"""Each round builds one candidate's new kernels, or proposes others in its place."""
_LIMIT_STEP = 0.7


@dataclass(frozen=True, eq=False)
class _Candidate:
    fusion: Fusion
    requests: dict[Request, list[Kernel]]
    cost: Cost

    @classmethod
    def of(cls, fusion: Fusion) -> _Candidate:
        return cls(fusion, requests_of(fusion), run_cost(fusion))


def search_fixes(fusion: Fusion, back_end: BackEnd, timeout: float) -> tuple[BuildFix, ...]:
    """Best first: the fewest kernels known to fail, and then the fewest launches."""

    def suspects(candidate: _Candidate) -> list[Kernel]:
        known = ((back_end.cache.get(request.key), uses[0]) for request, uses in candidate.requests.items())
        return [
            kernel
            for built, kernel in known
            if (built.fault if built and built.holds_within(timeout) else is_slow_to_compile(kernel.body))
        ]

    own = _Candidate.of(fusion)
    waiting, seen, fixes = [own], {frozenset(own.requests)}, list[BuildFix]()
    for _ in range(_MOST_ROUNDS):
        if not waiting or len(fixes) == _MOST_FIXES:
            break
        waiting.remove(best := min(waiting, key=lambda each: (len(suspects(each)), each.cost)))
        if suspects(best) and fixes:
            break
        if not suspects(best):
            results = back_end.build(best.requests, timeout, stop_at_fault=True)
            if not any(built.fault for built in results.values()):
                is_certain = len(results) == len(best.requests)
                fixes.append(
                    BuildFix(
                        best.fusion.settings.flags.text, own.cost, best.cost, best.fusion.fidelity, is_certain
                    )
                )
                continue
        for settings in _ways_round(best.fusion.settings, next(iter(suspects(best)), None)):
            back_end.progress(f"Trying {settings.flags.text}", None)
            candidate = _Candidate.of(fuse(fusion.model, settings, fusion.custom))
            if (kernels := frozenset(candidate.requests)) not in seen:
                seen.add(kernels)
                waiting.append(candidate)
    return tuple(sorted(fixes, key=lambda fix: fix.after))


def _ways_round(settings: Settings, kernel: Kernel | None) -> Iterator[Settings]:
    """Keep one kind of its ops out of the clusters, or cut it up."""
    if kernel is None:
        return
    ops = kernel.body.ops
    kinds = [("cluster", op.type) for op in ops]
    kinds += [("expand", written_type(op)) for op in ops if "expand_from" in op.node_attrs]
    for stage, name in dict.fromkeys(kinds):
        enabling = (
            flag for flag in (f"enable_{stage}_ops_only", f"enable_{stage}_ops") if name in settings[flag]
        )
        if flag := next(enabling, None):
            yield settings.with_flag(flag, tuple(each for each in settings[flag] if each != name))
        else:
            yield settings.with_flag(f"disable_{stage}_ops", (*settings[f"disable_{stage}_ops"], name))
    limit = min(len(ops), settings.limit)
    while (limit := int(limit * _LIMIT_STEP)) > 1:
        yield settings.with_flag(LIMIT, limit)
