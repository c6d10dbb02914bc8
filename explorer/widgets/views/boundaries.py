"""Lists of boundaries: the edges at which a value goes through memory from one launch to the next."""

from collections.abc import Iterator, Mapping, Sequence

from explorer.analysis.advise.finding import sentence
from explorer.analysis.cost import size_text
from explorer.analysis.search.proposal import Proposal
from explorer.analysis.why import Boundary, boundaries, paying_fixes
from explorer.fusion.reason import counted
from explorer.graph import Message, Op
from explorer.readers.stored.measurements import seconds_text
from explorer.widgets.views import blocks
from explorer.widgets.views.blocks import Json
from explorer.widgets.views.context import Context

_FEW_BOUNDARIES = 8
_SHOWN_FIXES = 4
_ALL = "Boundaries, the costliest first"
_FIXABLE = "Boundaries with a fix, the costliest first"
_FILTER = "only fixable"
_Fixes = Mapping[tuple[Op, Op], Proposal]


def filter_control(context: Context) -> Json:
    return blocks.control(_FILTER, "only boundaries with a fix", context.option(_FILTER, False))


def apply_action(proposal: Proposal) -> tuple[Json, str]:
    """Returns the link and the label of the button that runs the model under the proposal's flags."""
    return {"settings": {"flags": proposal.flags}}, "Apply"


def with_fixes(context: Context) -> Iterator[Json]:
    """Lists the fixes that pay, and then the boundaries, marking those that such a fix removes."""
    fixes = paying_fixes(context.fusion, context.progress)
    if fixes:
        yield blocks.heading("Fixes that save launches or bytes")
        cards = _fix_blocks(fixes)
        yield from cards[:_SHOWN_FIXES]
        if rest := cards[_SHOWN_FIXES:]:
            yield blocks.fold(counted(len(rest), "more fix"), rest)
        yield blocks.text("These are counts. Only a timing can tell whether a step gets faster.", "muted")
    elif boundaries(context.fusion):
        yield blocks.text("No flag was found that removes a boundary and saves launches or bytes.", "muted")
    yield from by_cause(context, fixes)


def _fix_blocks(fixes: _Fixes) -> list[Json]:
    """Gives a block for each distinct fix. The one that leaves the fewest launches comes first."""
    distinct = {fix.flags: fix for fix in fixes.values()}.values()
    return [
        blocks.message(
            Message("note", "plan", sentence(fix.words)),
            "good",
            *apply_action(fix),
            figures=[fix.after.change_from(fix.before)],
        )
        for fix in sorted(distinct, key=lambda fix: (fix.after.launches, fix.after.bytes))
    ]


def by_cause(context: Context, fixes: _Fixes | None = None) -> Iterator[Json]:
    """Lists the boundaries, grouped by cause if they are many. `fixes` is None until those are known."""
    found = boundaries(context.fusion)
    if is_filtered := context.option(_FILTER, False):
        found = [each for each in found if _fix_of(each, fixes)]
    if is_filtered or len(found) <= _FEW_BOUNDARIES:
        yield _table(_FIXABLE if is_filtered else _ALL, found, fixes, tells_why=not is_filtered)
        return
    groups: dict[str, list[Boundary]] = {}
    for each in found:
        groups.setdefault(each.reason.heading, []).append(each)
    sizes = {cause: sum(each.bytes or 0 for each in rows) for cause, rows in groups.items()}
    times = {cause: sum(each.seconds or 0 for each in rows) for cause, rows in groups.items()}
    yield blocks.heading("Boundaries by cause, the costliest first")
    for cause in sorted(groups, key=lambda cause: (times[cause], sizes[cause]), reverse=True):
        title = f"{cause}: {counted(len(groups[cause]), 'boundary')}, {size_text(sizes[cause])}"
        title += f", {seconds_text(times[cause])}" if times[cause] else ""
        fixable = sum(_fix_of(each, fixes) is not None for each in groups[cause])
        mark = f"✓ {fixable:,} with a fix" if fixable else ""
        yield blocks.fold(title, [_table("Boundaries", groups[cause], fixes, tells_why=False)], mark)


def stepper_table(context: Context) -> Json:
    """Lists all boundaries, each with a link to the step at which the splitter left it."""
    found = boundaries(context.fusion)
    links = [
        context.step_link(each.cluster, each.step, each.consumer.name) for each in found[: blocks.MOST_ROWS]
    ]
    return _table(_ALL, found, None, tells_why=True) | {"links": links}


def _table(title: str, found: Sequence[Boundary], fixes: _Fixes | None, *, tells_why: bool) -> Json:
    title, found = blocks.long_title(title, len(found)), found[: blocks.MOST_ROWS]
    rows: list[Json] = [
        {
            "time": seconds_text(each.seconds),
            "bytes": each.bytes,
            "between": each.title,
            "why": tells_why and each.reason.text,
            "fix": (fix := _fix_of(each, fixes)) and f"✓ {fix.words}",
        }
        for each in found
    ]
    empty = {name for name in ("time", "why", "fix") if not any(row[name] for row in rows)}
    rows = [{name: value for name, value in row.items() if name not in empty} for row in rows]
    return blocks.table(title, rows, [{"why": [each.producer.name, each.consumer.name]} for each in found])


def _fix_of(boundary: Boundary, fixes: _Fixes | None) -> Proposal | None:
    return fixes.get((boundary.producer, boundary.consumer)) if fixes else None
