"""One cluster for the stepper: its graph, the changes to replay, and the steps in words."""

from collections.abc import Iterator
from itertools import islice

from explorer.analysis.narration import Account, accounts
from explorer.analysis.tables import area_row, trim_rows
from explorer.drawing.colours import area_colours
from explorer.drawing.layout import scene_view
from explorer.drawing.sketch import sketch_cluster
from explorer.fusion.pipeline import Fusion
from explorer.fusion.reason import counted
from explorer.fusion.settings import NO_LIMIT
from explorer.fusion.split.reasons import Circle
from explorer.fusion.split.size_limit import SizeCheck
from explorer.fusion.split.snapshot import AreaState
from explorer.fusion.split.trace import Change, Copy, Merge, Split, Step
from explorer.widgets.views import blocks
from explorer.widgets.views.blocks import Json

PAGE_SIZE = 500
"""Steps are put into words a page at a time, so that a large cluster opens at once."""
_HAS_CANDIDATES, _MERGES, _TRIMS = 1, 2, 4


def cluster_view(fusion: Fusion, index: int) -> Json:
    split = fusion.splits[index]
    unexplained = fusion.real_run.unexplained(split)
    return {
        "scene": scene_view(sketch_cluster(split.graph, split.broadcast_edges)),
        "producers": split.graph.producers,
        "colours": area_colours(split),
        "start": [(area.id, _own_ops(area), tuple(sorted(area.copies)), area.mode) for area in split.start],
        "patterns": [
            {"name": each.name, "summary": each.summary, "disabled": each.disabled and str(each.disabled)}
            for each in split.patterns
        ],
        **_replay(split),
        "pageSize": PAGE_SIZE,
        "result": [
            *([blocks.text(f"Recorded: {unexplained}.", "warning")] if unexplained else []),
            *_result_blocks(split),
        ],
        "limits": _limit_blocks(split, index),
    }


class StepPages:
    """Puts steps into words, `PAGE_SIZE` at a time.

    A page needs all earlier steps replayed, so the replay is kept for the page that follows.
    """

    def __init__(self) -> None:
        self._next: dict[tuple[Split, int], Iterator[Account]] = {}

    def page(self, split: Split, page: int) -> list[Json]:
        start, stop = page * PAGE_SIZE, (page + 1) * PAGE_SIZE
        told = self._next.pop((split, page), None) or accounts(split, start)
        shown = [_step(step, account) for step, account in zip(split.steps[start:stop], told, strict=False)]
        self._next = {(split, page + 1): told}
        return shown


def _replay(split: Split) -> Json:
    """Lists what the page needs to replay the split. It reads the steps once, as they may be compressed."""
    place = {pattern.name: number for number, pattern in enumerate(split.patterns)}
    patterns, areas, kinds, changes = [], [], [], []
    for number, step in enumerate(split.steps):
        patterns.append(place[step.pattern])
        areas.append(step.area)
        kinds.append(_kind(step))
        changes += [(number, *_change(change)) for change in step.changes]
    return {"steps": {"pattern": patterns, "area": areas, "kind": kinds}, "changes": changes}


def _own_ops(area: AreaState) -> tuple[int, ...]:
    return tuple(op for op in area.ops if op not in area.copies) if area.copies else area.ops


def _kind(step: Step) -> int:
    has_candidates = bool(step.verdicts or step.changes)
    return _HAS_CANDIDATES * has_candidates + _MERGES * bool(step.changes) + _TRIMS * step.is_trim


def _change(change: Change) -> list[object]:
    if isinstance(change, Merge):
        return ["merge", change.area, change.mode, change.absorbed, change.in_front]
    if isinstance(change, Copy):
        return ["copy", change.area, change.mode, change.ops, change.in_front]
    return ["detach", change.area, change.mode, change.new.id, change.new.ops[0]]


def _step(step: Step, account: Account) -> Json:
    circles = [verdict.refusal.path for verdict in step.verdicts if isinstance(verdict.refusal, Circle)]
    return {
        "label": account.label,
        "op_class": account.op_class,
        "sentence": account.sentence,
        "outcomes": [outcome._asdict() for outcome in account.outcomes],
        "circles": circles,
        "size": step.size and _size(step.size),
    }


def _size(check: SizeCheck) -> Json:
    budget = None if check.budget == NO_LIMIT else check.budget
    return {
        "held": check.held,
        "kept": check.kept,
        "dropped": check.dropped,
        "budget": budget,
        "text": str(check),
    }


def _result_blocks(split: Split) -> list[Json]:
    kernels = sum(area.mode == "composite" for area in split.areas)
    outcome = f"Done: {counted(len(split.graph.ops), 'op')} in {counted(len(split.areas), 'area')}"
    if kernels == len(split.areas):
        return [blocks.text(f"{outcome}; each area becomes a kernel.", "lead"), _area_table(split)]
    basic = f"{counted(kernels, 'kernel')}; the other areas run as plain ops"
    return [blocks.text(f"{outcome}, which give {basic}.", "lead"), _area_table(split)]


def _area_table(split: Split) -> Json:
    rows = [area_row(split, area) for area in split.areas]
    firsts = (next((op for op in area.ops if op not in area.copies), area.ops[0]) for area in split.areas)
    return blocks.table("Areas", rows, [{"op": split.graph.ops[op].name} for op in firsts])


def _limit_blocks(split: Split, index: int) -> list[Json]:
    if not split.trims:
        largest = max((step.size.total for step in split.steps if step.size), default=0)
        most = f": the largest merge came to {counted(largest, 'op')}" if largest else ""
        return [blocks.text(f"The limit drops nothing in this cluster{most}.", "muted")]
    columns = ("step", "area", "held", "kept", "dropped", "total", "budget")
    shown = [
        {column: row[column] for column in columns} for row in islice(trim_rows(split), blocks.MOST_ROWS)
    ]
    links = [{"cluster": index, "step": row["step"]} for row in shown]
    return [blocks.table(blocks.long_title("Trims", len(split.trims)), shown, links)]
