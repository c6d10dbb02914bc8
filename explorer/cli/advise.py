"""`advise`: what matters in a model, and what to try."""

import click

from explorer.analysis import advise as advising
from explorer.cli.options import Choice, json_option, paths_argument, settings_options
from explorer.cli.output import print_json, print_message, print_run, run_json, say
from explorer.widgets.progress_bar import progress_bar


@click.command()
@paths_argument
@settings_options
@click.option(
    "--sizes",
    metavar='"..."',
    help='Example sizes for dynamic shapes: "32", "8,512", or by input, "ids=8,512 mask=8,512".',
)
@json_option
def advise(paths: tuple[str, ...], choice: Choice, sizes: str | None, as_json: bool) -> None:
    """Tell whether fusion matters for a model, which lines it concerns, and which flags to try.

    With a profile among the paths, the findings are ranked by time.
    """
    fusion = choice.fuse(paths)
    with progress_bar() as progress:
        survey = advising.Survey(fusion, advising.Sizes.of(sizes, fusion.model), progress)
        plan = survey.plan(progress)
    if as_json:
        print_json({**run_json(fusion), **advising.Advice(survey, plan).to_json()})
        return
    print_run(fusion)
    for finding in survey.findings(plan):
        say()
        print_message(finding.message)
    if survey.lines:
        say(f"\nFusion affects these lines most: {', '.join(line.frame.short for line in survey.lines)}.")
    say()
    print_message(plan.message)
