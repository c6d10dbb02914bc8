"""A finished sweep, in words, as a table and as JSON."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from explorer.analysis.export import JSON_FORMAT
from explorer.analysis.markup import html_table, paragraphs
from explorer.analysis.sweep.counts import LABELS, Counts, Plateau
from explorer.analysis.sweep.recommend import Recommendation, Rule, recommend
from explorer.fusion.flag_check import switch_warning
from explorer.fusion.flags import LIMIT
from explorer.fusion.pipeline import Fusion
from explorer.fusion.reason import counted, listed
from explorer.readers.measurements import TIMES, Measurement, seconds_text

if TYPE_CHECKING:
    import pandas as pd

Stop = Literal["settled", "twice-the-limit", "max-limit"]

PLATEAU_COLUMNS = ("limits", *LABELS.values(), "note")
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
_NAMED_RISES = 5


@dataclass(frozen=True, eq=False, repr=False)
class Sweep:
    """The exact result of a run at every size limit, as plateaus."""

    fusion: Fusion
    cluster: str | None
    """None for the whole model."""
    plateaus: tuple[Plateau, ...]
    stop: Stop
    current: Counts
    """At the run's own limit, which may lie beyond the plateaus."""
    bound_clusters: tuple[str, ...]
    """The clusters in which a higher limit would change a decision."""
    dvm_cap: int | None
    """The cap that overrides higher limits, if this target and release have one."""
    measurements: tuple[Measurement, ...] = ()

    @property
    def limit(self) -> int:
        """The run's own limit, as the splitter applies it."""
        return self.fusion.settings.limit

    @property
    def binds(self) -> bool:
        return bool(self.bound_clusters)

    def at(self, limit: int) -> Plateau | None:
        """The plateau of that limit, if the sweep went so far."""
        return next((plateau for plateau in self.plateaus if plateau.holds(limit)), None)

    def recommend(
        self, *, size_weight: float = 1.0, max_kernel: int | None = None, up_to: int | None = None
    ) -> Recommendation:
        """The knee of boundary traffic against the largest kernel.

        A higher `size_weight` favours small kernels, which compile faster; at 0 traffic alone decides.
        `max_kernel` bounds a kernel's ops. Only `up_to` admits limits above the current one.
        """
        rule = Rule(size_weight, max_kernel, up_to)
        found = recommend(self.plateaus, self.fusion.settings, self.current, self.binds, rule)
        warning = None if found.is_current else switch_warning(self.fusion.settings, self.fusion.model)
        return replace(found, advice=f"{found.advice} {warning}") if warning else found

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

    @cached_property
    def findings(self) -> tuple[str, ...]:
        """Sentences. The first says whether the limit binds."""
        found = (self._binding(), self._extent(), self._rises(), self._cap(), self._unsized())
        return tuple(filter(None, found))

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
        table = table[[*self._row(self.plateaus[0]), *last]]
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

    def plateau_rows(self, recommendation: Recommendation) -> list[Sequence[object]]:
        """For a reader, under `PLATEAU_COLUMNS`."""
        return [
            (each.span, *(getattr(each.counts, name) for name in LABELS), self.note(each, recommendation))
            for each in self.plateaus
        ]

    def measured_rows(self, recommendation: Recommendation) -> list[Sequence[object]]:
        """For a reader, under `MEASURED_COLUMNS`."""
        rows: list[Sequence[object]] = []
        for each in (each for each in self.measurements if not each.setting):
            times = [seconds_text(getattr(each, name)) for name in TIMES]
            plateau = self.at(each.limit)
            names = "distinct_kernels", "largest_kernel", "boundary_bytes"
            counts = [plateau and getattr(plateau.counts, name) for name in names]
            note = each.failure or (plateau and self.note(plateau, recommendation))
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
                each.failure or each.verdict,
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

    def _row(self, plateau: Plateau) -> dict[str, Any]:
        return {
            "from": plateau.first,
            "to": plateau.last,
            **plateau.counts._asdict(),
            "kernels_gained": plateau.kernels_gained,
            "capped": plateau.capped,
            "current": plateau.holds(self.limit),
        }

    def _binding(self) -> str:
        flag, subject = self.fusion.settings[LIMIT], "this cluster" if self.cluster else "this model"
        largest = f"the largest kernel has {counted(self.current.largest_kernel, 'op')}"
        if self.binds:
            where = "" if self.cluster else f" in {counted(len(self.bound_clusters), 'cluster')}"
            trims = counted(self.current.trims, "proposal")
            return f"The limit of {flag} binds{where}: it trims {trims}, and {largest}."
        cause = f"DVM's cap of {self.dvm_cap} decides" if self.current.trims else largest
        return f"The limit of {flag} does not bind on {subject}: {cause}, and raising it changes nothing."

    def _extent(self) -> str:
        last, found = self.plateaus[-1], counted(len(self.plateaus), "plateau")
        if self.stop == "settled":
            return f"{found}; from limit {last.first} up, nothing changes any more."
        why = "twice the current limit" if self.stop == "twice-the-limit" else "as asked"
        return f"{found}; the sweep stops at {last.last}, {why}. Higher limits still change decisions."

    def _rises(self) -> str | None:
        rises = [f"{each.first} (+{each.kernels_gained})" for each in self.plateaus if each.kernels_gained]
        if len(rises) > _NAMED_RISES:
            rises[_NAMED_RISES:] = [counted(len(rises) - _NAMED_RISES, "other limit")]
        return f"A higher limit gives more kernels at {listed(rises)}." if rises else None

    def _cap(self) -> str | None:
        if self.dvm_cap is None:
            return None
        trims = self.plateaus[-1].counts.trims
        effect = f", and there trims {counted(trims, 'proposal')}" if self.plateaus[-1].capped else ""
        return (
            f"In this release DVM caps an area at {self.dvm_cap} ops: it overrides any higher limit{effect}."
        )

    def _unsized(self) -> str | None:
        if not any(plateau.counts.unsized_tensors for plateau in self.plateaus):
            return None
        return "Some shapes are dynamic: the boundary bytes leave out the tensors of unknown size."

    def __repr__(self) -> str:
        return "\n".join([*self.findings, repr(self.recommend()), *(m.text for m in self.measurements)])

    def _repr_html_(self) -> str:
        advice = self.recommend()
        parts = [paragraphs(self.findings), advice._repr_html_()]
        measured = (TRIED_COLUMNS, self.tried_rows()), (MEASURED_COLUMNS, self.measured_rows(advice))
        parts += [html_table(columns, rows) for columns, rows in measured if rows]
        return "".join([*parts, html_table(PLATEAU_COLUMNS, self.plateau_rows(advice))])
