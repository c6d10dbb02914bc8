"""A finished sweep, in words, as a table and as JSON."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from explorer.analysis.export import JSON_FORMAT
from explorer.analysis.markup import html_table, paragraphs
from explorer.analysis.search.paste import reminders
from explorer.analysis.sweep.counts import LABELS, Plateau
from explorer.analysis.sweep.plateaus import Plateaus
from explorer.analysis.sweep.recommend import Recommender
from explorer.analysis.sweep.recommendation import BUDGET, Recommendation, Rule
from explorer.fusion.flags import LIMIT
from explorer.fusion.reason import counted
from explorer.readers.stored.measurements import TIMES, Measurement, seconds_text

if TYPE_CHECKING:
    import pandas as pd

MEASURED_COLUMNS = (
    "limit",
    "compile",
    "total",
    "step",
    "real kernels",
    "distinct kernels",
    "largest kernel",
    "boundary bytes",
    "note",
)
TRIED_COLUMNS = ("setting", "flags", "compile", "step", "spread", "runs", "against the script's own")
_TIMED_LABELS = {name: LABELS[name] for name in ("kernels", "largest_kernel")}
_TIME_KEYS = ("compile_seconds", "step_seconds", "basis", "failure", "slowest_kernel")
_TIME_COLUMNS = ("compile", "step", "basis")


@dataclass(frozen=True, eq=False, repr=False)
class Sweep(Plateaus):
    """The result of a run at every size limit, with any times that were measured."""

    measurements: tuple[Measurement, ...] = ()
    """Of whole runs."""
    timings: tuple[Measurement, ...] = ()
    """For each plateau, from its kernels."""
    budget: float = BUDGET
    """The one for which the timings were sought."""

    def recommend(
        self,
        *,
        max_kernel: int | None = None,
        up_to: int | None = None,
        budget: float | None = None,
    ) -> Recommendation:
        """With times, the fastest step that compiles within `budget` times the quickest, by default twice.

        Without, the limit is lowered only for a kernel with the sign of a slow compile. `max_kernel`
        bounds a kernel's ops, and `up_to` the limit.
        """
        rule = Rule(max_kernel, up_to, self.budget if budget is None else budget)
        chooser, runs = Recommender(self, rule), self.measured_limits
        right = [each for each in runs if not each.changed_values]
        found = chooser.by_times(right if len(runs) > 1 else self.timings) or chooser.by_signs()
        needs = [] if found.is_current else reminders(self.fusion)
        return replace(found, advice=" ".join([*needs, found.advice]))

    def timing(self, plateau: Plateau) -> Measurement | None:
        return self._timings.get(plateau.first)

    def with_measurements(self, measurements: Iterable[Measurement]) -> Sweep:
        return replace(
            self,
            measurements=tuple(
                sorted(measurements, key=lambda each: (bool(each.setting), not each.setting and each.limit))
            ),
        )

    @property
    def measured_limits(self) -> list[Measurement]:
        """The measurements that lie on its plateaus, since they differ in the limit alone."""
        return [each for each in self.measurements if each.is_of_a_limit]

    @property
    def table(self) -> pd.DataFrame:
        """A row for each plateau; with measurements, one for each that falls on it."""
        import pandas as pd  # slow to import

        measured: dict[Plateau | None, list[dict[str, Any]]] = {}
        for each in self.measurements:
            row = {"measured_limit" if key == "limit" else key: value for key, value in asdict(each).items()}
            measured.setdefault(self.at(each.limit) if each.is_of_a_limit else None, []).append(row)
        rows = [self._row(each) | extra for each in self.plateaus for extra in measured.get(each, [{}])]
        table = pd.DataFrame(rows + measured.get(None, []))
        if not self.measurements:
            return table
        last = ["measured_limit", *(field.name for field in fields(Measurement)[1:])]
        table = table[list(dict.fromkeys([*self._row(self.plateaus[0]), *last]))]
        return table.convert_dtypes().astype(dict.fromkeys((*TIMES, "step_spread"), "Float64"))

    def to_json(self, recommendation: Recommendation | None = None) -> dict[str, Any]:
        return {
            "format": JSON_FORMAT,
            "cluster": self.cluster,
            "limit": self.fusion.settings[LIMIT],
            "binds": self.binds,
            "stop": self.stop,
            "dvm_cap": self.dvm_cap,
            "findings": list(self.findings),
            "recommendation": (recommendation or self.recommend()).to_json(),
            "plateaus": [self._row(plateau) for plateau in self.plateaus],
            "measurements": [asdict(each) for each in self.measurements],
        }

    def plateau_table(self, recommendation: Recommendation) -> tuple[Sequence[str], list[Sequence[object]]]:
        """For a reader: the columns, and a row for each plateau. Times take the place of most counts."""
        labels = _TIMED_LABELS if self.timings else LABELS
        rows: list[Sequence[object]] = []
        for plateau in self.plateaus:
            cells = [plateau.span, *(getattr(plateau.counts, name) for name in labels)]
            notes = [self.note(plateau, recommendation)]
            if timing := self.timing(plateau):
                cells += [timing.compile_text, seconds_text(timing.step_seconds), timing.basis]
                notes.append(timing.failure or "")
            elif self.timings:
                cells += [None] * len(_TIME_COLUMNS)
            rows.append([*cells, ", ".join(filter(None, notes))])
        return ("limits", *labels.values(), *(_TIME_COLUMNS if self.timings else ()), "note"), rows

    def measured_rows(self, recommendation: Recommendation) -> list[Sequence[object]]:
        """For a reader, under `MEASURED_COLUMNS`."""
        rows: list[Sequence[object]] = []
        for each in (each for each in self.measurements if not each.setting):
            times = [seconds_text(getattr(each, name)) for name in TIMES]
            plateau = self.at(each.limit)
            names = "distinct_kernels", "largest_kernel", "boundary_bytes"
            counts = [plateau and getattr(plateau.counts, name) for name in names]
            note = each.failure or each.changed_values or (plateau and self.note(plateau, recommendation))
            rows.append((each.limit, *times, each.real_kernels, *counts, note))
        return rows

    def tried_rows(self) -> list[Sequence[object]]:
        """For a reader, under `TRIED_COLUMNS`. The limits are among them if they were repeated."""
        return [
            (
                each.setting or f"limit {each.limit}",
                each.flags,
                *map(seconds_text, (each.compile_seconds, each.step_seconds, each.step_spread)),
                each.runs,
                each.failure or "; ".join(filter(None, [each.verdict, each.changed_values])),
            )
            for each in self.measurements
            if each.setting or each.step_spread is not None
        ]

    def note(self, plateau: Plateau, recommendation: Recommendation) -> str:
        """What is special about a plateau, if anything."""
        notes = {
            "current": plateau.holds(self.limit),
            "recommended": plateau.holds(self.limit if recommendation.is_current else recommendation.limit),
            f"+{counted(plateau.kernels_gained, 'kernel')}": plateau.kernels_gained,
            "DVM cap": plateau.capped,
        }
        return ", ".join(text for text, applies in notes.items() if applies)

    @cached_property
    def _timings(self) -> dict[int, Measurement]:
        return {each.limit: each for each in self.timings}

    def _row(self, plateau: Plateau) -> dict[str, Any]:
        timing = self.timing(plateau)
        times = {name: getattr(timing, name) for name in _TIME_KEYS} if timing else {}
        return {
            "from": plateau.first,
            "to": plateau.last,
            **plateau.counts._asdict(),
            "kernels_gained": plateau.kernels_gained,
            "capped": plateau.capped,
            "current": plateau.holds(self.limit),
            **times,
        }

    def __repr__(self) -> str:
        return "\n".join([*self.findings, repr(self.recommend()), *(m.text for m in self.measurements)])

    def _repr_html_(self) -> str:
        advice = self.recommend()
        parts = [paragraphs(self.findings), advice._repr_html_()]
        measured = (
            (TRIED_COLUMNS, self.tried_rows()),
            (MEASURED_COLUMNS, self.measured_rows(advice)),
        )
        parts += [html_table(columns, rows) for columns, rows in measured if rows]
        return "".join([*parts, html_table(*self.plateau_table(advice))])
