"""The targets and releases, as data."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files
from typing import Any

from explorer.graph.data import table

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


_CATEGORISED = ("expand", "cluster", "dvm_expands", "recipes", "op_classes")


@dataclass(frozen=True, eq=False, repr=False)
class Release:
    """A file in `releases/`, merged with those that it inherits from. `2.3.toml` explains each table."""

    name: str
    data: Mapping[str, Any]

    def __getitem__(self, switch: str) -> Any:
        return self.switches[switch]

    @cached_property
    def switches(self) -> Mapping[str, Any]:
        given = self.data["switches"].items()
        return {name: tuple(value) if isinstance(value, list) else value for name, value in given}

    @cached_property
    def flags(self) -> Mapping[str, Any]:
        """Each flag that the release has, with its default."""
        dropped = self.data.get("dropped_flags", ())
        defaults = ((name, value) for name, value in self.data["flags"].items() if name not in dropped)
        return {name: () if value == [] else value for name, value in defaults}

    def __reduce__(self) -> tuple[Any, ...]:
        return _release, (self.name,)

    def __repr__(self) -> str:
        return f"<Release {self.name}>"


@cache
def _release(name: str) -> Release:
    own = table(f"fusion/releases/{name}")
    own = own | {key: _by_name(own[key]) for key in _CATEGORISED if key in own}
    # A line of MindSpore's source says nothing about the next release, which would win every tie with it.
    own["signs"] = {"flags_line": "none"} | own.get("signs", {})
    return Release(name, _merged(_release(own["inherits"]).data if "inherits" in own else {}, own))


def _by_name(categories: Mapping[str, Any]) -> dict[str, Any]:
    """Turn `category = "A B"` into `A = category, B = category`."""
    if all(isinstance(names, str) for names in categories.values()):
        return {name: category for category, names in categories.items() for name in names.split()}
    return {key: _by_name(inner) for key, inner in categories.items()}


def _merged(parent: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(parent)
    for key, value in own.items():
        merged[key] = _merged(parent.get(key, {}), value) if isinstance(value, dict) else value
    return {key: value for key, value in merged.items() if value != "none"}


def _generation(release: Release) -> int:
    return 1 + _generation(_release(release.data["inherits"])) if "inherits" in release.data else 0


_FILES = files("explorer.fusion").joinpath("releases").iterdir()
_ALL = [_release(file.name.removesuffix(".toml")) for file in _FILES if file.name.endswith(".toml")]
RELEASES = {release.name: release for release in sorted(_ALL, key=_generation)}
"""The releases by name, the oldest first."""
