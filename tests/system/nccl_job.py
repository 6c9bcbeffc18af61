"""One rank of a planted NCCL job: `nccl_job.py PLAN`, where PLAN is a `Plan` as JSON.

Every rank works out the same timetable, and plays its own part in virtual time that has just gone
by. A step is compute, an all-reduce of each pair over NVLink, and an all-reduce round the ring of
all ranks over the network. Each GPU's clock has its own offset, and NCCL sees stamps late.
"""

import json
import os
import random
import signal
import sys
from dataclasses import dataclass

from nccl_host import SEND_PEER_WAIT, SEND_WAIT, Host

US, MS = 1000, 1_000_000
WORLD_ID, PAIR_ID, PIPE_ID = 0xACF9B1C2D3E4F5AB, 0x1000, 0x2000
CHANNELS = 2
LOSSES = ["loses a stop", "loses all"]  # Endings in which only the culprit's events are missing.
COMPUTE_NS, PAIR_NS, TRANSIT_NS, PEER_WAIT_NS = 10 * MS, 200 * US, 2 * MS, 50 * US
STEP_BYTES, COUNT = 3_000_000, 1_000_000


@dataclass
class Plan:
    begin_ns: int
    ranks: int = 4
    steps: int = 5
    version: int = 5
    tick_ns: int = 1
    culprit: int = 2
    onset: int = 0
    delay_ns: int = 0  # Of the culprit's compute,
    link_factor: int = 1  # and of its sends.
    ending: str = "finishes"


class Rank:
    def __init__(self, plan, rank):
        self.plan, self.rank, self.host = plan, rank, Host(plan.version)
        self.lateness = random.Random(rank)
        if plan.tick_ns > 1:
            self.host.become_rccl(0)
        self.go_to(plan.begin_ns)
        self.world = self.host.init(WORLD_ID, plan.ranks, rank, None)
        self.pair = self.host.init(PAIR_ID + rank // 2, 2, rank % 2, b"pair")

    def go_to(self, time_ns):
        self.host.virtual_time_set(time_ns)

    def see(self, time_ns):
        """The stamp of that moment, which is seen a little later."""
        self.go_to(time_ns + self.lateness.randrange(2 * US, 20 * US))
        ticks = (time_ns + self.rank * 12_000 * MS) // self.plan.tick_ns
        return ticks + (1_770_000_000 * 10**9 if self.plan.tick_ns == 1 else 0)

    def start(self, context, described, time_ns):
        self.go_to(time_ns - 30 * US)
        (task,) = self.host.issue(context, described)
        stamp = self.see(time_ns)
        return task, [self.host.start_channel(context, task, c, stamp) for c in range(CHANNELS)]

    def stop(self, channels, time_ns):
        stamp = self.see(time_ns)
        for channel in channels:
            self.host.stop_channel(channel, stamp)

    def send(self, context, task, peer, from_ns, transit_ns):
        """One step on each channel, at the same time."""
        host = self.host
        proxy_ops = [
            host.start_proxy_op(context, task, os.getpid(), peer, True) for _ in range(CHANNELS)
        ]
        steps = [host.start_step(context, proxy_op) for proxy_op in proxy_ops]
        for state, time_ns in (SEND_PEER_WAIT, from_ns), (SEND_WAIT, from_ns + PEER_WAIT_NS):
            self.go_to(time_ns)
            for step in steps:
                host.state(step, state, STEP_BYTES)
        self.go_to(from_ns + PEER_WAIT_NS + transit_ns)
        for handle in steps + proxy_ops:
            host.stop(handle)

    def step(self, number, now_ns):
        plan, jitter = self.plan, random.Random(number)
        ranks = range(plan.ranks)
        faulty = [r == plan.culprit and number >= plan.onset for r in ranks]
        ready = [now_ns + COMPUTE_NS + jitter.randrange(100) * US for _ in ranks]
        ready = [
            time_ns + plan.delay_ns * late for time_ns, late in zip(ready, faulty, strict=True)
        ]
        paired = [max(ready[r], ready[r ^ 1]) + PAIR_NS for r in ranks]
        transits = [TRANSIT_NS * (plan.link_factor if slow else 1) for slow in faulty]
        all_in_ns = max(paired) + 200 * US
        end_ns = all_in_ns + PEER_WAIT_NS + max(transits) + 20 * US

        call = ("AllReduce", number, COUNT, 0, CHANNELS)
        self.stop(self.start(self.pair, call, ready[self.rank])[1], paired[self.rank])
        task, channels = self.start(self.world, call, paired[self.rank] + 100 * US)
        self.send(self.world, task, (self.rank + 1) % plan.ranks, all_in_ns, transits[self.rank])
        self.stop(channels, end_ns)
        return end_ns

    def pass_message(self, now_ns):
        """From the last rank to rank 1, which are the members 0 and 1 of their communicator."""
        members = [self.plan.ranks - 1, 1]
        if self.rank in members:
            place = members.index(self.rank)
            pipe = self.host.init(PIPE_ID, 2, place, None)
            call = (["Send", "Recv"][place], 0, COUNT, 1 - place, CHANNELS)
            self.stop(self.start(pipe, call, now_ns)[1], now_ns + MS)

    def falter(self, now_ns):
        """The last all-reduce, as the plan's ending has it."""
        ending, is_culprit = self.plan.ending, self.rank == self.plan.culprit
        call = ("AllReduce", self.plan.steps, COUNT, 0, CHANNELS)
        if is_culprit and ending in ("never calls", "fails"):
            return
        if is_culprit and ending in ("never starts", "loses all"):
            self.host.issue(self.world, call)
            return
        if is_culprit and ending == "calls another":
            call = ("AllGather", 0, COUNT, 0, CHANNELS)
        channels = self.start(self.world, call, now_ns)[1]
        if ending == "one channel sticks" or (is_culprit and ending == "loses a stop"):
            self.stop(channels[1:], now_ns + MS)
        elif ending in LOSSES or (not is_culprit and ending == "never stops"):
            self.stop(channels, now_ns + MS)


def main():
    plan = Plan(**json.loads(sys.argv[1]))
    rank = Rank(plan, int(os.environ["RANK"]))
    now_ns = plan.begin_ns
    for number in range(plan.steps):
        now_ns = rank.step(number, now_ns)
    if plan.ending == "finishes":
        rank.pass_message(now_ns + MS)
        return
    rank.falter(now_ns + MS)
    rank.host.virtual_time_release()
    if plan.ending == "fails" and rank.rank == plan.culprit:
        signal.signal(signal.SIGUSR1, lambda *_: None)
        print("ready", flush=True)
        signal.pause()
        rank.host.finalize(rank.pair)
        rank.host.finalize(rank.world)
        sys.exit(1)
    print("ready", flush=True)
    signal.pause()


if __name__ == "__main__":
    main()
