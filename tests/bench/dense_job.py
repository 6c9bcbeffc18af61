"""Events of a job in which every rank sends to every other. The simulator's groups are smaller."""

import json
from collections.abc import Iterator
from pathlib import Path

RANKS = 1024
RANKS_PER_HOST = 8
PART_BYTES = 100_000
STEP_NS = 10**9

Event = dict[str, object]


def transfers(rank: int, step: int, start_ns: int) -> Iterator[Event]:
    for peer in range(RANKS):
        is_near = peer // RANKS_PER_HOST == rank // RANKS_PER_HOST
        took_ns = (500 if is_near else 4000) + rank * peer % 97
        if peer != rank:
            yield {
                **{"type": "transfer", "rank": rank, "group": "ep", "seq": step, "peer": peer},
                **{"link": "nvlink" if is_near else "rdma", "bytes": PART_BYTES},
                **{"start_ns": start_ns + 5000 * peer, "end_ns": start_ns + 5000 * peer + took_ns},
            }


def events(steps: int, is_measured: bool) -> Iterator[Event]:
    yield {"type": "group", "group": "ep", "role": "ep", "ranks": list(range(RANKS))}
    for rank in range(RANKS):
        yield {"type": "rank", "rank": rank, "host": f"node-{rank // RANKS_PER_HOST}"}
        for step in range(steps):
            at = step * STEP_NS
            own = {"rank": rank, "step": step}
            yield {"type": "step", **own, "start_ns": at, "end_ns": at + STEP_NS}
            yield {
                **{"type": "op", **own, "group": "ep", "seq": step, "op": "alltoall"},
                **{"bytes": RANKS * PART_BYTES, "start_ns": at + rank, "end_ns": at + 10**7 + step},
            }
            if is_measured:
                yield from transfers(rank, step, at + 10**6)


def write(path: Path, steps: int, is_measured: bool) -> Path:
    """An alltoall in each step. Without transfers its million cells are modelled."""
    with path.open("w") as file:
        file.writelines(json.dumps(event) + "\n" for event in events(steps, is_measured))
    return path
