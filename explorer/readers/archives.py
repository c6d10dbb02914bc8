"""A zip or tar of a run, unpacked into a scratch folder."""

from __future__ import annotations

import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from os import utime
from pathlib import Path, PurePosixPath
from posixpath import normpath
from shutil import copyfileobj
from time import mktime
from typing import IO, NamedTuple, Self

from explorer.graph import InputError
from explorer.graph.progress import Progress
from explorer.readers import limits
from explorer.readers.text import GZIP_MAGIC

_FAULTS = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError)
"""RuntimeError is what zipfile raises for a password or an unknown method."""


def is_archive(path: Path) -> bool:
    """It must have a member: tarfile takes a file that starts with NULs, as a rotated log does, for empty."""
    try:
        return next(_members(path), None) is not None
    except _FAULTS:
        return zipfile.is_zipfile(path)


class _CheckedHeader(tarfile.TarInfo):
    """tarfile takes a damaged or cut header for the archive's end, and drops the later files."""

    @classmethod
    def fromtarfile(cls, tarfile_: tarfile.TarFile) -> Self:
        try:
            return super().fromtarfile(tarfile_)
        except tarfile.HeaderError as error:
            if type(error).__name__ == "EOFHeaderError":  # the blocks of zeros that end every archive
                raise
            raise tarfile.ReadError("it is cut short or damaged, so some of its files are missing") from None


class _Member(NamedTuple):
    name: str
    size: int
    modified: float
    content: IO[bytes] | None
    """None unless the member is a regular file."""
    link: str = ""


def unpack(archive: Path, folder: Path, progress: Progress) -> list[InputError]:
    """Only regular files are written, so no member can lead outside. Returns the links that try to."""
    allowed = max(limits.ARCHIVE_RATIO_FROM, archive.stat().st_size * limits.ARCHIVE_RATIO)
    allowed, written, links = min(allowed, limits.ARCHIVE_BYTES), 0, []
    try:
        for count, member in enumerate(_members(archive), 1):
            progress(f"Unpacking {archive.name}", None)
            name = PurePosixPath(member.name.replace("\\", "/").replace(":", "_").lstrip("/"))
            if count > limits.FOLDER_FILES:
                raise InputError(f"it has more files than the limit of {limits.FOLDER_FILES:,}", archive)
            if ".." in name.parts:
                raise InputError(f"the member {member.name!r} leads outside the archive", archive)
            if (written := written + member.size) > allowed:
                cause = f"it unpacks to more than the limit of {allowed // limits.MB:,} MB for its size"
                raise InputError(f"{cause}; if it is real, unpack it first", archive)
            if member.content:
                _write(member.content, folder / name, member.modified)
            elif normpath(name.parent / member.link).startswith(("/", "..")):
                links.append(
                    InputError(f"a link to {member.link}, which is not in the archive", folder / name)
                )
    except (*_FAULTS, ValueError, OverflowError) as error:
        raise InputError(f"the archive cannot be unpacked: {error}", archive) from None
    return links


def _write(content: IO[bytes], target: Path, modified: float) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.open("wb") as file:
        copyfileobj(content, file)
    utime(target, (modified, modified))  # of two runs in one folder, the newer is read


def _members(archive: Path) -> Iterator[_Member]:
    if not zipfile.is_zipfile(archive):
        with archive.open("rb") as file:
            is_gzip = file.read(2) == GZIP_MAGIC
        # Left to guess, tarfile now and then finds a valid checksum in the packed bytes of a gzip file.
        with tarfile.open(archive, "r:gz" if is_gzip else "r:*", tarinfo=_CheckedHeader) as tar:
            for member in tar:
                stored = tar.extractfile(member) if member.isfile() else None
                yield _Member(
                    member.name, member.size, member.mtime, stored, member.linkname * member.issym()
                )
        return
    with zipfile.ZipFile(archive) as zipped:
        for entry in zipped.infolist():
            with zipped.open(entry) as content:
                modified = mktime((*entry.date_time, 0, 0, -1))
                yield _Member(entry.filename, entry.file_size, modified, None if entry.is_dir() else content)
