"""Lines of an events file, for jobs that are planted by hand. Times here are milliseconds."""

import itertools

from harness import write_events

MS = 1_000_000
EPOCH = 1_790_000_000 * 10**9


def record(kind, rank, start, end=None, **fields):
    clock = EPOCH + rank * 7001 * MS  # No two clocks agree.
    times = {"start_ns": clock + start * MS} | ({} if end is None else {"end_ns": clock + end * MS})
    return {"type": kind, "rank": rank} | times | fields


def op(rank, seq, start, end, kind="all_reduce", group="g", **fields):
    return record("op", rank, start, end, group=group, seq=seq, op=kind, **fields)


def collective(seq, end, durations, **fields):
    """One operation whose members end together; `durations` is a list or a dict by rank."""
    by_rank = durations if isinstance(durations, dict) else dict(enumerate(durations))
    return [op(rank, seq, end - took, end, **fields) for rank, took in by_rank.items()]


def transfer(rank, seq, start, end, peer, size, link="nvlink", **fields):
    fields |= {"group": "g", "seq": seq, "peer": peer, "bytes": size, "link": link}
    return record("transfer", rank, start, end, **fields)


def group(ranks, name="g", **fields):
    return {"type": "group", "group": name, "ranks": ranks} | fields


def pick(rows, *columns):
    cells = [tuple(row[column] for column in columns) for row in rows]
    return cells if len(columns) > 1 else [cell for (cell,) in cells]


def first_named(report):
    """The first rank that a report speaks of, or None."""
    return next((row["rank"] for row in report if row["rank"] is not None), None)


class Job:
    def __init__(self, client, name, folder):
        self.client, self.name, self.folder = client, name, folder

    def __call__(self, view, *args):
        return self.client.view(view, self.name, *args)

    def add(self, *parts):
        path = write_events(self.folder / self.name, itertools.chain(*parts))
        assert "warning" not in self.client.run("import", path, "--job", self.name).stderr
        return self

    def said(self, view, *args, status=0):
        return self.client.run(view, self.name, *args, status=status).stderr
