"""The targets and releases, as data."""

from dataclasses import dataclass

DEFAULT_TARGET = "cpu"
DEFAULT_RELEASE = "2.7"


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


@dataclass(frozen=True)
class Release:
    """How a release departs from the default one. Its patterns and op tables are found by its name."""

    name: str
    absent_flags: tuple[str, ...] = ()
    has_early_front: bool = False
    """Before the splitter: fewer tests of eligibility, other identities, and recipes that do not widen."""
    caps_dvm_areas: bool = False
    feeds_broadcast_ops_injectively: bool = False
    """The relation of an edge into an op such as BroadcastTo is injective, not broadcast."""
    packs_any_ascend_kernel: bool = False
    """Parallel fusion on Ascend takes kernels with a MatMul or with unknown dimensions, too."""


RELEASES = {
    release.name: release
    for release in (
        Release(
            "2.3",
            absent_flags=(
                "path",
                "disable_matmul_post_fusion",
                "enable_allreduce_prologue_fusion",
                "enable_allreduce_epilogue_fusion",
                "exact_precision_mode",
                "enable_fusion_pattern_only",
                "disable_fusion_pattern",
            ),
            has_early_front=True,
            caps_dvm_areas=True,
            feeds_broadcast_ops_injectively=True,
            packs_any_ascend_kernel=True,
        ),
        Release("2.7"),
        Release("2.10", absent_flags=("enable_low_precision", "enable_parallel_op_combine")),
    )
}
