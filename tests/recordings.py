"""Where the tests find recordings of the real compiler, and the optional outside material."""

import json
import os
import tarfile
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from explorer.fusion.settings import Settings
from explorer.readers import load

DATA = Path(__file__).parent / "data"
SPLIT_CASES = sorted(path.stem for path in (DATA / "split").glob("*.json"))
RUNS = sorted(path.stem for path in (DATA / "runs").glob("*.json"))
_UNPACKED = TemporaryDirectory(prefix="fusion-explorer-runs-")


def public_folder():
    """Kernel JSON from public repositories, which is not ours to ship."""
    folder = os.environ.get("FUSION_EXPLORER_PUBLIC")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set FUSION_EXPLORER_PUBLIC to a folder of public kernel JSON")
    return Path(folder)


def mindspore_python():
    """The Python of a separate environment that has MindSpore 2.10.0."""
    python = os.environ.get("FUSION_EXPLORER_MINDSPORE")
    if not python:
        pytest.skip("set FUSION_EXPLORER_MINDSPORE to a Python that has MindSpore")
    return python


def split_case(name):
    """The model, settings and expected areas (by cluster) of a recording, from its dump alone."""
    case = json.loads((DATA / "split" / f"{name}.json").read_text())
    model = load(DATA / "split" / f"{name}.ir.gz")
    return model, Settings.for_model(model, case["target"], flags=case["flags"]), case["graphs"]


@cache
def unpacked(path):
    """The folder in an archive. Tests share it: only read it."""
    with tarfile.open(path) as archive:
        archive.extractall(_UNPACKED.name, filter="data")
    return Path(_UNPACKED.name, path.name.removesuffix(".tar.xz"))


def run_folder(name):
    """A whole run of a device's own pipeline, such as `simple.ascend.2.10`."""
    return unpacked(DATA / "runs" / f"{name}.tar.xz")


def run_facts(name):
    """What the compiler made of that run: `kernels`, `names` and `packs`."""
    return json.loads((DATA / "runs" / f"{name}.json").read_text())
