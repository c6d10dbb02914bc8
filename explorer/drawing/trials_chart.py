"""The trials of a tuning as a dot plot: a row for each setting, and a dot for each of its runs."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Callable, Iterator

from explorer.analysis.tune import Tuning
from explorer.analysis.tune.trials import TimedTrial
from explorer.drawing import svg
from explorer.graph.message import printable
from explorer.readers.stored.measurements import seconds_text
from explorer.readers.stored.tunings import OWN_SETTING

_WIDTH, _MARGIN, _ROW, _AXIS = 640, 24, 38, 42
_LONGEST_LABEL = 72
_PADDING = 1.08
"""The axis reaches this factor beyond the fastest and the slowest run."""
_MOST_TICKS = 8


def trials_chart(tuning: Tuning) -> str:
    """Returns the chart as scalable SVG. Each run is a `circle.fx-run`."""
    trials = tuning.ranked
    steps = [step for trial in trials for step in trial.steps] or [1.0]
    low, high, bottom = min(steps) / _PADDING, max(steps) * _PADDING, len(trials) * _ROW + 4

    def x(seconds: float) -> float:
        return _MARGIN + (_WIDTH - 2 * _MARGIN) * math.log(seconds / low) / math.log(high / low)

    def upright(seconds: float) -> str:
        """A vertical line with a gap at each row's label."""
        return "".join(f"M{x(seconds):.1f} {row * _ROW + 20}v{_ROW - 20}" for row in range(len(trials)))

    parts = [svg.text(_WIDTH / 2, bottom + 35, "step time (log scale)", "middle")]
    for tick in _ticks(low, high):
        parts += [
            svg.line(upright(tick), opacity=0.15),
            svg.text(x(tick), bottom + 16, _time(tick), "middle"),
        ]
    for row, trial in enumerate(trials):
        if trial.setting == OWN_SETTING and trial.step_seconds:
            parts.append(svg.line(upright(trial.step_seconds), width=1.5, dashes="3 2", opacity=0.7))
        parts += _row(trial, tuning, row * _ROW, x)
    return svg.document(_WIDTH, bottom + _AXIS, "The step time of each run, by setting", parts)


def _row(trial: TimedTrial, tuning: Tuning, top: int, x: Callable[[float], float]) -> Iterator[str]:
    is_winner, outcome = trial is tuning.winner, tuning.outcome(trial)
    yield svg.text(_MARGIN, top + 15, _label(trial), bold=is_winner or trial.setting == OWN_SETTING)
    yield svg.text(_WIDTH - _MARGIN, top + 15, outcome, "end", bold=is_winner)
    yield svg.line(f"M{_MARGIN} {top + 29}H{_WIDTH - _MARGIN}", opacity=0.15)
    colour = svg.GOOD if is_winner else "currentColor" if trial.is_thrown_out else svg.ACCENT
    for run in trial.runs:
        if run.step_seconds:
            fill = colour if run.stage == "confirmation" else "transparent"
            yield (
                f'<circle class="fx-run" cx="{x(run.step_seconds):.1f}" cy="{top + 29}" r="4.5" '
                f'style="fill:{fill};stroke:{colour}" fill-opacity=".65" stroke-width="1.5">'
                f"<title>{run.stage}: {_time(run.step_seconds)}</title></circle>"
            )


def _label(trial: TimedTrial) -> str:
    """A long label keeps its thread setting, which may be all that tells two rows apart."""
    words = printable(trial.words)
    flags = words.removesuffix(f", with {trial.setting.threads}")
    threads = words.removeprefix(flags)
    return textwrap.shorten(flags, _LONGEST_LABEL - len(threads), placeholder=" …") + threads


def _ticks(low: float, high: float) -> list[float]:
    """Returns the finest set of round numbers that leaves room for their labels."""
    decades = range(math.floor(math.log10(low)), math.floor(math.log10(high)) + 1)
    for digits in (range(10, 100), range(10, 100, 2), range(10, 100, 5), (10, 15, 20, 30, 50, 70), (10, 30)):
        ticks = [
            tick for power in decades for n in digits if low <= (tick := n * 10.0 ** (power - 1)) <= high
        ]
        if len(ticks) <= _MOST_TICKS:
            return ticks
    return ticks[:: math.ceil(len(ticks) / _MOST_TICKS)]


def _time(seconds: float) -> str:
    return seconds_text(seconds) or ""
