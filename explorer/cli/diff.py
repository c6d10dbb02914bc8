"""`diff`: compares two runs, and guards a model against growth."""

import sys
from dataclasses import asdict, replace

import click

from explorer.analysis import diff as comparison
from explorer.analysis.diff.result import SHOWN_MESSAGES, SUMMARY_COLUMNS
from explorer.cli.options import (
    Choice,
    json_option,
    paths_argument,
    settings_options,
)
from explorer.cli.output import print_json, print_message, print_table, say
from explorer.examples.sources import open_source
from explorer.fusion.candidates import settled
from explorer.fusion.flags import LIMIT
from explorer.fusion.pipeline import fuse
from explorer.fusion.settings import Settings
from explorer.fusion.targets import RELEASES, TARGETS
from explorer.graph import ExplorerError
from explorer.widgets.progress_bar import progress_bar


@click.command()
@paths_argument
@settings_options
@click.option("--to", "to_paths", metavar="PATH", multiple=True, help="Run B's input. Repeat it for several.")
@click.option("--to-target", type=click.Choice(list(TARGETS)), help="B's target.")
@click.option("--to-release", type=click.Choice(list(RELEASES)), help="B's release.")
@click.option("--to-flags", metavar='"..."', help="B's whole flag string.")
@click.option("--to-limit", type=int, metavar="N", help="B's limit; wins over --to-flags.")
@click.option(
    "--max-growth",
    type=lambda text: float(text.removesuffix("%")),
    metavar="PERCENT",
    help="Exit with status 1 if launches or bytes grow by more than this from A to B.",
)
@click.option("--markdown", is_flag=True, help="Print a summary in Markdown, for a pull request.")
@json_option
def diff(
    paths: tuple[str, ...],
    choice: Choice,
    to_paths: tuple[str, ...],
    to_target: str | None,
    to_release: str | None,
    to_flags: str | None,
    to_limit: int | None,
    max_growth: float | None,
    markdown: bool,
    as_json: bool,
) -> None:
    """Compare two runs, or one run under two settings.

    PATH is run A. Run B is the input that --to names, such as a capture after an edit, or else A again.
    The usual options hold for both runs, and the --to- options for B alone.
    """
    asked = Choice(to_target, to_release, to_flags, to_limit)
    if not to_paths and all(value is None for value in asdict(asked).values()):
        raise ExplorerError(
            "Say what run B is: another input with --to PATH, or other settings with --to-limit, --to-flags, "
            "--to-target or --to-release."
        )
    if markdown and as_json:
        raise ExplorerError("Give either --markdown or --json, since both print to standard output.")
    a = choice.fuse(paths)
    with progress_bar() as progress:
        if to_paths:
            model = open_source(to_paths, progress, rank=choice.rank)
            usual = Settings.for_model(model, choice.target, choice.release, choice.flags, choice.limit)
            settings = settled(model, _settings_of_b(usual, choice, asked), progress)
        else:
            model, settings = a.model, _settings_of_b(a.settings, choice, asked)
        b = fuse(model, settings, progress=progress)
        progress("Comparing the runs", None)
        compared = comparison.diff(a, b, max_growth)
    if as_json:
        print_json(compared.to_json())
    elif markdown:
        click.echo(compared.to_markdown().encode())  # as bytes, so that it is UTF-8 in any locale
    else:
        _print_diff(compared)
    if compared.grew_too_much:
        sys.exit(1)


def _settings_of_b(usual: Settings, given: Choice, asked: Choice) -> Settings:
    """Applies the --to- options to the settings that B has by its input and the usual options."""
    b = usual.changed(asked.target, asked.release, asked.flags)
    if asked.target and asked.flags is None:  # the old generator would pull B back to the old target
        flags = b.with_flag("kernel_generator", None).flags.text
        b = replace(b.changed(asked.target, flags=flags), assumed=b.assumed)
    limit = given.limit if asked.limit is None and LIMIT not in b.flags.given else asked.limit
    return b if limit is None else b.with_limit(limit)


def _print_diff(compared: comparison.Diff) -> None:
    say(compared.headline, "bold")
    for line in compared.sides:
        say(line, "dim")
    for note in compared.all_notes:
        say(note, "yellow")
    say()
    print_table(SUMMARY_COLUMNS, compared.summary_rows())
    for message in compared.messages[:SHOWN_MESSAGES]:
        say()
        print_message(message)
    if closing := [*compared.left_out("--json"), *compared.story]:
        say("\n".join(["", *closing]))
    if compared.verdict:
        say(f"\n{compared.verdict}", "bold red" if compared.grew_too_much else "bold")
