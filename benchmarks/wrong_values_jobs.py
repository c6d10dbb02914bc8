"""The jobs that wrong_values.py runs: wrong_values_jobs.py NAME. None of them sets a seed."""

import sys

import mindspore as ms
import numpy as np
from mindspore import nn, ops


def data(*shape, dtype=ms.float32):
    return ms.Tensor(np.random.normal(size=shape), dtype)


def labels(count):
    return ms.Tensor(np.random.randint(4, size=count), ms.int32)


def mlp(*between):
    return nn.SequentialCell(nn.Dense(16, 32), *between, nn.Dense(32, 4))


def trained(net, optimizer, x, y=None, loss=None, **options):
    loss = loss or nn.MSELoss()
    step = nn.TrainOneStepCell(nn.WithLossCell(net, loss), optimizer(net.trainable_params(), **options))
    return step.set_train(), x, data(x.shape[0], 4) if y is None else y


class Attention(nn.Cell):
    """The gradient of the key's bias is zero but for rounding, which Adam magnifies."""

    def __init__(self):
        super().__init__()
        self.query, self.key, self.out = nn.Dense(16, 16), nn.Dense(16, 16), nn.Dense(16, 4)

    def construct(self, x):
        scores = ops.matmul(self.query(x), self.key(x).T) / 4
        return self.out(ops.matmul(ops.softmax(scores), x))


class Average(nn.Cell):
    """Keeps a running average, and goes on with the value that Assign returns."""

    def __init__(self):
        super().__init__()
        self.mean = ms.Parameter(data(8, 16))

    def construct(self, x):
        return ops.tanh(x - ops.assign(self.mean, self.mean * 0.9 + x * 0.1))


def norm(x):
    centred = x - x.mean(-1, keep_dims=True)
    return centred * ops.rsqrt((centred * centred).mean(-1, keep_dims=True) + 1e-3)


def gated(x):
    return ops.tanh(x * 0.8 + x * x * x * 0.04) * x + ops.sigmoid(x) * ops.exp(-x * x)


def turned(x, y):
    return ops.exp(-ops.abs(x + y)), ops.relu((x * y).transpose(2, 0, 1) + 0.5)


def turned_and_flat(x):
    heads = x.transpose(0, 3, 1, 2)
    return heads, heads.reshape(32, 64)


def eager_step():
    ms.set_context(mode=ms.PYNATIVE_MODE)
    net = mlp(nn.GELU())
    optimizer = nn.SGD(net.trainable_params(), 0.1)

    @ms.jit
    def forward(x):
        return ops.square(net(x) - 1).mean()

    gradient = ms.value_and_grad(forward, None, optimizer.parameters)
    return lambda x: optimizer(gradient(x)[1]), data(8, 16)


MOMENTUM = {"learning_rate": 0.1, "momentum": 0.9}
ENTROPY = {"sparse": True, "reduction": "mean"}
JOBS = {
    "momentum": lambda: trained(mlp(nn.Tanh()), nn.Momentum, data(8, 16), **MOMENTUM),
    "adamw": lambda: trained(mlp(nn.GELU()), nn.AdamWeightDecay, data(8, 16), learning_rate=0.01),
    "assign": lambda: (Average(), data(8, 16)),
    "attention": lambda: trained(Attention(), nn.Adam, data(8, 16), learning_rate=0.01),
    "dropout": lambda: trained(
        mlp(nn.ReLU(), nn.Dropout(p=0.3)),
        nn.SGD,
        data(8, 16),
        labels(8),
        nn.SoftmaxCrossEntropyWithLogits(**ENTROPY),
    ),
    "batch-norm": lambda: trained(mlp(nn.BatchNorm1d(32), nn.ReLU()), nn.Adam, data(8, 16)),
    "eager": eager_step,
    "half-training": lambda: trained(mlp(nn.Tanh()).to_float(ms.float16), nn.Adam, data(8, 16)),
    "two-results": lambda: (ms.jit(turned_and_flat), data(2, 4, 16, 16)),
    "half-norm": lambda: (ms.jit(norm), data(16, 256, dtype=ms.float16)),
    "half-gate": lambda: (ms.jit(gated), data(64, 64, dtype=ms.float16)),
    "half-transpose": lambda: (ms.jit(turned), *(data(4, 8, 32, dtype=ms.float16) for _ in range(2))),
}

if __name__ == "__main__":
    ms.set_context(mode=ms.GRAPH_MODE, device_target="CPU", enable_graph_kernel=True)
    step, *inputs = JOBS[sys.argv[1]]()
    for _ in range(20):
        step(*inputs)
