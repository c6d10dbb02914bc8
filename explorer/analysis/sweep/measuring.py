"""`sweep --measure`: times for every plateau, from building only the kernels of those that could win."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import asdict, replace

import msgspec

from explorer.analysis.build.result import kernel_description
from explorer.analysis.cost import is_launched
from explorer.analysis.search.estimate import Subject, Workload
from explorer.analysis.search.goals.fastest_limit import time_limits
from explorer.analysis.search.limits import splits_at
from explorer.analysis.search.paste import MEASURE_LIMITS
from explorer.analysis.sweep.recommendation import Rule
from explorer.analysis.sweep.result import Sweep
from explorer.fusion.flags import LIMIT
from explorer.fusion.kernel import kernel_of
from explorer.fusion.settings import Settings
from explorer.fusion.split.trace import Split
from explorer.graph import ExplorerError
from explorer.graph.progress import Progress, silent
from explorer.kernels.composite import kernel_identity
from explorer.live.akg import Akg
from explorer.live.installation import Installation
from explorer.live.kernel_cache import KernelCache, digest
from explorer.readers.stored.measurements import Measurement
from explorer.readers.text import AnyPath


def why_not_measurable(swept: Sweep) -> str | None:
    settings = swept.fusion.settings
    if swept.fusion.model.is_outline:
        return "This input names its kernels but lacks their shapes, so they cannot be built."
    if not swept.is_on_akg_for_cpu:
        return (
            f"Kernels can be timed alone only on CPU with AKG, not on {settings.target.name} with "
            f"{settings['kernel_generator']}. "
            f"On the device, {MEASURE_LIMITS}"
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
    wanted = {each.first for each in swept.plateaus if rule.admits(each)}
    workloads = dict(_workloads(swept, progress))
    timings = time_limits(swept.fusion, workloads, wanted, akg, rule.budget, _describe)
    akg.cache.write(_key(swept), list(map(asdict, timings)))
    return replace(swept, timings=timings, budget=rule.budget)


def with_saved_timings(swept: Sweep) -> Sweep:
    """With the times that were last measured for this model and these flags on this machine, if any."""
    kept = KernelCache.of_release(swept.fusion.settings.release.name)
    with suppress(msgspec.ValidationError):
        timings = msgspec.convert(kept.read(_key(swept)) if kept else (), tuple[Measurement, ...])
        return replace(swept, timings=tuple(each for each in timings if swept.at(each.limit)))
    return swept


def _describe(subject: Subject) -> str:
    return kernel_description(f"Fused_{subject.kernel.label}", [subject.kernel])


def _key(swept: Sweep) -> str:
    ops = [(op.name, op.type, op.output.type_text) for split in swept.splits for op in split.graph.ops]
    return f"sweep-{digest([ops, swept.fusion.settings.with_flag(LIMIT, None).to_json()])}"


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
