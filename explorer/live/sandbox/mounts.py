"""Runs a command in a private mount namespace in which no file can be changed: mounts.py PLAN COMMAND...

PLAN is JSON:
    scratch    a folder of ours for whatever the command writes
    writable   further folders of ours that the command really writes to
    layered    lay a copy-on-write layer over each folder, so that writes seem to succeed
    working    folders in which the command is expected to write
    added      files, by path, that exist only inside the layers

Every mount is first made read-only, so a folder that cannot get a layer is still safe. This file is a
program of its own, because a process cannot leave its namespace again. It imports only the standard library.
"""

import ctypes
import json
import os
import re
import shutil
import signal
import stat
import sys
from contextlib import suppress
from itertools import count
from pathlib import Path

_NEW_MOUNTS, _NEW_USERS = 0x20000, 0x10000000
_READ_ONLY, _REMOUNT, _BIND, _RECURSIVE, _PRIVATE = 1, 32, 4096, 16384, 1 << 18
_LOCKED_OPTIONS = {"nosuid": 2, "nodev": 4, "noexec": 8}
"""The kernel refuses a remount that would drop one of these."""

_KERNEL_FOLDERS = (Path("/proc"), Path("/sys"), Path("/dev"))
"""They stay as they are, so that the device stays usable."""
_SHARED_MEMORY = Path("/dev/shm")
_MOST_ENTRIES = 64
"""A larger folder that holds mounts, such as /etc in a container, stays read-only unless it is worked in."""
_LARGEST_COPY = 16 * 2**20

_libc = ctypes.CDLL(None, use_errno=True)


def _call(function: str, *arguments: object) -> None:
    if getattr(_libc, function)(*arguments):
        number = ctypes.get_errno()
        raise OSError(number, f"{function} failed: {os.strerror(number)}")


def _mount(source: Path | str, target: Path, kind: str = "", flags: int = 0, options: str = "") -> None:
    _call("mount", os.fsencode(source), bytes(target), kind.encode(), ctypes.c_ulong(flags), options.encode())


def _bind(source: Path, target: Path) -> None:
    _mount(source, target, flags=_BIND | _RECURSIVE)


def _enter_namespace() -> None:
    """Root needs no user namespace, and without one it can still read the files of other users."""
    user, group = os.geteuid(), os.getegid()
    try:
        _call("unshare", _NEW_MOUNTS)
    except PermissionError:
        _call("unshare", _NEW_USERS | _NEW_MOUNTS)
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    _mount("", Path("/"), flags=_RECURSIVE | _PRIVATE)


def _mount_table() -> dict[Path, list[str]]:
    """Returns the options of each mount point, followed by the type of its file system."""
    table = {}
    for line in Path("/proc/self/mountinfo").read_bytes().splitlines():
        fields = line.split(b" ")
        point = re.sub(rb"\\([0-7]{3})", lambda escape: bytes([int(escape[1], 8)]), fields[4])
        kind = fields[fields.index(b"-") + 1]
        table[Path(os.fsdecode(point))] = [*fields[5].decode().split(","), kind.decode()]
    return table


def _make_read_only(mounts: dict[Path, list[str]], spared: list[Path]) -> None:
    for point, options in mounts.items():
        if "ro" in options or any(map(point.is_relative_to, spared)):
            continue
        try:
            locked = sum(_LOCKED_OPTIONS.get(option, 0) for option in options)
            _mount("", point, flags=_REMOUNT | _BIND | _READ_ONLY | locked)
        except OSError:
            if os.access(point, os.X_OK) and not os.statvfs(point).f_flag & os.ST_RDONLY:
                raise  # a mount that we cannot reach is out of the command's reach too


class _LayeredView:
    """Builds a second root folder that shows the same files, and sends all changes to the scratch folder."""

    def __init__(self, scratch: Path, mounts: dict[Path, list[str]], working: list[Path]) -> None:
        self.root, self._disk, self._memory = scratch / "root", scratch / "disk", scratch / "memory"
        self._mounts, self._working, self._numbers = mounts, working, count()
        for folder in (self.root, self._disk, self._memory):
            folder.mkdir()
        _mount("tmpfs", self._memory, "tmpfs")
        self._show_entries(Path("/"))
        if _SHARED_MEMORY.is_dir():  # data loaders would be slower with their shared memory on disk
            self._add_layer(_SHARED_MEMORY, [self._memory])

    def inside(self, path: Path) -> Path:
        return self.root / path.relative_to("/")

    def _show_entries(self, folder: Path) -> None:
        """An overlay cannot cover a folder that holds mounts, so its entries are shown singly."""
        for entry in folder.iterdir():
            with suppress(OSError):  # what we may not read stays empty
                if entry.is_symlink():
                    self.inside(entry).symlink_to(entry.readlink())
                elif entry in self._mounts and "autofs" in self._mounts[entry]:
                    self.inside(entry).mkdir()
                    self._show_folder(entry) if self._is_worked_in(entry) else _bind(
                        entry, self.inside(entry)
                    )
                elif entry.is_dir():
                    self.inside(entry).mkdir()
                    self._show_folder(entry)
                else:
                    self._show_file(entry)

    def _show_folder(self, folder: Path) -> None:
        holds_mounts = any(point != folder and point.is_relative_to(folder) for point in self._mounts)
        if folder in _KERNEL_FOLDERS:
            _bind(folder, self.inside(folder))
        elif not holds_mounts:
            # A scratch folder that is itself on an overlay, as in a container, cannot hold a layer.
            if not self._add_layer(folder, [self._disk, self._memory]):
                _bind(folder, self.inside(folder))
        elif os.access(folder, os.R_OK) and (
            self._is_worked_in(folder) or len(list(folder.iterdir())) <= _MOST_ENTRIES
        ):
            self._show_entries(folder)
        else:
            _bind(folder, self.inside(folder))

    def _show_file(self, file: Path) -> None:
        facts = file.stat()
        if stat.S_ISREG(facts.st_mode) and facts.st_size <= _LARGEST_COPY and file.parent in self._working:
            shutil.copy2(file, self.inside(file))
        else:
            self.inside(file).touch()
            _bind(file, self.inside(file))

    def _is_worked_in(self, folder: Path) -> bool:
        return any(working.is_relative_to(folder) for working in self._working)

    def _add_layer(self, folder: Path, stores: list[Path]) -> bool:
        for store in stores:
            number = next(self._numbers)
            lower, upper, work = (f"{role}{number}" for role in ("lower", "upper", "work"))
            os.chdir(store)  # short relative names need no escaping among the mount's options
            Path(lower).symlink_to(folder)
            Path(work).mkdir()
            self._prepare_upper(folder, Path(upper))
            options = f"lowerdir={lower},upperdir={upper},workdir={work}"
            for newer_options in (",userxattr,volatile", ""):  # Linux knows these from 5.11 on
                with suppress(OSError):
                    _mount("overlay", self.inside(folder), "overlay", options=options + newer_options)
                    return True
        return False

    def _prepare_upper(self, folder: Path, upper: Path) -> None:
        """In a user namespace the kernel cannot copy up another user's folder, such as a shared /data."""
        upper.mkdir()
        upper.chmod(stat.S_IMODE(folder.stat().st_mode) | stat.S_IRWXU)
        for working in self._working:
            if working.is_relative_to(folder):
                (upper / working.relative_to(folder)).mkdir(parents=True, exist_ok=True)

    def pass_sockets_through(self) -> None:
        """A socket cannot be reached through an overlay, and drivers and name services listen on some."""
        for line in Path("/proc/net/unix").read_bytes().splitlines():
            socket = Path(os.fsdecode(line.split(maxsplit=7)[-1]))
            with suppress(OSError):
                if socket.is_absolute() and socket.is_socket():
                    _bind(socket, self.inside(socket.resolve()))


def main(plan_text: str, command: list[str]) -> None:
    plan, here = json.loads(plan_text), Path.cwd()
    scratch, working = Path(plan["scratch"]), [Path(folder) for folder in plan["working"]]
    writable = [scratch, *map(Path, plan["writable"])]
    _enter_namespace()
    mounts = _mount_table()
    for folder in writable:
        _mount(folder, folder, flags=_BIND)
    user_mounts = {
        point: options
        for point, options in mounts.items()
        if not any(map(point.is_relative_to, _KERNEL_FOLDERS))
        or (plan["layered"] and point.is_relative_to(_SHARED_MEMORY))
    }
    _make_read_only(user_mounts, writable)
    if plan["layered"]:
        view = _LayeredView(scratch, mounts, working)
        view.pass_sockets_through()
        for folder in writable[1:]:
            _mount(folder, view.inside(folder), flags=_BIND)
        os.chroot(view.root)
        if os.statvfs(here).f_flag & os.ST_RDONLY and not _was_read_only(here, mounts):
            raise OSError(0, f"no overlay can be laid over {here}")
        for path, text in plan["added"].items():
            with suppress(OSError):
                Path(path).write_text(text, encoding="utf-8")
    os.chdir(here)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # the command would inherit Python's setting
    os.execvp(command[0], command)


def _was_read_only(path: Path, mounts: dict[Path, list[str]]) -> bool:
    return "ro" in mounts[next(folder for folder in (path, *path.parents) if folder in mounts)]


if __name__ == "__main__":
    try:
        main(sys.argv[1], sys.argv[2:])
    except OSError as error:
        sys.exit(error.strerror)
