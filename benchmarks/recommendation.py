"""The measured sweep's limit against whole runs on the real compiler: python -m benchmarks.recommendation

Prints the table of docs/tuning.md. It takes a quarter of an hour and needs a quiet machine. Name networks as
arguments to measure only those.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import explorer as fx
from benchmarks.real_pass import mindspore_python
from explorer.analysis.sweep import Measurement
from explorer.analysis.sweep.timing import BUDGET, Timing, allowance
from explorer.live.measure import at_limit, measure
from explorer.live.script import Script
from explorer.readers.measurements import seconds_text

SCRIPT = Path(__file__).with_name("timed_networks.py")
NETWORKS = ("forces", "lorenz", "mixture", "options", "oscillators", "series")
LIMITS = (10, 25, 50, 100, 200)
TIMEOUT = 45
"""For a whole run. That is far beyond any compile that the budget allows."""
MOST_SLOWDOWN = 0.15


def cell(run: Measurement) -> str:
    return (
        "stopped" if run.failure else f"{seconds_text(run.compile_seconds)}, {seconds_text(run.step_seconds)}"
    )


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
    wanted = [at_limit(swept.fusion.settings, limit) for limit in dict.fromkeys([*LIMITS, advice.limit])]
    runs = {
        each.limit: each for each in measure(Script.of(SCRIPT, [network], python), wanted, timeout=TIMEOUT)
    }
    allowed = allowance(map(Timing.of_run, runs.values()), BUDGET)
    steps = {
        limit: run.step_seconds
        for limit, run in runs.items()
        if not run.failure and run.compile_seconds <= allowed
    }
    slowdown = steps[advice.limit] / min(steps.values()) - 1 if advice.limit in steps else None
    whole_seconds = sum(runs[limit].total_seconds or TIMEOUT for limit in LIMITS)
    cells = [
        f"`{network}`",
        *(cell(runs[limit]) for limit in LIMITS),
        f"**{advice.limit}:** {cell(runs[advice.limit])}",
        f"{seconds_text(advice.timing.compile_seconds)}, {seconds_text(advice.timing.step_seconds)}",
        "over the budget" if slowdown is None else f"{slowdown:+.0%}",
        f"{sweep_seconds:.0f} s of {whole_seconds:.0f} s",
        f"{os.getloadavg()[0]:.1f}",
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
        "Load",
    ]
    print(f"| {' | '.join(columns)} |\n|{'---|' * len(columns)}")
    met = sum(map(compare, networks))
    print(
        f"\nWithin {MOST_SLOWDOWN:.0%} of the best step, and quicker than the runs: {met} of {len(networks)}"
    )


if __name__ == "__main__":
    main(sys.argv[1:] or list(NETWORKS))
