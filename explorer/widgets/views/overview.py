"""The Findings panel: whether fusion matters, the findings, and beside them the plan."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from explorer.analysis.advise import Sizes, Survey
from explorer.analysis.advise.finding import Finding, percent
from explorer.analysis.advise.plan import Plan
from explorer.analysis.advise.shares import Share
from explorer.analysis.advise.sizes import dynamic_inputs
from explorer.analysis.cost import size_text
from explorer.graph import ExplorerError, Frame, Op
from explorer.readers.stored.measurements import seconds_text
from explorer.widgets.views import blocks
from explorer.widgets.views.blocks import Json, Panel, Tone
from explorer.widgets.views.context import Context

PLAN = {"plan": True}
"""The options with which the page asks for the plan, once the rest of the panel is shown."""
_TONES: dict[str, Tone] = {"measured": "good", "problem": "warning", "cause": "plain", "settled": "muted"}
_PARTS = ("in fused kernels", "could join one", "cannot be fused")
_PARTS_IF_UNKNOWN = ("in fused kernels", "in other ops, which may or may not be fusible")


def panel(context: Context) -> Panel:
    sizes, fault = example_sizes(context)
    survey = context.kept(("survey", sizes), lambda: Survey(context.fusion, sizes, context.progress))
    if context.option("plan", False):
        plan = context.kept(("plan", sizes), lambda: survey.plan(context.progress))
        shown = _advice_blocks(plan, sizes, context)
        return Panel(shown, aside=list(_finding_blocks(survey, plan, context)))
    return Panel(
        [*fault, blocks.heading("What to try"), blocks.later(PLAN), *_line_blocks(survey)],
        _size_controls(context) if context.is_live else [],
        aside=list(_finding_blocks(survey, None, context)),
    )


def example_sizes(context: Context) -> tuple[Sizes, list[Json]]:
    """Returns the sizes that the user gave for dynamic shapes, or none and an error block."""
    try:
        return Sizes.of(context.option("sizes", ""), context.fusion.model), []
    except ExplorerError as error:
        return Sizes(), [blocks.error(error)]


def _size_controls(context: Context) -> list[Json]:
    inputs = dynamic_inputs(context.fusion.model)
    hint = " ".join(f"{name}={','.join(['32'] * max(t.shape.count(-1), 1))}" for name, t in inputs.items())
    return (
        [blocks.control("sizes", "example sizes", context.option("sizes", ""), hint=hint)] if inputs else []
    )


def _finding_blocks(survey: Survey, plan: Plan | None, context: Context) -> Iterator[Json]:
    findings = survey.findings(plan)

    def of_kind(*kinds: str) -> list[Finding]:
        return [finding for finding in findings if finding.kind in kinds]

    yield from (_finding(each, context) for each in of_kind("measured", "problem"))
    for finding in of_kind("share"):
        yield {"kind": "verdict", "title": finding.title, "detail": finding.detail}
    yield shares_block(survey.shares)
    if of_kind("cause"):
        order = "time" if "time" in survey.shares else "bytes and launches"
        yield blocks.heading(f"What keeps ops apart, by {order}")
    yield from (_finding(each, context) for each in of_kind("cause", "settled"))


def shares_block(shares: Mapping[str, Share]) -> Json:
    def amount(measure: str, value: float) -> str:
        if measure == "time":
            return seconds_text(value) or ""
        return size_text(int(value)) if measure == "bytes" else f"{value:,}"

    is_unknown = any(share.unknown for share in shares.values())
    rows = [
        {
            "measure": measure,
            "total": amount(measure, sum(share)),
            "parts": [
                (part / sum(share), percent(part / sum(share)), amount(measure, part))
                for part in ((share.fused, share.unknown) if is_unknown else share[:3])
            ],
        }
        for measure, share in shares.items()
    ]
    return {"kind": "shares", "parts": _PARTS_IF_UNKNOWN if is_unknown else _PARTS, "rows": rows}


def _finding(finding: Finding, context: Context) -> Json:
    return blocks.message(
        replace(finding.message, headline=finding.title),
        _TONES[finding.kind],
        {"why": [op.name for op in finding.pair]} if finding.pair and context.is_live else None,
        "Why?",
        figures=finding.figures,
        source_links=source_links(finding.ops),
    )


def _line_blocks(survey: Survey) -> Iterator[Json]:
    lines = [
        blocks.quote(line.frame, source_link(line.op.name))
        | {"figure": percent(line.time_share) if "time" in survey.shares else size_text(line.bytes)}
        for line in survey.lines
    ]
    if lines:
        yield blocks.heading("Lines that fusion affects most")
        yield {"kind": "quotes", "lines": lines}


def source_links(ops: Sequence[Op]) -> dict[Frame, Json]:
    """For each source line of these ops, a link to the first op that comes from it."""
    return {
        line: source_link(op.name) for line, op in {op.source: op for op in reversed(ops)}.items() if line
    }


def source_link(op: str) -> Json:
    return {"panel": "source", "op": op, "options": {"phase": "", "near": op}}


def _advice_blocks(plan: Plan, sizes: Sizes, context: Context) -> list[Json]:
    """While the page shows the model under a plan's flags, that plan stays on show."""
    settings, offered = context.fusion.settings, context.opened.kept.setdefault(("plans", sizes), {})
    if plan.changes:
        offered.setdefault(tuple(settings.with_flags(plan.flags).to_json().values()), plan)
    if previewed := offered.get(tuple(settings.to_json().values())):
        note = "You are previewing this plan: every tab now shows the model under its flags."
        return [blocks.text(note, "good"), *_plan_blocks(previewed, context)]
    if plan.is_settled and settings.flags != context.opened.settings.flags:
        note = "No further flag saves launches or bytes. The line to paste for your change is at the top."
        return [blocks.text(note, "good"), *(blocks.text(each, "muted") for each in plan.notes)]
    return list(_plan_blocks(plan, context))


def gains_block(plan: Plan) -> Json:
    before, after = plan.before, plan.after
    figures = [
        ("launches", f"{before.launches:,}", f"{after.launches:,}", _change(before.launches, after.launches)),
        ("bytes moved", size_text(before.bytes), size_text(after.bytes), _change(before.bytes, after.bytes)),
    ]
    return {"kind": "gains", "figures": figures}


def _plan_blocks(plan: Plan, context: Context) -> Iterator[Json]:
    can_preview = context.is_live and plan.flags != context.fusion.settings.flags.text
    if plan.changes:
        yield gains_block(plan)
        yield blocks.table("", [{"flag": each.flag, "what it saves": each.effect} for each in plan.changes])
    else:
        yield blocks.text(plan.text, "good" if plan.is_settled else "warning")
    for purpose, command in sorted(plan.commands.items(), key=lambda each: each[1] != plan.line):
        preview = {"settings": {"flags": plan.flags}} if command == plan.line and can_preview else None
        yield blocks.text(f"{purpose}:", "muted")
        yield blocks.code(command, preview, "Preview")
    yield from (blocks.text(note, "muted") for note in plan.notes)


def _change(before: int, after: int) -> str:
    if before == after or not before:
        return "no change" if before == after else ""
    share = abs(after - before) / before
    if share < 0.001:
        return "under 0.1%"
    return f"{'−' if after < before else '+'}{share:.{1 if share < 0.1 else 0}%}"
