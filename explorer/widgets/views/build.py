"""The TBE build panel: a simulated build scope by scope, and then a second one on the cache that it left."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from explorer.fusion.reason import counted
from explorer.graph import ExplorerError
from explorer.kernels.tbe import (
    TUNE_MODES,
    BufferFusion,
    Build,
    BuildProcess,
    ScopeBuild,
    SimulatedCompiler,
    TbeKernel,
    name_differences,
)
from explorer.readers.kernel_json.kernel_meta import KernelMeta, read_kernel_meta
from explorer.widgets.views import blocks
from explorer.widgets.views.blocks import Frames, Json, Panel, State
from explorer.widgets.views.context import Context
from explorer.widgets.views.scopes import chosen_fusion, chosen_path, empty_blocks, version_of

_TUNE_DUMP = {"": "unset", "true": "true", "false": "false"}
_SIMULATED = (
    "Simulated: no TBE compiler runs. Click a scope in the graph to fail its kernel, and again to undo."
)


def panel(context: Context) -> Panel:
    try:
        fusion, cache = chosen_fusion(context), _cache(context)
        builds = _builds(context, fusion, cache)
    except ExplorerError as error:
        return Panel([blocks.error(error)], _controls(context), scene="unfused")
    frames = _frames(context, fusion)
    turn, place = divmod(frames.current, len(fusion.scopes) + 1)
    shown = _View(context, builds[turn])
    if place < len(fusion.scopes):
        scope = builds[turn].scopes[place]
        content, tags = list(shown.scope_blocks(scope)), [shown.tag(scope)]
    else:
        content = list(shown.result_blocks(frames.names[frames.current - place :]))
        content = _with_cache(content, cache) if cache else content
        tags = [shown.tag(scope) for scope in builds[turn].scopes if not scope.is_fused]
    return Panel(
        content,
        _controls(context),
        scene="unfused",
        groups=[shown.group(scope, is_done=n <= place) for n, scope in enumerate(builds[turn].scopes)],
        tags=tags,
        frames=frames if fusion.scopes else None,
    )


def _frames(context: Context, fusion: BufferFusion) -> Frames:
    """Each build has a frame for each scope, and one for its result. The panel opens on the first result.

    A frame is named after its build and its scope's last op. If that scope goes, its build's result is shown.
    """
    scopes, ops = len(fusion.scopes), fusion.view.graph.ops
    places = [*(ops[members[-1]].name for members in fusion.scopes.values()), "result"]
    names = [f"{build} {place}" for build in ("first", "second") for place in places]
    count, wanted = len(names), context.option("frame", "")
    current = names.index(wanted) if wanted in names else count - 1 if wanted.startswith("second") else scopes
    label = f"step {current + 1:,} of {count:,}"
    phases = [
        ("First build", 0),
        ("Result", scopes),
        ("Second build", scopes + 1),
        ("Second result", count - 1),
    ]
    return Frames(count, current, phases, "result" if current == count - 1 else label, names)


def _controls(context: Context) -> list[Json]:
    folder = "path of a real folder, to use as the cache"
    return [
        blocks.control("tune mode", "tune mode", context.option("tune mode", "NO_TUNE"), TUNE_MODES),
        blocks.control("tune dump", "ENABLE_TUNE_DUMP", context.option("tune dump", ""), _TUNE_DUMP),
        blocks.control("device id", "device id", context.option("device id", 0)),
        blocks.control("kernel_meta", "kernel_meta", context.option("kernel_meta", ""), hint=folder),
    ]


def _cache(context: Context) -> KernelMeta | None:
    folder = chosen_path(context, "kernel_meta")
    if folder is None:
        return None
    return context.kept(("kernel_meta", version_of(folder)), lambda: read_kernel_meta(folder))


def _failing(context: Context) -> list[str]:
    return context.option("fail", "").split()


def _builds(context: Context, fusion: BufferFusion, cache: KernelMeta | None) -> list[Build]:
    mode, dump = context.option("tune mode", "NO_TUNE"), context.option("tune dump", "")
    device, cached = context.option("device id", 0), cache.cached_names if cache else frozenset()

    def build_twice() -> list[Build]:
        placed = context.kept(("on device", fusion, mode, device), lambda: fusion.on_device(mode, device))
        process = BuildProcess(SimulatedCompiler(_failing(context)), cache=cached, tune_dump=dump)
        return [process.build(placed), process.restarted().build(placed)]

    return context.kept(("builds", fusion, mode, dump, device, cached, *_failing(context)), build_twice)


def cache_headline(cache: KernelMeta) -> str:
    lost = f"{len(cache.fusions_without_result):,} of {counted(len(cache.fusions), 'fusion')}"
    loaded = f"{len(cache.cached_names):,} of {counted(len(cache.entries), 'kernel')}"
    broken = sum(entry.state in ("no-binary", "damaged") for entry in cache.entries)
    rest = f"; the binary is missing or damaged for {broken:,}" if broken else ""
    return f"In {cache.folder}, {lost} left no result. {loaded} would load{rest}."


def _with_cache(content: list[Json], cache: KernelMeta) -> list[Json]:
    lost = (entry.kernel for entry in cache.fusions_without_result)
    rows = [{"ops": ", ".join(kernel.ops), "kernel": kernel.name} for kernel in lost]
    verdict = blocks.text(cache_headline(cache), "warning" if rows else "good")
    return [verdict, *content, blocks.table("Fusions in the folder that left no result", rows)]


@dataclass(frozen=True)
class _View:
    context: Context
    build: Build

    def result_blocks(self, frames: Sequence[str]) -> Iterator[Json]:
        yield blocks.text(str(self.build), "lead")
        if not self.build.scopes:
            fusion = chosen_fusion(self.context)
            yield blocks.text(str(fusion))
            yield from empty_blocks(fusion, "kernel-build")
            return
        undo = {"options": {"fail": ""}} if _failing(self.context) else None
        yield blocks.text(_SIMULATED, "muted", undo, "Let all succeed")
        yield from (blocks.text(fault, "bad") for fault in self.build.faults)
        names = self.build.view.names
        rows = [
            {
                "scope": each.scope,
                "ops": names(each.members),
                "outcome": each.outcome.code,
                "fused": each.is_fused,
            }
            for each in self.build.scopes
        ]
        yield blocks.table("Scopes", rows, [{"frame": frame} for frame in frames[: len(rows)]])

    def scope_blocks(self, scope: ScopeBuild) -> Iterator[Json]:
        yield blocks.text(str(scope), "lead")
        yield blocks.text(_SIMULATED, "muted")
        if scope.kernel:
            action = "Let it succeed" if scope.kernel.name in _failing(self.context) else "Make it fail"
            yield blocks.code(scope.kernel.name, self._toggle(scope.kernel), action)
        rows = [
            {"op": self.build.view.names([each.op]), "outcome": each.outcome.code, "why": str(each.outcome)}
            for each in scope.op_builds
        ]
        links = [self._toggle(each.kernel) for each in scope.op_builds]
        yield blocks.table("Built op by op (click one to make it fail)", rows, links)
        if scope.kernel:
            yield from self._comparison(scope, scope.kernel)

    def group(self, scope: ScopeBuild, *, is_done: bool) -> Json:
        names = [self.build.view.graph.ops[number].name for number in scope.members]
        badge = f"{scope.scope} · {scope.outcome.code}" if is_done else f"scope {scope.scope}"
        colour = scope.scope if is_done and scope.is_fused else None
        state: State | None = "refused" if is_done and not scope.is_fused else None
        return blocks.group(names, badge, colour, state, self._toggle(scope.kernel))

    def tag(self, scope: ScopeBuild) -> Json:
        last = self.build.view.graph.ops[scope.members[-1]].name
        if scope.is_fused:
            return blocks.tag(last, "taken", "✓ fused")
        return blocks.tag(last, "refused", "✕ op by op")

    def _toggle(self, kernel: TbeKernel | None) -> Json | None:
        if kernel is None:
            return None
        return {"options": {"fail": " ".join(sorted({*_failing(self.context)} ^ {kernel.name}))}}

    def _comparison(self, scope: ScopeBuild, kernel: TbeKernel) -> Iterator[Json]:
        """Shows why this kernel's name differs from that of the chosen scope, or else of the most similar."""
        firsts: dict[str, tuple[int, TbeKernel]] = {}
        for each in self.build.scopes:
            if each.kernel and each.kernel.name != kernel.name:
                firsts.setdefault(each.kernel.name, (each.scope, each.kernel))
        if not (others := dict(firsts.values())):
            return
        chosen = self.context.option("against", 0)
        if chosen not in others:
            words = set(kernel.name.split("_"))
            chosen = min(others, key=lambda other: len(words ^ set(others[other].name.split("_"))))
        columns = "field", f"scope {scope.scope}", f"scope {chosen}"
        found = name_differences(kernel.request, others[chosen].request)
        rows = [dict(zip(columns, each.row, strict=True)) for each in found]
        choices = [{"scope": other, "kernel": each.name} for other, each in others.items()]
        if len(others) > 1:
            table = blocks.table(
                "Other kernels", choices, [{"options": {"against": each}} for each in others]
            )
            yield blocks.fold("Compare with another kernel", [table])
        yield blocks.table(f"Why it does not share a name with scope {chosen}", rows)
