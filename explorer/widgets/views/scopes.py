"""The TBE scopes panel: the buffer-fusion passes step by step, and the JSON of a scope or an op."""

from collections.abc import Hashable, Iterator
from contextlib import suppress
from pathlib import Path

from explorer.graph import ExplorerError
from explorer.graph.errors import user_path
from explorer.kernels.tbe import LAYOUTS, REQUEST_KINDS, BufferFusion, Drop, fusion_kernel, op_kernel
from explorer.kernels.tbe.scopes import buffer_fusion
from explorer.kernels.tbe.steps import Scopes, Step
from explorer.kernels.unfused import unfused_notes
from explorer.widgets.views import blocks
from explorer.widgets.views.blocks import Json, Panel
from explorer.widgets.views.context import Context
from explorer.widgets.views.kernel_json import tbe_blocks

_REQUESTS = {"scope": "the scope"} | {kind: f"one op: {kind}" for kind in REQUEST_KINDS}


def panel(context: Context) -> Panel:
    try:
        fusion = chosen_fusion(context)
    except ExplorerError as error:
        return Panel([blocks.error(error)], _controls(context), scene="unfused")
    phases = {step.pass_name: frame for frame, step in reversed(list(enumerate(fusion.steps)))}
    frames = context.frames(len(fusion.steps), sorted(phases.items(), key=lambda phase: phase[1]))
    step = None if frames.is_result else fusion.steps[frames.current]
    scopes = fusion.scopes_after(frames.current + 1)
    ops = fusion.view.graph.ops
    groups = [blocks.group([ops[n].name for n in members], f"scope {s}", s) for s, members in scopes.items()]
    if step:
        shown, tags = [blocks.text(str(step), "lead")], _tags(step, fusion)
    else:
        notes = [*unfused_notes(context.fusion.model), *fusion.view.notes]
        empty = () if fusion.scopes else empty_blocks(fusion, "buffer-fusion")
        shown = [blocks.text(str(fusion), "lead"), *empty, blocks.text(" ".join(notes), "muted")]
        tags = [tag for each in fusion.steps for tag in _losses(each, fusion)]
    return Panel(
        [*shown, *_subject_blocks(context, fusion, scopes, step)],
        _controls(context),
        scene="unfused",
        groups=groups,
        tags=tags,
        frames=frames,
        picks=("op",),
    )


def chosen_fusion(context: Context) -> BufferFusion:
    """Runs buffer fusion as this panel's controls say. The TBE build panel starts from the same result."""
    layout, types = context.option("layout", LAYOUTS[0]), context.option("fusion types", "")
    file, graph = chosen_path(context, "registrations"), context.option("graph", 0) or None
    return context.kept(
        ("scopes", layout, version_of(file), types, graph),
        lambda: buffer_fusion(context.fusion.model, layout, file, _overrides(types), graph),
    )


def empty_blocks(fusion: BufferFusion, example: str) -> Iterator[Json]:
    """Says why this model has no scope, and offers an example that has some."""
    if fusion.why_no_match:
        yield blocks.text(" ".join(fusion.why_no_match))
    offer = "To see scopes, try an example with a small convolutional network."
    yield blocks.text(offer, "plain", {"example": example}, f"Open {example}")


def chosen_path(context: Context, option: str) -> Path | None:
    text = context.option(option, "").strip()
    return user_path(text) if text else None


def version_of(path: Path | None) -> Hashable:
    """Returns a cache key that changes when the file does. A bad path is left for its reader to report."""
    with suppress(OSError):
        return path and (path, path.stat().st_mtime_ns)
    return path


def _overrides(text: str) -> dict[str, str]:
    pairs = [item.rpartition("=") for item in text.replace(",", " ").split()]
    if not all(name for name, _, _ in pairs):
        raise ExplorerError("Write each fusion type as op=TYPE, for example Exp-op0=OPAQUE.")
    return {name: kind.upper() for name, _, kind in pairs}


def _controls(context: Context) -> list[Json]:
    graphs = {str(n): each.latest.name for n, each in enumerate(context.fusion.model.graphs, 1)}
    which = blocks.control("graph", "graph", context.option("graph", ""), {"": "the largest"} | graphs)
    texts = {"registrations": "path of a TOML file", "fusion types": "Exp-op0=OPAQUE, …"}
    return [
        blocks.control("layout", "layout", context.option("layout", LAYOUTS[0]), LAYOUTS),
        blocks.control("request", "JSON of", context.option("request", "scope"), _REQUESTS),
        *([which] if len(graphs) > 1 else []),
        *(blocks.control(name, name, context.option(name, ""), hint=hint) for name, hint in texts.items()),
    ]


def _subject_blocks(
    context: Context, fusion: BufferFusion, scopes: Scopes, step: Step | None
) -> Iterator[Json]:
    """Shows the JSON of the step's scope or, at the result, of the scope of the op last clicked."""
    ops, name = fusion.view.graph.ops, context.option("op", "")
    picked = next((number for number, op in enumerate(ops) if op.name == name), None)
    scope = step.scope if step else next((s for s in scopes if picked is None or picked in scopes[s]), None)
    request = context.option("request", "scope")
    if step is None:
        yield blocks.folded_if_long(_scope_table(fusion, scope))
    if request == "scope" and scope is not None:
        if scope in scopes:
            yield blocks.heading(f"JSON of scope {scope}")
            made = fusion_kernel(fusion.view, scopes[scope], scope_id=scope, use_counted=fusion.use_counted)
            yield from tbe_blocks(made, fusion.view)
    elif picked is not None:
        yield from _op_blocks(fusion, picked, request)
    elif step:
        yield from _op_blocks(fusion, step.members[-1], request)
    else:
        yield blocks.text("Click an op to see its fusion type and its own request.", "muted")


def _scope_table(fusion: BufferFusion, current: int | None) -> Json:
    rows = [
        {"scope": scope, "pass": fusion.pass_of(scope), "ops": fusion.view.names(members)}
        for scope, members in fusion.scopes.items()
    ]
    last_ops = (fusion.view.graph.ops[members[-1]].name for members in fusion.scopes.values())
    links = [{"op": name, "options": {"op": name}} for name in last_ops]
    return blocks.table("Scopes", rows, links, list(fusion.scopes).index(current) if current else None)


def _op_blocks(fusion: BufferFusion, number: int, request: str) -> Iterator[Json]:
    kind = request if request in REQUEST_KINDS else "build"
    node = fusion.view.node(number)
    yield blocks.heading(
        f"The {kind} request of {node.name}" + ", which is in no scope" * (request == "scope")
    )
    yield blocks.facts({"registered as": node.registration.name, "fusion type": node.fusion_type})
    yield from tbe_blocks(op_kernel(fusion.view, number, kind), fusion.view)


def _tags(step: Step, fusion: BufferFusion) -> list[Json]:
    if isinstance(step, Drop):
        between = [fusion.view.graph.ops[number].name for number in step.circle.path[1:-1]]
        return [*_losses(step, fusion), *(blocks.tag(name, "refused", "✕ circle") for name in between)]
    anchor = blocks.tag(fusion.view.graph.ops[step.anchor].name, "taken", "✓ new scope")
    return [
        *([] if any(t.op == step.anchor for t in step.reassignments) else [anchor]),
        *_losses(step, fusion),
    ]


def _losses(step: Step, fusion: BufferFusion) -> list[Json]:
    ops = fusion.view.graph.ops
    if isinstance(step, Drop):
        return [blocks.tag(ops[n].name, "refused", f"✕ scope {step.scope} dropped") for n in step.members]
    return [
        blocks.tag(ops[each.op].name, "trimmed", f"taken from {each.scope}") for each in step.reassignments
    ]
