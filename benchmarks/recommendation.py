"""The recommended limit beside the default one, on the real compiler: python -m benchmarks.recommendation

Prints the table of docs/tuning.md. It takes several minutes and needs a quiet machine. Name networks as
arguments to measure only those.
"""

import sys
from pathlib import Path

from benchmarks.real_pass import mindspore_python
from explorer.analysis.sweep import Measurement, sweep
from explorer.fusion.pipeline import fuse
from explorer.fusion.settings import Settings
from explorer.live.capture import capture
from explorer.live.measure import at_limit, measure
from explorer.live.script import Script
from explorer.readers.measurements import seconds_text

SCRIPT = Path(__file__).with_name("timed_networks.py")
NETWORKS = ("forces", "lorenz", "mixture")
TIMEOUT = 540
LEAST_SPEEDUP, MOST_SLOWDOWN = 5.0, 0.20
"""The targets for `forces`. The other networks are only reported."""


def compare(network: str) -> tuple[Measurement, Measurement]:
    """The default limit and the recommended one, measured as `fusion-explorer measure` does."""
    python = mindspore_python()
    model = capture(SCRIPT, [network], python=python).model
    swept = sweep(fuse(model, Settings.for_model(model)))
    if not swept.binds:
        sys.exit(f"The limit does not bind on {network}.")
    wanted = [at_limit(swept.fusion.settings, limit) for limit in (swept.limit, swept.recommend().limit)]
    default, recommended = measure(Script.of(SCRIPT, [network], python), wanted, timeout=TIMEOUT)
    for each, label in ((default, "default"), (recommended, "recommended")):
        counts = swept.at(each.limit).counts
        cells = [f"`{network}`", f"{each.limit} ({label})", counts.distinct_kernels, each.real_kernels]
        if each.failure:
            print(each.failure, file=sys.stderr)
            cells[-1:] = ["", "failed, or ran out of time", ""]
        else:
            cells += [seconds_text(each.compile_seconds), seconds_text(each.step_seconds)]
        cells.append(verdict(default, recommended) if each is recommended else "")
        print(f"| {' | '.join(map(str, cells))} |", flush=True)
    return default, recommended


def ratios(default: Measurement, recommended: Measurement) -> tuple[float, float] | None:
    """How many times as fast the compile is, and by which share the step is slower."""
    if default.failure or recommended.failure:
        return None
    return (
        default.compile_seconds / recommended.compile_seconds,
        recommended.step_seconds / default.step_seconds - 1,
    )


def verdict(default: Measurement, recommended: Measurement) -> str:
    found = ratios(default, recommended)
    return f"compiles {found[0]:.1f}× as fast, step {found[1]:+.0%}" if found else ""


def main(networks: list[str]) -> None:
    print("| Network | Limit | Distinct kernels | Real kernels | Compile | Step | Against the default |")
    print("|---|---|---:|---:|---:|---:|---|")
    results = {network: ratios(*compare(network)) for network in networks}
    if "forces" in results:
        found = results["forces"]
        is_met = found and found[0] >= LEAST_SPEEDUP and found[1] <= MOST_SLOWDOWN
        target = f"at least {LEAST_SPEEDUP:g}× as fast to compile, a step at most {MOST_SLOWDOWN:.0%} slower"
        print(f"\nTarget for forces ({target}): {'met' if is_met else 'MISSED'}")


if __name__ == "__main__":
    main(sys.argv[1:] or list(NETWORKS))
