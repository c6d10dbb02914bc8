"""`tune`: the flags that make a job's step faster, confirmed by real runs."""

import sys
from pathlib import Path

import click

from explorer.analysis import tune as tuning
from explorer.cli.options import json_option
from explorer.cli.output import print_json, print_message, print_table, say
from explorer.live.job import Job
from explorer.live.stand_ins import DEVICES
from explorer.widgets.progress_bar import progress_bar


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("script", required=False)
@click.argument("args", nargs=-1, type=click.UNPROCESSED)
@click.option("--python", metavar="EXE", help="The interpreter that has MindSpore. Default: this one.")
@click.option(
    "--budget",
    type=float,
    default=tuning.DEFAULT_BUDGET,
    show_default=True,
    metavar="SECONDS",
    help="Stop after this time at the latest.",
)
@click.option(
    "--device",
    type=click.Choice(list(DEVICES), case_sensitive=False),
    help="Tune for this device. If it is not here, write a plan. Default: the script's own.",
)
@click.option(
    "--trials",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Go on from the plan or the runs in this file, and save to it. Without a script, only show it.",
)
@click.option("--fresh", is_flag=True, help="Ignore the runs that were saved for this job.")
@json_option
def tune(
    script: str | None,
    args: tuple[str, ...],
    python: str | None,
    budget: float,
    device: str | None,
    trials: Path | None,
    fresh: bool,
    as_json: bool,
) -> None:
    """Find the flags that make a job's step faster, and confirm them with real runs.

    Give a script with its arguments, or -- and then any command. The job is captured once, the most
    promising settings are timed in turns, and the best is compared with the job's own in new runs. A setting
    that computes other values than fusion off is thrown out.

    Ctrl-C stops with the best so far, and the same command goes on from there.
    """
    if script:
        job = Job.of([script, *args], (), python)
        with progress_bar(also_in_pipes=True) as progress:
            found = tuning.tune(
                job, budget=budget, device=device, trials=trials, fresh=fresh, progress=progress
            )
    elif trials:
        found = tuning.open_tuning(trials)
    else:
        raise click.UsageError("Give the script to tune, or -- and then the command that starts the job.")
    if as_json:
        print_json(found.to_json())
    else:
        if rows := found.rows:
            print_table(list(rows[0]), [list(row.values()) for row in rows])
            say()
        for message in found.messages:
            print_message(message)
    if script and found.record.ending == "stopped":
        sys.exit(130)
