"""What became of each scope in a build."""

from collections import Counter
from dataclasses import dataclass

from explorer.fusion.reason import Reason, counted, listed
from explorer.kernels.tbe.kernel import TbeKernel
from explorer.kernels.tbe.refusals import Refusal
from explorer.kernels.tbe.view import TbeGraph

_WORDS = {
    "compiled": "compiled",
    "cache-hit": "found in the cache",
    "duplicate": "skipped as duplicate",
    "failed": "failed",
    "refused": "refused",
}


@dataclass(frozen=True, slots=True)
class BuildResult(Reason):
    @property
    def has_binary(self) -> bool:
        return not isinstance(self, Refused | Failed)


@dataclass(frozen=True, slots=True)
class Refused(BuildResult):
    code = "refused"
    refusal: Refusal

    def __str__(self) -> str:
        return f"no request can be written, because {self.refusal}"


@dataclass(frozen=True, slots=True)
class CacheHit(BuildResult):
    code = "cache-hit"

    def __str__(self) -> str:
        return "its kernel is already in the cache"


@dataclass(frozen=True, slots=True)
class Duplicate(BuildResult):
    code = "duplicate"
    first: str
    """The node for which this process first asked for the kernel."""
    loads: bool

    @property
    def has_binary(self) -> bool:
        return self.loads

    def __str__(self) -> str:
        result = "whose kernel it shares" if self.loads else "which failed and is not tried again"
        return f"it has the same kernel name as {self.first}, {result}"


@dataclass(frozen=True, slots=True)
class Compiled(BuildResult):
    code = "compiled"
    is_simulated: bool

    def __str__(self) -> str:
        return "it is compiled" + (" (simulated)" if self.is_simulated else "")


@dataclass(frozen=True, slots=True)
class Failed(BuildResult):
    code = "failed"
    error: str
    is_simulated: bool

    def __str__(self) -> str:
        return f"compiling it fails{' (simulated)' if self.is_simulated else ''}: {self.error}"


@dataclass(frozen=True, slots=True)
class LoneOp(Reason):
    code = "lone-op"
    op: str

    def __str__(self) -> str:
        return f"later passes have left only {self.op} in it"


@dataclass(frozen=True, slots=True)
class NameClash(Reason):
    code = "name-clash"
    name: str
    first: str
    second: str

    def __str__(self) -> str:
        return (
            f"{self.first} and {self.second} are wired differently but share the name {self.name}, "
            "so one would run the other's kernel"
        )


@dataclass(frozen=True)
class OpBuild:
    op: int
    kernel: TbeKernel | None
    outcome: BuildResult


@dataclass(frozen=True)
class ScopeBuild:
    scope: int
    members: tuple[int, ...]
    kernel: TbeKernel | None
    outcome: BuildResult
    unused_because: Reason | None = None
    """Why the built kernel does not replace its ops: a `Circle` found late, or a `LoneOp`."""
    op_builds: tuple[OpBuild, ...] = ()
    """The members, built one by one, if the scope is not fused."""

    @property
    def is_fused(self) -> bool:
        return self.outcome.has_binary and self.unused_because is None

    def __str__(self) -> str:
        if self.is_fused:
            return f"Scope {self.scope} is fused: {self.outcome}."
        cause = self.unused_because or self.outcome
        ops = counted(len(self.members), "op")
        return f"Scope {self.scope} is not fused: {cause}. That leaves {ops} to build singly."


@dataclass(frozen=True)
class Build:
    view: TbeGraph
    scopes: tuple[ScopeBuild, ...]
    """What became of each scope, by rising scope id."""
    warnings: tuple[NameClash, ...]
    is_simulated: bool

    @property
    def counts(self) -> Counter[str]:
        """How many scopes had each outcome, by its code."""
        return Counter(scope.outcome.code for scope in self.scopes)

    @property
    def fatal(self) -> list[OpBuild]:
        """The single ops that got no kernel. MindSpore stops at these, but not at a failed fusion."""
        return [op for scope in self.scopes for op in scope.op_builds if not op.outcome.has_binary]

    @property
    def faults(self) -> list[str]:
        """Sentences on the failures that a user would notice. A failed fusion passes silently."""
        stops = [
            f"MindSpore would stop at {self.view.names([each.op])}, "
            f"which has no kernel of its own: {each.outcome}."
            for each in self.fatal[:1]
        ]
        return [*stops, *(f"Two kernels clash: {clash}." for clash in self.warnings)]

    def __str__(self) -> str:
        if not self.scopes:
            return "There is no scope to build."
        parts = [f"{self.counts[code]:,} {words}" for code, words in _WORDS.items() if self.counts[code]]
        kind = "A simulated build" if self.is_simulated else "A build"
        return f"{kind} of {counted(len(self.scopes), 'scope')}: {listed(parts)}."
