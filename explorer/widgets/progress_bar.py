"""A progress bar for a terminal or a notebook."""

import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console

from explorer.graph.message import printable
from explorer.graph.progress import Progress, silent

_QUIET_SECONDS = 0.5


@contextmanager
def progress_bar(*, also_in_pipes: bool = False) -> Iterator[Progress]:
    """The bar appears once the work has taken a while.

    Nothing is written to a pipe or a file, unless `also_in_pipes` asks for a line on each new activity.
    """
    console = Console(stderr=True)
    if not (console.is_terminal or console.is_jupyter):
        yield _progress_lines() if also_in_pipes else silent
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


def _progress_lines() -> Progress:
    latest, next_time = "", 0.0

    def report(activity: str, fraction: float | None) -> None:
        nonlocal latest, next_time
        activity = re.sub(r" \(\d+ s\)$", "", activity)
        if activity != latest and time.monotonic() >= next_time:
            latest, next_time = activity, time.monotonic() + _QUIET_SECONDS
            print(printable(activity), file=sys.stderr, flush=True)

    return report
