"""Find the files among some paths that say something about fusion, and tell their kinds by content."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from explorer.graph import ExplorerError, Help, InputError
from explorer.graph.errors import user_path
from explorer.graph.progress import Progress, silent
from explorer.readers import limits
from explorer.readers.archives import is_archive, unpack
from explorer.readers.ir.dvm_dump import SECTION
from explorer.readers.ir.listing import ENTRY
from explorer.readers.kernel_json.gpu_dump import RECORD_START
from explorer.readers.log.debug_log import MESSAGE
from explorer.readers.outlines import CLUSTER_LIST_START
from explorer.readers.profiles.headers import COLUMNS, header_in
from explorer.readers.runs.unusable import unusable
from explorer.readers.text import AnyPath, read_head

EXPECTED = "an .ir dump, a debug log, kernel JSON, a file from graph_kernel_dump or a profile"

_TOOL_FOLDERS = (".git", ".ipynb_checkpoints", "__MACOSX")
_KERNEL_KEY = re.compile(r'"(op_desc|op_list|input_desc|composite|fusion_op|op_info|SocInfo|attrs)"\s*:')
_MINDSPORE_NAME = re.compile(r"Fused_.*\.info|stage\d+_.*\.ir")
"""A file so named that cannot be recognised is damaged, not unrelated."""


class Kind(Enum):
    DUMP = auto()
    LOG = auto()
    KERNEL = auto()
    GPU_SPLIT = auto()
    CAPTURE = auto()
    DVM_KERNELS = auto()
    CLUSTER_LIST = auto()
    PROFILE = auto()


_MARKS: Mapping[Kind, Callable[[str], object]] = {
    Kind.KERNEL: lambda head: head.startswith("{") and _KERNEL_KEY.search(head),
    Kind.CAPTURE: lambda head: head.startswith("{") and '"captured_with"' in head,
    Kind.GPU_SPLIT: RECORD_START.search,
    Kind.CLUSTER_LIST: lambda head: head.startswith(CLUSTER_LIST_START),
    Kind.LOG: MESSAGE.search,
    Kind.PROFILE: header_in,
}


@dataclass(frozen=True)
class Found:
    path: Path
    kind: Kind
    is_named: bool
    """The user gave this very file, not a folder that holds it."""
    entry: str = ""
    """The name of a dump's main graph."""

    @cached_property
    def modified(self) -> float:
        """When the file was last written, in seconds."""
        return self.path.stat().st_mtime


@dataclass
class Survey:
    files: list[Found] = field(default_factory=list)
    unreadable: list[InputError] = field(default_factory=list)
    """Files in folders that may have mattered."""
    unusable: list[InputError] = field(default_factory=list)
    """Files that we know, but that say nothing about fusion."""
    archives: dict[Path, Path] = field(default_factory=dict)
    """The archive that each scratch folder stands for."""

    def as_given(self, text: str) -> str:
        """Returns the text with the path of each scratch folder replaced by that of its archive."""
        for folder, archive in self.archives.items():
            text = text.replace(str(folder), str(archive))
        return text

    def of_kind(self, kind: Kind) -> list[Found]:
        return [found for found in self.files if found.kind is kind]


@contextmanager
def survey(paths: Sequence[AnyPath], progress: Progress = silent) -> Iterator[Survey]:
    """Finds the files among the paths. An archive is unpacked, and its files exist until the block ends."""
    if not paths:
        raise ExplorerError(f"Give a run's folder, or {EXPECTED}.")
    result = Survey()
    with ExitStack() as scratch:
        try:
            places = [_opened(_existing(path), scratch, result, progress) for path in paths]
            _look_through(places, result, progress)
            yield result
        except InputError as error:
            file = error.file and Path(result.as_given(str(error.file)))
            help = [Help(text, result.as_given(paste)) for text, paste in error.message.help]
            cause, notes = result.as_given(error.cause), error.message.notes
            raise InputError(
                cause, file, error.line, code=error.message.code, notes=notes, help=help
            ) from None


def _opened(path: Path, scratch: ExitStack, result: Survey, progress: Progress) -> Path:
    if path.is_dir() or not is_archive(path):
        return path
    folder = Path(scratch.enter_context(TemporaryDirectory(prefix="fusion-explorer-")))
    result.archives[folder] = path
    result.unreadable += unpack(path, folder, progress)
    return folder


def _look_through(paths: Sequence[Path], result: Survey, progress: Progress) -> None:
    files: dict[Path, tuple[Path, bool]] = {}
    for path in paths:
        if path.is_dir():
            progress(f"Looking through {result.as_given(str(path))}", None)
            files = {
                file.resolve(): (file, False) for file in _files_under(path, path in result.archives)
            } | files
        else:
            files[path.resolve()] = path, True
    for path, is_named in files.values():
        try:
            head = read_head(path).lstrip()
            if known := unusable(path, head):
                result.unusable.append(known)
            elif found := _recognise(path, head, is_named):
                result.files.append(found)
        except InputError as error:
            if is_named:
                raise
            result.unreadable.append(error)


def _existing(given: AnyPath) -> Path:
    path = user_path(given)
    try:
        path.stat()
    except (OSError, ValueError) as error:
        raise InputError(getattr(error, "strerror", None) or str(error), path) from None
    if not (path.is_file() or path.is_dir()):
        raise InputError("not a regular file; save it to one first", path)
    return path


def _files_under(folder: Path, is_archive: bool) -> Iterator[Path]:
    count, seen = 0, {folder.resolve()}
    for parent, folders, names in os.walk(folder, followlinks=True):
        own = [name for name in sorted(folders) if name not in _TOOL_FOLDERS]
        visible = [name for name in own if not name.startswith(".")]
        wanted = visible or (own if is_archive else [])  # whoever packs only a hidden folder means it
        folders[:] = [name for name in wanted if _is_searched(Path(parent, name), seen)]
        count += len(names)
        if count > limits.FOLDER_FILES:
            cause = f"the folder has more files than the limit of {limits.FOLDER_FILES:,}"
            raise InputError(f"{cause}; give the dump's folder and the log", folder)
        files = (Path(parent, name) for name in sorted(names) if not name.startswith("."))
        yield from filter(os.path.isfile, files)


def _is_searched(folder: Path, seen: set[Path]) -> bool:
    """Python environments are left out, and so are links to a folder that was seen or that holds the link."""
    real = Path(os.path.realpath(folder))
    if real in seen or real in folder.parent.resolve().parents:
        return False
    seen.add(real)
    return not any(os.path.lexists(folder / mark) for mark in ("pyvenv.cfg", "conda-meta"))


def _recognise(path: Path, head: str, is_named: bool) -> Found | None:
    if SECTION.match(head):
        return Found(path, Kind.DVM_KERNELS, is_named)
    is_json = head.startswith("{")
    if not is_json and (entry := ENTRY.search(head, 0, 2000)):
        return Found(path, Kind.DUMP, is_named, entry[1])
    if kind := next((kind for kind, is_so in _MARKS.items() if is_so(head)), None):
        return Found(path, kind, is_named)
    if not is_named and not _MINDSPORE_NAME.search(path.name):
        return Found(path, Kind.LOG, is_named) if ".log" in path.suffixes and head else None
    if not head:
        raise InputError("the file is empty", path)
    if "Fullname with scope" in head:
        raise InputError("the start of the dump is missing: it has no '# IR entry' line", path)
    if not is_named:
        raise InputError(f"not {EXPECTED}", path)
    if ".csv" in path.suffixes:
        raise InputError(f"the table is no profile: it lacks {COLUMNS}", path)
    if is_json:
        return Found(path, Kind.KERNEL, is_named)
    return Found(path, Kind.LOG, is_named)  # a script may print a lot before MindSpore logs anything
