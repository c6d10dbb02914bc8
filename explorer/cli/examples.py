"""`examples`: the gallery."""

import click

from explorer.cli.output import print_table
from explorer.examples import gallery


@click.command()
def examples() -> None:
    """List the built-in examples. Any command takes one as example:NAME."""
    print_table(
        ("name", "group", "lesson"), ((each.name, each.group, each.lesson) for each in gallery().values())
    )
