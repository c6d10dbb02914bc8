"""The package as others get it: in a clean environment, away from the checkout."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.browser.harness import Explorer, run_notebook, served, watched_page

ROOT = Path(__file__).parents[2]

pytestmark = [
    pytest.mark.browser,
    pytest.mark.skipif(
        not os.environ.get("FUSION_EXPLORER_TEST_INSTALLS"),
        reason="set FUSION_EXPLORER_TEST_INSTALLS=1 to install the package; it takes minutes and the network",
    ),
]


def wheel(folder):
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder, ROOT], check=True, capture_output=True)
    return next(folder.glob("*.whl"))


def repository(folder):
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, repository])
def test_an_installed_package_runs_split_app_and_lab(source, browser, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "env"], check=True)
    install = [tmp_path / "env/bin/pip", "install", "--quiet", "-c", ROOT / "constraints.txt"]
    subprocess.run([*install, source(tmp_path / "dist")], check=True, cwd=tmp_path)
    command = [tmp_path / "env/bin/fusion-explorer"]

    printed = subprocess.check_output([*command, "split", "example:bert-layer", "--json"], cwd=tmp_path)
    assert len(json.loads(printed)["clusters"]) == 13
    with served("app", cwd=tmp_path, command=command) as (_, address), watched_page(browser) as page:
        page.goto(address)
        expect(Explorer(page).side).to_contain_text("Fusion matters here")
    with served("lab", cwd=tmp_path, command=command) as (_, address), watched_page(browser, 8000) as page:
        page.goto(address)
        run_notebook(page)
        expect(Explorer(page).headline).to_contain_text("kernel")
    copied = sorted(path.name for path in (tmp_path / "fusion-explorer-course").glob("*.ipynb"))
    assert copied == sorted(path.name for path in (ROOT / "notebooks").glob("*.ipynb"))
