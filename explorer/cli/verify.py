"""`verify`: our engine against the compiler's own record."""

import sys

import click

from explorer.analysis import verify as verification
from explorer.cli.options import Choice, json_option, paths_argument, settings_options
from explorer.cli.output import print_json, say
from explorer.examples.sources import open_source
from explorer.fusion.reason import counted
from explorer.widgets.progress_bar import progress_bar


@click.command()
@paths_argument
@settings_options
@json_option
def verify(paths: tuple[str, ...], choice: Choice, as_json: bool) -> None:
    """Replay a real run and show the first decision that differs.

    PATH is a run's folder, a dump and its debug log, or a GPU split dump. Exits with 1 on a difference.
    """
    with progress_bar() as progress:
        model = open_source(paths, progress)
    settings = choice.settings(model)
    result = verification.verify(model, settings)
    if as_json:
        known = {"target": settings.target.name, "assumed": settings.assumed, "notes": model.notes}
        print_json({**result.to_json(), **known})
    else:
        _print(result, f"{settings.target.name}, MindSpore {settings.release.name}")
        for note in model.notes:
            say(note, "yellow")
    sys.exit(1 if result.divergences else 0)


def _print(result: verification.Verification, settings: str) -> None:
    checked = (
        f"{counted(result.clusters, 'cluster')}, {counted(result.matches, 'recorded decision')} ({settings})"
    )
    if result.divergences:
        say(f"{checked}: a difference in {counted(len(result.divergences), 'cluster')}.", "bold red")
    else:
        say(f"{checked}: all agree.", "bold green")
    if result.unrecorded:
        say(
            f"Not checked, as the record is silent on them: {counted(len(result.unrecorded), 'cluster')}.",
            "yellow",
        )
    for divergence in result.divergences:
        say()
        say(divergence.cluster, "bold")
        say(f"  MindSpore  {divergence.compiler}")
        say(f"             {divergence.file}{f':{divergence.line}' if divergence.line else ''}", "dim")
        say(f"  Explorer   {divergence.explorer}")
        if divergence.step is not None:
            say(f"             step {divergence.step}: {divergence.explanation}", "dim")
    if result.likely_cause:
        say()
        say(result.likely_cause, "yellow")
