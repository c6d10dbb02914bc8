"""The build queue: which requests reach the compiler, and what happens when one fails."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import NamedTuple

from explorer.fusion.reason import Reason
from explorer.graph import ExplorerError
from explorer.kernels.tbe import outcomes
from explorer.kernels.tbe.circles import CircleFinder
from explorer.kernels.tbe.kernel import TbeKernel
from explorer.kernels.tbe.op_json import op_kernel
from explorer.kernels.tbe.options import TbeOptions
from explorer.kernels.tbe.outcomes import Build, BuildResult, NameClash, OpBuild, ScopeBuild
from explorer.kernels.tbe.refusals import Refusal
from explorer.kernels.tbe.steps import BufferFusion
from explorer.kernels.tbe.view import TbeGraph

Compiler = Callable[[TbeKernel], object]
"""Builds one kernel, on a worker thread. It fails by raising or by returning False."""

Wiring = tuple[tuple[tuple[int, int] | None, ...], ...]

_WORKERS = {"v1.3": 24, "v0.5": 16}


class SimulatedCompiler:
    """Stands in for TBE and compiles nothing. A kernel fails if `fail` has its name; * is a wildcard."""

    def __init__(self, fail: Iterable[str] = ()) -> None:
        self.fail = tuple(fail)

    def __call__(self, kernel: TbeKernel) -> None:
        if any(fnmatchcase(kernel.name, pattern) for pattern in self.fail):
            raise ExplorerError("it was chosen to fail")


class _Job(NamedTuple):
    owner: str
    kernel: TbeKernel | Refusal


class BuildProcess:
    """One MindSpore process. It remembers what it has submitted; its cache outlives it."""

    def __init__(
        self, compiler: Compiler | None = None, *, cache: Iterable[str] = (), tune_dump: str | None = None
    ) -> None:
        """`cache` names the kernels that exist. `tune_dump` is ENABLE_TUNE_DUMP, by default the real one."""
        self.compiler = compiler or SimulatedCompiler()
        self.cache = set(cache)
        self.tune_dump = (os.environ.get("ENABLE_TUNE_DUMP", "") if tune_dump is None else tune_dump).lower()
        if self.tune_dump not in ("", "true", "false"):
            raise ExplorerError("The value of ENABLE_TUNE_DUMP must be 'true' or 'false'")
        self._submitted: dict[str, str] = {}
        self._first_wiring: dict[str, tuple[str, Wiring]] = {}

    @property
    def is_simulated(self) -> bool:
        return isinstance(self.compiler, SimulatedCompiler)

    def restarted(self) -> BuildProcess:
        """Returns a new process that has this one's cache, but has submitted nothing yet."""
        return BuildProcess(self.compiler, cache=self.cache, tune_dump=self.tune_dump)

    def build(self, fusion: BufferFusion) -> Build:
        """Build every scope, and then the members of those that are not fused."""
        view = fusion.view
        jobs = [_Job(f"scope {scope} of {view.graph.name}", fusion.kernel(scope)) for scope in fusion.scopes]
        results = self._run(jobs, view.options)
        finder = CircleFinder(view, fusion.scopes.values())
        scopes = []
        for (scope, members), job, outcome in zip(fusion.scopes.items(), jobs, results, strict=True):
            obstacle = _obstacle(view, members, finder) if outcome.has_binary else None
            scopes.append(ScopeBuild(scope, members, _kernel_of(job), outcome, obstacle))
            if scopes[-1].is_fused:
                finder.fuse(members)
        return Build(view, self._with_op_builds(scopes, view), self._clashes(jobs), self.is_simulated)

    def _with_op_builds(self, scopes: Sequence[ScopeBuild], view: TbeGraph) -> tuple[ScopeBuild, ...]:
        numbers = [number for scope in scopes if not scope.is_fused for number in scope.members]
        jobs = [_Job(view.node(number).name, op_kernel(view, number)) for number in numbers]
        results = zip(numbers, jobs, self._run(jobs, view.options), strict=True)
        built = {number: OpBuild(number, _kernel_of(job), outcome) for number, job, outcome in results}
        return tuple(
            scope if scope.is_fused else replace(scope, op_builds=tuple(built[n] for n in scope.members))
            for scope in scopes
        )

    def _run(self, jobs: Sequence[_Job], options: TbeOptions) -> list[BuildResult]:
        # Tuning passes the cache by, unless ENABLE_TUNE_DUMP is false. Unset is not the same as false.
        reads_cache = options.is_legacy or options.tune_mode == "NO_TUNE" or self.tune_dump == "false"
        if options.is_legacy:
            self._submitted.clear()  # v0.5 tries a failed kernel again
        decided: dict[int, BuildResult] = {}
        queued: dict[int, TbeKernel] = {}
        waiting: dict[int, str] = {}
        for place, (owner, kernel) in enumerate(jobs):
            if isinstance(kernel, Refusal):
                decided[place] = outcomes.Refused(kernel)
            elif reads_cache and kernel.name in self.cache:
                decided[place] = outcomes.CacheHit()
            elif kernel.name in self._submitted:
                waiting[place] = kernel.name
            else:
                self._submitted[kernel.name] = owner
                queued[place] = kernel
        with ThreadPoolExecutor(_WORKERS[options.layout]) as pool:
            errors = list(pool.map(self._error_of, queued.values()))
        for (place, kernel), error in zip(queued.items(), errors, strict=True):
            # The cache decides: a kernel that fails while it is being tuned again still loads from there.
            if error is None or kernel.name in self.cache:
                self.cache.add(kernel.name)
                decided[place] = outcomes.CacheHit() if error else outcomes.Compiled(self.is_simulated)
            else:
                decided[place] = outcomes.Failed(error, self.is_simulated)
        for place, name in waiting.items():
            decided[place] = outcomes.Duplicate(self._submitted[name], loads=name in self.cache)
        return [decided[place] for place in range(len(jobs))]

    def _error_of(self, kernel: TbeKernel) -> str | None:
        try:
            return "the compiler left no result" if self.compiler(kernel) is False else None
        except Exception as error:  # whatever the caller's function raises fails this one kernel only
            return str(error) or type(error).__name__

    def _clashes(self, jobs: Sequence[_Job]) -> tuple[NameClash, ...]:
        clashes = []
        for owner, kernel in jobs:
            if isinstance(kernel, TbeKernel):
                wiring = _wiring(kernel)
                first, first_wiring = self._first_wiring.setdefault(kernel.name, (owner, wiring))
                if wiring != first_wiring:
                    clashes.append(NameClash(kernel.name, first, owner))
        return tuple(clashes)


def _kernel_of(job: _Job) -> TbeKernel | None:
    return job.kernel if isinstance(job.kernel, TbeKernel) else None


def _obstacle(view: TbeGraph, members: Sequence[int], finder: CircleFinder) -> Reason | None:
    """Returns why a built kernel cannot replace its ops, such as a circle that an earlier scope closed."""
    if len(members) == 1 and not view.options.is_legacy:
        return outcomes.LoneOp(view.node(members[0]).name)
    return finder.find(members)


def _wiring(kernel: TbeKernel) -> Wiring:
    """Returns which output of which entry each input reads. The hash does not cover this."""
    entries = kernel.request["fusion_op"]["op_list"]
    makers = {
        descriptor["name"]: (place, output)
        for place, entry in enumerate(entries)
        for output, descriptor in enumerate(entry["output_desc"])
    }
    return tuple(tuple(makers.get(each["name"]) for each in entry.get("input_desc", ())) for entry in entries)
