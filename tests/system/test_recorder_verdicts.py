"""Who is blamed from the dumps of made-up jobs, in which a known fault has been played out."""

import random
from dataclasses import dataclass, field, replace

import pytest
from recorder_dumps import Run, as_json, as_pickle, hybrid, write_dumps

FORMS = {
    "nccl": {},
    "timed": {"timing": True},
    "pending": {"pending_only": True},
    "wrapped": {"ring": 12},
    "gloo": {"backend": "gloo"},
}
STEPS = 4


@dataclass
class Truth:
    kinds: set = field(default_factory=set)
    named: set = field(default_factory=set)  # The dumps show that these are guilty.
    guilty: set = field(default_factory=set)  # Nobody else may be blamed.
    missing: set = field(default_factory=set)
    dumps: dict | None = None  # If they are not simply those of the job's last state.


def middle_calls(run, rank, wanted=lambda call: True):
    calls = run.ranks[rank].calls
    step = len(calls) // STEPS
    return [index for index in range(step, 2 * step) if wanted(calls[index])]


def any_rank(run):
    return run.random.randrange(len(run.ranks))


def hosts_hang(run, count=1):
    guilty = set(run.random.sample(range(len(run.ranks)), count))
    for rank in sorted(guilty):
        run.ranks[rank].host_stops_at = run.random.choice(middle_calls(run, rank))
    run.play()
    # One culprit can hide another, who is then waiting itself or has nobody waiting for it.
    awaited = set()
    for call in filter(None, (rank.head() for rank in run.ranks)):
        awaited |= {peer for _, peer in call.messages} or set(run.groups[call.group])
    return Truth(
        {"hang"}, {rank for rank in guilty & awaited if not run.ranks[rank].head()}, guilty
    )


def two_hosts_hang(run):
    return hosts_hang(run, 2)


def a_device_hangs(run):
    rank = any_rank(run)
    collectives = middle_calls(run, rank, lambda call: not call.messages)
    run.ranks[rank].device_stops_in = run.random.choice(collectives)
    run.play()
    return Truth({"hang"}, {rank}, {rank})


def a_victim_leaves_no_dump(run):
    truth = hosts_hang(run)
    truth.missing = {run.random.choice(sorted(set(range(len(run.ranks))) - truth.guilty))}
    return truth


def the_culprit_leaves_no_dump(run):
    truth = hosts_hang(run)
    return Truth({"hang", "dead_rank"}, guilty=truth.guilty, missing=truth.guilty)


def a_call_differs(run):
    rank = any_rank(run)
    has_majority = lambda call: not call.messages and len(run.groups[call.group]) > 2  # noqa: E731
    change = run.random.choice([{"name": "broadcast"}, {"count": 24}, {"dtype": "Half"}])
    run.change(rank, run.random.choice(middle_calls(run, rank, has_majority)), **change)
    run.play()
    return Truth({"mismatch"}, {rank}, {rank})


def two_calls_are_swapped(run):
    """The rank enters the world's all-reduce before the collective that should precede it."""
    rank = any_rank(run)
    calls = run.ranks[rank].calls
    last = middle_calls(run, rank)[-1]
    calls[last - 1], calls[last] = calls[last], calls[last - 1]
    run.play()
    return Truth({"deadlock"}, {rank}, set(run.groups[calls[last].group]))


def the_job_ends(run):
    run.play()
    return Truth()


def the_job_goes_on(run):
    """One rank dumps later than the rest, and has by then finished calls that they had not made."""
    late, step = any_rank(run), len(run.ranks[0].calls) // STEPS
    while min(len(rank.ended_ns) for rank in run.ranks) < step:
        run.play(rounds=run.random.randrange(1, step))
    dumps = run.dumps()
    issued = max(len(rank.issued_ns) for rank in run.ranks)
    while len(run.ranks[late].ended_ns) < issued + step and run.play(rounds=1):
        continue
    return Truth(dumps=dumps | {late: run.dump(late)})


def the_ranks_dump_one_by_one(run):
    """Over two steps, in any order."""
    step = len(run.ranks[0].calls) // STEPS
    order = run.random.sample(range(len(run.ranks)), len(run.ranks))
    dumps = {}
    for place, rank in enumerate(order):
        goal = step * (1.5 + 2 * place / (len(order) - 1))
        while len(run.ranks[0].ended_ns) < goal and run.play(rounds=1):
            continue
        dumps[rank] = run.dump(rank)
    return Truth(dumps=dumps)


def a_hang_follows_a_healthy_dump(run):
    run.play(rounds=3)
    early = run.dumps()
    truth = hosts_hang(run)
    truth.dumps = run.dumps() | {f"early_{rank}": data for rank, data in early.items()}
    return truth


def a_victim_s_last_entries_are_damaged(run):
    truth = a_victim_leaves_no_dump(run)
    truth.dumps = run.dumps()
    for entry in truth.dumps[truth.missing.pop()]["entries"][1:]:
        if not entry["retired"]:
            del entry["profiling_name"]
    return Truth(truth.kinds, guilty=truth.guilty, dumps=truth.dumps)


def a_call_differs_and_a_victim_leaves_no_dump(run):
    truth = a_call_differs(run)
    [rank] = truth.guilty
    members = run.groups[run.ranks[rank].head().group]
    truth.missing = {run.random.choice([member for member in members if member != rank])}
    # Of three, one is left on each side.
    return truth if len(members) > 3 else Truth(truth.kinds, set(), set(members), truth.missing)


def play(fault, form, seed):
    """Returns the dumps and the truth."""
    chance = random.Random(seed)
    layouts = [(2, 1, 2), (4, 1, 2), (2, 1, 3), (3, 1, 4)]
    if form != "gloo":  # It does not log messages, so a rank that waits for one looks idle.
        layouts += [(2, 2, 2), (1, 4, 2), (2, 3, 2), (4, 2, 3)]
    job = hybrid(*chance.choice(layouts), STEPS, batched=chance.random() < 0.4)
    run = Run(*job, seed, lead=chance.choice([0, 2, 6]), **FORMS[form])
    truth = fault(run)
    return truth.dumps or run.dumps(without=truth.missing), replace(truth, dumps=None)


def wrong_verdict(imported, folder, fault, form, seed):
    dumps, truth = play(fault, form, seed)
    write_dumps(folder, dumps, as_json if seed % 2 else as_pickle)
    incidents = imported(folder)("incidents")
    blamed = {rank for incident in incidents for rank in incident["ranks"]}
    kinds = {incident["kind"] for incident in incidents}
    if truth.named <= blamed <= truth.guilty and kinds <= truth.kinds:
        return None
    return f"{fault.__name__}, {form}, seed {seed}: {kinds} {blamed} against {truth}"


FAULTS = [
    hosts_hang,
    two_hosts_hang,
    a_device_hangs,
    a_victim_leaves_no_dump,
    the_culprit_leaves_no_dump,
    a_call_differs,
    two_calls_are_swapped,
    the_job_ends,
    the_job_goes_on,
    a_hang_follows_a_healthy_dump,
    a_victim_s_last_entries_are_damaged,
    a_call_differs_and_a_victim_leaves_no_dump,
    the_ranks_dump_one_by_one,
]


@pytest.mark.parametrize("fault", FAULTS)
def test_a_job_in_two_forms(imported, tmp_path, fault):
    seed = FAULTS.index(fault)
    for form in (list(FORMS) * len(FAULTS))[2 * seed : 2 * seed + 2]:
        assert not wrong_verdict(imported, tmp_path / form, fault, form, seed)


@pytest.mark.parametrize("seed", [3, 24, 36, 47, 48])
def test_unnamed_counters_show_that_the_job_went_on(imported, tmp_path, seed):
    assert not wrong_verdict(imported, tmp_path / "dumps", the_job_goes_on, "pending", seed)


@pytest.mark.heavy
def test_more_seeds_in_every_form(imported, tmp_path):
    cases = [(f, form, seed) for f in FAULTS for form in FORMS for seed in (100, 101)]
    verdicts = [wrong_verdict(imported, tmp_path / str(n), *case) for n, case in enumerate(cases)]
    assert list(filter(None, verdicts)) == []
