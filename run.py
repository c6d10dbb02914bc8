#!/usr/bin/env python3
"""Sets up a local environment from pinned versions, then runs Fusion Explorer in it.

python3 run.py              open the app page on an example
python3 run.py test [ARGS]  run the tests
python3 run.py ARGS         run `fusion-explorer ARGS`
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
OLDEST_PYTHON = (3, 11)


def set_up(with_tools: bool) -> None:
    """Install, unless these very pins are installed already."""
    pins = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    version = hashlib.sha256(pins + bytes(ROOT)).hexdigest()
    stamp = ENVIRONMENT / "installed"
    enough = [f"{version} tools"] if with_tools else [f"{version} tools", version]
    if PYTHON.exists() and stamp.exists() and stamp.read_text() in enough:
        return
    print(f"Setting up {ENVIRONMENT}. This takes a minute or two, once.", file=sys.stderr)
    project = ".[dev]" if with_tools else "."
    try:
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
        pip = [str(PYTHON), "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
        subprocess.run(
            [*pip, "-c", "constraints.txt", "-e", project], cwd=ROOT, stdout=sys.stderr, check=True
        )
    except subprocess.CalledProcessError:
        sys.exit("Setting up failed; see above. On Debian and Ubuntu, python3-venv must be installed.")
    stamp.write_text(enough[-1])


def main(arguments: list[str]) -> None:
    if sys.version_info < OLDEST_PYTHON:
        sys.exit(f"Fusion Explorer needs Python 3.11 or later; this is {sys.version.split()[0]}.")
    is_test = arguments[:1] == ["test"]
    set_up(with_tools=is_test)
    if is_test:
        os.chdir(ROOT)
        command = [str(PYTHON), "-m", "pytest", *arguments[1:]]
    else:
        wants_app = not arguments or arguments[0].startswith(("--port", "--no-browser"))
        command = [str(PYTHON), "-P", "-m", "explorer", *["app"] * wants_app, *arguments]
    if os.name == "nt":
        sys.exit(subprocess.call(command))
    os.execv(command[0], command)  # so that Ctrl-C and the exit status are the command's own


if __name__ == "__main__":
    main(sys.argv[1:])
