"""The sweep as small step charts, stacked over one axis of limits.

Text and axes take the page's colour. Every mark has a shape or a label of its own, so none leans on colour.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from typing import NamedTuple

from explorer.analysis.sweep import Plateau, Recommendation, Sweep
from explorer.analysis.sweep.counts import LABELS
from explorer.drawing import svg
from explorer.drawing.chart_panels import WARNING, Marks, Panel, panels_of, short_number
from explorer.fusion.settings import NO_LIMIT

_LEFT, _RIGHT, _TOP, _BOTTOM = 62, 14, 24, 42
_HEADING, _PLOT = 32, 96

_SHAPES = {
    "triangle": "l4.5 8h-9z",
    "diamond": "m0 -5l5 5l-5 5l-5 -5z",
    "ring": "m-4 0a4 4 0 1 0 8 0a4 4 0 1 0 -8 0",
    "cross": "m-4 -4l8 8m0 -8l-8 8",
}
_STYLE = ".fx-plateau:hover{fill:currentColor;fill-opacity:.14}"


class _Marker(NamedTuple):
    """A size limit that is marked by a vertical line through all panels."""

    label: str
    limit: int
    colour: str
    dashes: str


def sweep_chart(sweep: Sweep, recommendation: Recommendation | None = None, *, width: int = 640) -> str:
    """Returns the chart as scalable SVG. Each plateau is a `rect.fx-plateau` with a `data-limit`."""
    return _Chart(sweep, recommendation or sweep.recommend(), width).draw()


class _Chart:
    def __init__(self, sweep: Sweep, recommendation: Recommendation, width: int) -> None:
        self._sweep, self._recommendation, self._width = sweep, recommendation, width
        self._panels = list(panels_of(sweep, recommendation))
        self._right, self._bottom = width - _RIGHT, _TOP + len(self._panels) * (_HEADING + _PLOT)
        last = sweep.plateaus[-1]
        # A last plateau without end gets a short stretch, unless something on it is worth showing.
        shown = min(max(last.last, sweep.limit), 3 * last.first // 2 + 3) if last.is_final else last.last
        self._end = 0.5 + max(shown, last.first, *(each.limit for each in sweep.measured_limits))

    def draw(self) -> str:
        height = self._bottom + _BOTTOM
        parts = [
            f"<desc>{escape(' '.join(self._sweep.findings))}</desc><style>{_STYLE}</style>",
            *self._cap(),
            *self._axis(),
            *self._markers(),
            *(part for index, panel in enumerate(self._panels) for part in self._panel(panel, index)),
            *map(self._target, self._sweep.plateaus),
        ]
        return svg.document(self._width, height, "The sweep of the size limit", parts)

    def _x(self, limit: float) -> float:
        start = 0.75
        share = math.log(min(max(limit, start), self._end) / start) / math.log(self._end / start)
        return _LEFT + share * (self._right - _LEFT)

    def _edges(self, plateau: Plateau) -> tuple[float, float]:
        return self._x(plateau.first - 0.5), self._x(self._end if plateau.is_final else plateau.last + 0.5)

    def _plots(self) -> list[int]:
        """The y coordinate of the top of each panel's plot."""
        return [_TOP + index * (_HEADING + _PLOT) + _HEADING for index in range(len(self._panels))]

    def _uprights(self, x: float) -> str:
        """Returns the SVG path of a vertical line through every plot, with gaps for the headings."""
        return "".join(f"M{x:.1f} {top}v{_PLOT}" for top in self._plots())

    def _axis(self) -> Iterator[str]:
        steps = (1, 2, 5) if self._end < 1e4 else (1,)
        decades = range(0, len(str(int(self._end))), 1 if self._end < 1e9 else 3)
        for tick in (step * 10**decade for decade in decades for step in steps):
            if tick < self._end:
                yield svg.line(self._uprights(self._x(tick)), opacity=0.1)
                yield svg.text(self._x(tick), self._bottom + 16, short_number(tick), "middle")
        yield svg.text(
            (_LEFT + self._right) / 2, self._bottom + 35, "composite_op_limit_size (log scale)", "middle"
        )

    def _cap(self) -> Iterator[str]:
        cap = self._sweep.dvm_cap
        if cap is None or cap + 0.5 >= self._end:
            return
        x = self._x(cap + 0.5)
        for top in self._plots():
            yield (
                f'<rect class="fx-cap" x="{x:.1f}" y="{top}" width="{self._right - x:.1f}" height="{_PLOT}" '
                f'style="fill:{WARNING}" fill-opacity=".16"/>'
            )
        yield svg.text(self._right, self._bottom + 35, f"shaded: DVM caps at {cap}", "end")

    def _marked(self) -> list[_Marker]:
        limit, advice = self._sweep.limit, self._recommendation
        name = "current: no limit" if limit == NO_LIMIT else f"current {limit}"
        current = _Marker(name + " →" * (limit > self._end), limit, "currentColor", "none")
        if advice.is_current:
            return [current]
        recommended = _Marker(f"recommended {advice.limit}", advice.limit, svg.GOOD, "5 3")
        return sorted([current, recommended], key=lambda marker: marker.limit)

    def _markers(self) -> Iterator[str]:
        markers = self._marked()
        places = [self._x(max(marker.limit, 1)) for marker in markers]
        halves = [len(marker.label) * svg.CHARACTER * 0.6 + 6 for marker in markers]
        for marker, x, centre in zip(markers, places, _spread(places, halves, self._width), strict=True):
            yield svg.line(f"M{x:.1f} {_TOP - 6}v10{self._uprights(x)}", marker.colour, 1.5, marker.dashes)
            yield svg.text(centre, _TOP - 11, marker.label, "middle", bold=True)

    def _panel(self, panel: Panel, index: int) -> Iterator[str]:
        top, plateaus = self._plots()[index], self._sweep.plateaus
        values = [getattr(each.counts, panel.count) for each in plateaus] if panel.count else []
        values += [value for marks in panel.marks for _, value in marks.points if value]
        highest = _rounded_up(panel.highest or max(values, default=0))

        def y(value: float | None) -> float:
            return top + (6 if value is None else _PLOT * (1 - min(value / highest, 1)))

        for value, opacity in ((0, 0.5), (highest, 0.1)):
            yield svg.line(f"M{_LEFT} {y(value):.1f}H{self._right}", opacity=opacity)
            yield svg.text(_LEFT - 6, y(value) + 4, panel.number_text(value) if value else "0", "end")
        for count, width, dashes in ((panel.second_count, 1.5, "2 2"), (panel.count, 2, "none")):
            if count:
                yield svg.line(
                    self._steps(y(getattr(each.counts, count)) for each in plateaus),
                    svg.ACCENT,
                    width,
                    dashes,
                )
        if panel.curve:
            yield svg.line(
                self._steps(y(each) if each <= highest else None for each in panel.curve), svg.ACCENT, 2
            )
        if panel.allowed:
            yield svg.line(f"M{_LEFT} {y(panel.allowed):.1f}H{self._right}", dashes="2 3", opacity=0.7)
            yield svg.text(_LEFT + 4, y(panel.allowed) - 4, f"allowed: {panel.number_text(panel.allowed)}")
        for marks in panel.marks:
            lift = 12 if marks.shape == "triangle" else 0
            yield from (_mark(marks, self._x(limit), y(value) - lift) for limit, value in marks.points)
        yield from self._heading(panel, top - 10)

    def _steps(self, heights: Iterable[float | None]) -> str:
        """Draws one height for each plateau as a step curve. A height of None leaves a gap."""
        path, is_open = "", False
        for y, plateau in zip(heights, self._sweep.plateaus, strict=True):
            left, right = self._edges(plateau)
            if y is not None:
                path += f"{'V' if is_open else f'M{left:.1f} '}{y:.1f}H{right:.1f}"
            is_open = y is not None
        return path

    def _heading(self, panel: Panel, baseline: float) -> Iterator[str]:
        title = panel.title
        if panel.count:
            counts = self._sweep.current, self._recommendation.counts
            now, then = (panel.number_text(getattr(each, panel.count)) for each in counts)
            title += f": {now}" if self._recommendation.is_current else f": {now} now, {then} recommended"
        yield svg.text(_LEFT, baseline, title, bold=True)
        x: float = self._right
        for marks in reversed([marks for marks in panel.marks if marks.points]):
            x -= len(marks.label) * svg.CHARACTER
            yield svg.text(x, baseline, marks.label)
            yield _mark(marks, x - 9, baseline - (8 if marks.shape == "triangle" else 4))
            x -= 22
        if panel.second_count:
            x -= len("distinct") * svg.CHARACTER
            yield svg.text(x, baseline, "distinct")
            yield svg.line(f"M{x - 18:.1f} {baseline - 4}h14", svg.ACCENT, 1.5, "2 2")

    def _target(self, plateau: Plateau) -> str:
        left, right = self._edges(plateau)
        note = self._sweep.note(plateau, self._recommendation)
        lines = [f"Limit {plateau.span}" + (f" ({note})" if note else "")]
        lines += [f"{label}: {getattr(plateau.counts, name):,}" for name, label in LABELS.items()]
        measured = [each.text for each in self._sweep.measured_limits if plateau.holds(each.limit)]
        measured += [timing.text] if (timing := self._sweep.timing(plateau)) else []
        lines += "\n".join(measured).splitlines()
        title = escape("\n".join("".join(filter(str.isprintable, line)) for line in lines))  # else not XML
        return (
            f'<rect class="fx-plateau" data-limit="{plateau.first}" x="{left:.2f}" y="{_TOP}" '
            f'width="{right - left:.2f}" height="{self._bottom - _TOP}" fill="transparent">'
            f"<title>{title}</title></rect>"
        )


def _spread(places: Sequence[float], halves: Sequence[float], width: float) -> list[float]:
    """Returns the centres of one or two labels, moved so that they neither collide nor stick out."""
    overlap = max(sum(halves) - (places[-1] - places[0]), 0) if len(places) == 2 else 0
    first = max(places[0] - overlap / 2, halves[0])
    if len(places) == 1:
        return [min(first, width - halves[0])]
    second = min(max(places[1], first + sum(halves)), width - halves[1])
    return [min(first, second - sum(halves)), second]


def _rounded_up(value: float) -> float:
    if value <= 0:
        return 1
    decade = 10.0 ** math.floor(math.log10(value))
    steps: Iterable[float] = (1, 2, 3, 4, 5, 6, 8, 10) if decade == 1 else (1, 1.5, 2, 3, 4, 5, 6, 8, 10)
    return next((step * decade for step in steps if step * decade >= value), value)


def _mark(marks: Marks, x: float, y: float) -> str:
    is_solid = marks.shape in ("triangle", "diamond")
    paint = f"fill:{marks.colour}" if is_solid else f"fill:none;stroke:{marks.colour};stroke-width:1.6"
    return f'<path class="fx-{marks.shape}" d="M{x:.1f} {y:.1f}{_SHAPES[marks.shape]}" style="{paint}"/>'
