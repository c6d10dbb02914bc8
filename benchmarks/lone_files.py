"""Gives each file of each recorded run to the explorer alone, and in pairs with files of other runs.

python -m benchmarks.lone_files alone     what each kind of file gives
python -m benchmarks.lone_files pairs     whether files of two runs are taken for one run
"""

import re
import shutil
import sys
from collections import Counter, defaultdict
from itertools import pairwise, permutations
from pathlib import Path
from tempfile import TemporaryDirectory

import explorer as fx
from explorer.fusion.candidates import UnsettledError
from tests.recordings import RUNS, run_facts, run_folder

KINDS = {
    "stage 0": "*stage0*_graph_kernel_cse_*",
    "splitter's input": "*shape_ops_splitter*",
    "splitter's output": "*_graph_kernel_splitter_*",
    "last pass": "*stage7*_convert_call_to_prim*",
    "final graph": "graph_build_*",
    "DVM kernels": "dvm_kernel_*",
    "log": "run.log",
}


def files_of(run: str) -> dict[str, Path]:
    found = {kind: min(run_folder(run).rglob(pattern), default=None) for kind, pattern in KINDS.items()}
    return {kind: file for kind, file in found.items() if file}


def outcome(run: str, file: Path) -> str:
    try:
        result = fx.fuse(file)
    except UnsettledError:
        return "asks"
    except fx.ExplorerError:
        return "asks for another file"
    kernels = sorted(sorted(op.type for op in kernel.body.ops) for kernel in result.fusion.kernels)
    facts = run_facts(run)
    if kernels == facts["kernels"] or (
        result.fusion.model.is_outline and len(kernels) == len(facts["names"] or facts["kernels"])
    ):
        return "right"
    try:
        again = fx.fuse(file, flags=facts["flags"]).fusion.kernels
    except UnsettledError:
        return f"other kernels, {result.fidelity}; asks once the run's flags are given"
    is_mended = sorted(sorted(op.type for op in kernel.body.ops) for kernel in again) == facts["kernels"]
    return f"other kernels, {result.fidelity}" + "; right once the run's flags are given" * is_mended


def alone() -> None:
    outcomes: dict[tuple[str, str], list[str]] = defaultdict(list)
    with TemporaryDirectory() as folder:
        for run in RUNS:
            files = files_of(run)
            renamed = Path(folder, "attachment.txt")
            files["splitter's input, renamed"] = shutil.copyfile(files["splitter's input"], renamed)
            for kind, file in files.items():
                outcomes[kind, outcome(run, file)].append(run)
    for (kind, result), runs in sorted(outcomes.items()):
        print(f"{kind}: {len(runs)} {result}", *(runs if result.startswith("other") else ()))


def _content(file: Path) -> str:
    """A dump's name and text, without what differs between two runs of one job."""
    text = re.sub(r"0x[0-9a-f]+|_\d+|unique_id: \S+|# In file .*", "", file.read_text())
    return file.name.rpartition("_")[0] + text


def pairs() -> None:
    """Each dump meets every other run's log, and the splitter's input meets the next run's dumps."""
    files = {run: files_of(run) for run in RUNS}
    outcomes: Counter[tuple[str, str]] = Counter()
    step = int(sys.argv[2]) if len(sys.argv) > 2 else 1
    cases = [
        (run, kind, other, "log")
        for number, (run, other) in enumerate(permutations(RUNS, 2))
        if number % step == 0 or re.split(r"[.-]", run)[0] == re.split(r"[.-]", other)[0]
        for kind in files[run]
        if kind != "log"
    ]
    neighbours = pairwise(RUNS)
    cases += [(run, kind, other, "splitter's input") for run, other in neighbours for kind in files[run]]
    for run, kind, other, other_kind in cases:
        try:
            fx.load(files[run][kind], files[other][other_kind])
            result = "taken for one run"
            if (
                kind != "log"
                and kind in files[other]
                and _content(files[run][kind]) == _content(files[other][kind])
            ):
                result += ", but the other run wrote the same file"
            else:
                print(f"{kind} of {run} + {other_kind} of {other}")
        except fx.ExplorerError:
            result = "refused"
        outcomes[f"{kind} + {other_kind}", result] += 1
    for (kinds, result), count in sorted(outcomes.items()):
        print(f"{kinds}: {count} {result}")


if __name__ == "__main__":
    {"alone": alone, "pairs": pairs}[sys.argv[1]]()
