"""Data parallel training with loss scaling under mindspore.data_sink. It asks for O2. Rank 1 has one op more."""
import numpy as np
import mindspore as ms
import mindspore.dataset as ds
from mindspore import nn, ops
from mindspore.communication import get_group_size, get_rank, init

ms.set_context(mode=ms.GRAPH_MODE, jit_config={"jit_level": "O2"})
init()
ms.set_auto_parallel_context(parallel_mode="data_parallel", gradients_mean=True)
RANK = get_rank()
assert ops.AllReduce()(ms.Tensor(np.ones(1, "f"))).asnumpy() == get_group_size()


class Net(nn.Cell):
    def __init__(self):
        super().__init__()
        self.dense = nn.Dense(8, 8 * get_group_size())

    def construct(self, x):
        h = self.dense(x)
        return (ops.exp(h * h) if RANK == 1 else h * h).mean()


net = Net()
optimizer = nn.Momentum(net.trainable_params(), 0.1, 0.9)
step = nn.TrainOneStepWithLossScaleCell(net, optimizer, nn.DynamicLossScaleUpdateCell(1024, 2, 100))
data = ds.NumpySlicesDataset({"x": np.ones((64, 8), "f")}, num_shards=get_group_size(), shard_id=RANK, num_parallel_workers=1024).batch(4)
train = ms.data_sink(step, data, sink_size=2, jit_config=ms.JitConfig("O2"))
while True:
    train()
