"""Which release of MindSpore wrote the input."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass

from explorer.fusion.flags import LIMIT
from explorer.fusion.reason import listed
from explorer.fusion.settings import Settings
from explorer.fusion.split.cpp.catalog import pattern_names
from explorer.fusion.targets import RELEASES, TARGETS, Release
from explorer.readers.log.debug_log import Log
from explorer.readers.runs.dump_series import Pass

_OLDEST, *_, _NEWEST = RELEASES
_BEFORE_OUR_TIME = (
    "is read as {oldest}, the oldest release that is modelled. The splitter's patterns and its limit are the "
    "same there. It has no DVM, so Ascend is the target ascend-akg; it has no second split for dynamic "
    "shapes; and its op lists and recipes differ, so a prediction may be wrong."
)
_FIRST_KNOWN_FLAG = "disable_packet_ops"
_OLD_END_OF_STAGE_0 = Pass(0, 6, "graph_kernel_cse")


@dataclass(frozen=True)
class Dating:
    releases: tuple[str, ...] = ()
    """Those that fit the input best, oldest first."""
    note: str | None = None

    @property
    def release(self) -> str | None:
        return self.releases[-1] if self.releases else None


def of_version(version: str | None) -> Dating:
    """For the version that a capture noted."""
    if not (found := re.match(r"(\d{1,4})\.(\d{1,4})", version or "")):
        return Dating()
    if found[0] in RELEASES:
        return Dating((found[0],))
    if (int(found[1]), int(found[2])) < tuple(map(int, _OLDEST.split("."))):
        return Dating((_OLDEST,), f"MindSpore {version} {_BEFORE_OUR_TIME.format(oldest=_OLDEST)}")
    return Dating(
        (_NEWEST,), f"MindSpore {version} is newer than any that is modelled, and is read as {_NEWEST}."
    )


def of_files(log: Log | None, dumps: Collection[Pass]) -> Dating:
    """From a log's flags and patterns, and from the numbers in the names of dumps."""
    flags = log.flags if log and log.flags and LIMIT in log.flags else None
    if (flags and _FIRST_KNOWN_FLAG not in flags) or _OLD_END_OF_STAGE_0 in dumps:
        return Dating(
            (_OLDEST,),
            f"The input is of MindSpore 2.2 or older, and {_BEFORE_OUR_TIME.format(oldest=_OLDEST)}",
        )
    misfits = {name: _misfits(release, log, flags, dumps) for name, release in RELEASES.items()}
    best = [name for name, count in misfits.items() if count == min(misfits.values())]
    if len(best) == len(RELEASES):
        return Dating()
    if unknown := sorted(
        set(flags or ()) - {flag for release in RELEASES.values() for flag in release.flags}
    ):
        return Dating(
            (_NEWEST,),
            f"No known release has the flag {unknown[0]}, so the input is read as the newest, {_NEWEST}.",
        )
    best = [
        name for name in best if log and RELEASES[name].data["signs"].get("flags_line") == log.flags_line
    ] or best
    note = f"The input fits MindSpore {listed(best, 'or')}; {best[-1]} is assumed unless --release is given."
    return Dating(tuple(best), note if len(best) > 1 else None)


def _misfits(
    release: Release, log: Log | None, flags: Collection[str] | None, dumps: Collection[Pass]
) -> int:
    patterns = {name for target in TARGETS for name in pattern_names(Settings.of(target, release.name))}
    odd_flags = [
        flag
        for flag, is_logged in release.data["logged_flags"].items()
        if flags and is_logged != (flag in flags)
    ]
    numbered = {**release.data["passes"], **release.data["signs"]["passes"]}
    numbers = {
        (number.partition(".")[0], name.partition(".")[2]): number for name, number in numbered.items()
    }
    odd_dumps = [
        each
        for each in dumps
        if numbers.get((str(each.stage), each.name)) not in (None, f"{each.stage}.{each.position}")
    ]
    return len(odd_flags) + len(odd_dumps) + len(log.known_patterns - patterns if log else ())
