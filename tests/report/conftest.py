import os
import shutil
import subprocess
from contextlib import contextmanager

import pytest
from selenium import webdriver

from tests.report.browsing import Page

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def program(*names):
    """Its path is always given, so that Selenium never looks for one to download."""
    found = next(filter(None, map(shutil.which, names)), None)
    return found or pytest.skip(f"{names[0]} is not installed")


def chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = program("chromium", "google-chrome")
    for argument in ["--headless", *QUIET, *["--no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument(argument)
    return webdriver.Chrome(options, webdriver.ChromeService(program("chromedriver")))


def firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location = program("firefox-esr", "firefox")
    options.add_argument("--headless")
    return webdriver.Firefox(options, webdriver.FirefoxService(program("geckodriver")))


@contextmanager
def webkit():
    """It has no headless mode, so it gets a screen of its own."""
    driver, screen = program("WebKitWebDriver"), [program("Xvfb"), "-screen", "0", "1400x1000x24"]
    with subprocess.Popen(
        [*screen, "-nolisten", "tcp", "-displayfd", "1"], stdout=subprocess.PIPE
    ) as x:
        try:
            environment = os.environ | {"DISPLAY": f":{int(x.stdout.readline())}"}
            # GStreamer can deadlock when an MP4 loops, so here the rating page's clips won't play.
            environment["GST_PLUGIN_FEATURE_RANK"] = "qtdemux:NONE"
            with webdriver.WebKitGTK(
                service=webdriver.WebKitGTKService(driver, env=environment)
            ) as browser:
                yield browser
        finally:
            x.terminate()


@pytest.fixture(scope="session", params=[chromium, firefox, webkit])
def browser(request):
    with request.param() as driver:
        driver.command_executor.client_config.timeout = 180  # Or a frozen page waits for ever.
        driver.set_window_size(1280, 960)
        yield driver


@pytest.fixture
def visit(browser):
    """Opens a file. The test fails if a script does, or the page asks for what it may not."""
    pages = []

    def visit(path, phone=None):
        pages.append(Page(browser, path, phone))
        return pages[-1]

    yield visit
    faults = [fault for page in pages for fault in page.collect_faults()]
    browser.get("about:blank")
    assert faults == []
