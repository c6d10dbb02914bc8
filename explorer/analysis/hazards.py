"""Flags that are known to hang or crash a back end."""

from typing import NamedTuple

from explorer.fusion.cluster.op_lists import OpList
from explorer.fusion.settings import Settings
from explorer.graph.data import table

_FORCING = "enable_cluster_ops"


class Hazard(NamedTuple):
    flag: str
    op: str
    text: str
    is_certain: bool
    """The code generator has no code for the op, so the flag fails on every model that has it."""

    def __str__(self) -> str:
        return self.text


def known_hazards(settings: Settings) -> list[Hazard]:
    """Those that these settings run into."""
    data, target = table("analysis/hazards"), settings.target.name
    found = {
        op: Hazard(
            each["flag"],
            op,
            f"--{each['flag']}={op} has {each['outcome']} in a real trial ({each['trial']})",
            False,
        )
        for each in data["hazard"]
        if each["target"] == target
        for op in each["ops"]
        if op in _named(settings, each["flag"])
    }
    generator = data["generator"].get(settings.generator)
    for op in _named(settings, _FORCING) if generator and target in generator["targets"] else ():
        if op not in generator["ops"] and op not in OpList.of("cluster", settings).levels:
            text = f"{settings.generator} has no code for {op}, and ends with {generator['outcome']}"
            found.setdefault(op, Hazard(_FORCING, op, text, True))
    return list(found.values())


def _named(settings: Settings, flag: str) -> tuple[str, ...]:
    return tuple(settings[f"{flag}_only"] or settings[flag])
