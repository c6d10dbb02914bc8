"""Times MindSpore's own split pass on one of the recorder's networks."""

import os
import re
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import psutil

DATA = Path(__file__).parent.parent / "tests" / "data"
_PASS_TIME = re.compile(r"Run graph kernel pass stage3_split_\d+_graph_kernel_splitter in ([\d.e+]+) us")


def mindspore_python() -> str:
    return os.environ.get("FUSION_EXPLORER_MINDSPORE") or sys.exit(
        "Set FUSION_EXPLORER_MINDSPORE to a Python that has MindSpore."
    )


@cache
def real_split_seconds(network: str) -> float:
    """As MindSpore logs it, at log level 1; or its CPU time, if a busy machine has made that the lesser.

    The process is stopped before code generation.
    """
    command = [mindspore_python(), str(DATA / "recorder" / "nets.py"), network]
    environment = os.environ | {"MS_SUBMODULE_LOG_v": "{RUNTIME_FRAMEWORK:1}"}
    with (
        tempfile.TemporaryDirectory() as scratch,
        subprocess.Popen(
            command, cwd=scratch, env=environment, stderr=subprocess.PIPE, text=True, errors="replace"
        ) as child,
    ):
        try:
            assert child.stderr is not None
            compiling, process, before = False, psutil.Process(child.pid), 0.0
            for line in child.stderr:
                compiling |= line == "COMPILE\n"
                if compiling and (found := _PASS_TIME.search(line)):
                    return min(float(found[1]) / 1e6, sum(process.cpu_times()[:2]) - before)
                if "shape_ops_splitter in" in line:
                    before = sum(process.cpu_times()[:2])
        finally:
            child.kill()
    sys.exit(f"MindSpore logged no split pass for {network}.")
