"""What the real back end did with a run's kernels, in words, as a table and as JSON."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from explorer.analysis.markup import brief, html_table, paragraphs
from explorer.analysis.search.proposal import Proposal
from explorer.analysis.summary import op_types
from explorer.analysis.tables import data_frame, kernel_row
from explorer.fusion.kernel import Kernel
from explorer.fusion.pipeline import Fusion
from explorer.fusion.reason import counted, listed
from explorer.graph.graph import Frame, distinct_lines
from explorer.live.kernel_cache import Built
from explorer.readers.stored.measurements import seconds_text

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = ("kernel", "uses", "ops", "source", "compile", "run", "result")
_NAMED_LINES = 4


def kernel_description(name: str, uses: Sequence[Kernel]) -> str:
    """Describes a kernel by its name, its ops, and the user's lines that they come from."""
    lines = _lines(uses)
    return f"{brief(name)} ({_types(uses[0])}{f'; from {lines}' if lines else ''})"


def _types(kernel: Kernel) -> str:
    return op_types(kernel.body, range(len(kernel.body.ops)))


def _sources(uses: Sequence[Kernel]) -> list[str]:
    return list(map(str, _frames(uses)))


def _frames(uses: Sequence[Kernel]) -> list[Frame]:
    lines = distinct_lines(op.source for use in uses for op in use.body.ops)
    return sorted(lines, key=lambda line: (line.is_uncertain, line))


def _lines(uses: Sequence[Kernel]) -> str:
    names = [line.short for line in _frames(uses)]
    if len(names) > _NAMED_LINES + 1:
        names[_NAMED_LINES:] = [counted(len(names) - _NAMED_LINES, "other line")]
    return listed(names) if names else ""


@dataclass(frozen=True)
class BuiltKernel:
    """One distinct kernel."""

    name: str
    uses: tuple[Kernel, ...]
    built: Built | None
    """None if it was not tried, or nothing could be learnt."""

    @property
    def failure(self) -> str | None:
        return self.built.fault if self.built else None

    @property
    def sources(self) -> list[str]:
        return _sources(self.uses)

    @property
    def types(self) -> str:
        return _types(self.uses[0])

    @property
    def lines(self) -> str:
        return _lines(self.uses)

    @property
    def description(self) -> str:
        return kernel_description(self.name, self.uses)

    def to_json(self) -> dict[str, Any]:
        built = self.built or Built()
        return {
            "name": self.name,
            "source": kernel_row(self.uses[0])["source"],
            "compile_seconds": built.compile_seconds,
            "run_seconds": built.run_seconds,
            "failure": built.fault,
            "builds": None if self.built is None else not built.fault,
            "values_agree": None if built.value_error is None else not built.value_error,
            "uses": len(self.uses),
            "ops": [op.type for op in self.uses[0].body.ops],
            "sources": self.sources,
        }

    def row(self) -> Sequence[object]:
        """Returns the kernel's cells for a table with `COLUMNS`."""
        built = self.built or Built()
        times = map(seconds_text, (built.compile_seconds, built.run_seconds))
        outcomes = {
            "not known": self.built is None,
            "too slow": built.overran,
            "fails": built.failure,
            "wrong values": built.value_error,
            "builds, right values": built.value_error == 0,
        }
        result = next((text for text, holds in outcomes.items() if holds), "builds")
        return brief(self.name), len(self.uses), self.types, self.lines, *times, result


@dataclass(frozen=True, eq=False, repr=False)
class Build:
    fusion: Fusion
    kernels: tuple[BuiltKernel, ...]
    """Those that fail come first, and then the slowest to compile."""
    mindspore: str | None
    """The version that built them."""
    obstacle: str | None = None
    """Why none of them can be built here."""
    fixes: tuple[Proposal, ...] = ()
    """The narrowest first."""

    @property
    def failures(self) -> list[BuiltKernel]:
        return [kernel for kernel in self.kernels if kernel.failure]

    @property
    def builds(self) -> bool | None:
        """None where that is not known."""
        if self.obstacle:
            return None
        return False if self.failures else all(kernel.built for kernel in self.kernels) or None

    @property
    def headline(self) -> str:
        if self.obstacle or not self.kernels:
            return self.obstacle or "There is no kernel to build."
        results = [kernel.built for kernel in self.kernels if kernel.built]
        total, unknown = counted(len(self.kernels), "distinct kernel"), len(self.kernels) - len(results)
        rest = f" Nothing is known of {unknown:,} of them." if unknown else ""
        if self.failures:
            wrong = sum(bool(built.value_error) for built in results)
            how = "cannot build" if any(built.failure for built in results) else "is too slow to build"
            counts = {how: len(self.failures) - wrong, "computes wrong values in": wrong}
            faults = listed([f"{verb} {count:,}" for verb, count in counts.items() if count])
            return f"MindSpore {self.mindspore} {faults} of {total}.{rest}"
        share = f"{len(results):,} of {total}" if unknown else total
        if any(built.is_dry_run for built in results):
            return f"DVM generates the code of {share}, in a dry run that gives no times.{rest}"
        if compared := sum(built.value_error == 0 for built in results):
            which = "Their outputs" if compared == len(results) else f"The outputs of {compared:,} of them"
            rest = f" {which} were compared with a plain evaluation, and agree.{rest}"
        seconds = seconds_text(sum(built.compile_seconds or 0 for built in results))
        return (
            f"MindSpore {self.mindspore} builds {share}, in {seconds} of CPU time.{rest}"
            if results
            else rest.strip()
        )

    @property
    def findings(self) -> list[str]:
        """Sentences: the headline, each failure, and each fix."""
        failures = [f"{kernel.description}: {kernel.failure}" for kernel in self.failures]
        return [self.headline, *failures, *(f"{fix.text} {fix.line}" for fix in self.fixes)]

    @property
    def table(self) -> pd.DataFrame:
        """A row for each distinct kernel."""
        return data_frame(kernel.to_json() for kernel in self.kernels)

    def to_json(self) -> dict[str, Any]:
        return {
            "text": self.headline,
            "mindspore": self.mindspore,
            "builds": self.builds,
            "kernels": [kernel.to_json() for kernel in self.kernels],
            "fixes": [fix.to_json() for fix in self.fixes],
        }

    def __repr__(self) -> str:
        return "\n".join(self.findings)

    def _repr_html_(self) -> str:
        return paragraphs(self.findings) + html_table(COLUMNS, [kernel.row() for kernel in self.kernels])
