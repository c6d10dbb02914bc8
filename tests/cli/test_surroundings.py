"""Where the output goes must not bring a traceback, or the status that means a difference."""

import errno
import os
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest
from click.testing import CliRunner

from explorer.cli import main


def split(*options, stdout=subprocess.PIPE, **variables):
    command = [sys.executable, "-m", "explorer", "split", "example:softmax", *options]
    return subprocess.run(
        command, stdout=stdout, stderr=subprocess.PIPE, env=os.environ | variables, check=False
    )


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_a_closed_pipe_ends_the_command_quietly(options):
    reader, writer = os.pipe()
    os.close(reader)
    result = split(*options, stdout=writer)
    os.close(writer)
    assert (result.returncode, result.stderr) == (141, b"")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_one_message():
    with Path("/dev/full").open("wb") as full:
        result = split(stdout=full)
    assert (result.returncode, len(result.stderr.splitlines())) == (2, 1)


def test_an_encoding_without_arrows_will_do():
    result = split(PYTHONIOENCODING="cp1252")
    assert result.returncode == 0 and b"ReduceMax" in result.stdout


@pytest.mark.parametrize("command", ["report", "kernels"])
@pytest.mark.parametrize("name", ["x" * 300, "file/out"])
def test_an_output_that_cannot_be_written_is_bad_input(command, name, tmp_path):
    (tmp_path / "file").touch()
    result = CliRunner().invoke(main, [command, "example:softmax", "--out", str(tmp_path / name)])
    assert (result.exit_code, list(tmp_path.iterdir())) == (2, [tmp_path / "file"])


def invoke(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
def test_a_link_is_written_through(link, tmp_path):
    real, name = tmp_path / "real.dot", tmp_path / "name.dot"
    real.write_text("old")
    real.chmod(0o640)
    link(name, real)
    assert (invoke("draw", "example:softmax", "-o", name).exit_code, real.read_text()) == (2, "old")
    assert invoke("draw", "example:softmax", "-o", name, "--force").exit_code == 0
    assert name.samefile(real) and real.read_text().startswith("digraph")
    assert (real.stat().st_mode & 0o777, len(list(tmp_path.iterdir()))) == (0o640, 2)


@pytest.mark.parametrize("force", [[], ["--force"]])
def test_a_named_pipe_is_written_through(force, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe.dot")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    assert invoke("draw", "example:softmax", "-o", pipe, *force).exit_code == 0
    assert pipe.is_fifo() and os.read(reader, 7) == b"digraph"
    os.close(reader)


@pytest.mark.parametrize(
    ("command", "option", "end"),
    [("report", "-o", "</html>"), ("draw", "-o", "</svg>"), ("sweep", "--chart", "</svg>")],
)
def test_a_dash_is_standard_output_and_nothing_else_goes_there(command, option, end, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = invoke(command, "example:softmax", option, "-")
    assert result.stdout.startswith("<") and result.stdout.rstrip().endswith(end)
    assert "softmax" in result.stderr
    assert (result.exit_code, list(tmp_path.iterdir())) == (0, [])


@pytest.mark.parametrize(
    "words", ["report -o - --json", "sweep --csv - --chart -", "sweep --json --csv -", "kernels --out -"]
)
def test_standard_output_takes_one_thing(words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = invoke(*words.split(), "example:softmax")
    assert (result.exit_code, result.stdout, list(tmp_path.iterdir())) == (2, "", [])
    assert "standard output" in result.stderr


@pytest.mark.parametrize(
    ("error", "status", "words"),
    [
        (MemoryError(), 3, "out of memory"),
        (OSError(errno.ENOMEM, "Cannot allocate memory"), 3, "out of memory"),
        (ImportError("libm.so: failed to map segment from shared object"), 3, "out of memory"),
        (KeyError("x"), 70, "Traceback"),
    ],
)
def test_no_failure_passes_for_a_difference(error, status, words, monkeypatch):
    monkeypatch.setattr("explorer.cli.options.open_source", Mock(side_effect=error))
    result = invoke("split", "example:softmax")
    assert result.exit_code == status and words in result.stderr
