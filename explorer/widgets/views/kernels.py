"""The Kernels panel: each kernel with its name and JSON. Also the JSON of an area, for the stepper."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import cast

from explorer.analysis.tables import kernel_row
from explorer.fusion.kernel import Kernel, kernel_of
from explorer.fusion.reason import counted
from explorer.fusion.split.trace import Split
from explorer.kernels.composite import composite_json, kernel_identity
from explorer.kernels.tbe import TbeGraph, TbeOptions, fusion_kernel
from explorer.kernels.tbe.registry import Layout
from explorer.widgets.views import blocks
from explorer.widgets.views.blocks import Json, Panel
from explorer.widgets.views.context import Context
from explorer.widgets.views.kernel_json import tbe_blocks, written_blocks

_NO_SHAPES = "The input does not give the shapes of this kernel's ops, so its JSON cannot be written."


def panel(context: Context) -> Panel:
    kernels, selected = context.fusion.kernels, context.option("selected", "")
    if not kernels:
        return Panel([blocks.text("Nothing is fused, so there is no kernel.", "lead")])
    holders = [k for k in kernels if selected == k.name or any(op.name == selected for op in k.body.ops)]
    # An op that is computed again is in several kernels, so a row also names its own.
    chosen = next((k for k in holders if k.name == context.option("kernel", "")), (holders or kernels)[0])
    rows = context.kept("kernel rows", lambda: list(map(_row, kernels)))
    links: list[Json] = [{"op": k.body.ops[-1].name, "options": {"kernel": k.name}} for k in kernels]
    distinct = len(set(_identities(context).values()))
    step_link = context.step_link(chosen.split.name, op=chosen.body.ops[-1].name)
    return Panel(
        [
            blocks.text(f"Kernel {chosen.short_name}", "lead", step_link, "See how it was split"),
            *_finished_blocks(chosen, context),
        ],
        aside=[
            blocks.text(f"{counted(len(kernels), 'kernel')}, of which {distinct:,} distinct.", "lead"),
            blocks.table("Kernels", rows, links, kernels.index(chosen)),
        ],
    )


def _row(kernel: Kernel) -> Json:
    row = kernel_row(kernel)
    return {"kernel": kernel.short_name} | {name: row[name] for name in ("ops", "types", "bytes", "source")}


def area_blocks(context: Context, split: Split, step: int, area: int, form: str) -> list[Json]:
    """The area as that step finds it. `form` is composite, or the layout of TBE JSON."""
    if split.graph.is_outline:
        return [blocks.text(_NO_SHAPES, "muted")]
    is_finished = step >= len(split.steps)
    snapshot = split.result if is_finished else split.before(step)
    if form != "composite":
        view = TbeGraph(split.graph, TbeOptions(cast(Layout, form)))
        shown = tbe_blocks(fusion_kernel(view, snapshot.areas[area].ops, scope_id=area), view)
    elif is_finished and snapshot.areas[area].mode == "composite":
        kernels = context.kept(
            "kernels by area", lambda: {(k.split, k.area.id): k for k in context.fusion.kernels}
        )
        return list(_finished_blocks(kernels[split, area], context))
    else:
        shown = written_blocks(
            composite_json(kernel_of(split, snapshot.areas[area], snapshot), context.fusion)
        )
    if is_finished and snapshot.areas[area].mode == "composite":
        return shown
    state, cause = ("basic", "runs as a plain operator") if is_finished else ("unfinished", "is not finished")
    files = (
        each | {"name": f"{state}-area{area}.json"} if each["kind"] == "json" else each for each in shown
    )
    return [blocks.text(f"This area {cause}: MindSpore never writes this JSON.", "warning"), *files]


def _finished_blocks(kernel: Kernel, context: Context) -> Iterator[Json]:
    """The file is the one that the `kernels` command writes."""
    if kernel.body.is_outline:
        yield blocks.text(_NO_SHAPES, "muted")
        return
    fusion = context.fusion
    written = composite_json(kernel, fusion)
    packed = context.kept(
        "packed", lambda: {n for window in fusion.parallel().packed for n in window.members}
    )
    if kernel.node in packed:
        note = "Parallel fusion packs this kernel with others, and MindSpore writes only the pack's file."
        yield blocks.text(
            note, "warning", {"panel": "parallel", "options": {"op": kernel.name}}, "Show the pack"
        )
    else:
        identities = _identities(context)
        firsts = context.kept(
            "first of its kind",
            lambda: {identities[k]: k for k in reversed(fusion.kernels) if k.node not in packed},
        )
        if (first := firsts[identities[kernel]]) is not kernel:
            note = f"It repeats kernel {first.short_name}. Their one file names that kernel's ops."
            yield blocks.text(note, "muted")
            written = replace(composite_json(first, fusion), positions=written.positions)
    yield from written_blocks(written)


def _identities(context: Context) -> dict[Kernel, Hashable]:
    return context.kept("identities", lambda: {k: kernel_identity(k) for k in context.fusion.kernels})
