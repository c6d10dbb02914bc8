"""The panels Whole graph, which draws each kernel as one node, and Counts."""

from collections import Counter
from itertools import islice

from explorer.analysis.summary import headline, settings_line
from explorer.analysis.sweep.counts import LABELS, counts_of
from explorer.analysis.tables import kernel_row, trim_rows
from explorer.analysis.totals import launches_of
from explorer.fusion.pipeline import Fusion
from explorer.fusion.reason import counted
from explorer.kernels.composite import distinct_kernels
from explorer.widgets.views import blocks
from explorer.widgets.views.blocks import Json, Panel
from explorer.widgets.views.boundaries import stepper_table
from explorer.widgets.views.context import Context

_COUNTS_NOTE = (
    "This table counts only what is inside the clusters. Boundary bytes are all the bytes that the areas "
    "read and write, and a trim is a step at which the size limit drops a neighbour."
)


def panel(context: Context) -> Panel:
    fusion = context.fusion
    number = fusion.cluster_numbers
    links = [context.step_link(k.split.name, op=k.body.ops[-1].name) for k in fusion.kernels]
    groups = [
        blocks.group([k.node.name], f"cluster {number[k.split.name]}", number[k.split.name] - 1, link=link)
        for k, link in zip(fusion.kernels, links, strict=True)
    ]
    rows = [kernel_row(kernel) | {"cluster": number[kernel.split.name]} for kernel in fusion.kernels]
    columns = ("cluster", "area", "ops", "types", "bytes", "source")
    unfused = _unfused(fusion)
    counts = {
        "kernels": f"{len(fusion.kernels):,}, of which {distinct_kernels(fusion):,} distinct",
        "areas": sum(len(split.areas) for split in fusion.splits),
        "plain ops": sum(row["count"] for row in unfused),
    }
    return Panel(
        [
            blocks.text(_lead(fusion), "lead"),
            blocks.facts(counts),
            blocks.table("Kernels", [{column: row[column] for column in columns} for row in rows], links),
            blocks.table("Plain ops", unfused, [{"why": [row["for example"], ""]} for row in unfused]),
        ],
        scene="kernels",
        groups=groups,
    )


def _lead(fusion: Fusion) -> str:
    if not fusion.kernels:
        return "Nothing is fused. Click a row below to see why an op is left out."
    clusters = counted(len(fusion.splits), "cluster")
    return (
        f"The model after the split, with kernels from {clusters}. Click a kernel to open it in the stepper."
    )


def _unfused(fusion: Fusion) -> list[Json]:
    """Counts by type the ops that run outside any kernel. The counts add up to the totals' plain ops."""
    ops = [each.node for each in launches_of(fusion) if not each.node.body]
    first = {op.type: op.name for op in reversed(ops)}
    counts = Counter(op.type for op in ops).most_common()
    return [{"type": kind, "count": count, "for example": first[kind]} for kind, count in counts]


def summary(context: Context) -> Panel:
    fusion = context.fusion
    counts = counts_of(fusion.splits, fusion.model)
    return Panel(
        [
            blocks.text(f"{fusion.model.name}: {headline(fusion)} ({settings_line(fusion)}).", "lead"),
            blocks.table("", [{label: getattr(counts, name) for name, label in LABELS.items()}]),
            blocks.text(_COUNTS_NOTE, "muted"),
            _trims(context),
            stepper_table(context),
        ]
    )


def _trims(context: Context) -> Json:
    splits = context.fusion.splits
    if not (count := sum(len(split.trims) for split in splits)):
        return blocks.text("The size limit drops nothing in this model.", "muted")
    rows = list(islice((row for split in splits for row in trim_rows(split)), blocks.MOST_ROWS))
    links = [context.step_link(row["cluster"], row["step"]) for row in rows]
    numbers, columns = (
        context.fusion.cluster_numbers,
        ("step", "pattern", "area", "kept", "dropped", "reason"),
    )
    shown = [{"cluster": numbers[row["cluster"]]} | {name: row[name] for name in columns} for row in rows]
    return blocks.table(blocks.long_title("Size-limit decisions", count), shown, links)
