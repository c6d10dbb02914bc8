"""`why` and `boundaries`: what keeps ops out of one kernel."""

import os
import shlex
from collections import Counter
from collections.abc import Sequence

import click

from explorer.analysis import why as causes
from explorer.analysis.explain import story
from explorer.analysis.summary import remarks
from explorer.analysis.why.confirm import Compiler
from explorer.cli.options import Choice, json_option, paths_argument, settings_options
from explorer.cli.output import print_json, print_message, print_run, print_table, run_json, say
from explorer.fusion.reason import counted
from explorer.live.running import DEFAULT_TIMEOUT
from explorer.readers.stored.measurements import seconds_text
from explorer.widgets.progress_bar import progress_bar

_SHOWN = 20


class _Why(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Reads `--confirm -- COMMAND ...` as if the command had been given as one string."""
        if "--" in args and args[: (start := args.index("--"))][-1:] == ["--confirm"]:
            args = [*args[:start], shlex.join(args[start + 1 :])]
        return super().parse_args(ctx, args)


@click.command(cls=_Why)
@click.argument("words", metavar="PATH... A [B]", nargs=-1, required=True)
@settings_options
@click.option("--apart", is_flag=True, help="Find the smallest change of flags that parts two fused ops.")
@click.option(
    "--confirm",
    "script",
    metavar='"SCRIPT ARGS"',
    help="Have the real compiler try each fix on this job. Or end with: --confirm -- COMMAND ...",
)
@click.option(
    "--python", metavar="EXE", help="For --confirm: the interpreter that has MindSpore. Default: this one."
)
@click.option(
    "--timeout",
    type=float,
    default=DEFAULT_TIMEOUT,
    show_default=True,
    metavar="S",
    help="The seconds allowed for each compile.",
)
@json_option
def why(
    words: tuple[str, ...],
    choice: Choice,
    apart: bool,
    script: str | None,
    python: str | None,
    timeout: float,
    as_json: bool,
) -> None:
    """Tell why two ops were not fused, and which flags would fuse them.

    Name an op by its type (softmax, nn.Softmax), its name or a part of it, its Cell, its kernel,
    or a source line such as model.py:52. With one op, the question is why it was not fused with
    anything. With one kernel, it is what the kernel holds and why it ends where it does.
    """
    if len(words) < 2:
        raise click.UsageError("Give the input, and then one op or two.")
    if python and script is None:
        raise click.UsageError('--python is for --confirm "SCRIPT ARGS".')
    count = 2 if len(words) > 2 and not os.path.lexists(words[-2]) else 1
    fusion = choice.fuse(words[:-count])
    answer = causes.why(fusion, *words[-count:], apart=apart)
    with progress_bar() as progress:
        progress("Trying flags", None)
        answer = answer.with_proposals(answer.proposals)
        if script is not None:
            answer = Compiler.of(script, python, timeout, progress).confirm(fusion, answer)
    if as_json:
        notes = [*remarks(fusion), *answer.notes]
        print_json({**run_json(fusion, of_decisions=True), **answer.to_json(), "notes": notes})
        return
    print_run(fusion)
    say()
    print_message(answer.message)
    for line in answer.details():
        say(line)


@click.command()
@paths_argument
@settings_options
@click.option(
    "--top", type=click.IntRange(1), metavar="N", help="Show the N largest. Default: 20; in JSON, all."
)
@json_option
def boundaries(paths: tuple[str, ...], choice: Choice, top: int | None, as_json: bool) -> None:
    """List the values that pass from kernel to kernel, largest first, each with its reason."""
    fusion = choice.fuse(paths)
    rows = causes.boundaries(fusion)
    if as_json:
        print_json(
            {**run_json(fusion, of_decisions=True), "boundaries": [row.to_json() for row in rows[:top]]}
        )
        return
    print_run(fusion)
    say()
    print_table(("reason", "meaning", "edges", "bytes"), _totals(rows))
    shown = rows[: top or _SHOWN]
    say()
    order = "longest" if rows and rows[0].seconds else "largest"
    say(f"The {order} {len(shown):,} of {counted(len(rows), 'edge')}", "bold")
    for row in shown:
        size = "unknown size" if row.bytes is None else counted(row.bytes, "byte")
        size += f", {seconds_text(row.seconds)}" if row.seconds else ""
        say(f"{row.title}, {size}: {row.reason.code}")
        say(f"  {row.reason.text}", "dim")


def _totals(rows: Sequence[causes.Boundary]) -> list[tuple[str, str, int, int]]:
    edges, sizes = Counter(row.reason.code for row in rows), Counter[str]()
    for row in rows:
        sizes[row.reason.code] += row.bytes or 0
    return [(code, story(code).title, edges[code], size) for code, size in sizes.most_common()]
