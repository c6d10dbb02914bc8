"""The lists of ops to expand and to cluster, as a target, a release and the flags make them."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cache, cached_property

from explorer.fusion.cluster.refusals import ListName, NotListed
from explorer.fusion.settings import Settings
from explorer.fusion.targets import Release
from explorer.graph import Op

_NEED_CAPABILITY_7 = frozenset({"BatchMatMul", "Conv2D", "MatMul"})
"""On GPU these are fused only at compute capability 7. No dump gives it, so we assume another."""


def known_recipes(settings: Settings) -> Collection[str]:
    """The op types that MindSpore can expand, listed or not."""
    names: Collection[str] = settings.release.data["recipes"]
    return names


@cache
def _levels(name: ListName, release: Release, generator: str, device: str) -> Mapping[str, int]:
    lists = release.data[name]
    families = ("AKG", generator) if generator == "AKG_V2" else (generator,)
    tables = (lists[family].get(place, {}) for family in families for place in ("all", device))
    return {op: int(level) for each in tables for op, level in each.items()}


@dataclass(frozen=True)
class OpList:
    name: ListName
    levels: Mapping[str, int]
    """The target's own list, before any flag: the fusion_ops_level from which each op is on it."""
    opt_in: frozenset[str]
    level: int
    enabled: tuple[str, ...]
    disabled: tuple[str, ...]
    only: tuple[str, ...]
    barred: frozenset[str]
    """The op types that stay off the list whatever the flags say."""

    @classmethod
    def of(cls, name: ListName, settings: Settings) -> OpList:
        device, opt_in = settings.target.device, settings.release.data["opt_in"][name]
        return cls(
            name,
            _levels(name, settings.release, settings.generator, device),
            frozenset(opt_in.get(device, ()) if settings.generator == "AKG_V2" else ()),
            settings["fusion_ops_level"] % 2**32,  # MindSpore reads it as unsigned
            settings[f"enable_{name}_ops"],
            settings[f"disable_{name}_ops"],
            settings[f"enable_{name}_ops_only"],
            _NEED_CAPABILITY_7 if device == "GPU" else frozenset(),
        )

    @cached_property
    def types(self) -> frozenset[str]:
        """The op types that are listed."""
        if self.only:
            return frozenset(self.only) - self.barred
        by_level = {op for op, level in self.levels.items() if level <= self.level} - self.opt_in
        return frozenset(by_level.union(self.enabled).difference(self.disabled, self.barred))

    def check(self, op: Op) -> NotListed | None:
        if op.type in self.types:
            return None
        level = self.levels.get(op.type)
        if op.type in self.barred:
            return NotListed(op, self.name, "capability", level)
        if self.only:
            return NotListed(op, self.name, "only", level)
        if op.type in self.disabled:
            return NotListed(op, self.name, "disabled", level)
        if op.type in self.opt_in:
            return NotListed(op, self.name, "opt-in", level)
        return NotListed(op, self.name, "absent" if level is None else "level", level)
