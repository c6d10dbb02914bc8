"""Takes the screenshots of the README and of the page's description: python -m docs.make.pictures"""

import os
import tempfile
from pathlib import Path
from unittest.mock import patch

from docs.make.pages import IMAGES
from tests.browser.harness import Explorer, chromium, served, watched_page


def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        patch.dict(os.environ, XDG_CACHE_HOME=folder),  # the page would show this machine's earlier builds
        chromium() as browser,
        served("app", "example:profiled", cwd=Path(folder)) as (_, address),
        watched_page(browser) as page,
    ):
        page.goto(address)
        explorer = Explorer(page)
        explorer.settle()
        page.screenshot(path=IMAGES / "overview.png")
        explorer.example("circle")
        page.screenshot(path=IMAGES / "stepper.png")


if __name__ == "__main__":
    main()
