"""Starts Chromium under Playwright, for the page's tests and its benchmark."""

import importlib
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

VENV = Path(__file__).resolve().parents[2] / ".venv/playwright"

# Playwright turns off the rest of Chromium's own traffic.
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-sync", "--no-proxy-server"]


class MissingError(Exception):
    """Chromium or Playwright is not installed."""


def playwright() -> Any:
    """The module playwright.sync_api, from where './run' installs it or from the system."""
    sys.path += [str(f) for f in VENV.glob("lib/*/site-packages") if str(f) not in sys.path]
    try:
        return importlib.import_module("playwright.sync_api")
    except ImportError as error:
        raise MissingError("Playwright is not installed; './run heavy' does that") from error


@contextmanager
def chromium() -> Iterator[Any]:
    # The full browser spends over a second on each window's own bars and menus.
    first = os.environ.get("COMMWATCH_CHROMIUM", "chromium-headless-shell")
    names = [first, "chromium", "chromium-browser", "google-chrome"]
    program = next(filter(None, map(shutil.which, names)), None)
    if not program:
        raise MissingError("no chromium is on PATH, and COMMWATCH_CHROMIUM names none")
    with playwright().sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program, args=FLAGS)
        try:
            yield browser
        finally:
            browser.close()


# Returns once the page waits for no answer and has been painted. With `inSight` it does not wait
# for the parts outside the window, which come last.
SETTLE = """async (limitMs, inSight) => {
    const painted = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    const all = inSight ? "" : '[data-postponed="0"]';
    const isIdle = () => document.querySelector(`#progress[data-pending="0"]${all}`);
    const deadline = performance.now() + limitMs;
    for (let idle = 0; idle < 2; idle = isIdle() ? idle + 1 : 0) {
        if (performance.now() > deadline) throw new Error("the page still waits for an answer");
        await (isIdle() ? painted() : new Promise((done) => setTimeout(done, 10)));
    }
}"""
