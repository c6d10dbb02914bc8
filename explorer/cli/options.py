"""The options that every analysis command shares."""

import sys
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, fields
from functools import wraps
from pathlib import Path
from typing import Any

import click

from explorer.analysis.export import StandardOutput
from explorer.examples.sources import open_source
from explorer.fusion.candidates import settled
from explorer.fusion.pipeline import Fusion, fuse
from explorer.fusion.settings import Settings
from explorer.fusion.targets import RELEASES, TARGETS
from explorer.graph import Model
from explorer.graph.progress import Progress, silent
from explorer.widgets.progress_bar import progress_bar

paths_argument = click.argument("paths", metavar="PATH...", nargs=-1, required=True)
json_option = click.option("--json", "as_json", is_flag=True, is_eager=True, help="Print JSON, for scripts.")
force_option = click.option("--force", is_flag=True, help="Replace files that already exist.")


class OutputFile(click.Path):
    """`-` is standard output. Whatever else the command prints then goes to standard error."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if value != "-" or ctx is None:
            return Path(str(super().convert(value, param, ctx)))
        if ctx.params.get("as_json") or sys.stdout is sys.stderr:
            self.fail("standard output is taken, by --json or by another option.", param, ctx)
        output = StandardOutput(sys.stdout.buffer)
        ctx.with_resource(redirect_stdout(sys.stderr))
        return output


@dataclass(frozen=True)
class Choice:
    """The settings asked for. None leaves a setting to the input."""

    target: str | None
    release: str | None
    flags: str | None
    limit: int | None
    rank: int | None = None

    def settings(self, model: Model, progress: Progress = silent) -> Settings:
        """Asks the user if the input leaves the target or release open, and the kernels depend on it."""
        return settled(model, self.asked(model), progress)

    def asked(self, model: Model) -> Settings:
        return Settings.for_model(model, self.target, self.release, self.flags, self.limit)

    def fuse(self, paths: Sequence[str]) -> Fusion:
        with progress_bar() as progress:
            model = open_source(paths, progress, rank=self.rank)
            return fuse(model, self.settings(model, progress), progress=progress)


def settings_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds --target, --release, --flags, --limit and --rank, and passes them on as one `choice`."""

    @click.option(
        "--target",
        type=click.Choice(list(TARGETS)),
        help="The device and its kernel generator. Default: what the input shows.",
    )
    @click.option(
        "--release",
        type=click.Choice(list(RELEASES)),
        help="MindSpore's release. Default: what the input shows.",
    )
    @click.option(
        "--flags", metavar='"..."', help="The whole graph_kernel_flags string. Default: the input's."
    )
    @click.option(
        "--limit",
        type=int,
        metavar="N",
        help="The size limit, composite_op_limit_size. It wins over --flags, and -1 means none.",
    )
    @click.option(
        "--rank",
        type=click.IntRange(0),
        metavar="N",
        help="The rank of a distributed job. Default: the lowest.",
    )
    @wraps(command)
    def with_choice(**given: Any) -> None:
        choice = Choice(**{each.name: given.pop(each.name) for each in fields(Choice)})
        command(choice=choice, **given)

    return with_choice
