"""Kernel JSON files as they are, and what they tell of the machine that they were written for."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from explorer.graph import InputError
from explorer.graph.progress import Progress, silent
from explorer.readers.kernel_json.composite import is_composite
from explorer.readers.kernel_json.tbe import is_tbe
from explorer.readers.runs.survey import Found, Kind, Survey, survey
from explorer.readers.text import AnyPath, read_json


class KernelFile(NamedTuple):
    path: Path
    json: Mapping[str, Any]
    shown: str = ""
    """The path as the user knows it, which differs for a file in an archive."""


@contextmanager
def find_kernel_files(*paths: AnyPath, progress: Progress = silent) -> Iterator[list[KernelFile]]:
    """The composite and TBE kernel JSON among these files, folders and archives. There is at least one."""
    with survey(paths, progress) as found:
        for other in found.files:
            if other.is_named and other.kind is not Kind.KERNEL:
                raise InputError("not kernel JSON", other.path)
        if not (kernels := read_kernel_files(found, progress)):
            raise next(iter(found.unusable), InputError("no kernel JSON is here", paths[0]))
        yield [each._replace(shown=found.as_given(str(each.path))) for each in kernels]


def read_kernel_files(found: Survey, progress: Progress) -> list[KernelFile]:
    """A damaged kernel is an error. Other JSON is passed over, unless there is nothing else."""
    for error in found.unreadable:
        if ".info" in Path(error.file or "").suffixes:
            raise error
    files, kernels, foreign = found.of_kind(Kind.KERNEL), [], None
    for done, each in enumerate(files):
        progress("Reading kernel JSON", done / len(files))
        try:
            obj = read_json(each.path)
        except InputError:
            if each.is_named or ".info" in each.path.suffixes:
                raise
            continue
        if is_tbe(obj) or is_composite(obj):
            kernels.append(KernelFile(each.path, obj))
        elif each.is_named or ".info" in each.path.suffixes:
            is_job = isinstance(obj, dict) and "job_type" in obj
            cause = "this job has no kernel" if is_job else "it has neither 'op_desc' nor 'op_list'"
            foreign = InputError(f"not kernel JSON: {cause}", each.path)
    if foreign and not kernels:
        raise foreign
    return kernels


def readable_composites(files: Sequence[Found]) -> list[KernelFile]:
    """The newest first: older ones may be an earlier run's cache."""
    kernels = []
    for found in sorted(files, key=lambda found: -found.path.stat().st_mtime_ns):
        with suppress(InputError):
            if is_composite(obj := read_json(found.path)) and not is_tbe(obj):
                kernels.append(KernelFile(found.path, obj))
    return kernels


def constants_in(kernels: Sequence[KernelFile]) -> frozenset[float]:
    """Operands and attributes alike."""
    found, pending = set(), [kernel.json.get("op_desc") for kernel in kernels]
    while pending:
        if isinstance(value := pending.pop(), float):
            found.add(value)
        elif isinstance(value, dict | list):
            pending += value.values() if isinstance(value, dict) else value
    return frozenset(found)


def common_target(kernels: Sequence[KernelFile]) -> str | None:
    targets = {_target(kernel.json) for kernel in kernels}
    return targets.pop() if len(targets) == 1 else None


def common_target_info(kernels: Sequence[KernelFile]) -> Mapping[str, Any] | None:
    first, *others = [kernel.json.get("target_info") for kernel in kernels] or [None]
    return first if isinstance(first, dict) and all(other == first for other in others) else None


def _target(obj: Mapping[str, Any]) -> str | None:
    match obj.get("process"), obj.get("platform"):
        case "cpu", _:
            return "cpu"
        case "cuda", "AKG_V2":
            return "gpu-dynamic"
        case "cuda", _:
            return "gpu"
        case "aicore", "DVM":
            return "ascend-dvm"
        case "aicore", _:
            return "ascend-akg"
    return None
