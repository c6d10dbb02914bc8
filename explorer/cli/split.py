"""`split` gives the areas of every cluster; `verify` holds them against the compiler's own record."""

import sys
from typing import Any

import click

from explorer.analysis import verify as verification
from explorer.analysis.narration import accounts
from explorer.analysis.tables import area_row
from explorer.cli.options import Choice, json_option, paths_argument, settings_options
from explorer.cli.output import print_json, print_run, print_table, run_json, say
from explorer.examples.sources import open_source
from explorer.fusion.reason import counted
from explorer.fusion.split.trace import Split
from explorer.widgets.progress_bar import progress_bar


@click.command()
@paths_argument
@settings_options
@click.option("--steps", is_flag=True, help="Also tell each merge and each trim.")
@json_option
def split(paths: tuple[str, ...], choice: Choice, steps: bool, as_json: bool) -> None:
    """Show the areas that the splitter cuts each cluster into."""
    fusion = choice.fuse(paths)
    if as_json:
        print_json({**run_json(fusion), "clusters": [_cluster_json(each) for each in fusion.splits]})
        return
    print_run(fusion)
    for each in fusion.splits:
        _print_cluster(each, steps)


def _cluster_json(split: Split) -> dict[str, Any]:
    return {
        "name": split.name,
        "ops": [
            {"name": op.name, "type": op.type, "source": op.source and str(op.source)}
            for op in split.graph.ops
        ],
        "areas": [
            {"id": area.id, "mode": area.mode, "class": area.op_class.name, "ops": area.ops}
            for area in split.areas
        ],
        "trims": len(split.trims),
    }


def _print_cluster(split: Split, with_steps: bool) -> None:
    trims = f", {counted(len(split.trims), 'trim')} by the size limit" if split.trims else ""
    say()
    say(split.name, "bold")
    say(f"{counted(len(split.graph.ops), 'op')} in {counted(len(split.areas), 'area')}{trims}")
    if with_steps:
        for number, (step, account) in enumerate(zip(split.steps, accounts(split), strict=True), 1):
            if step.changes or step.is_trim:
                say(f"{number:>5}  {step.pattern}: {account.sentence}")
    rows = (list(area_row(split, area).values()) for area in split.areas)
    print_table(("area", "mode", "class", "ops", "types"), rows)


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
        _print_verification(result, f"{settings.target.name}, MindSpore {settings.release.name}")
        for note in model.notes:
            say(note, "yellow")
    sys.exit(1 if result.divergences else 0)


def _print_verification(result: verification.Verification, settings: str) -> None:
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
