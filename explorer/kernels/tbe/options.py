"""What, besides the graph, decides a TBE request."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from explorer.graph.errors import ExplorerError, unknown_name
from explorer.kernels.tbe.registry import FUSION_TYPES, LAYOUTS, Layout, Registry

TUNE_MODES = ("NO_TUNE", "RL", "GA", "RL,GA", "GA,RL")


@dataclass(frozen=True)
class TbeOptions:
    layout: Layout = "v1.3"
    registry: Registry = field(default_factory=Registry.built_in, repr=False)
    fusion_types: Mapping[str, str] = field(default_factory=dict)
    """Replaces the registered fusion type of single ops, given by full or short name."""
    device_id: int = 0
    tune_mode: str = "NO_TUNE"
    soc_version: str = "Ascend910A"

    def __post_init__(self) -> None:
        if self.layout not in LAYOUTS:
            raise unknown_name("TBE layout", self.layout, LAYOUTS)
        if self.tune_mode not in TUNE_MODES:
            raise unknown_name("tune mode", self.tune_mode, map(repr, TUNE_MODES))
        if type(self.device_id) is not int or self.device_id < 0:
            raise ExplorerError(f"The device id must be a whole number from 0, not {self.device_id!r}.")
        for fusion_type in self.fusion_types.values():
            if fusion_type not in FUSION_TYPES:
                raise unknown_name("fusion type", fusion_type, FUSION_TYPES)

    @property
    def is_legacy(self) -> bool:
        """Whether the layout is v0.5, which has no device id, no tuning and no attribute defaults."""
        return self.layout == "v0.5"
