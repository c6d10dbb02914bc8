"""Flags that are known to hang or crash a back end."""

from typing import NamedTuple

from explorer.fusion.settings import Settings
from explorer.graph.data import table


class Hazard(NamedTuple):
    flag: str
    op: str
    outcome: str
    trial: str

    def __str__(self) -> str:
        return f"--{self.flag}={self.op} has {self.outcome} in a real trial ({self.trial})"


def known_hazards(settings: Settings) -> list[Hazard]:
    """Those that these settings run into."""
    return [
        Hazard(entry["flag"], op, entry["outcome"], entry["trial"])
        for entry in table("analysis/hazards")["hazard"]
        if entry["target"] == settings.target.name
        for op in entry["ops"]
        if op in (settings[f"{entry['flag']}_only"] or settings[entry["flag"]])
    ]
