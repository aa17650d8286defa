import shutil

import pytest

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if chromium is None:
        pytest.skip("no chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        yield browser
        browser.close()


@pytest.fixture
def visit(browser):
    """Opens a file. The test fails if the page asks for anything else, or logs an error."""
    context = browser.new_context(offline=True)
    opened, requests, errors = set(), [], []
    context.on("request", lambda request: requests.append(request.url))
    context.on("weberror", lambda failure: errors.append(failure.error))
    # A request that the page's own policy blocks shows only here.
    context.on("console", lambda message: message.type == "error" and errors.append(message.text))

    def visit(path, width=1280):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 800})
        opened.add(path.as_uri())
        page.goto(path.as_uri())
        return page

    yield visit
    context.close()
    assert errors == []
    own = ("data:", "blob:", *(url.removesuffix("html") + "thumbnails/" for url in opened))
    assert {url for url in requests if not url.startswith(own)} == opened
