"""Printing. Names come from files, so none is ever read as markup or as a terminal code."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import click
from rich import box
from rich import progress as rich_progress
from rich.console import Console
from rich.table import Table
from rich.text import Text

from explorer.analysis.export import JSON_FORMAT
from explorer.analysis.summary import headline, remarks, settings_line
from explorer.fusion.pipeline import Fusion
from explorer.graph.progress import Progress, silent

_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_PIPE_WIDTH = 200


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def say(text: str = "", style: str = "") -> None:
    Console().print(Text(printable(text), style), soft_wrap=True)


def print_json(result: Mapping[str, Any]) -> None:
    click.echo(json.dumps({"format": JSON_FORMAT, **result}))


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Numbers are set to the right; None is left blank."""
    cells = list(rows)
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for index, column in enumerate(columns):
        is_numeric = any(type(row[index]) in (int, float) for row in cells)
        table.add_column(Text(column), justify="right" if is_numeric else "left", overflow="fold")
    for row in cells:
        table.add_row(*(Text(_cell_text(cell)) for cell in row))
    console = Console()
    (console if console.is_terminal else Console(width=_PIPE_WIDTH)).print(table)


def _cell_text(cell: object) -> str:
    return "" if cell is None else f"{cell:,}" if type(cell) is int else printable(str(cell))


def print_run(fusion: Fusion) -> None:
    """What was run and under which settings, with anything that the user should know about it."""
    say(f"{fusion.model.name}: {headline(fusion)}", "bold")
    say(settings_line(fusion), "dim")
    for remark in remarks(fusion):
        say(remark, "yellow")


def run_json(fusion: Fusion) -> dict[str, Any]:
    """The same, as keys for a command's JSON."""
    settings = fusion.settings
    return {
        "target": settings.target.name,
        "release": settings.release,
        "flags": settings.flags.text,
        "assumed": settings.assumed,
        "fidelity": fusion.fidelity,
        "notes": remarks(fusion),
    }


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """On standard error, and only on a terminal."""
    console = Console(stderr=True)
    if not console.is_terminal:
        yield silent
        return
    label = rich_progress.TextColumn("{task.description}", markup=False)
    columns = label, rich_progress.BarColumn(), rich_progress.TimeElapsedColumn()
    with rich_progress.Progress(*columns, console=console, transient=True) as bar:
        task = bar.add_task("", total=1)
        yield lambda activity, done: bar.update(task, description=printable(activity), completed=done or 0)
