"""`bisect`: finds the fused kernel that changes a job's values."""

import sys
from pathlib import Path
from typing import Any

import click

from explorer.analysis import bisect as bisecting
from explorer.cli.options import json_option
from explorer.cli.output import print_json, print_message, run_json, say
from explorer.graph.errors import require_writable_folder
from explorer.live.job import Job
from explorer.live.running import DEFAULT_TIMEOUT
from explorer.widgets.progress_bar import progress_bar


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("script")
@click.argument("args", nargs=-1, type=click.UNPROCESSED)
@click.option("--python", metavar="EXE", help="The interpreter that has MindSpore. Default: this one.")
@click.option("--flags", metavar='"..."', help="Use these graph_kernel_flags in place of the script's.")
@click.option(
    "--check", metavar="COMMAND", help="Judge by this command's exit status: 0 means that all is well."
)
@click.option(
    "--steps",
    type=click.IntRange(1),
    default=bisecting.STEPS,
    show_default=True,
    metavar="N",
    help="How many steps to compare.",
)
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="The folder for the reproducer. Default: JOB-bisect.",
)
@click.option(
    "--timeout",
    type=float,
    default=DEFAULT_TIMEOUT,
    show_default=True,
    metavar="S",
    help="The seconds allowed for each run.",
)
@json_option
def bisect(
    script: str, args: tuple[str, ...], python: str | None, out: Path | None, as_json: bool, **options: Any
) -> None:
    """Find the fused kernel that changes a job's values. Exit status 1 if the values differ.

    The job runs its first steps with fusion off and on, from the same seeds, on its own device. If the
    outputs or the Parameters differ by more than rounding, further runs narrow down the cause. You get the
    kernel, your lines, the flags that restore the values, and a small script for a bug report.

    Whatever follows SCRIPT goes to it. In its place, give -- and then any command that starts the job.
    With --check, the job is only captured, and COMMAND is run under each set of flags, so COMMAND must run
    the model itself. A run that crashes or overruns --timeout counts as wrong.
    """
    job = Job.of([script, *args], (), python)
    out = out or Path(f"{Path(job.name).stem}-bisect")
    require_writable_folder(out)
    with progress_bar(also_in_pipes=True) as progress:
        found = bisecting.bisect(job, progress=progress, **options).saved(out)
    if as_json:
        print_json({**run_json(found.fusion), **found.to_json()})
    else:
        for message in found.messages:
            print_message(message)
            say()
        say(f"That took {found.runs} real runs.", "dim")
    sys.exit(1 if found.differs else 0)
