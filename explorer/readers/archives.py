"""A zip or tar of a run, unpacked into a scratch folder."""

from __future__ import annotations

import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from os import utime
from pathlib import Path, PurePosixPath
from time import mktime
from typing import IO

from explorer.graph import InputError
from explorer.graph.progress import Progress
from explorer.readers import limits

_FAULTS = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError)
"""RuntimeError is what zipfile raises for a password or an unknown method."""


def is_archive(path: Path) -> bool:
    """Of a file that starts with NULs, as a rotated log does, tarfile says that it is an empty one."""
    try:
        return next(_members(path), None) is not None
    except _FAULTS:
        return zipfile.is_zipfile(path)


def unpack(archive: Path, folder: Path, progress: Progress) -> None:
    """Only regular files are written, and only under the folder, so no member can lead outside it."""
    packed, written = archive.stat().st_size, 0
    allowed = min(limits.ARCHIVE_BYTES, max(limits.ARCHIVE_RATIO_FROM, packed * limits.ARCHIVE_RATIO))
    try:
        for count, (name, size, modified, content) in enumerate(_members(archive), 1):
            progress(f"Unpacking {archive.name}", None)
            parts = PurePosixPath(name.replace("\\", "/").replace(":", "_").lstrip("/")).parts
            if count > limits.FOLDER_FILES:
                raise InputError(f"it has more files than the limit of {limits.FOLDER_FILES:,}", archive)
            if ".." in parts:
                raise InputError(f"the member {name!r} leads outside the archive", archive)
            if (written := written + size) > allowed:
                cause = f"it unpacks to more than the limit of {allowed // limits.MB:,} MB for its size"
                raise InputError(f"{cause}; if it is real, unpack it first", archive)
            if content is not None:
                target = folder.joinpath(*parts)
                target.parent.mkdir(parents=True, exist_ok=True)
                with target.open("wb") as file:
                    file.writelines(iter(lambda: content.read(limits.MB), b""))  # noqa: B023
                utime(target, (modified, modified))  # of two runs in one folder, the newer is read
    except (*_FAULTS, ValueError, OverflowError) as error:
        raise InputError(f"the archive cannot be unpacked: {error}", archive) from None


def _members(archive: Path) -> Iterator[tuple[str, int, float, IO[bytes] | None]]:
    if not zipfile.is_zipfile(archive):
        with tarfile.open(archive) as tar:
            for member in tar:
                yield (
                    member.name,
                    member.size,
                    member.mtime,
                    tar.extractfile(member) if member.isfile() else None,
                )
        return
    with zipfile.ZipFile(archive) as zipped:
        for entry in zipped.infolist():
            with zipped.open(entry) as content:
                modified = mktime((*entry.date_time, 0, 0, -1))
                yield entry.filename, entry.file_size, modified, None if entry.is_dir() else content
