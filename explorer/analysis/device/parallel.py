"""Parallel fusion, told step by step and kernel by kernel."""

from collections.abc import Iterator

from explorer.analysis.summary import op_types
from explorer.analysis.tables import Row
from explorer.fusion.parallel import ParallelFusion, Window, why_off
from explorer.fusion.pipeline import Fusion
from explorer.fusion.reason import counted
from explorer.fusion.settings import Settings
from explorer.graph import Op

KERNEL_COLUMNS = ("kernel", "types", "weight", "blocks", "launch", "code", "reason")
STEP_COLUMNS = ("step", "kind", "group", "text")


def headline(parallel: ParallelFusion) -> str:
    if parallel.off:
        return f"Nothing is packed: {parallel.off}."
    if not parallel.kernels:
        return "Nothing is packed: the model has no composite kernel."
    if not parallel.packed:
        return f"Nothing is packed: no partner is found among {counted(len(parallel.kernels), 'kernel')}."
    packed = len(parallel.kernels) - len(parallel.left_out)
    launches = "one launch" if len(parallel.packed) == 1 else f"{len(parallel.packed):,} launches"
    return f"{packed:,} of {counted(len(parallel.kernels), 'kernel')} are packed into {launches}."


def faults(parallel: ParallelFusion) -> list[str]:
    numbers = launch_numbers(parallel)
    return [f"Launch {numbers[each.members[0]]} is faulty: {why}." for each, why in parallel.defects.items()]


def switched_on(settings: Settings) -> dict[str, str]:
    """The target and flags nearest to these under which the pass runs."""
    if settings.target.device == "CPU":
        settings = settings.changed(target="gpu")
    if settings["opt_level"] == 0:
        settings = settings.with_flag("opt_level", None)
    if not settings["enable_parallel_fusion"]:
        settings = settings.with_flag("enable_parallel_fusion", True)
    harmless = [n for n in settings["disable_pass"] if not why_off(settings.with_flag("disable_pass", (n,)))]
    settings = settings.with_flag("disable_pass", tuple(harmless))
    return {"target": settings.target.name, "flags": settings.flags.text}


def kernel_labels(fusion: Fusion) -> dict[Op, str]:
    """`2.5` is area 5 of cluster 2. A cluster's own name lists all its ops."""
    clusters = fusion.cluster_numbers
    return {kernel.node: f"{clusters[kernel.split.name]}.{kernel.area.id}" for kernel in fusion.kernels}


def launch_numbers(parallel: ParallelFusion) -> dict[Op, int]:
    return {node: number for number, window in enumerate(parallel.packed, 1) for node in window.members}


def kernel_rows(parallel: ParallelFusion, labels: dict[Op, str]) -> Iterator[Row]:
    launches = launch_numbers(parallel)
    for node, kernel in parallel.kernels.items():
        load, reason = parallel.loads.get(node), parallel.left_out.get(node)
        yield {
            "kernel": labels[node],
            "types": op_types(kernel.split.graph, kernel.area.ops),
            "weight": load and load.weight,
            "blocks": load and load.blocks,
            "launch": launches.get(node),
            "code": reason and reason.code,
            "reason": reason and str(reason),
        }


def launch_row(window: Window, number: int, labels: dict[Op, str]) -> Row:
    return {
        "launch": number,
        "kernels": ", ".join(labels[node] for node in window.members),
        "blocks": " + ".join(map(str, window.estimate.blocks)),
        "gain": window.estimate.gain,
    }


def step_sentence(parallel: ParallelFusion, index: int, labels: dict[Op, str]) -> str:
    """With kernels under their short labels."""
    text = parallel.sentence(
        parallel.steps[index], lambda node: f"kernel {labels[node]}" if node in labels else node.short_name
    )
    return text[0].upper() + text[1:]


def step_rows(parallel: ParallelFusion, labels: dict[Op, str]) -> Iterator[Row]:
    for index, step in enumerate(parallel.steps):
        text = step_sentence(parallel, index, labels)
        yield {"step": index + 1, "kind": step.kind, "group": step.group + 1, "text": text}


def analysis_sentence(parallel: ParallelFusion) -> str:
    vertices = sum(len(graph.users) for graph in parallel.graphs)
    bridged = counted(sum(len(graph.bridged) for graph in parallel.graphs), "shape-only op")
    cuts = counted(sum(len(graph.cuts) for graph in parallel.graphs), "side feed")
    return (
        f"The search works on a simpler graph of {counted(vertices, 'node')}: "
        f"it looks through {bridged} and cuts off {cuts}."
    )
