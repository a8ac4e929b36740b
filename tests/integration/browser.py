"""The machine's own Chromium, kept off the network."""

from contextlib import contextmanager

from integration.clients import program
from playwright.sync_api import sync_playwright

FLAGS = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
).split()


@contextmanager
def chromium():
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program("chromium"), args=FLAGS)
        yield browser
        browser.close()
