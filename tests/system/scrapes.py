"""Reads a daemon's metrics and health over HTTP."""

import re
import urllib.error
import urllib.request

SAMPLE = re.compile(r"(\w+)(?:\{(.*)\})? (\S+)")
LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def fetch(url):
    """The status and the body."""
    try:
        with DIRECT.open(url, timeout=60) as answer:
            return answer.status, answer.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


def http_of(daemon):
    return "http://" + daemon.wait_for_output(r"http on (\S+:\d+)")[1]


class Scrape:
    def __init__(self, daemon):
        status, self.text = fetch(http_of(daemon) + "/metrics")
        assert status == 200, self.text
        self.samples = []
        for line in self.text.removesuffix("\n").split("\n"):
            if not line.startswith("#"):
                name, labels, value = SAMPLE.fullmatch(line).groups("")
                labels = {key: re.sub(r"\\(.)", r"\1", text) for key, text in LABEL.findall(labels)}
                self.samples.append((name.removeprefix("commwatch_"), labels, float(value)))

    def all(self, name, **wanted):
        """The labels and the value of each sample that has these labels."""
        return [
            (labels, value)
            for each, labels, value in self.samples
            if each == name and wanted.items() <= labels.items()
        ]

    def labels(self, name, **wanted):
        return [labels for labels, _ in self.all(name, **wanted)]

    def __call__(self, name, **wanted):
        """The value of the one such sample, or None."""
        ((_, value),) = self.all(name, **wanted) or [(None, None)]
        return value
