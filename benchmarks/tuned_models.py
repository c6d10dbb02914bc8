"""The jobs of `benchmarks.tune`, for MindSpore's own Python: tuned_models.py NAME [--on-request]

The public models are imported unchanged. This file only chooses small sizes and feeds them random data.
They need NumPy 1, mindyolo 0.5.0, mindflow-gpu 0.2.0 and mindcv 0.3.0, and on the path the folder
`models/deepfm` of https://github.com/mindspore-lab/mindrec. With --on-request the job prints the time of its
compile, and then the mean step of a short spell for each line that it reads.
"""

import statistics
import sys
import time
from types import SimpleNamespace

import mindspore as ms
import numpy as np
from mindspore import nn, ops
from timed_networks import NETWORKS, SPELL_SECONDS, Gradient, step_times

STEPS = 100_000
random = np.random.default_rng(0)


def floats(*shape):
    return ms.Tensor(random.random(shape, np.float32))


def integers(limit, *shape):
    return ms.Tensor(random.integers(limit, size=shape), ms.int32)


def training(network, loss):
    optimizer = nn.Adam(network.trainable_params(), 1e-4)
    return nn.TrainOneStepCell(nn.WithLossCell(network, loss), optimizer).set_train()


def transformer():
    layer = nn.TransformerEncoderLayer(128, 4, 256, dropout=0.0, activation="gelu", batch_first=True)
    return training(layer, nn.MSELoss()), [floats(8, 32, 128), floats(8, 32, 128)]


class LastState(nn.Cell):
    def __init__(self, cell):
        super().__init__()
        self.cell = cell

    def construct(self, sequence):
        state = ops.zeros_like(sequence[0])
        for position in range(sequence.shape[0]):
            state = self.cell(sequence[position], state)
        return state


def gru():
    return training(LastState(nn.GRUCell(128, 128)), nn.MSELoss()), [floats(8, 64, 128), floats(64, 128)]


def pinn():
    from mindflow.cell import FCSequential
    from mindflow.pde import Burgers

    problem = Burgers(network := FCSequential(2, 1, layers=3, neurons=32, residual=False, act="tanh"))

    class Residual(nn.Cell):
        def __init__(self):
            super().__init__()
            self.network = network

        def construct(self, points):
            return problem.parse_node(problem.pde_nodes, inputs=points)[0]

    return training(Residual(), nn.MSELoss()), [floats(1024, 2), floats(1024, 1) * 0]


def deepfm():
    from src.deepfm import DeepFMModel, NetWithLossClass, TrainStepWrap

    config = SimpleNamespace(
        batch_size=256,
        data_field_size=39,
        data_vocab_size=10_000,
        data_emb_dim=16,
        deep_layer_args=[[128, 64, 32, 16], "relu"],
        init_args=[-0.01, 0.01],
        weight_bias_init=["normal", "normal"],
        keep_prob=0.9,
        convert_dtype=False,
    )
    step = TrainStepWrap(NetWithLossClass(DeepFMModel(config)), lr=1e-4, eps=5e-8)
    return step, [integers(10_000, 256, 39), floats(256, 39), integers(2, 256, 1).astype(ms.float32)]


def box_loss():
    from mindyolo.models.losses.iou_loss import bbox_iou

    class CompleteIou(nn.Cell):
        def construct(self, predicted, wanted):
            return (1 - bbox_iou(predicted, wanted, CIoU=True)).mean()

    return Gradient(CompleteIou()), [floats(8400, 4) + 0.1, floats(8400, 4) + 0.1]


def squeezenet():
    import mindcv

    network = mindcv.create_model("squeezenet1_1", num_classes=10)
    return training(network, nn.CrossEntropyLoss()), [floats(2, 3, 64, 64), integers(10, 2)]


def perceptron():
    layers = [nn.Dense(64, 256), nn.LayerNorm([256]), nn.SiLU(), nn.Dense(256, 10)]
    return training(nn.SequentialCell(layers), nn.CrossEntropyLoss()), [floats(128, 64), integers(10, 128)]


def autoencoder():
    layers = [nn.Dense(784, 64), nn.Tanh(), nn.Dense(64, 784), nn.Sigmoid()]
    return training(nn.SequentialCell(layers), nn.MSELoss()), [images := floats(64, 784), images]


def products():
    """Nothing can help here: there is no op to fuse."""
    layers = nn.SequentialCell([nn.Dense(256, 256, has_bias=False) for _ in range(3)])
    return Gradient(layers), [floats(256, 256)]


def main(name, mode=None):
    ms.set_context(mode=ms.GRAPH_MODE, device_target="CPU", enable_graph_kernel=True)
    ms.set_seed(0)
    if name in NETWORKS:
        step, shapes = NETWORKS[name]()
        inputs = [floats(*shape) for shape in shapes]
    else:
        step, inputs = globals()[name]()
    started = time.perf_counter()
    step(*inputs)
    if mode == "--on-request":
        print("\nseconds", time.perf_counter() - started, flush=True)
        for _ in sys.stdin:
            step_times(step, inputs, SPELL_SECONDS / 10)  # to warm the caches
            print("seconds", statistics.fmean(step_times(step, inputs, SPELL_SECONDS)), flush=True)
        return
    for _ in range(STEPS):
        step(*inputs)


if __name__ == "__main__":
    main(*sys.argv[1:])
