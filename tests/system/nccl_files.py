"""Files as NCCL and its Inspector write them, for jobs with a planted truth."""

import json
import random
from dataclasses import dataclass, field

EPOCH_US = 1_790_000_000 * 10**6
MB = 10**6


@dataclass
class Comm:
    id: str
    ranks: list
    name: str = "unknown"
    numbers: dict = field(default_factory=dict)


class Inspected:
    """A job's operations on every rank. Each host's clock is seconds off the one before."""

    def __init__(self, size, per_host=4, verbose=True, launch=0):
        self.size, self.per_host, self.verbose, self.launch = size, per_host, verbose, launch
        self.now = [EPOCH_US + launch * 600 * 10**6] * size
        self.lines = [[] for _ in range(size)]
        self.world = self.comm(0, range(size))

    def comm(self, number, ranks, name="unknown"):
        return Comm(f"0x{0xF00D000000 + self.launch * 0x10000 + number:x}", list(ranks), name)

    def host(self, rank):
        return f"node{rank // self.per_host}"

    def pid(self, rank):
        """They fall as ranks rise, so they tell nothing."""
        return 9000 + 100 * self.launch - rank

    def compute(self, microseconds):
        self.now = [now + microseconds(rank) for rank, now in enumerate(self.now)]

    def collective(self, comm, function="AllReduce", size=4 * MB, transit=1000, **more):
        number = comm.numbers[function] = comm.numbers.get(function, -1) + 1
        end = max(self.now[rank] for rank in comm.ranks) + transit
        for rank in comm.ranks:
            self.write(rank, comm, "coll", function, number, size, end, more)

    def message(self, comm, sender, receiver, size=MB, transit=500):
        end = max(self.now[sender], self.now[receiver]) + transit
        for rank, peer, function in (sender, receiver, "Send"), (receiver, sender, "Recv"):
            number = comm.numbers[rank] = comm.numbers.get(rank, 0) + 1
            more = {"p2p_peer": comm.ranks.index(peer)}
            self.write(rank, comm, "p2p", function, number, size, end, more)

    def write(self, rank, comm, kind, function, number, size, end, more):
        took, self.now[rank] = end - self.now[rank], end
        end += rank // self.per_host * 3_000_000
        call = {kind: function, f"{kind}_sn": number, f"{kind}_msg_size_bytes": size}
        call |= {f"{kind}_exec_time_us": took, f"{kind}_timing_source": "kernel_gpu"} | more
        if self.verbose:
            channel = {"channel_id": 0, "kernel_start_ts": end - took, "kernel_stop_ts": end + 9}
            idle = {"channel_id": 1, "kernel_start_ts": 0, "kernel_stop_ts": 0}
            call["event_trace_ts"] = {
                f"{kind}_start_ts": end - took - 20,
                "kernel_events": [channel, idle],
            }
        header = {"id": comm.id, "comm_name": comm.name, "rank": comm.ranks.index(rank)}
        header |= {"n_ranks": len(comm.ranks), "nnodes": len(set(map(self.host, comm.ranks)))}
        metadata = {"inspector_output_format_version": "v4.0", "dump_timestamp_us": end + 400}
        metadata |= {"hostname": self.host(rank), "pid": self.pid(rank)}
        self.lines[rank].append({"header": header, "metadata": metadata, f"{kind}_perf": call})

    def grid(self, tp):
        """Tensor-parallel groups of neighbours, and data-parallel ones across them."""
        firsts = range(0, self.size, tp)
        return (
            [self.comm(100 + first, range(first, first + tp)) for first in firsts],
            [self.comm(200 + place, range(place, self.size, tp)) for place in range(tp)],
        )

    def train(self, steps, slow_rank=None, slow_from=0):
        tensor, data = self.grid(2)
        chance = random.Random(7)
        for step in range(steps):
            slowed = slow_rank if step >= slow_from else None
            for comms, function in (tensor, "AllGather"), (data, "AllReduce"):
                self.compute(
                    lambda rank, slowed=slowed: (
                        (60_000 if rank == slowed else 40_000) + chance.randrange(400)
                    )
                )
                for comm in comms:
                    self.collective(comm, function)
            self.collective(self.world, size=16384, transit=50)
        return self

    def path(self, folder, rank):
        folder.mkdir(parents=True, exist_ok=True)
        return folder / f"{self.host(rank)}-pid{self.pid(rank)}.log"

    def save(self, folder, ranks=None):
        """Appends what has not been saved yet."""
        for rank in range(self.size) if ranks is None else ranks:
            with self.path(folder, rank).open("a") as file:
                file.write(text_of(self.lines[rank]))
            self.lines[rank] = []
        return folder


def text_of(lines):
    return "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines)


def in_batches(lines, dropped=0):
    """The layout in which only a line of statistics before each batch has the header."""
    batched, latest = [], None
    for line in lines:
        if line["header"] != latest:
            latest = line["header"]
            stats = {"coll_dropped_total": dropped, "p2p_dropped_total": 0}
            batched.append({"header": latest, "metadata": line["metadata"], "dump_stats": stats})
            batched.append({"proxy_trace": {"record_type": "proxy_op"}})
        batched.append({key: value for key, value in line.items() if key.endswith("_perf")})
    return batched


class Logged:
    """The INFO log of each rank of a job, whose hosts have `per_host` ranks each."""

    def __init__(self, size, per_host=2):
        self.per_host = per_host
        self.lines = [[] for _ in range(size)]
        self.pids = [700 + rank for rank in range(size)]
        self.threads = 1000
        for rank in range(size):
            self.say(rank, "NCCL version 2.27.3+cuda12.9")

    def host(self, rank):
        return f"node{rank // self.per_host}"

    def say(self, rank, text):
        origin = f"{self.host(rank)}:{self.pids[rank]}:{self.threads} [{rank % self.per_host}]"
        self.lines[rank].append(f"{origin} NCCL INFO {text}\n")

    def set_up(self, number, ranks, rings, origin=None, shown=20, names_start=True):
        """`rings` are orders of places. Each tree is a star round the first member."""
        self.threads += 1
        size, nodes = len(ranks), len(set(map(self.host, ranks)))
        origin = f"commId 0xc0ffee00c0ffee{number:02x} " if origin is None else origin
        for place, rank in enumerate(ranks):
            device = rank % self.per_host
            own = f"comm 0x{0x5500 + number:x} rank {place}"
            named = (
                f"{own} nranks {size} cudaDev 0 nvmlDev {device} busId {device + 1}b000 {origin}"
            )
            if names_start:
                self.say(rank, f"ncclCommInitRank {named}- Init START")
                self.say(rank, f"{own} nRanks {size} nNodes {nodes} localRanks 2 localRank 0")
            for channel, ring in enumerate(rings if place == 0 else []):
                order = " ".join(f"{member:3}" for member in ring[:shown])
                self.say(rank, f"Channel {channel:02}/{len(rings):02} : {order}")
            children = [*range(1, size if place == 0 else 1), -1, -1, -1][:3]
            tree = f"{'/'.join(map(str, children))}->{place}->{0 if place else -1}"
            self.say(rank, "Trees " + " ".join(f"[{c}] {tree}" for c in range(len(rings))))
            self.say(rank, f"{len(rings)} coll channels, 0 collnet channels, 0 nvls channels")
            if not names_start:
                self.connect_one(ranks, rings, place, "NET/Socket/0")
            self.say(rank, f"ncclCommInitRank {named}- Init COMPLETE")
        return self

    def connect_one(self, ranks, rings, place, network):
        rank = ranks[place]
        for channel, ring in enumerate(rings):
            after = ring[(ring.index(place) + 1) % len(ring)]
            is_near = self.host(rank) == self.host(ranks[after])
            way = "via P2P/CUMEM" if is_near else f"[send] via {network}"
            self.say(rank, f"Channel {channel:02}/0 : {place}[0] -> {after}[1] {way}")
        self.say(rank, "Connected all rings, use ring PXN 0 GDR 1")

    def connect(self, ranks, rings, network="NET/IB/0/GDRDMA"):
        """At a communicator's first use, on a thread of its own."""
        self.threads += 1
        for place in range(len(ranks)):
            self.connect_one(ranks, rings, place, network)
        return self

    def text(self, prefix=lambda rank: ""):
        """All ranks' lines, in turns."""
        turns = range(max(map(len, self.lines)))
        ranked = list(enumerate(self.lines))
        return "".join(prefix(r) + own[i] for i in turns for r, own in ranked if i < len(own))

    def save(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(self.text())
        return path


def along(rings, ranks, megabytes):
    """What each rank sends to whom if it sends so much in all, in equal parts round each ring."""
    cells = {}
    for ring in rings:
        for place, after in zip(ring, ring[1:] + ring[:1], strict=True):
            pair = ranks[place], ranks[after]
            cells[pair] = cells.get(pair, 0) + megabytes / len(rings)
    return cells
