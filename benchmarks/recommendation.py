"""The measured sweep's limit against whole runs on the real compiler: python -m benchmarks.recommendation

docs/figures.md sums up its table. It takes three minutes for each network, and needs a quiet machine. Name
networks as arguments to measure only those.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import explorer as fx
from benchmarks.real_pass import mindspore_python
from benchmarks.runs_in_turns import WholeRun, in_turns
from explorer.analysis.sweep.recommendation import BUDGET
from explorer.readers.stored.measurements import seconds_text

SCRIPT = Path(__file__).with_name("timed_networks.py")
FITTED = (
    *("forces", "lorenz", "mixture", "options", "oscillators", "series"),
    *("kinetics", "flow", "circles", "gates", "charges"),
)
NEW = ("survival", "sigmoids", "ensemble")
LIMITS = (10, 25, 50, 100, 200)
TIMEOUT = 50
"""To the first result. That is far beyond any compile that the budget allows."""
MOST_SLOWDOWN = 0.15


def cell(run: WholeRun | None) -> str:
    return f"{seconds_text(run.compile_seconds)}, {seconds_text(run.step_seconds)}" if run else "stopped"


def compare(network: str) -> bool:
    """Prints its row. True if the targets are met."""
    python = mindspore_python()
    model = fx.capture(SCRIPT, [network], python=python)
    with tempfile.TemporaryDirectory() as empty:
        os.environ["XDG_CACHE_HOME"] = empty
        started = time.perf_counter()
        swept = fx.sweep(model, measure=True, python=python)
        sweep_seconds = time.perf_counter() - started
    if not swept.binds:
        sys.exit(f"The limit does not bind on {network}.")
    advice = swept.recommend()
    flags = {limit: f"--opt_level=2 --composite_op_limit_size={limit}" for limit in (*LIMITS, advice.limit)}
    runs = in_turns([python, str(SCRIPT), network, "--on-request"], flags, TIMEOUT)
    allowed = BUDGET * min(run.compile_seconds for run in runs.values())
    steps = {limit: run.step_seconds for limit, run in runs.items() if run.compile_seconds <= allowed}
    slowdown = steps[advice.limit] / min(steps.values()) - 1 if advice.limit in steps else None
    whole_seconds = sum(runs[limit].total_seconds if limit in runs else TIMEOUT for limit in LIMITS)
    cells = [
        f"`{network}`",
        *(cell(runs.get(limit)) for limit in LIMITS),
        f"**{advice.limit}:** {cell(runs.get(advice.limit))}",
        f"{seconds_text(advice.timing.compile_seconds)}, {seconds_text(advice.timing.step_seconds)}",
        "over the budget" if slowdown is None else f"{slowdown:+.0%}",
        f"{sweep_seconds:.0f} s of {whole_seconds:.0f} s",
    ]
    print(f"| {' | '.join(cells)} |", flush=True)
    return slowdown is not None and slowdown <= MOST_SLOWDOWN and sweep_seconds < whole_seconds


def main(networks: list[str]) -> None:
    columns = [
        "Network",
        *map(str, LIMITS),
        "Recommended",
        "Its estimate",
        "Step against the best",
        "Sweep against runs",
    ]
    print(f"| {' | '.join(columns)} |\n|{'---|' * len(columns)}")
    met = sum(map(compare, networks))
    print(
        f"\nWithin {MOST_SLOWDOWN:.0%} of the best step, and quicker than the runs: {met} of {len(networks)}"
    )


if __name__ == "__main__":
    main(sys.argv[1:] or [*FITTED, *NEW])
