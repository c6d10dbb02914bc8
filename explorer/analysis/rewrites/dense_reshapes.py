"""The input of two Dense layers with an activation between them is flattened to a matrix, once.

Given more than two dimensions, `nn.Dense` flattens its input and restores the shape of its result. Ascend
does not fuse these Reshapes, so they part the activation from the bias before it. The same holds for their
gradients. Given a matrix, `nn.Dense` reshapes nothing.
"""

import re
from collections.abc import Iterator

from explorer.analysis.rewrites.rewrite import (
    Rewrite,
    Site,
    full_operands,
    gradient_of,
    in_shape,
    is_elementwise,
    readers,
)
from explorer.fusion.editing import rebound
from explorer.graph import Graph, Help, Op

_LAYERS_FILE = re.compile(r"mindspore[/\\]nn[/\\]layer[/\\]basic\.py$")


def _sites(graph: Graph) -> Iterator[Site]:
    seen: set[Op] = set()
    for op in graph.ops:
        if op in seen or not _is_denses_reshape(op) or gradient_of(op) or len(op.inputs[0].shape) != 2:
            continue
        region, is_closed = _region(graph, op)
        seen.update(region)
        between = [each for each in region if each.type != "Reshape"]
        if not (is_closed and between):
            continue
        reshapes = [each for each in region if each.type == "Reshape"]
        moved = {each.output: each.inputs[0] for each in reshapes if each.output.shape == op.output.shape}
        flat = in_shape(between, op.inputs[0].shape, moved)
        results = {each.output: moved[each.inputs[0]] for each in reshapes if each.output not in moved}
        users = dict.fromkeys(user for tensor in results for user in readers(graph, tensor))
        yield Site((op, *region), (*flat, *(rebound(user, results) for user in users)))


def _is_denses_reshape(op: Op) -> bool:
    is_in_dense = "-Dense/" in op.name and any(_LAYERS_FILE.search(frame.file) for frame in op.stack)
    return op.type == "Reshape" and is_in_dense


def _region(graph: Graph, start: Op) -> tuple[list[Op], bool]:
    """Finds the elementwise ops around the result of `start`, and the Reshapes that lead in and out.

    Returns them in the graph's order, and whether Dense's Reshapes are the only ways in and out.
    """
    shapes = {start.inputs[0].shape, start.output.shape}
    region, waiting, is_closed = {start}, [start.output], True
    while waiting:
        tensor = waiting.pop()
        is_closed = is_closed and tensor not in graph.outputs
        for op in (graph.producer_of(tensor), *readers(graph, tensor)):
            if op is None:
                is_closed = False
            elif op in region:
                continue
            elif is_elementwise(op):
                region.add(op)
                waiting += [op.output, *full_operands(op)]
            elif _is_denses_reshape(op) and {op.inputs[0].shape, op.output.shape} == shapes:
                region.add(op)
            else:
                is_closed = False
    return sorted(region, key=lambda op: graph.producer[op.output]), is_closed


REWRITE = Rewrite(
    code="rewrite-dense-reshapes",
    headline="The Dense layer on this line reshapes its result, which parts its bias from the next ops",
    help=Help(
        "flatten the input before this layer, and restore the shape after the next Dense layer:",
        "h = x.reshape(-1, x.shape[-1])\nreturn h.reshape(x.shape[:-1] + (-1,))",
    ),
    sites=_sites,
    dtypes={"ascend-dvm": ("float32", "float16")},
    covers_gradient=True,
)
