"""Memory for a huge log and profile, and how loading and splitting grow from 10,000 ops to 100,000."""

import gzip
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from explorer.fusion.pipeline import fuse
from explorer.fusion.settings import Settings
from explorer.readers import load

DATA = Path(__file__).parents[1] / "tests" / "data"
LOG_BYTES = 2**30
MEMORY_TARGET_MB = 300
GROWTH_TARGET = 15

_LOAD_AND_REPORT = """
import resource, sys, time
from explorer.readers import load
model = load(sys.argv[1])
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
peak //= 2**20 if sys.platform == "darwin" else 2**10
print(len(model.recorded), peak, round(time.process_time(), 1))
"""


def unpacked(path: Path) -> str:
    return (gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()).decode()


def measure_log(folder: Path) -> None:
    """A real log, between two long runs of its own runtime messages."""
    real = unpacked(DATA / "full-run" / "bert-layer" / "run.log.gz")
    filler = "".join(line for line in real.splitlines(keepends=True) if "graph_scheduler" in line).encode()
    log = folder / "run.log"
    with log.open("wb") as file:
        for text in (real.encode(), b""):
            file.writelines([filler] * (LOG_BYTES // 2 // len(filler)))
            file.write(text)
    clusters, peak, seconds = loaded_apart(log)
    print(f"1 GB log, {clusters} clusters: {seconds} s, peak {peak} MB (target: under {MEMORY_TARGET_MB})")
    log.unlink()


def measure_profile(folder: Path) -> None:
    """A million launches of a thousand kernels, in Ascend's columns."""
    table = folder / "kernel_details.csv"
    step = "".join(f"Default/GraphKernel_Mul_Add_fusion-op{n},Dvm,{n}.25,12.5,0\n" for n in range(1000))
    with table.open("w", encoding="utf-8") as file:
        file.writelines(["Name,Type,Start Time(us),Duration(us),Wait Time(us)\n", *[step] * 1000])
    _, peak, seconds = loaded_apart(table)
    print(f"a profile of a million rows: {seconds} s, peak {peak} MB")


def loaded_apart(file: Path) -> list[str]:
    """In a process of its own: the clusters with a record, the peak in MB, and the CPU seconds."""
    return subprocess.check_output([sys.executable, "-c", _LOAD_AND_REPORT, file], text=True).split()


def repeated(dump: str, copies: int) -> str:
    """A dump that holds the graph several times over, on the same parameters."""
    preamble, *subgraphs = re.split(r"(?=subgraph attr:)", dump)
    (main,) = (text for text in subgraphs if "subgraph @kernel_graph" in text)
    bodies = "".join(text for text in subgraphs if text != main)
    header, _, rest = main.partition("() {\n")
    nodes, ending = rest.split("  Return(")
    count = len(re.findall(r"^  %\d+\(", nodes, re.MULTILINE))

    def own_names(text: str, copy: int) -> str:
        return re.sub(r"(-op\d+|@\w+)(?=[()])", rf"\g<1>_{copy}", text)

    def renumbered(copy: int) -> str:
        return re.sub(r"%(\d+)", lambda number: f"%{int(number[1]) + copy * count}", nodes)

    # A copy that the graph does not return would be dropped by a prediction, as dead code.
    last, ending = ending.split(")", 1)
    results = ", ".join(f"%{int(last[1:]) + copy * count}" for copy in range(copies))
    kind = re.search(r"<Tuple.*>", ending)[0]
    return "".join(
        [
            re.sub(r".*Total (subgraphs|number).*\n", "", preamble),
            *(own_names(bodies, copy) for copy in range(copies)),
            f"{header}() {{\n",
            *(own_names(renumbered(copy), copy) for copy in range(copies)),
            f"  %{copies * count}(all) = MakeTuple({results})\n",
            f"      : ({', '.join([kind] * copies)}) -> ({kind})\n",
            "      # Fullname with scope: (Default/MakeTuple-all)\n",
            f"  Return(%{copies * count}){ending}",
        ]
    )


def measure_growth(folder: Path, source: Path) -> None:
    case = source.name.partition(".ir")[0]
    ops = sum(1 for _ in load(source).graphs[0].latest.leaves())
    totals = []
    for size in (10_000, 100_000):
        dump = folder / "graph.ir"
        dump.write_text(repeated(unpacked(source), round(size / ops)), encoding="utf-8")
        loading, splitting = min((load_and_split(dump) for _ in range(2)), key=sum)
        totals.append(loading + splitting)
        print(f"{case} repeated to {size:,} ops: load {loading:.2f} s, split {splitting:.2f} s")
    print(f"{case}: {totals[1] / totals[0]:.1f} times as long (target: at most {GROWTH_TARGET})")


def load_and_split(dump: Path) -> tuple[float, float]:
    started = time.process_time()
    model = load(dump)
    loaded = time.process_time()
    fuse(model, Settings.for_model(model))
    return loaded - started, time.process_time() - loaded


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        measure_log(Path(scratch))
        measure_profile(Path(scratch))
        for name in (
            "split/bert-train.cpu.ir.gz",
            "split/forces.cpu.ir.gz",
            "whole-graph/mlp/3-after-split.ir",
        ):
            measure_growth(Path(scratch), DATA / name)
