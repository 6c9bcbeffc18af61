"""Draws the jobs on which detection is scored. A case follows from its set and number alone."""

import itertools
import json
import math
import random
from collections.abc import Callable
from dataclasses import dataclass, field

from programs import run

SETS = {"tuning": 0, "held-out": 1_000_000}  # What each adds to a case's number for its seed.
STALL_S = 150
# These have no uneven data besides what is planted.
EVEN_KINDS = ("healthy", "data-imbalance", "rank-and-data", "hot-expert")
TP, PP = (1, 2, 4, 8), (1, 2, 3, 4, 6, 8)
DP = (1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 24, 32, 48, 64, 96, 128)


@dataclass(frozen=True)
class Layout:
    tp: int
    pp: int
    dp: int

    @property
    def ranks(self) -> int:
        return self.tp * self.pp * self.dp

    def stage_of(self, rank: int) -> int:
        return rank // self.tp % self.pp


def layouts(set_name: str) -> list[Layout]:
    """The two sets take the black and the white squares of the grid, so they share no layout."""
    colour = list(SETS).index(set_name)
    return [
        Layout(tp, pp, dp)
        for (i, tp), (j, pp), (k, dp) in itertools.product(*map(enumerate, (TP, PP, DP)))
        if (i + j + k) % 2 == colour and 8 <= tp * pp * dp <= 1024
    ]


@dataclass
class Case:
    set_name: str
    number: int
    kind: str
    luck: random.Random
    layout: Layout = Layout(1, 1, 1)
    ep: int = 1
    ranks_per_host: int = 8
    steps: int = 0
    step_us: int = 0
    live: bool = False
    work: list[str] = field(default_factory=list)  # The flags that every step shares,
    more: list[str] = field(default_factory=list)  # and the rest.

    @property
    def flags(self) -> list[str]:
        return [*self.work, "--steps", str(self.steps), *self.more]

    def chance(self, probability: float) -> bool:
        return self.luck.random() < probability

    def any_rank(self) -> int:
        return self.luck.randrange(self.layout.ranks)

    def any_host(self) -> int:
        return self.luck.randrange(self.layout.ranks // self.ranks_per_host)

    def any_group(self, *roles: str) -> str:
        sizes = vars(self.layout) | {"ep": self.ep, "world": self.layout.ranks}
        return self.luck.choice([role for role in roles if sizes[role] > 1])

    def plant(self, fault: str) -> None:
        self.more += ["--fault", fault]


def log_uniform(luck: random.Random, low: float, high: float) -> float:
    return math.exp(luck.uniform(math.log(low), math.log(high)))


def draw_layout(case: Case) -> None:
    needs: Callable[[Layout], bool] = {
        "heavy-stage": lambda layout: layout.pp > 1,
        "rank-and-stage": lambda layout: layout.pp > 1,
        "data-imbalance": lambda layout: layout.dp > 1,
        "rank-and-data": lambda layout: layout.dp > 1,
        "hot-expert": lambda layout: layout.dp % 2 == 0,
        "deadlock": lambda layout: layout.tp * layout.dp > 1,
        "two-hangs": lambda layout: layout.dp > 2,
    }.get(case.kind, lambda _: True)
    large = case.chance(0.02)
    fitting = [it for it in layouts(case.set_name) if needs(it) and (it.ranks > 128) == large]
    [case.layout] = case.luck.choices(fitting, [1 / it.ranks for it in fitting])
    case.ranks_per_host = case.luck.choice([4, 8, 8])
    sizes = [size for size in (2, 4, 8) if case.layout.dp % size == 0]
    if sizes and (case.kind == "hot-expert" or case.chance(0.2)):
        case.ep = case.luck.choice(sizes)


def draw_work(case: Case) -> None:
    luck, layout = case.luck, case.layout
    case.step_us = round(log_uniform(luck, 30, 5000)) * 1000
    words = [
        f"--seed {SETS[case.set_name] + case.number}",
        f"--tp {layout.tp} --pp {layout.pp} --dp {layout.dp}",
        f"--ranks-per-host {case.ranks_per_host} --step-us {case.step_us}",
        f"--microbatches {luck.choice([2, 3, 4, 6] if layout.pp > 1 else [1, 1, 2, 4])}",
        f"--layers {luck.choice([1, 2, 2, 3])} --noise-percent {luck.choice([1, 2, 3, 5, 10])}",
        f"--card-percent {luck.choice([0, 1, 2, 3])}",
    ]
    sends = luck.choice(["buffered", "rendezvous", "paired", "paired", "background"])
    schedule = luck.choice(["1f1b", "1f1b", "gpipe"])
    uneven = f"--uneven-percent {luck.randint(5, 30)}"
    options = [
        (layout.pp > 1, f"--schedule {schedule} --sends {sends}"),
        (case.ep > 1, f"--ep {case.ep}"),
        (layout.dp > 1 and case.chance(0.5 if layout.pp == 1 else 0.15), "--fsdp"),
        (case.chance(0.2), "--no-overlap"),
        (layout.tp > 1 and case.chance(0.2), "--overlap-tp"),
        (case.kind not in EVEN_KINDS and case.chance(0.25), uneven),
        (case.chance(0.4), "--sizes-show-data"),
        (
            case.chance(0.3),
            f"--gc-every {luck.randint(20, 200)} --gc-percent {luck.randint(5, 40)}",
        ),
    ]
    case.work = " ".join(words + [flags for drawn, flags in options if drawn]).split()


def draw_records(case: Case) -> None:
    """What is recorded and lost, and the pauses that only some steps have."""
    luck = case.luck
    bare = case.kind != "slow-link" and case.chance(0.2)
    transfers = case.kind != "slow-transfer" and not bare and case.chance(0.2)
    lossy = case.chance(0.25)
    lost = luck.choice(["--lost-ppm 100", "--lost-ppm 1000", "--lost-ppm 100 --lost-run 100"])
    checkpoints = f"--checkpoint-every {luck.randint(15, 40)}"
    options = [
        (bare, "--ops-only"),
        (not bare and case.chance(0.25), "--no-step-marks"),
        (not bare and case.chance(0.1), "--step-fields"),
        (not bare and case.chance(0.6), "--no-compute"),
        (not bare and case.chance(0.15), "--no-groups"),
        (not bare and case.chance(0.3), "--no-roles"),
        (not bare and case.chance(0.05), "--no-bytes"),
        (not bare and case.chance(0.2), "--enqueue-times"),
        (not bare and case.chance(0.2), "--heartbeats"),
        (transfers or case.kind == "slow-link", "--transfers"),
        (case.chance(0.7), f"--skew-ms {luck.choice([5, 2000, 60000])} --drift-ppm 50"),
        (lossy, lost),
        (not bare and case.chance(0.5), "--declare-losses"),
        (case.chance(0.5), f"--warmup-steps {luck.randint(1, 3)}"),
        (case.chance(0.3), f"{checkpoints} --checkpoint-percent {luck.randint(100, 1500)}"),
    ]
    case.more += " ".join(flags for drawn, flags in options if drawn).split()
    case.live = not bare and case.chance(0.6)
    if case.live:
        case.more += ["--interval-ms", str(min(max(250, 4 * case.step_us // 1000), 4000))]


def cost_of(case: Case, fault: str) -> float:
    """Over a few steps, and with no other fault."""
    flags = [*case.work, "--steps", 6, "--fault", fault, "--truth", "/dev/stdout"]
    return float(json.loads(run("test/commwatch-simulator", *flags))["faults"][0]["cost_percent"])


def sized(case: Case, fault: str, most_percent: int = 20000) -> str:
    """The fault with a strength that costs about a drawn share of the step."""
    [(least, most)] = case.luck.choices([(1, 5), (5, 10), (10, 60)], [15, 40, 45])
    aim, low, high = log_uniform(case.luck, least, most), 1.0, float(most_percent)
    while high / low > 1.1:
        middle = math.sqrt(low * high)
        if cost_of(case, f"{fault},percent={round(middle)}") < aim:
            low = middle
        else:
            high = middle
    return f"{fault},percent={round(high)}"


def plant_slow(case: Case, fault: str, from_start: float = 0.15) -> None:
    onset = 0 if case.chance(from_start) else case.luck.randint(10, 22)
    end = onset + case.luck.randint(16, 24)
    ends = case.steps - end >= 25 and case.chance(0.8)
    case.plant(f"{fault},from={onset}" + (f",to={end}" if ends else ""))


def plant_rank(case: Case) -> None:
    plant_slow(case, sized(case, f"slow-rank,rank={case.any_rank()}"))


def plant_link(case: Case) -> None:
    group = case.any_group("tp", "pp", "dp", "dp", "ep")
    plant_slow(case, sized(case, f"slow-link,rank={case.any_rank()},group={group}"))


def plant_stage(case: Case) -> None:
    stage = case.luck.choice([case.layout.pp - 1, case.luck.randrange(case.layout.pp)])
    plant_slow(case, sized(case, f"heavy-stage,stage={stage}"), from_start=0.7)


def plant_data(case: Case) -> None:
    plant_slow(case, sized(case, "data-imbalance", 100), from_start=0.6)


def plant_two_ranks(case: Case) -> None:
    for rank in case.luck.sample(range(case.layout.ranks), 2):
        plant_slow(case, sized(case, f"slow-rank,rank={rank}"))


def plant_stop(case: Case, fault: str, *ranks: int) -> None:
    """Near the job's end, since nothing comes after it."""
    where = f"from={case.steps - case.luck.randint(3, 6)},at={case.luck.randint(0, 100)}"
    for rank in ranks or [case.any_rank()]:
        case.plant(f"{fault},rank={rank},{where}")
    case.more += ["--stall-s", str(STALL_S)]


def plant_mismatch(case: Case) -> None:
    fault = case.luck.choice(["wrong-type", "wrong-size"])
    plant_stop(case, f"{fault},group={case.any_group('tp', 'dp', 'dp', 'world')}")


def plant_two_hangs(case: Case) -> None:
    replica = case.layout.tp * case.layout.pp
    firsts = case.luck.sample(range(0, case.layout.ranks, replica), 2)
    plant_stop(case, "hang", *(first + case.luck.randrange(replica) for first in firsts))


def plant_outage(case: Case) -> None:
    onset = case.luck.randrange(case.steps - 12)
    case.plant(f"outage,host={case.any_host()},from={onset},to={onset + case.luck.randint(1, 5)}")


Planter = Callable[[Case], None]

# How many of each hundred cases are of a kind, and what is planted in them.
KINDS: dict[str, tuple[int, list[Planter]]] = {
    "slow-rank": (15, [plant_rank]),
    "input-stall": (6, [lambda c: plant_slow(c, sized(c, f"input-stall,rank={c.any_rank()}"))]),
    "slow-host": (7, [lambda c: plant_slow(c, sized(c, f"slow-host,host={c.any_host()}"))]),
    "slow-link": (6, [plant_link]),
    "slow-transfer": (5, [plant_link]),
    "two-ranks": (3, [plant_two_ranks]),
    "rank-and-link": (1, [plant_rank, plant_link]),
    "rank-and-stage": (2, [plant_rank, plant_stage]),
    "rank-and-data": (2, [plant_rank, plant_data]),
    "rank-then-hang": (1, [plant_rank, lambda c: plant_stop(c, "hang")]),
    "hang": (4, [lambda c: plant_stop(c, "hang")]),
    "stuck-device": (3, [lambda c: plant_stop(c, "stuck-device")]),
    "two-hangs": (1, [plant_two_hangs]),
    "mismatch": (4, [plant_mismatch]),
    "deadlock": (3, [lambda c: plant_stop(c, f"wrong-order,group={c.any_group('tp', 'dp')}")]),
    "dead-rank": (4, [lambda c: plant_stop(c, c.luck.choice(["death", "death-in-call"]))]),
    "heavy-stage": (5, [plant_stage]),
    "data-imbalance": (5, [plant_data]),
    "hot-expert": (3, [lambda c: plant_slow(c, sized(c, f"hot-expert,rank={c.any_rank()}", 900))]),
    "job-slowdown": (4, [lambda c: plant_slow(c, sized(c, "job-slowdown"), from_start=0)]),
    "healthy": (16, []),
}
# Spread evenly, so that any stretch of cases holds about its share of each kind.
TURNS = sorted(
    ((i + 0.5) / count, kind) for kind, (count, _) in KINDS.items() for i in range(count)
)


def kind_of(number: int) -> str:
    return TURNS[number % len(TURNS)][1]


def outline(set_name: str, number: int) -> Case:
    """All but the faults, which take runs of the simulator to size."""
    case = Case(set_name, number, kind_of(number), random.Random(SETS[set_name] + number))
    case.steps = case.luck.choice([40, 45, 50, 65, 70])
    draw_layout(case)
    draw_work(case)
    draw_records(case)
    return case


def draw(set_name: str, number: int) -> Case:
    case = outline(set_name, number)
    for plant in KINDS[case.kind][1]:
        plant(case)
    if case.chance(0.08):
        plant_outage(case)
    return case
