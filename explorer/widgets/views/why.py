"""The Why panel: one answer for two ops, or else the boundaries that cost most."""

from collections.abc import Iterator, Sequence

from explorer.analysis.cost import size_text
from explorer.analysis.search.paste import ADD_CONFIRM, help_to_run
from explorer.analysis.why import Answer, Boundary, boundaries, why
from explorer.analysis.why.contents import Contents
from explorer.drawing.colours import distinct_colours
from explorer.fusion.pipeline import Fusion
from explorer.fusion.reason import counted
from explorer.graph import ExplorerError
from explorer.readers.stored.measurements import seconds_text
from explorer.widgets.views import blocks
from explorer.widgets.views.blocks import Json, Panel
from explorer.widgets.views.context import Context
from explorer.widgets.views.overview import source_link

_HINT = "op, Cell, kernel or file.py:52"
_MOST_TAGS = 12
_FEW_BOUNDARIES = 8


def panel(context: Context) -> Panel:
    a, b = context.option("a", "").strip(), context.option("b", "").strip()
    shown, tags = [], []
    if a or b:
        try:
            answer = _answer(context, [*filter(None, (a, b))])
        except ExplorerError as error:
            shown = [blocks.error(error)]
        else:
            if context.option("fixes", False):
                context.progress("Trying flags", None)
                return Panel(list(_fix_blocks(answer, context)))
            shown, tags = list(_answer_blocks(answer, context)), _tags(answer)
        shown.append(blocks.text("", link={"options": {"a": "", "b": ""}}, action="Back to all boundaries"))
    else:
        lead = "Click two ops to ask why they are not in one kernel, or pick one of the boundaries below."
        shown = [blocks.text(lead, "lead"), *_by_cause(context)]
    return Panel(
        shown,
        [blocks.control("a", "op A", a, hint=_HINT), blocks.control("b", "op B", b, hint=_HINT)],
        scene="ops",
        groups=context.kept("kernel groups", lambda: _kernel_groups(context.fusion)),
        tags=tags,
        picks=("a", "b"),
    )


def _answer(context: Context, names: list[str]) -> Answer:
    """Once two ops are known to be fused, what is left to ask is how to part them."""
    answer = context.kept(("why", *names), lambda: why(context.fusion, *names))
    if context.option("fixes", False) and answer.fused:
        return context.kept(("apart", *names), lambda: why(context.fusion, *names, apart=True))
    return answer


def _by_cause(context: Context) -> Iterator[Json]:
    found = boundaries(context.fusion)
    if len(found) <= _FEW_BOUNDARIES:
        yield boundary_block(context)
        return
    groups: dict[str, list[Boundary]] = {}
    for each in found:
        groups.setdefault(each.reason.heading, []).append(each)
    sizes = {cause: sum(each.bytes or 0 for each in rows) for cause, rows in groups.items()}
    yield blocks.heading("Boundaries by cause, the costliest first")
    times = {cause: sum(each.seconds or 0 for each in rows) for cause, rows in groups.items()}
    for cause in sorted(groups, key=lambda cause: (times[cause], sizes[cause]), reverse=True):
        title = f"{cause}: {counted(len(groups[cause]), 'edge')}, {size_text(sizes[cause])}"
        title += f", {seconds_text(times[cause])}" if times[cause] else ""
        yield blocks.fold(title, [_table(cause, groups[cause], context)])


def boundary_block(context: Context, *, opens_stepper: bool = False) -> Json:
    found = boundaries(context.fusion)
    return _table("Boundaries, the costliest first", found, context, opens_stepper)


def _table(title: str, found: Sequence[Boundary], context: Context, opens_stepper: bool = False) -> Json:
    title, found = blocks.long_title(title, len(found)), found[: blocks.MOST_ROWS]
    rows: list[Json] = [
        {"bytes": each.bytes, "between": each.title, "why": each.reason.text} for each in found
    ]
    if context.fusion.model.profile:
        rows = [{"time": seconds_text(each.seconds)} | row for each, row in zip(found, rows, strict=True)]
    links = [
        context.step_link(each.cluster, each.step, each.consumer.name)
        if opens_stepper
        else {"why": [each.producer.name, each.consumer.name]}
        for each in found
    ]
    return blocks.table(title, rows, links)


def _answer_blocks(answer: Answer, context: Context) -> Iterator[Json]:
    yield blocks.text(answer.headline, "lead")
    if link := context.step_link(answer.cluster, answer.step, answer.ops[0]):
        place = "its result" if answer.step is None else f"step {answer.step:,}"
        yield blocks.text("", link=link, action=f"Open cluster {link['cluster'] + 1} at {place}")
    for source, op in {op.source: op for op in answer.subjects if op.source}.items():
        yield blocks.code(f"{source.short}  {source.text}", source_link(op.name), "Source")
    yield from (blocks.text(note, "muted") for note in answer.notes)
    if answer.contents:
        yield from _contents_blocks(answer.contents)
    if not answer.fused or (len(answer.ops) == 2 and context.option("a", "") and context.option("b", "")):
        yield blocks.later({"fixes": True})
    if answer.attempts:
        rows = [{"attempt": each.title, "why not": each.reason.text} for each in answer.attempts]
        links = [context.step_link(each.cluster, each.step) for each in answer.attempts]
        title = answer.attempts_title
        yield blocks.fold(f"{title} ({len(rows)})", [blocks.table(title, rows, links)])


def _fix_blocks(answer: Answer, context: Context) -> Iterator[Json]:
    if answer.advice:
        yield blocks.text(answer.advice, "warning")
    if answer.fixes:
        yield blocks.heading("Flags that part them" if answer.apart else "Flags that fuse them")
    for proposal in answer.distinct_proposals:
        tone: blocks.Tone = (
            "bad" if proposal.known_to_fail else "muted" if proposal.pays or answer.apart else "warning"
        )
        yield blocks.text(answer.help_for(proposal).text, tone)
        if proposal.is_buildable:
            yield blocks.code(proposal.flags, {"settings": {"flags": proposal.flags}}, "Apply")
    if not all(proposal.known_to_fail for proposal in answer.proposals):
        yield blocks.fold("Confirm them with the real compiler", _confirming_blocks(answer, context))
    if answer.apart and answer.contents:
        yield from _contents_blocks(answer.contents)


def _confirming_blocks(answer: Answer, context: Context) -> list[Json]:
    """The page never runs a script, so it shows the command that does."""
    names = [*filter(None, (context.option(name, "").strip() for name in "ab"))]
    options = ["--apart"] * answer.apart
    step = help_to_run("In a terminal", "why", context.fusion, *options, names=names, adding=ADD_CONFIRM)
    return [blocks.text(step.text, "muted"), blocks.code(step.paste)]


def _contents_blocks(contents: Contents) -> Iterator[Json]:
    rows = [
        {"op": op.label, "computed in": op.dtype, "line": op.line, "note": op.note} for op in contents.ops
    ]
    links = [{"op": op.name} for op in contents.ops]
    yield blocks.folded_if_long(blocks.table(f"In the kernel {contents.name}", rows, links))
    yield from (blocks.text(remark, "muted") for remark in contents.remarks())


def _tags(answer: Answer) -> list[Json]:
    asked = [blocks.tag(op, "visited", f"op {letter}") for op, letter in zip(answer.ops, "AB", strict=False)]
    blamed = [blocks.tag(op, "refused", "✕ in the way") for op in answer.blame if op not in answer.ops]
    return asked + ([] if answer.fused else blamed[:_MOST_TAGS])


def _kernel_groups(fusion: Fusion) -> list[Json]:
    number = fusion.cluster_numbers
    colours = {split: distinct_colours(split.result.users) for split in fusion.splits}
    return [
        blocks.group(
            [op.name for op in kernel.body.ops],
            f"{number[kernel.split.name]}.{kernel.area.id}" if len(number) > 1 else str(kernel.area.id),
            colours[kernel.split][kernel.area.id] + number[kernel.split.name] - 1,
        )
        for kernel in fusion.kernels
    ]
