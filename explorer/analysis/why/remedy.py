"""What a search for flags gives: fixes with their effects, or else why there is none."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple

from explorer.analysis.causes.reasons import Cause
from explorer.analysis.cost import Cost
from explorer.fusion.reason import counted
from explorer.graph import Op


@dataclass(frozen=True)
class Confirmation:
    """What the real compiler did under a fix. None stands for what cannot be known."""

    fused: bool | None
    builds: bool | None
    failure: str | None = None
    launches: int | None = None


@dataclass(frozen=True)
class Fix:
    """Flags under which the run was repeated and the ops were fused, or parted.

    The figures are the whole model's.
    """

    subjects: tuple[Op, ...] = field(repr=False, compare=False)
    """The two ops; or the one that the flags put into kernels."""
    flags: str
    """The whole string to use in place of the present one."""
    changed: tuple[str, ...]
    """The names of the flags that differ from the present ones."""
    kernels_before: int
    kernels_after: int
    largest_before: int
    largest_after: int
    before: Cost
    after: Cost
    worse: bool
    """It costs the whole model more than it saves."""
    forces_op: bool
    """It hands the code generator an op that MindSpore would not."""
    known_to_fail: bool
    """It has hung or crashed this back end, or changed results, in a real trial."""
    warnings: tuple[str, ...] = ()
    outcome: str | None = None
    """What becomes of an op that the flags put into kernels, though not with a neighbour."""
    confirmed: Confirmation | None = None

    def to_json(self) -> dict[str, Any]:
        values = asdict(replace(self, subjects=()))
        del values["subjects"]
        return {**values, "ops": [op.name for op in self.subjects]}

    def verdict(self, apart: bool) -> str | None:
        """The real compiler's, in words."""
        if (real := self.confirmed) is None:
            return None
        deed = "generated the op" if len(self.subjects) == 1 else "parted them" if apart else "fused them"
        held = real.fused is not None and real.fused != apart
        did = deed if held else "gave no answer" if real.fused is None else f"has not {deed}"
        builds = {
            True: "the result builds",
            False: "the result does not build",
            None: "whether that builds is not known",
        }
        count = (
            f" It made {real.launches:,} launches."
            if real.launches not in (None, self.after.launches)
            else ""
        )
        title = "Confirmed" if held and real.builds is not False else "Not confirmed"
        failure = f" {real.failure[0].upper()}{real.failure[1:]}" if real.failure else ""
        return f"{title}: the real compiler {did}; {builds[real.builds]}.{count}{failure}"

    @property
    def effect(self) -> str:
        figures = (
            f"{self.after.change_from(self.before)}; "
            f"{self.kernels_before:,} → {counted(self.kernels_after, 'kernel')}, "
            f"the largest {self.largest_before:,} → {counted(self.largest_after, 'op')}"
        )
        return f"{self.outcome}; in all, {figures}" if self.outcome else figures


class Obstacle(NamedTuple):
    """What keeps two ops apart once flags have removed the present reason."""

    flags: str
    reason: Cause


class Remedy(NamedTuple):
    fixes: tuple[Fix, ...] = ()
    advice: str | None = None
    """Why there is no fix."""
    obstacle: Obstacle | None = None
