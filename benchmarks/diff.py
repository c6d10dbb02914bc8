"""The time to compare two runs of 100,000 ops, as a multiple of the time to read them.

Run B has other op names and line numbers than run A, and a few ops of another type. The graph is one
recorded graph many times over, with the same lines in every copy, so that most ops have many lookalikes.
"""

import re
import tempfile
import time
from pathlib import Path

from benchmarks.reading import DATA, repeated, unpacked
from explorer.analysis.diff import diff
from explorer.fusion.pipeline import fuse
from explorer.fusion.settings import Settings
from explorer.readers import load

OPS = 100_000
TARGET = 2
EDITED_OPS = 3


def edited(dump: str) -> str:
    dump = re.sub(r"-op(\d+)", lambda name: f"-op{int(name[1]) + 1}", dump)
    dump = re.sub(r"\.py:(\d+)", lambda line: f".py:{int(line[1]) + 3}", dump)
    return re.sub(r"= (PrimFunc_)?Mul\(", r"= \1Maximum(", dump, count=EDITED_OPS)


def measure(folder: Path, source: Path) -> None:
    ops = sum(1 for _ in load(source).graphs[0].latest.leaves())
    dump = repeated(unpacked(source), round(OPS / ops))
    paths = folder / "a.ir", folder / "b.ir"
    for path, text in zip(paths, (dump, edited(dump)), strict=True):
        path.write_text(text, encoding="utf-8")
    started = time.process_time()
    models = [load(path) for path in paths]
    read = time.process_time()
    runs = [fuse(model, Settings.for_model(model)) for model in models]
    fused = time.process_time()
    compared = diff(*runs, max_growth=0)
    compared.to_json()
    done = time.process_time()
    print(f"{source.name}, {OPS:,} ops in each run. {compared.headline}")
    print(f"  read {read - started:.1f} s, fuse {fused - read:.1f} s, compare {done - fused:.1f} s")
    print(
        f"  fusing and comparing take {(done - read) / (read - started):.2f} times as long as reading", end=""
    )
    print(f" (target: at most {TARGET})")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for name in ("bert-train.cpu.ir.gz", "forces.cpu.ir.gz"):
            measure(Path(scratch), DATA / "split" / name)
