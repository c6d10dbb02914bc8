"""A run in one line, and what a user should know before trusting it."""

from collections import Counter
from collections.abc import Iterable, Sequence

from explorer.analysis.checks import check_notes
from explorer.analysis.times import matched_profile
from explorer.analysis.totals import totals_of
from explorer.fusion.flag_check import check_flags
from explorer.fusion.pipeline import Fusion
from explorer.fusion.reason import counted, listed
from explorer.fusion.targets import TARGETS
from explorer.graph import Graph, Message


def headline(fusion: Fusion) -> str:
    """The totals in one line. It claims no launches if the input does not show the whole model."""
    totals = totals_of(fusion)
    ops, kernels = counted(totals.clustered_ops, "op"), counted(totals.kernels, "kernel")
    clusters = f"{counted(totals.clusters, 'cluster')}, {ops}"
    if any(each.result and each.result.shows == "clusters" for each in fusion.model.graphs):
        return f"{clusters}, {fusion.fidelity} before the split"
    profile = fusion.model.profile if fusion.model.is_loose and fusion.model.is_outline else None
    if profile and (unnamed := sum(each.calls for each in profile.timings if each.is_unnamed_kernel)):
        return f"{counted(unnamed, 'launch')} of DVM kernels without names, {fusion.fidelity}"
    is_guess = fusion.fidelity == "exact" and "flags" in fusion.settings.assumed
    fidelity = "exact for the assumed flags" if is_guess else fusion.fidelity
    if totals.is_whole_step:
        return f"{totals}, {fidelity}"
    known = f"{kernels} of {ops}" if fusion.model.is_outline else f"{clusters} → {kernels}"
    return f"{known}, {fidelity}"


def settings_line(fusion: Fusion) -> str:
    """Names the target, the release and the flags. For an outline, nothing is replayed or assumed."""
    settings = fusion.settings
    parts = {
        "target": settings.target.name,
        "release": f"MindSpore {settings.release.name}",
        "flags": settings.flags.text or "default flags",
    }
    if not (fusion.model.is_outline and settings.assumed):
        return ", ".join(parts.values())
    devices = {TARGETS[target].device for target, _ in fusion.model.candidates}
    known = [text for name, text in parts.items() if name not in settings.assumed]
    unknown = list(settings.assumed)
    if "target" in unknown and len(devices) == 1:
        known, unknown = [*devices, *known], [name for name in unknown if name != "target"]
    return ", ".join([*known, *[f"{listed(unknown)} not known"] * bool(unknown)])


def assumption(fusion: Fusion) -> str | None:
    """Says which settings neither the input nor the user gave."""
    settings = fusion.settings
    if fusion.model.is_outline or not settings.assumed:
        return None
    guesses = {
        "target": f"target {settings.target.name}",
        "release": f"MindSpore {settings.release.name}",
        "flags": "default flags",
    }
    return f"Assumed {listed([guesses[name] for name in settings.assumed])}: the input does not say."


def messages(fusion: Fusion) -> list[Message]:
    """What was assumed, notes on the input, faults in the flags, and MindSpore's defects that struck."""
    notes: dict[str, Iterable[str | None]] = {
        "assumed-settings": [assumption(fusion)],
        "input-note": fusion.model.notes,
        "prediction-note": [note for prepared in fusion.prepared for note in prepared.notes],
        "real-run-note": check_notes(fusion),
        "profile-note": times.notes if (times := matched_profile(fusion)) else [],
    }
    found = [Message("note", code, text) for code, texts in notes.items() for text in texts if text]
    found += [
        Message("warning", problem.code, f"{problem}.".replace("?.", "?"))
        for problem in check_flags(fusion.settings, fusion.model)
    ]
    found += [
        Message("warning", defect.code, f"{split.name}, step {number + 1}: {defect}.")
        for split in fusion.splits
        for number in split.digest.defects
        if (defect := split.steps[number].defect)
    ]
    return list(dict.fromkeys(found))


def remarks(fusion: Fusion) -> list[str]:
    """The same as `messages`, each as one plain paragraph."""
    return [each.text for each in messages(fusion)]


def op_types(graph: Graph, numbers: Sequence[int]) -> str:
    """The types of a few ops in order, or of many as counts."""
    types = [graph.ops[number].type for number in sorted(numbers)]
    if len(types) <= 8:
        return " ".join(types)
    return " ".join(f"{name}×{count}" if count > 1 else name for name, count in Counter(types).most_common())
