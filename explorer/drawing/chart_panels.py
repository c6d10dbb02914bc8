"""What the sweep's chart shows, one panel above another."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from explorer.analysis.sweep import Measurement, Recommendation, Sweep
from explorer.readers.stored.measurements import seconds_text

WARNING = "var(--fx-warning, #d97706)"
_HEADROOM = 4
"""The time axis ends at this multiple of the shortest time. A slower limit is never chosen."""


class Marks(NamedTuple):
    """Points of one kind, as (limit, value). Without a value, a point sits at the top."""

    label: str
    shape: str
    colour: str
    points: Sequence[tuple[int, float | None]]


@dataclass(frozen=True)
class Panel:
    title: str
    number_text: Callable[[float], str]
    count: str | None = None
    """Which of a plateau's counts is drawn as steps."""
    second_count: str | None = None
    marks: list[Marks] = field(default_factory=list)
    curve: Sequence[float] = ()
    """A time for each plateau, drawn as steps where it fits the plot."""
    highest: float | None = None
    allowed: float | None = None


def panels_of(sweep: Sweep, recommendation: Recommendation) -> Iterator[Panel]:
    def measured(label: str, shape: str, value: Callable[[Measurement], float | None]) -> Marks:
        points = [(each.limit, value(each)) for each in sweep.measured_limits if value(each) is not None]
        return Marks(label, shape, "currentColor", points)

    if sweep.timings:
        yield _timed("Step", "step_seconds", sweep)
        yield _timed("Compile", "compile_seconds", sweep, recommendation.allowed_seconds)
    rises = [(each.first, each.counts.kernels) for each in sweep.plateaus if each.kernels_gained]
    real = measured("real", "diamond", lambda each: each.real_kernels)
    yield Panel(
        "Kernels",
        short_number,
        "kernels",
        "distinct_kernels",
        [Marks("more kernels", "triangle", WARNING, rises), real],
    )
    yield Panel("Ops in the largest kernel", short_number, "largest_kernel")
    if any(each.counts.unsized_tensors for each in sweep.plateaus):
        yield Panel("Boundary tensors", short_number, "boundary_tensors")
    else:
        yield Panel("Boundary bytes", _bytes_text, "boundary_bytes")
    if sweep.measured_limits:
        failures = [(each.limit, None) for each in sweep.measured_limits if each.failure]
        times = [
            measured("whole script", "ring", lambda each: each.total_seconds),
            measured("compile", "diamond", lambda each: each.compile_seconds),
            Marks("did not finish", "cross", WARNING, failures),
        ]
        yield Panel("Measured time", _time_text, marks=times)
    if (steps := measured("step", "diamond", lambda each: each.step_seconds)).points:
        yield Panel("Measured step", _time_text, marks=[steps])


def _timed(title: str, time: str, sweep: Sweep, allowed: float | None = None) -> Panel:
    curve = [getattr(sweep.timing(plateau), time, None) or math.inf for plateau in sweep.plateaus]
    least = min(curve) if min(curve) < math.inf else 1
    highest = max(_HEADROOM * least, 1.2 * (allowed or 0))
    built = [(each.limit, getattr(each, time)) for each in sweep.timings if each.basis == "built"]
    marks = [
        Marks(
            "built",
            "diamond",
            "currentColor",
            [(at, value) for at, value in built if value and value <= highest],
        ),
        Marks("not built", "cross", WARNING, [(at, None) for at, value in built if not value]),
    ]
    return Panel(
        f"{title} time, estimated", _time_text, marks=marks, curve=curve, highest=highest, allowed=allowed
    )


def short_number(number: float) -> str:
    return f"{number:,.0f}" if number < 1e6 else f"{number:.3g}".replace("e+0", "e").replace("e+", "e")


def _bytes_text(size: float) -> str:
    power = min(int(math.log10(max(size, 1))) // 3, 5)
    return f"{float(f'{size / 1000**power:.3g}'):g} {('B', 'kB', 'MB', 'GB', 'TB', 'PB')[power]}"


def _time_text(seconds: float) -> str:
    return seconds_text(seconds) or ""
