"""The JSON of kernels that parallel fusion packed, and the files of a whole run."""

from collections.abc import Hashable, Iterator

from explorer.fusion.parallel import ParallelFusion, Window, parallel_fusion, why_off
from explorer.fusion.pipeline import Fusion
from explorer.kernels.composite import CompositeJson, composite_json, kernel_identity, label_of, write
from explorer.kernels.composite_program import ProgramBuilder
from explorer.kernels.composite_text import describe


def parallel_json(window: Window, parallel: ParallelFusion, fusion: Fusion) -> CompositeJson:
    """One of `parallel.packed` as a single kernel."""
    members = [parallel.kernels[node] for node in window.members]
    fusion_type, last = window.estimate.fusion_type, members[-1].body
    carriers = [op for op in last.ops if not set(op.outputs).isdisjoint(last.outputs[:1])]
    builder = ProgramBuilder()
    outputs = [builder.add(member.body) for member in members[:-1]]
    outputs.append(builder.add(last, {op: {"parallel_fusion_type": fusion_type} for op in carriers}))
    inputs = [tensor for member in members for tensor in member.body.inputs]
    lowered = builder.finish(inputs, [number for part in outputs for number in part])
    described, names = describe(lowered.program)
    described["parallel_fusion"] = {
        "core_num": list(window.estimate.blocks),
        "fusion_type": fusion_type,
        "sub_graph": [[names[number] for number in part] for part in outputs],
        "type_info": [],
    }
    return write(lowered, described, "_".join([*map(label_of, members), "parallel"]), fusion)


def composite_files(fusion: Fusion) -> list[CompositeJson]:
    """One for each distinct kernel. Where parallel fusion is on, packs replace their members."""
    by_hash: dict[int, CompositeJson] = {}
    for written in _launches(fusion):
        by_hash.setdefault(written.hash, written)
    return list(by_hash.values())


def _launches(fusion: Fusion) -> Iterator[CompositeJson]:
    alone = fusion.kernels
    if why_off(fusion.settings) is None:
        parallel = parallel_fusion(fusion)
        alone = tuple(kernel for kernel in alone if kernel.node in parallel.left_out)
        yield from (parallel_json(window, parallel, fusion) for window in parallel.packed)
    seen: set[Hashable] = set()
    for kernel in alone:
        if (identity := kernel_identity(kernel)) not in seen:
            seen.add(identity)
            yield composite_json(kernel, fusion)
