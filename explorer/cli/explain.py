"""`explain`: the long story of a message's code."""

from itertools import groupby

import click

from explorer.analysis.explain import stories, story
from explorer.cli.options import json_option
from explorer.cli.output import print_json, print_message, say


@click.command()
@click.argument("code", required=False)
@json_option
def explain(code: str | None, as_json: bool) -> None:
    """Tell what a code such as size-limit means, with an example. Without a CODE, list them all."""
    if code is not None and as_json:
        print_json(story(code).to_json())
    elif code is not None:
        print_message(story(code).message)
    elif as_json:
        print_json({"codes": [each.to_json() for each in stories().values()]})
    else:
        width = max(map(len, stories()))
        for topic, group in groupby(stories().values(), lambda each: each.topic):
            say(topic, "bold")
            for each in group:
                say(f"  {each.code:{width}}  {each.title}")
