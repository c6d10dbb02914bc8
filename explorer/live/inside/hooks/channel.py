"""This process's line to the explorer.

The process's standard error is sent to a named pipe, wherever a launcher had pointed it. Events go the same
way, as lines of the form `fusion-explorer: EVENT JSON`, so they keep their order among MindSpore's log lines.
After each event the process waits for the explorer's answer, so it never runs on past the point of stopping.
"""

import os
import sys
from posix import putenv

exchange = None
_joined = {"process": None, "own": {}, "facts": {}}
_HERE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


def join(own, **facts):
    """Opens the pipes, and points each variable in `own` to that folder below this process's own."""
    _joined.update(process=os.getpid(), own=own, facts=facts)
    name = f"{os.getpid()}-{os.urandom(3).hex()}"
    answers, unopened = os.path.join(exchange, "answers", name), os.path.join(exchange, name)
    for path, key in ((answers, "answers"), (unopened, "events")):
        os.mkfifo(path)
        _joined[key] = os.open(path, os.O_RDWR)
    os.rename(unopened, os.path.join(exchange, "pipes", name))
    os.dup2(_joined["events"], 2)
    for variable, folder in own.items():
        putenv(variable, os.path.join(exchange, "dumps", name, folder))
    report("joined", process=os.getpid(), **facts)


def report(event, **facts):
    import json

    if _joined["process"] != os.getpid():  # a fork, or a process that has not imported MindSpore
        join(_joined["own"], **_joined["facts"])
    with open(_joined["events"], "wb", closefd=False) as events:
        events.write(f"\nfusion-explorer: {event} {json.dumps(facts)}\n".encode())
    os.read(_joined["answers"], 1)


def is_users(file):
    return not file.startswith((_HERE, "<frozen", _joined["facts"].get("mindspore", _HERE) + os.sep))


def report_exception(kind, error, stack):
    """Reports the start of the message, where MindSpore puts the cause, and the user's own line."""
    import linecache
    import re
    import traceback

    sys.__excepthook__(kind, error, stack)
    if any(frame.name == "<module>" for frame in traceback.extract_stack()):
        return  # C code has only printed the error, and the program goes on
    text = f"{kind.__name__}: {error}"
    if error.__cause__:
        text += f"\nIt was caused by {type(error.__cause__).__name__}: {error.__cause__}"
    places = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(stack)]
    # An error of the compiler lists the lines of `construct`, which are in no Python traceback.
    places += [(file, int(line)) for file, line in re.findall(r"^(?:# \d+ )?In file (.+?):(\d+)", text, re.M)]
    own = [place for place in places if is_users(place[0])]
    own = ([place for place in own if not re.search(r"/lib/python[\d.]+/", place[0])] or own)[-1:]
    cause = re.split(r"-{20,}\n- (?:C\+\+ Call Stack|The Traceback|Framework)", text)[0]
    report(
        "raised",
        cause=[line for line in cause.splitlines() if line.strip("- ")][:10],
        sources=[[file, line, linecache.getline(file, line).strip()] for file, line in own],
    )
