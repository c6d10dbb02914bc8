"""Whether `bisect` traces MindSpore's real faults on CPU, and claims none on healthy models.

Usage: python -m benchmarks.wrong_values [faults|healthy|NAME...]
A fault counts as traced if its op is blamed within 12 real runs, and the reproducer then fails.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from explorer.analysis.bisect import Bisection, bisect
from explorer.live.job import Job

PYTHON = os.environ["FUSION_EXPLORER_MINDSPORE"]
JOBS = Path(__file__).with_name("wrong_values_jobs.py")
MOST_RUNS = 12
FAULTS = {
    "lost-update": (
        "ApplyMomentum",
        "momentum",
        "--enable_expand_ops=ApplyMomentum --enable_cluster_ops=Assign",
    ),
    "assigned-value": ("Assign", "assign", "--enable_cluster_ops=Assign"),
    "half-transpose": ("Transpose", "half-transpose", ""),
    "two-results": ("Transpose", "two-results", ""),
}
"""For each fault, the op that is fused wrongly, and a job and the flags that show it."""
HEALTHY = {
    **dict.fromkeys(("momentum", "adamw", "assign", "attention", "dropout", "batch-norm", "eager"), ""),
    **dict.fromkeys(("half-norm", "half-gate"), ""),
    "half-training": "--disable_cluster_ops=Cast",  # AKG cannot build a kernel of two Casts
}


def bisected(job: str, flags: str) -> Bisection:
    return bisect(Job.of(JOBS, [job], PYTHON), flags=f"--opt_level=2 {flags}".strip(), timeout=200)


def is_traced(fault: str) -> bool:
    op, job, flags = FAULTS[fault]
    with tempfile.TemporaryDirectory() as folder:
        found = bisected(job, flags).saved(folder)
        command = [PYTHON, str(found.reproducer)]
        shown = found.reproducer and subprocess.run(
            command, cwd=folder, capture_output=True, timeout=200, check=False
        )
    fails = bool(shown and shown.returncode == 1 and b'"difference"' in shown.stdout)
    print(f"{fault}: {found.runs} runs, the reproducer fails: {fails}\n{found!r}\n", flush=True)
    is_blamed = bool(found.culprits) and all(op in each.ops for each in found.culprits)
    return is_blamed and fails and found.runs <= MOST_RUNS


def is_cleared(job: str) -> bool:
    found = bisected(job, HEALTHY[job])
    print(f"{job}: {found.runs} runs, {len(found.fusion.kernels)} kernels\n{found!r}\n", flush=True)
    return not found.differs


if __name__ == "__main__":
    groups = {"faults": list(FAULTS), "healthy": list(HEALTHY)}
    names = [name for word in sys.argv[1:] or groups for name in groups.get(word, [word])]
    missed = [name for name in names if not (is_traced if name in FAULTS else is_cleared)(name)]
    print(f"{len(names) - len(missed)} of {len(names)} are right.", *missed)
    sys.exit(bool(missed))
