"""Has the real compiler run the plan of each of ten training steps: does it build, with the launches we said?

FUSION_EXPLORER_MINDSPORE must have mindcv too. Plans for the CPU are also timed, unless --no-times.
"""

import argparse
import hashlib
import os
import re
import shutil
import statistics
import tempfile
from itertools import zip_longest
from pathlib import Path

from benchmarks.forced_ops import cuda_failures
from benchmarks.runs_in_turns import in_turns
from explorer.analysis.advise import advise
from explorer.analysis.build import builds
from explorer.analysis.cost import is_launched
from explorer.fusion.pipeline import Fusion, fuse
from explorer.fusion.settings import Settings
from explorer.graph import ExplorerError, Model, Op
from explorer.live.capture import capture
from explorer.readers import load
from explorer.readers.stored.measurements import seconds_text

PYTHON = os.environ["FUSION_EXPLORER_MINDSPORE"]
SCRIPT = Path(__file__).with_name("training_step.py")
STEPS = (
    ("ascend", "resnet18 momentum O2 64"),
    ("ascend", "visformer_tiny adamw O2 224"),
    ("ascend", "convnext_tiny adamw O2 64"),
    ("gpu", "mobilenet_v3_small_100 adam O0"),
    ("gpu", "pit_ti adamw O2 224"),
    ("gpu", "regnet_y_200mf momentum O0 64"),
    ("cpu", "resnet18 momentum O0 64"),
    ("cpu", "squeezenet1_1 sgd O0 64"),
    ("cpu", "mobilenet_v1_025 adamw O0 64"),
    ("cpu", "shufflenet_v2_x0_5 momentum O0 224"),
)
"""The device, and the arguments of training_step.py."""


def own_flags(device: str) -> str:
    return "" if device == "ascend" else "--opt_level=2"


def folder_of(device: str, step: str, flags: str, keep: Path) -> Path:
    return keep / f"{step.split()[0]}.{device}.{hashlib.sha256(f'{step}{flags}'.encode()).hexdigest()[:6]}"


def compiled(device: str, step: str, flags: str, keep: Path) -> tuple[Model, str]:
    """With how code generation ended. A capture that is in `keep` is not made again."""
    folder = folder_of(device, step, flags, keep)
    outcome = folder.with_name(f"{folder.name}.txt")
    if not outcome.exists():
        shutil.rmtree(folder, ignore_errors=True)
        done = capture(
            SCRIPT, step.split(), python=PYTHON, out=folder, flags=flags, device=device, timeout=1800
        )
        outcome.write_text({True: "yes", False: f"no: {done.failure}", None: "not known"}[done.builds])
    return load(folder), outcome.read_text()


def run_of(model: Model) -> Fusion:
    return fuse(model, Settings.for_model(model))


def real_launches(folder: Path) -> int:
    """Counted in the text of each graph's last dump, so that none of our passes has a say."""
    dumps = sorted(folder.glob("ir/*/graph_kernel/*.ir"))
    types = []
    for dump, following in zip_longest(dumps, dumps[1:]):
        if following is None or "stage0_preprocess_0" in following.name:
            for subgraph in dump.read_text().split("subgraph attr:")[1:]:
                if not re.search(r"^graph_kernel ?:", subgraph, re.MULTILINE):
                    types += re.findall(r"^  %\d+\(.*?\) = (?:PrimFunc_)?(@|\w+)", subgraph, re.MULTILINE)
    return sum(is_launched(Op(name, name, (), ())) for name in types)


def step_times(step: str, flags: str) -> tuple[bool, str]:
    """Whether the plan ran; the step before and after; and the quartiles of the change, turn by turn."""
    command = [PYTHON, str(SCRIPT), *step.split(), "--on-request"]
    runs = in_turns(command, {"before": own_flags("cpu"), "after": flags}, timeout=1800, compiles=1)
    if len(runs) < 2:
        return "after" in runs, ""
    before, after = runs.values()
    changes = (new / old - 1 for old, new in zip(before.steps, after.steps, strict=True))
    times = " → ".join(seconds_text(run.step_seconds) for run in (before, after))
    return True, "{}: {:+.1%}, {:+.1%}, {:+.1%}".format(times, *statistics.quantiles(changes))


def check(device: str, step: str, options: argparse.Namespace) -> list[object]:
    model, _ = compiled(device, step, own_flags(device), options.keep)
    advice = advise(run_of(model))
    planned, built = compiled(device, step, advice.flags, options.keep)
    before, after = (
        folder_of(device, step, each, options.keep) for each in (own_flags(device), advice.flags)
    )
    times = ""
    if device == "gpu":
        built = str(cuda_failures(after, but_for=before) or "yes")
    elif device == "cpu" and options.no_times:
        built = "yes" if builds(run_of(planned), PYTHON) else "no"
    elif device == "cpu":
        has_run, times = step_times(step, advice.flags)
        built = "yes" if has_run else "no"
    counts = advice.before.launches, real_launches(before), advice.after.launches, real_launches(after)
    return [*counts, built, times, advice.flags]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="devices, or steps such as resnet18.cpu")
    parser.add_argument("--keep", type=Path, help="a folder for the captures")
    parser.add_argument("--no-times", action="store_true")
    options = parser.parse_args()
    print("device | step | before: said | real | after: said | real | builds | step time | flags")
    with tempfile.TemporaryDirectory() as scratch:
        options.keep = options.keep or Path(scratch)
        for device, step in STEPS:
            if not options.only or {device, f"{step.split()[0]}.{device}"} & set(options.only):
                try:
                    cells = check(device, step, options)
                except ExplorerError as error:
                    cells = [error]
                print(device, step, *cells, sep=" | ", flush=True)
