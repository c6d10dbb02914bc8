"""`%%fusion`: captures the text of a notebook cell in the interpreter that it names, and shows the widget."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import click

from explorer.api.functions import capture, explore
from explorer.graph import ExplorerError
from explorer.live.job import Job
from explorer.live.running import DEFAULT_TIMEOUT

if TYPE_CHECKING:
    from explorer.widgets.explorer import Explorer

_OPTIONS = click.Command(
    "%%fusion",
    params=[
        *(click.Option([name]) for name in ("--python", "--device", "--flags", "--out")),
        click.Option(["--finish"], is_flag=True),
        click.Option(["--timeout"], default=DEFAULT_TIMEOUT),
    ],
    add_help_option=False,
)


def fusion(line: str, cell: str) -> Explorer:
    """Runs this cell as a MindSpore script in another process, and shows how its step is fused.

    %%fusion [--python EXE] [--device ascend|gpu|cpu] [--flags "..."] [--out DIR] [--finish] [--timeout S]

    The options are those of `capture`. The cell sees none of the notebook's variables. The result is the
    widget, so in the next cell `_.run` is the run.
    """
    try:
        options = _OPTIONS.make_context("%%fusion", shlex.split(line)).params
    except (click.UsageError, ValueError) as error:
        cause = error.format_message() if isinstance(error, click.UsageError) else error
        raise ExplorerError(f"The options of %%fusion cannot be read: {cause}") from None
    python = options.pop("python")
    # The first line stands for the %%fusion line, so that the line numbers are those of the cell.
    job = Job.of_cells(Path.cwd() / "cell", {"cell.py": f"\n{cell}".encode()}, (), python)
    return explore(capture(job, **options), python=python)
