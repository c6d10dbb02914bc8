"""How many of the compiler's kernels are predicted from the dump before expansion.

Usage: python -m benchmarks.prediction FOLDER [PYTHON]
It scores each capture in FOLDER. With a PYTHON that has MindSpore and mindcv, it first records `STEPS` there.
A kernel counts if we predict one with the same ops, dtypes, shapes and wiring.
"""

import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

from explorer.fusion.pipeline import Fusion, fuse
from explorer.fusion.settings import Settings
from explorer.graph import CompiledGraph
from explorer.live.capture import capture
from explorer.readers import load

STEPS = """
ascend resnet18 adamw O2 64 clip
gpu mobilenet_v2_075 nadam O3 64 scale
gpu crossvit_9 adamw O2 240
cpu regnet_y_200mf adan O0 64 clip
ascend visformer_tiny lamb O3 224 scale
cpu edgenext_xx_small momentum O0 256
ascend mixnet_s adagrad O2 64
gpu skresnet18 sgd O2 64
ascend coat_lite_tiny nadam bf16 224
cpu mobilenet_v1_025 adamw O0 64
"""


def record(folder: Path, python: str) -> None:
    for device, *arguments in map(str.split, STEPS.strip().splitlines()):
        out = folder / f"{arguments[0]}.{device}"
        if not out.exists():
            flags = "" if device == "ascend" else "--opt_level=2"
            script = Path(__file__).with_name("training_step.py")
            capture(script, arguments, python=python, flags=flags, device=device, out=out)


def kernels(fusion: Fusion) -> Counter[tuple[object, ...]]:
    bodies = (kernel.body for kernel in fusion.kernels)
    return Counter(
        tuple(
            (op.type, op.output.type_text, reads) for op, reads in zip(body.ops, body.producers, strict=True)
        )
        for body in bodies
    )


def main(folder: Path) -> None:
    totals: dict[str, Counter[str]] = {}
    for run in sorted(each for each in folder.iterdir() if each.is_dir()):
        model = load(run)
        settings = Settings.for_model(model)
        before = replace(model, graphs=tuple(CompiledGraph(each.unfused) for each in model.graphs))
        known = fuse(model, settings)
        real, ours = kernels(known), kernels(fuse(before, settings))
        hits = (real & ours).total()
        print(f"{run.name:32} {hits:5} of {real.total():5}, {ours.total():5} predicted; {known.fidelity}")
        figures = {"hits": hits, "kernels": real.total(), "whole": real == ours, "runs": 1}
        totals.setdefault(settings.target.device, Counter()).update(figures)
    for device, total in totals.items():
        hits, count, whole, runs = (total[key] for key in ("hits", "kernels", "whole", "runs"))
        print(f"{device}: {hits} of {count} kernels ({hits / count:.1%}); {whole} of {runs} runs whole")


if __name__ == "__main__":
    if sys.argv[2:]:
        record(Path(sys.argv[1]), sys.argv[2])
    main(Path(sys.argv[1]))
