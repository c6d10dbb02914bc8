"""What the real back ends share: a kernel as they get it, and the cache in front of them."""

from __future__ import annotations

import platform
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from explorer.fusion.kernel import Kernel
from explorer.fusion.pipeline import Fusion
from explorer.fusion.reuse import first_equals
from explorer.fusion.settings import Settings
from explorer.graph.progress import Progress, silent
from explorer.kernels.composite import CompositeJson, composite_json, kernel_identity
from explorer.kernels.composite.machine import target_info
from explorer.live.installation import Installation
from explorer.live.kernel_cache import Built, KernelCache, digest

KERNEL_TIMEOUT = 60.0
_LABELS = ("op", "op_full_name", "composite_graph", "ptr_address")
"""Keys of kernel JSON that do not bear on the code."""
_METHOD = 2
"""Raise it when kernels are timed in another way, so that cached times are not mixed with new ones."""


@dataclass(frozen=True)
class Request:
    """Kernels with the same code are equal."""

    key: str
    name: str = field(compare=False)
    describe: Callable[[], dict[str, Any]] = field(compare=False, repr=False)
    """Gives kernel JSON, which is too large to keep, with the compiler's options under `build_attrs`."""

    @classmethod
    def of(cls, kernel: Kernel, fusion: Fusion) -> Request:
        written = composite_json(kernel, fusion)
        description = _for_this_machine(written, fusion.settings)
        code = _unlabelled(description) | {"op_desc": list(map(_unlabelled, description["op_desc"]))}
        return cls(
            digest([code, _METHOD]),
            written.name,
            lambda: _for_this_machine(composite_json(kernel, fusion), fusion.settings),
        )


def _for_this_machine(written: CompositeJson, settings: Settings) -> dict[str, Any]:
    """Returns the kernel's JSON with this machine as its target, whichever machine the run came from."""
    description = {**written.json, "op": "Fused_kernel"}  # AKG makes file names of it
    if settings.target.device == "CPU":
        here = settings.with_flag("target_os", "linux"), {"arch": platform.machine()}
        description["target_info"] = target_info(*here)
    if not settings["enable_vectorization"]:
        description["build_attrs"] = {"enable_vectorization": False}
    return description


def requests_of(fusion: Fusion) -> dict[Request, list[Kernel]]:
    """Each distinct kernel, with its uses."""
    alike: dict[Hashable, list[Kernel]] = {}
    firsts, known = first_equals(fusion.splits, fusion.model), dict[Hashable, list[Kernel]]()
    for kernel in fusion.kernels:
        if (place := (firsts[kernel.split], kernel.area.id)) not in known:
            known[place] = alike.setdefault(kernel_identity(kernel), [])
        known[place].append(kernel)
    return {Request.of(uses[0], fusion): uses for uses in alike.values()}


@dataclass(frozen=True)
class BackEnd(ABC):
    mindspore: Installation
    progress: Progress = silent
    checks_values: bool = False
    """Whether to compare each kernel's outputs with a plain evaluation, if this back end runs kernels."""

    @property
    def cache(self) -> KernelCache:
        return KernelCache(self.mindspore.version)

    def build(
        self, requests: Iterable[Request], timeout: float, *, stop_at_fault: bool = False
    ) -> dict[Request, Built]:
        """Builds, in order, the kernels that the cache lacks. `timeout` is in seconds, for each kernel."""
        results, missing = {}, []
        for request in dict.fromkeys(requests):
            built = self.cache.get(request.key)
            if built and built.holds_within(timeout) and not self._lacks_check(built):
                results[request] = built
            else:
                missing.append(request)

        def keep(request: Request, built: Built) -> bool:
            self.cache.put(request.key, built)
            results[request] = built
            return stop_at_fault and bool(built.fault)

        if missing and not (stop_at_fault and any(built.fault for built in results.values())):
            self.compile(missing, timeout, keep)
        return results

    def _lacks_check(self, built: Built) -> bool:
        return self.checks_values and built.run_seconds is not None and not built.was_checked

    @abstractmethod
    def compile(
        self, requests: Sequence[Request], timeout: float, on_built: Callable[[Request, Built], bool]
    ) -> None:
        """Builds kernels until `on_built` returns True. It skips a kernel of which it can learn nothing."""

    def report(self, done: int, total: int) -> None:
        self.progress(f"Compiling kernel {min(done + 1, total)} of {total}", done / total)


def _unlabelled(entry: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in entry.items() if key not in _LABELS}
