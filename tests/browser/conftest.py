import os

import pytest

from tests.browser.harness import CHROMIUM, Explorer, chromium, served, watched_page


@pytest.fixture(scope="package")
def browser():
    if CHROMIUM is None:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("the browser tests need chromium on PATH")
    with chromium() as running:
        yield running


@pytest.fixture(scope="package")
def app_address(browser, tmp_path_factory):
    with served("app", cwd=tmp_path_factory.mktemp("app")) as (_, address):
        yield address


@pytest.fixture
def explorer(browser, app_address):
    """A fresh app page, with a kernel of its own."""
    with watched_page(browser) as page:
        page.goto(app_address)
        yield Explorer(page)
