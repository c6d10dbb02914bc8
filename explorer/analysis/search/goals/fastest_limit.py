"""Goal: the limit with the fastest step. Only the kernels of limits that could win are built and timed."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache

from explorer.analysis.search.estimate import Estimator, Subject, Workload
from explorer.fusion.pipeline import Fusion
from explorer.live.akg import Akg
from explorer.live.back_end import KERNEL_TIMEOUT, Request
from explorer.live.kernel_cache import Built
from explorer.live.overheads import Overheads
from explorer.readers.stored.measurements import Measurement

_MOST_ROUNDS = 6
"""Each builds the kernels of one limit."""
_WORTHWHILE = 0.95
"""Another limit is built only if it promises this share of the best step so far."""
_SURPRISE = 3
"""A compile this many times as long as guessed shows that the guesses miss what makes these kernels slow."""
_TIE = 1.05
"""Step times within this ratio count as equal."""

Describe = Callable[[Subject], str]


def time_limits(
    fusion: Fusion,
    workloads: Mapping[int, Workload],
    wanted: Collection[int],
    akg: Akg,
    budget: float,
    describe: Describe,
) -> tuple[Measurement, ...]:
    """Returns built or estimated times for each limit of `workloads`. Only `wanted` limits are built."""
    search = _Search(fusion, workloads, akg, budget, describe)
    for _ in range(_MOST_ROUNDS):
        if not search.build_next(wanted):
            break
    return tuple(search.timings())


def allowance(timings: Iterable[Measurement], budget: float) -> float:
    """The longest compile that the budget allows, in seconds."""
    return budget * min((each.compile_seconds for each in timings if each.compile_seconds), default=0)


def fastest(
    timings: Sequence[Measurement], allowed: float, current: Measurement | None = None
) -> Measurement | None:
    """Picks the fastest step among the settings that compile within `allowed` seconds.

    A tie goes to the current setting, or else to the quickest compile.
    """
    times = {
        each: (each.step_seconds, each.compile_seconds)
        for each in timings
        if each.step_seconds and each.compile_seconds and each.compile_seconds <= allowed and not each.failure
    }
    if not times:
        return None
    best = min(step for step, _ in times.values())
    tied = [each for each, (step, _) in times.items() if step <= _TIE * best]
    return current if current in tied else min(tied, key=lambda each: times[each][1])


class _Search:
    def __init__(
        self, fusion: Fusion, workloads: Mapping[int, Workload], akg: Akg, budget: float, describe: Describe
    ) -> None:
        self._fusion, self._workloads, self._akg, self._budget = fusion, workloads, akg, budget
        own = max(fusion.settings.limit, 1)
        self._own_limit = max((limit for limit in workloads if limit <= own), default=None)
        self._built: dict[Subject, Built] = {}
        self._estimator = Estimator(Overheads.of(akg.mindspore, akg.progress), self._built)
        self._tried: list[int] = []
        """The limits that were built, in order. The first is the one that was guessed to compile quickest."""
        self._describe = cache(describe)

    def timings(self) -> Iterator[Measurement]:
        for limit, workload in self._workloads.items():
            results = {subject: self._built.get(subject) for subject in workload.kernels}
            if faulty := next((each for each, built in results.items() if built and built.fault), None):
                yield Measurement(
                    limit,
                    failure=self._built[faulty].fault,
                    basis="built",
                    slowest_kernel=self._describe(faulty),
                )
                continue
            slowest = max(results, key=self._estimator.kernel_compile_seconds, default=None)
            yield Measurement(
                limit,
                self._estimator.compile_seconds(workload),
                step_seconds=self._estimator.step_seconds(workload),
                basis="built" if all(results.values()) else "estimated",
                slowest_kernel=self._describe(slowest) if slowest else None,
            )

    def build_next(self, wanted: Collection[int]) -> bool:
        """Builds the kernels of one more of the wanted limits. Returns False if none is worth it."""
        timings = [each for each in self.timings() if each.limit in wanted]
        allowed = allowance(timings, self._budget)
        if (limit := self._most_promising(timings, allowed)) is None:
            return False
        self._tried.append(limit)
        workload = self._workloads[limit]
        # The slowest first: if it overruns, the others are spared.
        subjects = sorted(
            dict.fromkeys(workload.kernels), key=self._estimator.kernel_compile_seconds, reverse=True
        )
        is_allowance_known = any(each.basis == "built" and not each.failure for each in timings)
        timeout = allowed - self._estimator.fixed_seconds(workload) if is_allowance_known else KERNEL_TIMEOUT
        requests = {Request.of(each.kernel, self._fusion): each for each in subjects}
        results = self._akg.build(requests, max(timeout, 1), stop_at_fault=True)
        self._built |= {requests[request]: built for request, built in results.items()}
        self._estimator = Estimator(self._estimator.overheads, self._built)
        return True

    def _most_promising(self, timings: Sequence[Measurement], allowed: float) -> int | None:
        """Picks first the quickest limit to compile, which sets the allowance. Among the limits that should
        fit the allowance, it then picks the current one, which must not lose on a guess, and the fastest."""
        built = [each for each in timings if each.basis == "built"]
        others = [each for each in timings if each.basis != "built" and each.limit not in self._tried]
        halfway = self._halfway(others, allowed)
        if not (best := fastest(built, allowed)) or (halfway and self._is_surprise(min(self._tried))):
            quickest = halfway or min(others, key=lambda each: each.compile_seconds or 0, default=None)
            return quickest.limit if quickest else None
        if own := fastest([each for each in others if each.limit == self._own_limit], allowed):
            return own.limit
        rival = halfway or fastest(others, allowed)
        is_promising = rival and (rival.step_seconds or 0) < _WORTHWHILE * (best.step_seconds or 0)
        return rival.limit if rival and is_promising else None

    def _halfway(self, others: Sequence[Measurement], allowed: float) -> Measurement | None:
        """Picks a limit between those that proved quick and slow, once guesses have misled badly or twice."""
        slow = [
            limit
            for limit in self._tried
            if self._is_surprise(limit) or self._estimator.compile_seconds(self._workloads[limit]) > allowed
        ]
        if len(slow) < 2 and not (self._tried and self._is_surprise(self._tried[0])):
            return None
        quick = max((limit for limit in self._tried if limit < min(slow)), default=0)
        between = (each for each in others if quick < each.limit <= (quick + min(slow)) // 2)
        return max(between, key=lambda each: each.limit, default=None)

    def _is_surprise(self, limit: int) -> bool:
        workload, guesser = self._workloads[limit], Estimator(self._estimator.overheads, {})
        return self._estimator.compile_seconds(workload) > _SURPRISE * guesser.compile_seconds(workload)
