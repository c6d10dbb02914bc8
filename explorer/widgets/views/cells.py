"""The By Cell panel: launches, kernels and bytes for each Cell of the model, as a tree that folds."""

from collections import Counter

from explorer.analysis.advise.cells import CellNode, Path, cell_trees, places
from explorer.analysis.advise.finding import percent
from explorer.analysis.cost import saved_by_packs, size_text
from explorer.analysis.times import Times, times_of
from explorer.graph import Op
from explorer.widgets.views import blocks
from explorer.widgets.views.blocks import Json, Panel
from explorer.widgets.views.context import Context
from explorer.widgets.views.overview import example_sizes, source_link

_NAMED_TYPES = 4
_NOTE = (
    "A kernel counts for the Cell that most of its ops come from. Repeated layers are added up. "
    "Where Cells share a function, MindSpore may file all its ops under the first that calls it."
)


def placed_ops(context: Context) -> dict[Op, tuple[str, Path]]:
    context.progress("Tracing ops to their Cells", None)
    return context.kept("places", lambda: places(context.fusion))


def panel(context: Context) -> Panel:
    roots = cell_trees(context.fusion, example_sizes(context)[0], placed_ops(context))
    times = times_of(context.fusion)
    whole = sum(root.seconds if times else root.bytes for root in roots) or 1
    columns = ["Cell", "its own launches", "launches", "kernels", "bytes", *["time"] * bool(times)]
    tree = {"kind": "tree", "columns": columns, "rows": [_row(root, times, whole) for root in roots]}
    has_cells = any(root.children for root in roots)
    notes = [_NOTE if has_cells else "The ops' names in this input give no Cells."]
    if not context.fusion.model.shows_whole_step:
        notes.insert(
            0, "This input shows only clusters or kernels, so the model's other ops are not counted."
        )
    if saved := saved_by_packs(context.fusion):
        apart = sum(root.launches for root in roots)
        notes.insert(
            0, f"Parallel fusion saves {saved:,} of these {apart:,} launches: {apart - saved:,} run."
        )
    return Panel([tree, *(blocks.text(note, "muted") for note in notes)])


def _row(node: CellNode, times: Times | None, whole: float) -> Json:
    names = [node.name]
    while node.kind and not node.own and len(node.children) == 1:  # a wrapper or a list adds nothing
        (node,) = node.children.values()
        names.append(node.name)
    figures = [f"{node.launches:,}", f"{node.kernels:,}", size_text(node.bytes)]
    ops = [op for each in node.own for op in (each.body.ops if each.body else (each,))]
    return {
        "name": " › ".join(names),
        "class": node.kind,
        "count": len(node.instances),
        "own": _launches(node.own),
        "figures": figures + ([percent(times.share(node.seconds))] if times else []),
        "share": (node.seconds if times else node.bytes) / whole,
        "link": next((source_link(op.name) for op in ops if op.source), None),
        "ops": [op.name for op in ops],
        "children": [_row(child, times, whole) for child in node.children.values()],
    }


def _launches(nodes: list[Op]) -> str:
    counts = Counter("kernel" if node.body else node.type for node in nodes).most_common()
    names = [f"{name} ×{count:,}" if count > 1 else name for name, count in counts]
    return ", ".join(names[:_NAMED_TYPES] + ["…"] * (len(names) > _NAMED_TYPES))
