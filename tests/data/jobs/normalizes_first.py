"""A small function is compiled, and the network is tried out, before the training step."""
import numpy as np
import mindspore as ms
from mindspore import nn, ops

ms.set_context(mode=ms.GRAPH_MODE, jit_config={"jit_level": "O1"})
ms.set_context(enable_graph_kernel=False, enable_compile_cache=True, compile_cache_path="my-cache")


@ms.jit
def normalize(x):
    return (x - 0.5) * 2.0


class Net(nn.Cell):
    def __init__(self):
        super().__init__()
        self.dense = nn.Dense(8, 8)

    def construct(self, x):
        h = self.dense(x)
        return (ops.tanh(h) * h + h).mean()


x, net = normalize(ms.Tensor(np.ones((4, 8), "f"))), Net()
net(x)
step = nn.TrainOneStepCell(net, nn.Momentum(net.trainable_params(), 0.1, 0.9))
while True:
    step(x)
