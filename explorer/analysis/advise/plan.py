"""One string of flags for the whole model."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

from explorer.analysis.advise.excerpt import trial_model
from explorer.analysis.advise.moves import (
    Move,
    hazards_met,
    other_moves,
    slower_moves,
    tried_release,
    with_moves,
)
from explorer.analysis.advise.search import Outcome, Search
from explorer.analysis.advise.sizes import Sizes
from explorer.analysis.cost import Cost, size_text
from explorer.fusion.flags import DEFAULTS, export_line
from explorer.fusion.pipeline import Fusion, fuse
from explorer.fusion.reason import counted
from explorer.fusion.recorded import WANTED
from explorer.fusion.settings import Settings
from explorer.graph.progress import Progress

LEAVE = "Leave it as it is"
_EARLY_DUMP = "the dump from before expansion (the last stage0 file)"
_EXCERPT_SLACK = 0.01
"""The cut edges of an excerpt distort its bytes. The whole model is then held to the strict rule."""
_BUILT = {
    "cpu": "Each forced op builds, with the right values, on MindSpore {}.",
    "gpu": "AKG of MindSpore {} generates each forced op; no GPU has run them.",
    "ascend-dvm": "DVM of MindSpore {} generates each forced op; no chip has run them.",
}


class Change(NamedTuple):
    flag: str
    """As it would be written alone, such as `--enable_expand_ops=ReluGrad`."""
    saves: Cost
    """What would be lost without it, with the rest of the plan in force. These need not add up."""
    op_type: str | None = None

    @property
    def effect(self) -> str:
        launches, size = self.saves.launches, self.saves.bytes
        amounts = f"{abs(launches):,} {'launch' if abs(launches) == 1 else 'launches'}", size_text(abs(size))
        parts = zip((launches, size), amounts, strict=True)
        return (
            ", ".join(f"{'−' if saved > 0 else '+'}{text}" for saved, text in parts if saved) or "no change"
        )


@dataclass(frozen=True)
class Plan:
    settings: Settings
    before: Cost
    after: Cost
    text: str
    changes: tuple[Change, ...] = ()
    notes: tuple[str, ...] = ()
    rejected: frozenset[Move] = frozenset()
    """The moves that were tried, and did not pay."""

    @property
    def flags(self) -> str:
        """The whole string."""
        return self.settings.flags.text

    @property
    def line(self) -> str | None:
        """To paste into a shell."""
        return export_line(self.flags) if self.changes else None

    @property
    def is_settled(self) -> bool:
        return self.text.startswith(LEAVE)

    @property
    def title(self) -> str:
        return f"Plan: {self.text}" if self.changes else self.text

    @property
    def commands(self) -> dict[str, str]:
        """By what each is for."""
        if not self.line:
            return {}
        flags, device = shlex.quote(self.flags), self.settings.target.device
        commands, timing = {"To use it": self.line}, f"fusion-explorer measure --try={flags} SCRIPT"
        if device == "CPU":
            return commands | {"To confirm and time it": timing}
        capturing = f"fusion-explorer capture --device {device.lower()} --flags={flags} SCRIPT"
        return commands | {"To confirm it, on any machine": capturing, "To time it, on the device": timing}

    def to_json(self) -> dict[str, Any]:
        changes = [{"flag": each.flag, "saves": asdict(each.saves)} for each in self.changes]
        details = {"text": self.text, "changes": changes, "line": self.line, "notes": self.notes}
        return {
            "flags": self.flags,
            "before": asdict(self.before),
            "after": asdict(self.after),
            "plan": details | {"commands": list(self.commands.values())[1:]},
        }


def repaired(own: Fusion, progress: Progress) -> tuple[Fusion, list[str]]:
    """The run with fusion on and without hazards, and how its flags differ. All else of the user's stays."""
    start, settings, repairs = own, own.settings, []
    if own.model.is_outline:
        return own, []
    if settings["opt_level"] == 0:
        settings = settings.with_flag("opt_level", DEFAULTS["opt_level"])
        repairs.append(str(Move("opt_level", settings["opt_level"])))
        start = fuse(own.model, settings, own.custom, progress)
    for hazard in hazards_met(start):
        flag = f"{hazard.flag}_only" if settings[f"{hazard.flag}_only"] else hazard.flag
        settings = settings.with_flag(flag, tuple(name for name in settings[flag] if name != hazard.op))
        repairs.append(f"no {hazard.op} in --{flag}")
    return (start if settings == start.settings else fuse(own.model, settings, own.custom, progress)), repairs


def make_plan(
    own: Fusion,
    start: Fusion,
    repairs: Sequence[str],
    moves: Sequence[Move],
    sizes: Sizes,
    progress: Progress,
    *,
    fails: bool,
) -> Plan:
    """`start` is `own` with its `repairs`, and `moves` let further ops in. It `fails` if a kernel does."""
    before = Outcome.of(own, sizes)
    unchanged = Plan(own.settings, before.cost, before.cost, "")
    if own.model.is_outline or own.model.is_loose:
        return replace(
            unchanged, text=f"No plan can be made from this input. Add {WANTED}, or capture the run."
        )
    if fails and not repairs:
        return replace(
            unchanged, text="First make it build: `fusion-explorer build` finds the flags for that."
        )
    base = before if start is own else Outcome.of(start, sizes)
    model, is_whole = trial_model(own.model)
    search, others = Search(model, own, start.settings, sizes, progress), list(other_moves(start))
    search.slack = 0 if is_whole else _EXCERPT_SLACK
    slower = {move: trial for move, trial in slower_moves(start.settings).items() if move in moves}
    admitting = [move for move in moves if move not in slower]
    chosen = search.best(admitting, others) if admitting or others else frozenset()
    settings, after, changes = start.settings, base, []
    if chosen:
        settings = with_moves(settings, chosen)
        is_known = is_whole and any(move.op_type for move in chosen)  # else the clusters are the dump's
        after = (
            search.outcome(chosen)
            if is_known
            else Outcome.of(fuse(own.model, settings, own.custom, progress), sizes)
        )
        changes = list(_contributions(search, chosen, None if is_whole else base.cost))
    if after.harms(base) or after.cost == base.cost:
        settings, after, changes, chosen = start.settings, base, [], frozenset()
    rejected = frozenset(moves) - chosen
    left_out = (f"{move} is left out: {trial}." for move, trial in slower.items())
    notes = (*left_out, *_notes(start, search, changes, base.cost, is_whole))
    changes = [Change(repair, _saved(before.cost, base.cost)) for repair in repairs] + changes
    if not changes:
        text = (
            f"{LEAVE}: no {'other ' * bool(slower)}flag that is known to build saves launches or bytes here."
        )
        return replace(unchanged, text=text, notes=notes, rejected=rejected)
    text = f"{after.cost.change_from(before.cost)}."
    return Plan(_switched_on(settings), before.cost, after.cost, text, tuple(changes), notes, rejected)


def _saved(before: Cost, after: Cost) -> Cost:
    return Cost(before.launches - after.launches, before.bytes - after.bytes)


def _contributions(search: Search, chosen: frozenset[Move], whole: Cost | None) -> Iterator[Change]:
    """The largest first. Those on an excerpt are scaled to the `whole` model."""
    start, best = search.outcome(frozenset()), search.outcome(chosen).cost
    for move in sorted(chosen, key=lambda move: (-search.outcome(chosen - {move}).load(start), str(move))):
        saved = _saved(search.outcome(chosen - {move}).cost, best)
        if whole:
            launches = saved.launches * whole.launches // max(start.cost.launches, 1)
            saved = Cost(launches, saved.bytes * whole.bytes // max(start.cost.bytes, 1))
        yield Change(str(move), saved, move.op_type)


def _switched_on(settings: Settings) -> Settings:
    """The line replaces the script's whole string, whose level may be all that switches fusion on."""
    if settings.target.name == "ascend-akg":
        settings = settings.with_flag("kernel_generator", settings["kernel_generator"])
    is_implied = settings.target.device == "Ascend" or "opt_level" in settings.flags.given
    return settings if is_implied else settings.with_flag("opt_level", settings["opt_level"])


def _notes(
    start: Fusion, search: Search, changes: Sequence[Change], cost: Cost, is_whole: bool
) -> Iterator[str]:
    settings = start.settings
    if not all(each.unfused for each in start.model.graphs) and not start.model.is_built:
        yield f"More flags can be tried, and more surely, with {_EARLY_DUMP}."
    if any(split.next_limit is not None for split in start.splits):
        yield "The size limit binds, but is no part of a plan: only times can choose it."
    if not changes:
        return
    if settings["path"]:
        yield "MindSpore takes every flag from the file that --path names, so make these changes there."
    if not is_whole:
        yield "Each flag's share is estimated from an excerpt of the model; the totals are of the whole."
    elif (predicted := search.outcome(frozenset()).cost.launches) != cost.launches:
        yield (
            f"Under the present flags we predict {predicted:,} launches where MindSpore made "
            f"{cost.launches:,}, so the plan's count may be as far off."
        )
    if (release := tried_release(settings)) and any(
        each.flag.startswith("--enable") and each.op_type for each in changes
    ):
        other = "" if release == settings.release.name else f" Yours is {settings.release.name}."
        yield _BUILT[settings.target.name].format(release) + other
    tried = counted(search.trials, "setting")
    yield f"The best of {tried}, by counts. Fewer launches can still be slower: time it before you keep it."
