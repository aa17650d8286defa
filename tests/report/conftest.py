import shutil
from pathlib import Path
from urllib.parse import urlsplit

import pytest

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def launch_options(engine):
    """For the system's browser, or else Playwright's own. It can drive no WebKit but its own."""
    if engine.name == "chromium" and (path := shutil.which("chromium")):
        return {"executable_path": path, "args": QUIET}
    if Path(engine.executable_path).exists():
        return {}
    if engine.name == "firefox" and (
        path := shutil.which("firefox") or shutil.which("firefox-esr")
    ):
        return {"executable_path": path, "channel": "moz-firefox"}
    return pytest.skip(f"{engine.name} is not installed")


@pytest.fixture(scope="module", params=["chromium", "firefox", "webkit"])
def browser(request):
    from playwright.sync_api import Error, sync_playwright

    with sync_playwright() as playwright:
        engine = playwright[request.param]
        options = launch_options(engine)
        browser = engine.launch(**options)
        try:
            browser.new_context().close()
        except Error as error:
            if "unknown command" not in error.message:
                raise
            pytest.skip(f"{options['executable_path']} is too old for this Playwright")
        yield browser
        browser.close()


@pytest.fixture
def visit(browser):
    """Opens a file. The test fails if the page asks for more than `videos`, or logs an error."""
    context = browser.new_context(offline=True)
    opened, folders, requests, errors = set(), [], [], []
    context.on("request", lambda request: requests.append(request.url))
    context.on("weberror", lambda failure: errors.append(failure.error))
    # A request that the page's own policy blocks shows only here.
    context.on("console", lambda message: message.type == "error" and errors.append(message.text))

    def visit(path, width=1280, height=800, videos=None):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": height})
        opened.add(path.as_uri())
        if videos:
            folders.append(videos.as_uri())
        page.goto(path.as_uri())
        return page

    yield visit
    context.close()
    assert [
        each for each in errors if not (folders and "Failed to load resource" in str(each))
    ] == []
    own = (
        "data:",
        "blob:",
        *folders,
        *(url.removesuffix("html") + "thumbnails/" for url in opened),
    )
    assert {f"file://{urlsplit(url).path}" for url in requests if not url.startswith(own)} <= opened
