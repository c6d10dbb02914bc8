"""Everything besides the graph that decides a run."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from explorer.fusion.flags import (
    DEFAULTS,
    LIMIT,
    Flags,
    FlagValue,
    flag_token,
    require_flag_string,
    with_flag,
)
from explorer.fusion.targets import DEFAULT_RELEASE, DEFAULT_TARGET, RELEASES, TARGETS, Release, Target
from explorer.graph import ExplorerError, Model
from explorer.graph.errors import is_whole, look_up

NO_LIMIT = sys.maxsize
_TOP_LEVEL = 3


@dataclass(frozen=True)
class Settings:
    target: Target
    release: Release
    flags: Flags
    assumed: tuple[str, ...] = ()
    """Which of "target", "release" and "flags" neither the user nor the input gave."""

    @classmethod
    def of(cls, target: str = DEFAULT_TARGET, release: str = DEFAULT_RELEASE, flags: str = "") -> Settings:
        require_flag_string(flags)
        device = look_up("target", target, TARGETS).device
        parsed = Flags.parse(flags, look_up("release", release, RELEASES))
        if device == "Ascend" and "kernel_generator" in parsed.given:
            target = "ascend-dvm" if parsed.given["kernel_generator"] == "DVM" else "ascend-akg"
        return cls(TARGETS[target], RELEASES[release], parsed)

    @classmethod
    def for_model(
        cls,
        model: Model,
        target: str | None = None,
        release: str | None = None,
        flags: str | None = None,
        limit: int | None = None,
    ) -> Settings:
        """Takes each setting from the caller, else the input, else the default. `limit` beats `flags`."""
        target, flags = target or model.target, model.flags if flags is None else flags
        fitting = model.candidates_with(target, release)
        has_open_release = len({each for _, each in fitting}) > 1
        likeliest = fitting[0] if fitting else (DEFAULT_TARGET, model.release or DEFAULT_RELEASE)
        assumed = () if model.is_built else ("target", *["release"] * has_open_release, "flags")
        return replace(cls.of(*likeliest), assumed=assumed).changed(target, release, flags, limit)

    def changed(
        self,
        target: str | None = None,
        release: str | None = None,
        flags: str | None = None,
        limit: int | None = None,
    ) -> Settings:
        """Returns these settings, with each that is given replaced."""
        given = {"target": target, "release": release, "flags": flags}
        text = self.flags.text if flags is None else flags
        settings = Settings.of(target or self.target.name, release or self.release.name, text)
        settings = replace(settings, assumed=tuple(name for name in self.assumed if given[name] is None))
        return settings if limit is None else settings.with_limit(limit)

    def with_flags(self, text: str) -> Settings:
        return replace(Settings.of(self.target.name, self.release.name, text), assumed=self.assumed)

    def with_flag(self, name: str, value: FlagValue | None) -> Settings:
        return self.with_flags(with_flag(self.flags.text, name, value))

    def with_limit(self, limit: int) -> Settings:
        if not is_whole(limit):
            raise ExplorerError(f"The limit must be a whole number, not {limit!r}.")
        return self.with_flag(LIMIT, int(limit))

    @cached_property
    def values(self) -> Mapping[str, Any]:
        """Every flag's value in force, as MindSpore logs them under `all flags`."""
        given = dict(self.flags.given)
        level = given.pop("opt_level", DEFAULTS["opt_level"])
        assert isinstance(level, int)
        level = level if 0 <= level <= _TOP_LEVEL else _TOP_LEVEL
        on_ascend = self.target.device == "Ascend"
        values = {
            **DEFAULTS,
            "opt_level": level,
            "fusion_ops_level": 0 if on_ascend else 1,
            "kernel_generator": self.target.generator,
            "enable_dynamic_shape_fusion": self.target.dynamic_shape_fusion,
            "enable_recompute_fusion": level >= 2,
            "enable_stitch_fusion": level == _TOP_LEVEL,
            "enable_parallel_fusion": level == _TOP_LEVEL,
            **given,
        }
        if values["enable_dynamic_shape_fusion"] and not on_ascend:
            values["kernel_generator"] = "AKG_V2"
        return values

    def to_json(self) -> dict[str, str]:
        """Returns the target, release and flags, as `Settings.of` takes them."""
        return {"target": self.target.name, "release": self.release.name, "flags": self.flags.text}

    def __getitem__(self, flag: str) -> Any:
        return self.values[flag]

    @property
    def generator(self) -> str:
        """The code generator whose op lists apply. MindSpore treats an unknown name as AKG."""
        name: str = self["kernel_generator"]
        return name if name in ("AKG_V2", "DVM") else "AKG"

    @property
    def limit(self) -> int:
        """The size limit as the splitter applies it: it reads the flag as unsigned."""
        limit: int = self[LIMIT]
        return NO_LIMIT if limit < 0 else limit


def flags_from_values(values: Mapping[str, Any], target: str) -> str:
    """The shortest flag string that gives these logged values on this target."""
    level = values.get("opt_level", DEFAULTS["opt_level"])
    text = "" if level == DEFAULTS["opt_level"] else flag_token("opt_level", level)
    defaults = Settings.of(target, flags=text).values
    for name, logged in values.items():
        value = tuple(logged) if isinstance(logged, list) else logged
        if name in DEFAULTS and value != defaults[name]:
            text = with_flag(text, name, value)
    return text
