"""The job that stands for the reader's train.py when the manual's commands are tested."""

import argparse

import mindspore as ms
import numpy as np
from mindspore import nn, ops


class Gate(nn.Cell):
    def __init__(self):
        super().__init__()
        self.weight = ms.Parameter(np.ones(16, np.float32))

    def construct(self, x):
        return ops.exp(x * self.weight) + x


parser = argparse.ArgumentParser()
parser.add_argument("--batch-size", type=int, default=4)
batch = ms.Tensor(np.ones((parser.parse_args().batch_size, 16), np.float32))
ms.set_context(mode=ms.GRAPH_MODE, jit_config={"jit_level": "O1"}, enable_graph_kernel=True)
gate = Gate()
for _ in range(200):
    gate(batch)
