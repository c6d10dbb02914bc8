"""Trains for ever in PyNative mode, with only the forward pass under jit."""
import numpy as np
import mindspore as ms
from mindspore import nn, ops


class Net(nn.Cell):
    def __init__(self):
        super().__init__()
        self.dense = nn.Dense(8, 8)

    @ms.jit(jit_level="O1")
    def construct(self, x):
        h = self.dense(x)
        return (ops.tanh(h) * h + h).mean()


net = Net()
optimizer = nn.SGD(net.trainable_params(), 0.1)
gradients = ms.grad(net, None, optimizer.parameters)
while True:
    optimizer(gradients(ms.Tensor(np.ones((4, 8), "f"))))
