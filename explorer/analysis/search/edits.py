"""Edits: small values that each change one setting, and can describe themselves in words and as flags."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from explorer.fusion.cluster.op_lists import OpList
from explorer.fusion.cluster.refusals import ListName
from explorer.fusion.flags import LIMIT, FlagValue, flag_token
from explorer.fusion.settings import Settings
from explorer.graph import Op
from explorer.graph.naming import written_type

STAGES: tuple[ListName, ...] = ("expand", "cluster")
"""The two passes that have a list of op types, which flags can change."""

_ONLY_PATTERNS, _DISABLED_PATTERNS = "enable_fusion_pattern_only", "disable_fusion_pattern"


class Edit(ABC):
    """`str(edit)` gives the flag that makes this change to the default settings."""

    @abstractmethod
    def applied_to(self, settings: Settings) -> Settings:
        """Returns the settings with this change made. All other flags stay as they are."""

    @property
    @abstractmethod
    def words(self) -> str:
        """An instruction such as "expand Softmax", to be set into a sentence."""


@dataclass(frozen=True)
class Admit(Edit):
    """Puts an op type on the list of the expander or of the cluster pass."""

    op_type: str
    stage: ListName

    def applied_to(self, settings: Settings) -> Settings:
        if settings[only := f"enable_{self.stage}_ops_only"]:
            return _with_item(settings, only, self.op_type)
        settings = _without_item(settings, f"disable_{self.stage}_ops", self.op_type)
        if self.op_type in OpList.of(self.stage, settings).types:
            return settings
        return _with_item(settings, f"enable_{self.stage}_ops", self.op_type)

    @property
    def words(self) -> str:
        return f"expand {self.op_type}" if self.stage == "expand" else f"let {self.op_type} into clusters"

    def __str__(self) -> str:
        return f"--enable_{self.stage}_ops={self.op_type}"


@dataclass(frozen=True)
class Exclude(Edit):
    """Takes an op type off the list of the expander or of the cluster pass."""

    op_type: str
    stage: ListName

    def applied_to(self, settings: Settings) -> Settings:
        for flag in (f"enable_{self.stage}_ops_only", f"enable_{self.stage}_ops"):
            settings = _without_item(settings, flag, self.op_type)
        if self.op_type not in OpList.of(self.stage, settings).types:
            return settings
        return _with_item(settings, f"disable_{self.stage}_ops", self.op_type)

    @property
    def words(self) -> str:
        return f"keep {self.op_type} {'unexpanded' if self.stage == 'expand' else 'out of clusters'}"

    def __str__(self) -> str:
        return f"--disable_{self.stage}_ops={self.op_type}"


@dataclass(frozen=True)
class SetLimit(Edit):
    limit: int

    def applied_to(self, settings: Settings) -> Settings:
        return settings.with_limit(self.limit)

    @property
    def words(self) -> str:
        return f"set the size limit to {self.limit:,}"

    def __str__(self) -> str:
        return flag_token(LIMIT, self.limit)


@dataclass(frozen=True)
class TogglePattern(Edit):
    """Switches a pattern of the C++ splitter on or off. MindSpore's flags name patterns by substrings."""

    pattern: str
    on: bool

    def applied_to(self, settings: Settings) -> Settings:
        flag = _ONLY_PATTERNS if settings[_ONLY_PATTERNS] else _DISABLED_PATTERNS
        if self.on == (flag == _ONLY_PATTERNS):
            return _with_item(settings, flag, self.pattern)
        return settings.with_flag(flag, tuple(part for part in settings[flag] if part not in self.pattern))

    @property
    def words(self) -> str:
        return f"switch the pattern {self.pattern} {'on' if self.on else 'off'}"

    def __str__(self) -> str:
        return flag_token(_ONLY_PATTERNS if self.on else _DISABLED_PATTERNS, self.pattern)


@dataclass(frozen=True)
class SwitchPass(Edit):
    """Switches a pass on or off. It is named as in `--disable_pass`, such as `cluster.cse`."""

    name: str
    on: bool

    def applied_to(self, settings: Settings) -> Settings:
        wanted, opposite = ("enable_pass", "disable_pass") if self.on else ("disable_pass", "enable_pass")
        if self.name in settings[opposite]:
            return _without_item(settings, opposite, self.name)
        return _with_item(settings, wanted, self.name)

    @property
    def words(self) -> str:
        return f"switch the pass {self.name} {'on' if self.on else 'off'}"

    def __str__(self) -> str:
        return flag_token("enable_pass" if self.on else "disable_pass", self.name)


@dataclass(frozen=True)
class SetFlag(Edit):
    """Gives any other flag a value. The flag is left out where that is its default, or the value is None."""

    flag: str
    value: FlagValue | None

    def applied_to(self, settings: Settings) -> Settings:
        without = settings.with_flag(self.flag, None)
        return without if without[self.flag] == self.value else settings.with_flag(self.flag, self.value)

    @property
    def words(self) -> str:
        return f"remove --{self.flag}" if self.value in (None, ()) else f"set {self}"

    def __str__(self) -> str:
        return "" if self.value is None or self.value == () else flag_token(self.flag, self.value)


def edited(settings: Settings, edits: Iterable[Edit]) -> Settings:
    for edit in edits:
        settings = edit.applied_to(settings)
    return settings


def exclusions(op: Op) -> list[Exclude]:
    """Returns the edits that each keep this op out of the kernels. Not expanding it comes first."""
    unexpanded = [Exclude(written_type(op), "expand")] if "expand_from" in op.node_attrs else []
    return [*unexpanded, Exclude(op.type, "cluster")]


def edits_between(old: Settings, new: Settings) -> Iterator[Edit]:
    """Describes how two settings differ, however the second was made."""
    described = set()
    for stage in STAGES:
        before, after = OpList.of(stage, old).types, OpList.of(stage, new).types
        if old["fusion_ops_level"] == new["fusion_ops_level"]:
            yield from (Admit(op_type, stage) for op_type in sorted(after - before))
            yield from (Exclude(op_type, stage) for op_type in sorted(before - after))
            described |= {f"enable_{stage}_ops", f"enable_{stage}_ops_only", f"disable_{stage}_ops"}
    for flag in (name for name in changed_flags(old, new) if name not in described):
        if flag == LIMIT:
            yield SetLimit(new[LIMIT])
        elif flag in (_DISABLED_PATTERNS, "disable_pass"):
            toggle = TogglePattern if flag == _DISABLED_PATTERNS else SwitchPass
            yield from (toggle(name, name in old[flag]) for name in sorted({*old[flag]} ^ {*new[flag]}))
        else:
            yield SetFlag(flag, new.flags.given.get(flag))


def changed_flags(old: Settings, new: Settings) -> tuple[str, ...]:
    before, after = old.flags.given, new.flags.given
    return tuple(name for name in {**after, **before} if before.get(name) != after.get(name))


def _with_item(settings: Settings, flag: str, item: str) -> Settings:
    return settings if item in settings[flag] else settings.with_flag(flag, (*settings[flag], item))


def _without_item(settings: Settings, flag: str, item: str) -> Settings:
    if item not in settings[flag]:
        return settings
    return settings.with_flag(flag, tuple(each for each in settings[flag] if each != item))
