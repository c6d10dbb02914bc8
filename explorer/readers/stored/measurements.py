"""The compile and step times of one setting, and how to read them back from JSON."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Annotated, Literal, TypeVar

import msgspec

from explorer.fusion.reason import counted
from explorer.graph import InputError

OWN, FUSION_OFF, TRIED = "the script's own", "fusion off", "tried"
TIMES = ("compile_seconds", "total_seconds", "step_seconds")
_LONG_SECONDS = 120

Shape = TypeVar("Shape")
Seconds = Annotated[float, msgspec.Meta(ge=0, lt=2.0**63)]
Count = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]


@dataclass(frozen=True)
class Measurement:
    """The times of one setting. None stands for what was not measured."""

    limit: Annotated[int, msgspec.Meta(ge=1, le=2**63 - 1)]
    compile_seconds: Seconds | None = None
    """The sum over all the graphs that the script compiled, starting from an empty kernel cache."""
    total_seconds: Seconds | None = None
    """The time from the start of the script to its end."""
    step_seconds: Seconds | None = None
    """The median of the runs' step times."""
    real_kernels: Count | None = None
    """The number of kernel files that MindSpore wrote, which is one for each distinct kernel."""
    failure: str | None = None
    """Why the script did not finish, or why a kernel did not build."""
    flags: str | None = None
    setting: str | None = None
    """Why these flags were run. It is None if they are the script's own flags with another limit."""
    runs: Count | None = None
    step_spread: Seconds | None = None
    """The step time of the slowest run, less that of the fastest run."""
    verdict: str | None = None
    """How the step time compares with the step time under the script's own flags."""
    basis: Literal["whole run", "built", "estimated"] = "whole run"
    """Where the times come from: the script was run, each kernel was built and timed alone, or some
    kernels were only estimated from similar ones."""
    slowest_kernel: str | None = None
    """Where kernels were built alone: the kernel that fails or compiles slowest, with its source lines."""
    was_stopped: bool = False
    """The user stopped the measuring before all the runs were done."""
    changed_values: str | None = None
    """How its first steps' values differ from those with fusion off, if they do."""

    @property
    def is_of_a_limit(self) -> bool:
        """Whether its flags differ from the sweep's in the limit alone, so that it lies on a plateau."""
        return self.setting is None or (self.setting == OWN and self.flags is not None)

    @property
    def compile_text(self) -> str | None:
        """The compile time. An estimate far beyond any measured kernel says only that the compile is long."""
        is_far = self.basis == "estimated" and (self.compile_seconds or 0) > _LONG_SECONDS
        return f"over {_LONG_SECONDS} s" if is_far else seconds_text(self.compile_seconds)

    @property
    def summary(self) -> str:
        """The compile and step times as a clause, or else the first line of the failure."""
        if self.failure or not self.compile_seconds:
            return (self.failure or "no times").partition("\n")[0].rstrip(".:")
        times = f"compile {self.compile_text}, step {seconds_text(self.step_seconds)}"
        return times + (", by estimate" if self.basis == "estimated" else "")

    @property
    def text(self) -> str:
        times = {"compile": self.compile_seconds, "total": self.total_seconds, "step": self.step_seconds}
        known = [f"{name} {seconds_text(seconds)}" for name, seconds in times.items() if seconds is not None]
        known += [counted(self.real_kernels, "real kernel")] if self.real_kernels is not None else []
        subject = f"at limit {self.limit}" if self.is_of_a_limit else f"with {self.flags or self.setting}"
        return f"Measured {subject}: " + ", ".join(
            filter(None, [*known, self.verdict, self.failure, self.changed_values])
        )


@dataclass
class _Document:
    measurements: Annotated[tuple[Measurement, ...], msgspec.Meta(min_length=1)]


def seconds_text(seconds: float | None) -> str | None:
    """Writes a time with three digits, in seconds, milliseconds or microseconds."""
    if seconds is None:
        return None
    scale, unit = (1, "s") if seconds >= 1 or not seconds else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"


def read_measurements(content: str | bytes, file: str = "The measurements") -> tuple[Measurement, ...]:
    """Reads the measurements in what `measure --json` printed. `file` is only used in messages."""
    return read_document(content, _Document, "measure", file).measurements


def read_document(content: str | bytes, shape: type[Shape], command: str, file: str) -> Shape:
    """Reads the JSON that one of our commands printed into the dataclass `shape`."""
    try:
        # json reads the bytes, since it also takes the UTF-16 that PowerShell's `>` writes.
        document = json.loads(content.encode() if isinstance(content, str) else content)
        return msgspec.convert(document, shape)
    except msgspec.ValidationError as error:
        raise InputError(f"not what `fusion-explorer {command} --json` prints: {error}", file) from None
    except json.JSONDecodeError as error:
        raise InputError(f"not JSON: {error.msg}", file, error.lineno) from None
    except (ValueError, RecursionError):
        raise InputError("not JSON", file) from None
