import shutil

import pytest

from monitor.detection.fit import fit
from monitor.detection.settings import DetectionSettings
from monitor.simulation import Screen
from monitor.tables.files import to_cells
from monitor.tables.settings import ColumnSettings
from monitor.tracking.settings import LearningSettings
from monitor.tracking.tracker import Tracker
from tests.support import screens

QUIET_BROWSER = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="session")
def model():
    return fit(to_cells(screens.reference(Screen(seed=1)), ColumnSettings()), DetectionSettings())


@pytest.fixture
def tracker(model):
    return Tracker(model, LearningSettings())


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=QUIET_BROWSER)


@pytest.fixture
def visit(browser):
    """Opens a file offline. The test fails if the page asks for anything else, complains or runs a script."""
    context, troubles = browser.new_context(offline=True), []

    def visit(path, anchor=""):
        page, url = context.new_page(), path.as_uri()
        page.on("request", lambda request: request.url.partition("#")[0] == url or troubles.append(request.url))
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda trouble: troubles.append(str(trouble)))
        page.goto(url + anchor)
        assert page.locator("script").count() == 0
        return page

    yield visit
    context.close()
    assert troubles == []
