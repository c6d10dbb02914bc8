"""Puts single ops through the compiler, each on inputs of its own. Usage: op_probes.py DTYPE[,DTYPE...] [OP...]

Ops that the device does not take in a dtype are left out.
"""

# ruff: noqa: E501, SIM905
import importlib
import itertools
import os
import re
import sys
import tempfile
from pathlib import Path

import mindspore as ms
import numpy as np

UNARY = """Abs ACos Acosh Asin Asinh Atan Ceil Cos Cosh Erf Erfc Exp Expm1 Floor Log Log1p Neg Reciprocal Round Rsqrt Sign
Sin Sinh Sqrt Square Tanh Trunc IsFinite IsInf IsNan LogicalNot GeLU FastGeLU Sigmoid ReLU ReLU6 HSwish HSigmoid
HShrink Softplus Softsign Softmax LogSoftmax OnesLike ZerosLike Identity Mish SeLU Elu FloatStatus""".split()
BINARY = """Add Sub Mul Div RealDiv Pow Maximum Minimum Mod FloorDiv FloorMod Atan2 Equal NotEqual Greater GreaterEqual Less
LessEqual LogicalAnd LogicalOr LogicalXor SquaredDifference SquareSumAll EqualCount SigmoidCrossEntropyWithLogits
SoftmaxCrossEntropyWithLogits""".split()
GRADIENTS = """ReluGrad SigmoidGrad TanhGrad SqrtGrad RsqrtGrad FastGeLUGrad SiLUGrad SoftplusGrad LogSoftmaxGrad HSwishGrad
HSigmoidGrad""".split()
MAY_MIX = """Add Sub Mul Div RealDiv Pow Maximum Minimum Equal NotEqual Greater GreaterEqual Less LessEqual LogicalAnd
LogicalOr""".split()
"""From 2.8 on, the front end leaves some of these with inputs of two dtypes, and each release lets DVM take more."""
PROBES = [
    *(f"P.{name}()($x)" for name in UNARY),
    *(f"P.{name}()($x, $x)" for name in BINARY),
    *(f"G.{name}()($x, $x)" for name in GRADIENTS),
    *(
        f"P.{name}()({inputs})"
        for name in MAY_MIX
        for inputs in ("$x, $wide", "$half, $x", "$x, $whole", "$x, 2")
    ),
    *(
        f"P.Cast()(P.{name}()($x, $wide), ms.float32)"
        for name in MAY_MIX
        if "Equal" in name or name in ("Less", "Greater")
    ),
    *(
        f"P.{name}()($x, 1)"
        for name in ("ReduceSum", "ReduceMax", "ReduceMin", "ReduceMean", "ReduceAll", "CumSum")
    ),
    *(f"P.Cast()($x, ms.{name})" for name in ("float16", "float32", "bfloat16", "int32", "int64", "bool_")),
    *"""P.AddN()(($x, $x, $x))
P.AddN()(($x, $x, $x, $x, $x, $x, $x, $x, $x, $x, $x))
P.ReduceMean(True)($image, (2, 3))
P.ReduceSum()($x)
P.Select()($mask, $x, $x)
P.BiasAdd()($x, $row)
P.BiasAdd()($image, $channels)
G.BiasAddGrad()($x)
G.BiasAddGrad()($image)
G.GeLUGrad()($x, $x, $x)
G.MaximumGrad()($x, $row, $x)
G.MinimumGrad()($x, $x, $x)
G.SigmoidCrossEntropyWithLogitsGrad()($x, $x, $x)
P.Dropout(0.9)($x)
G.DropoutGrad(0.9)($x, $x)
P.LayerNorm()($x, $row, $row)
G.LayerNormGrad()($x, $x, $column, $column, $row)
G.LayerNormGrad()($x, $x, $statistic, $statistic, $row)
P.RmsNorm()($x, $row)
A.RmsNormGrad()($x, $x, $statistic, $row)
A.SoftmaxBackward()($x, $x, -1)
P.Tile()($column, (1, 4))
P.Tile()($x, (2, 1))
P.BroadcastTo((8, 16))($row)
P.Reshape()($x, (16, 8))
P.ExpandDims()($x, 0)
P.Squeeze(1)($column)
P.Transpose()($x, (1, 0))
P.Slice()($x, (0, 0), (4, 8))
P.StridedSlice()($x, (0, 0), (4, 8), (1, 1))
P.OneHot()($index, 4, $scalar, $scalar)
P.FillV2()((8, 16), $scalar)
P.ArgMaxWithValue(1)($x)[1]
P.ArgMinWithValue(1, True)($x)[1]
P.Argmax(1)($x)
P.MatMul()($x, $matrix)
P.MatMul(transpose_b=True)($column, $column)
P.BatchMatMul(transpose_b=True)($image, $image)
P.MatMul()($x, $matrix) + $long
P.MatMul()(P.Transpose()($square, (1, 0)), $matrix)
P.Reshape()(P.MatMul()($x, $matrix), (2, 4, 1024)) * 2
P.MatMul()($column, $wide_row) + $long
P.Addcmul()($x, $x, $x, $scalar)
P.StandardNormal()((8, 16))
I.ClipByNorm()($x, $scalar)
P.Assign()($weight, P.Neg()($x))
P.AssignAdd()($weight, $x)
P.AssignSub()($weight, $x)
P.ApplyMomentum()($weight, $weight, $scalar, $x, $scalar)
P.Adam()($weight, $weight, $weight, $scalar, $scalar, $scalar, $scalar, $scalar, $scalar, $x)
P.Adam(use_nesterov=True)($weight, $weight, $weight, $rate, $rate, $rate, $rate, $rate, $rate, $x)
P.AdamWeightDecay()($weight, $weight, $weight, $rate, $rate, $rate, $rate, $rate, $x)
O.LambApplyOptimizerAssign()($x, $weight, $weight, $x, $scalar, $scalar, $scalar, $scalar, $scalar, $scalar, $scalar, $scalar)
O.LambApplyWeightAssign()($scalar, $scalar, $scalar, $x, $weight)
P.BinaryCrossEntropy()($x, $x, $x)
P.BinaryCrossEntropy("none")($x, $x)
P.BCEWithLogitsLoss("sum")($x, $x, $x, $x)
A.SiLU()($x)
A.AcoshExt()($x)
A.AsinhExt()($x)
A.AddExt()($x, $x, 1)
A.AddExt()($x, $x, 0.5)
A.SubExt()($x, $x, 2)
A.AddScalar()($x, 2)
A.SubScalar()($x, 2)
A.Muls()($x, 2)
A.Muls()($x, 0.5)
A.Divs()($x, 2)
A.DivMod()($x, $x, "floor")
A.DivMod()($x, $x, "trunc")
A.DivMod()($x, $x, None)
A.ClampScalar()($x, 0, 1)
A.EluExt()($x)
A.LeakyReLUExt()($x, 0.1)
A.SoftplusExt()($x, 2, 20)
A.SoftplusGradExt()($x, $x, 2, 20)
A.GeluExt()($x)
A.SumExt()($x, (1,), False, None)
A.MeanExt()($x, None, True, None)
A.ZerosLikeExt()($x)
A.OnesLikeExt()($x)
A.RepeatInterleaveInt()($x, 2, 1)
A.RepeatInterleaveInt()($column, 2, 1)
A.MaskedFill()($x, $mask, $scalar)""".splitlines(),
]
INPUTS = {
    "x": ((8, 16), None),
    "weight": ((8, 16), None),
    "row": ((16,), None),
    "column": ((8, 1), None),
    "matrix": ((16, 1024), None),
    "square": ((16, 16), None),
    "long": ((1024,), None),
    "wide_row": ((1, 1024), None),
    "image": ((2, 4, 8, 16), None),
    "channels": ((4,), None),
    "scalar": ((), None),
    "wide": ((8, 16), ms.float32),
    "half": ((8, 16), ms.float16),
    "whole": ((8, 16), ms.int32),
    "statistic": ((8, 1), ms.float32),
    "rate": ((), ms.float32),
    "mask": ((8, 16), ms.bool_),
    "index": ((8,), ms.int32),
}
PER_GRAPH = 32
NUMBERS = itertools.count()
HEAD = """import mindspore as ms
from mindspore import ops as P
from mindspore.ops import auto_generate as A
from mindspore.ops.operations import _grad_ops as G, _inner_ops as I, inner_ops as O
class Net(ms.nn.Cell):
"""


def graphs_split():
    return len(list(Path(os.environ["MS_DEV_SAVE_GRAPHS_PATH"]).rglob("*shape_ops_splitter*")))


def failure_of(probes, dtype):
    """None if the graph reached the splitter, whatever failed later; else the error's text."""
    inputs, weights = {}, {}

    def fresh(match):
        shape, own = INPUTS[match[1]]
        name, tensor = f"v{len(inputs) + len(weights)}", ms.Tensor(np.ones(shape, np.float32), own or dtype)
        if match[1] == "weight":
            weights[name] = ms.Parameter(tensor, name)
            return f"self.{name}"
        inputs[name] = tensor
        return name

    lines = "".join(
        f"    r{n} = " + re.sub(r"\$(\w+)", fresh, probe) + "\n" for n, probe in enumerate(probes)
    )
    results = "".join(f"r{n}, " for n in range(len(probes)))
    module = f"probe{next(NUMBERS)}"
    text = f"{HEAD}  def construct(self, {', '.join(inputs)}):\n{lines}    return ({results})\n"
    Path(sys.path[0], f"{module}.py").write_text(text)
    importlib.invalidate_caches()
    net, before = importlib.import_module(module).Net(), graphs_split()
    for name, weight in weights.items():
        setattr(net, name, weight)
    try:
        net.compile(*inputs.values())
    except Exception as error:
        return str(error) if graphs_split() == before else None
    return None


def compile_all(probes, dtype):
    while probes and (failure := failure_of(probes, dtype)):
        blamed = re.findall(r"\br(\d+) = [A-Z]\.", failure) or ["0"] * (len(probes) == 1)
        if not blamed:
            compile_all(probes[: len(probes) // 2], dtype)
            probes = probes[len(probes) // 2 :]
        else:
            print(
                "left out:", dtype, probes.pop(int(blamed[-1])), failure.split("\n")[0][:80], file=sys.stderr
            )


ms.set_context(mode=ms.GRAPH_MODE, jit_config={"jit_level": "O1"})
with tempfile.TemporaryDirectory() as folder:
    sys.path.insert(0, folder)
    wanted = [probe for probe in PROBES if not sys.argv[2:] or probe[2:].partition("(")[0] in sys.argv[2:]]
    for name in sys.argv[1].split(","):
        probes = [probe for probe in wanted if "float" in name or "Grad" not in probe]
        for start in range(0, len(probes), PER_GRAPH):
            compile_all(probes[start : start + PER_GRAPH], getattr(ms, name))
