"""Flags and commands for the user to paste. Everything that prints a line to paste gets it from here."""

import shlex
from collections.abc import Sequence

from explorer.analysis.search.edits import SetFlag
from explorer.fusion.flags import export_line
from explorer.fusion.pipeline import Fusion
from explorer.fusion.settings import Settings
from explorer.graph.message import Help
from explorer.readers.stored.tunings import Setting

ADD_PYTHON = "--python with the interpreter that has MindSpore"
ADD_CONFIRM = f"--confirm with your script, and {ADD_PYTHON}"
ADD_SCRIPT = f"{ADD_PYTHON}, and then your script with its arguments"
"""What the user has to add to a command. A dump names neither, and nothing that it names is ever run."""
MEASURE_LIMITS = f"run `fusion-explorer measure --limits 50,200`, adding {ADD_SCRIPT}."


def flags_to_paste(settings: Settings) -> str:
    """Returns a whole flag string that gives these settings in a real job.

    The string replaces the script's own, whose `--opt_level` may be all that switches fusion on, so it always
    names the level. It leaves out the flags that only serve to record a run.
    """
    passes = tuple(name for name in settings["disable_pass"] if not _is_build_pass(name))
    settings = SetFlag("disable_pass", passes).applied_to(settings).with_flag("dump_as_text", None)
    implied = ["opt_level"] + ["kernel_generator"] * (settings.target.name == "ascend-akg")
    for flag in implied:
        settings = settings.with_flag(flag, settings[flag])
    return settings.flags.text


def _is_build_pass(name: str) -> bool:
    """A dump for a device that is not at hand is made with this pass off. No job can run without it."""
    return name.rpartition(".")[2] == "graph_kernel_build"


def line_to_paste(settings: Settings) -> str:
    return export_line(flags_to_paste(settings))


def lines_of_setting(setting: Setting) -> str:
    """Returns the shell lines that give a timed setting: its flags, and its thread setting if it has one."""
    lines = [] if setting.flags is None else [export_line(setting.flags)]
    return "\n".join([*lines, *[f"export {setting.threads}"] * bool(setting.threads)])


def reminders(fusion: Fusion) -> list[str]:
    """Says what else the user has to do before new flags take effect in the job that this run came from."""
    needs = {
        "This job uses MindSpore's compile cache, which ignores new flags without a word. Delete the folder "
        "graph_cache in the cache (rank_0/graph_cache by default) whenever you change them.": (
            fusion.model.uses_compile_cache
        ),
        "MindSpore takes every flag from the file that --path names, so make these changes there.": (
            fusion.settings["path"]
        ),
    }
    return [sentence for sentence, applies in needs.items() if applies]


def command_on_run(verb: str, fusion: Fusion, *options: str, names: Sequence[str] = ()) -> str:
    """Returns a command that opens the same input under the same settings. `names` follow the input."""
    chosen = [f"--{name}={value}" for name, value in fusion.settings.to_json().items()]
    chosen += [f"--rank={fusion.model.rank}"] * (len(fusion.model.ranks) > 1)
    arguments = [*fusion.model.paths, *names]
    guard = ["--"] * any(each.startswith("-") for each in arguments)
    return shlex.join(["fusion-explorer", verb, *options, *chosen, *guard, *arguments])


def help_to_run(
    purpose: str,
    verb: str,
    fusion: Fusion,
    *options: str,
    names: Sequence[str] = (),
    adding: str = ADD_PYTHON,
) -> Help:
    """Tells how to run a command on this run's input. What this process cannot know is said in words."""
    files = "" if fusion.model.paths else f"the run's files{' before the op names' * bool(names)}, and "
    command = command_on_run(verb, fusion, *options, names=names)
    return Help(f"{purpose}, run this, adding {files}{adding}:", command)
