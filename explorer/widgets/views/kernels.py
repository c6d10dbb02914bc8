"""The Kernels panel: each kernel's name, JSON, times and build. Also an area's JSON, for the stepper."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from pathlib import PurePath
from typing import cast

from explorer.analysis.build.building import cached_build, obstacle
from explorer.analysis.summary import op_types
from explorer.analysis.tables import kernel_row
from explorer.analysis.times import matched_profile
from explorer.fusion.kernel import Kernel, kernel_of
from explorer.fusion.pipeline import Fusion
from explorer.fusion.reason import counted
from explorer.fusion.split.trace import Split
from explorer.graph.graph import distinct_lines
from explorer.kernels.composite import composite_json, kernel_identity
from explorer.kernels.tbe import TbeGraph, TbeOptions, fusion_kernel
from explorer.kernels.tbe.registry import Layout
from explorer.live.kernel_cache import Built
from explorer.readers.stored.measurements import seconds_text
from explorer.widgets.views import blocks
from explorer.widgets.views.blocks import Json, Panel
from explorer.widgets.views.compiler import Compiler
from explorer.widgets.views.context import Context
from explorer.widgets.views.kernel_json import tbe_blocks, written_blocks

_NO_SHAPES = "The input does not give the shapes of this kernel's ops, so its JSON cannot be written."


def panel(context: Context) -> Panel:
    if not context.fusion.kernels:
        return Panel(
            [blocks.text("Nothing is fused, so there is no kernel.", "lead", {"panel": "why"}, "Why not?")]
        )
    compiler = Compiler(context)
    compiler.run_if_asked()
    view = context.kept(("kernels", compiler.runs), lambda: _View(context.fusion))
    kernels, selected = view.ranked, context.option("selected", "")
    holders = [k for k in kernels if selected == k.name or any(op.name == selected for op in k.body.ops)]
    # An op that is computed again is in several kernels, so a row also names its own.
    chosen = next((k for k in holders if k.name == context.option("kernel", "")), (holders or kernels)[0])
    links: list[Json] = [{"op": k.body.ops[-1].name, "options": {"kernel": k.name}} for k in kernels]
    count = counted(len(kernels), "kernel")
    if not context.fusion.model.is_outline:
        count += f", of which {len(set(_identities(context).values())):,} distinct"
    step_link = context.step_link(chosen.split.name, op=chosen.body.ops[-1].name)
    elsewhere = (
        [blocks.text("The selected op is in no fused kernel.", "muted")] if selected and not holders else []
    )
    return Panel(
        [
            *elsewhere,
            blocks.text(f"Kernel {chosen.short_name}", "lead", step_link, "See how it was split"),
            *view.details(chosen),
            *_finished_blocks(chosen, context),
        ],
        aside=[
            blocks.text(f"{count}.", "lead"),
            *view.notes(compiler),
            blocks.table(view.title, view.rows, links, kernels.index(chosen)),
        ],
    )


class _View:
    """The kernels, with what a profile and earlier builds say of them."""

    def __init__(self, fusion: Fusion) -> None:
        self._fusion, self._times, self._build = fusion, matched_profile(fusion), cached_build(fusion)
        self._seconds = self._times.kernels if self._times else {}
        known = (each for each in (self._build.kernels if self._build else ()) if each.built)
        self._built = {use: each.built for each in known for use in each.uses if each.built}
        self._faults = {kernel: built.fault for kernel, built in self._built.items() if built.fault}
        self.ranked = sorted(fusion.kernels, key=lambda k: (k not in self._faults, -self._seconds.get(k, 0)))
        self.title = "Kernels, the slowest first" if self._seconds and not self._faults else "Kernels"
        rows = list(map(self._row, self.ranked))
        filled = [name for name in rows[0] if any(row[name] is not None for row in rows)]
        self.rows = [{name: row[name] for name in filled} for row in rows]

    def notes(self, compiler: Compiler) -> Iterator[Json]:
        if self._build:
            link = {"panel": "tune"} if self._faults else None
            yield blocks.text(self._build.headline, "bad" if link else "muted", link, "Flags that build")
        if cause := obstacle(self._fusion):
            yield blocks.text(cause, "muted")
        elif len(self._built) < len(self.ranked):
            yield compiler.offer_to_build()

    def details(self, kernel: Kernel) -> Iterator[Json]:
        built, seconds = self._built.get(kernel, Built()), self._seconds.get(kernel)
        lines = sorted(distinct_lines(op.source for op in kernel.body.ops))
        yield blocks.facts(
            {
                "MindSpore's name": self._fusion.kernel_names.get(kernel),
                "ops": op_types(kernel.body, range(len(kernel.body.ops))),
                "source": ", ".join(line.short for line in lines),
                "in the profile": seconds and f"{seconds_text(seconds)}, {self._share(kernel)} of all time",
                "compiles in": built.compile_seconds and seconds_text(built.compile_seconds),
                "runs alone in": built.run_seconds and seconds_text(built.run_seconds),
            }
        )
        if built.fault:
            yield blocks.text("The back end does not build it:", "bad")
            yield blocks.code(built.fault)

    def _row(self, kernel: Kernel) -> Json:
        row, built = kernel_row(kernel), self._built.get(kernel)
        return {
            "kernel": kernel.short_name,
            "ops": row["ops"],
            "types": row["types"],
            "source": row["source"] and PurePath(str(row["source"])).name,
            "bytes": row["bytes"],
            "time": self._share(kernel),
            "build": built and _outcome(built),
        }

    def _share(self, kernel: Kernel) -> str | None:
        return (
            f"{self._times.share(self._seconds[kernel]):.1%}"
            if self._times and kernel in self._seconds
            else None
        )


def _outcome(built: Built) -> str:
    if built.fault:
        return "✕ wrong values" if built.value_error else "✕ fails" if built.failure else "✕ too slow"
    return f"✓ {seconds_text(built.compile_seconds)}" if built.compile_seconds else "✓"


def area_blocks(context: Context, split: Split, step: int, area: int, form: str) -> list[Json]:
    """Shows the JSON of an area as it is before that step. `form` is "composite" or a TBE layout."""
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
    """Shows the JSON file of a finished kernel, exactly as the `kernels` command writes it."""
    if kernel.body.is_outline:
        yield blocks.text(_NO_SHAPES, "muted")
        return
    fusion = context.fusion
    written = composite_json(kernel, fusion)
    packed = context.kept(
        "packed", lambda: {n.name for window in fusion.parallel().packed for n in window.members}
    )
    if kernel.name in packed:
        note = "Parallel fusion packs this kernel with others, and MindSpore writes only the pack's file."
        yield blocks.text(
            note, "warning", {"panel": "parallel", "options": {"op": kernel.name}}, "Show the pack"
        )
    else:
        identities = _identities(context)
        firsts = context.kept(
            "first of its kind",
            lambda: {identities[k]: k for k in reversed(fusion.kernels) if k.name not in packed},
        )
        if (first := firsts[identities[kernel]]) is not kernel:
            note = f"It repeats kernel {first.short_name}, so it shares that kernel's file and op names."
            yield blocks.text(note, "muted")
            written = replace(composite_json(first, fusion), positions=written.positions)
    yield from written_blocks(written)


def _identities(context: Context) -> dict[Kernel, Hashable]:
    return context.kept("identities", lambda: {k: kernel_identity(k) for k in context.fusion.kernels})
