"""`capture`: from a live script to a folder that every other command reads."""

import shlex
from itertools import count
from pathlib import Path
from typing import cast

import click

from explorer.analysis.ranks import rank_table
from explorer.cli.options import json_option
from explorer.cli.output import print_json, print_run, print_table, run_json, say
from explorer.fusion.pipeline import fuse
from explorer.fusion.settings import Settings
from explorer.live import capture as capturing
from explorer.live.job import Job
from explorer.live.running import DEFAULT_TIMEOUT
from explorer.live.stand_ins import DEVICES
from explorer.widgets.progress_bar import progress_bar


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("script")
@click.argument("args", nargs=-1, type=click.UNPROCESSED)
@click.option("--python", metavar="EXE", help="The interpreter that has MindSpore. Default: this one.")
@click.option(
    "--out", type=click.Path(path_type=Path), metavar="DIR", help="The folder to write. Default: JOB-capture."
)
@click.option("--flags", metavar='"..."', help="Use these graph_kernel_flags in place of the script's.")
@click.option(
    "--device",
    type=click.Choice(list(DEVICES), case_sensitive=False),
    help="Compile for this device, even if it is not here. Default: the script's own.",
)
@click.option(
    "--rank", metavar="N|all", help="Of a distributed job, capture this rank or all. Default: the lowest."
)
@click.option("--all-passes", is_flag=True, help="Keep the dump of every fusion pass.")
@click.option("--finish", is_flag=True, help="Let the script run to its end, and capture every graph.")
@click.option(
    "--timeout",
    type=float,
    default=DEFAULT_TIMEOUT,
    show_default=True,
    metavar="S",
    help="The seconds allowed for the job.",
)
@json_option
def capture(
    script: str,
    args: tuple[str, ...],
    python: str | None,
    out: Path | None,
    flags: str | None,
    device: str | None,
    rank: str | None,
    all_passes: bool,
    finish: bool,
    timeout: float,
    as_json: bool,
) -> None:
    """Run a MindSpore job until its step has been fused, and save the dumps and the log.

    SCRIPT is a Python script, a shell script, a notebook or a .mindir file, and whatever follows goes to it.
    In its place, give -- and then any command that starts the job, such as msrun or python -m.
    The job runs in a sandbox, so your files stay as they are.
    """
    job = Job.of([script, *args], (), python)
    out = out or _unused(f"{Path(job.name).stem}-capture")
    with progress_bar() as progress:
        captured = capturing.capture(
            job,
            out=out,
            flags=flags,
            device=device,
            rank=int(rank) if rank and rank.isdecimal() else cast(capturing.Rank, rank),
            finish=finish,
            all_passes=all_passes,
            timeout=timeout,
            progress=progress,
        )
        models = captured.ranks or {0: captured.model}
        fusions = {
            rank: fuse(model, Settings.for_model(model), progress=progress) for rank, model in models.items()
        }
    fusion, ranks = fusions[min(fusions)], rank_table(fusions) if len(fusions) > 1 else []
    if as_json:
        print_json({**run_json(fusion), "out": str(out), "graphs_met": captured.graphs_met, "ranks": ranks})
        return
    print_run(fusion)
    if ranks:
        say()
        print_table(list(ranks[0]), [list(row.values()) for row in ranks])
        first, second = (shlex.quote(str(out / f"rank_{rank}")) for rank in (min(fusions), max(fusions)))
        say(f"To see how two ranks differ: fusion-explorer diff {first} --to {second}")
    say(f"Saved. To step through it: fusion-explorer app {shlex.quote(str(out))}")


def _unused(name: str) -> Path:
    paths = (Path(name if number == 1 else f"{name}-{number}") for number in count(1))
    return next(path for path in paths if not path.exists())
