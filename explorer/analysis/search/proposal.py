"""A proposal: other flags for a run, what they change in the whole model, and what the user should know."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

from explorer.analysis.causes.reasons import Cause
from explorer.analysis.cost import Cost
from explorer.analysis.search.edits import Edit, changed_flags, edits_between
from explorer.analysis.search.hazards import forced_ops, hazards_met, risk, unproven
from explorer.analysis.search.paste import flags_to_paste, reminders
from explorer.analysis.search.trials import Trial
from explorer.fusion.flags import export_line
from explorer.fusion.reason import counted, listed
from explorer.fusion.settings import Settings
from explorer.graph import Op

PREDICTED = "The clusters under these flags are predicted, so confirm them with a real compile."
_FEW_KERNELS = 10


@dataclass(frozen=True)
class Confirmation:
    """What the real compiler did under a proposal's flags. None stands for what cannot be known."""

    fused: bool | None
    builds: bool | None
    failure: str | None = None
    launches: int | None = None


@dataclass(frozen=True)
class Proposal:
    """Flags under which a run was repeated and met a goal. The figures are the whole model's."""

    settings: Settings = field(repr=False)
    edits: tuple[Edit, ...]
    changed: tuple[str, ...]
    """The names of the flags that differ from the present ones."""
    before: Cost
    after: Cost
    kernels_before: int
    kernels_after: int
    largest_before: int
    largest_after: int
    counts_whole_step: bool
    """False if the input shows only clusters, so that `before` and `after` lack the model's other ops."""
    forces_op: bool
    """It hands the code generator an op that MindSpore would not."""
    hazards: tuple[str, ...]
    """How these flags have hung or crashed this back end, or changed results, in real trials."""
    unproven: tuple[str, ...]
    """The op types that it forces on a back end that is not known to build them."""
    is_risky: bool
    """It forces an op that builds, but may well slow the step."""
    remarks: tuple[str, ...]
    """Whatever else the user should know before taking these flags."""
    subjects: tuple[Op, ...] = field(default=(), repr=False, compare=False)
    """The ops that the goal was about, if it was about any."""
    outcome: str | None = None
    """What the flags achieve, where the goal does not make that plain."""
    confirmed: Confirmation | None = None

    @classmethod
    def of(
        cls,
        own: Trial,
        trial: Trial,
        subjects: Sequence[Op] = (),
        *,
        outcome: str | None = None,
        remarks: Sequence[str] = (),
    ) -> Proposal:
        """Compares a trial with the user's own run. `remarks` are the goal's own warnings."""
        before, after = ([len(kernel.body.ops) for kernel in each.fusion.kernels] for each in (own, trial))
        forced_before = forced_ops(own.fusion)
        forced = [edit for edit in forced_ops(trial.fusion) if edit not in forced_before]
        hazards = [text for edit, text in hazards_met(trial.fusion).items() if edit in forced]
        doubtful = [edit.op_type for edit in unproven(trial.fusion) if edit in forced]
        risks = [f"{edit} is risky: {text}." for edit in forced if (text := risk(edit, trial.settings))]
        return cls(
            settings=trial.settings,
            edits=tuple(edits_between(own.settings, trial.settings)),
            changed=changed_flags(own.settings, trial.settings),
            before=own.cost,
            after=trial.cost,
            kernels_before=len(before),
            kernels_after=len(after),
            largest_before=max(before, default=0),
            largest_after=max(after, default=0),
            counts_whole_step=own.fusion.model.shows_whole_step,
            forces_op=any(edit.stage == "cluster" for edit in forced),
            hazards=tuple(hazards),
            unproven=tuple(doubtful),
            is_risky=bool(risks),
            remarks=tuple(dict.fromkeys((*risks, *remarks, *_news(own, trial)))),
            subjects=tuple(subjects),
            outcome=outcome,
        )

    @property
    def flags(self) -> str:
        """The whole string to use in place of the present one."""
        return flags_to_paste(self.settings)

    @property
    def line(self) -> str:
        """The line that sets these flags in a shell."""
        return export_line(self.flags)

    @property
    def words(self) -> str:
        """The edits as an instruction, such as "expand Softmax and set the size limit to 7"."""
        return listed([edit.words for edit in self.edits])

    @property
    def known_to_fail(self) -> bool:
        return bool(self.hazards)

    @property
    def is_buildable(self) -> bool:
        """The back end is known to build every op that these flags force on it, or has just done so."""
        has_built = self.confirmed is not None and self.confirmed.builds is True
        return not self.hazards and (has_built or not self.unproven)

    @property
    def worse(self) -> bool:
        """Launches or bytes rise and neither falls, or launches rise and the kernels more than double."""
        multiplies_kernels = self.kernels_after > 2 * self.kernels_before + _FEW_KERNELS
        adds_launches = self.after.launches > self.before.launches
        return self.after.is_worse_than(self.before) or (multiplies_kernels and adds_launches)

    @property
    def pays(self) -> bool:
        """Launches or bytes fall and neither rises, and nothing is known against the flags."""
        return self.before.is_worse_than(self.after) and self.is_buildable and not self.is_risky

    @property
    def objection(self) -> str | None:
        """Why these flags cannot be relied on to build, if they cannot."""
        if self.hazards:
            return "; ".join(self.hazards)
        unknown = f"{self.settings.generator} is not known to build {listed(list(self.unproven))}"
        return None if self.is_buildable else unknown

    @property
    def warnings(self) -> tuple[str, ...]:
        objections = [f"{self.objection}."] if self.objection else []
        return (*objections, *["The whole model gets more launches or bytes."] * self.worse, *self.remarks)

    @property
    def effect(self) -> str:
        figures = (
            f"{self.after.change_from(self.before)}{'' if self.counts_whole_step else ' in the clusters'}; "
            f"{self.kernels_before:,} → {counted(self.kernels_after, 'kernel')}, "
            f"the largest {self.largest_before:,} → {counted(self.largest_after, 'op')}"
        )
        return f"{self.outcome}; in all, {figures}" if self.outcome else figures

    @property
    def text(self) -> str:
        return f"If you {self.words}: {self.effect}."

    def to_json(self) -> dict[str, Any]:
        names = (
            *("flags", "line", "text", "changed", "outcome", "warnings", "unproven"),
            *("kernels_before", "kernels_after", "largest_before", "largest_after"),
            *("pays", "worse", "forces_op", "known_to_fail"),
        )
        return {name: getattr(self, name) for name in names} | {
            "edits": [edit.words for edit in self.edits],
            "before": asdict(self.before),
            "after": asdict(self.after),
            "confirmed": self.confirmed and asdict(self.confirmed),
            "ops": [op.name for op in self.subjects],
        }


def _news(own: Trial, trial: Trial) -> Iterator[str]:
    """Yields what holds for the trial, and what the user has not yet been told of their own run."""
    known = {note for each in own.fusion.prepared for note in each.notes}
    yield from (note for each in trial.fusion.prepared for note in each.notes if note not in known)
    if own.fusion.fidelity != trial.fusion.fidelity == "predicted":
        yield PREDICTED
    kept = hazards_met(own.fusion).items() & hazards_met(trial.fusion).items()
    yield from (f"These flags keep one of yours that is known to fail: {text}." for _, text in kept)
    yield from reminders(own.fusion)


class Obstacle(NamedTuple):
    """What keeps two ops apart once flags have removed the present reason."""

    flags: str
    reason: Cause


class Remedy(NamedTuple):
    """What a search found: its proposals, the best first, or else why there is none."""

    proposals: tuple[Proposal, ...] = ()
    advice: str | None = None
    obstacle: Obstacle | None = None
