"""Flight Recorder dumps of made-up jobs, laid out as PyTorch writes them.

`entry` and `dump` build one by hand. `Run` plays a whole job, with faults, until nothing can move.
"""

import gzip
import json
import pickle
import random
from dataclasses import dataclass, field, replace

EPOCH_NS = 1_760_000_000_000_000_000
FRAMES = [
    {"name": "c10d::ProcessGroupNCCL::allreduce", "filename": "??", "line": 0},
    {"name": "all_reduce", "filename": "/env/torch/distributed/distributed_c10d.py", "line": 2810},
    {"name": "step", "filename": "/src/train.py", "line": 34},
    {"name": "<module>", "filename": "/src/train.py", "line": 80},
]


def entry(record_id, seq, name="nccl:all_reduce", group=("0", "default_pg"), **fields):
    """A completed call on 1,024 floats, unless `fields` say otherwise."""
    state = fields.get("state", "completed")
    created_ns = fields.get("time_created_ns", EPOCH_NS + record_id * 1_000_000)
    return {
        "frames": FRAMES,
        "record_id": record_id,
        "pg_id": 0,
        "process_group": group,
        "collective_seq_id": seq,
        "p2p_seq_id": 0,
        "op_id": record_id + 1,
        "profiling_name": name,
        "time_created_ns": created_ns,
        "input_sizes": [[1024]],
        "input_dtypes": ["Float"],
        "output_sizes": [[1024]],
        "output_dtypes": ["Float"],
        "state": state,
        "time_discovered_started_ns": None,
        "time_discovered_completed_ns": created_ns + 900_000 if state == "completed" else None,
        "retired": state == "completed",
        "timeout_ms": 600_000,
        "is_p2p": "send" in name or "recv" in name,
    } | fields


def counters(enqueued, completed, started=-1):
    return {
        "last_enqueued_collective": enqueued,
        "last_started_collective": started,
        "last_completed_collective": completed,
    }


def dump(entries, groups=None, status=None):
    """`groups` maps (name, description) to ranks. Without it the list is blank, as gloo's is."""
    listed = groups or {("", ""): []}
    return {
        "version": "2.10",
        "pg_config": {
            name: {"name": name, "desc": desc, "ranks": str(list(ranks))}
            for (name, desc), ranks in listed.items()
        },
        "comm_lib_version": "2.27.3" if groups else "",
        "pg_status": {str(pg_id): numbers for pg_id, numbers in (status or {}).items()},
        "entries": entries,
    }


def as_json(data, **style):
    """PyTorch's other form: no frames, 0 for an unknown time, counters as text, no empty list."""
    entries = [
        {key: 0 if value is None else value for key, value in each.items() if key != "frames"}
        for each in data["entries"]
    ]
    status = {
        pg_id: {key: str(number) for key, number in numbers.items()}
        for pg_id, numbers in data["pg_status"].items()
    }
    whole = data | {"pg_status": status, "entries": entries}
    if not entries:
        del whole["entries"]
    return json.dumps(whole, **({"sort_keys": True} | style)).encode()


def as_pickle(data, protocol=2):
    return pickle.dumps(data, protocol)


def write_dumps(folder, dumps, encode=as_pickle, name="trace_{}"):
    folder.mkdir(parents=True, exist_ok=True)
    for rank, data in dumps.items():
        pack = gzip.compress if name.endswith(".gz") else bytes
        (folder / name.format(rank)).write_bytes(pack(encode(data)))
    return folder


@dataclass(frozen=True)
class Call:
    """A collective, or with `messages` a batch of ("send" or "recv", global peer)."""

    group: tuple
    name: str = "all_reduce"
    count: int = 1024
    dtype: str = "Float"
    messages: tuple = ()


def hybrid(tp, pp, dp, steps, microbatches=2, batched=False):
    """The groups of a job whose pipeline runs as GPipe, and each rank's calls in order."""
    world = ("0", "default_pg")
    places = [(p, d, t) for p in range(pp) for d in range(dp) for t in range(tp)]
    groups, names = {world: list(range(len(places)))}, {}
    for rank, (p, d, t) in enumerate(places):
        for role, size, key in ("tp", tp, (p, d)), ("dp", dp, (p, t)), ("pp", pp, (d, t)):
            if size > 1:
                group = names.setdefault((role, key), (str(len(groups)), f"mesh_{role}"))
                groups.setdefault(group, []).append(rank)

    def calls_of(rank):
        p, d, t = places[rank]

        def message(verb, stages):
            if 0 <= p + stages < pp:
                parts = ((verb, rank + stages * dp * tp),) * (2 if batched else 1)
                yield Call(names["pp", (d, t)], "coalesced" if batched else verb, messages=parts)

        for direction in [1] * microbatches + [-1] * microbatches:
            yield from message("recv", -direction)
            if tp > 1:
                yield Call(names["tp", (p, d)], "_all_gather_base", 4096, "BFloat16")
                yield Call(names["tp", (p, d)], "all_reduce", 8192, "BFloat16")
            yield from message("send", direction)
        if dp > 1:
            yield Call(names["dp", (p, t)], "all_reduce", 65536)
        yield Call(world, "all_reduce", 8)

    return groups, [list(calls_of(rank)) * steps for rank in range(len(places))]


@dataclass
class Rank:
    calls: list
    issued_ns: list = field(default_factory=list)
    ended_ns: list = field(default_factory=list)
    host_stops_at: int | None = None  # It never issues this call.
    device_stops_in: int | None = None  # It does its part of this call, and never finishes it.

    def head(self):
        """The call that it is in."""
        at = len(self.ended_ns)
        return self.calls[at] if at < len(self.issued_ns) else None


class Run:
    """A rank runs its calls one after another, and its host issues up to `lead` more."""

    def __init__(self, groups, programs, seed, backend="nccl", lead=6, **form):
        """`form` holds defaults for `dump`."""
        self.groups, self.backend, self.form = groups, backend, form
        self.lead = 0 if backend == "gloo" else lead
        self.ranks = [Rank(list(calls)) for calls in programs]
        self.random = random.Random(seed)
        self.offsets_ns = [self.random.randrange(30 * 10**9) for _ in programs]
        self.now_ns = EPOCH_NS
        self.frozen = set()

    def change(self, rank, index, **fields):
        calls = self.ranks[rank].calls
        calls[index] = replace(calls[index], **fields)

    def partners(self, rank):
        """Those who finish the rank's call with it, if all of them are in it."""
        call = self.ranks[rank].head()
        if call is None:
            return None
        members, wanted = self.groups[call.group], dict.fromkeys(self.groups[call.group], call)
        if call.messages:
            verb, peer = call.messages[0]
            other = "recv" if verb == "send" else "send"
            name = other if call.name == verb else call.name
            members = [rank, peer]
            wanted[peer] = replace(call, name=name, messages=((other, rank),) * len(call.messages))
        ready = all(m not in self.frozen and self.ranks[m].head() == wanted[m] for m in members)
        return members if ready else None

    def advance(self, number):
        rank = self.ranks[number]
        issued, before_ns = len(rank.issued_ns), self.now_ns
        if (
            issued < len(rank.calls)
            and issued != rank.host_stops_at
            and issued <= len(rank.ended_ns) + self.lead
        ):
            self.now_ns += self.random.randrange(20_000, 60_000)
            rank.issued_ns.append(self.now_ns)
        elif members := self.partners(number):
            self.now_ns += self.random.randrange(20_000, 60_000)
            for member in members:
                if self.ranks[member].device_stops_in == len(self.ranks[member].ended_ns):
                    self.frozen.add(member)
                else:
                    self.ranks[member].ended_ns.append(self.now_ns)
        return self.now_ns > before_ns

    def play(self, rounds=10**9):
        """Returns whether the job could still go on."""
        for _ in range(rounds):
            order = self.random.sample(range(len(self.ranks)), len(self.ranks))
            if not sum(map(self.advance, order)):
                return False
        return True

    def fields_of(self, number, index, timing):
        """What the entry that has the call's state says of it."""
        rank, offset_ns = self.ranks[number], self.offsets_ns[number]
        ended = index < len(rank.ended_ns)
        if self.backend == "gloo":
            return {"state": "scheduled", "retired": ended}
        fields = {"state": "completed" if ended else "scheduled"}
        if ended:
            fields["time_discovered_completed_ns"] = rank.ended_ns[index] + offset_ns
        if timing and index <= len(rank.ended_ns):
            start_ns = max([rank.issued_ns[index], *rank.ended_ns[:index][-1:]])
            fields["time_discovered_started_ns"] = start_ns + offset_ns
            if ended:
                fields["duration_ms"] = (rank.ended_ns[index] - start_ns) / 1e6
            else:
                fields["state"] = "started"
        return fields

    def names_of(self, number, call):
        place = self.groups[call.group].index
        arrows = {"send": "->", "recv": "<-"}
        names = [f"{v} {place(number)}{arrows[v]}{place(peer)}" for v, peer in call.messages]
        if not names or call.name == "coalesced":
            names.append(call.name)
        return [f"{self.backend}:{name}" for name in names]

    def dump(self, number, **form):
        return self.dump_as(number, **(self.form | form))

    def dump_as(self, number, ring=2000, pending_only=False, timing=False):
        rank = self.ranks[number]
        own = {group: ranks for group, ranks in self.groups.items() if number in ranks}
        entries, status, counts = [], {}, {group: [0, 0, 0] for group in own}
        for index, issued_ns in enumerate(rank.issued_ns):
            call = rank.calls[index]
            if call.messages and self.backend == "gloo":
                continue
            pg_id, count, is_p2p = (
                list(own).index(call.group),
                counts[call.group],
                bool(call.messages),
            )
            count[is_p2p] += 1
            numbers = status.setdefault(pg_id, counters(-1, -1))
            numbers["last_enqueued_collective"] = count[is_p2p]
            if timing and index <= len(rank.ended_ns):
                numbers["last_started_collective"] = count[is_p2p]
            if index < len(rank.ended_ns):
                numbers["last_completed_collective"] = count[is_p2p]
            names = self.names_of(number, call)
            gathered = len(own[call.group]) if "all_gather" in call.name else 1
            for at, name in enumerate(names):
                is_closer = call.name == "coalesced" and at == len(names) - 1
                count[2] += not is_closer
                fields = {"state": "scheduled"}
                if at == len(names) - 1:
                    fields = self.fields_of(number, index, timing)
                fields |= {
                    "pg_id": pg_id,
                    "p2p_seq_id": count[1],
                    "op_id": count[2],
                    "is_p2p": is_p2p,
                    "time_created_ns": issued_ns + self.offsets_ns[number] + at,
                    "input_sizes": [] if is_closer else [[call.count]],
                    "output_sizes": [] if is_closer else [[call.count * gathered]],
                    "input_dtypes": [] if is_closer else [call.dtype],
                    "output_dtypes": [] if is_closer else [call.dtype],
                }
                entries.append(entry(len(entries), count[0], name, call.group, **fields))
        kept = [e for e in entries[-ring:] if not pending_only or e["state"] != "completed"]
        return dump(kept, None if self.backend == "gloo" else own, status)

    def dumps(self, without=(), **form):
        return {r: self.dump(r, **form) for r in range(len(self.ranks)) if r not in without}
