"""Goal: the fewest edits under which a job works as it does with fusion off.

Only a real run can tell whether it does, so each trial is chosen to halve the suspects.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace

from explorer.analysis.search.edits import Edit, SetFlag, SwitchPass, exclusions
from explorer.analysis.search.hazards import forced_ops, miscompiled
from explorer.analysis.search.trials import Trial, Trials
from explorer.fusion.kernel import Kernel
from explorer.fusion.pipeline import Fusion, fuse
from explorer.graph import CompiledGraph
from explorer.graph.graph import PLUMBING

_OPTIONAL_PASSES = frozenset(
    {
        *("floatstatus_fusion", "floatstatus_addn_fusion", "cast_matmul_fusion", "transpose_matmul_fusion"),
        *("reorder_ops", "raise_reduction_precision", "arithmetic_simplify", "transform_op_optimizer"),
        *("atomic_clean", "optimize_assign", "parallel_fusion"),
    }
)
"""These passes rewrite kernels, and a graph also compiles without them."""

Works = Callable[[Trial, int], bool]
"""Runs the job under a trial's settings. It also gets the number of suspects that are left."""


def restore(trials: Trials, works: Works) -> tuple[Edit, ...]:
    """Returns edits that are all needed, and under which a real run has worked. There may be none.

    The job must fail under the run's own settings. One culprit is the last edit of the shortest prefix of
    the suspects that works. If it is not enough alone, the search goes on among the edits before it.
    """
    candidates, likely = suspects(trials.own.fusion)
    verdicts: dict[Hashable, bool] = {}

    def would_work(edits: Sequence[Edit], left: int) -> bool:
        trial = trials.under(*edits)
        switches = frozenset(edit for edit in edits if isinstance(edit, SwitchPass | SetFlag))
        key = switches, frozenset(Counter(map(outline, trial.fusion.kernels)).items())
        if key not in verdicts:  # other flags that give the same kernels need no further run
            verdicts[key] = works(trial, left)
        return verdicts[key]

    found: list[Edit] = []
    while candidates:
        fails, passes = 0, len(candidates)
        while passes - fails > 1:
            middle = likely if fails < likely < passes else (fails + passes) // 2
            if would_work([*found, *candidates[:middle]], passes - fails):
                passes = middle
            else:
                fails = middle
        tried = [*found, *candidates[:passes]]
        found.append(candidates[passes - 1])
        if works(trials.under(*found), 1):
            return tuple(reversed(found))
        if not would_work(tried, passes):
            break
        candidates = candidates[: passes - 1]
    return ()


def suspects(fusion: Fusion) -> tuple[list[Edit], int]:
    """Returns every edit that might help, and how many of the first are for a forced op or a known fault.

    Where several edits would each do, the search ends with the earliest. So passes come before op types,
    ops that move or reduce data before the elementwise ops around them, and rare ops before common ones.
    """
    ops = [op for kernel in fusion.kernels for op in kernel.body.ops if op.type not in PLUMBING]
    uses = Counter(exclusions(op)[0] for op in ops)
    with_axes = {exclusions(op)[0] for op in ops if any(each.is_sequence for each in op.operands)}
    by_type = sorted(uses, key=lambda edit: (edit not in with_axes, uses[edit]))
    admitted = {(edit.op_type, edit.stage) for edit in forced_ops(fusion)}
    known = {exclusions(each.op)[0] for each in miscompiled(fusion)}
    likely = [edit for edit in by_type if (edit.op_type, edit.stage) in admitted or edit in known]
    return list(dict.fromkeys([*likely, *_rewriting_passes(fusion), *by_type])), len(likely)


def _rewriting_passes(fusion: Fusion) -> list[Edit]:
    """The dump of the splitter's input does not show which passes were at work, so they are replayed."""
    model = fusion.model
    early = tuple(CompiledGraph(each.unfused) if each.unfused else each for each in model.graphs)
    replay = fuse(replace(model, graphs=early), fusion.settings)
    active = (run.scheduled.name for runs in replay.passes for run in runs if run.record.steps)
    edits: list[Edit] = [
        SwitchPass(name, on=False) for name in active if name.partition(".")[2] in _OPTIONAL_PASSES
    ]
    if any(kernel.is_stitched for kernel in fusion.kernels):
        edits.append(SetFlag("enable_stitch_fusion", False))
    return edits


def outline(kernel: Kernel) -> Hashable:
    """A key that is equal for the same kernel in two trials, although its ops' names and order may differ."""
    return tuple(sorted((op.type, *(each.type_text for each in op.outputs)) for op in kernel.body.ops))
