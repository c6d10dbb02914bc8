"""Whether MindSpore would run parallel fusion."""

from explorer.fusion.parallel.reasons import NotEnabled, NotOnDevice, SwitchedOff
from explorer.fusion.reason import Reason
from explorer.fusion.settings import Settings

PASS_NAMES = frozenset({"combine.parallel_fusion", "5.2"})


def why_off(settings: Settings) -> Reason | None:
    """None if it runs. `--disable_pass` counts only where it would run, `--enable_pass` only where not."""
    is_forced = not PASS_NAMES.isdisjoint(settings["enable_pass"])
    if settings.target.device == "CPU":
        return NotOnDevice(settings.target.device, is_forced)
    if settings["opt_level"] == 0:
        return SwitchedOff("opt_level")
    if settings["enable_parallel_fusion"]:
        return None if PASS_NAMES.isdisjoint(settings["disable_pass"]) else SwitchedOff("disable_pass")
    return None if is_forced else NotEnabled()
