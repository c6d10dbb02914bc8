"""A `kernel_meta` folder, which is MindSpore's kernel cache. It is only ever read."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from explorer.graph import InputError
from explorer.graph.errors import user_path
from explorer.readers import limits
from explorer.readers.kernel_json.tbe import TbeInspection, inspect_tbe, is_tbe
from explorer.readers.text import AnyPath, read_head, read_json

EntryState = Literal["loads", "no-result", "no-binary", "damaged"]


@dataclass(frozen=True)
class CacheEntry:
    kernel: TbeInspection
    state: EntryState
    """no-result: the compiler left no `.json`. no-binary: it did, but the `.o` is gone.
    damaged: the `.json` is unreadable, or the `.o` does not have the checksum in it."""


@dataclass(frozen=True)
class KernelMeta:
    folder: Path
    entries: tuple[CacheEntry, ...]
    """One for each TBE request, by file name."""

    @property
    def fusions(self) -> list[CacheEntry]:
        return [entry for entry in self.entries if entry.kernel.is_fusion]

    @property
    def fusions_without_result(self) -> list[CacheEntry]:
        """MindSpore asked for these, got nothing, and built their ops one by one."""
        return [entry for entry in self.fusions if entry.state == "no-result"]

    @property
    def cached_names(self) -> frozenset[str]:
        """The kernels that a build would find in this cache."""
        return frozenset(entry.kernel.name for entry in self.entries if entry.state == "loads")


def read_kernel_meta(folder: AnyPath) -> KernelMeta:
    """Requests of other kinds, such as composite kernels, are passed over."""
    path = user_path(folder)
    if not path.is_dir():
        raise InputError("not a folder", path)
    requests = sorted(file for file in path.glob("*.info") if file.is_file())
    if len(requests) > limits.FOLDER_FILES:
        raise InputError(f"the folder has more .info files than the limit of {limits.FOLDER_FILES:,}", path)
    entries = []
    for file in requests:
        if read_head(file).lstrip().startswith("{") and is_tbe(request := read_json(file)):
            entries.append(CacheEntry(inspect_tbe(request, file), _state(file)))
    if not entries:
        raise InputError("no .info file here is a TBE request; give the kernel_meta folder itself", path)
    return KernelMeta(path, tuple(entries))


def _state(request_file: Path) -> EntryState:
    result_file, binary_file = request_file.with_suffix(".json"), request_file.with_suffix(".o")
    if not result_file.is_file():
        return "no-result"
    if not binary_file.is_file():
        return "no-binary"
    try:
        result = read_json(result_file)
        with binary_file.open("rb") as binary:
            checksum = hashlib.file_digest(binary, "sha256").hexdigest()
    except (InputError, OSError):
        return "damaged"
    return "loads" if isinstance(result, dict) and result.get("sha256") == checksum else "damaged"
