"""Single ops, each between elementwise neighbours. It runs in a Python that has MindSpore.

Usage: forced_op_probes.py together|apart DTYPE[,DTYPE...] RESULTS OP...
`together` runs one graph of all, and writes each op's values to the JSON file RESULTS. `apart` compiles a
graph for each, and writes its failure or null.
"""

import json
import sys
from pathlib import Path

import mindspore as ms
import numpy as np
from forced_op_cases import ATTRIBUTES, PROBES, SHAPES
from mindspore import nn
from mindspore.ops import auto_generate, operations
from mindspore.ops.operations import _grad_ops


class Probe(nn.Cell):
    def __init__(self, name, dtype):
        super().__init__()
        kinds, self.constants = PROBES[name]
        module = next(each for each in (operations, _grad_ops, auto_generate) if hasattr(each, name))
        self.op, self.kinds = getattr(module, name)(*ATTRIBUTES.get(name, ())), tuple(kinds.split())
        random = np.random.default_rng(0)
        values = (
            ms.Tensor(np.asarray(random.uniform(-0.9, 0.9, SHAPES[kind]), np.float32), dtype)
            for kind in self.kinds
        )
        self.values = ms.ParameterTuple([ms.Parameter(each, f"{name}{n}") for n, each in enumerate(values)])
        self.half = ms.Tensor(0.5, dtype)

    def construct(self):
        operands = ()
        for kind, value in zip(self.kinds, self.values):  # noqa: B905 (graph mode has no `strict`)
            if kind == "mask":
                operands += (value < self.half,)
            elif kind in ("scalar", "column"):
                operands += (value * value + self.half * self.half * self.half,)
            else:
                operands += (value if kind == "weight" else value * self.half,)
        result = self.op(*(operands + self.constants))
        finished = ()
        for each in result if isinstance(result, tuple) else (result,):
            finished += (each.astype(self.half.dtype) + self.half,)
        return finished


class Together(nn.Cell):
    def __init__(self, probes):
        super().__init__()
        self.probes = nn.CellList(probes)

    def construct(self):
        return [probe() for probe in self.probes]


def failure(probe):
    try:
        probe.compile()
    except Exception as error:
        return str(error).strip().splitlines()[0][:200]
    return None


mode, dtypes, file, *names = sys.argv[1:]
ms.set_context(mode=ms.GRAPH_MODE, jit_config={"jit_level": "O1"})
cases = {f"{name} {dtype}": Probe(name, getattr(ms, dtype)) for dtype in dtypes.split(",") for name in names}
results = {}
if mode == "together":
    for (case, probe), outputs in zip(cases.items(), Together(list(cases.values()))(), strict=True):
        results[case] = [each.asnumpy().ravel().tolist() for each in (*outputs, *probe.values)]
for case, probe in cases.items():
    results[case] = results[case] if mode == "together" else failure(probe)
    if mode == "apart" or case == list(cases)[-1]:
        Path(file).write_text(json.dumps(results))
