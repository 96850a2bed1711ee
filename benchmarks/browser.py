"""The explorer's server and a real browser, for the benchmark and for the tests."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager

from playwright.sync_api import Error, sync_playwright

BROWSERS = ("chromium", "chromium-browser", "google-chrome")


class NoBrowserError(Exception):
    pass


@contextmanager
def served(*arguments, **variables):
    """The address of `expfam-cvx explore`, on a free port, with these environment variables."""
    command = [sys.executable, "-m", "expfam_cvx", "explore", "--no-browser", "--port", "0"]
    options = {"stdout": subprocess.PIPE, "text": True, "env": os.environ | variables}
    with subprocess.Popen([*command, *arguments], **options) as server:
        try:
            if not (address := re.search(r"http\S+", server.stdout.readline())):
                raise RuntimeError("The explorer did not start.")
            yield address[0]
        finally:
            server.kill()


@contextmanager
def chromium():
    """The one that CHROMIUM names, or else one on PATH, or else Playwright's own."""
    path = os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, BROWSERS)), None)
    with sync_playwright() as playwright:
        try:
            found = playwright.chromium.launch(executable_path=path)
        except Error as error:
            raise NoBrowserError(
                "Chromium did not start. Install it, or set CHROMIUM to its path."
            ) from error
        with found:
            yield found


def settle(page):
    """Wait until the page has drawn the full answer to the last edit."""
    page.evaluate("new Promise((drawn) => requestAnimationFrame(drawn))")
    page.wait_for_selector("[data-answer=final]")


def centre(page, selector):
    """Found and measured in one step, since each redraw replaces what is drawn."""
    box = page.locator(".explorer").evaluate(
        """async (root, selector) => {
          await new Promise((drawn) => requestAnimationFrame(drawn));
          return root.querySelector(selector).getBoundingClientRect().toJSON();
        }""",
        selector,
    )
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
