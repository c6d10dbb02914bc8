"""The Why panel: the answer for one or two ops, or else the list of boundaries."""

from collections.abc import Iterator
from dataclasses import replace

from explorer.analysis.search.paste import ADD_CONFIRM, help_to_run
from explorer.analysis.search.proposal import Proposal
from explorer.analysis.why import Answer, why
from explorer.analysis.why.contents import Contents
from explorer.drawing.colours import distinct_colours
from explorer.fusion.pipeline import Fusion
from explorer.graph import ExplorerError, Message
from explorer.widgets.views import blocks, boundaries
from explorer.widgets.views.blocks import Json, Panel, Tone
from explorer.widgets.views.context import Context
from explorer.widgets.views.overview import source_links

_HINT = "op, Cell, kernel or file.py:52"
_MOST_TAGS = 12
_LEAD = (
    "Click two ops to ask why they are not in one kernel. Or click one of the boundaries below, at which a "
    "value goes through memory."
)
_BACK = {"options": {"a": "", "b": ""}}, "← All boundaries"


def panel(context: Context) -> Panel:
    """With the option `fixes`, it gives only the slow part, which has to try flags."""
    a, b = context.option("a", "").strip(), context.option("b", "").strip()
    controls = [blocks.control("a", "op A", a, hint=_HINT), blocks.control("b", "op B", b, hint=_HINT)]
    wants_fixes, tags = context.option("fixes", False), []
    if a or b:
        try:
            answer = _answer(context, [*filter(None, (a, b))])
        except ExplorerError as error:
            shown = [blocks.message(error.message, "bad", *_BACK)]
        else:
            if wants_fixes:
                context.progress("Trying flags", None)
                return Panel(list(_fix_blocks(answer, context)))
            shown, tags = list(_answer_blocks(answer, context)), _tags(answer)
    elif wants_fixes:
        return Panel(list(boundaries.with_fixes(context)))
    else:
        shown = [
            blocks.text(_LEAD, "lead"),
            blocks.later({"fixes": True}, list(boundaries.by_cause(context))),
        ]
        controls.append(boundaries.filter_control(context))
    return Panel(
        shown,
        controls,
        scene="ops",
        groups=context.kept("kernel groups", lambda: _kernel_groups(context.fusion)),
        tags=tags,
        picks=("a", "b"),
    )


def _answer(context: Context, names: list[str]) -> Answer:
    """Asks `why`. For ops that are already fused, the fixes are the flags that part them."""
    answer = context.kept(("why", *names), lambda: why(context.fusion, *names))
    if context.option("fixes", False) and answer.fused:
        return context.kept(("apart", *names), lambda: why(context.fusion, *names, apart=True))
    return answer


def _answer_blocks(answer: Answer, context: Context) -> Iterator[Json]:
    finding = replace(answer.finding, headline=answer.headline, notes=answer.notes)
    yield blocks.message(finding, "lead", *_BACK, source_links=source_links(answer.subjects))
    if link := context.step_link(answer.cluster, answer.step, answer.ops[0]):
        place = "its result" if answer.step is None else f"step {answer.step:,}"
        yield blocks.text("", link=link, action=f"Open cluster {link['cluster'] + 1} at {place}")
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
    for proposal in answer.distinct_proposals:
        (title, tone), step = _verdict(proposal, answer), answer.help_for(proposal)
        shown = Message("note", answer.reason.code, title, help=(step,))
        yield blocks.message(shown, tone, help_actions={proposal.line: boundaries.apply_action(proposal)})
    if not all(proposal.known_to_fail for proposal in answer.proposals):
        yield blocks.fold("Confirm them with the real compiler", _confirming_blocks(answer, context))
    yield from (blocks.message(offer.message, "good") for offer in answer.rewrites)
    if answer.apart and answer.contents:
        yield from _contents_blocks(answer.contents)


def _verdict(proposal: Proposal, answer: Answer) -> tuple[str, Tone]:
    """Returns a title for the proposal, and its tone. Only one that pays is called a fix."""
    if proposal.objection:
        return ("Known to fail", "bad") if proposal.known_to_fail else ("Not known to build", "warning")
    if answer.apart:
        return "Flags that part them", "plain"
    if proposal.pays:
        return "A fix that saves launches or bytes", "good"
    return "Possible, but not known to pay", "warning"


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
