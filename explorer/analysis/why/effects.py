"""What other flags do to the whole model, and what a user should know before taking them."""

from collections.abc import Iterator, Sequence

from explorer.analysis.causes.explainer import Explainer
from explorer.analysis.hazards import known_hazards
from explorer.analysis.why.remedy import Fix
from explorer.fusion.flag_check import switch_warning
from explorer.fusion.pipeline import Fusion
from explorer.fusion.settings import Settings
from explorer.graph import Op

_FEW_KERNELS = 10
_COSTLY = "This makes the whole model worse, with far more kernels elsewhere: it is unlikely to pay."
_WORSE = "This makes the whole model worse, so it is unlikely to pay."
PREDICTED = "The clusters under these flags are predicted, so confirm the fix with a real compile."


def describe_fix(
    own: Explainer,
    settings: Settings,
    ops: Sequence[Op],
    forced: Sequence[str] = (),
    outcome: str | None = None,
    *,
    apart: bool = False,
) -> Fix:
    """For settings that were seen to fuse the ops, or to part them. Parting is expected to cost something."""
    run = own.rerun(settings)
    before, after = ([len(kernel.body.ops) for kernel in each.fusion.kernels] for each in (own, run))
    old, new = own.fusion.settings.flags.given, settings.flags.given
    hazards = [each for each in known_hazards(settings) if each not in known_hazards(own.fusion.settings)]
    is_costly = len(after) > 2 * len(before) + _FEW_KERNELS and run.cost.launches > own.cost.launches
    is_worse = is_costly or run.cost.is_worse_than(own.cost)
    remarks = (
        *(f"Known to fail: {hazard}." for hazard in hazards),
        is_worse and not apart and (_COSTLY if is_costly else _WORSE),
        len(ops) == 2 and not apart and _moved_boundary(own, run, *ops),
        *(() if hazards else forced),
        *_new_notes(own.fusion, run.fusion),
        switch_warning(settings, own.fusion.model),
    )
    return Fix(
        subjects=tuple(ops),
        flags=settings.flags.text,
        changed=tuple(name for name in {**new, **old} if old.get(name) != new.get(name)),
        kernels_before=len(before),
        kernels_after=len(after),
        largest_before=max(before, default=0),
        largest_after=max(after, default=0),
        before=own.cost,
        after=run.cost,
        worse=is_worse,
        forces_op=bool(forced),
        known_to_fail=bool(hazards),
        warnings=tuple(dict.fromkeys(each for each in remarks if isinstance(each, str))),
        outcome=outcome,
    )


def _new_notes(own: Fusion, run: Fusion) -> Iterator[str]:
    known = {note for each in own.prepared for note in each.notes}
    yield from (note for each in run.prepared for note in each.notes if note not in known)
    if own.fidelity != run.fidelity == "predicted":
        yield PREDICTED


def _moved_boundary(own: Explainer, run: Explainer, first: Op, second: Op) -> str | None:
    """If the two old launches become no fewer, since one of the ops leaves the others of its kernel."""
    mates = {op: own.placement.mates(op) for op in (first, second)}
    now = {op: run.follow(own, op) for end in mates for op in (end, *mates[end])}
    if run.placement.count_launches({part for parts in now.values() for part in parts}) < 2:
        return None
    for op, other in ((first, second), (second, first)):
        for mate in mates[op]:
            if run.placement.count_launches(now[mate]) and not run.placement.share_a_kernel(
                now[op], now[mate]
            ):
                moved, joined, left = map(own.placement.label, (op, other, mate))
                return f"Here it only moves the boundary: {moved} joins {joined}, but is parted from {left}."
    return None
