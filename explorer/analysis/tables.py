"""A run as tables. Rows are plain dicts, which the page shows as they are and the API wraps in DataFrames."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from explorer.analysis.narration import accounts
from explorer.analysis.summary import op_types
from explorer.analysis.times import matched_profile
from explorer.fusion.kernel import Kernel
from explorer.fusion.pipeline import Fusion
from explorer.fusion.split.size_limit import Offer
from explorer.fusion.split.snapshot import AreaState, Snapshot
from explorer.fusion.split.trace import Split
from explorer.graph.collector import collector_paused
from explorer.kernels.composite import composite_names

if TYPE_CHECKING:
    import pandas as pd

Row = dict[str, object]

AREA_COLUMNS = ("cluster", "area", "mode", "class", "ops", "types", "names")
KERNEL_COLUMNS = ("cluster", "area", "name", "class", "ops", "types", "inputs", "outputs", "bytes", "source")
DECISION_COLUMNS = ("cluster", "step", "pattern", "area", "neighbour", "side", "verdict", "code", "reason")
TRIM_COLUMNS = ("cluster", "step", "pattern", "area", "held", "kept", "dropped", "total", "budget", "reason")


def data_frame(rows: Iterable[Row], columns: Sequence[str] | None = None) -> pd.DataFrame:
    import pandas as pd  # slow to import, and most commands do without it

    with collector_paused():
        rows = list(rows)
    return pd.DataFrame(rows, columns=None if columns is None else list(columns)).convert_dtypes()


def reach_frame(snapshot: Snapshot) -> pd.DataFrame:
    ids = sorted(snapshot.areas)
    rows: list[Row] = [{str(target): snapshot.reaches(source, target) for target in ids} for source in ids]
    return (
        data_frame(rows)
        .astype(bool)
        .set_axis(ids)
        .set_axis(ids, axis=1)
        .rename_axis(index="from", columns="to")
    )


def area_rows(fusion: Fusion) -> Iterator[Row]:
    for split in fusion.splits:
        for area in split.areas:
            names = [split.graph.ops[number].name for number in area.ops]
            yield {"cluster": split.name, **area_row(split, area), "names": names}


def area_row(split: Split, area: AreaState) -> Row:
    kind = {"area": area.id, "mode": area.mode, "class": area.op_class.name}
    return {**kind, "ops": len(area.ops), "types": op_types(split.graph, area.ops)}


def kernel_rows(fusion: Fusion) -> Iterator[Row]:
    for kernel, name in zip(fusion.kernels, composite_names(fusion), strict=True):
        yield kernel_row(kernel) | {"name": name} | kernel_facts(kernel, fusion)


def kernel_facts(kernel: Kernel, fusion: Fusion) -> Row:
    """MindSpore's full name for it and its time in the profile, as far as the input gives them."""
    facts: Row = {"kernel": fusion.kernel_names.get(kernel)}
    return facts | {"seconds": times.kernels.get(kernel)} if (times := matched_profile(fusion)) else facts


def kernel_columns(fusion: Fusion) -> tuple[str, ...]:
    return (*KERNEL_COLUMNS, "kernel", *(["seconds"] if fusion.model.profile else []))


def kernel_row(kernel: Kernel) -> Row:
    """Without the name, which costs a hash."""
    body = kernel.body
    sizes = [tensor.nbytes for tensor in (*body.inputs, *body.outputs)]
    lines = filter(None, (op.source for op in reversed(body.ops)))
    source = min(lines, key=attrgetter("distance", "is_uncertain"), default=None)
    return {
        "cluster": kernel.split.name,
        "area": kernel.area.id,
        "class": kernel.area.op_class.name,
        "ops": len(body.ops),
        "types": op_types(body, range(len(body.ops))),
        "inputs": len(body.inputs),
        "outputs": len(body.outputs),
        "bytes": None if None in sizes else sum(filter(None, sizes)),
        "source": source and source.long,
    }


def decision_rows(split: Split) -> Iterator[Row]:
    """A row for each neighbour that a step judged, or one for the area if it judged none."""
    for number, (step, account) in enumerate(zip(split.steps, accounts(split), strict=True), 1):
        place: Row = {"cluster": split.name, "step": number, "pattern": step.pattern, "area": step.area}
        for each in account.outcomes:
            verdict = {"verdict": each.status, "code": each.code, "reason": each.text}
            yield place | {"neighbour": each.area, "side": each.side} | verdict
        if step.refusal:
            yield place | {"verdict": "passed over", "code": step.refusal.code, "reason": str(step.refusal)}
        elif not account.outcomes:
            yield place | {
                "verdict": "changed" if step.changes else "no neighbour",
                "reason": account.sentence,
            }


def trim_rows(split: Split) -> Iterator[dict[str, Any]]:
    for number in split.trims:
        step = split.steps[number]
        assert step.size is not None
        yield {
            "cluster": split.name,
            "step": number + 1,
            "pattern": step.pattern,
            "area": step.area,
            "held": step.size.held,
            "kept": _offers(step.size.kept),
            "dropped": _offers(step.size.dropped),
            "total": step.size.total,
            "budget": step.size.budget,
            "reason": str(step.size),
        }


def _offers(offers: Sequence[Offer]) -> str:
    return ", ".join(f"area {offer.area} ({offer.size})" for offer in offers)
