"""The plan: one string of flags for the whole model, which is a candidate until someone has timed it."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

from explorer.analysis.advise.excerpt import trial_model
from explorer.analysis.advise.moves import failure_suspects, other_edits, withdrawals
from explorer.analysis.advise.sizes import Sizes
from explorer.analysis.cost import Cost, size_text
from explorer.analysis.search.edits import Admit, Edit, SetFlag, edited
from explorer.analysis.search.goals.cheapest import Cheapest, Score
from explorer.analysis.search.hazards import forceable, risk
from explorer.analysis.search.paste import ADD_SCRIPT, reminders
from explorer.analysis.search.proposal import Proposal
from explorer.analysis.search.trials import Trial, Trials
from explorer.fusion.flags import DEFAULTS
from explorer.fusion.pipeline import Fusion, fuse
from explorer.fusion.reason import counted
from explorer.fusion.recorded import WANTED
from explorer.graph.message import Help, Message
from explorer.graph.progress import Progress

LEAVE = "Leave it as it is"
_EARLY_DUMP = "the dump from before expansion (the last stage0 file)"
_IDLE_THREADS_SLEEP = "OMP_WAIT_POLICY=passive"
_THREADS_NOTE = (
    f"On CPU, set {_IDLE_THREADS_SLEEP}. Without it the fused kernels' idle threads keep spinning, which "
    "has made steps on two cores up to several times as slow."
)
_EXCERPT_SLACK = 0.01
"""The cut edges of an excerpt distort its bytes. The whole model is then held to the strict rule."""
_BUILT = {
    "cpu": "Each forced op builds, with the right values, on MindSpore {}.",
    "gpu": "AKG of MindSpore {} generates each forced op; no GPU has run them.",
    "ascend-dvm": "DVM of MindSpore {} generates each forced op; no chip has run them.",
}


class Change(NamedTuple):
    """One edit of a plan."""

    flag: str
    """As it would be written alone, such as `--enable_expand_ops=ReluGrad`. A repair is given in words."""
    saves: Cost
    """What would be lost without it, with the rest of the plan in force. These need not add up."""

    @property
    def effect(self) -> str:
        launches, size = self.saves.launches, self.saves.bytes
        parts = (launches, counted(abs(launches), "launch")), (size, size_text(abs(size)))
        return (
            ", ".join(f"{'−' if saved > 0 else '+'}{text}" for saved, text in parts if saved) or "no change"
        )


@dataclass(frozen=True)
class Plan:
    """A proposal with each edit's share in it, or else the reason why there is none."""

    present_flags: str
    before: Cost
    text: str
    proposal: Proposal | None = None
    changes: tuple[Change, ...] = ()
    notes: tuple[str, ...] = ()
    rejected: frozenset[Edit] = frozenset()
    """The edits that did not pay when they were tried, or that are too risky to offer."""

    @property
    def after(self) -> Cost:
        return self.proposal.after if self.proposal else self.before

    @property
    def flags(self) -> str:
        """The whole string to use."""
        return self.proposal.flags if self.proposal else self.present_flags

    @property
    def line(self) -> str | None:
        """The line that sets the flags in a shell, and on CPU also the thread setting."""
        if not self.proposal:
            return None
        is_on_cpu = self.proposal.settings.target.device == "CPU"
        return self.proposal.line + f" {_IDLE_THREADS_SLEEP}" * is_on_cpu

    @property
    def is_settled(self) -> bool:
        return self.text.startswith(LEAVE)

    @property
    def commands(self) -> dict[str, str]:
        """The lines to paste, each under a sentence that says what it is for and what to add to it."""
        if not self.proposal or not self.line:
            return {}
        flags, device = shlex.quote(self.flags), self.proposal.settings.target.device
        commands, where = {"To use it": self.line}, "" if device == "CPU" else " on the device"
        if where:
            capturing = f"fusion-explorer capture --device {device.lower()} --flags={flags}"
            commands[f"To see on any machine that it compiles, run this, adding {ADD_SCRIPT}"] = capturing
        timing = f"fusion-explorer measure --try={flags}"
        commands[f"To time it, run this{where}, adding {ADD_SCRIPT}"] = timing
        return commands

    @property
    def message(self) -> Message:
        shares = (f"{change.flag}: {change.effect}" for change in self.changes)
        steps = tuple(Help(f"{purpose}:", line) for purpose, line in self.commands.items())
        kind = "candidate" if self.proposal else "note"
        return Message(kind, "plan", self.text, notes=(*shares, *self.notes), help=steps)

    def to_json(self) -> dict[str, Any]:
        changes = [{"flag": each.flag, "saves": asdict(each.saves)} for each in self.changes]
        details = {"text": self.text, "changes": changes, "line": self.line, "notes": self.notes}
        commands = [each for each in self.commands.values() if each != self.line]
        return {
            "flags": self.flags,
            "before": asdict(self.before),
            "after": asdict(self.after),
            "plan": details | {"commands": commands, "message": self.message.to_json()},
        }


def repaired(own: Fusion, progress: Progress) -> tuple[Trial, list[Edit]]:
    """Returns the run with fusion on and without the flags that fail, and the edits that this took."""
    trials, repairs = Trials(own, progress), list[Edit]()
    if not own.model.is_outline:
        repairs += [SetFlag("opt_level", DEFAULTS["opt_level"])] * (own.settings["opt_level"] == 0)
        repairs += dict.fromkeys(withdrawals(trials.under(*repairs).fusion))
    return trials.under(*repairs), repairs


def make_plan(
    own: Fusion,
    start: Trial,
    repairs: Sequence[Edit],
    admitting: Sequence[Admit],
    sizes: Sizes,
    progress: Progress,
    *,
    fails: bool,
) -> Plan:
    """`start` is `own` with its `repairs`. `fails` says that `own` is known not to compile."""
    before = sizes.cost(own)
    unchanged = Plan(own.settings.flags.text, before, "")
    if own.model.is_outline or not own.model.shows_whole_step:
        return replace(
            unchanged, text=f"No plan can be made from this input. Add {WANTED}, or capture the run."
        )
    if fails and not repairs:
        return replace(unchanged, text="First make it build: the first finding says how.")
    base = Score.of(start.fusion, sizes.cost(start.fusion) if repairs else before)
    model, is_whole = trial_model(own.model)
    slack = 0 if is_whole else _EXCERPT_SLACK
    suspects = failure_suspects(own)
    admitting = [edit for edit in admitting if edit not in suspects]
    risks = {edit: text for edit in admitting if (text := risk(edit, start.settings))}
    safe, others = [edit for edit in admitting if edit not in risks], list(other_edits(start.fusion))
    trials, final, after = Trials(own, progress), start, base
    chosen, changes, search = frozenset[Edit](), list[Change](), None
    if safe or others:
        search = Cheapest(fuse(model, start.settings, own.custom, progress), sizes.cost, slack, progress)
        chosen = search.best(safe, others)
    if search and chosen:
        # An edit of an op list is predicted anyway. Other edits keep the clusters of the dump.
        is_predicted = is_whole and not all(isinstance(edit, SetFlag) for edit in chosen)
        final = (search.trials if is_predicted else trials).at(
            edited(start.settings, sorted(chosen, key=str))
        )
        after = Score.of(final.fusion, sizes.cost(final.fusion))
        changes = list(_contributions(search, chosen, None if is_whole else base.cost))
    if after.harms(base) or after.cost == base.cost:
        final, after, changes, chosen = start, base, [], frozenset()
    notes = [f"{edit} is left out: {text}." for edit, text in risks.items()]
    notes += [_THREADS_NOTE] * (own.settings.target.device == "CPU" and bool(final.fusion.kernels))
    notes += _limits_of_the_search(start.fusion)
    notes += _caveats(start, search, chosen, base.cost, is_whole) if search and chosen else ()
    unchanged = replace(unchanged, notes=tuple(notes), rejected=frozenset(admitting) - chosen)
    if not repairs and not changes:
        text = (
            f"{LEAVE}: no {'other ' * bool(risks)}flag that is known to build saves launches or bytes here."
        )
        return replace(unchanged, text=text)
    repair_changes = [Change(_repair_text(edit), _saved(before, base.cost)) for edit in repairs]
    return replace(
        unchanged,
        text=f"By counts alone, these flags are worth timing: {after.cost.change_from(before)}."
        if chosen
        else f"These flags repair the run: {after.cost.change_from(before)}.",
        proposal=replace(Proposal.of(trials.own, final), before=before, after=after.cost),
        changes=(*repair_changes, *changes),
        notes=(*notes, *reminders(own)),
    )


def _repair_text(edit: Edit) -> str:
    return str(edit) if isinstance(edit, SetFlag) and edit.value else edit.words


def _saved(before: Cost, after: Cost) -> Cost:
    return Cost(before.launches - after.launches, before.bytes - after.bytes)


def _contributions(search: Cheapest, chosen: frozenset[Edit], whole: Cost | None) -> Iterator[Change]:
    """Yields each edit's saving, the largest first. Savings on an excerpt are scaled to the `whole` model."""
    start, best = search.score(frozenset()), search.score(chosen).cost
    for edit in sorted(chosen, key=lambda edit: (-search.score(chosen - {edit}).load(start), str(edit))):
        saved = _saved(search.score(chosen - {edit}).cost, best)
        if whole:
            launches = saved.launches * whole.launches // max(start.cost.launches, 1)
            saved = Cost(launches, saved.bytes * whole.bytes // max(start.cost.bytes, 1))
        yield Change(str(edit), saved)


def _limits_of_the_search(start: Fusion) -> Iterator[str]:
    if not all(each.unfused for each in start.model.graphs) and not start.model.is_built:
        yield f"More flags can be tried, and more surely, with {_EARLY_DUMP}."
    if any(split.next_limit is not None for split in start.splits):
        yield "The size limit binds, but is no part of a plan: only times can choose it."


def _caveats(
    start: Trial, search: Cheapest, chosen: frozenset[Edit], cost: Cost, is_whole: bool
) -> Iterator[str]:
    settings = start.settings
    if not is_whole:
        yield "Each flag's share is estimated from an excerpt of the model; the totals are of the whole."
    elif (predicted := search.score(frozenset()).cost.launches) != cost.launches:
        yield (
            f"Under the present flags we predict {predicted:,} launches where MindSpore made "
            f"{cost.launches:,}, so the plan's count may be as far off."
        )
    for release in {built.release for edit, built in forceable(settings).items() if edit in chosen}:
        other = "" if release == settings.release.name else f" Yours is {settings.release.name}."
        yield _BUILT[settings.target.name].format(release) + other
    tried = counted(len(search.scores), "setting")
    yield f"This is the best of {tried} by counts, and fewer launches can still be slower."
    yield "`fusion-explorer tune` searches with real runs of your script, and so can tell what is faster."
