"""Random graphs for the GPU splitter, and MindSpore's own answer for them."""

import json
import random
import subprocess
import tempfile
from math import prod

from explorer.fusion.settings import Settings
from explorer.graph import ExplorerError, GraphBuilder

_SCRIPT = """
import json, sys, time
from mindspore._extends.graph_kernel.splitter import split_with_json

for line in sys.stdin:
    composite, flags = json.loads(line)
    texts = json.dumps(composite), json.dumps(flags)
    start = time.process_time()
    try:
        result = json.loads(split_with_json(*texts))
    except (KeyError, IndexError) as error:
        print("ANSWER", json.dumps({"error": repr(error)}))
        continue
    seconds = time.process_time() - start
    areas = [
        {
            "mode": mode,
            "ops": [op["number"] for op in area["op_desc"]],
            "stitches": sorted(int(name[1:]) for name in area.get("buffer_stitch", {}).get("stitch_op", [])),
        }
        for mode, area in zip(result["graph_mode"], result["graph_desc"])
        if area["op_desc"]
    ]
    print("ANSWER", json.dumps({"areas": areas, "seconds": seconds}))
"""


def ask_mindspore(python, cases, timeout):
    """For each (graph, settings): `areas` and `seconds`, or the `error` on which MindSpore failed."""
    lines = "".join(json.dumps([_composite(graph), settings.values]) + "\n" for graph, settings in cases)
    with tempfile.TemporaryDirectory() as scratch:
        done = subprocess.run(
            [python, "-c", _SCRIPT], input=lines, capture_output=True, text=True, timeout=timeout, cwd=scratch
        )
    assert done.returncode == 0, done.stderr[-2000:]
    return [json.loads(line[7:]) for line in done.stdout.splitlines() if line.startswith("ANSWER ")]


def cluster(builder, *outputs):
    return builder.build(*outputs).graphs[0].latest.ops[0].body


def as_answer(split):
    return [{"mode": a.mode, "ops": sorted(set(a.ops)), "stitches": list(a.stitches)} for a in split.areas]


def _composite(graph):
    def described(tensor):
        name = f"t{graph.producer[tensor]}" if tensor in graph.producer else tensor.name
        fields = {
            "tensor_name": name,
            "shape": tensor.shape,
            "data_type": tensor.dtype,
            "format": tensor.format,
        }
        return fields | {"value": tensor.value} if tensor.is_constant else fields

    ops = [
        {
            "number": number,
            "name": op.type,
            "attr": [{"name": name, "value": value} for name, value in op.attrs.items()],
            "input_desc": [[described(tensor)] for tensor in op.inputs],
            "output_desc": [described(op.output)],
        }
        for number, op in enumerate(graph.ops)
    ]
    return {
        "op": graph.name,
        "process": "cuda",
        "input_desc": [[described(tensor)] for tensor in graph.inputs],
        "op_desc": ops,
        "output_desc": [described(tensor) for tensor in graph.outputs],
    }


def random_case(seed, most_ops=60):
    """A graph and settings. Each graph favours a few kinds of op, so that rare patterns meet each other."""
    rng = random.Random(seed)
    flags = (
        f"--composite_op_limit_size={rng.choice((2, 3, 4, 5, 8, 12, 200, 200, 200))} "
        f"--reduce_fuse_depth={rng.choice((-1, -1, -1, 0, 2))} "
        f"--enable_recompute_fusion={rng.random() < 0.8} "
        f"--enable_stitch_fusion={rng.random() < 0.5} "
        f"--enable_horizontal_fusion={rng.random() < 0.3}"
    )
    return _RandomGraph(rng).build(most_ops), Settings.of("gpu", flags=flags)


class _RandomGraph:
    def __init__(self, rng):
        self.rng, self.g = rng, GraphBuilder()
        shape = rng.choice(((8, 8), (4, 8, 8), (16, 2048), (8192, 128), (8192, 128), (64, 128, 128)))
        dtype = rng.choice(("float16", "float32"))
        self.values = [self.g.input(name, shape, dtype) for name in "xy"] + [
            self.g.input("b", shape[-1:], dtype)
        ]
        self.memory = rng.choice((2, 4, 8, 100))

    def build(self, most_ops):
        rng = self.rng
        rare = (self.reshape, self.reshape, self.spread, self.move, self.move, self.matmul, self.gather)
        rare += (self.scatter, self.csr, self.assign, self.other, self.normalise)
        kinds = [self.unary] * rng.randint(1, 6) + [self.binary] * rng.randint(1, 4)
        kinds += [self.reduce] * rng.randint(0, 3) + rng.sample(rare, rng.randint(1, 6))
        self.values.append(self.unary(self.pick()))
        for _ in range(rng.randint(4, most_ops)):
            try:
                self.values.append(rng.choice(kinds)(self.pick()))
            except ExplorerError:  # the operands did not suit the op
                continue
        return cluster(self.g, self.values[-1], *(v for v in self.values[3:] if rng.random() < 0.25))

    def pick(self):
        return self.rng.choice(self.values[-self.memory :] if self.rng.random() < 0.8 else self.values)

    def unary(self, x):
        if self.rng.random() < 0.2:
            return self.g.op("Cast", x, dtype=self.rng.choice(("float16", "float32")))
        return self.g.op(self.rng.choice(("Exp", "Neg", "Abs", "Sqrt", "Tanh", "IsNan", "Round")), x)

    def binary(self, x):
        y = self.pick()
        return x * (y if y.dtype == x.dtype else 2)

    def reduce(self, x):
        rng = self.rng
        axis = rng.choice((-1, -1, -1, 0, ()))
        if axis != () and x.shape and rng.random() < 0.1:
            return self.g.op("Argmax", x, axis=(axis % len(x.shape),))
        kind = rng.choice(("ReduceSum", "ReduceSum", "ReduceMax"))
        return self.g.op(kind, x, axis=axis, keep_dims=rng.random() < 0.7)

    def normalise(self, x):
        return x - self.g.op("ReduceMax", x, axis=-1, keep_dims=True)

    def reshape(self, x):
        options = [(-1,), (1, *x.shape), (*x.shape, 1), (2, -1), (-1, 4), x.shape[::-1], (-1, *x.shape[-1:])]
        options += [other.shape for other in self.values[-8:] if prod(other.shape) == prod(x.shape)]
        return self.g.op("Reshape", x, shape=self.rng.choice(options))

    def spread(self, x):
        return self.g.op("BroadcastTo", x, shape=self.pick().shape)

    def move(self, x):
        if self.rng.random() < 0.5 or not x.shape:
            return self.g.op("Transpose", x, perm=tuple(range(len(x.shape)))[::-1])
        return self.g.op("StridedSlice", x, begin=(0,), end=(self.rng.choice((4, x.shape[0])),))

    def matmul(self, x):
        return self.g.op("MatMul", x, self.pick(), shape=x.shape, Akg=self.rng.random() < 0.5)

    def gather(self, x):
        attrs = self.rng.choice(({}, {"axis": 0}, {"axis": 1}))
        return self.g.op(self.rng.choice(("GatherNd", "Gather")), x, self.pick(), shape=x.shape, **attrs)

    def scatter(self, x):
        if self.rng.random() < 0.5:
            return self.g.op("TensorScatterAdd", x, self.pick(), self.pick())
        return self.g.op("UnsortedSegmentSum", x, self.pick(), num_segments=4)

    def csr(self, x):
        kind = self.rng.choice(("CSRGather", "CSRGather", "CSRReduceSum", "CSRMul"))
        return self.g.op(kind, *((x,) if kind == "CSRMul" else (self.pick(), self.pick(), x)), shape=x.shape)

    def assign(self, x):
        return self.g.op("Assign", self.rng.choice([v for v in self.values if v.shape == x.shape]), x)

    def other(self, x):
        return self.g.op("ElemAny", x) if self.rng.random() < 0.5 else self.g.op("OneHot", x, depth=2)
