"""A user's job: the command that starts it, in whichever form the user named it."""

from __future__ import annotations

import os
import re
import shlex
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from explorer.graph import ExplorerError, Help, InputError
from explorer.graph.errors import user_path
from explorer.live.installation import INSIDE, Installation, interpreter
from explorer.live.notebook import cells_of
from explorer.readers.text import AnyPath

Command = AnyPath | Sequence[AnyPath]
"""A file to run, or a command as a list of words or as one string."""

_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=.*", re.DOTALL)
_PYTHON = re.compile(r"python[\d.]*")
_PROGRAMS = (".py", ".sh", ".ipynb", ".mindir")


class CompileCall(NamedTuple):
    """One of a job's calls of the compiler, named so that it can be found again in another run."""

    name: str
    """The name of the Cell's class, or of the function."""
    occurrence: int = 1


@dataclass(frozen=True)
class Job:
    name: str
    """What messages call the job, such as `train.py`."""
    command: tuple[str, ...]
    chosen_python: str | None = None
    """The interpreter that the user named. It is what `python` means inside the job."""
    variables: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    """Files for our own runner of a notebook or a Cell, by name."""
    is_users: bool = True
    """False if the command is only a program of ours."""
    is_network_only: bool = False
    """True if a program of ours calls the user's network: a live Cell or an exported model."""
    step: CompileCall | None = None
    """The compile that makes the job's step, once a capture has found it."""

    @classmethod
    def of(cls, command: Command | Job, args: Sequence[str] = (), python: AnyPath | None = None) -> Job:
        """Accepts a Python script, a shell script, a notebook, a `.mindir` file or any command."""
        if isinstance(command, Job):
            return command
        if isinstance(args, str) or not isinstance(args, Sequence):
            raise ExplorerError(f"Give the script's arguments as a list, such as {str(args).split()}.")
        words = [*_words(command), *map(str, args)]
        variables = {}
        while words[1:] and _ASSIGNMENT.fullmatch(words[0]) and not Path(words[0]).exists():
            name, _, variables[name] = words.pop(0).partition("=")
        chosen = None if python is None else interpreter(python)
        path = user_path(words[0])
        job = _of_file(path, words[1:], chosen) if path.is_file() else _of_command(words, chosen)
        return replace(job, chosen_python=chosen, variables=variables)

    @classmethod
    def of_cells(
        cls, notebook: Path, cells: Mapping[str, bytes], args: Sequence[str], python: AnyPath | None
    ) -> Job:
        """Runs the cells in order, in the notebook's folder."""
        runner = (interpreter(python), str(INSIDE / "run_notebook.py"), str(notebook.absolute()), *args)
        return cls(notebook.name, runner, files=cells)

    @classmethod
    def of_our_program(cls, program: str, *args: str, python: str) -> Job:
        """Runs one of the programs in `inside/`."""
        return cls(program, (python, str(INSIDE / program), *args), python, is_users=False)

    @property
    def is_one_script(self) -> bool:
        """Whether the command starts Python itself, and not a shell or a launcher."""
        return self.command[0] == self.chosen_python or bool(_PYTHON.fullmatch(Path(self.command[0]).name))

    @property
    def python(self) -> str:
        """The interpreter that the job will most likely use. A shell script may still choose another."""
        if self.is_one_script:
            return self.command[0]
        if self.chosen_python:
            return self.chosen_python
        beside = shutil.which("python", path=Path(self.command[0]).parent)  # as for a console script
        candidates = [
            *filter(None, [beside, shutil.which("python"), shutil.which("python3")]),
            interpreter(None),
        ]
        return next(filter(Installation.find, candidates), candidates[0])


def _words(command: object) -> list[str]:
    if isinstance(command, PathLike) or (
        isinstance(command, str) and command and user_path(command).exists()
    ):
        return [str(command)]
    try:
        words = shlex.split(command) if isinstance(command, str) else command
    except ValueError as error:
        raise ExplorerError(f"The command {command!r} cannot be split into words: {error}.") from None
    if not isinstance(words, Sequence) or not words:
        raise ExplorerError(
            f'Give the script\'s path or a command, such as "train.py --epochs 1", not {command!r}.'
        )
    return list(map(str, words))


def _of_file(file: Path, args: Sequence[str], python: str | None) -> Job:
    path = str(file.absolute())
    if file.suffix == ".ipynb":
        return Job.of_cells(file, cells_of(file), args, python)
    if file.suffix == ".mindir":
        return Job(
            file.name, (interpreter(python), str(INSIDE / "run_mindir.py"), path), is_network_only=True
        )
    with file.open("rb") as content:
        first_line = content.readline(256)
    if first_line.startswith(b"\x7fELF"):
        return _of_command([path, *args], python)
    named = os.fsdecode(first_line[2:]).split() if first_line.startswith(b"#!") else []
    if file.suffix == ".py" or (not named and file.suffix not in (".sh", ".bash")):
        return Job(file.name, (interpreter(python), path, *args))
    return replace(_of_command([*(named or ["bash"]), path, *args], python), name=_name([path, *args]))


def _of_command(words: Sequence[str], python: str | None) -> Job:
    first, *rest = words
    searched = os.pathsep.join([*([str(Path(python).parent)] if python else []), *os.get_exec_path()])
    program = python if python and _PYTHON.fullmatch(first) else shutil.which(first, path=searched)
    if not program:
        if "/" in first or first.endswith(_PROGRAMS):
            raise InputError("there is no such script", first)
        raise ExplorerError(
            f"There is no command or script named {first!r}.",
            code="job-failed",
            help=[Help("Activate the environment that has it, or give --python that environment's Python.")],
        )
    return Job(_name(words), (str(Path(program).absolute()), *rest))


def _name(words: Sequence[str]) -> str:
    """Finds the script or module that a command runs. Without one, the command's own name is used."""
    for before, word in zip(["", *words], words, strict=False):
        if before == "-m":
            return word.rpartition(".")[2]
        if word.endswith(_PROGRAMS) and not word.startswith("-"):
            return Path(word).name
    return Path(words[0]).name
