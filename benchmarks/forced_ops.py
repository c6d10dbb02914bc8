"""Which ops each back end builds when flags force them on it: the source of analysis/search/forceable.toml.

Usage: forced_ops.py cpu|gpu|ascend-dvm DTYPE[,DTYPE...] [OP...]
The CPU takes one dtype at a time. For bfloat16, MindSpore needs NumPy 1.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks import forced_op_cases
from explorer.analysis.search.edits import Admit
from explorer.analysis.search.hazards import hazard
from explorer.fusion.cluster.op_lists import OpList, known_recipes
from explorer.fusion.pipeline import Fusion, fuse
from explorer.fusion.settings import Settings
from explorer.graph.naming import written_type
from explorer.live.akg import Akg
from explorer.live.back_end import Request
from explorer.live.capture import capture
from explorer.live.installation import Installation

PYTHON = os.environ["FUSION_EXPLORER_MINDSPORE"]
PROBES = Path(__file__).with_name("forced_op_probes.py")
NO_RECIPE_NEEDED = ("MatMul", "BatchMatMul")
"""Their recipes only mark them for a library."""
Failures = dict[str, str | None]
"""By op type and dtype."""


def stage(op: str, settings: Settings) -> str:
    return "expand" if op in known_recipes(settings) and op not in NO_RECIPE_NEEDED else "cluster"


def forcing(ops: list[str], settings: Settings) -> str:
    for kind in ("expand", "cluster"):
        names = tuple(op for op in ops if stage(op, settings) == kind)
        settings = settings.with_flag(f"enable_{kind}_ops", names)
    return settings.with_flag("opt_level", 2).flags.text


def run(mode: str, dtypes: str, ops: list[str], flags: str, scratch: Path) -> dict:
    variables = {"MS_DEV_GRAPH_KERNEL_FLAGS": flags}
    command = [PYTHON, PROBES, mode, dtypes, scratch / "results.json", *ops]
    subprocess.run(
        command, env=os.environ | variables, cwd=scratch, timeout=900, check=True, stderr=subprocess.DEVNULL
    )
    return json.loads((scratch / "results.json").read_text())


def compiled(mode: str, dtypes: str, ops: list[str], settings: Settings, scratch: Path) -> Fusion:
    arguments, flags = [mode, dtypes, str(scratch / "results.json"), *ops], forcing(ops, settings)
    device, finish = settings.target.device, mode == "apart"
    out = scratch / "run"
    model = capture(
        PROBES, arguments, python=PYTHON, out=out, flags=flags, device=device, finish=finish
    ).model
    return fuse(model, Settings.for_model(model))


def left_plain(fusion: Fusion) -> Iterator[tuple[str, str]]:
    """An op that stayed outside the kernels has not been tried."""
    for graph in fusion.prepared:
        for op in graph.graph.ops:
            for dtype in {tensor.dtype for tensor in op.operands if "float" in tensor.dtype}:
                yield f"{op.type} {dtype}", "not taken"


def on_device(dtypes: str, ops: list[str], settings: Settings, scratch: Path) -> Failures:
    fusion = compiled("apart", dtypes, ops, settings, scratch)
    failures: Failures = json.loads((scratch / "results.json").read_text())
    failures |= {case: text for case, text in left_plain(fusion) if failures.get(case, "") is None}
    for name, cause in cuda_failures(scratch / "run").items() if settings.target.name == "gpu" else ():
        failures[f"kernel {name}"] = cause
    return failures


def cuda_failures(run: Path, but_for: Path | None = None) -> dict[str, str]:
    """By kernel, of those whose JSON the run wrote and the other did not."""
    known = {file.name for file in but_for.resolve().rglob("*.info")} if but_for else set()
    files = sorted(file for file in run.resolve().rglob("Fused_*.info") if file.name not in known)
    libraries = Installation.require(PYTHON).folder / "lib"
    variables = {"LD_LIBRARY_PATH": f"{libraries / 'plugin/gpu11.6'}:{libraries}"}
    with tempfile.TemporaryDirectory() as scratch:
        command = [PYTHON, PROBES.with_name("cuda_kernels.py"), *files]
        said = subprocess.check_output(
            command, env=os.environ | variables, cwd=scratch, text=True, timeout=3600
        )
    causes = dict(re.findall(r"^failed (\S+) (.*)", said, re.MULTILINE))
    return {file.stem: causes.get(str(file), "no answer") for file in files if f"built {file}\n" not in said}


def on_cpu(dtypes: str, ops: list[str], settings: Settings, scratch: Path) -> Failures:
    """Each kernel is built alone, since AKG can hang. Those that build must then compute the right values."""
    failures: Failures = run("apart", dtypes, ops, "--opt_level=0", scratch)

    def working() -> list[str]:
        return [op for op in ops if failures[f"{op} {dtypes}"] is None]

    fusion = compiled("together", dtypes, working(), settings, scratch)
    failures |= {case: text for case, text in left_plain(fusion) if failures.get(case, "") is None}
    requests = {kernel: Request.of(kernel, fusion) for kernel in fusion.kernels}
    built = Akg(Installation.require(PYTHON)).build(requests.values(), 20)
    for kernel, request in requests.items():
        if fault := built[request].fault:
            blamed = {written_type(op) for op in kernel.body.ops}.intersection(ops)
            failures |= {f"{op} {dtypes}": fault for op in blamed}
    plain = run("together", dtypes, working(), "--opt_level=0", scratch)
    for case, values in run("together", dtypes, working(), forcing(working(), settings), scratch).items():
        pairs = zip(values, plain[case], strict=True)
        if not all(np.allclose(*pair, rtol=1e-3, atol=1e-4, equal_nan=True) for pair in pairs):
            failures[case] = "other values than with fusion off"
    return failures


def unlisted(settings: Settings) -> list[str]:
    listed = OpList.of("expand", settings).types | OpList.of("cluster", settings).types
    others = (op for op in forced_op_cases.PROBES if op not in listed)
    return [op for op in others if not hazard(Admit(op, stage(op, settings)), settings)]


if __name__ == "__main__":
    target, dtypes, *ops = sys.argv[1:]
    settings = Settings.of(target, "2.10")
    with tempfile.TemporaryDirectory() as scratch:
        trial = on_cpu if target == "cpu" else on_device
        failures = trial(dtypes, ops or unlisted(settings), settings, Path(scratch))
    for case, failure in sorted(failures.items(), key=lambda each: (each[1] is not None, each[0])):
        print(stage(case.split()[0], settings), case, failure or "builds")
