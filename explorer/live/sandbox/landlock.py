"""Runs a command that may write only in some folders, with no namespace: landlock.py FOLDERS COMMAND...

FOLDERS is a JSON list. Landlock guards the contents and the names of files. It does not guard their modes,
owners and times, and MindSpore changes the mode of a checkpoint before it replaces it. So a seccomp filter
makes those system calls succeed without effect. This file imports only the standard library.
"""

import ctypes
import errno
import json
import os
import platform
import signal
import struct
import sys
from pathlib import Path

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_WRITE_FILE, _MOVE_BETWEEN_FOLDERS, _TRUNCATE = 1 << 1, 1 << 13, 1 << 14
_REMOVE_AND_CREATE = sum(1 << bit for bit in range(4, 13))
_SET_SECCOMP, _SET_NO_NEW_PRIVILEGES = 22, 38

_ON_EVERY_MACHINE = (452, 463, 466)  # fchmodat2, setxattrat, removexattrat
_METADATA_CALLS = {
    "x86_64": (90, 91, 92, 93, 94, 132, 188, 189, 190, 197, 198, 199, 235, 260, 261, 268, 280),
    "aarch64": (5, 6, 7, 14, 15, 16, 52, 53, 54, 55, 88),
}
"""The system calls of the families chmod, chown, utime, setxattr and removexattr."""
_TRUNCATE_CALL = {"x86_64": 76, "aarch64": 45}

_libc = ctypes.CDLL(None, use_errno=True)


def _call(function: str, *arguments: int | bytes | None) -> int:
    result: int = getattr(_libc, function)(*(ctypes.c_long(a) if type(a) is int else a for a in arguments))
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def _restrict_writes(folders: list[str], version: int) -> None:
    guarded = _WRITE_FILE | _REMOVE_AND_CREATE
    guarded |= _MOVE_BETWEEN_FOLDERS * (version >= 2) | _TRUNCATE * (version >= 3)
    ruleset = _call("syscall", _CREATE_RULESET, struct.pack("Q", guarded), 8, 0)
    # The device needs its files, and Python's multiprocessing needs /dev/shm.
    devices = dict.fromkeys(("/dev", "/proc"), guarded & (_WRITE_FILE | _TRUNCATE))
    for folder, rights in (devices | dict.fromkeys(("/dev/shm", *folders), guarded)).items():
        if Path(folder).is_dir():
            _call("syscall", _ADD_RULE, ruleset, 1, struct.pack("=Qi", rights, os.open(folder, os.O_PATH)), 0)
    _call("syscall", _RESTRICT_SELF, ruleset, 0)


def _answer_system_calls(errors: dict[int, int]) -> None:
    """Makes each of these system calls return its error number without running. The number 0 is success."""
    load_number, jump_if_equal, answer = 0x20, 0x15, 0x06
    return_error, allow = 0x00050000, 0x7FFF0000
    program = [(load_number, 0, 0, 0)]
    for call, error in errors.items():
        program += [(jump_if_equal, 0, 1, call), (answer, 0, 0, return_error | error)]
    program.append((answer, 0, 0, allow))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in program))
    _call("prctl", _SET_SECCOMP, 2, struct.pack("HP", len(program), ctypes.addressof(code)), 0, 0)


def main(folders: list[str], command: list[str]) -> None:
    if (machine := platform.machine()) not in _METADATA_CALLS:
        raise OSError(0, f"the system calls of {machine} are not known")
    version = _call("syscall", _CREATE_RULESET, None, 0, 1)
    _call("prctl", _SET_NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    _restrict_writes(folders, version)
    errors = dict.fromkeys((*_METADATA_CALLS[machine], *_ON_EVERY_MACHINE), 0)
    _answer_system_calls(errors if version >= 3 else errors | {_TRUNCATE_CALL[machine]: errno.EACCES})
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # the command would inherit Python's setting
    os.execvp(command[0], command)


if __name__ == "__main__":
    try:
        main(json.loads(sys.argv[1]), sys.argv[2:])
    except OSError as error:
        sys.exit(error.strerror)
