"""On CPU, MindSpore 2.10 computes the second result wrongly once the Transpose is fused."""
import numpy as np, mindspore as ms
from mindspore import ops
ms.set_context(mode=ms.GRAPH_MODE); ms.set_context(enable_graph_kernel=True)
@ms.jit
def step(x, y):
    gate = ops.exp(-ops.abs(x + y))
    turned = ops.relu((x * y).transpose(2, 0, 1) + 0.5)
    return gate, turned
x, y = (ms.Tensor(np.random.normal(size=(4, 8, 32)), ms.float16) for _ in range(2))
for _ in range(5): step(x, y)
