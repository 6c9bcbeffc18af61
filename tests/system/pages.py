"""The web page in a real browser. conftest.py has the fixtures `site` and `tab`."""

import itertools
import json
import re
from urllib.parse import parse_qsl, quote, urlencode

from chromium import SETTLE, playwright
from harness import Cluster
from planted import Job

LIMIT_MS = 60_000

REPORT_VIOLATIONS = """document.addEventListener("securitypolicyviolation", (event) =>
    console.error(`violates ${event.violatedDirective}: ${event.blockedURI} ${event.sample}`))"""

READ_TABLE = """(table, exact) => {
    const names = [...table.tHead.rows[0].cells].map((cell) => cell.dataset.column);
    const read = (cell) => (exact && cell.title ? cell.title : JSON.stringify(cell.textContent));
    return [...table.tBodies[0].rows].map((row) =>
        Object.fromEntries([...row.cells].map((cell, at) => [names[at], read(cell)])));
}"""


def expect(locator):
    """Playwright's assertions, which wait for what they assert."""
    api = playwright()
    api.expect.set_options(timeout=LIMIT_MS)
    return api.expect(locator)


class Site:
    """A real aggregator, with `url` and `client`."""

    def __init__(self, folder):
        self.cluster = Cluster(folder)
        self.aggregator = self.cluster.aggregator()
        self.client = self.aggregator.client
        self.url = f"http://{self.aggregator.http}/"
        self.numbers = itertools.count()

    def load(self, *parts, name=None):
        """Imports lists of planted lines as a new job, which it returns."""
        job = Job(self.client, f"job-{next(self.numbers)}", self.cluster.folder)
        if name is None:
            return job.add(*parts)
        path = self.cluster.folder / job.name
        path.write_text("".join(json.dumps(line) + "\n" for line in itertools.chain(*parts)))
        self.client.run("import", path, "--job", name)
        return Job(self.client, name, self.cluster.folder)


class Tab:
    """One tab of a fresh profile. `page` is Playwright's.

    Its test fails if it logs an error, breaks the security policy, opens a dialog or asks another
    origin for anything. A test that provokes an error adds a pattern for it to `expected`.
    """

    def __init__(self, browser, url):
        self.url, self.faults, self.expected = url, [], []
        self.context = browser.new_context(
            viewport={"width": 1400, "height": 1000},
            permissions=["clipboard-read", "clipboard-write"],
            timezone_id="UTC",
        )
        self.context.set_default_timeout(LIMIT_MS)
        self.context.add_init_script(REPORT_VIOLATIONS)
        self.page = self.context.new_page()
        self.page.on("console", lambda line: line.type == "error" and self.faults.append(line.text))
        self.page.on("pageerror", lambda error: self.faults.append(error.stack or str(error)))
        self.page.on("dialog", lambda box: (self.faults.append(f"dialog: {box}"), box.dismiss()))
        self.page.on("request", self._check_origin)

    def _check_origin(self, request):
        if not request.url.removeprefix("blob:").startswith(self.url):
            self.faults.append(f"asked for {request.url}")

    def close(self):
        self.context.close()
        faults = [f for f in self.faults if not any(re.search(p, f) for p in self.expected)]
        assert not faults, "\n".join(faults)

    def open(self, screen, **params):
        """Loads a screen afresh, as from a pasted link."""
        was_loaded = self.page.url.partition("#")[0] == self.url
        self.page.goto(f"{self.url}#/{screen}?{urlencode(params, quote_via=quote)}")
        return self.reload() if was_loaded else self.settle()

    def reload(self):
        self.page.reload()
        return self.settle()

    def settle(self):
        """Waits until every answer that the page has asked for is drawn."""
        self.page.evaluate(SETTLE, LIMIT_MS)
        return self

    def route(self):
        """The screen and the parameters in the address."""
        # The page writes quick changes a moment late, but a copied link is always current.
        link = self.copied(self.page.get_by_role("button", name="Copy link"), quietly=True)
        screen, _, query = link.partition("#/")[2].partition("?")
        return screen, dict(parse_qsl(query))

    def copied(self, button, quietly=False):
        """What a button puts on the clipboard. `quietly` leaves the pointer and the focus alone."""
        self.page.evaluate("navigator.clipboard.writeText('')")
        button.dispatch_event("click") if quietly else button.click()
        return self.page.evaluate("""async () => {
            for (;;) { const text = await navigator.clipboard.readText(); if (text) return text; }
        }""")

    def click(self, name, role="button", within=None):
        (within or self.page).get_by_role(role, name=name, exact=True).click()
        return self.settle()

    def choose(self, label, text):
        """Types into a searchable select, and takes the first match once the list has come."""
        box = self.page.get_by_role("combobox", name=label, exact=True)
        box.click()
        box.fill(text)
        self.settle()
        box.press("Enter")
        return self.settle()

    def panel(self, title):
        return self.page.get_by_role("region", name=title, exact=True)

    def table(self, label):
        return self.page.get_by_role("table", name=label, exact=True)

    def rows(self, label, exact=True):
        """A table's page, by the columns' names. Numbers are unrounded, or else as shown."""
        rows = self.table(label).evaluate(READ_TABLE, exact)
        cells = [{name: json.loads(cell) for name, cell in row.items()} for row in rows]
        return [{name: None if c == "–" else c for name, c in row.items()} for row in cells]

    def chart(self, label):
        return self.page.get_by_role("application", name=label, exact=True)

    def option(self, label, path):
        """A part of what ECharts was given, such as "series[0].data"."""
        # Playwright's own way of passing values is slow for thousands of them.
        read = f"(element) => JSON.stringify(element.drawnChart().getOption().{path} ?? null)"
        return json.loads(self.chart(label).evaluate(read))

    def point(self, label, index, series=0):
        """Moves the pointer to the middle of a chart's item, and returns where that is."""
        x, y = self.chart(label).evaluate(
            """(element, item) => {
                element.scrollIntoView({ block: "nearest" });
                const [x, y] = element.pixelOf(item), corner = element.getBoundingClientRect();
                return [corner.x + x, corner.y + y];
            }""",
            {"seriesIndex": series, "dataIndex": index},
        )
        self.page.mouse.move(x, y)
        return x, y

    def tip(self):
        """The facts in the tooltip, and its title under ""."""
        self.settle()
        return self.page.get_by_role("tooltip").evaluate("""(tip) => Object.fromEntries([
            ["", tip.querySelector(".facts-title")?.textContent],
            ...[...tip.querySelectorAll("dt")].map((name) =>
                [name.textContent, name.nextSibling.textContent]),
        ])""")

    def hover(self, label, index, series=0):
        self.point(label, index, series)
        return self.tip()

    def pick(self, label, index, series=0, button="left"):
        self.page.mouse.click(*self.point(label, index, series), button=button)
        return self.settle()
