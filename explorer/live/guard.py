"""Runs a command, and ends all that it started once it exits or our input closes: guard.py COMMAND...

The input closes however the explorer ends, even by `kill -9`, which leaves it no time to tidy up.
"""

import ctypes
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

import psutil

SIGNALLED = 128
"""Added to the number of a signal that ended the command, as a shell does."""
_PR_SET_CHILD_SUBREAPER = 36


def main(command: list[str]) -> int:
    if sys.platform == "linux":  # orphans become our children, so that none can slip away
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        child = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True)
    except OSError as error:
        sys.exit(f"Cannot run {command[0]}: {error.strerror}.")
    is_over = threading.Event()

    def over_after(wait: Callable[[], object]) -> None:
        wait()
        is_over.set()

    for wait in (child.wait, lambda: os.read(0, 1)):
        threading.Thread(target=over_after, args=[wait], daemon=True).start()
    signal.signal(signal.SIGTERM, lambda *_: is_over.set())
    is_over.wait()
    _end_descendants(child.pid)
    status = child.wait()
    return status if status >= 0 else SIGNALLED - status


def _end_descendants(group: int) -> None:
    descendants = psutil.Process().children(recursive=True)
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(group, signal.SIGKILL)
    while descendants:
        for process in descendants:
            with suppress(psutil.Error):
                process.kill()
        psutil.wait_procs([process for process in descendants if process.pid != group], timeout=0.05)
        descendants = [
            process for process in psutil.Process().children(recursive=True) if process.pid != group
        ]


if __name__ == "__main__":
    os._exit(main(sys.argv[1:]))  # one of the threads is still waiting
