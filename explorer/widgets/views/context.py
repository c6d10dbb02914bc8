"""What a panel is given to work with."""

import secrets
from collections.abc import Callable, Hashable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from typing import Any, TypeVar

from explorer.fusion.pipeline import Fusion, fuse
from explorer.fusion.settings import Settings
from explorer.fusion.split.cpp.catalog import pattern_names
from explorer.fusion.split.custom import CustomPattern
from explorer.fusion.split.gpu.engine import gpu_patterns
from explorer.graph import ExplorerError, Model
from explorer.graph.progress import Progress
from explorer.live.job import Job
from explorer.widgets.views.blocks import Frames, Json

Value = TypeVar("Value")
Option = TypeVar("Option", str, int, float, bool)


@dataclass(frozen=True)
class Opened:
    """The open model, and all that the page keeps about it while the user changes its settings."""

    model: Model
    settings: Settings
    """The settings that the model was opened with."""
    patterns: Sequence[CustomPattern] = ()
    """The patterns that the user wrote."""
    kept: dict[Hashable, Any] = field(default_factory=dict)
    python: str | None = None
    """The interpreter with MindSpore that the user gave at the start. Without it no compiler is started."""
    job: Job | None = None
    """The script or command that the user gave at the start. Without it no job is run."""

    def fuse(self, settings: Settings, progress: Progress) -> Fusion:
        misplaced = self.misplaced(settings)
        patterns = [copy(each) if each in misplaced else each for each in self.patterns]
        for each in set(patterns).difference(self.patterns):
            each.before = None
        return fuse(self.model, settings, patterns, progress)

    def misplaced(self, settings: Settings) -> list[CustomPattern]:
        """The user's patterns that are placed before one which this splitter lacks. They run last."""
        on_gpu = [each.name for each in gpu_patterns(settings)] if settings.target.name == "gpu" else []
        known = {None, *(on_gpu or pattern_names(settings)), *(each.name for each in self.patterns)}
        return [each for each in self.patterns if each.before not in known]


@dataclass(frozen=True)
class Context:
    fusion: Fusion
    options: Mapping[str, Any]
    """The values of the panel's controls, its `frame`, and the shared state that its `Entry` reads."""
    progress: Progress
    _kept: dict[Hashable, Any]
    opened: Opened
    is_live: bool = True
    """False for a report, which has no controls and only some panels."""

    def option(self, name: str, default: Option) -> Option:
        """Returns an option's value, converted to the type of the default."""
        value = self.options.get(name)
        if value is None or (value == "" and not isinstance(default, str)):
            return default
        try:
            return type(default)(value)
        except ValueError:
            kind = "a whole number" if isinstance(default, int) else "a number"
            raise ExplorerError(f"“{name}” must be {kind}, not {value!r}.") from None

    def button(self, work: str) -> Json:
        """Returns the link of a button that starts MindSpore. `pressed` then returns `work`, once.

        A link sets an option, which stays set after a cancellation or a reload. So the option holds a ticket.
        """
        ticket = self.opened.kept.setdefault("ticket", secrets.token_hex(4))
        return {"options": {"compile": f"{work} {ticket}"}}

    def pressed(self) -> str | None:
        """Returns the work of the `button` that the user has just pressed, and uses its ticket up."""
        work, _, ticket = self.option("compile", "").partition(" ")
        if ticket != self.opened.kept.get("ticket"):
            return None
        del self.opened.kept["ticket"]
        return work

    def step_link(self, cluster: str | None, step: int | None = None, op: str | None = None) -> Json | None:
        """Returns a link to that cluster in the stepper: to a step, counted from 1, or to the result."""
        numbers = self.fusion.cluster_numbers
        if cluster is None or cluster not in numbers:
            return None
        return {"cluster": numbers[cluster] - 1, "step": step or -1, "op": op}

    def frame(self, count: int, default: int) -> int:
        """Returns the number of the frame that the page asks for, clamped to the `count` that exist."""
        return max(0, min(self.option("frame", default), count - 1))

    def frames(self, steps: int, phases: Sequence[tuple[str, int]] = (), has_start: bool = False) -> Frames:
        """Makes a frame for the start if wanted, one for each step, and one for the result (the default)."""
        last = steps + has_start
        current = self.frame(last + 1, last)
        step = current + 1 - has_start
        label = "result" if current == last else f"step {step:,} of {steps:,}" if step else "start"
        return Frames(last + 1, current, [*phases, ("Result", last)] if phases else (), label)

    def kept(self, key: Hashable, make: Callable[[], Value]) -> Value:
        """Returns what `make` gives, and calls it only once for this run and key."""
        if key not in self._kept:
            self._kept[key] = make()
        value: Value = self._kept[key]
        return value
