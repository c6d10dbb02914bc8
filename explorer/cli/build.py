"""`build`: a run's kernels on the real back end."""

import sys

import click

from explorer.analysis import build as building
from explorer.analysis.build.result import COLUMNS
from explorer.cli.options import Choice, json_option, paths_argument, settings_options
from explorer.cli.output import print_json, print_run, print_table, run_json, say
from explorer.live.back_end import KERNEL_TIMEOUT
from explorer.widgets.progress_bar import progress_bar

_SHOWN_ROWS = 20


@click.command()
@paths_argument
@settings_options
@click.option("--python", metavar="EXE", help="The interpreter that has MindSpore. Default: this one.")
@click.option(
    "--timeout",
    type=float,
    default=KERNEL_TIMEOUT,
    show_default=True,
    metavar="S",
    help="The seconds allowed for each kernel.",
)
@click.option("--all", "show_all", is_flag=True, help="Print every kernel, however many.")
@json_option
def build(
    paths: tuple[str, ...], choice: Choice, python: str | None, timeout: float, show_all: bool, as_json: bool
) -> None:
    """Compile and time each distinct kernel on the real back end. Exit status 1 if one fails.

    It needs no script and no device. On CPU it also compares each kernel's outputs with a plain evaluation
    of its ops. If a kernel fails or computes wrong values, it finds flags that avoid that.
    """
    fusion = choice.fuse(paths)
    with progress_bar() as progress:
        result = building.build(fusion, python, timeout=timeout, progress=progress)
    if as_json:
        print_json({**run_json(fusion), **result.to_json()})
    else:
        _print(result, None if show_all else _SHOWN_ROWS)
    sys.exit(1 if result.failures else 0)


def _print(result: building.Build, most: int | None) -> None:
    say(result.headline, "bold")
    say()
    print_run(result.fusion)
    if result.obstacle or not result.kernels:
        return
    say()
    print_table(COLUMNS, [kernel.row() for kernel in result.kernels[:most]])
    if most and len(result.kernels) > most:
        say(f"These are {most} of {len(result.kernels):,} kernels; --all gives every one.", "dim")
    for kernel in result.failures[:most]:
        say(f"\n{kernel.description}")
        say(f"    {kernel.failure}", "red")
    for fix in result.fixes:
        say(f"\n{fix.text}", "bold")
        say(f"    {fix.line}")
        for warning in fix.warnings:
            say(f"    {warning}", "dim")
    if result.failures and not result.fixes:
        say(
            "\nNo flags were found under which every kernel builds. --opt_level=0 switches fusion off.",
            "bold",
        )
