"""A progress bar for a terminal or a notebook."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console

from explorer.graph.message import printable
from explorer.graph.progress import Progress, silent

_QUIET_SECONDS = 0.5


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """It appears once the work has taken a while, and never in a pipe or a file."""
    console = Console(stderr=True)
    if not (console.is_terminal or console.is_jupyter):
        yield silent
        return
    columns = bars.TextColumn("{task.description}", markup=False), bars.BarColumn(), bars.TimeElapsedColumn()
    bar = bars.Progress(*columns, console=console, transient=True)
    task, shown_from = bar.add_task("", total=1), time.monotonic() + _QUIET_SECONDS

    def report(activity: str, fraction: float | None) -> None:
        bar.update(task, description=printable(activity), completed=fraction or 0)
        if time.monotonic() > shown_from:
            bar.start()

    try:
        yield report
    finally:
        if bar.live.is_started:
            bar.stop()
