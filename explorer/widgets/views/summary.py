"""The first page of a report."""

from explorer.analysis.summary import headline, settings_line
from explorer.analysis.sweep.counts import LABELS, tally, total
from explorer.analysis.tables import trim_rows
from explorer.widgets.views import blocks
from explorer.widgets.views.blocks import Json, Panel
from explorer.widgets.views.context import Context
from explorer.widgets.views.why import boundary_block


def panel(context: Context) -> Panel:
    fusion = context.fusion
    counts = total([tally(split) for split in fusion.splits])
    return Panel(
        [
            blocks.text(f"{fusion.model.name}: {headline(fusion)} ({settings_line(fusion)}).", "lead"),
            blocks.table("", [{label: getattr(counts, name) for name, label in LABELS.items()}]),
            blocks.text("Boundary bytes are all that the areas read and write, inputs included.", "muted"),
            _trims(context),
            boundary_block(context, opens_stepper=True),
        ]
    )


def _trims(context: Context) -> Json:
    rows, links = [], []
    for index, split in enumerate(context.fusion.splits):
        rows += [row | {"cluster": index + 1} for row in trim_rows(split)]
        links += [context.step_link(split.name, step + 1) for step in split.trims]
    if not rows:
        return blocks.text("The size limit drops nothing in this model.", "muted")
    columns = ("cluster", "step", "pattern", "area", "kept", "dropped", "reason")
    return blocks.table(
        "Size-limit decisions", [{name: row[name] for name in columns} for row in rows], links
    )
