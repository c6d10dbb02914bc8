"""`sweep` and `measure`: choosing the size limit, and timing flags."""

import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import wraps
from pathlib import Path
from typing import Any

import click

from explorer.analysis import sweep as sweeping
from explorer.analysis.export import Destination, check_writable, suffix_of, to_csv, write_file
from explorer.analysis.markup import brief
from explorer.analysis.sweep import Recommendation, Sweep
from explorer.analysis.sweep.measuring import measured, reach_for_measuring
from explorer.analysis.sweep.recommendation import BUDGET, Rule
from explorer.analysis.sweep.result import MEASURED_COLUMNS, TRIED_COLUMNS
from explorer.analysis.sweep.whole_runs import REPEAT, measure_script
from explorer.cli.options import (
    Choice,
    OutputFile,
    force_option,
    json_option,
    paths_argument,
    settings_options,
)
from explorer.cli.output import print_json, print_run, print_table, run_json, say
from explorer.drawing.chart import sweep_chart
from explorer.graph import ExplorerError
from explorer.live.running import DEFAULT_TIMEOUT
from explorer.widgets.progress_bar import progress_bar

_FILE = click.Path(path_type=Path)
_WHOLE = click.IntRange(min=1)
_SHOWN_ROWS = 30


@dataclass(frozen=True)
class _Files:
    csv: Destination | None
    chart: Destination | None
    force: bool

    def write(self, swept: Sweep, advice: Recommendation) -> None:
        if self.csv:
            write_file(self.csv, to_csv(swept.table), overwrite=self.force)
        if self.chart:
            write_file(self.chart, sweep_chart(swept, advice), overwrite=self.force)


def _file_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds --csv, --chart and --force, checks them before the long work, and passes them on as `files`."""

    @click.option("--csv", type=OutputFile(), metavar="FILE", help="Write the whole table.")
    @click.option("--chart", type=OutputFile(), metavar="FILE.svg", help="Write the chart.")
    @force_option
    @wraps(command)
    def with_files(csv: Destination | None, chart: Destination | None, force: bool, **others: Any) -> None:
        for path in filter(None, (csv, chart)):
            check_writable(path, overwrite=force)
        if chart and suffix_of(chart, ".svg") != ".svg":
            raise ExplorerError(f"The chart is an SVG; give {chart} the ending .svg.")
        if csv and csv == chart:
            raise ExplorerError("--csv and --chart name the same file.")
        command(files=_Files(csv, chart, force), **others)

    return with_files


@click.command()
@paths_argument
@settings_options
@click.option("--cluster", metavar="NAME", help="Only this cluster. A unique part of its name will do.")
@click.option("--max-limit", type=_WHOLE, metavar="N", help="Where to stop. Default: twice the limit.")
@click.option("--max-kernel", type=_WHOLE, metavar="N", help="Recommend no kernel of more ops.")
@click.option("--up-to", type=_WHOLE, metavar="N", help="Recommend up to this limit. Default: the current.")
@click.option("--measure", is_flag=True, help="Build kernels on the real compiler, and recommend from times.")
@click.option("--python", metavar="EXE", help="For --measure: an interpreter that has MindSpore.")
@click.option(
    "--budget",
    type=float,
    default=BUDGET,
    show_default=True,
    metavar="X",
    help="Allow a compile X times the quickest.",
)
@click.option("--all", "show_all", is_flag=True, help="Print every plateau, however many.")
@_file_options
@json_option
def sweep(
    paths: tuple[str, ...],
    choice: Choice,
    cluster: str | None,
    max_limit: int | None,
    measure: bool,
    python: str | None,
    budget: float,
    max_kernel: int | None,
    up_to: int | None,
    show_all: bool,
    files: _Files,
    as_json: bool,
) -> None:
    """Show the exact result for every size limit, and recommend one."""
    rule = Rule(max_kernel, up_to, budget)
    fusion = choice.fuse(paths)
    if max_limit is None and up_to and up_to > 2 * fusion.settings.limit:
        max_limit = up_to
    elif max_limit is None and measure:
        max_limit = reach_for_measuring(fusion.settings)
    with progress_bar() as progress:
        swept = sweeping.sweep(fusion, cluster=cluster, max_limit=max_limit, progress=progress)
        swept = measured(swept, python, rule, progress) if measure else swept
    advice = swept.recommend(**asdict(rule))
    files.write(swept, advice)
    if as_json:
        print_json({**run_json(fusion, of_decisions=True), **swept.to_json(advice)})
        return
    _print_findings(swept)
    _print_plateaus(swept, advice, show_all)
    _print_advice(advice)


def _read_limits(context: click.Context, option: click.Parameter, text: str | None) -> list[int]:
    try:
        return [] if text is None else [int(item) for item in text.split(",")]
    except ValueError:
        raise click.BadParameter(f"{text!r} is not a list of whole numbers, such as 20,50,200.") from None


@click.command()
@click.argument("script")
@click.argument("args", metavar="[-- ARGS]", nargs=-1)
@click.option(
    "--limits", metavar="20,50,200", callback=_read_limits, help="Limits, with the script's other flags."
)
@click.option("--try", "tries", multiple=True, metavar='"..."', help="A whole flag string. Repeatable.")
@click.option(
    "--repeat", type=_WHOLE, metavar="N", help=f"Runs of each. Default: {REPEAT} with --try, else 1."
)
@click.option("--python", metavar="EXE", help="The interpreter that has MindSpore. Default: this one.")
@click.option(
    "--timeout",
    type=float,
    default=DEFAULT_TIMEOUT,
    show_default=True,
    metavar="S",
    help="The seconds allowed for each run.",
)
@_file_options
@json_option
def measure(script: str, args: tuple[str, ...], files: _Files, as_json: bool, **options: Any) -> None:
    """Time the step of a job on the real compiler, at a few size limits or under other flags.

    Give a script, or -- and then any command. Flags to try are run beside the job's own flags and beside
    fusion off. Each run is stopped once enough steps have been timed. A step's time is the time spent in
    compiled graphs from one training or inference step to the next, unless the job prints its own:

        fusion-explorer step_seconds=0.00062
    """
    with progress_bar(also_in_pipes=True) as progress:
        swept = measure_script(script, args, progress=progress, **options)
    advice = swept.recommend()
    if as_json:
        print_json({**run_json(swept.fusion), **swept.to_json(advice)})
    else:
        _print_measurements(swept, advice)
    files.write(swept, advice)  # last, so that a full disk does not lose minutes of measuring
    if swept.measurements[0].was_stopped:
        sys.exit(130)


def _print_measurements(swept: Sweep, advice: Recommendation) -> None:
    if limits := swept.measured_rows(advice):
        _print_findings(swept)
        print_table(MEASURED_COLUMNS, limits)
    else:
        print_run(swept.fusion)
    if tried := swept.tried_rows():
        say()
        print_table(TRIED_COLUMNS, tried)
    if any(each.changed_values for each in swept.measurements):
        say(
            "A setting changed the values. `fusion-explorer bisect` finds the kernel that is to blame.", "red"
        )
    if swept.measurements[0].was_stopped:
        say("The measuring was stopped. These are the runs that had finished.", "yellow")
    if limits:
        _print_advice(advice)


def _print_findings(swept: Sweep) -> None:
    say(swept.findings[0], "bold")
    for finding in swept.findings[1:]:
        say(finding)
    say()
    print_run(swept.fusion)
    if swept.cluster:
        say(f"Only {brief(swept.cluster)}")
    say()


def _print_plateaus(swept: Sweep, advice: Recommendation, show_all: bool) -> None:
    columns, rows = swept.plateau_table(advice)
    if show_all or len(rows) <= _SHOWN_ROWS:
        print_table(columns, rows)
        return
    last = swept.plateaus[-1].first
    samples = [round(last ** (step / _SHOWN_ROWS)) for step in range(_SHOWN_ROWS + 1)]  # as on a log axis
    samples += [each.limit for each in swept.timings if each.basis == "built"]
    shown = {swept.at(limit) for limit in (*samples, swept.limit, advice.limit)}
    rows = [row for plateau, row in zip(swept.plateaus, rows, strict=True) if plateau in shown]
    print_table(columns, rows)
    say(f"These are {len(rows)} of {len(swept.plateaus):,} plateaus; --all or --csv gives every one.", "dim")


def _print_advice(advice: Recommendation) -> None:
    say()
    say(advice.advice, "bold")
    say(advice.rule_text)
    if not advice.is_current:
        say(f"\n    {advice.line}")
