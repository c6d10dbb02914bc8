"""What a pass is, what it records, and the list of those that a release runs.

The pass `STAGE.NAME` in a release's data is the `PASS` of the module `NAME`, in the folder for its place in
the pipeline.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache, wraps
from importlib import import_module
from typing import NamedTuple, Protocol

from explorer.fusion.compilation import Compilation
from explorer.fusion.decisions import Step
from explorer.fusion.editor import BodyEditor
from explorer.fusion.settings import Settings

SPLITTER = "split.graph_kernel_splitter"
PHASES = ("expand", "cluster", "simplify", "split", "afterwards", "parallel")
"""The pipeline as a user is shown it."""
_FOLDERS_BEFORE_SPLITTER = {"cluster": "cluster", "highlevelopt1": "simplify", "split": "simplify"}
_FOLDERS_AFTER_SPLITTER = {
    "split": "afterwards",
    "highlevelopt2": "afterwards",
    "combine": "parallel",
    "build": "cluster",
}
"""The folder that holds the passes of each of MindSpore's stages. A pass's module has the pass's name."""


class Record(Protocol):
    @property
    def steps(self) -> Sequence[Step]: ...


@dataclass(frozen=True)
class Pass:
    run: Callable[[Compilation], Record | None]
    """The function, named as in MindSpore. It adds its steps to the compilation, or returns a record."""
    phase: str
    level: int = 1
    """The opt_level from which it runs."""
    only_on: tuple[str, ...] = ()
    """The targets, devices or code generators on which the pass runs. Empty means all."""
    flag: str | None = None
    """The flag that switches it on."""

    @property
    def summary(self) -> str:
        return (self.run.__doc__ or "").splitlines()[0]

    def runs_by_default(self, settings: Settings) -> bool:
        here = {settings.target.name, settings.target.device, settings.generator}
        is_wanted = settings["opt_level"] >= self.level and (self.flag is None or settings[self.flag])
        return is_wanted and (not self.only_on or not here.isdisjoint(self.only_on))


def in_bodies(
    rewrite: Callable[[BodyEditor], None], holding: Collection[str] = ()
) -> Callable[[Compilation], None]:
    """Makes a pass of a rewrite of one cluster. It may skip clusters without an op type of `holding`."""

    @wraps(rewrite)
    def run(compilation: Compilation) -> None:
        for editor in compilation.bodies(holding):
            rewrite(editor)

    return run


class ScheduledPass(NamedTuple):
    name: str
    """The name with its stage, such as `highlevelopt1.reorder_ops`."""
    number: str
    definition: Pass
    is_on: bool
    position: int
    """Its index in the release's list of passes."""


class PassesToRun(NamedTuple):
    """The passes that are switched on, in the order in which the runner takes them."""

    before: tuple[ScheduledPass, ...]
    late: tuple[ScheduledPass, ...]
    """The second cluster pass. MindSpore runs it last, but it only touches ops that no cluster has taken."""
    splitter: ScheduledPass
    after: tuple[ScheduledPass, ...]


class PassRun(NamedTuple):
    """One pass over one graph."""

    scheduled: ScheduledPass
    record: Record


class _Noted(NamedTuple):
    steps: Sequence[Step]


@lru_cache(maxsize=256)
def schedule(settings: Settings) -> tuple[ScheduledPass, ...]:
    """Lists the release's passes in order, each switched on or off by the target and the flags."""
    numbers = settings.release.data["passes"]
    passes: list[ScheduledPass] = []
    folders = _FOLDERS_BEFORE_SPLITTER
    for name in sorted(numbers, key=lambda name: [int(part) for part in numbers[name].split(".")]):
        stage, _, module = name.partition(".")
        path = module if name == SPLITTER else f"{folders[stage]}.{module}"
        definition: Pass = import_module(f"explorer.fusion.{path}").PASS
        by_default = definition.runs_by_default(settings)
        named = settings["disable_pass" if by_default else "enable_pass"]
        is_on = settings["opt_level"] > 0 and by_default == {name, numbers[name]}.isdisjoint(named)
        passes.append(ScheduledPass(name, numbers[name], definition, is_on, len(passes)))
        if name == SPLITTER:
            folders = _FOLDERS_AFTER_SPLITTER
    return tuple(passes)


@lru_cache(maxsize=256)
def passes_to_run(settings: Settings) -> PassesToRun:
    passes = schedule(settings)
    splitter = next(each for each in passes if each.name == SPLITTER)
    before = tuple(each for each in passes[: splitter.position] if each.is_on)
    later = [each for each in passes[splitter.position + 1 :] if each.is_on]
    late = tuple(each for each in later if each.definition.phase == "cluster")
    return PassesToRun(before, late, splitter, tuple(each for each in later if each not in late))


def run_passes(passes: Iterable[ScheduledPass], compilation: Compilation) -> tuple[PassRun, ...]:
    runs = []
    for scheduled in passes:
        record = scheduled.definition.run(compilation)
        runs.append(PassRun(scheduled, record or _Noted(tuple(compilation.steps))))
        compilation.steps.clear()
    return tuple(runs)
