"""`diff`: two runs of one model, side by side."""

from dataclasses import asdict, replace

import click

from explorer.analysis import diff as comparison
from explorer.analysis.diff.result import CHANGE_COLUMNS, SUMMARY_COLUMNS
from explorer.analysis.summary import remarks
from explorer.cli.options import (
    Choice,
    json_option,
    paths_argument,
    settings_options,
)
from explorer.cli.output import print_json, print_table, say
from explorer.fusion.flags import LIMIT
from explorer.fusion.pipeline import fuse
from explorer.fusion.settings import Settings
from explorer.fusion.targets import RELEASES, TARGETS
from explorer.graph import ExplorerError
from explorer.widgets.progress_bar import progress_bar


@click.command()
@paths_argument
@settings_options
@click.option("--to-target", type=click.Choice(list(TARGETS)), help="B's target.")
@click.option("--to-release", type=click.Choice(list(RELEASES)), help="B's release.")
@click.option("--to-flags", metavar='"..."', help="B's whole flag string.")
@click.option("--to-limit", type=int, metavar="N", help="B's limit; wins over --to-flags.")
@json_option
def diff(
    paths: tuple[str, ...],
    choice: Choice,
    to_target: str | None,
    to_release: str | None,
    to_flags: str | None,
    to_limit: int | None,
    as_json: bool,
) -> None:
    """Compare two limits, flag sets, targets or releases.

    The usual options give run A. Run B is the same, but for the --to- options.
    """
    asked = Choice(to_target, to_release, to_flags, to_limit)
    if all(value is None for value in asdict(asked).values()):
        raise ExplorerError(
            "Say how run B differs, with --to-limit, --to-flags, --to-target or --to-release."
        )
    a = choice.fuse(paths)
    with progress_bar() as progress:
        b = fuse(a.model, _settings_of_b(a.settings, choice, asked), progress=progress)
    compared = comparison.diff(a, b)
    notes = list(dict.fromkeys([*remarks(a), *remarks(b), *compared.notes]))
    if as_json:
        print_json({**compared.to_json(), "notes": notes})
    else:
        _print_diff(compared, notes)


def _settings_of_b(a: Settings, given: Choice, asked: Choice) -> Settings:
    flags = a.flags.text if asked.flags is None else asked.flags
    b = Settings.of(asked.target or a.target.name, asked.release or a.release.name, flags)
    if asked.target and asked.flags is None:  # A's generator would pull B back to A's target
        b = Settings.of(asked.target, b.release.name, b.with_flag("kernel_generator", None).flags.text)
    b = replace(b, assumed=a.assumed)
    limit = given.limit if asked.limit is None and LIMIT not in b.flags.given else asked.limit
    return b if limit is None else b.with_limit(limit)


def _print_diff(compared: comparison.Diff, notes: list[str]) -> None:
    say(compared.headline, "bold")
    for line in compared.sides:
        say(line, "dim")
    for note in notes:
        say(note, "yellow")
    say()
    print_table(SUMMARY_COLUMNS, compared.summary_rows())
    say()
    for line in compared.story:
        say(line)
    if compared.changes:
        say()
        print_table(CHANGE_COLUMNS, compared.change_rows())
