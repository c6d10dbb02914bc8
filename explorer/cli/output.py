"""Printing. Names come from files, so none is ever read as markup or as a terminal code."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import click
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from explorer.analysis.export import JSON_FORMAT
from explorer.analysis.summary import headline, messages, settings_line
from explorer.analysis.times import matched_profile
from explorer.analysis.totals import totals_of
from explorer.fusion.pipeline import Fusion
from explorer.graph.message import Message, printable

_PIPE_WIDTH = 200
_READING_WIDTH = 110
_STYLES = {"headline": "bold", "source": "cyan", "paste": "green"}
_HEADLINE_STYLES = {"error": "bold red", "warning": "yellow", "note": "yellow"}


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Rich would exit with status 1."""
        raise BrokenPipeError


def say(text: str = "", style: str = "") -> None:
    _Console().print(Text(printable(text), style), soft_wrap=True)


def print_message(message: Message) -> None:
    """On a terminal, sentences are wrapped to its width. In a pipe, each stays on one line for grep."""
    console = _Console()
    styles = _STYLES | {"headline": _HEADLINE_STYLES.get(message.kind, "bold")}
    for role, line in message.lines(min(console.width, _READING_WIDTH) if console.is_terminal else None):
        console.print(Text(line, styles.get(role, "")), soft_wrap=True)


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
    console = _Console()
    (console if console.is_terminal else _Console(width=_PIPE_WIDTH)).print(table)


def _cell_text(cell: object) -> str:
    return "" if cell is None else f"{cell:,}" if type(cell) is int else printable(str(cell))


def print_run(fusion: Fusion) -> None:
    """What was run and under which settings, with anything that the user should know about it."""
    say(f"{fusion.model.name}: {headline(fusion)}", "bold")
    say(settings_line(fusion), "dim")
    for message in messages(fusion):
        print_message(message)


def run_json(fusion: Fusion, *, of_decisions: bool = False) -> dict[str, Any]:
    """The same, as keys for a command's JSON. The decisions behind recorded kernels are a prediction."""
    settings, told = fusion.settings, messages(fusion)
    is_replay = of_decisions and fusion.fidelity == "recorded" and not fusion.model.is_outline
    return {
        **settings.to_json(),
        "assumed": settings.assumed,
        "fidelity": "predicted" if is_replay else fusion.fidelity,
        "totals": totals_of(fusion).to_json(),
        "notes": [each.text for each in told],
        "messages": [each.to_json() for each in told],
        **({"profile": times.to_json()} if (times := matched_profile(fusion)) else {}),
    }
