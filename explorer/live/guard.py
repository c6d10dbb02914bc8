"""Runs a command, and ends all that it started once our input closes: guard.py STATUS_DESCRIPTOR

The input closes however the explorer ends, even by `kill -9`, which leaves it no time to tidy up.
Its first line is JSON:
    command, environment, folder   what to start, and where
    scratch                        a folder to remove at the end
    orphaned                       further folders to remove if the explorer is gone

The command's exit status is written to the descriptor. The guard itself ends after the last descendant.
"""

import ctypes
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import psutil

_PR_SET_CHILD_SUBREAPER = 36
_NOT_STARTED = 127


def main(status_descriptor: int) -> None:
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # no orphan can slip away from us
    plan = json.loads(sys.stdin.readline())
    is_over, is_orphaned = threading.Event(), threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: is_over.set())

    def reap(command: int) -> None:
        with suppress(ChildProcessError):
            while True:
                child, status = os.wait()
                if child == command:
                    with suppress(BrokenPipeError):
                        os.write(status_descriptor, b"%d\n" % os.waitstatus_to_exitcode(status))
        is_over.set()

    def listen() -> None:
        if not sys.stdin.readline():
            is_orphaned.set()
        is_over.set()

    try:
        command = subprocess.Popen(
            plan["command"],
            env=plan["environment"],
            cwd=plan["folder"],
            stdin=subprocess.DEVNULL,
            start_new_session=True,
        )
    except OSError as error:
        print(f"Cannot run {plan['command'][0]}: {error.strerror}.", file=sys.stderr, flush=True)
        os.write(status_descriptor, b"%d\n" % _NOT_STARTED)
    else:
        reaper = threading.Thread(target=reap, args=[command.pid], daemon=True)
        reaper.start()
        threading.Thread(target=listen, daemon=True).start()
        is_over.wait()
        while reaper.is_alive():
            for process in psutil.Process().children(recursive=True):
                with suppress(psutil.Error):
                    process.kill()
            reaper.join(0.05)
    for folder in [plan["scratch"], *(plan["orphaned"] if is_orphaned.is_set() else [])]:
        _remove(folder)


def _remove(folder: str) -> None:
    """An overlay leaves folders that nobody may enter, and a job may leave read-only ones."""
    for parent, names, _ in os.walk(folder):
        for path in (Path(parent, name) for name in names):
            if not path.is_symlink():
                with suppress(OSError):
                    path.chmod(0o700)
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main(int(sys.argv[1]))
    os._exit(0)  # a thread is still reading the input
