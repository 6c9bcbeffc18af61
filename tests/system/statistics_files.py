"""RapidsMPF's statistics, in the shapes in which it writes them, and a stand-in for its object."""

import json
import threading

TRAILER = "\nMemory Profiling\n----------------\nDisabled"


def as_json(statistics, memory_records=None):
    """Of names and their (count, value, max), with the writer's six digits."""
    rows = ",".join(
        f'\n    "{name}": {{"count": {count}, "value": {value:g}, "max": {most:g}}}'
        for name, (count, value, most) in sorted(statistics.items())
    )
    scopes = f',\n  "memory_records": {json.dumps(memory_records)}' if memory_records else ""
    return f'{{\n  "statistics": {{{rows}\n  }}{scopes}\n}}\n'


def as_text(header="Statistics:", trailer=TRAILER, **entries):
    width = max(map(len, entries)) + 3
    lines = [f" - {name + ': ':{width}}{value}" for name, value in sorted(entries.items())]
    return "\n".join([header, *lines, trailer])


class Statistics:
    """The methods of rapidsmpf.statistics.Statistics, which is large to install."""

    enabled = True

    def __init__(self, totals=()):
        self._lock = threading.Lock()
        self._totals = dict(totals)
        self.scopes = {}

    def add_stat(self, name, value):
        with self._lock:
            count, total, most = self._totals.get(name, (0, 0, value))
            self._totals[name] = count + 1, total + value, max(most, value)

    def get_stat(self, name):
        return dict(zip(("count", "value", "max"), self._totals[name], strict=True))

    def list_stat_names(self):
        return sorted(self._totals)

    def clear(self):
        with self._lock:
            self._totals.clear()

    def copy(self):
        with self._lock:
            return Statistics(self._totals)

    def write_json_string(self):
        with self._lock:
            return as_json(self._totals, self.scopes)

    def to_dict(self):
        return json.loads(self.write_json_string())["statistics"]
