"""`split`: the areas of every cluster."""

from typing import Any

import click

from explorer.analysis.narration import accounts
from explorer.analysis.tables import area_row
from explorer.cli.options import Choice, json_option, paths_argument, settings_options
from explorer.cli.output import print_json, print_run, print_table, run_json, say
from explorer.fusion.reason import counted
from explorer.fusion.split.trace import Split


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
