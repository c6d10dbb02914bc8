"""A run in one line, and what a user should know before trusting it."""

from collections import Counter
from collections.abc import Sequence

from explorer.analysis.checks import check_notes
from explorer.analysis.times import times_of
from explorer.fusion.flag_check import check_flags
from explorer.fusion.pipeline import Fusion
from explorer.fusion.reason import counted
from explorer.graph import Graph


def headline(fusion: Fusion) -> str:
    if not fusion.splits:
        return f"no cluster, so nothing is fused, {fusion.fidelity}"
    ops = sum(len(split.graph.ops) for split in fusion.splits)
    before = f"{counted(len(fusion.splits), 'cluster')}, {counted(ops, 'op')}"
    if any(each.result and each.result.shows == "clusters" for each in fusion.model.graphs):
        return f"{before}, {fusion.fidelity} before the split"
    if fusion.model.is_outline:
        return f"{counted(len(fusion.kernels), 'kernel')} of {counted(ops, 'op')}, {fusion.fidelity}"
    return f"{before} → {counted(len(fusion.kernels), 'kernel')}, {fusion.fidelity}"


def settings_line(fusion: Fusion) -> str:
    settings = fusion.settings
    return (
        f"{settings.target.name}, MindSpore {settings.release.name}, {settings.flags.text or 'default flags'}"
    )


def assumption(fusion: Fusion) -> str | None:
    guesses = {"target": f"target {fusion.settings.target.name}", "flags": "default flags"}
    if fusion.model.is_outline or not (assumed := fusion.settings.assumed):
        return None
    return f"Assumed {' and '.join(guesses[name] for name in assumed)}: the input does not say."


def remarks(fusion: Fusion) -> list[str]:
    """Assumptions, notes on the input, faults in the flags, and MindSpore's defects that struck."""
    lines = [assumption(fusion), *fusion.model.notes]
    lines += [note for prepared in fusion.prepared for note in prepared.notes]
    lines += check_notes(fusion)
    lines += times.notes if (times := times_of(fusion)) else []
    lines += [
        f"Flags: {problem}.".replace("?.", "?") for problem in check_flags(fusion.settings, fusion.model)
    ]
    lines += [
        f"{split.name}, step {number + 1}: {split.steps[number].defect}."
        for split in fusion.splits
        for number in split.digest.defects
    ]
    return [line for line in dict.fromkeys(lines) if line]


def op_types(graph: Graph, numbers: Sequence[int]) -> str:
    """The types of a few ops in order, or of many as counts."""
    types = [graph.ops[number].type for number in sorted(numbers)]
    if len(types) <= 8:
        return " ".join(types)
    return " ".join(f"{name}×{count}" if count > 1 else name for name, count in Counter(types).most_common())
