import pytest

from tests.browser.harness import Explorer, chromium, served, watched_page


@pytest.fixture(scope="package")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture(scope="package")
def app_address(browser, tmp_path_factory):
    with served("app", cwd=tmp_path_factory.mktemp("app")) as (_, address):
        yield address


@pytest.fixture(scope="package")
def app_page(browser, app_address):
    with watched_page(browser) as page:
        yield page


@pytest.fixture
def explorer(app_page, app_address):
    """The app page on its first example. Opening that again clears all state, and is quicker than loading."""
    if not app_page.url.startswith("http"):
        app_page.goto(app_address)
    explorer = Explorer(app_page)
    for name in ("chain", "layer-norm"):
        explorer.example(name)
    explorer.field("predict").uncheck()
    yield explorer
    faults, app_page.faults[:] = app_page.faults[:], []
    assert faults == []
