"""What a whole run of a script took under one setting, and how to read that back from JSON."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any

from explorer.fusion.reason import counted
from explorer.graph import InputError

OWN, FUSION_OFF, TRIED = "the script's own", "fusion off", "tried"
TIMES = ("compile_seconds", "total_seconds", "step_seconds")


@dataclass(frozen=True)
class Measurement:
    """None stands for what was not measured."""

    limit: int
    compile_seconds: float | None = None
    """Over all the graphs that the script compiled, from an empty kernel cache."""
    total_seconds: float | None = None
    """From the start of the script to its end."""
    step_seconds: float | None = None
    """The median of the runs."""
    real_kernels: int | None = None
    """The kernel files that MindSpore wrote: one for each distinct kernel."""
    failure: str | None = None
    """Why the script did not finish."""
    flags: str | None = None
    setting: str | None = None
    """Why these flags were run, unless they are the script's own with another limit."""
    runs: int | None = None
    step_spread: float | None = None
    """The slowest run's step less the fastest's."""
    verdict: str | None = None
    """How its step compares with that under the script's own flags."""

    @property
    def is_of_a_limit(self) -> bool:
        """It has the flags of the sweep beside it. A script whose own run fuses nothing has none."""
        return self.setting is None or (self.setting == OWN and self.flags is not None)

    @property
    def text(self) -> str:
        times = {"compile": self.compile_seconds, "total": self.total_seconds, "step": self.step_seconds}
        known = [f"{name} {seconds_text(seconds)}" for name, seconds in times.items() if seconds is not None]
        known += [counted(self.real_kernels, "real kernel")] if self.real_kernels is not None else []
        subject = f"at limit {self.limit}" if self.is_of_a_limit else f"with {self.flags or self.setting}"
        return f"Measured {subject}: " + ", ".join(filter(None, [*known, self.verdict, self.failure]))


def seconds_text(seconds: float | None) -> str | None:
    """Three digits, in the unit that suits."""
    if seconds is None:
        return None
    scale, unit = (1, "s") if seconds >= 1 or not seconds else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"


def read_measurements(content: str | bytes, file: str = "The measurements") -> tuple[Measurement, ...]:
    """The measurements in what `measure --json` printed. `file` is only for messages."""
    try:
        document = json.loads(content.removeprefix("\ufeff") if isinstance(content, str) else content)
    except json.JSONDecodeError as error:
        raise InputError(f"not JSON: {error.msg}", file, error.lineno) from None
    except (ValueError, RecursionError):
        raise InputError("not JSON", file) from None
    entries = document.get("measurements") if isinstance(document, dict) else None
    if not isinstance(entries, list) or not entries:
        raise InputError("no measurements here; `fusion-explorer measure --json` prints them", file)
    for number, entry in enumerate(entries, 1):
        if fault := _fault(entry):
            raise InputError(f"measurement {number} has no valid {fault!r}", file)
    return tuple(Measurement(**{name: entry.get(name) for name in _KINDS}) for entry in entries)


_KINDS: dict[str, tuple[type, ...]] = {
    "limit": (int,),
    **dict.fromkeys((*TIMES, "step_spread"), (int, float, type(None))),
    **dict.fromkeys(("real_kernels", "runs"), (int, type(None))),
    **dict.fromkeys(("failure", "flags", "setting", "verdict"), (str, type(None))),
}


def _fault(entry: Any) -> str | None:
    """The first key that is missing, of the wrong type or out of range."""
    for name, kinds in _KINDS.items():
        value = entry.get(name) if isinstance(entry, dict) else None
        lowest = 1 if name == "limit" else 0
        if type(value) not in kinds or (isinstance(value, int | float) and not lowest <= value < 2**63):
            return name
    return None
