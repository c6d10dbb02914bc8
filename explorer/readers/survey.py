"""Find the files among some paths that say something about fusion, and tell their kinds by content."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path

from explorer.graph import ExplorerError, InputError
from explorer.graph.errors import user_path
from explorer.graph.progress import Progress, silent
from explorer.readers import limits
from explorer.readers.debug_log import MESSAGE
from explorer.readers.gpu_dump import RECORD_START
from explorer.readers.ir_listing import ENTRY
from explorer.readers.text import AnyPath, read_head

EXPECTED = "an .ir dump, a debug log, kernel JSON or a graph_kernel_split_mode dump"

_KERNEL_KEY = re.compile(r'"(op_desc|op_list|input_desc|composite|fusion_op|op_info|SocInfo|attrs)"\s*:')
_MINDSPORE_NAME = re.compile(r"Fused_.*\.info|stage\d+_.*\.ir")
"""A file so named that cannot be recognised is damaged, not unrelated."""


class Kind(Enum):
    DUMP = auto()
    LOG = auto()
    KERNEL = auto()
    GPU_SPLIT = auto()
    CAPTURE = auto()


@dataclass(frozen=True)
class Found:
    path: Path
    kind: Kind
    is_named: bool
    """The user gave this very file, not a folder that holds it."""
    entry: str = ""
    """The name of a dump's main graph."""


@dataclass
class Survey:
    files: list[Found] = field(default_factory=list)
    unreadable: list[InputError] = field(default_factory=list)
    """Files in folders that may have mattered."""

    def of_kind(self, kind: Kind) -> list[Found]:
        return [found for found in self.files if found.kind is kind]


def survey(paths: Sequence[AnyPath], progress: Progress = silent) -> Survey:
    if not paths:
        raise ExplorerError(f"Give a run's folder, or {EXPECTED}.")
    result, files = Survey(), dict[Path, tuple[Path, bool]]()
    for path in map(_existing, paths):
        if path.is_dir():
            progress(f"Looking through {path}", None)
            files = {file.resolve(): (file, False) for file in _files_under(path)} | files
        else:
            files[path.resolve()] = path, True
    for path, is_named in files.values():
        try:
            if found := _recognise(path, is_named):
                result.files.append(found)
        except InputError as error:
            if is_named:
                raise
            result.unreadable.append(error)
    return result


def _existing(given: AnyPath) -> Path:
    path = user_path(given)
    try:
        path.stat()
    except (OSError, ValueError) as error:
        raise InputError(getattr(error, "strerror", None) or str(error), path) from None
    if not (path.is_file() or path.is_dir()):
        raise InputError("not a regular file; save it to one first", path)
    return path


def _files_under(folder: Path) -> Iterator[Path]:
    count = 0
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if _is_searched(Path(parent, name)))
        count += len(names)
        if count > limits.FOLDER_FILES:
            cause = f"the folder has more files than the limit of {limits.FOLDER_FILES:,}"
            raise InputError(f"{cause}; give the dump's folder and the log", folder)
        files = (Path(parent, name) for name in sorted(names) if not name.startswith("."))
        yield from filter(os.path.isfile, files)


def _is_searched(folder: Path) -> bool:
    is_environment = any(os.path.lexists(folder / mark) for mark in ("pyvenv.cfg", "conda-meta"))
    return not (is_environment or folder.name.startswith("."))


def _recognise(path: Path, is_named: bool) -> Found | None:
    head = read_head(path).lstrip()
    if head.startswith("{") and _KERNEL_KEY.search(head):
        return Found(path, Kind.KERNEL, is_named)
    if head.startswith("{") and '"captured_with"' in head:
        return Found(path, Kind.CAPTURE, is_named)
    if entry := ENTRY.search(head, 0, 2000):
        return Found(path, Kind.DUMP, is_named, entry[1])
    if RECORD_START.search(head):
        return Found(path, Kind.GPU_SPLIT, is_named)
    if MESSAGE.search(head):
        return Found(path, Kind.LOG, is_named)
    if not is_named and not _MINDSPORE_NAME.search(path.name):
        return Found(path, Kind.LOG, is_named) if ".log" in path.suffixes and head else None
    if not head:
        raise InputError("the file is empty", path)
    if "Fullname with scope" in head:
        raise InputError("the start of the dump is missing: it has no '# IR entry' line", path)
    if head.startswith("Source nodes of"):
        raise InputError("the cluster dump has no shapes; use *stage3_split_*_shape_ops_splitter*.ir", path)
    if not is_named:
        raise InputError(f"not {EXPECTED}", path)
    if head.startswith("{"):
        return Found(path, Kind.KERNEL, is_named)
    return Found(path, Kind.LOG, is_named)  # a script may print a lot before MindSpore logs anything
