"""Which patterns each target and release of the C++ splitter runs, and the flags that switch them off."""

from dataclasses import dataclass, replace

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


def _common(
    elemwise: type[common.ElemwiseForward],
    reduce: type[common.ReduceForward],
    reduce_bound: int,
    backward_bound: int,
) -> tuple[Pattern, ...]:
    return (
        common.BindVirtualNode(),
        common.Reshape(),
        elemwise("depth"),
        elemwise("width"),
        reduce("depth", reduce_bound),
        reduce("width", reduce_bound),
        common.ElemwiseBackward("depth", backward_bound),
        common.ElemwiseBackward("width", backward_bound),
    )


_BASIC = frozenset({"Reshape", "Assign"})
_BASIC_ON_ASCEND = _BASIC | {"Transpose", "Cast"}
_DVM = (*_common(common.ElemwiseForward, common.DvmReduceForward, 10, 6), ascend.ElemAny(), ascend.Slice())
_ALLREDUCE = (ascend.AllReduceForward(), ascend.AllReduceBackward())

_MODELS = {
    "cpu": SplitModel(
        (*_common(common.ElemwiseForward, common.ReduceForward, 20, 20), common.IsolateReshape()), _BASIC
    ),
    "gpu-dynamic": SplitModel(
        (
            *_common(common.DynamicElemwiseForward, common.DynamicReduceForward, 20, 20),
            common.IsolateReshape(),
        ),
        _BASIC,
    ),
    "ascend-akg": SplitModel(
        (
            *_common(common.ElemwiseForward, common.ReduceForward, 10, 6),
            ascend.AkgMatMul(),
            ascend.ReduceBackward(),
            ascend.TransData(),
        ),
        _BASIC_ON_ASCEND,
    ),
    "ascend-dvm": SplitModel((*_DVM, ascend.DvmMatMul(), *_ALLREDUCE), _BASIC_ON_ASCEND),
}

_OTHER_RELEASES = {
    ("ascend-dvm", "2.3"): _DVM,
    ("ascend-dvm", "2.10"): (common.FuseVirtualNode(), *_DVM[1:], ascend.LaterDvmMatMul(), *_ALLREDUCE),
}

_SWITCHES = (
    (ascend.DvmMatMul, "disable_matmul_post_fusion", True),
    (ascend.AllReduceForward, "enable_allreduce_prologue_fusion", False),
    (ascend.AllReduceBackward, "enable_allreduce_epilogue_fusion", False),
)
"""Patterns with a flag of their own, and the value that switches them off."""


def split_model(settings: Settings) -> SplitModel:
    model = _MODELS[settings.target.name]
    return replace(
        model, patterns=_OTHER_RELEASES.get((settings.target.name, settings.release.name), model.patterns)
    )


def pattern_names(settings: Settings) -> list[str]:
    """The names that the pattern flags can match. The GPU splitter ignores those flags."""
    return (
        [pattern.name for pattern in split_model(settings).patterns]
        if settings.target.name in _MODELS
        else []
    )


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
