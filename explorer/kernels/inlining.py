"""A sign that AKG will be slow to compile a kernel, whatever its number of ops.

AKG writes a value's expression out wherever it is used, so values that are shared again and again make
the expression grow exponentially. docs/figures.md has the trials behind these numbers.
"""

from explorer.graph import Graph

SLOW_SIZE = 20_000
SAFE_SIZE = 2_000
_REPEATS = {"Exp": 10, "Tanh": 32}
"""AKG turns these ops into polynomials, which repeat the operand this many times."""
_STORED_DISCOUNT = 100
"""A value that the kernel also returns is stored rather than written out, which costs AKG far less."""


def inlined_size(body: Graph) -> int:
    """Counts the ops of the kernel once AKG has written every shared value out at each of its uses."""
    return tree_size(body, body.output_ops) + tree_size(body) // _STORED_DISCOUNT


def tree_size(body: Graph, stored: frozenset[int] = frozenset()) -> int:
    """Counts the ops with every value written out at each use, except the results of `stored` ops."""
    sizes: list[int] = []
    for op in body.ops:
        producers = (body.producer[tensor] for tensor in op.inputs if tensor in body.producer)
        operands = sum(sizes[number] for number in producers if number not in stored)
        sizes.append(1 + (_REPEATS[op.type] * max(operands, 1) if op.type in _REPEATS else operands))
    return sum(sizes[number] for number in body.output_ops)


def is_slow_to_compile(body: Graph) -> bool:
    return inlined_size(body) >= SLOW_SIZE
