"""Networks on which the size limit binds, for MindSpore's own Python: timed_networks.py NAME [--on-request]

Each is compiled with fusion on and then timed, in spells. The step that is printed is the median of the best
spell. With --on-request it prints the time of the compile, and then that of a spell for each line it reads.
"""

import statistics
import sys
import time

import mindspore as ms
import numpy as np
from mindspore import Tensor, nn, ops

SPELLS, SPELL_SECONDS = 20, 0.1


class Forces(nn.Cell):
    """A pair potential expanded in a Chebyshev recurrence. Its gradient is the gallery's `forces`."""

    def construct(self, pos, charge):
        d = pos.reshape(32, 1, 3) - pos.reshape(1, 32, 3)
        r = ops.sqrt((d * d).sum(-1) + 0.01)
        x = 2.0 / (1.0 + r) - 1.0
        t0, t1, e = x * 0.5, x, charge.reshape(32, 1) * charge.reshape(1, 32) / r
        for k in range(24):
            t0, t1 = t1, 2.0 * x * t1 - t0
            e = e + t1 * ops.exp(r * (-0.1 * (k + 1)))
        return e.sum()


class Gradient(nn.Cell):
    def __init__(self, net):
        super().__init__()
        self.value_and_grad = ms.value_and_grad(net, 0)

    def construct(self, *inputs):
        return self.value_and_grad(*inputs)


class Lorenz(nn.Cell):
    """Three Runge-Kutta steps of an ensemble of Lorenz systems: three coupled chains, and no gradient."""

    def slope(self, x, y, z):
        return (y - x) * 10.0, x * (28.0 - z) - y, x * y - z * 2.667

    def construct(self, x, y, z):
        for _ in range(3):
            ax, ay, az = self.slope(x, y, z)
            bx, by, bz = self.slope(x + ax * 0.005, y + ay * 0.005, z + az * 0.005)
            cx, cy, cz = self.slope(x + bx * 0.005, y + by * 0.005, z + bz * 0.005)
            dx, dy, dz = self.slope(x + cx * 0.01, y + cy * 0.01, z + cz * 0.01)
            x = x + (ax + (bx + cx) * 2.0 + dx) * 0.00167
            y = y + (ay + (by + cy) * 2.0 + dy) * 0.00167
            z = z + (az + (bz + cz) * 2.0 + dz) * 0.00167
        return x * x + y * y + z * z


class Mixture(nn.Cell):
    """The log-likelihood of points in the plane under a mixture of 24 Gaussians: wide and shallow."""

    def construct(self, x, y):
        density = 1e-6
        for k in range(24):
            u, v = x - 0.1 * (k + 1), y + 0.07 * (k + 1)
            density = density + ops.exp((u * u + v * v) * (-0.5 - 0.1 * k)) * (1.0 / (k + 2))
        return ops.log(density).sum()


class Options(nn.Cell):
    """Black-Scholes prices at six strikes, with a polynomial for the normal distribution: wide and deep."""

    def normal(self, d):
        k = 1.0 / (1.0 + 0.2316 * ops.abs(d))
        tail = k * (0.3194 + k * (-0.3566 + k * (1.7815 + k * (-1.8213 + k * 1.3303))))
        return 1.0 - tail * ops.exp(d * d * -0.5) * 0.3989

    def construct(self, spot, years):
        spread, value = ops.sqrt(years + 0.1) * 0.3, 0.0
        for n in range(6):
            d = (ops.log((spot + 1.0) * (1.0 / (1.1 + 0.1 * n))) + years * 0.065) / spread
            value = (
                value
                + spot * self.normal(d)
                - ops.exp(years * -0.02) * (1.1 + 0.1 * n) * self.normal(d - spread)
            )
        return value


class Oscillators(nn.Cell):
    """Leapfrog steps of Duffing oscillators with friction: two chains that reuse every value."""

    def construct(self, x, v):
        for step in range(28):
            v = v * 0.999 + (x - x * x * x + 0.01 * step) * 0.01
            x = x + v * 0.01
        return x * x + v * v


class Series(nn.Cell):
    """The error of a series of 18 damped terms against a target. Its gradient keeps many values alive."""

    def construct(self, x, target):
        fit = 0.0
        for k in range(18):
            fit = fit + ops.exp(x * (-0.2 * (k + 1))) * ops.sqrt(x + (1.0 + 0.1 * k)) * (1.0 / (k + 2))
        return ((fit - target) * (fit - target)).sum()


class Kinetics(nn.Cell):
    """Euler steps of three reacting species, with a reverse reaction of order one half."""

    def construct(self, a, b, c):
        for step in range(20):
            forward, back = a * b * (0.04 + 0.001 * step), ops.sqrt(c + 0.1) * 0.02
            net = forward - back
            a, b, c = a - net, b - net * 0.5 + 0.003, c * 0.99 + net
        return a + b * c


class Flow(nn.Cell):
    """The likelihood under a flow of 14 coupling layers. Its gradient is deep and narrow."""

    def construct(self, x, y):
        volume = 0.0
        for k in range(14):
            scale = (y * -0.05 + (0.1 - 0.005 * k)) * y
            x, y = y, x * ops.exp(scale) + 0.05 * (k + 1)
            volume = volume + scale
        return ((x * x + y * y) * 0.5 - volume).sum()


class Circles(nn.Cell):
    """The distance to the nearest of 30 circles, on a grid: wide, on large tensors."""

    def construct(self, x, y):
        nearest = x + 9.0
        for k in range(30):
            u, v = x - 0.03 * (k + 1), y * (1.0 + 0.01 * (k + 1))
            nearest = ops.minimum(nearest, ops.sqrt(u * u + v * v) - 0.01 * (k + 1))
        return nearest


class Gates(nn.Cell):
    """A gated recurrence with scalar weights, unrolled over 24 steps: a chain of Tanh."""

    def construct(self, state, signal):
        for k in range(24):
            gate = 1.0 / (1.0 + ops.abs(signal * (0.1 * (k + 2))))
            state = gate * ops.tanh(state * 0.9 + signal * (0.05 * (k + 1))) + (1.0 - gate) * 0.1
        return state


class Survival(nn.Cell):
    """The log-likelihood of 44 hazards that grow with age. Its gradient is wide, with many Log."""

    def construct(self, age, dose):
        total = 0.0
        for k in range(44):
            hazard = age * (0.3 + 0.02 * k) + dose * (1.5 - 0.03 * k) + 0.05
            total = total + ops.log(hazard) - hazard * age
        return total.sum()


class Charges(nn.Cell):
    """The field of 16 point charges on a grid: two results that share every distance."""

    def construct(self, x, y):
        across, up = x * 0.01, y * 0.01
        for k in range(16):
            u, v = x - 0.06 * (k + 1), y - (0.97 - 0.05 * k)
            inverse = ops.rsqrt(u * u + v * v + 0.01)
            weight = inverse * inverse * inverse * (0.2 + 0.1 * k)
            across, up = across + u * weight, up + v * weight
        return across, up


class Sigmoids(nn.Cell):
    """28 residual layers, each with a sigmoid of its own input: Exp within Exp, and every value shared."""

    def construct(self, x, bias):
        for k in range(28):
            x = x * 0.9 + (0.2 + 0.01 * k) / (1.0 + ops.exp(x * (-1.0 - 0.05 * k) + bias * (0.1 * (k + 2))))
        return x


class Ensemble(nn.Cell):
    """The squared error of 26 Tanh units side by side. Its gradient is wide, and no Tanh is in another."""

    def construct(self, x, target):
        fit = x * 0.1
        for k in range(26):
            fit = fit + ops.tanh(x * (0.5 + 0.11 * k) - 0.07 * (k + 1)) * (1.0 / (k + 3))
        return ((fit - target) * (fit - target)).sum()


NETWORKS = {
    "forces": lambda: (Gradient(Forces()), [(32, 3), (32,)]),
    "lorenz": lambda: (Lorenz(), [(16384,)] * 3),
    "mixture": lambda: (Mixture(), [(128, 128)] * 2),
    "options": lambda: (Options(), [(65536,)] * 2),
    "oscillators": lambda: (Oscillators(), [(64, 64)] * 2),
    "series": lambda: (Gradient(Series()), [(8192,)] * 2),
    "kinetics": lambda: (Kinetics(), [(96, 96)] * 3),
    "flow": lambda: (Gradient(Flow()), [(2048,)] * 2),
    "circles": lambda: (Circles(), [(256, 128)] * 2),
    "gates": lambda: (Gates(), [(32, 256)] * 2),
    "survival": lambda: (Gradient(Survival()), [(20000,)] * 2),
    "charges": lambda: (Charges(), [(200, 200)] * 2),
    "sigmoids": lambda: (Sigmoids(), [(12000,)] * 2),
    "ensemble": lambda: (Gradient(Ensemble()), [(64, 128)] * 2),
}


def step_times(net, inputs, seconds):
    times, deadline = [], time.perf_counter() + seconds
    while (start := time.perf_counter()) < deadline:
        outputs = net(*inputs)
        for output in outputs if isinstance(outputs, tuple) else (outputs,):
            output.asnumpy()  # waits for the result
        times.append(time.perf_counter() - start)
    return times


def main(name, mode=None):
    ms.set_context(mode=ms.GRAPH_MODE, device_target="CPU", enable_graph_kernel=True)
    ms.set_recursion_limit(20_000)
    sys.setrecursionlimit(100_000)
    net, shapes = NETWORKS[name]()
    random = np.random.default_rng(0)
    inputs = [Tensor(random.random(shape, np.float32)) for shape in shapes]
    started = time.perf_counter()
    net(*inputs)
    if mode == "--on-request":
        print("\nseconds", time.perf_counter() - started, flush=True)
        for _ in sys.stdin:
            step_times(net, inputs, SPELL_SECONDS / 3)  # to warm the caches
            print("seconds", statistics.median(step_times(net, inputs, SPELL_SECONDS)), flush=True)
        return
    step = min(statistics.median(step_times(net, inputs, SPELL_SECONDS)) for _ in range(SPELLS))
    print(f"fusion-explorer step_seconds={step}")


if __name__ == "__main__":
    main(*sys.argv[1:])
