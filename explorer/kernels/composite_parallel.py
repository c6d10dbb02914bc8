"""The JSON of kernels that parallel fusion packed, and the files of a whole run."""

from collections.abc import Hashable

from explorer.fusion.kernel import Kernel
from explorer.fusion.parallel import ParallelFusion, Window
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


def composite_files(fusion: Fusion, parallel: ParallelFusion) -> list[CompositeJson]:
    """One for each distinct kernel. Those that were packed appear only in their pack."""
    alone: dict[Hashable, Kernel] = {}
    for kernel in fusion.kernels:
        if kernel.node in parallel.left_out:
            alone.setdefault(kernel_identity(kernel), kernel)
    packs: dict[int, CompositeJson] = {}
    for window in parallel.packed:
        written = parallel_json(window, parallel, fusion)
        packs.setdefault(written.hash, written)
    return [*(composite_json(kernel, fusion) for kernel in alone.values()), *packs.values()]
