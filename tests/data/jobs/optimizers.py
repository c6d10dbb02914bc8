"""Trains a tiny network with no seed of its own: optimizers.py momentum|adamw"""
import sys
import numpy as np, mindspore as ms
from mindspore import nn
ms.set_context(mode=ms.GRAPH_MODE); ms.set_context(enable_graph_kernel=True)
net = nn.SequentialCell(nn.Dense(8, 16), nn.Tanh(), nn.Dense(16, 4))
weights = net.trainable_params()
optimizer = nn.Momentum(weights, 0.1, 0.9) if sys.argv[1] == "momentum" else nn.AdamWeightDecay(weights, 0.01)
step = nn.TrainOneStepCell(nn.WithLossCell(net, nn.MSELoss()), optimizer)
x, y = (ms.Tensor(np.random.default_rng().normal(size=(16, n)), ms.float32) for n in (8, 4))
for _ in range(1000): print(step(x, y))
