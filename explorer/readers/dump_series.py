"""MindSpore dumps a graph after every pass. Pick the two dumps of each graph that we need, and read them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from explorer.graph import CompiledGraph, Graph, InputError
from explorer.graph.graph import UniqueNames
from explorer.graph.progress import Progress
from explorer.readers.debug_log import LATE_SPLITTER
from explorer.readers.ir_dump import build_graph
from explorer.readers.ir_listing import Listing, read_listing
from explorer.readers.provenance import recover_sources
from explorer.readers.survey import Found

_SPLITTER_INPUT = "*stage3_split_*_shape_ops_splitter*.ir"
_LATE_INPUT = "*stage6_build_*_symbol_engine_builder*.ir"
LAST_BEFORE_THE_SPLITTER = ("shape_ops_splitter", "symbol_engine_builder", "shrink_only_shape_needed")
"""The later two run only with DVM, and add the names of unknown dimensions."""
_PASS_FILE = re.compile(r"stage(\d+)_[a-z0-9]+_(\d+)_(\w+?)(?:_\d+)?\.ir")


class Pass(NamedTuple):
    stage: int
    position: int
    name: str

    @property
    def is_before_expansion(self) -> bool:
        return self.stage == 0

    @property
    def is_splitter_input(self) -> bool:
        return self.is_late_input or (self.stage == 3 and self.name in LAST_BEFORE_THE_SPLITTER)

    @property
    def is_late_input(self) -> bool:
        """With dynamic-shape fusion, stage 6 clusters again, and on GPU it then splits every fused node."""
        return self.stage == 6 and self.name == "symbol_engine_builder"


@dataclass(frozen=True)
class _Dump:
    file: Path
    graph: Graph
    is_clustered: bool
    identity: tuple[str, ...]
    """The same for every dump of one graph: its name and its parameters."""


def pass_of(file: Path) -> Pass | None:
    """A dump's text does not say which pass wrote it, but the name that MindSpore gave it does."""
    match = _PASS_FILE.search(file.name)
    return Pass(int(match[1]), int(match[2]), match[3]) if match else None


def is_late_input(found: Found) -> bool:
    return bool((made_by := pass_of(found.path)) and made_by.is_late_input)


def read_dumps(files: Sequence[Found], notes: list[str], progress: Progress) -> tuple[CompiledGraph, ...]:
    names = {False: UniqueNames(), True: UniqueNames()}
    dumps, refusals = [], []
    for found in files:
        if not (refusal := _wrong_pass_by_name(found.path)):
            listing = read_listing(found.path, progress)
            refusal = None if is_late_input(found) else _wrong_pass_by_content(listing)
        if refusal and found.is_named:
            raise refusal
        if refusal:
            refusals.append(refusal)
            continue
        progress(f"Building {listing.entry}", None)
        is_clustered = _is_clustered(listing)
        graph = build_graph(listing, names[is_clustered])
        parameters = (f"{tensor.name} {tensor.shape}" for tensor in graph.inputs[: len(listing.parameters)])
        dumps.append(_Dump(found.path, graph, is_clustered, (listing.entry, *parameters)))
        notes += _doubts(found.path, listing, graph)
    if refusals and not dumps:
        raise refusals[0]
    return _paired(dumps)


def choose_dumps(files: Sequence[Found], log_has_late_split: bool, notes: list[str]) -> list[Found]:
    """Every file that the user named, and from folders the best of each series."""
    in_folders = [found for found in files if not found.is_named]
    if not log_has_late_split:
        in_folders = _without_unsplit_inputs(in_folders, notes)
    series: dict[tuple[str, bool], list[tuple[Pass, Found]]] = defaultdict(list)
    for found in in_folders:
        if (made_by := pass_of(found.path)) and (made_by.is_before_expansion or made_by.is_splitter_input):
            series[found.entry, made_by.is_splitter_input].append((made_by, found))
    best = [_last_of(dumps, notes) for dumps in series.values()]
    named = [found for found in files if found.is_named]
    if not best and not named:
        best = [found for found in in_folders if pass_of(found.path)][-1:] or in_folders
    return named + best


def _without_unsplit_inputs(files: list[Found], notes: list[str]) -> list[Found]:
    """A CPU run also dumps the clusters of stage 6, but no splitter follows."""
    passes = [made_by for found in files if (made_by := pass_of(found.path))]
    has_early_input = any(made_by.is_splitter_input and not made_by.is_late_input for made_by in passes)
    late = next(filter(is_late_input, files), None)
    if not late or not has_early_input or any(made_by.name == LATE_SPLITTER for made_by in passes):
        return files
    notes.append(
        "Ops of dynamic shape are clustered later, and only on GPU are those clusters split. "
        f"To see them, load {late.path.name} alone."
    )
    return [found for found in files if not is_late_input(found)]


def _last_of(series: list[tuple[Pass, Found]], notes: list[str]) -> Found:
    if len(folders := sorted({found.path.parent for _, found in series})) > 1:
        cause = f"this folder and {folders[1]} are of different runs or ranks; give one of them, with its log"
        raise InputError(cause, folders[0])
    last = max(made_by for made_by, _ in series)
    candidates = [found for made_by, found in series if made_by == last]
    newest = max(candidates, key=lambda found: found.path.stat().st_mtime_ns)
    if len(candidates) > 1:
        notes.append(
            f"The folder has dumps of {newest.entry} from several runs; {newest.path.name} is the newest."
        )
    return newest


def _wrong_pass_by_name(file: Path) -> InputError | None:
    made_by = pass_of(file)
    if made_by is None or made_by.is_before_expansion or made_by.is_splitter_input:
        return None
    return _wrong_pass(file, f"after the pass {made_by.name} of stage {made_by.stage}")


def _wrong_pass_by_content(listing: Listing) -> InputError | None:
    subgraphs = listing.subgraphs.values()
    if any("node_name" in g.attrs or g.attrs.get("graph_kernel", "").endswith("_split") for g in subgraphs):
        return _wrong_pass(listing.file, "after the split")
    nodes = [node for subgraph in subgraphs for node in subgraph.nodes]
    if not any(node.name for node in nodes):
        return _wrong_pass(listing.file, "one that prints no full names")
    has_device_types = any(node.has_device_types for node in nodes)
    if not (listing.entry.startswith("kernel_graph") or has_device_types or _is_clustered(listing)):
        return _wrong_pass(listing.file, "the front end, before kernels were selected")
    return None


def _wrong_pass(file: Path, origin: str) -> InputError:
    is_late = LATE_SPLITTER in file.name
    beside = sorted(file.parent.glob(f"{_LATE_INPUT if is_late else _SPLITTER_INPUT}*"))
    earlier = [other for other in beside if other.name < file.name] or beside
    wanted = earlier[-1].name if earlier else f"verbose_ir_files/graph_kernel/{_SPLITTER_INPUT}"
    hint = "" if earlier else ", which MS_DEV_SAVE_GRAPHS=2 writes when fusion is on"
    return InputError(f"this dump is from the wrong pass: {origin}. Use {wanted}{hint}", file)


def _is_clustered(listing: Listing) -> bool:
    if made_by := pass_of(listing.file):
        return made_by.is_splitter_input
    return any("graph_kernel" in subgraph.attrs for subgraph in listing.subgraphs.values())


def _doubts(file: Path, listing: Listing, graph: Graph) -> list[str]:
    doubts = []
    others = [
        g for g in listing.subgraphs.values() if "graph_kernel" not in g.attrs and g.name != listing.entry
    ]
    if others:
        doubts.append(f"{file.name} has {len(others)} control-flow subgraphs, which have dumps of their own.")
    bodies = (node.body for node in graph.fused_nodes if node.body and not pass_of(file))
    if any(
        op.type == "Reshape" and len(users) > 1
        for b in bodies
        for op, users in zip(b.ops, b.users, strict=True)
    ):
        doubts.append(
            f"{file.name} has a Reshape with several users, so it is from before the splitter's input. "
            f"For an exact result use {_SPLITTER_INPUT}."
        )
    return doubts


def _paired(dumps: Sequence[_Dump]) -> tuple[CompiledGraph, ...]:
    by_graph: dict[tuple[str, ...], dict[bool, _Dump]] = defaultdict(dict)
    for dump in dumps:
        if (other := by_graph[dump.identity].setdefault(dump.is_clustered, dump)) is not dump:
            raise InputError(f"{other.file} is a dump of the same graph; give only one of them", dump.file)
    compiled = []
    for stages in by_graph.values():
        unfused = stages[False].graph if False in stages else None
        clustered = recover_sources(stages[True].graph, unfused) if True in stages else None
        compiled.append(CompiledGraph(unfused, clustered))
    return tuple(compiled)
