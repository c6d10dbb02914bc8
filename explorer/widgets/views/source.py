"""The user's source, as far as the dump quotes it: each line with its kernels and its boundaries."""

from collections.abc import Mapping, Sequence
from itertools import groupby

from explorer.analysis.advise.cells import PHASES
from explorer.analysis.advise.finding import sentence
from explorer.analysis.advise.lines import SourceLine, source_lines
from explorer.analysis.cost import size_text
from explorer.analysis.summary import op_types
from explorer.analysis.why import Boundary, boundaries
from explorer.drawing.colours import HUES
from explorer.fusion.kernel import Kernel
from explorer.fusion.reason import counted
from explorer.graph import Message
from explorer.graph.graph import TRUE_LINES
from explorer.graph.naming import written_type
from explorer.widgets.views import blocks
from explorer.widgets.views.blocks import Json, Panel
from explorer.widgets.views.cells import placed_ops
from explorer.widgets.views.context import Context

ALL = "all"
_SHOWN_KERNELS = 40
_LEGEND = (
    "Each tag is a kernel, so lines with the same tag are fused together. A dashed tag is an op outside any "
    "kernel. ✂ counts the values that a line passes on through memory; click it to see why."
)
_UNCERTAIN = f"A tag with ? may belong on another line. {TRUE_LINES}"


def panel(context: Context) -> Panel:
    fusion, placed = context.fusion, placed_ops(context)
    present = {phase for phase, _ in placed.values()}
    phases = [phase for phase in PHASES if phase in present]
    near = context.option("near", "")
    phase = context.option("phase", "") or next((p for op, (p, _) in placed.items() if op.name == near), "")
    phase = phase if phase in (*phases, ALL) else phases[0] if phases and context.is_live else ALL
    rows = [] if fusion.model.is_outline else boundaries(fusion)
    lines = source_lines(fusion, rows, {op for op, place in placed.items() if phase in (ALL, place[0])})
    if not lines and phase in (ALL, *phases[:1]):
        way_out = "MindSpore writes them into its dumps if MS_DEV_DUMP_IR_FORMAT=2 is set, as `capture` does."
        return Panel([blocks.text(f"This input quotes no source lines. {way_out}", "lead")])
    repeats = {uses[0]: uses for line in lines for uses in line.kernels}
    colours = {first: number % len(HUES) for number, first in enumerate(repeats)}
    files = [
        {"file": file, "lines": [_line(line, colours, context) for line in own]}
        for file, own in groupby(lines, lambda line: line.frame.file)
    ]
    legend = [_LEGEND, *[_UNCERTAIN] * any(line.uncertain_ops for line in lines)]
    return Panel(
        [*(blocks.text(text, "muted") for text in legend), {"kind": "source", "files": files}],
        [blocks.control("phase", "show", phase, [*phases, ALL])]
        if len(phases) > 1 and context.is_live
        else [],
        scene="ops" if context.is_live else None,
        groups=[
            blocks.group([op.name for op in kernel.body.ops], kernel.short_name, colours[first])
            for first, uses in repeats.items()
            for kernel in uses
        ],
    )


def _line(line: SourceLine, colours: Mapping[Kernel, int], context: Context) -> Json:
    own, cuts = set(line.ops), dict[tuple[str, ...], list[Boundary]]()
    for row in line.boundaries:
        cuts.setdefault((written_type(row.producer), written_type(row.consumer), row.reason.code), []).append(
            row
        )
    plain = {op.type + " ?" * op.stack_is_approximate: op for op in reversed(line.plain)}
    certain = own.difference(line.uncertain_ops)
    return {
        "number": line.frame.line,
        "text": line.frame.text,
        "ops": [op.name for op in line.ops],
        "kernels": [
            {
                "name": uses[0].short_name + " ?" * certain.isdisjoint(uses[0].body.ops),
                "count": len(uses),
                "colour": colours[uses[0]],
                "title": op_types(uses[0].body, range(len(uses[0].body.ops))),
                "op": next(op.name for op in uses[0].body.ops if op in own),
            }
            for uses in line.kernels[:_SHOWN_KERNELS]
        ],
        "moreKernels": max(len(line.kernels) - _SHOWN_KERNELS, 0),
        "plain": [(op_type, op.name) for op_type, op in reversed(plain.items())],
        "boundaries": len(line.boundaries),
        "cuts": [_cut(rows, context) for rows in cuts.values()],
    }


def _cut(rows: Sequence[Boundary], context: Context) -> Json:
    first, size = rows[0], sum(row.bytes or 0 for row in rows)
    place = f" ({first.consumer.source.short})" if first.consumer.source else ""
    title = f"{written_type(first.producer)} → {written_type(first.consumer)}{place}"
    return blocks.message(
        Message("note", first.reason.code, title, notes=(f"{sentence(first.reason.text)}.",)),
        "muted",
        {"why": [first.producer.name, first.consumer.name]} if context.is_live else None,
        "Why not?",
        figures=[counted(len(rows), "time")] * (len(rows) > 1) + [size_text(size)] * bool(size),
    )
