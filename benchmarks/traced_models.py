"""The models of `benchmarks.source_lines`. It runs in a Python that has MindSpore and mindcv.

Usage: traced_models.py MODEL compiles a training step of the model as a graph.
traced_models.py MODEL FILE runs its forward pass op by op instead, and writes to FILE each op that ran, with
the line that Python's own stack showed, and the parameters and earlier ops that it read.
"""

import json
import os
import sys
from pathlib import Path

import mindspore as ms
import numpy as np
from mindspore import mint, nn, ops

WIDTH, HEADS, TOKENS, CLASSES = 64, 4, 16, 10


class Decoder(nn.Cell):
    """A Llama layer, written with operators and `ops`."""

    def __init__(self):
        super().__init__()
        self.q, self.k, self.v, self.o, self.gate, self.up, self.down = (
            nn.Dense(WIDTH, WIDTH, has_bias=False) for _ in range(7)
        )
        self.first = ms.Parameter(np.ones(WIDTH, np.float32))
        self.second = ms.Parameter(np.ones(WIDTH, np.float32))
        self.angle = ms.Tensor(np.random.default_rng(0).random((TOKENS, WIDTH // HEADS), np.float32))

    def rotated(self, x):
        x = x.reshape(-1, TOKENS, HEADS, WIDTH // HEADS).transpose(0, 2, 1, 3)
        low, high = ops.split(x, WIDTH // HEADS // 2, -1)
        turned = ops.concat((-high, low), -1)
        return x * self.angle + turned * 0.5

    def construct(self, x):
        variance = (x * x).mean(-1, True) + 1e-6
        h = x * ops.rsqrt(variance) * self.first
        scores = ops.matmul(self.rotated(self.q(h)), self.rotated(self.k(h)).swapaxes(-1, -2)) / 4
        weights = ops.softmax(scores + 1)
        values = self.v(h).reshape(-1, TOKENS, HEADS, WIDTH // HEADS).transpose(0, 2, 1, 3)
        mixed = ops.matmul(weights, values).transpose(0, 2, 1, 3).reshape(x.shape)
        x = x + self.o(mixed)
        variance = (x * x).mean(-1, True) + 1e-5
        h = x * ops.rsqrt(variance) * self.second
        gate = self.gate(h)
        gate = gate * ops.sigmoid(gate)
        gate = ops.softmax(gate) + gate
        return x + self.down(gate * self.up(h))


class Recurrent(nn.Cell):
    """Three steps of a gated cell, written with `mint`, whose ops the back end replaces."""

    def __init__(self):
        super().__init__()
        self.keep, self.reset, self.fresh = (mint.nn.Linear(WIDTH, WIDTH) for _ in range(3))

    def construct(self, x):
        state = mint.tanh(x)
        for _ in range(3):
            keep = mint.sigmoid(mint.add(self.keep(state), x))
            reset = mint.sigmoid(mint.sub(self.reset(state), x))
            shifted = mint.add(reset, x, alpha=2)
            shifted = mint.add(shifted, state, alpha=3)
            fresh = mint.tanh(self.fresh(mint.mul(shifted, state)))
            centred = mint.sub(fresh, mint.mean(fresh, -1, True))
            spread = mint.mean(mint.square(centred), -1, True)
            fresh = mint.div(centred, mint.sqrt(mint.add(spread, 1e-5)))
            state = mint.add(mint.mul(keep, state), mint.mul(1 - keep, fresh))
        return state


def model_and_input(name):
    if name in ("decoder", "recurrent"):
        layer = Decoder if name == "decoder" else Recurrent
        return nn.SequentialCell(layer(), layer()), ms.Tensor(np.ones((2, TOKENS, WIDTH), np.float32))
    import mindcv

    return mindcv.create_model(name, num_classes=CLASSES), ms.Tensor(np.ones((2, 3, 224, 224), np.float32))


def trace(model, x, file):
    from mindspore.graph.jit_trace import TraceJitContext

    ran, makers, kept_alive, record = [], {}, [], TraceJitContext.args_preprocess

    def tensors(value):
        if isinstance(value, tuple | list):
            return [tensor for item in value for tensor in tensors(item)]
        return [value] if isinstance(value, ms.Tensor) else []

    def recorded(context, op_type, result, *arguments):
        frame = sys._getframe(1)
        while "mindspore" in Path(frame.f_code.co_filename).parts:
            frame = frame.f_back
        read = [makers.get(id(each), getattr(each, "name", None)) for each in tensors(arguments)]
        op = {"type": op_type, "file": frame.f_code.co_filename, "line": frame.f_lineno, "reads": read}
        if ran[-1:] != [op]:  # many ops are reported twice
            ran.append(op)
        makers.update((id(tensor), len(ran) - 1) for tensor in tensors(result))
        kept_alive.append(result)
        return record(context, op_type, result, *arguments)

    def forward(x):
        model(x)
        Path(file).write_text(json.dumps(ran))
        os._exit(0)  # the traced graph itself is of no use

    TraceJitContext.args_preprocess = recorded
    ms.jit(forward, capture_mode="trace")(x)


if sys.argv[2:]:
    network, example = model_and_input(sys.argv[1])
    trace(network.set_train(), example, sys.argv[2])
else:
    network, example = model_and_input(sys.argv[1])
    ms.set_context(mode=ms.GRAPH_MODE, jit_config={"jit_level": "O1"}, enable_graph_kernel=True)
    step = nn.TrainOneStepCell(network, nn.SGD(network.trainable_params())).set_train()
    step.compile(example)
