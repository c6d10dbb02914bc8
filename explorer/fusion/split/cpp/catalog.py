"""Which patterns each target and release of the C++ splitter runs, and the flags that switch them off."""

from dataclasses import dataclass
from functools import cache

from explorer.fusion.settings import Settings
from explorer.fusion.split import common_patterns as common
from explorer.fusion.split.cpp import ascend_patterns as ascend
from explorer.fusion.split.pattern import Pattern
from explorer.fusion.split.reasons import PatternDisabled


@dataclass(frozen=True)
class SplitModel:
    patterns: tuple[Pattern, ...]
    basic_ops: frozenset[str]
    """Ops that become plain operators again if they end up alone."""


_BASIC = frozenset({"Reshape", "Assign"})
_BASIC_ON_ASCEND = _BASIC | {"Transpose", "Cast"}

_SWITCHES = (
    (ascend.DvmMatMul, "disable_matmul_post_fusion", True),
    (ascend.AllReduceForward, "enable_allreduce_prologue_fusion", False),
    (ascend.AllReduceBackward, "enable_allreduce_epilogue_fusion", False),
)
"""Patterns with a flag of their own, and the value that switches them off."""


def split_model(settings: Settings) -> SplitModel:
    """Returns the target's patterns in order. The GPU splitter has its own, so it gets none here."""
    patterns = settings.release.data["patterns"].get(settings.target.name, ())
    basic_ops = _BASIC_ON_ASCEND if settings.target.device == "Ascend" else _BASIC
    return SplitModel(tuple(map(_pattern, patterns)), basic_ops)


@cache
def _pattern(entry: str) -> Pattern:
    name, *arguments = entry.split()
    kind = getattr(common, name, None) or getattr(ascend, name)
    pattern: Pattern = kind(*(int(each) if each.isdigit() else each for each in arguments))
    return pattern


def has_dvm_cap(settings: Settings) -> bool:
    return bool(settings.release["dvm_size_cap"]) and settings.generator == "DVM"


def pattern_names(settings: Settings) -> list[str]:
    return [pattern.name for pattern in split_model(settings).patterns]


def why_disabled(pattern: Pattern, settings: Settings) -> PatternDisabled | None:
    for kind, flag, off in _SWITCHES:
        if isinstance(pattern, kind) and settings[flag] == off:
            return PatternDisabled(pattern.name, flag)
    if wanted := settings["enable_fusion_pattern_only"]:
        enabled, flag = any(part in pattern.name for part in wanted), "enable_fusion_pattern_only"
    else:
        enabled = not any(part in pattern.name for part in settings["disable_fusion_pattern"])
        flag = "disable_fusion_pattern"
    return None if enabled else PatternDisabled(pattern.name, flag)
