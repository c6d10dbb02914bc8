"""How many forward ops are shown on their true source line, with and without the front end's dump.

Usage: python -m benchmarks.source_lines FOLDER [MODEL:DEVICE ...]

The true line is the one on Python's own stack when the model runs op by op. FUSION_EXPLORER_MINDSPORE names
a Python with MindSpore, mindcv and NumPy 1. Captures and traces are kept in FOLDER, and used again.
"""

import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import Any

from explorer.graph import Graph, Op, Tensor
from explorer.graph.graph import PLUMBING
from explorer.readers import load

SCRIPT = str(Path(__file__).with_name("traced_models.py"))
MODELS = [
    "decoder:cpu",
    "recurrent:ascend",
    "resnet18:gpu",
    "mobilenet_v3_small_075:cpu",
    "convnext_tiny:ascend",
]
SAME_VALUE = {*PLUMBING, "Reshape", "Cast", "Identity", "Flatten", "Contiguous"} - {"UpdateState"}
"""A graph and an op-by-op run differ in these ops, so they are looked through and not scored."""

Source = int | str
"""A traced op's number, or a parameter's name."""


def true_lines(graph: Graph, traced: list[dict[str, Any]]) -> dict[Tensor, tuple[str, int]]:
    """Pairs the graph's ops with the traced ops that read the same values, and returns their lines."""
    stands_for: dict[Source, Source | None] = {}
    waiting: dict[frozenset[Source], list[int]] = {}
    for number, op in enumerate(traced):
        reads = [stands_for.get(each, each) for each in op["reads"]]
        if op["type"] in SAME_VALUE:
            stands_for[number] = next(iter(reads), None)
        elif reads:
            waiting.setdefault(frozenset(reads) - {None}, []).append(number)
    weights = {each for op in traced for each in op["reads"] if isinstance(each, str)}
    values: dict[Tensor, frozenset[Source]] = {t: frozenset({t.name} & weights) for t in graph.inputs}
    lines = {}
    overwritten: dict[frozenset[Source], frozenset[Source]] = {}
    for op in graph.ops:
        operands = [values[tensor] for tensor in op.operands if tensor in values]
        if op.type == "Assign" and len(operands) == 2:  # the second half of `a += b`
            overwritten[operands[0]] = values[op.output] = operands[1]
        elif op.type == "Load" and operands:
            values[op.output] = overwritten.get(operands[0], operands[0])
        elif op.type in SAME_VALUE:
            values.update(
                (out, values[t]) for out, t in zip(op.outputs, op.operands, strict=False) if t in values
            )
        elif operands and op.type != "UpdateState" and not op.name.startswith("Gradients/"):
            reads = frozenset().union(*operands)
            numbers = waiting.get(reads, [])
            # Of several readers of one value, take the one of this op's type.
            fitting = [n for n in numbers if traced[n]["type"].removesuffix("Ext") in op.name] or numbers
            if fitting:
                numbers.remove(fitting[0])
                lines[op.output] = traced[fitting[0]]["file"], traced[fitting[0]]["line"]
            values.update(dict.fromkeys(op.outputs, frozenset(fitting[:1]) or reads))
    return lines


def verdict(op: Op, truth: tuple[str, int]) -> str:
    is_true = op.source is not None and op.source[:2] == truth
    return ("true" if is_true else "wrong") + (", marked" if op.stack_is_approximate or not op.stack else "")


def main(folder: Path, models: list[str]) -> None:
    python = os.environ["FUSION_EXPLORER_MINDSPORE"]
    for name, device in (each.split(":") for each in models):
        run, trace = folder / f"{name}.{device}", folder / f"{name}.json"
        if not run.exists():
            options = ["--python", python, "--device", device, "--out", str(run)]
            subprocess.run([sys.executable, "-m", "explorer", "capture", *options, SCRIPT, name], check=True)
        if not trace.exists():
            subprocess.run([python, SCRIPT, name, str(trace)], check=True)
        traced = json.loads(trace.read_text())
        scored = sum(op["type"] not in SAME_VALUE and bool(op["reads"]) for op in traced)
        for title, path in (("with", run), ("without", run / "ir" / "verbose_ir_files")):
            graph = load(path).graphs[0].unfused
            assert graph is not None
            truth = true_lines(graph, traced)
            counts = Counter(verdict(op, truth[op.output]) for op in graph.ops if op.output in truth)
            share = (counts["true"] + counts["true, marked"]) / len(truth)
            print(f"{name} {title} the front end's dump: {share:.1%} true,", end=" ")
            print(f"{len(truth)} of {scored} traced ops paired, {dict(sorted(counts.items()))}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or MODELS)
