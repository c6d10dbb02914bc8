"""Compiles seeded random graphs, and the gradients of half of them. Usage: random_graphs.py FIRST COUNT DTYPE..."""

import importlib
import random
import sys
import tempfile
from pathlib import Path

import mindspore as ms
import numpy as np

SHAPES = [(4, 8, 16), (32, 16), (4, 16, 8), (16,), (4, 8, 1), (32, 1)]
UNARY = ["Abs", "Neg", "Exp", "Log", "Sqrt", "Rsqrt", "Reciprocal", "Square", "Tanh", "Sigmoid", "ReLU", "GeLU"]
BINARY = ["Add", "Add", "Sub", "Mul", "Mul", "RealDiv", "Div", "Maximum", "Minimum"]
OPS_PER_GRAPH = 40
HEAD = "import mindspore as ms\nfrom mindspore import ops as P\nclass Net(ms.nn.Cell):\n"


def broadcast(a, b):
    try:
        return np.broadcast_shapes(a, b)
    except ValueError:
        return None


def random_op(rng, values, dtypes):
    """An expression over recent values, with its shape and dtype."""
    x, shape, dtype = rng.choice(values[-5:] if rng.random() < 0.8 else values)
    y, other, _ = rng.choice([v for v in values if v[2] == dtype and broadcast(shape, v[1]) is not None])
    both, constant = broadcast(shape, other), f"ms.Tensor({rng.choice([0, 1, 1, 2, -1, 0.5])}, ms.{dtype})"
    axis, keeps, cast = rng.randrange(max(len(shape), 1)), rng.random() < 0.6, rng.choice(dtypes)
    order = tuple(rng.sample(range(len(shape)), len(shape)))
    view = rng.choice([s for s in (*SHAPES, (int(np.prod(shape)),)) if np.prod(s) == np.prod(shape)])
    reduced = (*shape[:axis], *[1][:keeps], *shape[axis + 1 :])
    reduction = rng.choice(["Sum", "Sum", "Mean", "Max"])
    choices = [
        (5, f"P.{rng.choice(UNARY)}()({x})", shape, dtype),
        (7, f"P.{rng.choice(BINARY)}()({x}, {y})", both, dtype),
        (3, f"P.{rng.choice([*BINARY, 'Pow'])}()({x}, {constant})", shape, dtype),
        (1, f"P.{rng.choice(BINARY)}()({constant}, {x})", shape, dtype),
        (1, f"{x} * {rng.choice([2, 0.5, 1])}", shape, dtype),
        (1, f"P.AddN()(({x}, {x}, P.Neg()({x})))", shape, dtype),
        (1, f"P.Select()({x} > 0, {x}, P.Neg()({x}))", shape, dtype),
        (2, f"P.Cast()({x}, ms.{cast})", shape, cast),
        (2, f"P.Reshape()({x}, {view})", view, dtype),
        (2 * (len(shape) > 1), f"P.Transpose()({x}, {order})", tuple(shape[i] for i in order), dtype),
        (2 * (len(shape) > 1), f"P.Reduce{reduction}({keeps})({x}, {axis})", reduced, dtype),
        (1, f"P.Softmax()({x})", shape, dtype),
        (1, f"P.Sin()({x})", shape, dtype),
    ]
    return rng.choices(choices, [each[0] for each in choices])[0][1:]


def compile_graph(seed, dtypes):
    rng = random.Random(seed)
    if seed % 2:  # gradients hold large constants, and a dump does not say which of those are one
        dtypes = [dtype for dtype in dtypes if dtype != "bfloat16"]
    values = [(f"v{n}", shape, rng.choice(dtypes)) for n, shape in enumerate(rng.sample(SHAPES, 4))]
    inputs = [ms.Tensor(np.ones(shape, np.float32), getattr(ms, dtype)) for _, shape, dtype in values]
    lines = [f"  def construct(self, {', '.join(name for name, _, _ in values)}):"]
    for _ in range(OPS_PER_GRAPH):
        expression, shape, dtype = random_op(rng, values, dtypes)
        lines.append(f"    v{len(values)} = {expression}")
        values.append((f"v{len(values)}", shape, dtype))
    results = [name for name, _, _ in values[len(inputs) :] if f"{name}," not in "".join(lines).replace(")", ",")]
    Path(sys.path[0], f"graph{seed}.py").write_text(HEAD + "\n".join(lines) + f"\n    return {', '.join(results)}\n")
    importlib.invalidate_caches()
    net = importlib.import_module(f"graph{seed}").Net()
    try:
        (Gradient(net) if seed % 2 else net).compile(*inputs)
    except Exception as error:  # such as a code generator that gives up, after the split
        print("seed", seed, str(error).strip()[:100], file=sys.stderr)


class Gradient(ms.nn.Cell):
    def __init__(self, net):
        super().__init__()
        self.gradient = ms.ops.GradOperation(get_all=True)(net)

    def construct(self, *inputs):
        return self.gradient(*inputs)


ms.set_context(mode=ms.GRAPH_MODE, jit_config={"jit_level": "O1"})
with tempfile.TemporaryDirectory() as folder:
    sys.path.insert(0, folder)
    for seed in range(int(sys.argv[1]), int(sys.argv[1]) + int(sys.argv[2])):
        compile_graph(seed, sys.argv[3:])
