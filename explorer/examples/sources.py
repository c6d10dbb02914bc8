"""Opens what a user names: files and folders, or `example:NAME`."""

from collections.abc import Sequence
from os import PathLike

from explorer.examples import find_example
from explorer.graph import ExplorerError, Model
from explorer.graph.progress import Progress, silent
from explorer.readers import load

EXAMPLE_PREFIX = "example:"


def open_source(
    paths: Sequence[str | PathLike[str]],
    progress: Progress = silent,
    *,
    every_pass: bool = False,
    rank: int | None = None,
) -> Model:
    if len(paths) == 1 and str(paths[0]).startswith(EXAMPLE_PREFIX):
        return find_example(str(paths[0]).removeprefix(EXAMPLE_PREFIX)).model()
    if named := next((path for path in paths if str(path).startswith(EXAMPLE_PREFIX)), None):
        raise ExplorerError(f"{named} is a whole model; give it alone.")
    return load(*paths, progress=progress, every_pass=every_pass, rank=rank)
