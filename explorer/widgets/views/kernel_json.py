"""The fusion JSON of an area."""

from collections.abc import Mapping
from typing import Any, cast

from explorer.analysis.device.scopes import generic_note
from explorer.fusion.kernel import kernel_of
from explorer.fusion.pipeline import Fusion
from explorer.fusion.reason import listed
from explorer.fusion.split.trace import Split
from explorer.kernels.composite import CompositeJson, composite_json
from explorer.kernels.tbe import Refusal, TbeGraph, TbeKernel, TbeOptions, fusion_kernel
from explorer.kernels.tbe.registry import Layout
from explorer.widgets.views import blocks
from explorer.widgets.views.blocks import Json
from explorer.widgets.views.json_listing import listing


def area_json_blocks(fusion: Fusion, split: Split, step: int, area: int, form: str) -> list[Json]:
    """The area as that step finds it. `form` is composite, or the layout of TBE JSON."""
    snapshot = split.before(step) if step < len(split.steps) else split.result
    if form != "composite":
        view = TbeGraph(split.graph, TbeOptions(cast(Layout, form)))
        return tbe_blocks(fusion_kernel(view, snapshot.areas[area].ops, scope_id=area), view)
    kernel = kernel_of(split, snapshot.areas[area], snapshot)
    shown = written_blocks(composite_json(kernel, fusion))
    if kernel.area.mode == "basic":
        note = "This area is in basic mode: unless that changes, MindSpore writes no file for it."
        return [blocks.text(note, "muted"), *shown]
    return shown


def tbe_blocks(made: TbeKernel | Refusal, view: TbeGraph) -> list[Json]:
    if isinstance(made, Refusal):
        return [blocks.text(f"No TBE request can be written, because {made}.", "bad")]
    ops = view.graph.ops
    positions = {ops[n].name: path[-1] for n, path in made.entries.items() if isinstance(path[-1], int)}
    return [
        *(blocks.text(note, "warning") for note in generic_note(made.generic)),
        size_facts(made.input_bytes, made.output_bytes),
        file_block(made.name, made.info_text, made.request, positions),
    ]


def written_blocks(written: CompositeJson) -> list[Json]:
    doubts = listed([str(doubt) for doubt in written.doubts])
    return [
        size_facts(written.input_bytes, written.output_bytes),
        file_block(written.name, written.text, written.json, written.positions),
        *([blocks.text(f"The name is illustrative: {doubts}.", "muted")] if doubts else []),
    ]


def file_block(name: str, text: str, document: Mapping[str, Any], positions: Mapping[str, int]) -> Json:
    """`positions` gives each op's index in the document's list of ops."""
    names: dict[int | None, list[str]] = {}
    for op, position in positions.items():
        names.setdefault(position, []).append(op)
    return blocks.json_file(
        f"{name}.info", text, ((p.text, names.get(p.entry, [])) for p in listing(document))
    )


def size_facts(inputs: tuple[int | None, ...], outputs: tuple[int | None, ...]) -> Json:
    def sizes(values: tuple[int | None, ...]) -> str:
        return " + ".join("?" if size is None else f"{size:,}" for size in values) or "0"

    return blocks.facts({"input bytes": sizes(inputs), "output bytes": sizes(outputs)})
