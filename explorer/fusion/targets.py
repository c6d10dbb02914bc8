"""The targets and releases, as data."""

from dataclasses import dataclass

DEFAULT_TARGET = "cpu"
DEFAULT_RELEASE = "2.7"
RELEASES = ("2.3", "2.7", "2.10")


@dataclass(frozen=True)
class Target:
    name: str
    device: str
    """CPU, GPU or Ascend."""
    generator: str
    """The default of `kernel_generator`."""
    process: str
    """The device's name in kernel JSON."""
    dynamic_shape_fusion: bool
    """The default of `enable_dynamic_shape_fusion`."""


TARGETS = {
    target.name: target
    for target in (
        Target("cpu", "CPU", "AKG", "cpu", dynamic_shape_fusion=False),
        Target("gpu", "GPU", "AKG", "cuda", dynamic_shape_fusion=False),
        Target("gpu-dynamic", "GPU", "AKG_V2", "cuda", dynamic_shape_fusion=True),
        Target("ascend-dvm", "Ascend", "DVM", "aicore", dynamic_shape_fusion=True),
        Target("ascend-akg", "Ascend", "AKG", "aicore", dynamic_shape_fusion=False),
    )
}
