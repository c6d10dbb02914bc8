"""Trains for ever in PyNative mode."""
import numpy as np
import mindspore as ms
from mindspore import nn

net = nn.Dense(8, 8)
optimizer = nn.SGD(net.trainable_params(), 0.1)
gradients = ms.grad(lambda x: net(x).mean(), None, optimizer.parameters)
while True:
    optimizer(gradients(ms.Tensor(np.ones((4, 8), "f"))))
