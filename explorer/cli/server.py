"""Runs a Jupyter server on loopback, behind a token, until Ctrl-C."""

import os
import secrets
import signal
import socket
import subprocess
import sys
import time
import webbrowser
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from explorer.cli.output import say
from explorer.graph import ExplorerError

HOST = "127.0.0.1"
_USUAL_PORT = 8866
_START_SECONDS = 120
_STOP_SECONDS = 10


def new_token() -> str:
    return secrets.token_hex(24)


def free_port(wanted: int | None) -> int:
    """The port asked for; or the usual one if it is free, else any."""
    for port in (_USUAL_PORT, 0) if wanted is None else (wanted,):
        with suppress(OSError), socket.create_server((HOST, port)) as probe:
            return int(probe.getsockname()[1])
    raise ExplorerError(f"Port {wanted} is in use or not allowed. Choose another, or leave --port out.")


def serve(
    arguments: Sequence[str],
    environment: Mapping[str, str],
    port: int,
    page: str,
    log: Path,
    *,
    browser: bool,
) -> None:
    """`arguments` follow `python -m`. `page` is the part of the address after the port."""
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.default_int_handler)
    with log.open("wb") as output:
        # In a session of its own, so that Ctrl-C reaches only us, and Jupyter asks no question.
        server = psutil.Popen(
            [sys.executable, "-m", *arguments],
            env={**os.environ, **environment},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        if _comes_up(server, port):
            address = f"http://{HOST}:{port}{page}"
            say(f"Fusion Explorer is at {address}", "bold")
            say("Press Ctrl-C to stop it.")
            if browser:
                webbrowser.open(address)
            if server.wait() == 0:
                return
        last_lines = "\n".join(log.read_text(errors="replace").splitlines()[-15:])
        raise ExplorerError(f"The server did not keep running. Its log ends:\n{last_lines}")
    except KeyboardInterrupt:
        say("Stopping.")
    finally:
        _stop(server)


def _comes_up(server: psutil.Popen, port: int) -> bool:
    deadline = time.monotonic() + _START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), socket.create_connection((HOST, port), timeout=1):
            return True
        time.sleep(0.1)
    return False


def _stop(server: psutil.Popen) -> None:
    """Let the server shut its kernels down, then end whatever is left of them."""
    family: list[psutil.Process] = []
    with suppress(psutil.NoSuchProcess, subprocess.TimeoutExpired, psutil.TimeoutExpired, KeyboardInterrupt):
        family = [server, *server.children(recursive=True)]
        server.terminate()
        server.wait(_STOP_SECONDS)
    for process in family:
        with suppress(psutil.NoSuchProcess):
            process.kill()
