"""What a program can rely on, as a set of lines. It is found through the public names alone.

To pin a release, run `python -m tests.release.surface > tests/release/VERSION.txt` on its tree.
"""

import inspect
import json
import re
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import pandas as pd
from click.testing import CliRunner

import explorer as fx
from explorer.cli import main

PACKAGE = Path(fx.__file__).parent
DATA = Path(__file__).parent.parent / "data"
_COMMANDS = (
    "split example:bert-layer",
    "verify {data}/full-run/box-loss",
    "verify {data}/full-run/box-loss --limit 2",
    "why example:bert-layer ReduceMean-op1 att-Attention/Add-op2",
    "why example:size-limit Neg-op0",
    "why example:bert-layer nets.py:18 Softmax",
    "boundaries example:bert-layer",
    "sweep example:size-limit",
    "diff example:size-limit --to-limit 200",
    "kernels example:softmax --out {out}/composite",
    "kernels example:chain --format tbe --out {out}/tbe",
    "inspect {out}/composite {out}/tbe",
    "report example:chain -o {out}/report.html",
    "draw example:chain -o {out}/chain.dot",
)


def python_surface():
    """The names, the members and columns of what they return, and the arguments of all that is called."""
    for name in fx.__all__:
        yield f"fx.{name}"
        if name != "ExplorerError":
            yield from _arguments(f"fx.{name}", getattr(fx, name))
    for label, values in _results().items():
        for value in values:
            yield from _members(label, value)


def command_surface():
    """Each command's options, with their choices, and the keys and types of its JSON."""
    context = click.Context(main)
    for name in main.list_commands(context):
        yield f"command {name}"
        parameters = main.get_command(context, name).params
        options = [each for each in parameters if isinstance(each, click.Option)]
        for option in options:
            for spelling in option.opts:
                yield f"command {name} {spelling}" + ("" if option.is_flag else " VALUE")
                yield from (f"command {name} {spelling} {c}" for c in getattr(option.type, "choices", ()))
    with TemporaryDirectory() as out:
        for line in _COMMANDS:
            words = [word.format(data=DATA, out=out) for word in line.split()]
            printed = CliRunner().invoke(main, [*words, "--json"], catch_exceptions=False).stdout
            yield from json_keys(f"json {words[0]}", json.loads(printed))


def json_keys(path, value):
    if isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            yield from json_keys(f"{path}.{key}", item)
    elif isinstance(value, list):
        for item in value:
            yield from json_keys(f"{path}[]", item)
    elif value is not None:
        yield f"{path}: {'number' if type(value) in (int, float) else type(value).__name__}"


def _results():
    builder = fx.GraphBuilder()
    run = fx.fuse(fx.example("bert-layer"))
    limited = fx.fuse(fx.example("size-limit"))
    answers = [run.why("ReduceMean-op1", "att-Attention/Add-op2"), limited.why("Neg-op0")]
    answers.append(run.why("nets.py:18", "Softmax"))
    swept, compared = fx.sweep(limited), fx.diff(limited, limited.rerun(limit=200))
    parallel = fx.fuse(fx.example("parallel-heads")).parallel()
    selection = fx.fuse(fx.example("kernel-selection")).selection()
    tbe = fx.fuse(fx.example("buffer-fusion")).tbe()
    build = fx.fuse(fx.example("kernel-build")).tbe().build(fail=[3])
    areas, neighbours = [], []
    spy = fx.Pattern(
        "spy",
        visits=lambda area: areas.append(area) or True,
        takes=lambda area, other: neighbours.append(other) or "it only looks",
    )
    check = fx.check(fx.fuse(fx.example("softmax"), patterns=[spy]))
    return {
        "fx": [fx.gallery()],
        "builder": [builder],
        "value": [builder.input("x", (2,))],
        "model": [run.model],
        "run": [run, limited],
        "picture": [limited.draw()],
        "answer": answers,
        "reason": [answers[0].reason, *parallel.left_out.values()],
        "fix": answers[0].fixes,
        "obstacle": [each.obstacle for each in answers if each.obstacle],
        "sweep": [swept],
        "recommendation": [swept.recommend()],
        "diff": [compared],
        "parallel": [parallel],
        "parallel.decision": parallel.decisions,
        "selection": [selection],
        "selection.decision": selection.decisions,
        "tbe": [tbe],
        "tbe.decision": tbe.decisions,
        "tbe.kernel": [tbe.kernel(1)],
        "build": [build],
        "build.decision": build.decisions,
        "area": areas[:1],
        "neighbour": neighbours[:1],
        "check": [check],
        "feedback": [check.kernels(4)],
    }


def _members(label, value):
    if isinstance(value, pd.DataFrame):
        yield from (f"{label}[{column}]" for column in value.columns)
        return
    for name in dir(value):
        if name.startswith("_"):
            continue
        yield f"{label}.{name}"
        member = getattr(value, name)
        if isinstance(member, pd.DataFrame):
            yield from _members(f"{label}.{name}", member)
        elif inspect.ismethod(member):
            yield from _arguments(f"{label}.{name}", member)


def _arguments(label, function):
    """A further argument is allowed if it has a default, and moves no other."""
    parameters = inspect.signature(function).parameters.values()
    for position, each in enumerate(parameters):
        if each.kind is each.POSITIONAL_OR_KEYWORD:
            yield f"{label}({position}: {each.name})"
        elif each.kind is not each.KEYWORD_ONLY:
            yield f"{label}({each.kind.description})"
        if each.default is not each.empty:
            yield f"{label}({each.name}={each.default!r})"
    named = [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    yield f"{label} needs ({', '.join(each.name for each in named if each.default is each.empty)})"


def _reason_codes():
    source = "".join(file.read_text(encoding="utf-8") for file in PACKAGE.rglob("*.py"))
    return {f"code {code}" for code in re.findall(r'\bcode(?:: [\w\[\]]+)? ?= ?"([\w-]+)"', source)}


def _manual():
    """The pages, the course, and the names that the API's docstrings quote."""
    pages = [*PACKAGE.parent.glob("docs/*.md"), *PACKAGE.parent.glob("notebooks/*.ipynb")]
    api = "".join(file.read_text(encoding="utf-8") for file in PACKAGE.glob("api/*.py"))
    return " ".join([*(file.read_text(encoding="utf-8") for file in pages), *re.findall(r"`\w+`", api)])


def _is_public(line, manual):
    """Of what the API returns, only what the manual shows is."""
    member = re.match(r"[\w.]+\.(\w+)", line)
    return line.startswith("fx") or re.search(rf"[.`]{member[1]}\b", manual)


if __name__ == "__main__":
    manual = _manual()
    lines = {line for line in python_surface() if _is_public(line, manual)}
    lines |= {*command_surface(), *_reason_codes(), *(f"example {name}" for name in fx.gallery()["name"])}
    print("\n".join(sorted(lines)))
