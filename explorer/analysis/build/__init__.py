"""Which kernels of a run the real back end builds, how fast, and the flags under which all build."""

from explorer.analysis.build.building import build, build_faults, builds, cached_build
from explorer.analysis.build.result import Build, BuiltKernel

__all__ = ["Build", "BuiltKernel", "build", "build_faults", "builds", "cached_build"]
