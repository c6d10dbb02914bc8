"""The build of a model's scopes, and a real kernel cache, as rows and sentences."""

from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase

from explorer.analysis.device.scopes import member_names
from explorer.analysis.tables import Row
from explorer.fusion.reason import counted, listed
from explorer.kernels.tbe import Build, OpBuild, ScopeBuild, TbeGraph
from explorer.readers.kernel_meta import CacheEntry, KernelMeta

BUILD_COLUMNS = ("scope", "ops", "outcome", "fused", "kernel", "reason")
OP_COLUMNS = ("scope", "op", "outcome", "kernel", "reason")
CACHE_COLUMNS = ("kernel", "fusion", "ops", "state")

_OUTCOMES = {
    "compiled": "compiled",
    "cache-hit": "found in the cache",
    "duplicate": "skipped as duplicate",
    "failed": "failed",
    "refused": "refused",
}


def headline(build: Build) -> str:
    if not build.scopes:
        return "There is no scope to build."
    counts = build.counts
    parts = [f"{counts[code]:,} {words}" for code, words in _OUTCOMES.items() if counts[code]]
    kind = "A simulated build" if build.is_simulated else "A build"
    return f"{kind} of {counted(len(build.scopes), 'scope')}: {listed(parts)}."


def faults(build: Build, view: TbeGraph) -> list[str]:
    """What a user would notice. A failed fusion is not among that."""
    stops = [
        f"MindSpore would stop at {view.node(each.op).name}, which has no kernel of its own: {each.outcome}."
        for each in build.fatal[:1]
    ]
    return [*stops, *(f"Two kernels clash: {clash}." for clash in build.warnings)]


def idle_patterns(build: Build, patterns: Iterable[str]) -> list[str]:
    """A misspelt name would else pass for a kernel that compiles."""
    kernels = [each.kernel for scope in build.scopes for each in scope.op_builds]
    names = {kernel.name for kernel in (*kernels, *(scope.kernel for scope in build.scopes)) if kernel}
    idle = (pattern for pattern in patterns if not any(fnmatchcase(name, pattern) for name in names))
    return [f"No kernel of this build is named {pattern!r}, so that fails nothing." for pattern in idle]


def scope_row(scope: ScopeBuild, view: TbeGraph) -> Row:
    return {
        "scope": scope.scope,
        "ops": member_names(view, scope.members),
        "outcome": scope.outcome.code,
        "fused": scope.is_fused,
        "kernel": scope.kernel and scope.kernel.name,
        "reason": str(scope.unused_because or scope.outcome),
    }


def op_row(built: OpBuild, view: TbeGraph) -> Row:
    return {
        "op": view.node(built.op).name,
        "outcome": built.outcome.code,
        "kernel": built.kernel and built.kernel.name,
        "reason": str(built.outcome),
    }


def op_rows(build: Build, view: TbeGraph) -> Iterator[Row]:
    return ({"scope": scope.scope} | op_row(each, view) for scope in build.scopes for each in scope.op_builds)


def cache_headline(cache: KernelMeta) -> str:
    lost = f"{len(cache.fusions_without_result):,} of {counted(len(cache.fusions), 'fusion')}"
    loaded = f"{len(cache.cached_names):,} of {counted(len(cache.entries), 'kernel')}"
    broken = sum(entry.state in ("no-binary", "damaged") for entry in cache.entries)
    rest = f"; the binary is missing or damaged for {broken:,}" if broken else ""
    return f"In {cache.folder}, {lost} left no result. {loaded} would load{rest}."


def cache_row(entry: CacheEntry) -> Row:
    kernel = entry.kernel
    return {
        "kernel": kernel.name,
        "fusion": kernel.is_fusion,
        "ops": ", ".join(kernel.ops),
        "state": entry.state,
    }
