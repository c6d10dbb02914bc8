"""The chosen dumps of each graph, read and put together."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from explorer.graph import CompiledGraph, Graph, InputError, Op
from explorer.graph.graph import FUSED, UniqueNames, own_name
from explorer.graph.progress import Progress
from explorer.graph.records import PassDump, Result, Shows
from explorer.readers.ir.dump import build_graph
from explorer.readers.ir.listing import Listing, read_listing
from explorer.readers.log.debug_log import LATE_SPLITTER
from explorer.readers.outlines import with_bodies
from explorer.readers.runs.dump_series import (
    SPLITTER_INPUT,
    Chosen,
    Pass,
    Role,
    is_final,
    is_late_input,
    pass_of,
)
from explorer.readers.runs.front_end import FrontEnd
from explorer.readers.runs.provenance import recover_sources, with_doubts_marked
from explorer.readers.runs.rejoin import rejoin
from explorer.readers.runs.results import node_names, result_of, with_late_passes

_Bodies = Callable[[], Mapping[str, Op]]
"""Reads the kernels of a DVM dump, by name."""
_MAIN = (Role.UNFUSED, Role.INPUT, Role.RESULT)


@dataclass
class _Reader:
    bodies: _Bodies
    front_end: FrontEnd
    notes: list[str]
    progress: Progress
    names: dict[Role, UniqueNames] = field(default_factory=lambda: defaultdict(UniqueNames))

    def compiled(self, dumps: Mapping[Role, Listing]) -> CompiledGraph:
        unfused = self.graph(dumps[Role.UNFUSED], Role.UNFUSED) if Role.UNFUSED in dumps else None
        after = dumps.get(Role.RESULT)
        if Role.INPUT in dumps:
            clustered = recover_sources(self.graph(dumps[Role.INPUT], Role.INPUT), unfused)
            if after and _keeps_the_splitters_ops(after):
                return CompiledGraph(unfused, clustered, self._beside_input(after, clustered))
            return CompiledGraph(unfused, clustered, final_names=tuple(node_names(after)) if after else ())
        if after is None:
            return CompiledGraph(unfused)
        clustered, result = self._alone(after, unfused)
        if unfused and result.shows == "labels":  # a prediction can answer more
            return CompiledGraph(unfused, final_names=tuple(node_names(after)))
        return CompiledGraph(unfused, clustered, result)

    def graph(self, listing: Listing, role: Role, *, trusts_names: bool = True) -> Graph:
        """`trusts_names` is False for a late dump, in which MindSpore may have numbered the ops afresh."""
        self.progress(f"Building {listing.entry}", None)
        graph = build_graph(listing, self.names[role])
        self.notes += _doubts(listing, graph)
        graph = with_doubts_marked(graph)
        return self.front_end.with_true_lines(graph) if trusts_names else graph

    def _beside_input(self, listing: Listing, clustered: Graph) -> Result | None:
        """The answer does not rest on this dump, so a fault in it costs only the check."""
        try:
            after = build_graph(listing, UniqueNames())
        except InputError as error:
            self.notes.append(f"Skipped {error}")
            return None
        if (result := result_of(listing.file, "split", after, clustered)) is None:
            self.notes.append(f"Skipped {listing.file.name}: its ops are not those of the splitter's input.")
        return result

    def _alone(self, listing: Listing, unfused: Graph | None) -> tuple[Graph, Result]:
        names = self.names[Role.INPUT]
        clustered = after = self.graph(listing, Role.INPUT, trusts_names=False)
        is_whole = True
        if _has_primitive_kernels(listing):
            after, is_whole = with_bodies(after, self.bodies(), names)
            clustered = after
        if is_whole:
            main = listing.subgraphs[listing.entry].nodes
            basic = {node.name for node in main if "seg_trans" in node.text[0].partition(" = ")[0]}
            plain = {op for op in after.ops if op.body is None and own_name(op.name) in basic}
            clustered = recover_sources(rejoin(after, plain, names), unfused)
        shows: Shows = "graph" if is_whole else "labels"
        result = result_of(listing.file, shows, after, clustered)
        if result is None:
            raise InputError("a kernel has ops that none of its results needs", listing.file)
        result = replace(result, target=_target(listing))
        is_late = (made_by := pass_of(listing.file)) is None or made_by.shows_packs
        shows_packs = is_late and not _has_primitive_kernels(listing)
        return clustered, with_late_passes(result, listing, listing) if shows_packs else result


def read_dumps(
    chosen: Sequence[Chosen],
    bodies: _Bodies,
    front_end: FrontEnd,
    every_pass: bool,
    notes: list[str],
    progress: Progress,
) -> tuple[CompiledGraph, ...]:
    reader = _Reader(bodies, front_end, notes, progress)
    compiled = []
    for dumps in _by_graph(chosen, notes, progress):
        graph, entry = reader.compiled(dumps), next(iter(dumps.values())).entry
        own = [each for each in chosen if each.found.entry == entry]
        for each in own:
            is_later = each.role in (Role.LATER, Role.FINAL)
            if is_later and graph.result and graph.result.file != str(each.found.path):
                graph = replace(
                    graph, result=_followed(graph.result, dumps[Role.RESULT], each, notes, progress)
                )
        is_first_split = Role.INPUT in dumps and not any(is_late_input(each.found) for each in own)
        if every_pass and graph.unfused and graph.clustered and is_first_split:
            files = [found.path for found, role in own if role is Role.BETWEEN]
            between = ((file, build_graph(read_listing(file, progress), UniqueNames())) for file in files)
            graphs = (*between, (dumps[Role.INPUT].file, graph.clustered))
            graph = replace(graph, dumps=tuple(_pass_dump(*each) for each in graphs))
        compiled.append(graph)
    return tuple(compiled)


def _pass_dump(file: Path, graph: Graph) -> PassDump:
    made_by = pass_of(file) or Pass(3, 0, "shape_ops_splitter")
    return PassDump(made_by.name, made_by.stage, str(file), graph)


def _followed(result: Result, after: Listing, dump: Chosen, notes: list[str], progress: Progress) -> Result:
    try:
        later = read_listing(dump.found.path, progress)
    except InputError as error:
        notes.append(f"Skipped {error}")
        return result
    return (
        with_late_passes(result, after, later)
        if dump.role is Role.LATER
        else result.renamed(node_names(later))
    )


def _by_graph(chosen: Sequence[Chosen], notes: list[str], progress: Progress) -> list[dict[Role, Listing]]:
    """Dumps of one graph have the same name and parameters."""
    graphs: dict[tuple[str, ...], dict[Role, Listing]] = defaultdict(dict)
    refusals = [_wrong_pass_by_name(found.path) for found, role in chosen if role is Role.BETWEEN]
    entries = {role: {each.found.entry for each in chosen if each.role is role} for role in Role}
    for found, role in chosen:
        if role in (Role.BETWEEN, Role.LATER) or (role is Role.FINAL and found.entry in entries[Role.RESULT]):
            continue
        try:
            listing = read_listing(found.path, progress)
        except InputError as error:  # a run that is stopped after the split can leave half a dump
            if role in (Role.UNFUSED, Role.INPUT) or found.is_named or found.entry not in entries[Role.INPUT]:
                raise
            notes.append(f"Skipped {error}")
            continue
        if refusal := _wrong_pass_by_content(listing):
            refusals.append(refusal)
            continue
        role = role if role in _MAIN else _role_by_content(listing)
        identity = (listing.entry, *(_parameter(text) for _, text in listing.parameters))
        other = graphs[identity].setdefault(role, listing)
        if other is not listing and not (role is Role.RESULT or (pass_of(other.file) and not found.is_named)):
            raise InputError(f"{other.file} is a dump of the same graph; give only one of them", found.path)
    if refusals and not graphs:
        raise refusals[-1]
    has_input = {identity[0] for identity, dumps in graphs.items() if Role.INPUT in dumps}
    for identity, dumps in list(graphs.items()):
        if dumps.keys() == {Role.RESULT} and identity[0] in has_input:
            notes.append(f"Skipped {graphs.pop(identity)[Role.RESULT].file.name}: it is of another graph.")
    return list(graphs.values())


def _parameter(text: str) -> str:
    """Its name and shape."""
    name, _, types = text.partition("<")
    return name.strip(" :") + types.partition("(")[2].partition(")")[0]


def _role_by_content(listing: Listing) -> Role:
    fused = [each.attrs for each in listing.subgraphs.values() if "graph_kernel" in each.attrs]
    is_split = any("node_name" in a or a["graph_kernel"].endswith(("_split", "_parallel")) for a in fused)
    if is_split or _has_primitive_kernels(listing) or (fused and is_final(listing.file)):
        return Role.RESULT
    return Role.INPUT if fused else Role.UNFUSED


def _keeps_the_splitters_ops(result: Listing) -> bool:
    """Later passes add ops to kernels, and the final graph has all names counted afresh."""
    if made_by := pass_of(result.file):
        return made_by.stage == 3 or made_by.name == LATE_SPLITTER
    return not (is_final(result.file) or _has_primitive_kernels(result))


def _target(result: Listing) -> str | None:
    """The GPU's splitter names kernels by hash, and only DVM has them turned into primitives."""
    if any(each.attrs.get("node_name", "").startswith("Fused_") for each in result.subgraphs.values()):
        return "gpu"
    return "ascend-dvm" if _has_primitive_kernels(result) else None


def _has_primitive_kernels(listing: Listing) -> bool:
    return any(f") = {FUSED}_" in node.text[0] for node in listing.subgraphs[listing.entry].nodes)


def _wrong_pass_by_name(file: Path) -> InputError:
    made_by = pass_of(file)
    assert made_by is not None
    return _wrong_pass(file, f"after the pass {made_by.name} of stage {made_by.stage}")


def _wrong_pass_by_content(listing: Listing) -> InputError | None:
    nodes = [node for subgraph in listing.subgraphs.values() for node in subgraph.nodes]
    if not any(node.name for node in nodes):
        return _wrong_pass(listing.file, "one that prints no full names")
    is_fused = any("graph_kernel" in subgraph.attrs for subgraph in listing.subgraphs.values())
    if not (listing.entry.startswith("kernel_graph") or is_fused or any(n.has_device_types for n in nodes)):
        return _wrong_pass(listing.file, "the front end, before kernels were selected")
    return None


def _wrong_pass(file: Path, origin: str) -> InputError:
    beside = sorted(file.parent.glob(f"{SPLITTER_INPUT}*"))
    later = [other for other in beside if other.name > file.name] or beside
    wanted = later[0].name if later else f"verbose_ir_files/graph_kernel/{SPLITTER_INPUT}"
    hint = "" if later else ", which MS_DEV_SAVE_GRAPHS=2 writes when fusion is on"
    return InputError(f"this dump is from the wrong pass: {origin}. Use {wanted}{hint}", file)


def _doubts(listing: Listing, graph: Graph) -> list[str]:
    doubts, name = [], listing.file.name
    others = [
        g
        for g in listing.subgraphs.values()
        if "graph_kernel" not in g.attrs and g.nodes and g.name != listing.entry
    ]
    if others:
        doubts.append(f"{name} has {len(others)} control-flow subgraphs, which have dumps of their own.")
    if is_final(listing.file) and _role_by_content(listing) is Role.UNFUSED:
        doubts.append(
            f"{name} has no fused kernel: fusion was off, or found nothing. "
            "To see what it would do, give the flag --opt_level=2."
        )
    is_guess = not pass_of(listing.file) and _role_by_content(listing) is Role.INPUT
    bodies = (node.body for node in graph.fused_nodes if node.body and is_guess)
    if any(
        op.type == "Reshape" and len(users) > 1
        for b in bodies
        for op, users in zip(b.ops, b.users, strict=True)
    ):
        doubts.append(
            f"{name} has a Reshape with several users, so it is from before the splitter's input. "
            f"For an exact result use {SPLITTER_INPUT}."
        )
    return doubts
