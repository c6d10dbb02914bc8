"""The lists of ops to expand and to cluster, as a target, a release and the flags make them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from explorer.fusion.cluster.refusals import ListName, NotListed
from explorer.fusion.settings import Settings
from explorer.graph import Op
from explorer.graph.data import table

_GENERATORS = ("AKG", "AKG_V2", "DVM")


def generator(settings: Settings) -> str:
    """Whose lists apply. MindSpore treats any name that it does not know as AKG."""
    name: str = settings["kernel_generator"]
    return name if name in _GENERATORS else "AKG"


def _sections(kind: str, settings: Settings) -> Iterator[Mapping[str, Any]]:
    here = {
        "generators": generator(settings),
        "devices": settings.target.device,
        "releases": settings.release.name,
    }
    for section in table("fusion/cluster/op_lists")[kind]:
        if all(value in section.get(key, (value,)) for key, value in here.items()):
            yield section


def op_types(kind: str, settings: Settings) -> frozenset[str]:
    """One of the plain tables: `recipes` or `generated`."""
    return frozenset(name for section in _sections(kind, settings) for name in section["ops"])


@dataclass(frozen=True)
class OpList:
    name: ListName
    levels: Mapping[str, int]
    """The target's own table, before any flag."""
    opt_in: frozenset[str]
    level: int
    enabled: tuple[str, ...]
    disabled: tuple[str, ...]
    only: tuple[str, ...]

    @classmethod
    def of(cls, name: ListName, settings: Settings) -> OpList:
        sections = list(_sections(name, settings))
        return cls(
            name,
            {op: int(level) for each in sections for level, ops in each["level"].items() for op in ops},
            frozenset(op for each in sections for op in each.get("opt_in", ())),
            settings["fusion_ops_level"] % 2**32,  # MindSpore reads it as unsigned
            settings[f"enable_{name}_ops"],
            settings[f"disable_{name}_ops"],
            settings[f"enable_{name}_ops_only"],
        )

    @cached_property
    def types(self) -> frozenset[str]:
        """The op types that are listed."""
        if self.only:
            return frozenset(self.only)
        by_level = {op for op, level in self.levels.items() if level <= self.level} - self.opt_in
        return frozenset(by_level.union(self.enabled).difference(self.disabled))

    def check(self, op: Op) -> NotListed | None:
        if op.type in self.types:
            return None
        level = self.levels.get(op.type)
        if self.only:
            return NotListed(op, self.name, "only", level)
        if op.type in self.disabled:
            return NotListed(op, self.name, "disabled", level)
        if op.type in self.opt_in:
            return NotListed(op, self.name, "opt-in", level)
        return NotListed(op, self.name, "absent" if level is None else "level", level)
