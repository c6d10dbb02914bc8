"""Gives each file of each recorded run to the explorer alone, and in pairs with files of other runs.

python -m benchmarks.lone_files alone     what each kind of file gives
python -m benchmarks.lone_files pairs N   whether files of two runs are taken for one run
python -m benchmarks.lone_files own       whether files of one run are refused
"""

import re
import shutil
import sys
from collections import Counter, defaultdict
from functools import cache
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
    "last pass with bodies": "*stage7*_add_attr*",
    "last pass": "*stage7*_convert_call_to_prim*",
    "final graph": "graph_build_*",
    "DVM kernels": "dvm_kernel_*",
    "log": "run.log",
}
_OP_LINE = re.compile(r" +(%\d+\(|: \()")


@cache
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
    # Of the kernels after parallel fusion or a second split, a recording notes only the names.
    is_late = result.fidelity == "recorded" or result.target == "gpu-dynamic"
    if kernels == facts["kernels"] or (is_late and len(kernels) == len(facts["names"] or facts["kernels"])):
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
            files = dict(files_of(run))
            renamed = Path(folder, "attachment.txt")
            files["splitter's input, renamed"] = shutil.copyfile(files["splitter's input"], renamed)
            for kind, file in files.items():
                outcomes[kind, outcome(run, file)].append(run)
    for (kind, result), runs in sorted(outcomes.items()):
        print(f"{kind}: {len(runs)} {result}", *(runs if result.startswith("other") else ()))


def _content(run: str, kind: str) -> str:
    """Returns a dump's ops, without the addresses, serial numbers and source lines of its run."""
    lines = files_of(run)[kind].read_text().splitlines()
    return re.sub(r"_\d+|\d+seg| (primitive|cnode\w*)_attrs.*", "", "\n".join(filter(_OP_LINE.match, lines)))


def _pair_outcome(run: str, kind: str, other: str, other_kind: str) -> str:
    try:
        fx.load(files_of(run)[kind], files_of(other)[other_kind])
    except fx.ExplorerError:
        return "refused"
    dump, runs = other_kind if kind == "log" else kind, (run, other)
    are_comparable = "log" in (kind, other_kind) and all(dump in files_of(each) for each in runs)
    if are_comparable and len({_content(each, dump) for each in runs}) == 1:
        return "taken for one run; both runs dumped the same ops"
    print(f"{kind} of {run} + {other_kind} of {other}")
    return "taken for one run"


def pairs() -> None:
    """Dumps meet the logs of all runs of their network and of every Nth other run, and another run's dump."""
    step = int(sys.argv[2]) if len(sys.argv) > 2 else 1
    cases = [
        (run, kind, other, "log")
        for number, (run, other) in enumerate(permutations(RUNS, 2))
        if number % step == 0 or re.split(r"[.-]", run)[0] == re.split(r"[.-]", other)[0]
        for kind in files_of(run)
        if kind != "log"
    ]
    cases += [
        (run, kind, other, "splitter's input") for run, other in pairwise(RUNS) for kind in files_of(run)
    ]
    outcomes = Counter((f"{case[1]} + {case[3]}", _pair_outcome(*case)) for case in cases)
    for (kinds, result), count in sorted(outcomes.items()):
        print(f"{kinds}: {count} {result}")


def own_logs() -> None:
    """The other side of `pairs`: no file may be refused beside its own run's log."""
    cases = [(run, kind) for run in RUNS for kind in files_of(run) if kind != "log"]
    for run, kind in cases:
        try:
            fx.load(files_of(run)[kind], files_of(run)["log"])
        except fx.ExplorerError as error:
            print(error)
    print(f"{len(cases)} files tried")


if __name__ == "__main__":
    {"alone": alone, "pairs": pairs, "own": own_logs}[sys.argv[1]]()
