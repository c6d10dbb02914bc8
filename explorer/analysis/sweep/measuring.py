"""`sweep --measure`: times for every plateau, from building only the kernels of those that could win."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import cache

import msgspec

from explorer.analysis.build.result import kernel_description
from explorer.analysis.cost import is_launched
from explorer.analysis.sweep.estimate import Estimator, Subject, Workload
from explorer.analysis.sweep.limit_kernels import splits_at
from explorer.analysis.sweep.recommendation import Rule, allowance, fastest
from explorer.analysis.sweep.result import Sweep
from explorer.fusion.flags import LIMIT
from explorer.fusion.kernel import kernel_of
from explorer.fusion.settings import Settings
from explorer.fusion.split.trace import Split
from explorer.graph import ExplorerError
from explorer.graph.progress import Progress, silent
from explorer.kernels.composite import kernel_identity
from explorer.live.akg import Akg
from explorer.live.back_end import KERNEL_TIMEOUT, Request
from explorer.live.installation import Installation
from explorer.live.kernel_cache import Built, KernelCache, digest
from explorer.live.overheads import Overheads
from explorer.readers.stored.measurements import Measurement
from explorer.readers.text import AnyPath

_MOST_ROUNDS = 6
"""Each builds the kernels of one plateau."""
_WORTHWHILE = 0.95
"""Another plateau is built only if it promises this share of the best step so far."""
_SURPRISE = 3
"""A compile this many times as long as guessed shows that the guesses miss what makes these kernels slow."""


def why_not_measurable(swept: Sweep) -> str | None:
    settings = swept.fusion.settings
    if swept.fusion.model.is_outline:
        return "This input names its kernels but lacks their shapes, so they cannot be built."
    if not swept.is_on_akg_for_cpu:
        return (
            f"Kernels can be timed alone only on CPU with AKG, not on {settings.target.name} with "
            f"{settings['kernel_generator']}. "
            "On the device, run: fusion-explorer measure SCRIPT --limits 50,200"
        )
    return None


def reach_for_measuring(settings: Settings) -> int | None:
    """A low limit may itself be what slows the step, so the sweep goes on to the default one at least."""
    default = settings.with_flag(LIMIT, None).limit
    return default if 2 * settings.limit < default else None


def measured(swept: Sweep, python: AnyPath | None, rule: Rule, progress: Progress = silent) -> Sweep:
    """The sweep with a `Measurement` for each plateau. They are also kept for `with_saved_timings`."""
    if cause := why_not_measurable(swept):
        raise ExplorerError(cause)
    akg = Akg(Installation.require(python), progress)
    search = _Search(swept, akg, rule, progress)
    for _ in range(_MOST_ROUNDS):
        if not search.build_next():
            break
    timings = tuple(search.timings())
    akg.cache.write(_key(swept), list(map(asdict, timings)))
    return replace(swept, timings=timings, budget=rule.budget)


def with_saved_timings(swept: Sweep) -> Sweep:
    """With the times that were last measured for this model and these flags on this machine, if any."""
    kept = KernelCache.of_release(swept.fusion.settings.release.name)
    with suppress(msgspec.ValidationError):
        timings = msgspec.convert(kept.read(_key(swept)) if kept else (), tuple[Measurement, ...])
        return replace(swept, timings=tuple(each for each in timings if swept.at(each.limit)))
    return swept


def _key(swept: Sweep) -> str:
    ops = [(op.name, op.type, op.output.type_text) for split in swept.splits for op in split.graph.ops]
    return f"sweep-{digest([ops, swept.fusion.settings.with_flag(LIMIT, None).to_json()])}"


class _Search:
    def __init__(self, swept: Sweep, akg: Akg, rule: Rule, progress: Progress) -> None:
        self._fusion, self._akg, self._budget = swept.fusion, akg, rule.budget
        self._workloads = dict(_workloads(swept, progress))
        self._own_limit = next((each.first for each in swept.plateaus if each.holds(swept.limit)), None)
        self._wanted = {each.first for each in swept.plateaus if rule.admits(each)}
        self._built: dict[Subject, Built] = {}
        self._estimator = Estimator(Overheads.of(akg.mindspore, progress), self._built)
        self._tried: list[int] = []
        """In order, so the first is the one that was guessed quickest."""
        self._describe = cache(
            lambda subject: kernel_description(f"Fused_{subject.kernel.label}", [subject.kernel])
        )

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

    def build_next(self) -> bool:
        """False if no plateau is worth it."""
        timings = [each for each in self.timings() if each.limit in self._wanted]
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
        """First the quickest to compile, which sets the allowance. Then, of those that should fit it, the
        current limit, which must not lose on a guess, and the fastest."""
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
        """Between the limits that proved quick and slow, once the guesses have misled badly or twice."""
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


def _workloads(swept: Sweep, progress: Progress) -> Iterator[tuple[int, Workload]]:
    fusion, subjects = swept.fusion, dict[Hashable, Subject]()
    outside = (
        [] if swept.cluster else [op for each in fusion.prepared for op in each.graph.ops if op.body is None]
    )
    ops = len(outside) + sum(len(split.graph.ops) for split in swept.splits)

    def launches_of(split: Split) -> tuple[list[Subject], int]:
        kernels, plain = [], 0
        for area in (split.result.areas[number] for number in split.result.order):
            if area.mode != "composite":
                plain += sum(is_launched(split.graph.ops[number]) for number in area.ops)
                continue
            kernel = kernel_of(split, area)
            if (identity := kernel_identity(kernel)) not in subjects:
                subjects[identity] = Subject.of(kernel)
            kernels.append(subjects[identity])
        return kernels, plain

    limits, known = [plateau.first for plateau in swept.plateaus], dict[Split, tuple[list[Subject], int]]()
    for done, (limit, splits) in enumerate(zip(limits, splits_at(fusion, swept.splits, limits), strict=True)):
        progress("Listing the kernels of each limit", done / len(limits))
        known = {split: known.get(split) or launches_of(split) for split in splits}
        kernels = [subject for launched, _ in known.values() for subject in launched]
        plain = sum(map(is_launched, outside)) + sum(count for _, count in known.values())
        yield limit, Workload(kernels, plain, ops)
