"""Matrix products of many shapes, each with elementwise work after it. For MindSpore's own Python."""

import mindspore as ms
import numpy as np
from mindspore import nn, ops

SIZES = [
    *((15, 15, 600), (600, 15, 15), (16, 15, 600), (600, 15, 16), (15, 16, 600), (600, 16, 15)),
    *((15, 600, 15), (600, 32, 1), (1, 32, 600), (600, 8, 1), (4, 4, 4)),
]
"""M, K and N."""
CASES = [
    *((sizes, (), False, False) for sizes in SIZES),
    *((sizes, (), *turned) for sizes in SIZES[:6] for turned in ((True, False), (False, True))),
    *((sizes, (2,), False, False) for sizes in SIZES),
    ((600, 15, 15), (2,), True, False),
    ((15, 16, 600), (2,), True, False),
]


class Products(nn.Cell):
    def __init__(self):
        super().__init__()
        self.products = [(ops.BatchMatMul if batch else ops.MatMul)(a, b) for _, batch, a, b in CASES]

    def construct(self, *operands):
        return [ops.abs(product(operands[2 * n], operands[2 * n + 1])) for n, product in enumerate(self.products)]


def operands():
    for (m, k, n), batch, turns_a, turns_b in CASES:
        for shape in ((k, m) if turns_a else (m, k), (n, k) if turns_b else (k, n)):
            yield ms.Tensor(np.ones((*batch, *shape), np.float16))


ms.set_context(mode=ms.GRAPH_MODE, jit_config={"jit_level": "O1"})
Products().compile(*operands())
