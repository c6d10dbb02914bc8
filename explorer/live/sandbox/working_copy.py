"""A scratch copy of the folders that a job works in, for sandboxes that can only deny writes.

The copy has the same layout as the machine, below one folder. Small files are copied, so that the job can
change them. Everything else is a link to the original, which the job can read, remove or replace.
"""

import os
import shutil
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

_LARGEST_FILE, _MOST_BYTES = 32 * 2**20, 256 * 2**20
_LARGEST_FOLDER, _MOST_ENTRIES = 2_000, 20_000
"""In entries. A folder beyond these limits, such as a data set, is linked as a whole."""
_NEVER_WRITTEN = (".git", "node_modules", "site-packages")


class WorkingCopy:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._bytes = self._entries = 0

    def path_of(self, original: Path) -> Path:
        return self.root / original.relative_to(original.anchor)

    def copy(self, folders: Iterable[Path]) -> None:
        """Copies these folders level by level, so that the limits cut off only what lies deepest."""
        waiting = deque(folders)
        while waiting:
            folder = waiting.popleft()
            for entry in self.open(folder):
                with suppress(OSError):  # what cannot be read stays a link
                    if self._is_folder_to_copy(entry):
                        waiting.append(entry)
                    elif self.path_of(entry).is_symlink():
                        self._copy_file(entry)

    def open(self, folder: Path) -> list[Path]:
        """Makes the folder and those above it real folders of links, and returns the folder's entries."""
        copy = self.path_of(folder)
        is_behind_a_link = copy.parent.resolve() != copy.parent
        if folder.parent != folder and (is_behind_a_link or not copy.parent.exists()):
            self.open(folder.parent)
        entries = []
        with suppress(OSError):
            entries = list(folder.iterdir())
        if copy.is_symlink() or not copy.exists():
            copy.unlink(missing_ok=True)
            copy.mkdir()
            for entry in entries:
                self.path_of(entry).symlink_to(entry)
        return entries

    def _is_folder_to_copy(self, entry: Path) -> bool:
        if (
            entry.is_symlink()
            or not entry.is_dir()
            or entry.name in _NEVER_WRITTEN
            or entry == self.root.parent
        ):
            return False
        with os.scandir(entry) as listing:
            size = sum(1 for _ in zip(range(_LARGEST_FOLDER + 1), listing, strict=False))
        if size > _LARGEST_FOLDER or self._entries + size > _MOST_ENTRIES:
            return False
        self._entries += size
        return True

    def _copy_file(self, file: Path) -> None:
        copy = self.path_of(file)
        if file.is_symlink():  # a link within the project must lead to the copy of its target
            copy.unlink()
            copy.symlink_to(self.path_of(file.resolve()))
        elif file.is_file() and os.access(file, os.R_OK):
            size = file.stat().st_size
            if size <= _LARGEST_FILE and self._bytes + size <= _MOST_BYTES:
                self._bytes += size
                copy.unlink()
                shutil.copy2(file, copy)
