"""What a panel is given to work with."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from explorer.fusion.pipeline import Fusion
from explorer.graph import ExplorerError
from explorer.graph.progress import Progress
from explorer.widgets.views.blocks import Frames, Json

Value = TypeVar("Value")
Option = TypeVar("Option", str, int, float, bool)


@dataclass(frozen=True)
class Context:
    fusion: Fusion
    options: Mapping[str, Any]
    """The panel's controls as the user set them, with `frame`, and the stepper's `cluster`."""
    progress: Progress
    _kept: dict[Hashable, Any]
    lasting: dict[Hashable, Any]
    """Kept for as long as the model is open, whatever the settings."""

    def option(self, name: str, default: Option) -> Option:
        """An option, of the default's type."""
        value = self.options.get(name)
        if value is None or (value == "" and not isinstance(default, str)):
            return default
        try:
            return type(default)(value)
        except ValueError:
            kind = "a whole number" if isinstance(default, int) else "a number"
            raise ExplorerError(f"“{name}” must be {kind}, not {value!r}.") from None

    def step_link(self, cluster: str | None, step: int | None = None, op: str | None = None) -> Json | None:
        """Opens that cluster in the stepper: at a step, counted from 1, or else at the result."""
        numbers = self.fusion.cluster_numbers
        if cluster is None or cluster not in numbers:
            return None
        return {"cluster": numbers[cluster] - 1, "step": step or -1, "op": op}

    def frame(self, count: int, default: int) -> int:
        """The frame asked for, kept among the `count` that there are."""
        return max(0, min(self.option("frame", default), count - 1))

    def frames(self, steps: int, phases: Sequence[tuple[str, int]] = (), has_start: bool = False) -> Frames:
        """Perhaps a start, then a frame for each step, and last the result, on which the panel opens."""
        last = steps + has_start
        current = self.frame(last + 1, last)
        step = current + 1 - has_start
        label = "result" if current == last else f"step {step:,} of {steps:,}" if step else "start"
        return Frames(last + 1, current, [*phases, ("Result", last)] if phases else (), label)

    def kept(self, key: Hashable, make: Callable[[], Value]) -> Value:
        """Work something out once for this run."""
        if key not in self._kept:
            self._kept[key] = make()
        value: Value = self._kept[key]
        return value
