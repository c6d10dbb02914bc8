"""`report` and `draw`: files to share."""

import click

from explorer.analysis.clusters import find_cluster
from explorer.analysis.export import Destination, check_writable, suffix_of, write_file
from explorer.cli.options import (
    Choice,
    OutputFile,
    force_option,
    json_option,
    paths_argument,
    settings_options,
)
from explorer.cli.output import print_json, print_run, run_json, say
from explorer.drawing.picture import draw_step
from explorer.fusion.pipeline import Fusion
from explorer.graph import ExplorerError
from explorer.widgets.progress_bar import progress_bar
from explorer.widgets.report import report_html


@click.command()
@paths_argument
@settings_options
@click.option("-o", "--out", type=OutputFile(), default="report.html", show_default=True, metavar="FILE")
@force_option
@json_option
def report(paths: tuple[str, ...], choice: Choice, out: Destination, force: bool, as_json: bool) -> None:
    """Write one HTML file, with a working stepper, that needs no kernel and no network."""
    check_writable(out, overwrite=force)
    fusion = choice.fuse(paths)
    with progress_bar() as progress:
        write_file(out, report_html(fusion, progress), overwrite=force)
    _print_written(fusion, out, as_json)


@click.command()
@paths_argument
@settings_options
@click.option("-o", "--out", type=OutputFile(), required=True, metavar="FILE", help="An .svg, a .dot, or -.")
@click.option("--cluster", metavar="N|NAME", help="Default: the largest.")
@click.option("--step", type=int, metavar="N", help="Counted from 1. Default: the result.")
@force_option
@json_option
def draw(
    paths: tuple[str, ...],
    choice: Choice,
    out: Destination,
    cluster: str | None,
    step: int | None,
    force: bool,
    as_json: bool,
) -> None:
    """Write a picture of one step of one cluster."""
    suffix = suffix_of(out, ".svg")
    if suffix not in (".svg", ".dot"):
        raise ExplorerError(f"{out} must end in .svg or .dot.")
    check_writable(out, overwrite=force)
    fusion = choice.fuse(paths)
    split = find_cluster(fusion, cluster)
    picture = draw_step(split, len(split.steps) if step is None else split.step_index(step))
    write_file(out, picture.svg if suffix == ".svg" else picture.dot, overwrite=force)
    _print_written(fusion, out, as_json, *filter(None, [picture.note]))


def _print_written(fusion: Fusion, out: Destination, as_json: bool, *notes: str) -> None:
    if as_json:
        facts = run_json(fusion)
        print_json({**facts, "notes": [*facts["notes"], *notes], "out": str(out)})
    else:
        print_run(fusion)
        for note in notes:
            say(note, "yellow")
        say(f"Wrote {out}")
