"""Each rewrite that the explorer offers, as a user writes it before and after. Every case has its own inputs.

rewrite_cases.py cpu|ascend forward|training before|after
    compiles that device's cases as one graph, to be captured
rewrite_cases.py cpu|ascend values
    runs both forms of that device's cases on the CPU, and prints how far they differ. Only the CPU's own cases
    run with fusion on, because the CPU's fused kernels say nothing about Ascend's
"""

import json
import sys

import mindspore as ms
import numpy as np
from mindspore import nn, ops

RANDOM = np.random.default_rng(0)


def data(*shape, dtype=ms.float32):
    return ms.Tensor(RANDOM.uniform(-1, 1, shape).astype(np.float32), dtype)


class Case(nn.Cell):
    shape = result_shape = (4, 8, 32)

    def __init__(self, dtype):
        super().__init__()
        self.inputs = tuple(data(*shape, dtype=dtype) for shape in (self.shape, self.shape, self.result_shape))
        self.is_rewritten = False

    def construct(self, x, y):
        return self.after(x, y) if self.is_rewritten else self.before(x, y)


class Division(Case):
    def before(self, x, y):
        a, b = x * y, y * y + 1
        return a / b + x

    def after(self, x, y):
        a, b = x * y, y * y + 1
        return ops.RealDiv()(a, b) + x


class DivisionByRow(Case):
    def before(self, x, y):
        a, b = x * y, (y * y).sum(-1, keepdims=True) + 1
        return a / b + x

    def after(self, x, y):
        a, b = x * y, (y * y).sum(-1, keepdims=True) + 1
        return ops.RealDiv()(a, b) + x


class DivisionByNumber(Case):
    def before(self, x, y):
        a = x * y
        return a / 11.3 + x

    def after(self, x, y):
        a, b = x * y, 11.3
        return ops.RealDiv()(a, b) + x


class HalfScale(Case):
    def before(self, x, y):
        x = x * y
        return x * 0.088 + y

    def after(self, x, y):
        x, number = x * y, 0.088
        return x * ms.Tensor(number, x.dtype) + y


class Square(Case):
    def before(self, x, y):
        x = x - y
        return ops.square(x) + y

    def after(self, x, y):
        x = x - y
        return x * x + y


class Clamp(Case):
    def before(self, x, y):
        return ops.clamp(x * y, -0.25, 0.25) + y

    def after(self, x, y):
        x, low, high = x * y, -0.25, 0.25
        return ops.minimum(ops.maximum(x, low), high) + y


class LowerClamp(Case):
    def before(self, x, y):
        return ops.clamp(x * y, 0) + y

    def after(self, x, y):
        return ops.maximum(x * y, 0) + y


class ReshapeInChain(Case):
    def before(self, x, y):
        h = (x * y).reshape(32, 32)
        return ops.relu(h + 0.5)

    def after(self, x, y):
        return ops.relu(x * y + 0.5).reshape(32, 32)


class TransposeInChain(Case):
    def before(self, x, y):
        h = (x * y).transpose(2, 0, 1)
        return ops.relu(h + 0.5)

    def after(self, x, y):
        return ops.relu(x * y + 0.5).transpose(2, 0, 1)


class DenseLayers(Case):
    def __init__(self, dtype):
        super().__init__(dtype)
        self.up, self.down = nn.Dense(32, 64, dtype=dtype), nn.Dense(64, 32, dtype=dtype)
        self.activation = nn.GELU()

    def before(self, x, y):
        h = self.up(x)
        return self.down(self.activation(h))

    def after(self, x, y):
        h = x.reshape(-1, x.shape[-1])
        h = self.down(self.activation(self.up(h)))
        return h.reshape(x.shape[:-1] + (-1,))


class Norm(Case):
    def __init__(self, dtype):
        super().__init__(dtype)
        self.gamma, self.beta = ms.Parameter(data(32), "gamma"), ms.Parameter(data(32), "beta")

    def before(self, x, y):
        centred = x - x.mean(-1, True)
        variance = (centred * centred).mean(-1, True)
        return centred * ops.rsqrt(variance + 1e-5) * self.gamma + self.beta

    def after(self, x, y):
        gamma, beta, epsilon = self.gamma, self.beta, 1e-5
        return ops.LayerNorm(-1, -1, epsilon)(x, gamma, beta)[0]


class NormByDivision(Norm):
    def before(self, x, y):
        centred = x - x.mean(-1, True)
        deviation = ops.sqrt((centred**2).mean(-1, True) + 1e-5)
        return self.gamma * (centred / deviation) + self.beta


class WideConstant(Case):
    def __init__(self, dtype):
        super().__init__(dtype)
        x, values = self.inputs[0], self.values()
        self.wide, self.converted = ms.Tensor(values), ms.Tensor(values, x.dtype)

    def values(self):
        return np.array(0.37)

    def before(self, x, y):
        return (x * y * self.wide + y) * x

    def after(self, x, y):
        return (x * y * self.converted + y) * x


class IntegerConstant(WideConstant):
    def values(self):
        return np.arange(32)

    def before(self, x, y):
        return (x * y - self.wide) * x

    def after(self, x, y):
        return (x * y - self.converted) * x


class IntegerMask(Case):
    def before(self, x, y):
        mask = x > y
        return mask.astype(ms.int64) * y + x

    def after(self, x, y):
        mask = x > y
        return mask.astype(x.dtype) * y + x


class Heads(Case):
    result_shape = (4, 8, 8)

    def before(self, x, y):
        x = x * y
        heads = [x[:, :, 8 * n : 8 * n + 8] for n in range(4)]
        return ops.tanh(heads[0]) * heads[1] + heads[2] * heads[3]

    def after(self, x, y):
        x, size, axis = x * y, 8, -1
        heads = ops.split(x, size, axis)
        return ops.tanh(heads[0]) * heads[1] + heads[2] * heads[3]


class Halves(Case):
    """The tensor has a further reader, and the slices have open ends."""

    def before(self, x, y):
        x = x * y
        first = x[..., :16]
        second = x[..., -16:]
        return ops.cat((first * second, ops.tanh(first)), -1) * x

    def after(self, x, y):
        x = x * y
        first, second = ops.split(x, 16, -1)
        return ops.cat((first * second, ops.tanh(first)), -1) * x


class Training(nn.Cell):
    """The case's result, and the gradients of its inputs and weights."""

    def __init__(self, case):
        super().__init__()
        self.case = case
        self.weights = ms.ParameterTuple(case.trainable_params())
        self.grad = ops.GradOperation(get_all=True, get_by_list=bool(self.weights), sens_param=True)

    def construct(self, x, y, sens):
        grad = self.grad(self.case, self.weights) if self.weights else self.grad(self.case)
        return self.case(x, y), grad(x, y, sens)


class Forward(nn.Cell):
    def __init__(self, case):
        super().__init__()
        self.case = case

    def construct(self, x, y, sens):
        return self.case(x, y)


class All(nn.Cell):
    def __init__(self, cells):
        super().__init__()
        self.steps = nn.CellList(cells)

    def construct(self, *inputs):
        results = ()
        for number in range(len(self.steps)):
            results += (self.steps[number](*inputs[3 * number : 3 * number + 3]),)
        return results


F32, F16 = ms.float32, ms.float16
# Each case has the dtypes in which it is compiled for the CPU, and those in which it is compiled for Ascend.
WITH_GRADIENT = {
    Division: ([F32], []),
    DivisionByRow: ([F32], []),
    DivisionByNumber: ([F32], [F32, F16]),
    HalfScale: ([], [F16]),
    Square: ([], [F32, F16]),
    DenseLayers: ([], [F32, F16]),
    WideConstant: ([], [F32, F16]),
    IntegerConstant: ([], [F32, F16]),
    IntegerMask: ([], [F32, F16]),
    Heads: ([F32], [F32, F16]),
    Halves: ([F32], [F32]),
}
FORWARD_ONLY = {
    Clamp: ([], [F32, F16]),
    LowerClamp: ([], [F32]),
    ReshapeInChain: ([], [F32, F16]),
    TransposeInChain: ([F32], [F32, F16]),
    Norm: ([F32], [F32]),
    NormByDivision: ([F32], [F32]),
}


def cases(device, mode):
    table = WITH_GRADIENT | (FORWARD_ONLY if mode == "forward" else {})
    return [kind(dtype) for kind, dtypes in table.items() for dtype in dtypes[device == "ascend"]]


def network(chosen, form, mode):
    for case in chosen:
        case.is_rewritten = form == "after"
    step = Training if mode == "training" else Forward
    return All([step(case) for case in chosen]), [tensor for case in chosen for tensor in case.inputs]


def flat(results):
    if isinstance(results, ms.Tensor):
        return [results.astype(ms.float32).asnumpy()]
    return [array for each in results for array in flat(each)]


def differences(device, mode):
    """For each case, the largest difference between its two forms, relative to the largest value."""
    chosen = cases(device, mode)
    before, after = (net(*inputs) for form in ("before", "after") for net, inputs in [network(chosen, form, mode)])
    for case, old, new in zip(chosen, before, after):
        pairs = list(zip(flat(old), flat(new), strict=True))
        assert all(a.shape == b.shape for a, b in pairs)
        worst = max(float(np.abs(a - b).max() / (np.abs(a).max() or 1)) for a, b in pairs)
        yield {"case": type(case).__name__, "mode": mode, "dtype": str(case.inputs[0].dtype).lower(), "difference": worst}


device, mode = sys.argv[1:3]
level = 0 if (device, mode) == ("ascend", "values") else 2
ms.set_context(mode=ms.GRAPH_MODE, jit_config={"jit_level": "O1"}, graph_kernel_flags=f"--opt_level={level}")
if mode == "values":
    print(json.dumps([*differences(device, "forward"), *differences(device, "training")]))
else:
    net, inputs = network(cases(device, mode), sys.argv[3], mode)
    net.compile(*inputs)
