"""Hands a run's distinct kernels to the back end of its target."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from explorer.analysis.build.result import Build, BuiltKernel
from explorer.analysis.search.goals.build import make_it_build
from explorer.fusion.kernel import Kernel
from explorer.fusion.pipeline import Fusion
from explorer.fusion.settings import Settings
from explorer.graph.progress import Progress, silent
from explorer.live.akg import Akg
from explorer.live.back_end import KERNEL_TIMEOUT, BackEnd, Request, requests_of
from explorer.live.dvm import Dvm
from explorer.live.installation import Installation
from explorer.live.kernel_cache import Built, KernelCache
from explorer.live.running import require_time_limit
from explorer.readers.text import AnyPath

_BACK_ENDS: dict[tuple[str, str], type[BackEnd]] = {
    ("CPU", "AKG"): Akg,
    ("Ascend", "DVM"): Dvm,
}


def build(
    fusion: Fusion, python: AnyPath | None, *, timeout: float = KERNEL_TIMEOUT, progress: Progress = silent
) -> Build:
    """Builds each distinct kernel and checks its values. If one fails, it looks for flags that avoid it."""
    require_time_limit(timeout)
    requests = {} if fusion.model.is_outline else requests_of(fusion)
    if cause := obstacle(fusion):
        return Build(fusion, _kernels(requests, {}), None, cause)
    back_end = _back_end(fusion.settings, python, progress, checks_values=True)
    results = back_end.build(requests, timeout)
    found = Build(fusion, _kernels(requests, results), back_end.mindspore.version)
    return replace(found, fixes=make_it_build(fusion, back_end, timeout)) if found.failures else found


def builds(
    fusion: Fusion, python: AnyPath | None, *, timeout: float = KERNEL_TIMEOUT, progress: Progress = silent
) -> bool | None:
    """Whether every kernel builds, stopping at the first that does not. None if that cannot be known."""
    if obstacle(fusion):
        return None
    requests = requests_of(fusion)
    results = _back_end(fusion.settings, python, progress).build(requests, timeout, stop_at_fault=True)
    return Build(fusion, _kernels(requests, results), None).builds


def build_faults(
    fusion: Fusion, kernels: Sequence[Kernel], python: AnyPath | None, progress: Progress = silent
) -> dict[Kernel, str]:
    """Says what is wrong with each of these kernels that does not build, or computes wrong values."""
    if obstacle(fusion):
        return {}
    requests = {kernel: Request.of(kernel, fusion) for kernel in kernels}
    back_end = _back_end(fusion.settings, python, progress, checks_values=True)
    results = back_end.build(requests.values(), KERNEL_TIMEOUT)
    faults = {kernel: results.get(request, Built()).fault for kernel, request in requests.items()}
    return {kernel: fault for kernel, fault in faults.items() if fault}


def cached_build(fusion: Fusion) -> Build | None:
    """What earlier builds on this machine learnt of these kernels, if anything. It starts no compiler."""
    if obstacle(fusion) or not (cache := KernelCache.of_release(fusion.settings.release.name)):
        return None
    requests = requests_of(fusion)
    results = {request: built for request in requests if (built := cache.get(request.key))}
    return Build(fusion, _kernels(requests, results), cache.version) if results else None


def obstacle(fusion: Fusion) -> str | None:
    """Says why the run's kernels cannot be built on this machine, or returns None if they can."""
    if fusion.model.is_outline:
        return "Whether these kernels build cannot be known from their names. Give the run's dumps."
    settings = fusion.settings
    device, generator = settings.target.device, settings["kernel_generator"]
    if (device, generator) in _BACK_ENDS:
        return None
    lacks = "AKG_V2, which MindSpore's wheel lacks" if device == "CPU" else "the device's own compiler"
    return f"Whether these kernels build cannot be known here: on {settings.target.name} that takes {lacks}."


def _back_end(
    settings: Settings, python: AnyPath | None, progress: Progress, *, checks_values: bool = False
) -> BackEnd:
    return _BACK_ENDS[settings.target.device, settings["kernel_generator"]](
        Installation.require(python), progress, checks_values
    )


def _kernels(
    requests: Mapping[Request, Sequence[Kernel]], results: Mapping[Request, Built]
) -> tuple[BuiltKernel, ...]:
    kernels = [
        BuiltKernel(request.name, tuple(uses), results.get(request)) for request, uses in requests.items()
    ]
    return tuple(
        sorted(kernels, key=lambda each: (not each.failure, -((each.built or Built()).compile_seconds or 0)))
    )
