"""The `target_info` of kernel JSON."""

from collections.abc import Mapping
from typing import Any

from explorer.fusion.pipeline import Fusion
from explorer.fusion.settings import Settings

Machine = Mapping[str, Any]

_CPU_FLAGS = frozenset({"target_os", "cpu_arch", "cpu_feature", "cpu_type"})
_CPU_FEATURES = {"x86_64": ("avx", "sse", "avx512"), "aarch64": ("neon",), "arm": ("neon",)}
"""The instruction sets of each architecture. The first is the default."""
_CPU_TYPES = ("core-avx2", "skylake-avx512", "core-avx-i", "haswell", "skylake")
_DEFAULT_CPU_TYPES = {"avx": "core-avx2", "avx512": "skylake-avx512"}


def recorded_machine(fusion: Fusion) -> Machine:
    """The input's description of its machine. Empty if it has none, or one of another kind of device."""
    machine = fusion.model.target_info or {}
    device = "CPU" if "system" in machine else "GPU" if "compute_capability" in machine else "Ascend"
    return machine if device == fusion.settings.target.device else {}


def target_info(settings: Settings, recorded: Machine) -> Machine:
    """Returns a kernel's `target_info`. On CPU, flags override what the recorded machine says."""
    if settings.target.device != "CPU" or (recorded and _CPU_FLAGS.isdisjoint(settings.flags.given)):
        return recorded
    arch = next(a for a in (settings["cpu_arch"], str(recorded.get("arch")), "x86_64") if a in _CPU_FEATURES)
    features = _CPU_FEATURES[arch]
    feature = settings["cpu_feature"] if settings["cpu_feature"] in features else features[0]
    cpu = settings["cpu_type"] if settings["cpu_type"] in _CPU_TYPES else _DEFAULT_CPU_TYPES.get(feature)
    system = "windows" if settings["target_os"] == "windows" else "linux"
    return {"arch": arch, "feature": feature, "system": system} | ({"cpu": cpu} if cpu else {})
