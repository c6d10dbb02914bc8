"""Where the tests find recordings of the real compiler, and the optional outside material."""

import os
from pathlib import Path

import pytest

DATA = Path(__file__).parent / "data"
SPLIT_CASES = sorted(path.stem for path in (DATA / "split").glob("*.json"))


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
