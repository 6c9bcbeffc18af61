"""The rule of advice that holds a job against its machines' benchmarks, on planted truths."""

import itertools

import pytest
from harness import Cluster
from planted import EPOCH, Job, group
from planted_systems import GIB, MIB, System, run, truth
from pytest import approx

CALLS = 8


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """Hosts n0... were accepted on accelerators, and cpu0... with host memory."""
    cluster = Cluster(tmp_path_factory.mktemp("accepted"))
    client, numbers = cluster.aggregator().client, itertools.count()
    sizes = [MIB << power for power in range(11)]
    runs = [run("all_reduce", n, mask=m, sizes=sizes) for n in (2, 8) for m in (0, 1)]
    runs.append(run("all_reduce", 2, slowdown=0.01, footer="3 FAILED"))
    runs.append(run("all_gather", 2, per_node=1))
    System(client, cluster.folder, "accepted", runs)
    on_cpus = {"suite": "commwatch", "memory": "host"}
    System(client, cluster.folder, "cpus", [run("all_reduce", 2, hosts="cpu", facts=on_cpus)])
    yield lambda *parts: Job(client, f"job-{next(numbers)}", cluster.folder).add(*parts)
    cluster.close()


def ranks(nodes=2, per_node=4, hosts="n", **fields):
    return [
        {"type": "rank", "rank": rank, "host": f"{hosts}{rank // per_node}"} | fields
        for rank in range(nodes * per_node)
    ]


def calls(transit_s, members=range(8), name="g", size=32 * MIB, late_s=0, count=CALLS, **fields):
    """All members but the first wait `late_s` for it. No two clocks agree."""
    lines = [group(list(members), name)]
    for seq, rank in itertools.product(range(count), members):
        end = EPOCH + rank * 7 * 10**9 + (seq + 1) * 2 * 10**9
        took = round(1e9 * (transit_s + (late_s if rank != members[0] else 0)))
        call = {"type": "op", "rank": rank, "group": name, "seq": seq, "op": "all_reduce"}
        lines.append(call | {"bytes": size, "start_ns": end - took, "end_ns": end} | fields)
    return lines


def verdict(job, *args):
    (row,) = [row for row in job("advice", *args) if row["rule"] == "below_acceptance"]
    return row


ACCEPTED = truth("all_reduce", 32 * MIB, 2)


def test_a_job_at_a_third_of_the_accepted_speed_is_found_with_its_cost(job):
    row = verdict(job(ranks(device=0), calls(3 * ACCEPTED, late_s=0.05)))
    assert (row["status"], row["ranks"]) == ("found", list(range(8)))
    assert row["cost_ms"] == approx(CALLS * 2 * ACCEPTED * 1e3, rel=1e-3)
    figures = row["figures"]
    assert (figures["system"], figures["group"]) == ("accepted", "g")
    assert figures["reached_percent"] == approx(100 / 3, rel=1e-3)
    assert "'accepted'" in row["evidence"] and "bench compare" in row["suggestion"]


@pytest.mark.parametrize(("factor", "status"), [(0.5, "clear"), (1.4, "clear"), (1.6, "found")])
@pytest.mark.parametrize("size", [32 * MIB, 25_000_000])
def test_the_threshold_at_a_measured_size_and_between_two(job, factor, status, size):
    planted = calls(factor * truth("all_reduce", size, 2), size=size)
    assert verdict(job(ranks(), planted))["status"] == status


def test_waiting_for_a_late_rank_is_no_slow_transit(job):
    assert verdict(job(ranks(), calls(ACCEPTED, late_s=100 * ACCEPTED)))["status"] == "clear"


def test_a_few_slow_calls_are_not_enough(job):
    slow, usual = calls(50 * ACCEPTED), calls(ACCEPTED)
    assert verdict(job(ranks(), slow[:25], usual[25:]))["status"] == "clear"
    assert verdict(job(ranks(), calls(50 * ACCEPTED, count=4)))["status"] == "no_data"


def test_split_groups_are_held_against_the_split_runs(job):
    split = truth("all_reduce", 32 * MIB, 2, mask=1)
    assert split > 1.6 * ACCEPTED
    row = verdict(job(ranks(), calls(split, [0, 2, 4, 6]), calls(2 * split, [1, 3, 5, 7], "odd")))
    assert (row["status"], row["ranks"]) == ("found", [1, 3, 5, 7])


@pytest.mark.parametrize(("factor", "status"), [(1.4, "clear"), (2, "found")])
def test_between_two_measured_scales_the_larger_is_the_measure(job, factor, status):
    row = verdict(job(ranks(4), calls(factor * truth("all_reduce", 32 * MIB, 8), range(16))))
    assert (row["status"], row["figures"]["acceptance_nodes"]) == (status, 8)


UNLIKE = {
    "collective": lambda: (ranks(), calls(1, op="reduce_scatter")),
    "smaller size": lambda: (ranks(), calls(1, size=4096)),
    "larger size": lambda: (ranks(), calls(1, size=4 * GIB)),
    "no size": lambda: (ranks(), calls(1, size=None)),
    "more nodes": lambda: (ranks(12), calls(1, range(48))),
    "ranks per node": lambda: (ranks(8, 1), calls(1)),
    "one node": lambda: (ranks(), calls(1, range(4))),
    "shared links": lambda: (ranks(), calls(1, [0, 4], op="all_gather")),
    "other machines": lambda: (ranks(hosts="other"), calls(1)),
    "host memory": lambda: (ranks(hosts="cpu", device=0), calls(1)),
    "a missing member": lambda: (ranks(), [line for line in calls(1) if line.get("rank") != 3]),
    "two at once": lambda: (ranks(), calls(1), calls(1, name="other")),
    "gloo": lambda: (ranks(), [c | {"name": "gloo:all_reduce"} for c in calls(1)]),
    "MPI": lambda: (ranks(), [c | {"name": "MPI_Allreduce"} for c in calls(1)]),
    "MPI on devices": lambda: (
        ranks(hosts="cpu", device=0),
        [c | {"name": "MPI_Allreduce"} for c in calls(1)],
    ),
}


@pytest.mark.parametrize("difference", UNLIKE)
def test_however_slow_what_is_unlike_the_benchmarks_is_not_accused(job, difference):
    row = verdict(job(*UNLIKE[difference]()))
    assert (row["status"], row["ranks"], row["cost_ms"]) == ("no_data", [], None)
    assert row["evidence"]


def test_an_mpi_job_without_devices_is_held_against_host_memory(job):
    named = [call | {"name": "MPI_Allreduce"} for call in calls(3 * ACCEPTED)]
    row = verdict(job(ranks(hosts="cpu"), named))
    assert (row["status"], row["figures"]["system"]) == ("found", "cpus")


def test_a_system_can_be_named_for_other_hosts(job):
    elsewhere = job(ranks(hosts="other"), calls(3 * ACCEPTED))
    assert verdict(elsewhere, "--system", "accepted")["status"] == "found"
    assert verdict(elsewhere, "--system", "cpus")["status"] == "no_data"
    assert "accepted" in elsewhere.said("advice", "--system", "acepted", status=1)
