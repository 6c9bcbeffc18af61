"""Holds one job's incidents against the simulator's truth."""

from dataclasses import dataclass, field

from detection_cases import Case
from programs import Row

LEAST_COST_PERCENT = 5
STEPS_TO_OPEN = 12
STEPS_TO_CLOSE = 25
RECOVERABLE_TOLERANCE = 0.3
STOPS = {"hang", "mismatch", "deadlock", "dead_rank"}
LINKS = {"slow_link", "slow_transfer"}
HARDWARE = {"slow_rank", "slow_host", *LINKS, *STOPS}

# Where no detector could tell the cause from another. Such a fault need not be named, and the
# job must still blame nobody who is known to be innocent. A stop must still be reported.
WHOLE_STAGES = "the slow ranks are whole stages, which look the same as heavy ones"
NO_COMPARISON = "a group is slow from the first step, without transfer records or a like group"
NO_MINORITY = "a mismatch between two ranks has no minority"
NO_SIZES = "the sizes differ, and no sizes are recorded"


@dataclass
class Score:
    """Each check is the name of a column and whether it passed."""

    case: Case
    checks: list[tuple[str, bool]] = field(default_factory=list)
    excuses: list[str] = field(default_factory=list)
    misses: list[str] = field(default_factory=list)

    def check(self, column: str, passed: bool, otherwise: str | None = None) -> None:
        self.checks.append((column, passed))
        if otherwise and not passed:
            self.misses.append(otherwise)


def describe(row: Row) -> str:
    groups = [group["group"] for group in row.get("groups", [])] or row.get("group")
    subject = row["ranks"] or row["links"] or groups or row["stage"]
    cost = row.get("cost_percent", row.get("recoverable_percent"))
    words = f"{row['kind']} {'' if subject is None else subject}".rstrip()
    return f"{words} from step {row['onset_step']}" + ("" if cost is None else f" at {cost:.1f}%")


def excuse_for(case: Case, fault: Row) -> str | None:
    layout, kind = case.layout, fault["kind"]
    if kind in ("slow_rank", "slow_host"):
        stages = {layout.stage_of(rank) for rank in fault["ranks"]}
        if len(fault["ranks"]) == len(stages) * layout.tp * layout.dp:
            return WHOLE_STAGES
    group_size = max((len(group["ranks"]) for group in fault["groups"]), default=0)
    if kind == "slow_transfer" and fault["onset_step"] == 0 and group_size == layout.ranks:
        return NO_COMPARISON
    if fault["fault"] == "wrong-size" and {"--no-bytes", "--ops-only"} & set(case.flags):
        return NO_SIZES
    return NO_MINORITY if kind == "mismatch" and group_size == 2 else None


def members(fault: Row) -> set[int]:
    return {rank for group in fault["groups"] for rank in group["ranks"]}


def names_link(links: list[list[int]], fault: Row) -> bool:
    """A send times its own link, so a slow one may be named without transfer records. Its group
    would do then, so both directions of the link do too."""
    [link] = fault["links"]
    both_ways = fault["kind"] == "slow_transfer" and sorted(links) == sorted([link, link[::-1]])
    return links == [link] or both_ways


def points_at(case: Case, incident: Row, fault: Row) -> bool:
    """Whether all that the incident blames is a part of the fault."""
    kind = fault["kind"]
    if kind in LINKS:
        if incident["kind"] == "slow_link":
            return names_link(incident["links"], fault)
        groups = [group["group"] for group in fault["groups"]]
        return incident["kind"] == "slow_transfer" and incident["group"] in groups
    if kind not in HARDWARE:
        right_stage = fault["stage"] is None or incident["stage"] == fault["stage"]
        return bool(incident["kind"] == kind and right_stage)
    if incident["kind"] not in (STOPS if kind in STOPS else ("slow_rank", "slow_host")):
        return False
    shared = kind == "deadlock" or (kind == "mismatch" and excuse_for(case, fault))
    return set(incident["ranks"]) <= (members(fault) if shared else set(fault["ranks"]))


def is_exact(fault: Row, found: list[Row]) -> bool:
    """A deadlock's culprits are the rank that is out of order, or its whole cycle."""
    kinds, ranks = {row["kind"] for row in found}, {rank for row in found for rank in row["ranks"]}
    if fault["kind"] == "slow_transfer":
        return bool(found)
    if fault["kind"] == "deadlock" and ranks == members(fault):
        return kinds == {"deadlock"}
    return kinds == {fault["kind"]} and ranks == set(fault["ranks"])


def unseen_steps(fault: Row, faults: list[Row]) -> int:
    """How many of the steps in which the fault should be found fall in an outage."""
    window = set(range(fault["onset_step"], fault["onset_step"] + STEPS_TO_OPEN))
    outages = [range(it["onset_step"], it["end_step"]) for it in faults if it["fault"] == "outage"]
    return sum(len(window.intersection(steps)) for steps in outages)


def check_course(score: Score, fault: Row, found: list[Row], faults: list[Row]) -> None:
    """When a slow fault's incidents opened and closed, and what they say that it cost."""
    name, onset, end = describe(fault), fault["onset_step"], fault["end_step"]
    opened = min(
        (row["opened_step"] for row in found if row["opened_step"] is not None), default=-1
    )
    in_time = onset <= opened <= onset + STEPS_TO_OPEN + unseen_steps(fault, faults)
    score.check("opened", in_time, f"{name}: opened at step {opened}")

    said = max(row["recoverable_percent"] or 0 for row in found)
    costs = fault["cost_percent"], fault["unmasked_percent"]
    near = any(abs(said - cost) <= RECOVERABLE_TOLERANCE * cost for cost in costs)
    score.check("recoverable", near, f"{name}: {said:.1f}% recoverable")

    closed = [row["closed_step"] if row["closed_by"] == "detector" else None for row in found]
    if end is None:
        score.check("closed", not any(closed), f"{name}: it goes on, but closed at {closed}")
    elif score.case.steps - end >= STEPS_TO_CLOSE:
        after = all(step is not None and step >= end for step in closed)
        score.check("closed", after, f"{name}: it ends at step {end}, but closed at {closed}")


def check_fault(score: Score, fault: Row, found: list[Row], faults: list[Row], clean: bool) -> None:
    exact, stops = is_exact(fault, found), fault["kind"] in STOPS
    if not stops and max(fault["cost_percent"], fault["unmasked_percent"]) < LEAST_COST_PERCENT:
        score.check("small", exact)
    elif excuse := excuse_for(score.case, fault):
        score.excuses.append(excuse)
        if stops and not found:
            score.check("culprits", False, f"{describe(fault)}: the stop is not reported")
    else:
        blames = fault["kind"] in HARDWARE
        passed = exact and (clean or not blames)
        score.check("culprits" if blames else "kind", passed)
        if not exact:
            score.misses.append(f"{describe(fault)}: not named")
        elif not stops:
            check_course(score, fault, found, faults)


def merge_stops(faults: list[Row]) -> list[Row]:
    """Ranks that stop a job together are one fault."""
    stops = [fault for fault in faults if fault["kind"] in STOPS]
    merged = [stop | {"ranks": [it["ranks"][0] for it in stops]} for stop in stops[:1]]
    return [fault for fault in faults if fault["kind"] and fault not in stops] + merged


def judge(case: Case, faults: list[Row], incidents: list[Row]) -> Score:
    score, expected = Score(case), merge_stops(faults)
    slow = {rank for it in expected if it["kind"] == "slow_rank" for rank in it["ranks"]}
    # One incident may name several slow ranks, and then counts for each.
    parts = [
        part
        for row in incidents
        for part in (
            [row | {"ranks": [rank]} for rank in row["ranks"]]
            if row["kind"] == "slow_rank" and row["ranks"] and set(row["ranks"]) <= slow
            else [row]
        )
    ]
    wrong = [
        row
        for row in parts
        if row["kind"] in HARDWARE and not any(points_at(case, row, it) for it in expected)
    ]
    score.check("innocent", not wrong, "blames " + "; ".join(map(describe, wrong)))
    for fault in expected:
        found = [row for row in parts if points_at(case, row, fault)]
        check_fault(score, fault, found, faults, not wrong)
    if not expected:
        score.check("quiet", not incidents, None if wrong else "an incident in a healthy job")
    if score.misses:
        score.misses.append("incidents: " + ("; ".join(map(describe, incidents)) or "none"))
    return score
