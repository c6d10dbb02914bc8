"""`capture`: from a live script to a folder that every other command reads."""

import shlex
from itertools import count
from pathlib import Path

import click

from explorer.cli.options import json_option
from explorer.cli.output import print_json, print_run, run_json, say
from explorer.fusion.pipeline import fuse
from explorer.fusion.settings import Settings
from explorer.live import capture as capturing
from explorer.live.script import DEFAULT_TIMEOUT
from explorer.live.stand_ins import DEVICES
from explorer.widgets.progress_bar import progress_bar


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("script")
@click.argument("args", nargs=-1, type=click.UNPROCESSED)
@click.option("--python", metavar="EXE", help="The interpreter that has MindSpore. Default: this one.")
@click.option("--out", type=click.Path(path_type=Path), metavar="DIR", help="Default: SCRIPT-capture.")
@click.option("--flags", metavar='"..."', help="Use these graph_kernel_flags in place of the script's.")
@click.option(
    "--device",
    type=click.Choice(list(DEVICES), case_sensitive=False),
    help="Compile for this device, even if it is not here. Default: the script's own.",
)
@click.option("--all-passes", is_flag=True, help="Keep the dump of every fusion pass.")
@click.option("--finish", is_flag=True, help="Let the script run to its end, and capture every graph.")
@click.option("--timeout", type=float, default=DEFAULT_TIMEOUT, show_default=True, metavar="S")
@json_option
def capture(
    script: str,
    args: tuple[str, ...],
    python: str | None,
    out: Path | None,
    flags: str | None,
    device: str | None,
    all_passes: bool,
    finish: bool,
    timeout: float,
    as_json: bool,
) -> None:
    """Run a MindSpore script with dumps and logs on, through the fusion of its first graph.

    Whatever follows SCRIPT goes to the script.
    """
    out = out or _unused(f"{Path(script).stem}-capture")
    with progress_bar() as progress:
        model = capturing.capture(
            script,
            args,
            python=python,
            out=out,
            flags=flags,
            device=device,
            finish=finish,
            all_passes=all_passes,
            timeout=timeout,
            progress=progress,
        ).model
        fusion = fuse(model, Settings.for_model(model), progress=progress)
    if as_json:
        print_json({**run_json(fusion), "out": str(out)})
        return
    print_run(fusion)
    say(f"Saved. To step through it: fusion-explorer app {shlex.quote(str(out))}")


def _unused(name: str) -> Path:
    paths = (Path(name if number == 1 else f"{name}-{number}") for number in count(1))
    return next(path for path in paths if not path.exists())
