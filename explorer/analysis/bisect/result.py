"""What a bisection found, as messages and as JSON."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

from explorer.analysis.bisect.judges import FUSION_OFF, Verdict
from explorer.analysis.bisect.reproducer import Alone
from explorer.analysis.markup import brief
from explorer.analysis.search.edits import Edit, Exclude, SwitchPass, exclusions
from explorer.analysis.search.paste import flags_to_paste, reminders
from explorer.analysis.search.proposal import Proposal
from explorer.fusion.flags import export_line
from explorer.fusion.kernel import Kernel
from explorer.fusion.pipeline import Fusion
from explorer.fusion.reason import counted, listed
from explorer.graph import Frame, Help, Message, Op
from explorer.graph.errors import user_path
from explorer.graph.graph import PLUMBING, distinct_lines
from explorer.graph.message import error_text
from explorer.graph.naming import written_type
from explorer.readers.text import AnyPath

_NAMED_KERNELS = 3
_LISTED_DIFFERENCES = 20


@dataclass(frozen=True)
class Culprit:
    """One distinct kernel that is to blame."""

    edit: Edit
    """The change of flags that takes the kernel apart, or keeps a pass from rewriting it."""
    uses: tuple[Kernel, ...]
    alone: Alone | None = None
    """None if the kernel's ops were not tried outside the job."""
    build_fault: str | None = None
    """What `build` found wrong with the kernel, if anything."""

    @property
    def kernel(self) -> Kernel:
        return self.uses[0]

    @property
    def is_shown_alone(self) -> bool:
        return self.alone is not None and self.alone.differs

    @property
    def is_proven(self) -> bool:
        """Whether this kernel itself was seen to go wrong, and not only the job with it."""
        return self.is_shown_alone or bool(self.build_fault)

    @property
    def ops(self) -> list[str]:
        """The op types of the kernel, as the user wrote them."""
        return list(dict.fromkeys(written_type(op) for op in self.kernel.body.ops if op.type not in PLUMBING))

    @property
    def blamed_ops(self) -> list[Op]:
        """The ops that the edit keeps out, or all ops of the kernel if a pass is to blame."""
        ops = [op for use in self.uses for op in use.body.ops]
        return [op for op in ops if exclusions(op)[0] == self.edit] or ops

    @property
    def sources(self) -> list[Frame]:
        ops = [*self.blamed_ops, *(op for use in self.uses for op in use.body.ops)]
        return distinct_lines(op.source for op in ops)


def by_edit(culprits: Sequence[Culprit]) -> list[list[Culprit]]:
    edits = dict.fromkeys(each.edit for each in culprits)
    return [[each for each in culprits if each.edit == edit] for edit in edits]


@dataclass(frozen=True, eq=False, repr=False)
class Bisection:
    fusion: Fusion
    job: str
    own: Verdict
    """The verdict on the run with fusion on."""
    blamed: tuple[Culprit, ...] = ()
    fix: Proposal | None = None
    """The fewest changes of flags under which a real run has worked."""
    script: str | None = None
    """The source of the reproducer, if the fault shows outside the job."""
    reproducer: Path | None = None
    """Where that source was saved."""
    runs: int = 0
    """The number of real runs, with the capture and the run of the reproducer."""
    trials: tuple[Verdict, ...] = ()

    @property
    def differs(self) -> bool:
        """Whether fusion changes the results by more than the rounding that it is entitled to."""
        return not self.own.works and not self._is_rounding

    @property
    def culprits(self) -> tuple[Culprit, ...]:
        return self.blamed if self.differs else ()

    @property
    def flags(self) -> str:
        """The whole string under which the job works as it does with fusion off."""
        if not self.differs:
            return flags_to_paste(self.fusion.settings)
        return self.fix.flags if self.fix else FUSION_OFF

    @property
    def _is_rounding(self) -> bool:
        differences = self.own.comparison.differences
        is_finite = bool(differences) and all(math.isfinite(each.error) for each in differences)
        return is_finite and bool(self.blamed) and all(c.alone and c.alone.is_rounding for c in self.blamed)

    def saved(self, folder: AnyPath) -> Bisection:
        """Writes the reproducer into the folder, under a name that no file there has yet."""
        if not self.script or not self.differs:
            return self
        (place := user_path(folder)).mkdir(parents=True, exist_ok=True)
        files = (place / ("reproducer.py" if n == 1 else f"reproducer_{n}.py") for n in count(1))
        file = next(each for each in files if not each.exists())
        file.write_text(self.script, "utf-8")
        return replace(self, reproducer=file)

    @property
    def messages(self) -> list[Message]:
        """The verdict, then what is to blame, and then the flags that help."""
        if self.own.works:
            return [self._agreement()]
        blame = map(self._blame, by_edit(self.blamed))
        return [self._disagreement(), *blame, *([self._way_out()] if self.differs else [])]

    def _agreement(self) -> Message:
        comparison = self.own.comparison
        if not comparison.tensors:
            return Message("finding", "values-agree", "The check passes with fusion on, and with fusion off.")
        compared = f"{counted(comparison.tensors, 'tensor')} over {counted(comparison.steps, 'step')}"
        return Message(
            "finding",
            "values-agree",
            f"{self.job} computes the same values with fusion on and off, apart from rounding.",
            notes=(f"The comparison covers the outputs and the Parameters: {compared}.",),
            help=(Help("If the job goes wrong only later, compare more steps with --steps."),),
        )

    def _disagreement(self) -> Message:
        if self.own.failure:
            return Message(
                "error", "values-differ", f"{self.job} fails only with fusion on.", notes=(self.own.failure,)
            )
        comparison = self.own.comparison
        first, differing = str(comparison.differences[0]), {each.place[:3] for each in comparison.differences}
        notes = (
            f"{first[0].upper()}{first[1:]}.",
            f"Within {counted(comparison.steps, 'step')}, fusion changes {len(differing):,} of "
            f"{counted(comparison.tensors, 'tensor')}.",
        )
        if self._is_rounding:
            headline = (
                f"{self.job} computes other values with fusion on, but only because they are more accurate."
            )
            return Message("finding", "values-agree", headline, notes=notes)
        return Message("error", "values-differ", f"Fusion changes the values of {self.job}.", notes=notes)

    def _blame(self, culprits: Sequence[Culprit]) -> Message:
        first, edit = culprits[0], culprits[0].edit
        names = [f"{each.kernel.short_name} ({listed(each.ops)})" for each in culprits]
        if len(names) > _NAMED_KERNELS + 1:
            names[_NAMED_KERNELS:] = [f"{len(names) - _NAMED_KERNELS} more"]
        if isinstance(edit, Exclude):
            cause = f"{'expanding' if edit.stage == 'expand' else 'fusing'} {edit.op_type}"
        else:
            cause = f"the pass {edit.name}" if isinstance(edit, SwitchPass) else "stitch fusion"
        where = (
            "kernel" if len(culprits) == 1 else "kernels" if first.is_proven else "one or more of the kernels"
        )
        lines = tuple(distinct_lines(line for each in culprits for line in each.sources))
        verb = "may be" if first.alone and not first.is_proven else "is"
        headline = f"The cause {verb} {cause}, in {where} {listed(names)}."
        return Message("finding", "culprit", headline, lines, tuple(self._evidence(first)))

    def _evidence(self, culprit: Culprit) -> Iterator[str]:
        alone, number = culprit.alone, culprit.kernel.short_name
        yield f"MindSpore names kernel {number} {brief(self._name(culprit.kernel))}."
        if culprit.build_fault:
            yield f"The kernel was also given to the back end alone: {culprit.build_fault}"
        if not alone:
            yield "Its ops could not be run outside the job, so there is no reproducer."
        elif alone.difference is None:
            yield "Its ops also crash or hang outside the job, once they are fused."
        elif not alone.differs:
            yield "Its ops did not go wrong in a small script with random inputs, so there is no reproducer."
        else:
            yield f"Outside the job, on random inputs, fusing its ops {_changes(alone.difference)}."
        if alone and alone.wide_dtype:
            nearer = "fused" if alone.error_on < alone.error_off else "unfused"
            on, off = error_text(alone.error_on), error_text(alone.error_off)
            yield (
                f"The {nearer} result is nearer to a run in {alone.wide_dtype}: the error is "
                f"{on} with fusion on, and {off} with fusion off."
            )
        if isinstance(culprit.edit, Exclude) and "Dropout" in culprit.edit.op_type:
            yield "A fused Dropout may draw other random numbers, which is no fault."

    def _way_out(self) -> Message:
        steps = [Help("Use these flags:", export_line(self.flags)), *map(Help, reminders(self.fusion))]
        if self.reproducer:
            about = "For a bug report, this script shows the fault without your code or data:"
            steps.append(Help(about, str(self.reproducer)))
        if not self.fix:
            headline = "No flags were found that help, short of switching fusion off."
            note = (
                "It did not help to keep all the step's ops out of the kernels. Another graph may be "
                "to blame, or the job may read a result that an op leaves unwritten."
            )
            return Message("finding", "restoring-flags", headline, notes=(note,), help=tuple(steps))
        headline = f"If you {self.fix.words}, the job works as it does with fusion off."
        notes = (
            "A real run has confirmed that.",
            f"The cost: {self.fix.after.change_from(self.fix.before)}.",
        )
        return Message("finding", "restoring-flags", headline, notes=notes, help=tuple(steps))

    def _name(self, kernel: Kernel) -> str:
        return self.fusion.kernel_names.get(kernel, kernel.label)

    def to_json(self) -> dict[str, Any]:
        return {
            "differs": self.differs,
            "culprits": [self._culprit_json(each) for each in self.culprits],
            "flags": self.flags,
            "runs": self.runs,
            "reproducer": self.reproducer and str(self.reproducer),
            "launches": self.fix and {"before": self.fix.before.launches, "after": self.fix.after.launches},
            "failure": self.own.failure,
            "differences": [each.to_json() for each in self.own.comparison.differences[:_LISTED_DIFFERENCES]],
            "trials": [{"flags": each.flags, "works": each.works, "text": each.text} for each in self.trials],
            "findings": [each.to_json() for each in self.messages],
        }

    def _culprit_json(self, culprit: Culprit) -> dict[str, Any]:
        return {
            "kernel": self._name(culprit.kernel),
            "number": culprit.kernel.short_name,
            "uses": len(culprit.uses),
            "ops": culprit.ops,
            "sources": list(map(str, culprit.sources)),
            "edit": culprit.edit.words,
            "shown_alone": culprit.is_shown_alone,
        }

    def __repr__(self) -> str:
        return "\n\n".join(map(str, self.messages))

    def _repr_html_(self) -> str:
        return "".join(message._repr_html_() for message in self.messages)


def _changes(error: float) -> str:
    return f"changes the result by {error_text(error)}" if math.isfinite(error) else "gives NaN or infinity"
