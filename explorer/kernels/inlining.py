"""A sign that AKG will be slow to compile a kernel, whatever its number of ops."""

from explorer.graph import Graph

SLOW_SIZE = 100_000


def inlined_size(body: Graph) -> int:
    """The ops in its results' expressions, once each shared value is written out wherever it is used."""
    sizes: list[int] = []
    for op in body.ops:
        sizes.append(1 + sum(sizes[body.producer[tensor]] for tensor in op.inputs if tensor in body.producer))
    return sum(sizes[number] for number in body.output_ops)


def is_slow_to_compile(body: Graph) -> bool:
    return inlined_size(body) >= SLOW_SIZE
