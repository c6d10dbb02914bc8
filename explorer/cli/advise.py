"""`advise`: what matters in a model, and what to try."""

import click

from explorer.analysis import advise as advising
from explorer.analysis.advise.plan import Plan
from explorer.cli.options import Choice, json_option, paths_argument, settings_options
from explorer.cli.output import print_json, print_run, run_json, say
from explorer.widgets.progress_bar import progress_bar

_STYLES = {"problem": "bold yellow", "share": "bold", "cause": "bold", "settled": ""}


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
    say()
    for finding in survey.findings(plan):
        say(finding.heading, _STYLES[finding.kind])
        for line in filter(None, (finding.detail, finding.where and f"From {finding.where}.")):
            say(f"  {line}")
    if survey.lines:
        say(f"Fusion affects these lines most: {', '.join(line.frame.short for line in survey.lines)}.")
    _print_plan(plan)


def _print_plan(plan: Plan) -> None:
    say()
    say(plan.title, "bold green")
    width = max((len(change.flag) for change in plan.changes), default=0)
    for change in plan.changes:
        say(f"  {change.flag:{width}}  {change.effect}")
    for purpose, command in plan.commands.items():
        say(f"{purpose}:")
        say(f"  {command}", "cyan")
    for note in plan.notes:
        say(note, "dim")
