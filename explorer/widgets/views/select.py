"""The GPU selection panel: op by op, the rows that are tried and the kernel that is found."""

from collections.abc import Iterator

from explorer.analysis.device import selection as story
from explorer.analysis.device.graphs import unfused_notes
from explorer.analysis.summary import labeller
from explorer.kernels.selection import OpSelection, Selection
from explorer.kernels.selection.reasons import FULL_HALF_CAPABILITY
from explorer.widgets.views import blocks
from explorer.widgets.views.blocks import Json, Panel
from explorer.widgets.views.context import Context

_COLOURS = {"native": 0, "AKG": 1, "none": None}


def panel(context: Context) -> Panel:
    model, capability = context.fusion.model, context.option("capability", FULL_HALF_CAPABILITY)
    record = context.kept(("selection", capability), lambda: story.select(model, capability))
    frames = context.frames(len(record.ops))
    if frames.is_result:
        shown = list(_result_blocks(record))
        tags = [blocks.tag(each.op.name, "refused", "✕ no kernel") for each in record.failures]
    else:
        current = record.ops[frames.current]
        shown, tags = list(_op_blocks(current, record)), [blocks.tag(current.op.name, "visited", "● this op")]
    notes = " ".join([story.tables_note(), *unfused_notes(model)])
    hint = "The GPU's major number. float16 needs 6"
    return Panel(
        [shown[0], blocks.text(notes, "muted"), *shown[1:]],
        [blocks.control("capability", "compute capability", capability, hint=hint)],
        scene="unfused",
        groups=[_group(each, frame, frames.current) for frame, each in enumerate(record.ops)],
        tags=tags,
        frames=frames,
    )


def _group(each: OpSelection, frame: int, current: int) -> Json:
    name, link = each.op.name, {"frame": frame}
    if frame > current:
        return blocks.group([name], link=link)
    return blocks.group([name], each.kind, _COLOURS[each.kind], "refused" if each.failure else None, link)


def _result_blocks(record: Selection) -> Iterator[Json]:
    yield blocks.text(story.headline(record), "lead")
    first = next((frame for frame, each in enumerate(record.ops) if each.failure), None)
    if first is not None:
        stop = f"MindSpore would stop here. {record.ops[first]}"
        yield blocks.text(stop, "bad", {"frame": first}, "Go to this op")
    label = labeller(each.op for each in record.ops)
    order = sorted(range(len(record.ops)), key=lambda frame: not record.ops[frame].failure)
    rows = [story.op_row(record.ops[frame]) | {"op": label(record.ops[frame].op)} for frame in order]
    shown = [{column: row[column] for column in ("op", "dtypes", "kernel")} for row in rows]
    parameters = list(story.parameter_rows(record))
    if parameters:
        title = f"Device info of inputs and weights ({len(parameters):,})"
        yield blocks.fold(title, [blocks.table("Device info", parameters)])
    yield blocks.table("Ops", shown, [{"frame": frame} for frame in order])


def _op_blocks(each: OpSelection, record: Selection) -> Iterator[Json]:
    yield blocks.text(str(each), "lead")
    won = None if each.failure else len(each.attempts) - 1
    yield blocks.table(f"Supported types of {each.request.op}", list(story.type_rows(each)), current=won)
    if each.failure:
        yield blocks.heading("MindSpore's error")
        yield blocks.code(each.failure.error_text)
    rows = zip(story.parameter_rows(record), record.parameters.values(), strict=True)
    yield blocks.table("Device info that it sets", [row for row, info in rows if info.decided_by is each.op])
