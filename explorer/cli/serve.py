"""`app` and `lab`: the page, and the course."""

import json
import os
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote

import click

from explorer.cli.options import Choice, settings_options
from explorer.cli.output import say
from explorer.cli.server import HOST, free_port, new_token, serve
from explorer.examples import FIRST_EXAMPLE
from explorer.examples.sources import EXAMPLE_PREFIX, open_source
from explorer.fusion.candidates import settings_or_question
from explorer.graph import ExplorerError
from explorer.live.installation import interpreter
from explorer.live.job import Job
from explorer.widgets.app_page import TEMPLATE, write_app
from explorer.widgets.progress_bar import progress_bar

_PACKAGE = Path(__file__).parent.parent
_NEWS_FROM_THE_NETWORK = "@jupyterlab/apputils-extension:announcements"
_CULLING = {"cull_idle_timeout": 600, "cull_interval": 60}
"""Each tab has a kernel. One whose tab went away without a word is stopped after this many seconds."""
_port_option = click.option("--port", type=click.IntRange(0, 65535), help="Default: 8866, or any free port.")
_browser_option = click.option("--no-browser", is_flag=True, help="Only print the address.")


@click.command()
@click.argument("paths", metavar="[PATH]...", nargs=-1)
@settings_options
@click.option("--python", metavar="EXE", help="An interpreter that has MindSpore, to build and time kernels.")
@click.option(
    "--script", metavar='"SCRIPT ARGS"', help="The job that the page may run, or its whole command."
)
@_port_option
@_browser_option
def app(
    paths: tuple[str, ...],
    choice: Choice,
    python: str | None,
    script: str | None,
    port: int | None,
    no_browser: bool,
) -> None:
    """Open the explorer in a browser, on your model or on an example."""
    python = python and interpreter(python)
    job = Job.of(script, (), python) if script else None
    port, token = free_port(port), new_token()
    with progress_bar() as progress:
        model = open_source(paths or [EXAMPLE_PREFIX + FIRST_EXAMPLE], progress, rank=choice.rank)
        settings, _ = settings_or_question(model, choice.asked(model), progress)
    with TemporaryDirectory(prefix="fusion-explorer-") as scratch:
        folder = Path(scratch)
        welcomes = not paths and choice == Choice(None, None, None, None)
        notebook = write_app(folder, model, settings, python, job=job, welcomes=welcomes)
        config = folder / "voila.json"  # a file, since anyone on the machine can read a command line
        config.write_text(json.dumps({"Voila": {"token": token}, "MappingKernelManager": _CULLING}))
        options = [f"--Voila.ip={HOST}", f"--port={port}", "--Voila.port_retries=0", f"--template={TEMPLATE}"]
        serve(
            ["voila", str(notebook), "--no-browser", "--show_tracebacks=True", *options],
            {"JUPYTER_PATH": _first("JUPYTER_PATH", folder), "JUPYTER_CONFIG_PATH": str(folder)},
            port,
            f"/?token={token}",
            folder / "server.log",
            browser=not no_browser,
        )


@click.command()
@click.option(
    "--dir",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    default="fusion-explorer-course",
    show_default=True,
    help="Where your copies of the notebooks live.",
)
@_port_option
@_browser_option
def lab(folder: Path, port: int | None, no_browser: bool) -> None:
    """Open the course in JupyterLab. You work on copies, which are never overwritten."""
    port, token = free_port(port), new_token()
    notebooks = copy_course(folder)
    say(f"Your notebooks are in {folder.resolve()}")
    options = [
        f"--ServerApp.root_dir={folder.resolve()}",
        f"--ip={HOST}",
        f"--port={port}",
        "--ServerApp.port_retries=0",
        "--expose-app-in-browser",
        "--LabApp.extension_manager=readonly",
        *(["--allow-root"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
    ]
    with TemporaryDirectory(prefix="fusion-explorer-") as scratch:
        config = Path(scratch) / "labconfig" / "page_config.json"
        config.parent.mkdir()
        config.write_text(json.dumps({"disabledExtensions": {_NEWS_FROM_THE_NETWORK: True}}))
        serve(
            ["jupyterlab", "--no-browser", *options],
            {"JUPYTER_TOKEN": token, "JUPYTER_CONFIG_PATH": _first("JUPYTER_CONFIG_PATH", Path(scratch))},
            port,
            f"/lab/tree/{quote(notebooks[0].name)}?token={token}",
            Path(scratch) / "server.log",
            browser=not no_browser,
        )


def copy_course(folder: Path) -> list[Path]:
    """Copy the files that the folder lacks, and return its notebooks in order."""
    course = next(path for path in (_PACKAGE / "notebooks", _PACKAGE.parent / "notebooks") if path.is_dir())
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for file in course.iterdir():
            if file.is_file() and not os.path.lexists(folder / file.name):
                shutil.copyfile(file, folder / file.name)
    except OSError as error:
        raise ExplorerError(f"Cannot copy the course to {folder}: {error.strerror}. Use --dir.") from error
    return sorted(folder / file.name for file in course.glob("*.ipynb"))


def _first(variable: str, folder: Path) -> str:
    return os.pathsep.join(filter(None, [str(folder), os.environ.get(variable)]))
