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
        )
        for each in data["hazard"]
        if each["target"] == target
        for op in each["ops"]
        if op in _named(settings, each["flag"])
    }
    for op in _named(settings, _FORCING):
        if lacks_code(op, settings):
            outcome = data["generator"][settings.generator]["outcome"]
            text = f"{settings.generator} has no code for {op}, and ends with {outcome}"
            found[op] = Hazard(_FORCING, op, text)
    return list(found.values())


def lacks_code(op_type: str, settings: Settings) -> bool:
    """Whether the code generator has none for such an op. One with a hazard of its own is left to that."""
    data, target = table("analysis/hazards"), settings.target.name
    generator = data["generator"].get(settings.generator)
    own = (each["ops"] for each in data["hazard"] if (each["target"], each["flag"]) == (target, _FORCING))
    if not generator or target not in generator["targets"] or any(op_type in ops for ops in own):
        return False
    return op_type not in generator["ops"] and op_type not in OpList.of("cluster", settings).levels


def _named(settings: Settings, flag: str) -> tuple[str, ...]:
    return tuple(settings[f"{flag}_only"] or settings[flag])
