"""The GPU selection panel: for each op, the registered dtypes that are tried and the kernel that is found."""

from collections.abc import Iterator

from explorer.graph import ExplorerError
from explorer.kernels.selection import OpSelection, Selection, select_kernels
from explorer.kernels.selection.reasons import FULL_HALF_CAPABILITY
from explorer.kernels.selection.registries import rows_of
from explorer.widgets.views import blocks
from explorer.widgets.views.blocks import Json, Panel
from explorer.widgets.views.context import Context

_COLOURS = {"native": 0, "AKG": 1, "none": None}


def panel(context: Context) -> Panel:
    model, capability = context.fusion.model, context.option("compute capability", FULL_HALF_CAPABILITY)
    hint = "The major version of the GPU's compute capability; float16 needs 6 or more"
    control = blocks.control("compute capability", "compute capability", capability, hint=hint)
    try:
        record = context.kept(("selection", capability), lambda: select_kernels(model, capability))
    except ExplorerError as error:
        return Panel([blocks.error(error)], [control], scene="unfused")
    frames = context.frames(len(record.ops))
    if frames.is_result:
        shown = list(_result_blocks(record))
        tags = [blocks.tag(each.op.name, "refused", "✕ no kernel") for each in record.failures]
    else:
        current = record.ops[frames.current]
        shown, tags = list(_op_blocks(current, record)), [blocks.tag(current.op.name, "visited", "● this op")]
    notes = " ".join(record.notes)
    return Panel(
        [shown[0], blocks.text(notes, "muted"), *shown[1:]],
        [control],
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
    yield blocks.text(str(record), "lead")
    first = next((frame for frame, each in enumerate(record.ops) if each.failure), None)
    if first is not None:
        stop = f"MindSpore would stop here. {record.ops[first]}"
        yield blocks.text(stop, "bad", {"frame": first}, "Go to this op")
    order = sorted(range(len(record.ops)), key=lambda frame: not record.ops[frame].failure)
    ops = (record.ops[frame] for frame in order)
    shown = [{"op": each.name, "dtypes": each.dtypes, "kernel": each.kind} for each in ops]
    parameters = list(parameter_rows(record))
    if parameters:
        title = f"Device info of inputs and weights ({len(parameters):,})"
        yield blocks.fold(title, [blocks.table("Device info", parameters)])
    yield blocks.table("Ops", shown, [{"frame": frame} for frame in order])


def _op_blocks(each: OpSelection, record: Selection) -> Iterator[Json]:
    yield blocks.text(str(each), "lead")
    won = None if each.failure else len(each.attempts) - 1
    yield blocks.table(f"Supported types of {each.request.op}", list(type_rows(each)), current=won)
    if each.failure:
        yield blocks.heading("MindSpore's error")
        yield blocks.code(each.failure.error_text)
    rows = zip(parameter_rows(record), record.parameters.values(), strict=True)
    yield blocks.table("Device info that it sets", [row for row, info in rows if info.decided_by is each.op])


def type_rows(each: OpSelection) -> Iterator[Json]:
    """Lists the dtypes that are registered for the op's type, in the order tried, each with its verdict."""
    verdicts = [str(attempt.mismatch or "selected") for attempt in each.attempts]
    for place, row in enumerate(rows_of(each.request.op)):
        more = ", …" * row.repeats
        yield {
            "registry": row.registry,
            "inputs": ", ".join(row.inputs) + more or "any",
            "outputs": ", ".join(row.outputs) + more or "any",
            "verdict": verdicts[place] if place < len(verdicts) else "not tried",
        }


def parameter_rows(selection: Selection) -> Iterator[Json]:
    names = {each.op: each.name for each in selection.ops}
    for tensor, info in selection.parameters.items():
        yield {
            "parameter": tensor.name,
            "kind": "weight" if tensor.is_weight else "input",
            "dtype": info.dtype,
            "format": info.format,
            "set by": info.decided_by and names[info.decided_by],
            "rule": info.rule,
        }
