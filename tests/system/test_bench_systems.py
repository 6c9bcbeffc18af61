"""Coverage of the acceptance cells, and systems as things in the store."""

import json
import subprocess
import urllib.request

import pytest
from bench_logs import (
    GIB,
    KIB,
    MIB,
    System,
    annotated,
    osu,
    planted_us,
    table,
    text,
    without_groups,
)
from harness import BIN, Client, commwatch, environment
from planted import pick
from shard_cluster import Shards

TYPES = {
    "all_reduce": ["half", "bfloat16", "float"],
    "all_gather": ["half", "float"],
    "reduce_scatter": ["half", "bfloat16", "float"],
    "alltoall": ["half", "float"],
}


def whole_matrix():
    """On 3 nodes of 4 ranks, so that most sizes are rounded."""
    for collective, dtypes in TYPES.items():
        fixed = [4 * KIB] if collective == "all_reduce" else [32 * GIB]
        for dtype in dtypes:
            for mask in 0, 1:
                sizes = fixed + [MIB << n for n in range(12)]
                yield from annotated(
                    table(collective, sizes, dtype, ranks=12, mask=mask, warmups=100)
                )


def cells(system, *flags):
    rows = system.view("coverage", *flags)
    return {(r["collective"], r["dtype"], r["size"], r["mask"]): r for r in rows}


def test_a_whole_matrix_meets_all_80_cells(local, tmp_path):
    system = System(local, "su", tmp_path).add(list(whole_matrix()))
    found = cells(system)
    assert len(found) == 80 and set(pick(found.values(), "status")) == {"met"}
    assert {collective for collective, _, size, _ in found if size == "4 KiB"} == {"all_reduce"}
    cell = found["alltoall", "half", "32 GiB", "0x1"]
    assert cell["latency_s"] == pytest.approx(planted_us(32 * GIB) / 1e6)
    # With 20 us and 100 GB/s, 95% of the bandwidth takes 19 x 20 us x 100 GB/s = 38 MB.
    optimal = [cell for cell in found.values() if cell["size"] == "Optimal"]
    assert pick(optimal, "size_bytes") == [64 * MIB] * 20
    assert "within 5% of the best bandwidth" in optimal[0]["reason"]
    larger = cells(system, "--nodes", 384).values()
    assert set(pick(larger, "status")) == {"against-rules"}
    assert all("nodes: 3, not 384" in cell["reason"] for cell in larger)


def test_each_rule_is_named_and_what_failed_fills_nothing(local, tmp_path):
    def run(collective, dtype, sizes=(32 * MIB,), status=0, notes=None, **how):
        lines = table(collective, sizes, dtype, **{"warmups": 50} | how)
        return annotated(lines, status, **notes or {})

    def slow(size):
        return 3 * planted_us(size)

    reduced = run("alltoall", "float", [GIB])
    reduced.insert(-9, "# Reducing maxBytes to 26549638485 due to memory limitation")
    lines = [
        *run("all_reduce", "half", warmups=49),
        *run("all_reduce", "bfloat16", iterations=9, notes={"aggregation": "mean"}),
        *run("all_reduce", "float", status=1),
        *run("all_reduce", "float", [GIB], notes={"purpose": "pair"}),
        *run("all_gather", "half", notes={"memory": "host"}),
        *table("all_gather", [32 * MIB], warmups=50),
        *run("reduce_scatter", "half", ranks=4),
        *run("reduce_scatter", "float"),
        *run("reduce_scatter", "float", time=slow),
        *run("reduce_scatter", "float", time=lambda size: 9 * slow(size), warmups=1),
        *run("reduce_scatter", "bfloat16", [KIB << n for n in range(6)]),
        *run("alltoall", "half", [32 * MIB, GIB, 32 * GIB]),
        *(line.replace(": 0 OK", ": 1 FAILED") for line in run("alltoall", "float")),
        *reduced,
    ]
    system = System(local, "su", tmp_path).add(lines)
    found = cells(system)
    for collective, dtype, size, status, rules, words in [
        ("all_reduce", "half", "32 MiB", "against-rules", ["warm-ups"], "49, not 50"),
        (
            "all_reduce",
            "bfloat16",
            "32 MiB",
            "against-rules",
            ["aggregation", "iterations"],
            "mean",
        ),
        ("all_reduce", "float", "32 MiB", "missing", [], "is incomplete"),
        ("all_reduce", "float", "1 GiB", "missing", [], "not run"),
        ("all_gather", "half", "32 MiB", "missing", [], "only host-memory"),
        ("all_gather", "float", "32 MiB", "against-rules", ["aggregation"], "is unknown"),
        ("reduce_scatter", "half", "32 MiB", "against-rules", ["scale"], "nodes: 1, not 2"),
        ("reduce_scatter", "bfloat16", "Optimal", "against-rules", ["sweep"], "still rises"),
        ("alltoall", "half", "Optimal", "missing", [], "no sweep"),
        ("alltoall", "float", "32 MiB", "missing", [], "is wrong-values"),
        ("alltoall", "float", "32 GiB", "missing", [], "too little memory"),
    ]:
        cell = found[collective, dtype, size, "0x0"]
        assert (cell["status"], cell["broken_rules"]) == (status, rules), cell
        assert words in cell["reason"] and (cell["latency_s"] is None) == (status == "missing")
    repeated = found["reduce_scatter", "float", "32 MiB", "0x0"]
    assert repeated["latency_s"] == pytest.approx(slow(32 * MIB) / 1e6)
    assert {cell["status"] for key, cell in found.items() if key[3] == "0x1"} == {"missing"}
    met = [key for key, cell in cells(system, "--memory=host").items() if cell["status"] == "met"]
    assert met == [("all_gather", "half", "32 MiB", "0x0")]


def test_a_time_that_may_be_split_or_out_of_place_meets_no_cell(local, tmp_path):
    def slow(size):
        """Too little bandwidth for its digits to tell the size of a group."""
        return size / 10

    hidden = without_groups(table(sizes=[GIB], dtype="half", time=slow))
    apart = [line.replace("in-place", "") for line in table(sizes=[GIB], dtype="bfloat16")]
    apart = [" ".join(line.split()[:-4]) if line.count(".") == 6 else line for line in apart]
    apart = [line.removesuffix("  time  algbw  busbw  #wrong") for line in apart]
    of_osu = [line.replace(str(2 * MIB), str(GIB)) for line in osu()]
    system = System(local, "su", tmp_path)
    system.add(
        hidden + apart + of_osu, "--aggregation=max", "--nodes=2", "--ranks=8", "--warmups=5"
    )
    found = cells(system)
    assert {key: cell["broken_rules"] for key, cell in found.items() if cell["latency_s"]} == {
        ("all_reduce", "half", "1 GiB", "0x0"): ["mask"],
        ("all_reduce", "bfloat16", "1 GiB", "0x0"): ["in-place"],
        ("all_reduce", "float", "1 GiB", "0x0"): ["in-place"],
    }
    system.import_paths(tmp_path / "run.log", "--mask", "0x1")
    assert cells(system)["all_reduce", "half", "1 GiB", "0x1"]["status"] == "met"


def bulky(megabytes, mark=""):
    """Runs of 64,000 bytes each as stored, which are quicker to read than as many bytes of rows."""
    facts = dict.fromkeys(["mapping", "hardware", "build-options", "command"], "x" * 16_000)
    return text(annotated(table(host=f"node{mark}-"), **facts) * int(megabytes / 0.064))


@pytest.mark.heavy
def test_the_bounds_on_what_is_stored(cluster, tmp_path):
    client = cluster.aggregator().client
    system = System(client, "n" * 200, tmp_path)
    assert "200 bytes" in System(client, "n" * 201, tmp_path).add(table(), status=1).said
    lines = table()
    lines[-4] += " " * MIB
    assert system.add(lines).run()["rows"] == 1
    client.run("bench", "describe", system.name, *(f"fact-{n}=x" for n in range(256)))
    assert "256 facts" in client.run("bench", "describe", system.name, "more=x", status=2).stderr

    assert "split it" in system.add(bulky(4.1), file="long.log", status=1).said
    for number in range(17):
        system.add(bulky(3.9, number), file=f"{number}.log")
    assert "more than 64 MiB" in system.add(bulky(3.9), file="long.log", status=1).said


@pytest.mark.heavy
def test_a_system_is_described_served_backed_up_and_deleted(cluster, local, tmp_path):
    server = cluster.aggregator()
    client = server.client
    system = System(client, "su 1", tmp_path).add(table())
    client.run("bench", "describe", "su 1", "hardware=4 x A=B", "mapping=x")
    client.run("bench", "describe", "su 1", "mapping=")
    listed = client.view("bench", "systems")
    assert pick(listed, "system", "runs", "nodes", "facts") == [
        ("su 1", 1, 2, {"hardware": "4 x A=B"})
    ]
    with urllib.request.urlopen(
        f"http://{server.http}/api/v1/bench-results?system=su%201"
    ) as reply:
        assert json.load(reply) == system.view("results")
    assert "did you mean 'su 1'" in client.run("bench", "runs", "su 2", status=1).stderr

    client.run("backup", tmp_path / "backup")
    assert "holds benchmarks" in client.run("restore", tmp_path / "backup", status=1).stderr
    local.run("restore", tmp_path / "backup")
    assert local.view("bench", "systems") == listed

    script = """source <("$0" completion bash); COMP_WORDS=("$0" "$@") COMP_CWORD=$#
        _commwatch "$0" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}" """
    for words, expected in [
        ("bench cov", "coverage"),
        ("bench runs s", r"su\ 1"),
        ("bench import --agg", "--aggregation"),
    ]:
        command = ["bash", "-c", script, BIN / "commwatch", *client.where, *words.split()]
        assert subprocess.check_output(command, env=environment(), text=True) == expected + "\n"

    client.run("bench", "delete", "su 1")
    assert client.view("bench", "systems") == []
    assert system.add(table("reduce")).run()["collective"] == "reduce"


def test_the_group_explains_itself():
    listing = commwatch("bench", status=2).stderr.split("Commands\n")[1].split("\n\n")[0]
    names = [line.split()[0] for line in listing.splitlines() if line[2] != " "]
    assert {"import", "runs", "results", "coverage"} <= set(names)
    for name in names:
        examples = commwatch("help", "bench", name).stdout.split("Examples")[1]
        assert f"commwatch bench {name}" in examples
    assert "did you mean 'runs'" in commwatch("bench", "rnus", status=2).stderr.replace(
        " or 'run'", ""
    )
    assert "needs a SYSTEM" in commwatch("bench", "runs", status=2).stderr


@pytest.mark.heavy
def test_any_shard_takes_and_shows_a_system_and_each_has_a_copy(cluster, tmp_path):
    shards = Shards(cluster).start_all(2)
    System(shards[1].client, "su", tmp_path).add(table())
    seen = [System(shards[i].client, "su", tmp_path).view("results") for i in (0, 1)]
    assert len(seen[0]) == 2 and seen[0] == seen[1]

    shards.kill(1)
    assert "copy on shard 1" in System(shards[0].client, "other", tmp_path).add(table()).said
    copy = Client("--data", tmp_path / "shard-1")
    assert pick(copy.view("bench", "systems"), "system") == ["su"]

    shards.start(1, 2)
    shards.await_states("up", "up")
    assert pick(shards[1].client.view("bench", "systems"), "system") == ["other", "su"]
    shards.kill(0)
    assert "lie on shard 0" in shards[1].client.run("bench", "runs", "su", status=1).stderr
