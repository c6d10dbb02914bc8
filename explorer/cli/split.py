"""`split` gives the areas of every cluster; `verify` holds them against the compiler's own record."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import click

from explorer.analysis import verify as verification
from explorer.analysis.markup import brief
from explorer.analysis.narration import accounts
from explorer.analysis.tables import Row, area_row, kernel_facts, kernel_row
from explorer.cli.options import Choice, json_option, paths_argument, settings_options
from explorer.cli.output import print_json, print_run, print_table, run_json, say
from explorer.examples.sources import open_source
from explorer.fusion.pipeline import Fusion
from explorer.fusion.reason import counted, listed
from explorer.fusion.split.trace import Split
from explorer.readers.stored.measurements import seconds_text
from explorer.widgets.progress_bar import progress_bar

_Facts = Mapping[tuple[Split, int], Row]
"""What the real run tells of each composite area."""


@click.command()
@paths_argument
@settings_options
@click.option("--steps", is_flag=True, help="Also tell each merge and each trim.")
@json_option
def split(paths: tuple[str, ...], choice: Choice, steps: bool, as_json: bool) -> None:
    """Show the areas that the splitter cuts each cluster into."""
    fusion = choice.fuse(paths)
    kernels = {(kernel.split, kernel.area.id): kernel_facts(kernel, fusion) for kernel in fusion.kernels}
    if as_json:
        clusters = [_cluster_json(each, kernels) for each in fusion.splits]
        print_json({**run_json(fusion), "clusters": clusters, "packs": fusion.packs})
        return
    print_run(fusion)
    if fusion.model.is_outline or (fusion.model.is_loose and fusion.has_own_settings):
        _print_kernels(fusion, kernels)
        return
    for each in fusion.splits:
        _print_cluster(each, kernels, steps)
    if fusion.packs:
        say()
        say(f"Parallel fusion makes one launch each of {listed([*map(str, fusion.packs)])} kernels.")


def _cluster_json(split: Split, kernels: _Facts) -> dict[str, Any]:
    return {
        "name": split.name,
        "ops": [
            {
                "name": op.name,
                "type": op.type,
                "source": op.source and str(op.source),
                "source_is_uncertain": op.stack_is_approximate,
                "dtype": op.output.dtype,
            }
            for op in split.graph.ops
        ],
        "areas": [
            {"id": area.id, "mode": area.mode, "class": area.op_class.name, "ops": area.ops}
            | kernels.get((split, area.id), {})
            for area in split.areas
        ],
        "trims": len(split.trims),
    }


def _print_cluster(split: Split, kernels: _Facts, with_steps: bool) -> None:
    trims = f", {counted(len(split.trims), 'trim')} by the size limit" if split.trims else ""
    say()
    say(split.name, "bold")
    say(f"{counted(len(split.graph.ops), 'op')} in {counted(len(split.areas), 'area')}{trims}")
    if with_steps:
        for number, (step, account) in enumerate(zip(split.steps, accounts(split), strict=True), 1):
            if step.changes or step.is_trim:
                say(f"{number:>5}  {step.pattern}: {account.sentence}")
    _print_rows([area_row(split, area) | kernels.get((split, area.id), {}) for area in split.areas])


def _print_kernels(fusion: Fusion, kernels: _Facts) -> None:
    """One table, since there is no split to tell of."""
    rows = []
    for kernel in fusion.kernels:
        dtypes = dict.fromkeys(op.output.dtype for op in kernel.body.ops if not kernel.body.is_outline)
        known = kernel_row(kernel) | {"dtypes": " ".join(dtypes)}
        row = {key: known[key] for key in ("ops", "types", "dtypes", "source")}
        rows.append({"kernel": kernel.split.name} | kernels[kernel.split, kernel.area.id] | row)
    say()
    _print_rows(rows)


def _print_rows(rows: Sequence[Row]) -> None:
    """Without the columns that are empty throughout."""
    columns = [
        key
        for key in dict.fromkeys(key for row in rows for key in row)
        if any(row.get(key) not in (None, "") for row in rows)
    ]
    cells = ([_cell(key, row.get(key)) for key in columns] for row in rows)
    print_table(["time" if key == "seconds" else key for key in columns], cells)


def _cell(column: str, value: Any) -> object:
    if value is None or column not in ("kernel", "seconds"):
        return value
    return seconds_text(value) if column == "seconds" else brief(value)


@click.command()
@paths_argument
@settings_options
@json_option
def verify(paths: tuple[str, ...], choice: Choice, as_json: bool) -> None:
    """Replay a real run and show the first pass, and the first decision, that differ.

    PATH is a run's folder, a dump with the next one or with its log, or a GPU split dump.
    Exits with 1 on a difference.
    """
    with progress_bar() as progress:
        model = open_source(paths, progress, every_pass=True, rank=choice.rank)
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
    counts = {"cluster": result.clusters, "recorded decision": result.matches, "earlier dump": result.passes}
    checked = ", ".join(counted(count, noun) for noun, count in counts.items() if count or noun == "cluster")
    if result.first_pass:
        first = result.divergences[0]
        where = "in or before" if first.kind == "pass" and first.explanation else "in"
        say(f"{checked} ({settings}): the first difference is {where} {result.first_pass}.", "bold red")
    else:
        say(f"{checked} ({settings}): all agree.", "bold green")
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
        if divergence.explanation:
            step = "" if divergence.step is None else f"step {divergence.step}: "
            say(f"             {step}{divergence.explanation}", "dim")
    if result.likely_cause:
        say()
        say(result.likely_cause, "yellow")
