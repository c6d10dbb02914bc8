"""Has the real compiler try fixes that `why` offers on training steps, for Ascend, GPU and CPU.

    python -m benchmarks.fixes [--count 50] [--seed 0] [--keep DIR]

Boundaries are drawn at random, and one of each one's fixes. No flag string counts more than three times for
one step, and fixes with the same flags share a compile. `--keep` saves the compiles for a later run.
"""

import argparse
import json
import random
import tempfile
from collections import Counter
from collections.abc import Iterator
from itertools import islice, product
from pathlib import Path

from explorer.analysis.search.proposal import Proposal
from explorer.analysis.why import boundaries, why
from explorer.analysis.why.confirm import Compiler
from explorer.fusion.pipeline import Fusion, fuse
from explorer.fusion.settings import Settings
from explorer.graph import ExplorerError
from explorer.live.capture import Captured, capture
from explorer.live.kernel_cache import digest
from explorer.readers import load
from tests.recordings import DATA, mindspore_python

SCRIPT = DATA / "recorder" / "device_nets.py"
STEPS = ("mlp", "encoder", "plainconv", "lamb")
DEVICES = {"ascend": "", "gpu": "--opt_level=2", "cpu": "--opt_level=2"}
CASES = [case for case in product(STEPS, DEVICES) if case != ("lamb", "cpu")]  # which does not compile
MOST_OF_A_KIND = 3


def compiled(keep: Path, step: str, device: str, flags: str) -> Captured:
    folder = keep / f"{step}.{device}.{digest(flags)[:8]}"
    ending = folder.with_name(f"{folder.name}.json")
    if not ending.exists():
        done = capture(
            SCRIPT, [step], python=mindspore_python(), out=folder, flags=flags, device=device, timeout=300
        )
        ending.write_text(json.dumps([done.builds, done.failure]))
    return Captured(load(folder), *json.loads(ending.read_text()))


def sampled(fusion: Fusion, rng: random.Random) -> Iterator[Proposal]:
    rows, seen = boundaries(fusion), Counter[str]()
    for row in rng.sample(rows, len(rows)):
        if fixes := why(fusion, row.producer.name, row.consumer.name).fixes:
            fix = rng.choice(fixes)
            seen[fix.flags] += 1
            if seen[fix.flags] <= MOST_OF_A_KIND:
                yield fix


def main(count: int, seed: int, keep: Path) -> None:
    totals = Counter[str]()
    for number, (step, device) in enumerate(CASES):
        model = compiled(keep, step, device, DEVICES[device]).model
        fusion, compiler = (
            fuse(model, Settings.for_model(model)),
            Compiler.of([str(SCRIPT), step], mindspore_python()),
        )
        share = -((totals["tried"] - count) // (len(CASES) - number))
        for fix in islice(sampled(fusion, random.Random(f"{seed} {step} {device}")), share):
            totals["tried"] += 1
            pair = " → ".join(op.name for op in fix.subjects)
            try:
                real = compiler.judge(fusion, fix, compiled(keep, step, device, fix.flags))
            except ExplorerError as error:
                print(f"MISS {step} {device} {fix.flags}: {pair}: {error}", flush=True)
                continue
            is_surprise = real.builds is False and not fix.known_to_fail and not fix.forces_op
            totals.update(
                {
                    "fused": real.fused is True,
                    "with the launches that we said": real.launches == fix.after.launches,
                    "did not build": real.builds is False,
                    "did not build, without a warning": is_surprise,
                }
            )
            print(f"{'ok  ' if real.fused else 'MISS'} {step} {device} {fix.flags}: {pair}")
            print(f"     predicted {fix.after.launches} launches; {real}", flush=True)
    print(*(f"{number:4} {what}" for what, number in totals.items()), sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(options.count, options.seed, options.keep or Path(scratch))
