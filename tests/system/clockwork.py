"""Small jobs whose timing follows from a program for each rank. Times are milliseconds.

A program yields the actions below for one rank and step. Unlike the simulator's jobs, these need
have no collective of all ranks, and a call that is posted is timed from when it was issued.
"""

import random
from collections import Counter

from planted import MS, group, record


def work(length):
    return "work", length


def call(name, kind="all_reduce", length=1, **fields):
    return "call", name, kind, length, fields


def post(name, kind="all_reduce", length=1, **fields):
    return "post", name, kind, length, fields


def join():
    """Waits for all that was posted."""
    return ("join",)


def send(peer, length=1):
    return "send", peer, length


def receive(peer):
    return "receive", peer


def unrecorded(name):
    """A barrier that leaves no record."""
    return "call", name, None, 0, {}


class Clockwork:
    def __init__(self, program, groups, steps, marks=True, hosts=None, noise=0.01):
        self.groups, self.marks, self.noise = groups, marks, noise
        self.dice = random.Random(1)
        self.arrivals, self.ends, self.lines, self.step_ends = {}, {}, [], {}
        ranks = sorted({rank for members in groups.values() for rank in members})
        running = [self._run(program, rank, steps) for rank in ranks]
        while running:
            known = len(self.lines), sum(map(len, self.arrivals.values())), len(self.ends)
            running = [each for each in running if next(each, None)]
            now = len(self.lines), sum(map(len, self.arrivals.values())), len(self.ends)
            assert not running or now != known, "the program deadlocks"
        used = {line.get("group") for line in self.lines}
        self.lines += [group(members, name) for name, members in groups.items() if name in used]
        if hosts:
            self.lines += [{"type": "rank", "rank": r, "host": f"h{r // hosts}"} for r in ranks]

    def step_ms(self, first, end):
        """The mean length of those steps."""
        return (self.step_ends[end - 1] - self.step_ends[first - 1]) / (end - first)

    def _note(self, kind, rank, start, end, **fields):
        line = record(kind, rank, 0, 0, **fields)
        line["start_ns"] += round(start * MS)
        line["end_ns"] += round(end * MS)
        self.lines.append(line)

    def _finish(self, rank, start, name, seq, kind, length, fields):
        while len(self.arrivals[name, seq]) < len(self.groups[name]):
            yield True
        begins = max(*self.arrivals[name, seq], self.ends.get((name, seq - 1), 0))
        end = self.ends.setdefault((name, seq), begins + length)
        if kind:
            self._note("op", rank, start, end, group=name, seq=seq, op=kind, **fields)
        return end

    def _message(self, rank, now, numbers, action, peer, length=0):
        """A send does not wait for its receiver."""
        pair = (rank, peer) if action == "send" else (peer, rank)
        numbers[pair] += 1
        key = pair, numbers[pair]
        if action == "send":
            self.ends[key] = now + length
        while key not in self.ends:
            yield True
        end, kind = max(now, self.ends[key]), "send" if action == "send" else "recv"
        name = next(n for n, members in self.groups.items() if "pp" in n and rank in members)
        self._note("op", rank, now, end, group=name, seq=key[1], op=kind, peer=peer)
        return end

    def _run(self, program, rank, steps):
        now, numbers, posted = 0, Counter(), []
        for step in range(steps):
            began = now
            for action, *details in program(rank, step):
                if action == "work":
                    now += details[0] * (1 + self.noise * self.dice.random())
                elif action in ("send", "receive"):
                    now = yield from self._message(rank, now, numbers, action, *details)
                elif action != "join":
                    name = details[0]
                    numbers[name] += 1
                    self.arrivals.setdefault((name, numbers[name]), []).append(now)
                    posted.append((now, name, numbers[name], *details[1:]))
                for _ in range({"call": 1, "join": len(posted)}.get(action, 0)):
                    waited = posted.pop(-1 if action == "call" else 0)
                    now = max(now, (yield from self._finish(rank, *waited)))
            self.step_ends[step] = max(now, self.step_ends.get(step, 0))
            if self.marks:
                self._note("step", rank, began, now, step=step)
