"""The app in headless Chromium, for the benchmark and the tests. The browser can resolve no outside name."""

import json
import re
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, Page, sync_playwright
from playwright.sync_api import TimeoutError as BrowserTimeoutError

PAGES = ("", "report", "network", "embeddings", "factors", "rides", "retention", "drivers", "cohorts", "cypher", "runs")
# With no GPU, a spinner keeps a core busy for as long as a test waits.
STILL = """const still = new CSSStyleSheet();
still.replaceSync('*, ::before, ::after { animation-duration: 0s !important; transition: none !important }');
document.adoptedStyleSheets.push(still)"""
_DRAWN = """() => document.querySelector('h1')
    && document.querySelector('.lead, .note, [data-testid=stAlert], [data-testid=stForm]')
    && document.querySelector('[data-testid=stApp]').dataset.testScriptState == 'notRunning'
    && !document.querySelector('[data-testid=stSkeleton], [data-testid=stSpinner], [data-stale=true]')
    && [...document.querySelectorAll('[data-testid=stPlotlyChart]')].every(chart => chart.querySelector('.main-svg'))"""


@contextmanager
def running_app(workspace: Path, *flags: str) -> Iterator[tuple[str, int]]:
    """Its address and its process."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "ridegraph", "app", "--no-browser", "--json", "--port", str(port), *flags]
    with subprocess.Popen([*command, "--workspace", workspace], stdout=subprocess.PIPE, cwd=workspace.parent) as server:
        try:
            assert server.stdout
            url = json.loads(server.stdout.readline())["url"]
            while server.poll() is None and not _listens(port):
                time.sleep(0.1)
            yield url, server.pid
        finally:
            server.terminate()


@contextmanager
def chromium() -> Iterator[Browser]:
    rules = "--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    flags = [rules, "--no-proxy-server", "--enable-unsafe-swiftshader"]
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags) as browser,
    ):
        yield browser


def drawn(page: Page) -> Page:
    """Wait until the script has ended and its charts are on the screen."""
    page.wait_for_function(_DRAWN, polling=100, timeout=180_000)
    return page


def choose(page: Page, label: str, option: str) -> None:
    """Pick an option from a box's list. A list closes when the page moves under it, so it is then opened again."""
    for tries_left in reversed(range(10)):
        drawn(page).get_by_role("combobox", name=re.compile(label)).click()
        try:
            return page.get_by_role("option", name=option).first.click(timeout=3000)
        except BrowserTimeoutError:
            if not tries_left:
                raise


def visit(page: Page, name: str) -> float:
    """Go to a page by the menu. Returns the seconds until it was drawn."""
    title, started = name.title() or "Overview", time.perf_counter()
    page.get_by_test_id("stSidebarNav").get_by_role("link", name=title).click()
    arrived(page, title)
    return time.perf_counter() - started


def follow(page: Page, address: str) -> float:
    """Go to an address as a link does, such as "driver?id=d7". Returns the seconds until it was drawn."""
    started = time.perf_counter()
    page.evaluate("address => window.followLink(address)", address)
    arrived(page, address.partition("?")[0].title())
    return time.perf_counter() - started


def arrived(page: Page, title: str) -> Page:
    """Wait until the page of this title is drawn."""
    page.get_by_role("heading", name=title, level=1, exact=True).wait_for()
    if failures := drawn(page).get_by_test_id("stException").all_inner_texts():
        raise RuntimeError(f"{title} failed: {failures}")
    return page


def lasso(page: Page) -> int:
    """Draw around the left half of the Embeddings page's picture. Returns how many the page says are selected."""
    area = page.locator(".nsewdrag").first.bounding_box()
    assert area
    for step, (x, y) in enumerate([(0.5, 0.01), (0.01, 0.01), (0.01, 0.99), (0.5, 0.99), (0.5, 0.02)]):
        page.mouse.move(area["x"] + x * area["width"], area["y"] + y * area["height"], steps=2)
        if not step:
            page.mouse.down()
    page.mouse.up()
    return int(page.get_by_text("selected. Against the rest").inner_text().split()[0].replace(",", ""))


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
