"""Where the output goes must not bring a traceback, or the status that means a difference."""

import os
import subprocess
import sys
from pathlib import Path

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
