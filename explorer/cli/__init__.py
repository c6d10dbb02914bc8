"""The command line. Status 1 is a finding, such as a difference, so no failure of ours may end with it."""

import errno
import io
import sys
import traceback
from contextlib import suppress
from importlib import import_module
from typing import Any

import click

from explorer.graph import ExplorerError, Help, Message

_COMMANDS = {
    "app": "serve",
    "lab": "serve",
    "capture": "capture",
    "advise": "advise",
    "split": "split",
    "verify": "split",
    "why": "why",
    "boundaries": "why",
    "explain": "explain",
    "build": "build",
    "tune": "tune",
    "sweep": "sweep",
    "measure": "sweep",
    "bisect": "bisect",
    "diff": "diff",
    "kernels": "kernels",
    "inspect": "kernels",
    "report": "report",
    "draw": "report",
    "examples": "examples",
}
"""Each command's module, imported only when needed."""


_MEMORY_HELP = Help("Free some, raise the limit (ulimit -v), or give fewer files at once.")
_OUT_OF_MEMORY = str(
    Message("error", "out-of-memory", "The explorer is out of memory.", help=(_MEMORY_HELP,))
)
_NO_MEMORY_SIGNS = ("failed to map segment", "can't start new thread")
"""How it shows while a library is loaded or a thread is started."""


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        members = vars(import_module(f"explorer.cli.{_COMMANDS[cmd_name]}")).values()
        return next(each for each in members if isinstance(each, click.Command) and each.name == cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="replace")  # a pipe on Windows cannot encode an arrow
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # as after `| head`; click's own status for it is 1, which means a difference
            _discard_output()
            sys.exit(141)
        except (click.ClickException, click.Abort, click.exceptions.Exit):
            raise
        except KeyboardInterrupt:
            sys.exit(130)
        except Exception as error:
            status, message = _failure(error)
        click.echo(message, err=True)  # only now is the memory that the traceback held free again
        sys.exit(status)


def _failure(error: Exception) -> tuple[int, str]:
    if isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM:
        return 3, _OUT_OF_MEMORY
    if isinstance(error, ImportError | RuntimeError) and any(sign in str(error) for sign in _NO_MEMORY_SIGNS):
        return 3, _OUT_OF_MEMORY
    if isinstance(error, OSError):
        _discard_output()
        cause = f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error)
        return 2, str(Message("error", "system-error", cause))
    if isinstance(error, ExplorerError):
        return 2, str(error.message)
    return 70, "".join(traceback.format_exception(error)) + "This is a bug in Fusion Explorer."


def _discard_output() -> None:
    """What is still buffered would fail once more when Python exits."""
    with suppress(OSError):
        sys.stdout.close()


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(package_name="fusion-explorer")
def main() -> None:
    """See how MindSpore fuses operators, one decision at a time.

    A PATH is a run's folder or archive, a dump, a log, a profile, a kernel's JSON, or example:NAME.
    """
