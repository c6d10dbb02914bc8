"""What a debug log tells of the target and the flags."""

from __future__ import annotations

from typing import Any

from explorer.fusion.flags import DEFAULTS, flag_token
from explorer.fusion.settings import flags_from_values
from explorer.fusion.targets import DEFAULT_TARGET
from explorer.readers.log.debug_log import Log

_OWN_PATTERNS = {
    "ascend-dvm": {"elemany_addn", "slice", "fuse_virtual_node", "allreduce_fwd", "allreduce_bwd"},
    "ascend-akg": {"reduce_bwd", "transdata"},
}
_SET_BY_MINDSPORE = ("cpu_refer_thread_num", "kernel_generator")
"""These follow the machine and the target unless the user sets them."""


def logged_targets(log: Log) -> tuple[str, ...]:
    """Returns the targets that the splitter's lines fit, or none if the log has no such lines."""
    for target, patterns in _OWN_PATTERNS.items():
        if patterns & log.known_patterns:
            return (target,)
    used_python = any(cluster.uses_python_splitter for cluster in log.clusters)
    if used_python and all(cluster.uses_python_splitter for cluster in log.clusters):
        return ("gpu",)
    if "isolate_reshape" not in log.known_patterns:
        return ("gpu",) if used_python else ()
    # The CPU's patterns are also the GPU's for dynamic shapes, which need a flag.
    if not log.used_python_splitter and log.flags and not log.flags.get("enable_dynamic_shape_fusion"):
        return ("cpu",)
    if log.used_python_splitter or "GPU" in log.devices:
        return ("gpu-dynamic",)
    return ("cpu",) if "CPU" in log.devices or log.began_in_cpp else ("cpu", "gpu-dynamic")


def logged_flags(log: Log, target: str | None) -> str | None:
    if log.flags is None:
        return None
    values = {
        name: value
        for name, value in log.flags.items()
        if _has_its_type(name, value) and (name not in _SET_BY_MINDSPORE or name in log.flags_text)
    }
    text = flags_from_values(values, target or DEFAULT_TARGET)
    # Even at its usual value, a level that the user wrote may be all that switches fusion on.
    is_dropped = "--opt_level=" in log.flags_text and values.get("opt_level") == DEFAULTS["opt_level"]
    return f"{flag_token('opt_level', values['opt_level'])} {text}".strip() if is_dropped else text


def _has_its_type(name: str, value: Any) -> bool:
    if isinstance(DEFAULTS.get(name), tuple):
        return isinstance(value, list) and all(isinstance(item, str) for item in value)
    return name in DEFAULTS and type(value) is type(DEFAULTS[name])
