"""A training step of two equal blocks. `record_captures.py` captures it as it is, and after small edits."""

import mindspore as ms
import numpy as np
from mindspore import nn, ops


class Block(nn.Cell):
    def __init__(self):
        super().__init__()
        self.dense = nn.Dense(32, 32)

    def construct(self, x):
        h = self.dense(x) * 0.5
        h = ops.tanh(h) + x
        h = h * ops.exp(-h)
        return h + 1.0


class Net(nn.Cell):
    def __init__(self):
        super().__init__()
        self.blocks = nn.SequentialCell(Block(), Block())

    def construct(self, x, y):
        error = self.blocks(x) - y
        return (error * error).sum()


ms.set_context(mode=ms.GRAPH_MODE, graph_kernel_flags="--opt_level=2")
net = Net()
step = nn.TrainOneStepCell(net, nn.SGD(net.trainable_params(), 0.01))
data = ms.Tensor(np.ones((16, 32), np.float32))
step(data, data)
